//! rusqlite's connection, statement and transaction, behind the wall.
//!
//! ```
//! use tenantwall::{Scope, Walled};
//!
//! let connection = rusqlite::Connection::open_in_memory()?;
//! connection.execute_batch("CREATE TABLE tasks (org TEXT, title TEXT); INSERT INTO tasks VALUES ('globex', 'Plot')")?;
//! let mut db = Walled::new(connection, &"tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse()?)?;
//!
//! let conn = db.scope(Scope::tenant("acme")?).into_sql();
//! conn.execute("INSERT INTO tasks (title) VALUES (?)", ["Ship"])?;
//! let titles: String = conn.query_row("SELECT group_concat(title) FROM tasks", [], |row| row.get(0))?;
//! assert_eq!(titles, "Ship");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};

use rusqlite::{CachedStatement, Params, Row};

use crate::rewrite::{Binding, Dialect, Effect};
use crate::sqlite::{Lent, failure};
use crate::walled::{Access, Admitted, split};
use crate::{Code, Scoped, Sqlite};

/// Why a statement failed.
pub type Error = super::Error<rusqlite::Error>;
/// The result of a statement.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let translated = failure(&error);
        Self::sorted(error, &translated)
    }
}

/// Turns the error for no rows into `None`, as rusqlite's trait of this name does.
pub trait OptionalExtension<T> {
    /// `None` if the query returned no rows.
    fn optional(self) -> Result<Option<T>>;
}

impl<T> OptionalExtension<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(Error::Driver(_, rusqlite::Error::QueryReturnedNoRows)) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// A connection and a scope, with the methods of `rusqlite::Connection`.
pub struct Connection<'a> {
    raw: &'a rusqlite::Connection,
    db: RefCell<Lent<'a>>,
    access: Access,
}

impl<'a> Scoped<'a, Sqlite> {
    /// This scope as a rusqlite connection.
    #[inline]
    pub fn into_sql(self) -> Connection<'a> {
        let (raw, db) = Lent::new(self.db, &self.access);
        Connection { raw, db: RefCell::new(db), access: self.access }
    }

    /// This scope as a rusqlite connection, for a while.
    pub fn sql(&mut self) -> Connection<'_> {
        self.reborrow().into_sql()
    }
}

/// Methods of a connection that prepare a statement and run it once.
macro_rules! one_shot {
    ($($(#[$doc:meta])* $method:ident,)*) => {
        $($(#[$doc])* #[inline]
        pub fn $method<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row) -> rusqlite::Result<T>) -> Result<T> {
            self.prepare(sql)?.$method(params, read)
        })*
    };
}

impl<'a> Connection<'a> {
    /// Prepares a statement. It is kept, and serves the next tenant that sends the same text.
    #[inline]
    pub fn prepare(&self, sql: &str) -> Result<Statement<'_, 'a>> {
        self.statement(self.admit(sql)?)
    }

    #[inline]
    fn admit(&self, sql: &str) -> Result<Admitted> {
        Ok(self.db.borrow_mut().admit(&self.access, sql, Dialect::Sqlite, Binding::Function)?)
    }

    #[inline]
    fn statement(&self, admitted: Admitted) -> Result<Statement<'_, 'a>> {
        let checked = self.db.borrow_mut().noting_failure(admitted.tenants(&self.access));
        let raw = checked.map_err(Error::from).and_then(|_| match admitted.is_control() {
            true => Ok(None),
            false => self.noted(self.raw.prepare_cached(admitted.sql())).map(Some),
        })?;
        Ok(Statement { raw, run: Run { connection: self, admitted, is_unfinished: Cell::new(false) } })
    }

    /// The same as [`Connection::prepare`].
    #[inline]
    pub fn prepare_cached(&self, sql: &str) -> Result<Statement<'_, 'a>> {
        self.prepare(sql)
    }

    /// Runs one statement, and counts the rows that it wrote.
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.prepare(sql)?.execute(params)
    }

    /// Runs statements one after another, up to the first that fails.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        let parts = split(&self.access, sql, Dialect::Sqlite);
        let parts = self.db.borrow_mut().noting_failure(parts)?;
        parts.into_iter().try_for_each(|sql| {
            let admitted = self.admit(sql)?;
            if *admitted.effect() == Effect::Other {
                return Ok(self.db.borrow_mut().scoped(self.access.clone()).migrate(sql)?);
            }
            self.statement(admitted)?.query_map([], |_| Ok(()))?.collect()
        })
    }

    one_shot! {
        /// Reads the first row of a query, and fails if there is none.
        query_row,
        /// Reads the only row of a query, and fails if there is none or a second.
        query_one,
    }

    /// The rowid of the row that this connection last inserted.
    pub fn last_insert_rowid(&self) -> i64 {
        self.raw.last_insert_rowid()
    }

    /// How many rows the last write changed.
    pub fn changes(&self) -> u64 {
        self.raw.changes()
    }

    /// Whether no transaction is open.
    pub fn is_autocommit(&self) -> bool {
        self.raw.is_autocommit()
    }

    /// Starts a transaction, or a savepoint inside one. Dropping it rolls it back.
    pub fn transaction(&mut self) -> Result<Transaction<'_, 'a>> {
        self.db.get_mut().begin()?;
        Ok(Transaction { connection: self, is_open: true })
    }

    /// The same as [`Connection::transaction`].
    pub fn savepoint(&mut self) -> Result<Transaction<'_, 'a>> {
        self.transaction()
    }

    /// A failure of the database spoils the transaction. One in reading a row that it gave does not.
    #[inline]
    fn noted<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|error| {
            if error.sqlite_error_code().is_some() {
                let _ = self.db.borrow_mut().noting_failure(Err::<(), _>(failure(&error)));
            }
            error.into()
        })
    }
}

/// A prepared statement, with the methods of `rusqlite::Statement`.
pub struct Statement<'c, 'a> {
    /// `None` for a statement that begins or ends a transaction.
    raw: Option<CachedStatement<'a>>,
    run: Run<'c, 'a>,
}

/// The wall's part in running a statement.
struct Run<'c, 'a> {
    connection: &'c Connection<'a>,
    admitted: Admitted,
    /// It has started, and what it did has not been noted.
    is_unfinished: Cell<bool>,
}

impl Run<'_, '_> {
    #[inline]
    fn start(&self) -> Result<()> {
        let Connection { db, access, raw: _ } = self.connection;
        let _span = access.trace("sql", "");
        db.borrow_mut().before(access, &self.admitted)?;
        self.is_unfinished.set(true);
        if self.admitted.is_control() {
            db.borrow_mut().control(&self.admitted, Dialect::Sqlite)?;
        }
        Ok(())
    }

    #[inline]
    fn step<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.sqlite_error_code().is_some()) {
            self.is_unfinished.set(false);
        }
        self.connection.noted(outcome)
    }

    /// SQLite commits a write when its statement is reset, so only then may listeners hear of it.
    #[inline]
    fn finish(&self) {
        if self.is_unfinished.replace(false) && *self.admitted.effect() != Effect::Query {
            let Connection { db, access, raw } = self.connection;
            db.borrow_mut().after(access, &self.admitted, !self.admitted.is_lone_write() || raw.changes() > 0);
        }
    }
}

impl<'c, 'a> Statement<'c, 'a> {
    #[inline]
    fn run<T>(
        &mut self,
        of_control: rusqlite::Result<T>,
        run: impl FnOnce(&mut rusqlite::Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.run.start()?;
        let outcome = self.run.step(self.raw.as_mut().map_or(of_control, |raw| run(raw)));
        self.run.finish();
        outcome
    }

    /// Runs it, and counts the rows that it wrote.
    pub fn execute(&mut self, params: impl Params) -> Result<usize> {
        self.run(Ok(0), |raw| raw.execute(params))
    }

    /// Runs an insert of one row, and returns its rowid.
    pub fn insert(&mut self, params: impl Params) -> Result<i64> {
        self.run(Err(rusqlite::Error::StatementChangedRows(0)), |raw| raw.insert(params))
    }

    /// Whether it gives any row.
    pub fn exists(&mut self, params: impl Params) -> Result<bool> {
        self.run(Ok(false), |raw| raw.exists(params))
    }

    /// Reads the first row, and fails if there is none.
    #[inline]
    pub fn query_row<T>(&mut self, params: impl Params, read: impl FnOnce(&Row) -> rusqlite::Result<T>) -> Result<T> {
        self.run(Err(rusqlite::Error::QueryReturnedNoRows), |raw| raw.query_row(params, read))
    }

    /// Reads the only row, and fails if there is none or a second.
    pub fn query_one<T>(&mut self, params: impl Params, read: impl FnOnce(&Row) -> rusqlite::Result<T>) -> Result<T> {
        self.run(Err(rusqlite::Error::QueryReturnedNoRows), |raw| raw.query_one(params, read))
    }

    /// Starts it, for its rows to be read one at a time.
    #[inline]
    pub fn query(&mut self, params: impl Params) -> Result<Rows<'_>> {
        self.run.start()?;
        let raw = self.run.step(self.raw.as_mut().map(|raw| raw.query(params)).transpose())?;
        Ok(Rows { raw, run: &self.run })
    }

    /// Its rows, each read by `read`.
    #[inline]
    pub fn query_map<T>(
        &mut self,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<impl Iterator<Item = Result<T>>> {
        self.query_and_then(params, move |row| Ok(read(row)?))
    }

    /// Its rows, each read by a function with an error type of its own.
    #[inline]
    pub fn query_and_then<T, E: From<Error>>(
        &mut self,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T, E>,
    ) -> Result<impl Iterator<Item = Result<T, E>>> {
        let mut rows = self.query(params)?;
        Ok(std::iter::from_fn(move || rows.next().map_err(E::from).transpose().map(|row| row.and_then(&mut read))))
    }

    /// The names of its columns.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.raw.iter().flat_map(|raw| raw.column_names())
    }

    /// How many columns it has.
    pub fn column_count(&self) -> usize {
        self.raw.as_ref().map_or(0, |raw| raw.column_count())
    }

    /// The position of the column of this name.
    pub fn column_index(&self, name: &str) -> Result<usize> {
        let raw = self.raw.as_ref().ok_or_else(|| Code::InvalidRequest.error("the statement has no columns"))?;
        Ok(raw.column_index(name)?)
    }

    /// How many parameters it takes. The tenant is not among them.
    pub fn parameter_count(&self) -> usize {
        self.raw.as_ref().map_or(0, |raw| raw.parameter_count())
    }
}

/// What [`Rows`] needs of the statement that it came from.
trait Steps {
    fn failed(&self, error: rusqlite::Error) -> Error;
    fn finish(&self);
}

impl Steps for Run<'_, '_> {
    fn failed(&self, error: rusqlite::Error) -> Error {
        let Err(error) = self.step(Err::<!, _>(error));
        error
    }

    fn finish(&self) {
        Run::finish(self);
    }
}

/// The rows of a running statement.
pub struct Rows<'s> {
    raw: Option<rusqlite::Rows<'s>>,
    run: &'s dyn Steps,
}

impl<'s> Rows<'s> {
    /// The next row, if there is one.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "as in rusqlite: a row borrows from the statement")]
    pub fn next(&mut self) -> Result<Option<&Row<'s>>> {
        self.raw.as_mut().map_or(Ok(None), rusqlite::Rows::next).map_err(|error| self.run.failed(error))
    }
}

impl Drop for Rows<'_> {
    fn drop(&mut self) {
        self.raw = None;
        self.run.finish();
    }
}

/// An open transaction, which has all the methods of its [`Connection`]. Dropping it rolls it back.
pub struct Transaction<'c, 'a> {
    connection: &'c mut Connection<'a>,
    is_open: bool,
}

super::transaction_guard!(connection: Connection, |connection| connection.db.get_mut());
