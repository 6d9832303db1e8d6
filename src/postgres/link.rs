//! The few calls that the driver makes on a client, so that one driver serves the blocking client and the async one.

use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, Error, Row, RowIter, SimpleQueryMessage, Statement};

pub trait Link {
    type Rows<'a>: Rows
    where
        Self: 'a;

    fn prepare(&mut self, sql: &str, types: &[Type]) -> Result<Statement, Error>;

    fn run(
        &mut self,
        statement: &Statement,
        params: impl ExactSizeIterator<Item: ToSql>,
    ) -> Result<Self::Rows<'_>, Error>;

    /// Runs a statement that is not kept.
    fn run_once(
        &mut self,
        sql: &str,
        params: impl Iterator<Item = (impl ToSql, Type)>,
    ) -> Result<Self::Rows<'_>, Error>;

    fn simple(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>, Error>;

    fn forget_types(&mut self);

    /// All the rows of a query that has no parameters.
    fn fetch(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        let mut rows = self.run_once(sql, std::iter::empty::<(bool, Type)>())?;
        std::iter::from_fn(|| rows.next_row().transpose()).collect()
    }
}

pub trait Rows {
    fn next_row(&mut self) -> Result<Option<Row>, Error>;

    /// How many rows the statement wrote, once it has given its last.
    fn affected(&self) -> Option<u64>;
}

impl Link for Client {
    type Rows<'a> = RowIter<'a>;

    fn prepare(&mut self, sql: &str, types: &[Type]) -> Result<Statement, Error> {
        self.prepare_typed(sql, types)
    }

    fn run(
        &mut self,
        statement: &Statement,
        params: impl ExactSizeIterator<Item: ToSql>,
    ) -> Result<RowIter<'_>, Error> {
        self.query_raw(statement, params)
    }

    fn run_once(&mut self, sql: &str, params: impl Iterator<Item = (impl ToSql, Type)>) -> Result<RowIter<'_>, Error> {
        self.query_typed_raw(sql, params)
    }

    fn simple(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>, Error> {
        self.simple_query(sql)
    }

    fn forget_types(&mut self) {
        self.clear_type_cache();
    }
}

impl Rows for RowIter<'_> {
    fn next_row(&mut self) -> Result<Option<Row>, Error> {
        self.next()
    }

    fn affected(&self) -> Option<u64> {
        self.rows_affected()
    }
}
