//! Typed values: what a cell holds, and how two of them compare.

mod convert;
mod number;
mod serde_out;
pub mod time;

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::io;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
pub use convert::canonical_json;
use jiff::civil::{Date, DateTime, Time};
pub use number::{decimal_to_float, float_to_decimal, widen};
pub use rust_decimal::Decimal;
pub use serde_out::deserialize_row;
pub use uuid::Uuid;

use crate::{Json, Text};

/// One cell.
///
/// `==` and `Hash` tell variants apart, as within one column; [`Value::compare`] also compares across numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// NULL.
    #[default]
    Null,
    /// A boolean.
    Boolean(bool),
    /// An integer.
    Integer(i64),
    /// A float, never NaN or infinite.
    Float(f64),
    /// A decimal, with no trailing zeros.
    Decimal(Decimal),
    /// Text. Also the database's own text for a stored value that no other variant can hold.
    Text(Text),
    /// A day.
    Date(Date),
    /// A time of day.
    Time(Time),
    /// An instant, as its date and time in UTC.
    Timestamp(DateTime),
    /// A UUID.
    Uuid(Uuid),
    /// Bytes.
    Bytes(Box<[u8]>),
    /// A JSON document, as [`canonical_json`] prints it.
    Json(Box<str>),
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(0),
            Self::Boolean(value) => value.hash(state),
            Self::Integer(value) => value.hash(state),
            // Adding zero turns -0.0, which equals 0.0, into it.
            Self::Float(value) => (value + 0.0).to_bits().hash(state),
            Self::Decimal(value) => value.hash(state),
            Self::Text(value) => value.hash(state),
            Self::Date(value) => value.hash(state),
            Self::Time(value) => value.hash(state),
            Self::Timestamp(value) => value.hash(state),
            Self::Uuid(value) => value.hash(state),
            Self::Bytes(value) => value.hash(state),
            Self::Json(value) => value.hash(state),
        }
    }
}

impl Value {
    /// Whether this is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The ascending order: numbers by exact value, text by code point, NULL last.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            (Self::Time(a), Self::Time(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.cmp(b),
            (Self::Uuid(a), Self::Uuid(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Json(a), Self::Json(b)) => a.cmp(b),
            _ => number::compare(self, other).unwrap_or_else(|| self.class().cmp(&other.class())),
        }
    }

    /// Orders values of different types, which only a column with stray data holds.
    fn class(&self) -> u8 {
        match self {
            Self::Boolean(_) => 0,
            Self::Integer(_) | Self::Float(_) | Self::Decimal(_) => 1,
            Self::Date(_) => 2,
            Self::Time(_) => 3,
            Self::Timestamp(_) => 4,
            Self::Uuid(_) => 5,
            Self::Text(_) => 6,
            Self::Bytes(_) => 7,
            Self::Json(_) => 8,
            Self::Null => 9,
        }
    }

    /// The value as a request would write it.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Boolean(value) => Json::Bool(*value),
            Self::Integer(value) => Json::Integer(*value),
            Self::Float(value) => Json::Float(*value),
            Self::Decimal(value) => Json::Digits(value.to_string().into()),
            Self::Text(text) => text.into(),
            Self::Json(text) => text.parse().unwrap_or_else(|_| Json::from(&**text)),
            Self::Date(_) | Self::Time(_) | Self::Timestamp(_) | Self::Uuid(_) | Self::Bytes(_) => {
                Json::Text(compact_str::format_compact!("{self}"))
            }
        }
    }

    /// Writes the value as JSON text.
    pub fn write_json(&self, out: &mut impl io::Write) -> io::Result<()> {
        match self {
            Self::Text(text) => Ok(serde_json::to_writer(out, text.as_str())?),
            Self::Json(text) => out.write_all(text.as_bytes()),
            _ => self.to_json().write(out),
        }
    }
}

/// The value's text, without quotes: RFC 3339 for a timestamp, base64 for bytes.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => Json::Float(*value).fmt(f),
            Self::Decimal(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Date(value) => value.fmt(f),
            Self::Time(value) => value.fmt(f),
            Self::Timestamp(value) => write!(f, "{value}Z"),
            Self::Uuid(value) => value.fmt(f),
            Self::Bytes(value) => Base64Display::new(value, &BASE64_STANDARD).fmt(f),
            Self::Json(value) => value.fmt(f),
        }
    }
}
