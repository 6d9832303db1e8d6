//! The sizes past which a request is refused with `LIMIT_EXCEEDED`, the same on every driver.

use crate::{Code, Error, Result};

/// The most of something that one request may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The largest count that is accepted.
    pub most: usize,
    what: &'static str,
}

/// Levels of a where tree. Each `$and`, `$or`, `$not` and object with several conditions is one.
pub const TREE_DEPTH: Limit = Limit::new(100, "levels in a where tree");
/// Conditions in a where tree. SQLite takes 32,766 parameters, and a list is one of them.
pub const CONDITIONS: Limit = Limit::new(30_000, "conditions in a where tree");
/// Values in all the `$in` and `$nin` lists of a where tree.
pub const LIST_VALUES: Limit = Limit::new(1_000_000, "values in the lists of a where tree");
/// Bytes in the comparand of a text operator. Escaped, it fits SQLite's 50,000.
pub const PATTERN_BYTES: Limit = Limit::new(10_000, "bytes in a text pattern");
/// Rows in an insert or upsert.
pub const ROWS: Limit = Limit::new(1_000_000, "rows in a write");
/// Rows in an insert or upsert, times the columns of its table.
pub const CELLS: Limit = Limit::new(50_000_000, "cells in a write");
/// Entries in `fields`, `orderBy`, `groupBy`, `aggregations` or `key`.
pub const NAMES: Limit = Limit::new(1_600, "entries in a list of columns");
/// Columns in the result of an aggregate. An average takes two of an engine's 1,664.
pub const AGGREGATE_COLUMNS: Limit = Limit::new(500, "columns in an aggregate");
/// Bytes in a JSON text, such as a request line.
pub const JSON_BYTES: Limit = Limit::new(256 << 20, "bytes of JSON");
/// Levels of JSON lists and objects.
pub const JSON_DEPTH: Limit = Limit::new(256, "levels of nested JSON");
/// Values in a JSON text.
pub const JSON_VALUES: Limit = Limit::new(20_000_000, "values in a JSON text");
/// Tokens in one DDL statement.
pub const DDL_TOKENS: Limit = Limit::new(50_000, "tokens in a DDL statement");

impl Limit {
    /// A limit of `most`, where `what` names the things that are counted.
    pub const fn new(most: usize, what: &'static str) -> Self {
        Self { most, what }
    }

    /// Refuses a count past the limit.
    #[inline]
    pub fn check(self, count: usize) -> Result<()> {
        if count > self.most { Err(self.exceeded()) } else { Ok(()) }
    }

    /// The refusal for going past the limit.
    #[cold]
    pub fn exceeded(self) -> Error {
        Code::LimitExceeded.error(format!("more than {} {}", self.most, self.what))
    }
}
