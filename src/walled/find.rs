//! Reads of rows, all at once or as a stream.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::{Access, Walled};
use crate::matcher::operation::{ColumnList, Select};
use crate::matcher::plan::select;
use crate::matcher::request::{Op, Query};
use crate::matcher::schema::Table;
use crate::matcher::value::deserialize_row;
use crate::matcher::{Cursor, Value};
use crate::{Driver, Filter, Result};

/// A read of a table's rows, which [`Scoped::find`](crate::Scoped::find) starts.
///
/// A row is read into a struct or a map by its column names, or into a tuple by position. Rows come in the order
/// that is asked for, and then by primary key.
#[derive(Debug)]
#[must_use = "nothing is read until `all`, `first`, `stream`, `count` or `distinct`"]
pub struct Find<'a, D> {
    db: &'a mut Walled<D>,
    access: &'a Access,
    table: &'a str,
    query: Query,
}

/// The methods that choose rows and a page of the result, which reads and aggregates share.
macro_rules! filter_and_page {
    ($request:ident) => {
        /// Keeps the rows that match, besides any filter that was given before.
        #[inline]
        pub fn filter(mut self, filter: Filter) -> Self {
            self.$request.filter = self.$request.filter.and(filter);
            self
        }

        /// Orders by a field, ascending, with NULL last.
        pub fn order_by(mut self, field: &str) -> Self {
            self.$request.page.order.push((field.into(), false));
            self
        }

        /// Orders by a field, descending, with NULL first.
        pub fn order_by_desc(mut self, field: &str) -> Self {
            self.$request.page.order.push((field.into(), true));
            self
        }

        /// Returns at most so many rows.
        pub fn limit(mut self, limit: u64) -> Self {
            self.$request.page.limit = Some(limit);
            self
        }

        /// Skips so many rows.
        pub fn offset(mut self, offset: u64) -> Self {
            self.$request.page.offset = offset;
            self
        }
    };
}

pub(super) use filter_and_page;

impl<'a, D: Driver> Find<'a, D> {
    #[inline]
    pub(super) fn new(db: &'a mut Walled<D>, access: &'a Access, table: &'a str) -> Self {
        Self { db, access, table, query: Query::default() }
    }

    filter_and_page!(query);

    /// Reads only these columns, in this order.
    pub fn fields(mut self, fields: &[&str]) -> Self {
        self.query.fields = Some(fields.iter().copied().map(Into::into).collect());
        self
    }

    /// Reads all the rows.
    pub fn all<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        let capacity = self.query.page.limit.unwrap_or(0).min(256) as usize;
        self.read(|rows| {
            let mut all = Vec::with_capacity(capacity);
            while let Some(row) = rows.next()? {
                all.push(row);
            }
            Ok(all)
        })
    }

    /// Reads the first row, if there is one.
    pub fn first<T: DeserializeOwned>(mut self) -> Result<Option<T>> {
        self.query.page.limit = Some(self.query.page.limit.unwrap_or(1).min(1));
        self.read(|rows| rows.next())
    }

    #[inline]
    fn read<T>(self, take: impl Fn(&mut Reader) -> Result<T>) -> Result<T> {
        let Self { db, access, table, query } = self;
        let _span = access.trace("find", table);
        db.attempt(|db| {
            let select = access.bind(&db.wall, table, |schema, table, guard| select(schema, table, &query, guard))?;
            take(&mut Reader::open(&mut db.driver, db.wall.schema(), select)?)
        })
    }

    /// Reads the rows one at a time, in constant memory. The connection is busy until the stream is dropped.
    pub fn stream<T: DeserializeOwned>(self) -> Result<Stream<'a, T>> {
        let Self { db, access, table, query } = self;
        let _span = access.trace("find", table);
        // A stream borrows the connection once it opens, so it could not try again on a newer schema.
        db.refresh_at = std::time::Instant::now();
        let select =
            db.attempt(|db| access.bind(&db.wall, table, |schema, table, guard| select(schema, table, &query, guard)))?;
        let (in_transaction, failed) = (db.driver.depth() > 0, &mut db.failed);
        match Reader::open(&mut db.driver, db.wall.schema(), select) {
            Ok(reader) => {
                Ok(Stream { reader: Some(reader), failed: in_transaction.then_some(failed), row: PhantomData })
            }
            Err(error) => {
                *failed = in_transaction;
                Err(error)
            }
        }
    }

    /// Counts the rows that match, whatever the limit and the offset.
    pub fn count(self) -> Result<u64> {
        self.db.run_op(self.access, self.table, &Op::Count(self.query.filter)).map(|reply| reply.count())
    }

    /// Lists the values that a field has in the rows that match, ascending, whatever the limit and the offset.
    pub fn distinct<T: DeserializeOwned>(self, field: &str) -> Result<Vec<T>> {
        self.db.run_op(self.access, self.table, &Op::Distinct(field.into(), self.query.filter))?.deserialize()
    }
}

struct Reader<'a> {
    cursor: Box<dyn Cursor + 'a>,
    table: &'a Table,
    columns: ColumnList,
    cells: Vec<Value>,
}

impl<'a> Reader<'a> {
    #[inline]
    fn open(driver: &'a mut impl Driver, schema: &'a crate::Schema, select: Select) -> Result<Self> {
        let (cursor, cells) = (driver.select(schema, &select)?, Vec::with_capacity(select.columns.len()));
        Ok(Self { cursor, table: &schema[select.table], columns: select.columns, cells })
    }

    #[inline]
    fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.cells.clear();
        let name = |position: usize| self.table[self.columns[position]].name.as_str();
        self.cursor.next(&mut self.cells)?.then(|| deserialize_row(name, &self.cells)).transpose()
    }
}

/// Rows that are read as they are asked for. It ends after its first error.
pub struct Stream<'a, T> {
    reader: Option<Reader<'a>>,
    /// Where to note a failure, inside a transaction.
    failed: Option<&'a mut bool>,
    row: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Iterator for Stream<'_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.reader.as_mut()?.next().transpose();
        if !matches!(next, Some(Ok(_))) {
            self.reader = None;
        }
        if let (Some(Err(_)), Some(failed)) = (&next, &mut self.failed) {
            **failed = true;
        }
        next
    }
}

impl<T> std::fmt::Debug for Stream<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
