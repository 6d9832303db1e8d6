//! Values to and from PostgreSQL's binary formats.

use std::error::Error;

use bytes::{BufMut, BytesMut};
use postgres::Row;
use postgres::types::{FromSql, IsNull, ToSql, Type as Pg, to_sql_checked};

use super::failure;
use crate::emit::{Param, Wire};
use crate::matcher::schema::Type;
use crate::matcher::value::time::DAY;
use crate::matcher::value::{Uuid, canonical_json, widen};
use crate::matcher::{Json, Value};
use crate::rewrite::TenantValue;
use crate::{Code, Result};

/// PostgreSQL counts from the year 2000.
const EPOCH: i64 = 10_957 * DAY;

type Encoding<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

pub(super) fn wire_type(param: &Param, wire: Wire) -> Pg {
    let (one, many) = match wire {
        Wire::Single => (Pg::FLOAT4, Pg::FLOAT4_ARRAY),
        Wire::ZonelessTimestamp => (Pg::TIMESTAMP, Pg::TIMESTAMP_ARRAY),
        Wire::Of(Type::Integer) => (Pg::INT8, Pg::INT8_ARRAY),
        Wire::Of(Type::Float) => (Pg::FLOAT8, Pg::FLOAT8_ARRAY),
        Wire::Of(Type::Boolean) => (Pg::BOOL, Pg::BOOL_ARRAY),
        Wire::Of(Type::Date) => (Pg::DATE, Pg::DATE_ARRAY),
        Wire::Of(Type::Time) => (Pg::TIME, Pg::TIME_ARRAY),
        Wire::Of(Type::Timestamp) => (Pg::TIMESTAMPTZ, Pg::TIMESTAMPTZ_ARRAY),
        Wire::Of(Type::Uuid) => (Pg::UUID, Pg::UUID_ARRAY),
        Wire::Of(Type::Bytes) => (Pg::BYTEA, Pg::BYTEA_ARRAY),
        Wire::Of(Type::Text | Type::Decimal | Type::Json | Type::Other) => (Pg::TEXT, Pg::TEXT_ARRAY),
    };
    if matches!(param, Param::One(_)) { one } else { many }
}

/// A parameter or a value on its way to the server, in the type that [`wire_type`] gave for it.
#[derive(Debug)]
pub(crate) struct Encoded<'a, T>(pub &'a T);

impl ToSql for Encoded<'_, Param> {
    fn to_sql(&self, ty: &Pg, out: &mut BytesMut) -> Encoding<IsNull> {
        match self.0 {
            Param::One(value) => Encoded(value).to_sql(ty, out),
            Param::Many(rows, column) => {
                rows.iter().map(|row| Encoded(&row[*column])).collect::<Vec<_>>().to_sql(ty, out)
            }
        }
    }

    fn accepts(_: &Pg) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Encoded<'_, TenantValue> {
    fn to_sql(&self, ty: &Pg, out: &mut BytesMut) -> Encoding<IsNull> {
        match self.0 {
            TenantValue::One(value) => Encoded(value).to_sql(ty, out),
            TenantValue::Many(values) => values.iter().map(Encoded).collect::<Vec<_>>().to_sql(ty, out),
        }
    }

    fn accepts(_: &Pg) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Encoded<'_, Value> {
    fn to_sql(&self, ty: &Pg, out: &mut BytesMut) -> Encoding<IsNull> {
        let microseconds = || self.0.microseconds().unwrap_or(0);
        match (self.0, ty) {
            (Value::Null, _) => return Ok(IsNull::Yes),
            (Value::Text(text), &Pg::TEXT) => out.put_slice(text.as_bytes()),
            (other, &Pg::TEXT) => out.put_slice(other.to_string().as_bytes()),
            (Value::Integer(integer), &Pg::INT8) => out.put_i64(*integer),
            (Value::Float(float), &Pg::FLOAT4) => out.put_f32(*float as f32),
            (Value::Float(float), &Pg::FLOAT8) => out.put_f64(*float),
            (Value::Boolean(boolean), &Pg::BOOL) => out.put_u8((*boolean).into()),
            (Value::Date(_), &Pg::DATE) => out.put_i32(((microseconds() - EPOCH) / DAY) as i32),
            (Value::Time(_), &Pg::TIME) => out.put_i64(microseconds()),
            (Value::Timestamp(_), &Pg::TIMESTAMP | &Pg::TIMESTAMPTZ) => out.put_i64(microseconds() - EPOCH),
            (Value::Uuid(uuid), &Pg::UUID) => out.put_slice(uuid.as_bytes()),
            (Value::Bytes(bytes), &Pg::BYTEA) => out.put_slice(bytes),
            _ => return Err(format!("a value is not of the type {ty}").into()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Pg) -> bool {
        true
    }

    to_sql_checked!();
}

/// A cell's bytes, whatever its type.
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Pg, raw: &'a [u8]) -> Encoding<Self> {
        Ok(Self(raw))
    }

    fn accepts(_: &Pg) -> bool {
        true
    }
}

/// A cell of a result, as a value of the type that the schema gives its column.
#[inline]
pub(super) fn decode(ty: Type, row: &Row, position: usize) -> Result<Value> {
    let Some(Raw(bytes)) = row.try_get(position).map_err(failure)? else { return Ok(Value::Null) };
    let sent = row.columns()[position].type_();
    value(ty, sent, bytes).ok_or_else(|| {
        let cause = format!("a stored {sent} cannot be read as {}", ty.name());
        // Either the column's type has changed, or a date lies outside the years 1 to 9999.
        Code::DatabaseError.error(cause).unknown_name()
    })
}

#[inline]
fn value(ty: Type, sent: &Pg, bytes: &[u8]) -> Option<Value> {
    let int4 = || bytes.try_into().ok().map(i32::from_be_bytes);
    let int8 = || bytes.try_into().ok().map(i64::from_be_bytes);
    let text = || str::from_utf8(bytes).ok();
    let infinity = |is_past: bool| Some(Value::Text(if is_past { "-infinity" } else { "infinity" }.into()));
    match (ty, sent) {
        (Type::Text | Type::Other, &Pg::TEXT | &Pg::VARCHAR) => text().map(|text| Value::Text(text.into())),
        (Type::Integer, &Pg::INT8) => int8().map(Value::Integer),
        (Type::Integer, &Pg::INT4) => int4().map(|integer| Value::Integer(integer.into())),
        (Type::Integer, &Pg::INT2) => Some(Value::Integer(i16::from_be_bytes(bytes.try_into().ok()?).into())),
        (Type::Float, &Pg::FLOAT8) => int8().map(|bits| Value::float(f64::from_bits(bits as u64))),
        (Type::Float, &Pg::FLOAT4) => int4().map(|bits| Value::float(widen(f32::from_bits(bits as u32)))),
        (Type::Boolean, &Pg::BOOL) => Some(Value::Boolean(bytes != [0])),
        (Type::Decimal, &Pg::TEXT) => text().map(Value::decimal),
        (Type::Date, &Pg::DATE) => match int4()? {
            days @ (i32::MIN | i32::MAX) => infinity(days < 0),
            days => Value::from_microseconds(ty, i64::from(days).checked_mul(DAY)?.checked_add(EPOCH)?),
        },
        (Type::Time, &Pg::TIME) if int8() == Some(DAY) => Some(Value::Text("24:00:00".into())),
        (Type::Time, &Pg::TIME) => Value::from_microseconds(ty, int8()?),
        (Type::Timestamp, &Pg::TIMESTAMP | &Pg::TIMESTAMPTZ) => match int8()? {
            elapsed @ (i64::MIN | i64::MAX) => infinity(elapsed < 0),
            elapsed => Value::from_microseconds(ty, elapsed.checked_add(EPOCH)?),
        },
        (Type::Uuid, &Pg::UUID) => Uuid::from_slice(bytes).ok().map(Value::Uuid),
        (Type::Bytes, &Pg::BYTEA) => Some(Value::Bytes(bytes.into())),
        (Type::Json, &Pg::TEXT) => match Json::parse(bytes).and_then(|json| canonical_json(&json)) {
            Ok(canonical) => Some(Value::Json(canonical.into())),
            Err(_) => text().map(|text| Value::Text(text.into())),
        },
        _ => None,
    }
}
