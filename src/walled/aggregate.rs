//! Aggregates, written in Rust.

use serde::de::DeserializeOwned;

use super::find::filter_and_page;
use super::{Access, Walled};
use crate::matcher::request::{self, Aggregation, Function, GroupBy, Op};
use crate::{Driver, Filter, Granularity, Result};

/// An aggregate of a table's rows, which [`Scoped::aggregate`](crate::Scoped::aggregate) starts.
///
/// Each row of the result has the groups' keys and then the aggregations, each under its name or alias.
///
/// ```
/// # use tenantwall::{Memory, Scope, Walled, col};
/// # let policy = "tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse()?;
/// # let mut db = Walled::new(Memory::from_ddl("CREATE TABLE tasks (org TEXT, status TEXT, points INT)")?, &policy)?;
/// # let mut acme = db.scope(Scope::tenant("acme")?);
/// # acme.insert("tasks", &serde_json::json!({"status": "open", "points": 8}))?;
/// let totals: Vec<(String, i64)> =
///     acme.aggregate("tasks").group_by("status").sum("points", "total").having(col("total").gt(5)).all()?;
/// assert_eq!(totals, [("open".to_owned(), 8)]);
/// # Ok::<(), tenantwall::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is read until `all`"]
pub struct Aggregate<'a, D> {
    db: &'a mut Walled<D>,
    access: &'a Access,
    table: &'a str,
    request: request::Aggregate,
}

macro_rules! functions {
    ($($method:ident = $function:ident: $doc:literal,)*) => {
        $(#[doc = $doc] pub fn $method(self, field: &str, alias: &str) -> Self {
            self.add(Function::$function, Some(field), alias)
        })*
    };
}

impl<'a, D: Driver> Aggregate<'a, D> {
    pub(super) fn new(db: &'a mut Walled<D>, access: &'a Access, table: &'a str) -> Self {
        Self { db, access, table, request: request::Aggregate::default() }
    }

    filter_and_page!(request);

    /// Groups by a column.
    pub fn group_by(mut self, field: &str) -> Self {
        self.request.group_by.push(GroupBy { field: field.into(), granularity: None, alias: field.into() });
        self
    }

    /// Groups by the period that a date or a timestamp is in, given as its first day.
    pub fn group_by_period(mut self, field: &str, period: Granularity, alias: &str) -> Self {
        self.request.group_by.push(GroupBy { field: field.into(), granularity: Some(period), alias: alias.into() });
        self
    }

    /// Adds the number of rows.
    pub fn count(self, alias: &str) -> Self {
        self.add(Function::Count, None, alias)
    }

    functions! {
        count_values = Count: "Adds the number of a column's values that are not NULL.",
        count_distinct = CountDistinct: "Adds the number of a column's different values.",
        sum = Sum: "Adds a column's sum, which is 0 for no values.",
        avg = Avg: "Adds a column's mean.",
        min = Min: "Adds a column's least value.",
        max = Max: "Adds a column's greatest value.",
    }

    fn add(mut self, function: Function, field: Option<&str>, alias: &str) -> Self {
        self.request.aggregations.push(Aggregation { function, field: field.map(Into::into), alias: alias.into() });
        self
    }

    /// Keeps the groups that match, by the names in the result.
    pub fn having(mut self, filter: Filter) -> Self {
        self.request.having = self.request.having.and(filter);
        self
    }

    /// Reads the groups, by their keys unless they are ordered.
    pub fn all<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.db.run_op(self.access, self.table, &Op::Aggregate(Box::new(self.request)))?.deserialize()
    }
}
