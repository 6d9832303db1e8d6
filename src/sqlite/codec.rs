//! Values to and from SQLite's five storage classes.

use rusqlite::types::{Assign, ToSql, ValueRef};

use crate::emit::{sqlite_text, storable};
use crate::matcher::schema::{Column, Type};
use crate::matcher::value::time::{DAY, parse_time, parse_timestamp};
use crate::matcher::value::{Uuid, canonical_json, float_to_decimal};
use crate::matcher::{Json, Text, Value};

/// A value on its way into SQLite.
pub(super) struct Encoded<V>(pub V);

impl<V: std::borrow::Borrow<Value>> ToSql for Encoded<V> {
    #[inline]
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match self.0.borrow() {
            Value::Null => to.assign_null(),
            Value::Boolean(boolean) => to.assign_int((*boolean).into()),
            Value::Integer(integer) => to.assign_int(*integer),
            Value::Float(float) => to.assign_real(*float),
            Value::Decimal(decimal) => Encoded(storable(*decimal).0).to_sql(to),
            Value::Text(text) => to.assign_transient_text(text),
            Value::Json(text) => to.assign_transient_text(text),
            Value::Bytes(bytes) => to.assign_transient_blob(bytes),
            spelt => to.assign_transient_text(sqlite_text(spelt)),
        }
    }
}

/// Whether SQLite would give a value back as it was. A type that it does not know turns text into a number if it can.
#[inline]
pub(super) fn is_kept(column: &Column, value: &Value) -> bool {
    let is_number = |text: &str| text.trim().parse::<f64>().is_ok() && text.bytes().any(|byte| byte.is_ascii_digit());
    match value {
        Value::Decimal(decimal) => storable(*decimal).1.is_eq(),
        Value::Text(text) if column.ty == Type::Other => column.declared.is_empty() || !is_number(text),
        Value::Json(text) if is_number(text) => !matches!(Json::number(text), Json::Digits(_)),
        _ => true,
    }
}

/// A stored value as its column's type. One that is not of that type, as SQLite allows, comes back as it is stored.
#[inline]
pub(super) fn decode(ty: Type, stored: ValueRef) -> Value {
    match (ty, stored) {
        (_, ValueRef::Null) => Value::Null,
        (Type::Integer, ValueRef::Integer(integer)) => Value::Integer(integer),
        (Type::Text, ValueRef::Text(text)) if let Ok(text) = str::from_utf8(text) => Value::Text(text.into()),
        _ => convert(ty, stored).unwrap_or_else(|| as_stored(stored)),
    }
}

pub(super) fn convert(ty: Type, stored: ValueRef) -> Option<Value> {
    let text = || stored.as_str().ok();
    match (ty, stored) {
        (Type::Boolean, ValueRef::Integer(integer @ (0 | 1))) => Some(Value::Boolean(integer == 1)),
        (Type::Float, ValueRef::Integer(integer)) => Some(Value::Float(integer as f64)),
        (Type::Decimal, ValueRef::Integer(integer)) => Some(Value::Decimal(integer.into())),
        (Type::Decimal, ValueRef::Real(float)) => float_to_decimal(float).map(Value::Decimal),
        (Type::Decimal, _) => text().map(Value::decimal),
        (Type::Date | Type::Timestamp, _) => Value::from_microseconds(ty, instant(stored)?),
        (Type::Time, _) => Value::from_microseconds(ty, Value::Time(parse_time(text()?)?).microseconds()?),
        (Type::Uuid, ValueRef::Blob(bytes)) => Uuid::from_slice(bytes).ok().map(Value::Uuid),
        (Type::Uuid, _) => text()?.parse().ok().map(Value::Uuid),
        (Type::Json, ValueRef::Text(text)) => document(&Json::parse(text).ok()?),
        (Type::Json, ValueRef::Integer(_) | ValueRef::Real(_)) => document(&as_stored(stored).to_json()),
        _ => None,
    }
}

fn document(json: &Json) -> Option<Value> {
    canonical_json(json).ok().map(|text| Value::Json(text.into()))
}

fn as_stored(stored: ValueRef) -> Value {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(float) => Value::float(float),
        ValueRef::Text(text) => Value::Text(Text::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
    }
}

/// Microseconds since 1970, from any of the ways in which applications store an instant.
fn instant(stored: ValueRef) -> Option<i64> {
    let number = match stored {
        ValueRef::Text(_) => {
            // Sequelize puts a space before the offset, and Go and Ruby name the zone after it.
            let text = stored.as_str().ok()?;
            let tidied = || {
                let is_part =
                    |word: &&str| word.starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first));
                text.split(' ').take_while(is_part).collect::<Vec<_>>().join(" ").replace(" +", "+").replace(" -", "-")
            };
            // With no offset before it, the name of a zone other than UTC would be lost.
            (!text.ends_with(char::is_alphabetic)
                || text.ends_with(['Z', 'z'])
                || text.ends_with(" UTC")
                || text.contains(" +")
                || text.contains(" -"))
            .then_some(())?;
            return Value::Timestamp(parse_timestamp(text).or_else(|| parse_timestamp(&tidied()))?).microseconds();
        }
        ValueRef::Integer(integer) => integer as f64,
        ValueRef::Real(float) => float,
        ValueRef::Null | ValueRef::Blob(_) => return None,
    };
    // Their sizes tell them apart: as seconds, each range below would mean early 1970 or a year past 5000.
    Some(match number {
        1_721_425.5..5_373_484.5 => ((number - 2_440_587.5) * (DAY / 1000) as f64).round() as i64 * 1000,
        -1e11..1e11 => (number * 1e6).round() as i64,
        -1e14..1e14 => (number * 1e3).round() as i64,
        _ => stored.as_i64().ok().map(|fine| if fine.unsigned_abs() < 10u64.pow(17) { fine } else { fine / 1000 })?,
    })
}
