//! Exact comparison and conversion among integers, floats and decimals.

use std::cmp::Ordering;

use compact_str::format_compact;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::Value;
use crate::Json;

/// The order of two numbers, or `None` if either is not one.
pub(super) fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    use Value::{Decimal as D, Float, Integer};
    match (a, b) {
        (Integer(a), Integer(b)) => Some(a.cmp(b)),
        (Float(a), Float(b)) => a.partial_cmp(b),
        (D(a), D(b)) => Some(a.cmp(b)),
        (Integer(a), D(b)) => Some(Decimal::from(*a).cmp(b)),
        (Integer(a), Float(b)) => Some((*a as f64).partial_cmp(b)?.then(i128::from(*a).cmp(&(*b as i128)))),
        // The decimal 0.1 equals the float 0.1, as on both engines.
        (D(a), Float(_)) => compare(&whole(*a).map_or_else(|| Float(decimal_to_float(*a)), Integer), b),
        (D(_), Integer(_)) | (Float(_), Integer(_) | D(_)) => compare(b, a).map(Ordering::reverse),
        _ => None,
    }
}

/// The decimal as an integer, if it is one that fits.
pub(super) fn whole(decimal: Decimal) -> Option<i64> {
    decimal.is_integer().then(|| decimal.to_i64())?
}

/// The float nearest to a decimal. `Decimal::to_f64` can miss it by a bit.
pub fn decimal_to_float(decimal: Decimal) -> f64 {
    format_compact!("{decimal}").parse().unwrap_or_default()
}

/// The decimal that a float's shortest spelling means, if 28 digits hold it.
pub fn float_to_decimal(float: f64) -> Option<Decimal> {
    parse_decimal(&format_compact!("{float}"))
}

/// A 4-byte float as the 8-byte one with the same shortest spelling, so that 0.1 stays 0.1.
pub fn widen(float: f32) -> f64 {
    format_compact!("{float:e}").parse().unwrap_or(f64::NAN)
}

/// The decimal that `digits` spells, if it needs no rounding.
pub(super) fn parse_decimal(digits: &str) -> Option<Decimal> {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let joined = format_compact!("{whole}{fraction}");
    joined.ends_with(|last: char| last.is_ascii_digit()).then_some(())?;
    let significant = joined.trim_end_matches('0');
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    if matches!(significant, "" | "-" | "+") {
        return Some(Decimal::ZERO);
    }
    let shift = exponent + (joined.len() - significant.len()) as i64 - fraction.len() as i64;
    let scaled = significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(shift.max(0).try_into().ok()?)?)?;
    Decimal::try_from_i128_with_scale(scaled, (-shift).max(0).try_into().ok()?).ok()
}

/// A written number, as exactly as a value can hold it.
pub(super) fn written(json: &Json) -> Option<Value> {
    match json {
        Json::Integer(integer) => Some(Value::Integer(*integer)),
        Json::Float(float) => Some(Value::Float(*float)),
        Json::Digits(digits) => match parse_decimal(digits) {
            Some(decimal) => Some(Value::Decimal(decimal)),
            None => digits.parse().ok().map(|float: f64| Value::Float(float.clamp(f64::MIN, f64::MAX))),
        },
        _ => None,
    }
}

impl Value {
    /// The number as the nearest float.
    pub fn to_float(&self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(*integer as f64),
            Self::Float(float) => Some(*float),
            Self::Decimal(decimal) => Some(decimal_to_float(*decimal)),
            _ => None,
        }
    }

    /// The number cut toward zero, and to the range of an integer.
    pub fn to_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(integer) => Some(*integer),
            Self::Float(float) => Some(*float as i64),
            Self::Decimal(decimal) => decimal.clamp(&i64::MIN.into(), &i64::MAX.into()).trunc().to_i64(),
            _ => None,
        }
    }

    /// The decimal that `digits` spells, or the digits as text if 28 are too few.
    pub fn decimal(digits: &str) -> Self {
        parse_decimal(digits).map_or_else(|| Self::Text(digits.into()), Self::Decimal)
    }

    /// A stored float, or the database's text for one that is not finite.
    pub fn float(float: f64) -> Self {
        match float {
            f64::INFINITY => Self::Text("Infinity".into()),
            f64::NEG_INFINITY => Self::Text("-Infinity".into()),
            _ if float.is_nan() => Self::Text("NaN".into()),
            _ => Self::Float(float + 0.0),
        }
    }
}
