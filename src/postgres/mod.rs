//! PostgreSQL, through the postgres crate.

#[cfg(feature = "tokio-postgres")]
mod bridge;
mod catalog;
mod codec;
mod connect;
mod error;
mod link;
mod text;
mod tls;

#[cfg(feature = "tokio-postgres")]
pub(crate) use bridge::Bridge;
pub(crate) use codec::Encoded;
use codec::{decode, wire_type};
pub(crate) use error::failure;
pub(crate) use link::Link;
use link::Rows;
use postgres::types::Type;
use postgres::{Client, SimpleQueryMessage};
use quick_cache::unsync::Cache;

use crate::database::{Database, Engine, Types};
use crate::emit::Statement;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::Column;
use crate::matcher::{Cursor, Json, SqlReply, Value};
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

pub struct PostgresEngine<L = Client> {
    pub(crate) client: L,
    /// By text, with the types that it was prepared for.
    prepared: Cache<String, (Vec<Type>, postgres::Statement)>,
}

impl Postgres {
    /// Connects to a `postgres://` URL. It honours `sslmode` and `sslrootcert` as libpq does.
    pub fn connect(url: &str) -> Result<Self> {
        Self::new(connect::connect(url)?)
    }

    /// Takes over a connection, which must not be inside a transaction.
    pub fn new(client: Client) -> Result<Self> {
        Self::linked(client)
    }
}

impl<L: Link> Database<PostgresEngine<L>> {
    pub(crate) fn linked(client: L) -> Result<Self> {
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

impl<L: Link> PostgresEngine<L> {
    fn start(&mut self, statement: &mut Statement) -> Result<L::Rows<'_>> {
        let Statement { text, params, is_one_off, .. } = statement;
        let params = std::mem::take(params);
        let (values, types) = (
            params.iter().map(|(param, _)| Encoded(param)),
            params.iter().map(|(param, wire)| wire_type(param, *wire)),
        );
        if text.len() > LARGE {
            // Compiling thousands of conditions takes the server minutes, and it cannot be cancelled.
            self.client.simple("SET jit = off").map_err(failure)?;
        }
        if *is_one_off || text.len() > LARGE {
            return self.client.run_once(text, values.zip(types)).map_err(failure);
        }
        let prepared = self.prepared(text, &types.collect::<smallvec::SmallVec<_, 4>>()).map_err(failure)?;
        self.client.run(&prepared, values).map_err(failure)
    }

    #[inline]
    pub(crate) fn kept(&self, sql: &str, types: &[Type]) -> Option<postgres::Statement> {
        self.prepared.get(sql).filter(|prepared| prepared.0 == types).map(|prepared| prepared.1.clone())
    }

    /// A statement, which is prepared only the first time unless it is large.
    pub(crate) fn prepared(&mut self, sql: &str, types: &[Type]) -> Result<postgres::Statement, postgres::Error> {
        if let Some(prepared) = self.kept(sql, types) {
            return Ok(prepared);
        }
        let prepared = self.client.prepare(sql, types)?;
        if sql.len() <= LARGE {
            self.prepared.insert(sql.into(), (types.to_vec(), prepared.clone()));
        }
        Ok(prepared)
    }
}

struct Results<R> {
    rows: R,
    types: Types,
}

impl<R: Rows> Cursor for Results<R> {
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool> {
        let Some(row) = self.rows.next_row().map_err(failure)? else { return Ok(false) };
        for (position, ty) in self.types.iter().enumerate() {
            cells.push(decode(*ty, &row, position)?);
        }
        Ok(true)
    }
}

impl<L: Link> Engine for PostgresEngine<L> {
    const DIALECT: Dialect = Dialect::Postgres;

    fn query(&mut self, statement: &mut Statement, columns: Types) -> Result<Box<dyn Cursor + '_>> {
        if statement.is_page && !statement.is_one_off && statement.text.len() <= LARGE {
            let (values, types): (Vec<_>, Vec<_>) =
                statement.params.iter().map(|(param, wire)| (Encoded(param), wire_type(param, *wire))).unzip();
            let rows = self.prepared(&statement.text, &types).and_then(|kept| self.client.run_all(&kept, &values));
            return Ok(Box::new(Results { rows: rows.map_err(failure)?.into_iter(), types: columns }));
        }
        Ok(Box::new(Results { rows: self.start(statement)?, types: columns }))
    }

    fn execute(&mut self, statement: &mut Statement) -> Result<u64> {
        let mut rows = self.start(statement)?;
        while rows.next_row().map_err(failure)?.is_some() {}
        Ok(rows.affected().unwrap_or(0))
    }

    fn batch(&mut self, script: &str) -> Result<()> {
        self.client.simple(script).map(drop).map_err(failure)
    }

    fn query_text(&mut self, sql: &str, params: &[Json]) -> Result<SqlReply> {
        text::query(&mut self.client, sql, params)
    }

    fn forget_statements(&mut self) {
        self.prepared.clear();
        self.client.forget_types();
    }

    fn is_in_transaction(&mut self) -> Result<bool> {
        // The client does not say. The two clocks agree only in the first statement of a transaction.
        let replies =
            self.client.simple("SELECT pg_catalog.now() <> pg_catalog.statement_timestamp()").map_err(failure)?;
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
