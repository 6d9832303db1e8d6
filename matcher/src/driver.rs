//! The trait that a store implements.

use std::sync::Arc;

use crate::ddl::Dialect;
use crate::operation::{Delete, Group, Insert, Select, Update};
use crate::{Json, Result, Schema, SqlReply, Value};

/// A store that runs bound operations. It knows nothing of tenants, and so cannot forget them.
///
/// Each call gets the schema that its ids refer to, which is the last one that [`Driver::schema`] gave.
/// Outside a transaction a write is atomic, its checks included. Inside one, a write that fails may leave part of
/// its work behind, and the caller must roll back.
pub trait Driver {
    /// Reads the schema. While nothing has changed it should be cheap, and return the same `Arc`.
    fn schema(&mut self) -> Result<Arc<Schema>>;

    /// Runs statements that change the schema, in the store's own language.
    fn execute_script(&mut self, script: &str) -> Result<()>;

    /// The rows that match, in order, with the cells of [`Select::columns`].
    fn select(&mut self, schema: &Schema, select: &Select) -> Result<Box<dyn Cursor + '_>>;

    /// One row for each group, in any order: its keys, then its measures. With no keys there is always one row.
    fn group(&mut self, schema: &Schema, group: &Group) -> Result<Vec<Vec<Value>>>;

    /// Inserts or upserts rows. If [`Insert::returning`] is set, returns all their cells as stored, row after row.
    fn insert(&mut self, schema: &Schema, insert: &Insert) -> Result<Vec<Value>>;

    /// Updates the rows that match, and counts them.
    fn update(&mut self, schema: &Schema, update: &Update) -> Result<u64>;

    /// Deletes the rows that match, and counts them. Rows that a cascade reaches do not count.
    fn delete(&mut self, schema: &Schema, delete: &Delete) -> Result<u64>;

    /// Starts a transaction, or a savepoint inside one.
    fn begin(&mut self) -> Result<()>;

    /// Commits the innermost transaction. It is over even if this fails.
    fn commit(&mut self) -> Result<()>;

    /// Undoes the innermost transaction. It is over even if this fails.
    fn rollback(&mut self) -> Result<()>;

    /// How many transactions are open, one inside another.
    fn depth(&self) -> usize;

    /// The store's way to run SQL, if it has one.
    fn raw_sql(&mut self) -> Option<&mut dyn RawSql> {
        None
    }
}

/// A store that runs SQL.
pub trait RawSql {
    /// Whose SQL.
    fn dialect(&self) -> Dialect;

    /// Runs one statement. Each parameter is read as the type that the statement wants there.
    fn query(&mut self, sql: &str, params: &[Json]) -> Result<SqlReply>;

    /// Runs statements that have no parameters, and that neither begin nor end a transaction.
    fn batch(&mut self, sql: &str) -> Result<()>;

    /// Starts the outermost transaction with a statement of the user's, such as `BEGIN READ ONLY`.
    fn begin_with(&mut self, sql: &str) -> Result<()>;

    /// Forgets the statements that it has prepared, which the session has just dropped.
    fn forget_statements(&mut self);
}

/// Rows that are read one at a time.
pub trait Cursor {
    /// Appends the next row's cells to `cells`, or returns `false` after the last row.
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool>;
}

impl Cursor for std::vec::IntoIter<Vec<Value>> {
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool> {
        Ok(Iterator::next(self).map(|row| cells.extend(row)).is_some())
    }
}

/// Makes several calls one write: inside the open transaction if there is one, or else in one of their own.
pub fn atomically<D: Driver + ?Sized, T>(driver: &mut D, work: impl FnOnce(&mut D) -> Result<T>) -> Result<T> {
    if driver.depth() > 0 {
        return work(driver);
    }
    driver.begin()?;
    match work(driver) {
        Ok(done) => driver.commit().map(|()| done),
        Err(error) => {
            // The first error names the cause; a store that cannot roll back has lost the transaction anyway.
            let _ = driver.rollback();
            Err(error)
        }
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $ty:ty),*) -> $output:ty;)*) => {
        $(fn $method(&mut self, $($argument: $ty),*) -> Result<$output> { (**self).$method($($argument),*) })*
    };
}

impl<D: Driver + ?Sized> Driver for Box<D> {
    forward! {
        schema() -> Arc<Schema>;
        execute_script(script: &str) -> ();
        select(schema: &Schema, select: &Select) -> Box<dyn Cursor + '_>;
        group(schema: &Schema, group: &Group) -> Vec<Vec<Value>>;
        insert(schema: &Schema, insert: &Insert) -> Vec<Value>;
        update(schema: &Schema, update: &Update) -> u64;
        delete(schema: &Schema, delete: &Delete) -> u64;
        begin() -> ();
        commit() -> ();
        rollback() -> ();
    }

    fn depth(&self) -> usize {
        (**self).depth()
    }

    fn raw_sql(&mut self) -> Option<&mut dyn RawSql> {
        (**self).raw_sql()
    }
}
