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

    /// All the rows of a statement at once.
    fn run_all(&mut self, statement: &Statement, params: &[impl ToSql + Sync]) -> Result<Vec<Row>, Error> {
        self.run(statement, params.iter())?.all()
    }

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
        self.run_once(sql, std::iter::empty::<(bool, Type)>())?.all()
    }
}

pub trait Rows {
    fn next_row(&mut self) -> Result<Option<Row>, Error>;

    fn all(&mut self) -> Result<Vec<Row>, Error> {
        std::iter::from_fn(|| self.next_row().transpose()).collect()
    }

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

    /// This client's stream polls the socket for each row, which costs a page more than its query does.
    fn run_all(&mut self, statement: &Statement, params: &[impl ToSql + Sync]) -> Result<Vec<Row>, Error> {
        self.query(statement, &params.iter().map(|param| param as _).collect::<Vec<_>>())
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

impl Rows for std::vec::IntoIter<Row> {
    fn next_row(&mut self) -> Result<Option<Row>, Error> {
        Ok(self.next())
    }

    fn affected(&self) -> Option<u64> {
        None
    }
}
