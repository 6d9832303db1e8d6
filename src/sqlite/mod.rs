//! SQLite, through rusqlite.

mod catalog;
mod codec;
mod error;
mod functions;
mod lent;
mod spelling;
mod text;

use std::borrow::Borrow;
use std::path::Path;

use codec::{Encoded, decode};
pub(crate) use error::failure;
use functions::Lists;
pub(crate) use lent::Lent;
use rusqlite::{CachedStatement, Connection, Rows};
use self_cell::{MutBorrow, self_cell};

use crate::database::{Database, Engine, Types};
use crate::emit::{Param, Statement};
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::Column;
use crate::matcher::{Cursor, Json, SqlReply, Value};
use crate::{Code, IntoDriver, Result, Schema};

/// The driver for SQLite.
///
/// It turns foreign keys on, and adds functions whose names start with `tenantwall_` to the connection.
///
/// ```
/// use tenantwall::{Scope, Walled};
///
/// let connection = rusqlite::Connection::open_in_memory()?;
/// connection.execute_batch("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT)")?;
///
/// let mut db = Walled::new(connection, &"tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse()?)?;
/// assert_eq!(db.scope(Scope::tenant("acme")?).count("tasks")?, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub type Sqlite = Database<SqliteEngine>;

/// About how many cells one statement of a long insert takes.
const BATCH_PARAMS: usize = 128;

pub struct SqliteEngine<C = Connection> {
    connection: C,
    lists: Lists,
}

impl Sqlite {
    /// Opens a database file, and creates it if it is missing. `:memory:` is a new database in memory.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Connection::open(path).map_err(failure)?)
    }

    /// Takes over a connection, which must not be inside a transaction.
    pub fn new(connection: Connection) -> Result<Self> {
        if !connection.is_autocommit() {
            return Err(Code::DatabaseError
                .error("the connection is inside a transaction, where foreign keys cannot be turned on"));
        }
        connection.execute_batch("PRAGMA foreign_keys = ON").map_err(failure)?;
        connection.set_prepared_statement_cache_capacity(256);
        let lists = functions::register(&connection).map_err(failure)?;
        Ok(Self::on(SqliteEngine { connection, lists }))
    }
}

impl IntoDriver<Sqlite> for Connection {
    type Driver = Sqlite;

    fn into_driver(self) -> Result<Sqlite> {
        Sqlite::new(self)
    }
}

impl<C: Borrow<Connection>> SqliteEngine<C> {
    #[inline]
    fn connection(&self) -> &Connection {
        self.connection.borrow()
    }

    #[inline]
    fn bound(&self, statement: &mut Statement) -> Result<Prepared<'_>> {
        let mut prepared = self.connection().prepare_cached(&statement.text).map_err(failure)?;
        let mut lists = Vec::new();
        for (position, (param, _)) in statement.params.drain(..).enumerate() {
            let value = match param {
                Param::One(value) => value,
                Param::Many(rows, column) => {
                    lists.push((rows, column));
                    Value::Integer(lists.len() as i64 - 1)
                }
            };
            prepared.raw_bind_parameter(position + 1, Encoded(&value)).map_err(failure)?;
        }
        let lists = (!lists.is_empty()).then(|| self.lists.lend(lists));
        Ok(Prepared { statement: Some(prepared), keep: statement.text.len() < 16 << 10, _lists: lists })
    }

    /// Repeats the statement's one row of `VALUES`, to insert many with each run.
    fn execute_in_batches(&self, statement: &mut Statement) -> rusqlite::Result<u64> {
        let many = |(param, _)| if let Param::Many(rows, column) = param { Some((rows, column)) } else { None };
        let (rows, columns): (Vec<_>, Vec<_>) = statement.params.drain(..).filter_map(many).unzip();
        let Some(rows) = rows.first() else { return Ok(0) };
        let (most, another) =
            (BATCH_PARAMS.div_ceil(columns.len()), format!(", (?{})", ", ?".repeat(columns.len() - 1)));
        let (mut done, mut written) = (0, 0);
        while done < rows.len() {
            let size = most.min(rows.len() - done);
            let mut prepared =
                self.connection().prepare_cached(&(statement.text.clone() + &another.repeat(size - 1)))?;
            while done + size <= rows.len() {
                for (position, row) in rows.slice(done..done + size).iter().enumerate() {
                    for (number, column) in (position * columns.len() + 1..).zip(&columns) {
                        prepared.raw_bind_parameter(number, Encoded(&row[*column]))?;
                    }
                }
                (done, written) = (done + size, written + prepared.raw_execute()? as u64);
            }
        }
        Ok(written)
    }
}

/// A statement that is ready to run.
struct Prepared<'a> {
    statement: Option<CachedStatement<'a>>,
    /// Whether it is small enough to go back into the cache.
    keep: bool,
    _lists: Option<functions::Loan<'a>>,
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        if let Some(statement) = self.statement.take_if(|_| !self.keep) {
            statement.discard();
        }
    }
}

type MaybeRows<'a> = Option<Rows<'a>>;

self_cell!(
    struct Running<'a> {
        owner: MutBorrow<Prepared<'a>>,
        #[not_covariant]
        dependent: MaybeRows,
    }
);

struct Results<'a> {
    running: Running<'a>,
    types: Types,
}

impl Cursor for Results<'_> {
    #[inline]
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool> {
        self.running.with_dependent_mut(|_, rows| {
            let Some(row) = rows.as_mut().map(Rows::next).transpose().map_err(failure)?.flatten() else {
                return Ok(false);
            };
            for (position, ty) in self.types.iter().enumerate() {
                cells.push(decode(*ty, row.get_ref(position).map_err(failure)?));
            }
            Ok(true)
        })
    }
}

impl<C: Borrow<Connection>> Engine for SqliteEngine<C> {
    const DIALECT: Dialect = Dialect::Sqlite;

    #[inline]
    fn query(&mut self, statement: &mut Statement, types: Types) -> Result<Box<dyn Cursor + '_>> {
        let prepared = MutBorrow::new(self.bound(statement)?);
        let running = Running::new(prepared, |prepared| {
            prepared.borrow_mut().statement.as_mut().map(|statement| statement.raw_query())
        });
        Ok(Box::new(Results { running, types }))
    }

    fn execute(&mut self, statement: &mut Statement) -> Result<u64> {
        if statement.is_batched {
            return self.execute_in_batches(statement).map_err(failure);
        }
        let written = self.bound(statement)?.statement.as_mut().map_or(Ok(0), |statement| statement.raw_execute());
        Ok(written.map_err(failure)? as u64)
    }

    fn batch(&mut self, script: &str) -> Result<()> {
        match script {
            "BEGIN IMMEDIATE" | "COMMIT" => {
                self.connection().prepare_cached(script).and_then(|mut cached| cached.raw_execute()).map(drop)
            }
            _ => self.connection().execute_batch(script),
        }
        .map_err(failure)
    }

    fn query_text(&mut self, sql: &str, params: &[Json]) -> Result<SqlReply> {
        text::query(self.connection(), sql, params)
    }

    fn forget_statements(&mut self) {
        self.connection().flush_prepared_statement_cache();
    }

    fn is_in_transaction(&mut self) -> Result<bool> {
        Ok(!self.connection().is_autocommit())
    }

    fn schema_version(&mut self) -> Result<String> {
        catalog::version(self.connection()).map_err(failure)
    }

    fn read_schema(&mut self) -> Result<Schema> {
        catalog::read(self.connection()).map_err(failure)
    }

    #[inline]
    fn accept(column: &Column, value: &Value) -> Result<()> {
        codec::is_kept(column, value).ok_or_else(|| column.cannot_store(&value.to_json()))
    }
}
