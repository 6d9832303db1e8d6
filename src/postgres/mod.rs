//! PostgreSQL, through the postgres crate.

mod catalog;
mod codec;
mod connect;
mod error;
mod tls;

use codec::{Encoded, decode, wire_type};
pub(crate) use error::failure;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, RowIter, SimpleQueryMessage};
use quick_cache::unsync::Cache;

use crate::database::{Database, Engine, Types};
use crate::emit::Statement;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::Column;
use crate::matcher::{Cursor, Value};
use crate::{Code, IntoDriver, Result, Schema};

/// The driver for PostgreSQL 15 and later.
///
/// ```no_run
/// use tenantwall::{Policy, Postgres, Walled};
///
/// let connection = Postgres::connect("postgres://app@db.example.com/app?sslmode=verify-full")?;
/// let db = Walled::new(connection, &Policy::load("tenantwall.toml")?)?;
/// # Ok::<(), tenantwall::Error>(())
/// ```
pub type Postgres = Database<PostgresEngine>;

/// A statement longer than this is not kept, and is not worth the server's compiling to machine code.
const LARGE: usize = 16 << 10;

pub struct PostgresEngine {
    pub(crate) client: Client,
    /// By text, with the types of its parameters appended.
    prepared: Cache<String, postgres::Statement>,
}

impl Postgres {
    /// Connects to a `postgres://` URL. It honours `sslmode` and `sslrootcert` as libpq does.
    pub fn connect(url: &str) -> Result<Self> {
        Self::new(connect::connect(url)?)
    }

    /// Takes over a connection, which must not be inside a transaction.
    pub fn new(client: Client) -> Result<Self> {
        let mut engine = PostgresEngine { client, prepared: Cache::new(256) };
        if engine.is_in_transaction()? {
            return Err(
                Code::DatabaseError.error("the connection is inside a transaction, which the wall would never commit")
            );
        }
        Ok(Self::on(engine))
    }
}

impl IntoDriver<Postgres> for Client {
    type Driver = Postgres;

    fn into_driver(self) -> Result<Postgres> {
        Postgres::new(self)
    }
}

impl PostgresEngine {
    fn start(&mut self, statement: &mut Statement) -> Result<RowIter<'_>> {
        let Statement { text, params, is_one_off } = statement;
        let params = std::mem::take(params);
        let (values, types) = (
            params.iter().map(|(param, _)| Encoded(param)),
            params.iter().map(|(param, wire)| wire_type(param, *wire)),
        );
        if text.len() > LARGE {
            // Compiling thousands of conditions takes the server minutes, and it cannot be cancelled.
            self.client.batch_execute("SET jit = off").map_err(failure)?;
        }
        if *is_one_off || text.len() > LARGE {
            return self.client.query_typed_raw(text, values.zip(types)).map_err(failure);
        }
        let length = text.len();
        types.clone().for_each(|ty| text.push_str(ty.oid().format_into(&mut core::fmt::NumBuffer::new())));
        let prepare = || self.client.prepare_typed(&text[..length], &types.collect::<Vec<_>>());
        let prepared = match self.prepared.get(text.as_str()) {
            Some(prepared) => prepared.clone(),
            None => {
                prepare().inspect(|prepared| self.prepared.insert(text.clone(), prepared.clone())).map_err(failure)?
            }
        };
        self.client.query_raw(&prepared, values).map_err(failure)
    }
}

struct Results<'a> {
    rows: RowIter<'a>,
    types: Types,
}

impl Cursor for Results<'_> {
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool> {
        let Some(row) = self.rows.next().map_err(failure)? else { return Ok(false) };
        for (position, ty) in self.types.iter().enumerate() {
            cells.push(decode(*ty, &row, position)?);
        }
        Ok(true)
    }
}

impl Engine for PostgresEngine {
    const DIALECT: Dialect = Dialect::Postgres;

    fn query(&mut self, statement: &mut Statement, types: Types) -> Result<Box<dyn Cursor + '_>> {
        Ok(Box::new(Results { rows: self.start(statement)?, types }))
    }

    fn execute(&mut self, statement: &mut Statement) -> Result<u64> {
        let mut rows = self.start(statement)?;
        while rows.next().map_err(failure)?.is_some() {}
        Ok(rows.rows_affected().unwrap_or(0))
    }

    fn batch(&mut self, script: &str) -> Result<()> {
        self.client.batch_execute(script).map_err(failure)
    }

    fn is_in_transaction(&mut self) -> Result<bool> {
        // The client does not say. The two clocks agree only in the first statement of a transaction.
        let replies =
            self.client.simple_query("SELECT pg_catalog.now() <> pg_catalog.statement_timestamp()").map_err(failure)?;
        Ok(replies.iter().any(|reply| matches!(reply, SimpleQueryMessage::Row(row) if row.get(0) == Some("t"))))
    }

    fn schema_version(&mut self) -> Result<String> {
        catalog::version(&mut self.client).map_err(failure)
    }

    fn read_schema(&mut self) -> Result<Schema> {
        self.prepared.clear();
        catalog::read(&mut self.client)
    }

    fn accept(_: &Column, _: &Value) -> Result<()> {
        Ok(())
    }
}
