//! Requests as they are written.

mod parse;

pub use parse::Keys;

use crate::operation::Granularity;
use crate::plan::Unguarded;
use crate::{Driver, Filter, Json, Plan, Reply, Result, Text};

/// One thing to do to one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The table's name.
    pub table: Text,
    /// What to do.
    pub op: Op,
}

/// What a [`Request`] does.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Reads the rows that match.
    Find(Query),
    /// Reads the first of them.
    FindOne(Query),
    /// Counts the rows that match.
    Count(Filter),
    /// Lists the values of one field.
    Distinct(Text, Filter),
    /// Sums up rows by group.
    Aggregate(Box<Aggregate>),
    /// Adds rows, each an object.
    Insert(Vec<Json>),
    /// Adds rows, or updates those that already hold their key.
    Upsert(Vec<Json>, Vec<Text>),
    /// Gives the rows that match the values of an object.
    Update(Filter, Json),
    /// Removes the rows that match.
    Delete(Filter),
}

/// Which rows and cells to read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// Which rows.
    pub filter: Filter,
    /// Which cells. `None` is all of them.
    pub fields: Option<Vec<Text>>,
    /// Their order, and which of them.
    pub page: Page,
}

/// An order, and a window on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    /// Each field, and whether it descends.
    pub order: Vec<(Text, bool)>,
    /// How many rows to skip.
    pub offset: u64,
    /// How many to return at most.
    pub limit: Option<u64>,
}

/// Groups, and what to work out for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Aggregate {
    /// Which rows.
    pub filter: Filter,
    /// What the rows of a group agree on.
    pub group_by: Vec<GroupBy>,
    /// What to work out.
    pub aggregations: Vec<Aggregation>,
    /// Which groups, by the names in the result.
    pub having: Filter,
    /// Their order, by the names in the result, and which of them.
    pub page: Page,
}

/// One thing that the rows of a group agree on.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupBy {
    /// The column.
    pub field: Text,
    /// The period that a date or a timestamp is cut to.
    pub granularity: Option<Granularity>,
    /// Its name in the result.
    pub alias: Text,
}

/// One thing to work out for each group.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregation {
    /// What.
    pub function: Function,
    /// Over which column. Only a count of rows has none.
    pub field: Option<Text>,
    /// Its name in the result.
    pub alias: Text,
}

/// An aggregate function. NULLs are left out, and booleans count as 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// The number of rows, or of a field's values.
    Count,
    /// The number of different values.
    CountDistinct,
    /// The sum, which is 0 for no values.
    Sum,
    /// The mean, as a float.
    Avg,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
}

impl Function {
    /// Every function.
    pub const ALL: &[Self] = &[Self::Count, Self::CountDistinct, Self::Sum, Self::Avg, Self::Min, Self::Max];

    /// Its name in a request.
    pub fn name(self) -> &'static str {
        ["count", "count_distinct", "sum", "avg", "min", "max"][self as usize]
    }
}

impl Op {
    /// Its `op` in a request.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Find(_) => "find",
            Self::FindOne(_) => "findOne",
            Self::Count(_) => "count",
            Self::Distinct(..) => "distinct",
            Self::Aggregate(_) => "aggregate",
            Self::Insert(_) => "insert",
            Self::Upsert(..) => "upsert",
            Self::Update(..) => "update",
            Self::Delete(_) => "delete",
        }
    }
}

impl Request {
    /// Runs the request on a driver, with no wall.
    pub fn run<D: Driver + ?Sized>(&self, driver: &mut D) -> Result<Reply> {
        let schema = driver.schema()?;
        Plan::bind(&schema, schema.id(&self.table)?, &self.op, &Unguarded)?.run(&schema, driver)
    }
}
