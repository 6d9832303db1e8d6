//! Dates and instants: their spellings, and their distance from 1970.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, datetime};
use jiff::fmt::temporal::Pieces;

use super::Value;
use crate::schema::Type;

/// Microseconds in a day.
pub const DAY: i64 = 86_400_000_000;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

/// The UTC date and time of `2027-03-01T09:00:00+02:00`, `2027-03-01 09:00:00`, a bare day and their like.
pub fn parse_timestamp(text: &str) -> Option<DateTime> {
    starts_with_day(text).then_some(())?;
    let pieces = Pieces::parse(text).ok()?;
    // A zone's name alone would need a zone database to mean anything.
    (pieces.time_zone_annotation().is_none() || pieces.offset().is_some()).then_some(())?;
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    local.checked_sub(SignedDuration::from_secs(offset.into())).ok().filter(|utc| utc.year() >= 1)
}

/// The day that `2027-03-01` spells, with nothing after it.
pub fn parse_date(text: &str) -> Option<Date> {
    (text.len() == 10).then(|| parse_timestamp(text))?.map(|midnight| midnight.date())
}

/// The time that `09:00`, `09:00:00` or `09:00:00.5` spells.
pub fn parse_time(text: &str) -> Option<Time> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.'));
    (is_plain && text.as_bytes().get(2) == Some(&b':')).then(|| text.parse().ok())?
}

fn starts_with_day(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..])
}

impl Value {
    /// Microseconds since 1970 for a date or a timestamp, and since midnight for a time.
    pub fn microseconds(&self) -> Option<i64> {
        let elapsed = match self {
            Self::Date(day) => day.duration_since(EPOCH.date()),
            Self::Time(time) => time.duration_since(Time::midnight()),
            Self::Timestamp(instant) => instant.duration_since(EPOCH),
            _ => return None,
        };
        i64::try_from(elapsed.as_nanos().div_euclid(1000)).ok()
    }

    /// The inverse of [`Value::microseconds`]. `None` outside the years 1 to 9999.
    pub fn from_microseconds(ty: Type, microseconds: i64) -> Option<Self> {
        let instant =
            EPOCH.checked_add(SignedDuration::from_micros(microseconds)).ok().filter(|utc| utc.year() >= 1)?;
        match ty {
            Type::Date => Some(Self::Date(instant.date())),
            Type::Time => Some(Self::Time(instant.time())),
            Type::Timestamp => Some(Self::Timestamp(instant)),
            _ => None,
        }
    }
}
