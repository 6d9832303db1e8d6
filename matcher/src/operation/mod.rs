//! What a [`Driver`](crate::Driver) is asked to do, with every name resolved and every value typed.

mod check;
mod measure;
mod rows;

use std::cmp::Ordering;

pub use check::{Check, Hop, Walk};
pub use measure::{Accumulator, Granularity, Measure};
pub use rows::Rows;

use crate::schema::{ColumnId, TableId};
use crate::{Predicate, Value};

/// The columns of a result. Most tables have few enough that listing them allocates nothing.
pub type ColumnList = smallvec::SmallVec<ColumnId, 12>;

/// Reads rows.
#[derive(Clone, Debug)]
pub struct Select {
    /// The table.
    pub table: TableId,
    /// Which rows.
    pub filter: Predicate,
    /// Which of their cells. Never empty.
    pub columns: ColumnList,
    /// Their order, which ends with whatever breaks ties.
    pub order: smallvec::SmallVec<Sort, 2>,
    /// How many to skip.
    pub offset: u64,
    /// How many to return at most.
    pub limit: Option<u64>,
}

/// One step of an order. NULL is greater than any value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    /// The column.
    pub column: ColumnId,
    /// From greatest to least.
    pub descending: bool,
    /// It breaks ties by the primary key, so the store's own collation may serve in place of code points.
    pub by_key: bool,
}

/// Sums up rows by group.
#[derive(Clone, Debug)]
pub struct Group {
    /// The table.
    pub table: TableId,
    /// Which rows.
    pub filter: Predicate,
    /// The columns that rows of one group agree on, each whole or as the first day of its period.
    pub keys: Vec<(ColumnId, Option<Granularity>)>,
    /// What to work out for each group.
    pub measures: Vec<Measure>,
}

/// Inserts or upserts rows that all give the same columns.
#[derive(Clone, Debug)]
pub struct Insert {
    /// The table.
    pub table: TableId,
    /// The rows. Cells outside [`Insert::columns`] hold their constant default, or else NULL.
    pub rows: Rows,
    /// The columns to write. The others get their defaults.
    pub columns: Vec<ColumnId>,
    /// Checks on each row that is new.
    pub checks: Vec<Check>,
    /// What to do with a row whose key is taken, which makes this an upsert.
    pub conflict: Option<Conflict>,
    /// Whether the caller wants the rows as stored.
    pub returning: bool,
}

/// The update that an upsert makes to a row that already holds the key.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// The key's position in [`Table::unique_keys`](crate::schema::Table::unique_keys).
    pub key: usize,
    /// The rows that may be updated. A row whose key any other holds is checked as a new one, and then refused
    /// with [`Table::taken`](crate::schema::Table::taken).
    pub reach: Predicate,
    /// The columns that take the new row's values.
    pub set: Vec<ColumnId>,
    /// Checks on each row that is updated. They come before the checks on new rows.
    pub checks: Vec<Check>,
}

/// Updates rows.
#[derive(Clone, Debug)]
pub struct Update {
    /// The table.
    pub table: TableId,
    /// Which rows. They are all chosen before any of them changes.
    pub filter: Predicate,
    /// The new values. Never empty.
    pub set: Vec<(ColumnId, Value)>,
    /// Checks on each of those rows.
    pub checks: Vec<Check>,
}

/// Deletes rows.
#[derive(Clone, Debug)]
pub struct Delete {
    /// The table.
    pub table: TableId,
    /// Which rows. They are all chosen before any of them goes.
    pub filter: Predicate,
    /// Checks on each of those rows.
    pub checks: Vec<Check>,
}

impl Conflict {
    /// What the upserted row `new` makes of the row `old` that holds its key.
    pub fn merged(&self, mut old: Vec<Value>, new: &[Value]) -> Vec<Value> {
        self.set.iter().for_each(|column| old[*column] = new[*column].clone());
        old
    }
}

impl Update {
    /// The columns that it assigns.
    pub fn columns(&self) -> Vec<ColumnId> {
        self.set.iter().map(|(column, _)| *column).collect()
    }

    /// What it makes of a row.
    pub fn applied(&self, mut row: Vec<Value>) -> Vec<Value> {
        self.set.iter().for_each(|(column, value)| row[*column] = value.clone());
        row
    }
}

impl Sort {
    /// The order of two rows, where `compare` gives their ascending order on one column.
    #[inline]
    pub fn compare(order: &[Self], compare: impl Fn(ColumnId) -> Ordering) -> Ordering {
        let step = |sort: &Self| if sort.descending { compare(sort.column).reverse() } else { compare(sort.column) };
        order.iter().map(step).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
}
