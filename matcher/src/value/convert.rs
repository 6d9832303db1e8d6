//! Gives written values the type of their column, for a filter or for storing.

use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use rust_decimal::Decimal;

use super::number::{parse_decimal, whole, written};
use super::time::{parse_date, parse_time, parse_timestamp};
use super::{Value, float_to_decimal, widen};
use crate::schema::{Bounds, Column, Type};
use crate::{Code, Error, Json, Result, excerpt};

impl Column {
    /// The value of this column's type that is next to `json`, and on which side of it that value lies.
    ///
    /// Settling a comparand here leaves the engines nothing to round. A `json` of the wrong type is `wrong_type`.
    #[inline(always)]
    pub(crate) fn nearest(&self, json: &Json, wrong_type: Code) -> Result<(Value, Ordering)> {
        match (self.ty, json) {
            (Type::Integer, Json::Integer(integer)) => Ok((Value::Integer(*integer), Ordering::Equal)),
            (Type::Text | Type::Other, Json::Text(text)) => {
                Ok((Value::Text(storable_text(text)?.into()), Ordering::Equal))
            }
            _ => self.converted(json, wrong_type),
        }
    }

    /// The rarer cases of [`Column::nearest`], kept out of its callers' loops.
    fn converted(&self, json: &Json, wrong_type: Code) -> Result<(Value, Ordering)> {
        let exact = |value| Some((value, Ordering::Equal));
        let nearest = match (self.ty, json) {
            (_, Json::Float(float)) if !float.is_finite() => return Err(not_finite(*float)),
            (Type::Integer, _) => {
                written(json).and_then(|number| beside(Value::Integer(number.to_integer()?), &number))
            }
            (Type::Float, _) => written(json).and_then(|number| self.nearest_float(json, &number)),
            (Type::Decimal, _) => nearest_decimal(json),
            (Type::Boolean, Json::Bool(boolean)) => exact(Value::Boolean(*boolean)),
            (Type::Date, Json::Text(text)) => parse_date(text).map(Value::Date).and_then(exact),
            (Type::Time, Json::Text(text)) => parse_time(text).and_then(|time| self.floor(&Value::Time(time))),
            (Type::Timestamp, Json::Text(text)) => {
                parse_timestamp(text).and_then(|at| self.floor(&Value::Timestamp(at)))
            }
            (Type::Uuid, Json::Text(text)) => text.parse().ok().map(Value::Uuid).and_then(exact),
            (Type::Bytes, _) => bytes(json).map(|bytes| Value::Bytes(bytes.into())).and_then(exact),
            (Type::Json, _) => exact(Value::Json(canonical_json(json)?.into())),
            // Only SQLite has columns with no type, and they hold any scalar.
            (Type::Other, Json::Integer(_) | Json::Float(_)) if self.declared.is_empty() => {
                written(json).and_then(exact)
            }
            _ => None,
        };
        nearest.ok_or_else(|| {
            wrong_type.error(format!("`{}` takes {}, not `{}`", self.name, self.ty.spelling(), excerpt(json)))
        })
    }

    fn nearest_float(&self, json: &Json, number: &Value) -> Option<(Value, Ordering)> {
        let float = number.to_float()?;
        let nearest = match self.bounds {
            Bounds::Single => widen((float as f32).clamp(f32::MIN, f32::MAX)),
            _ => float,
        };
        let nearest = Value::Float(nearest + 0.0);
        match json {
            Json::Digits(digits) if digits.parse().is_ok_and(f64::is_infinite) => {
                Some((nearest, 0.0f64.total_cmp(&float)))
            }
            // Written as an integer, it is one, and compares by its exact value.
            Json::Digits(digits) if let Ok(integer) = digits.parse::<i128>() => {
                let side = (nearest.to_float()? as i128).cmp(&integer);
                Some((nearest, side))
            }
            _ => beside(nearest, number),
        }
    }

    fn floor(&self, instant: &Value) -> Option<(Value, Ordering)> {
        beside(Value::from_microseconds(self.ty, instant.microseconds()?)?, instant)
    }

    /// The value to store for `json`. One that the column would round, cut or refuse is `INVALID_VALUE`.
    #[inline(always)]
    pub fn store(&self, json: &Json) -> Result<Value> {
        if matches!(json, Json::Null) {
            return Ok(Value::Null);
        }
        let (value, side) = self.nearest(json, Code::InvalidValue)?;
        if side.is_ne() {
            return Err(self.cannot_store(json));
        }
        self.accept(&value)?;
        Ok(value)
    }

    /// Refuses a value of the right type that is outside this column's bounds.
    #[inline]
    pub fn accept(&self, value: &Value) -> Result<()> {
        if self.bounds.contain(value) { Ok(()) } else { Err(self.cannot_store(&value.to_json())) }
    }

    /// The refusal of a value that this column would not give back as it was.
    pub fn cannot_store(&self, json: &Json) -> Error {
        let (name, ty) = (&self.name, &self.declared);
        let error =
            Code::InvalidValue.error(format!("`{name}` is `{ty}`, which cannot hold `{}` exactly", excerpt(json)));
        let error = match (&self.bounds, self.ty) {
            (Bounds::Labels(labels), _) => error.help(format!("use one of: {}", labels.join(", "))),
            (_, Type::Decimal) => {
                error.help("whatever its column, a decimal has at most 28 digits, and on SQLite about 15")
            }
            (Bounds::None, Type::Time | Type::Timestamp) => error.help("round it to the microsecond"),
            _ => error,
        };
        // A migration may have added the label or widened the column.
        if self.bounds == Bounds::None { error } else { error.unknown_name() }
    }
}

impl Bounds {
    /// Whether a column with these bounds stores `value` unchanged.
    #[inline]
    pub fn contain(&self, value: &Value) -> bool {
        let fits = |text: &str, most: u32| text.len() <= most as usize || text.chars().count() <= most as usize;
        match (self, value) {
            (Self::None, _) => true,
            (Self::Bits(bits), Value::Integer(integer)) => matches!(integer >> (bits - 1), 0 | -1),
            (Self::Length(most), Value::Text(text)) => fits(text, *most),
            (Self::Padded(most), Value::Text(text)) => fits(text, *most) && !text.ends_with(' '),
            (Self::Labels(labels), Value::Text(text)) => labels.contains(text),
            (Self::Digits { precision, scale }, Value::Decimal(decimal)) => {
                let digits = decimal.mantissa().unsigned_abs().checked_ilog10();
                let whole_digits = |digits: u32| i64::from(digits) + 1 - i64::from(decimal.scale());
                decimal.scale() <= *scale
                    && digits.is_none_or(|digits| whole_digits(digits) <= i64::from(*precision) - i64::from(*scale))
            }
            (Self::Fraction(digits), _) if let Some(microseconds) = value.microseconds() => {
                microseconds % 10i64.pow(6u32.saturating_sub(*digits)) == 0
            }
            _ => true,
        }
    }
}

fn beside(nearest: Value, wanted: &Value) -> Option<(Value, Ordering)> {
    let side = nearest.compare(wanted);
    Some((nearest, side))
}

fn nearest_decimal(json: &Json) -> Option<(Value, Ordering)> {
    let exact = match json {
        Json::Integer(integer) => Some(Decimal::from(*integer)),
        Json::Float(float) => float_to_decimal(*float),
        Json::Digits(digits) => parse_decimal(digits),
        // Many JSON writers can keep a decimal's digits only in a string.
        Json::Text(digits) => Some(parse_decimal(digits)?),
        _ => None,
    };
    if let Some(decimal) = exact {
        return Some((Value::Decimal(decimal), Ordering::Equal));
    }
    match written(json)?.to_float()? {
        8e28.. => Some((Value::Decimal(Decimal::MAX), Ordering::Less)),
        ..=-8e28 => Some((Value::Decimal(Decimal::MIN), Ordering::Greater)),
        0.0..1e-28 => Some((Value::Decimal(Decimal::ZERO), Ordering::Less)),
        -1e-28..0.0 => Some((Value::Decimal(Decimal::ZERO), Ordering::Greater)),
        _ => None,
    }
}

fn bytes(json: &Json) -> Option<Vec<u8>> {
    let byte = |item: &Json| if let Json::Integer(byte) = item { u8::try_from(*byte).ok() } else { None };
    match json {
        Json::Text(text) => BASE64_STANDARD.decode(text).ok(),
        // This is how serde writes a `Vec<u8>`.
        Json::List(items) => items.iter().map(byte).collect(),
        _ => None,
    }
}

#[inline]
fn storable_text(text: &str) -> Result<&str> {
    if text.as_bytes().contains(&0) {
        return Err(Code::InvalidValue.error("text cannot hold a NUL character"));
    }
    Ok(text)
}

fn not_finite(float: f64) -> Error {
    Code::InvalidValue.error(format!("`{float}` is not a finite number"))
}

/// The one text for a document: compact, with sorted keys and one spelling for each number, as `jsonb` keeps neither.
pub fn canonical_json(json: &Json) -> Result<String> {
    canonical(json).map(|json| json.to_string())
}

fn canonical(json: &Json) -> Result<Json> {
    Ok(match json {
        Json::Null | Json::Bool(_) | Json::Integer(_) => json.clone(),
        Json::Float(float) if !float.is_finite() => return Err(not_finite(*float)),
        Json::Float(float) => Json::number(&float.to_string()),
        Json::Digits(digits) => match parse_decimal(digits) {
            Some(decimal) => whole(decimal).map_or_else(|| Json::Digits(decimal.to_string().into()), Json::Integer),
            None => json.clone(),
        },
        Json::Text(text) => storable_text(text)?.into(),
        Json::List(items) => items.iter().map(canonical).collect::<Result<_>>()?,
        Json::Object(entries) => {
            if let Some(key) = json.repeated_key() {
                return Err(Code::InvalidValue.error(format!("a JSON document has the key `{}` twice", excerpt(key))));
            }
            let entries = entries.iter().map(|(key, value)| Ok((storable_text(key)?, canonical(value)?)));
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort_by_key(|(key, _)| *key);
            Json::object(entries)
        }
    })
}
