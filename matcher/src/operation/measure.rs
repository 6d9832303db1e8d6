//! What a group's keys and measures mean.

use jiff::ToSpan;
use jiff::civil::Date;

use crate::schema::ColumnId;
use crate::value::Decimal;
use crate::{Code, Error, Result, Value};

/// A period that dates and timestamps are grouped by, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is the period that it names")]
pub enum Granularity {
    Day,
    /// From Monday.
    Week,
    Month,
    Quarter,
    Year,
}

impl Granularity {
    /// Every granularity.
    pub const ALL: &[Self] = &[Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    /// Its name in a request.
    pub fn name(self) -> &'static str {
        ["day", "week", "month", "quarter", "year"][self as usize]
    }

    /// The first day of the period that holds a date or a timestamp. Anything else gives NULL.
    pub fn first_day(self, value: &Value) -> Value {
        let day = match value {
            Value::Date(day) => *day,
            Value::Timestamp(instant) => instant.date(),
            _ => return Value::Null,
        };
        Value::Date(match self {
            Self::Day => day,
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
            Self::Quarter => Date::new(day.year(), (day.month() - 1) / 3 * 3 + 1, 1).unwrap_or(day),
            Self::Year => day.first_of_year(),
        })
    }
}

/// Something worked out over the rows of a group. NULL cells are left out, and booleans count as 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// How many rows there are.
    Rows,
    /// How many values.
    Count(ColumnId),
    /// How many different values.
    CountDistinct(ColumnId),
    /// Their sum: a float for floats and otherwise exact, as an integer or a decimal. NULL if there are none.
    Sum(ColumnId),
    /// The least, or NULL.
    Min(ColumnId),
    /// The greatest, or NULL.
    Max(ColumnId),
}

impl Measure {
    /// The column that it reads.
    pub fn column(self) -> Option<ColumnId> {
        match self {
            Self::Rows => None,
            Self::Count(column)
            | Self::CountDistinct(column)
            | Self::Sum(column)
            | Self::Min(column)
            | Self::Max(column) => Some(column),
        }
    }

    /// The error for a sum that no value can hold.
    pub fn overflow() -> Error {
        Code::InvalidValue.error("a sum is too large: it needs more than 28 digits, or is not a finite float")
    }
}

/// Works out a [`Measure`], one cell at a time.
#[derive(Clone, Debug)]
pub struct Accumulator {
    measure: Measure,
    count: i64,
    value: Value,
    seen: foldhash::HashSet<Value>,
}

impl Accumulator {
    /// The measure of no rows.
    pub fn new(measure: Measure) -> Self {
        Self { measure, count: 0, value: Value::Null, seen: foldhash::HashSet::default() }
    }

    /// Takes in one row's cell.
    #[inline]
    pub fn add(&mut self, cell: Value) -> Result<()> {
        let cell = if let Value::Boolean(boolean) = cell { Value::Integer(boolean.into()) } else { cell };
        match self.measure {
            Measure::Rows => self.count += 1,
            _ if cell.is_null() => {}
            Measure::Count(_) => self.count += 1,
            Measure::CountDistinct(_) => self.count += i64::from(self.seen.insert(cell)),
            _ if self.value.is_null() => self.value = cell,
            Measure::Sum(_) => self.value = sum(&self.value, &cell).ok_or_else(Measure::overflow)?,
            Measure::Min(_) if cell.compare(&self.value).is_lt() => self.value = cell,
            Measure::Max(_) if cell.compare(&self.value).is_gt() => self.value = cell,
            Measure::Min(_) | Measure::Max(_) => {}
        }
        Ok(())
    }

    /// The measure of the rows so far.
    pub fn finish(self) -> Value {
        match self.measure {
            Measure::Rows | Measure::Count(_) | Measure::CountDistinct(_) => Value::Integer(self.count),
            Measure::Sum(_) | Measure::Min(_) | Measure::Max(_) => self.value,
        }
    }
}

#[inline]
fn sum(a: &Value, b: &Value) -> Option<Value> {
    let decimal = |value: &Value| match value {
        Value::Integer(integer) => Some(Decimal::from(*integer)),
        Value::Decimal(decimal) => Some(*decimal),
        _ => None,
    };
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) if let Some(sum) = a.checked_add(*b) => Some(Value::Integer(sum)),
        (Value::Float(_), _) | (_, Value::Float(_)) => {
            Some(a.to_float()? + b.to_float()?).filter(|sum| sum.is_finite()).map(Value::Float)
        }
        _ => {
            let (a, b) = (decimal(a)?, decimal(b)?);
            let sum = a.checked_add(b)?;
            // `Decimal` makes room by rounding, which shows as a shorter scale.
            (sum.is_zero() || sum.scale() >= a.scale().max(b.scale())).then(|| Value::Decimal(sum.normalize()))
        }
    }
}
