//! An async client, waited for from one of tokio's blocking threads.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::TryStreamExt;
use tokio::runtime::Handle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row, RowStream, SimpleQueryMessage, Statement};

use super::link::{Link, Rows};

pub struct Bridge {
    pub(crate) client: Arc<Client>,
    pub(crate) runtime: Handle,
}

pub struct Awaited<'a>(Pin<Box<RowStream>>, &'a Handle);

impl Bridge {
    fn rows(&self, start: impl Future<Output = Result<RowStream, Error>>) -> Result<Awaited<'_>, Error> {
        Ok(Awaited(Box::pin(self.runtime.block_on(start)?), &self.runtime))
    }
}

impl Link for Bridge {
    type Rows<'a> = Awaited<'a>;

    fn prepare(&mut self, sql: &str, types: &[Type]) -> Result<Statement, Error> {
        self.runtime.block_on(self.client.prepare_typed(sql, types))
    }

    fn run(
        &mut self,
        statement: &Statement,
        params: impl ExactSizeIterator<Item: ToSql>,
    ) -> Result<Awaited<'_>, Error> {
        self.rows(self.client.query_raw(statement, params))
    }

    fn run_once(&mut self, sql: &str, params: impl Iterator<Item = (impl ToSql, Type)>) -> Result<Awaited<'_>, Error> {
        self.rows(self.client.query_typed_raw(sql, params))
    }

    fn simple(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>, Error> {
        self.runtime.block_on(self.client.simple_query(sql))
    }

    fn forget_types(&mut self) {
        self.client.clear_type_cache();
    }
}

impl Rows for Awaited<'_> {
    fn next_row(&mut self) -> Result<Option<Row>, Error> {
        self.1.block_on(self.0.try_next())
    }

    fn affected(&self) -> Option<u64> {
        self.0.rows_affected()
    }
}
