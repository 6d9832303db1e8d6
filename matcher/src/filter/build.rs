//! Where trees written in Rust.

use jiff::civil::{Date, DateTime, Time};

use super::{Filter, Operand, Operator};
use crate::value::{Decimal, Uuid, widen};
use crate::{Json, Text, Value};

/// Names a column, to test it or to compare another with it.
///
/// ```
/// use tenantwall_matcher::col;
///
/// let late = col("done_at").gt(col("due").add_days(3)).and(!col("status").is_in(["void", "draft"]));
/// # assert_eq!(late, late.to_string().parse().unwrap());
/// ```
#[inline]
pub fn col(name: &str) -> Col {
    Col(name.into())
}

/// A column, as [`col`] names it.
#[derive(Clone, Debug)]
pub struct Col(Text);

/// Something that a column can be compared with: a Rust value, `None`, or another column.
///
/// JSON documents are not among them, so a value from a request can never turn into an operator.
pub trait Comparand {
    /// The operand that stands for it.
    fn into_operand(self) -> Operand;
}

macro_rules! tests {
    ($($method:ident($ty:ty) = $operator:ident: $doc:literal,)*) => {
        $(#[doc = $doc] #[inline] pub fn $method(self, comparand: $ty) -> Filter {
            Filter::condition(self.0, Operator::$operator, comparand.into_operand())
        })*
    };
}

impl Col {
    tests! {
        eq(impl Comparand) = Eq: "`$eq`: equal, where NULL equals `None`.",
        ne(impl Comparand) = Ne: "`$ne`: not equal, which NULL is to any value.",
        gt(impl Comparand) = Gt: "`$gt`: greater.",
        gte(impl Comparand) = Gte: "`$gte`: greater or equal.",
        lt(impl Comparand) = Lt: "`$lt`: less.",
        lte(impl Comparand) = Lte: "`$lte`: less or equal.",
        contains(&str) = Contains: "`$contains`: holds this literal text.",
        not_contains(&str) = NotContains: "`$notContains`: does not hold this literal text, or is NULL.",
        icontains(&str) = ContainsFolded: "`$icontains`: holds this literal text, whatever the case of A–Z.",
        starts_with(&str) = StartsWith: "`$startsWith`: starts with this literal text.",
        ends_with(&str) = EndsWith: "`$endsWith`: ends with this literal text.",
        like(&str) = Like: "`$like`: matches this pattern of `%`, `_` and `\\`.",
        ilike(&str) = LikeFolded: "`$ilike`: matches this pattern, whatever the case of A–Z.",
    }

    /// `$between`: from `low` to `high`, both included.
    pub fn between(self, low: impl Comparand, high: impl Comparand) -> Filter {
        self.list(Operator::Between, [low.into_operand(), high.into_operand()])
    }

    /// `$in`: one of these values.
    pub fn is_in(self, values: impl IntoIterator<Item: Comparand>) -> Filter {
        self.list(Operator::In, values)
    }

    /// `$nin`: none of these values, or NULL.
    pub fn not_in(self, values: impl IntoIterator<Item: Comparand>) -> Filter {
        self.list(Operator::NotIn, values)
    }

    /// `$null: true`.
    pub fn is_null(self) -> Filter {
        Filter::condition(self.0, Operator::Null, true.into_operand())
    }

    /// `$null: false`.
    pub fn is_not_null(self) -> Filter {
        Filter::condition(self.0, Operator::Null, false.into_operand())
    }

    /// This date or timestamp column, later by a number of days or by as many as another column holds.
    pub fn add_days(self, days: impl Comparand) -> Operand {
        Operand::Field { name: self.0, add_days: Some(Box::new(days.into_operand())) }
    }

    fn list(self, operator: Operator, values: impl IntoIterator<Item: Comparand>) -> Filter {
        Filter::condition(self.0, operator, Operand::List(values.into_iter().map(Comparand::into_operand).collect()))
    }
}

macro_rules! comparands {
    ($($($ty:ty),+ => |$value:ident| $json:expr;)*) => {
        $($(impl Comparand for $ty {
            #[inline]
            fn into_operand(self) -> Operand {
                let $value = self;
                Operand::Value($json)
            }
        })+)*
    };
}

comparands! {
    bool => |value| Json::Bool(value);
    i64 => |value| Json::Integer(value);
    i8, i16, i32, u8, u16, u32 => |value| Json::Integer(value.into());
    u64 => |value| value.into();
    usize => |value| (value as u64).into();
    f32 => |value| Json::Float(widen(value));
    f64 => |value| Json::Float(value);
    Text => |value| Json::Text(value);
    &str, String => |value| Json::Text(value.into());
    Decimal => |value| Json::number(&value.to_string());
    Uuid, Date, Time, DateTime, jiff::Timestamp => |value| Json::Text(value.to_string().into());
    &[u8], Vec<u8> => |value| Value::Bytes(value.into()).to_json();
}

impl<T: Comparand + Clone> Comparand for &T {
    fn into_operand(self) -> Operand {
        self.clone().into_operand()
    }
}

impl<T: Comparand> Comparand for Option<T> {
    fn into_operand(self) -> Operand {
        self.map_or(Operand::Value(Json::Null), T::into_operand)
    }
}

impl Comparand for Col {
    fn into_operand(self) -> Operand {
        Operand::Field { name: self.0, add_days: None }
    }
}

impl Comparand for Operand {
    fn into_operand(self) -> Operand {
        self
    }
}
