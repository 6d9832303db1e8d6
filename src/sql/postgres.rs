//! The postgres crate's client, statement and transaction, behind the wall.
//!
//! ```no_run
//! use tenantwall::{Policy, Scope, Walled};
//!
//! let client = postgres::Client::connect("host=localhost user=app", postgres::NoTls)?;
//! let mut db = Walled::new(client, &Policy::load("tenantwall.toml")?)?;
//!
//! let mut client = db.scope(Scope::tenant("acme")?).into_sql();
//! for row in client.query("SELECT title FROM tasks WHERE points > $1", &[&3])? {
//!     println!("{}", row.get::<_, &str>("title"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{BorrowToSql, ToSql, Type};
use postgres::{Column, Row, SimpleQueryMessage};

use crate::matcher::RawSql;
use crate::postgres::{Encoded, Link, PostgresEngine, failure};
use crate::rewrite::{Binding, Dialect, Effect, TenantValue};
use crate::walled::{Admitted, split};
use crate::{Database, Driver, Postgres, Scoped};

/// Why a statement failed.
pub type Error = super::Error<postgres::Error>;
/// The result of a statement.
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(super) type Params<'p> = [&'p (dyn ToSql + Sync)];

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let translated = failure(&error);
        // The detail of this one quotes the other row, which may be hidden.
        if error.code() == Some(&postgres::error::SqlState::EXCLUSION_VIOLATION) {
            translated.into()
        } else {
            Self::sorted(error, &translated)
        }
    }
}

/// A prepared statement. It belongs to no tenant, so one serves them all.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(super) sql: Arc<str>,
    pub(super) types: Arc<[Type]>,
    pub(super) prepared: Option<postgres::Statement>,
    /// How many of its parameters are the wall's.
    pub(super) added: usize,
}

impl Statement {
    /// The types of its parameters. The tenant is not among them.
    pub fn params(&self) -> &[Type] {
        self.prepared.as_ref().map_or(&[], |prepared| &prepared.params()[..prepared.params().len() - self.added])
    }

    /// Its columns.
    pub fn columns(&self) -> &[Column] {
        self.prepared.as_ref().map_or(&[], postgres::Statement::columns)
    }
}

/// What can be run: a text or a [`Statement`].
pub trait ToStatement {
    /// Its SQL, and the types that it was prepared with.
    fn parts(&self) -> (&str, &[Type]);
}

impl ToStatement for str {
    fn parts(&self) -> (&str, &[Type]) {
        (self, &[])
    }
}

impl ToStatement for String {
    fn parts(&self) -> (&str, &[Type]) {
        (self, &[])
    }
}

impl ToStatement for Statement {
    fn parts(&self) -> (&str, &[Type]) {
        (&self.sql, &self.types)
    }
}

/// The user's parameters, and then the wall's.
pub(super) fn all_params<'p>(own: &Params<'p>, tenants: &'p [Encoded<'p, TenantValue>]) -> Vec<&'p (dyn ToSql + Sync)> {
    own.iter().copied().chain(tenants.iter().map(|tenant| tenant as _)).collect()
}

/// A connection and a scope, with the methods of `postgres::Client`.
#[derive(Debug)]
pub struct Client<'a, L = postgres::Client>(pub(super) Scoped<'a, Database<PostgresEngine<L>>>);

impl<'a> Scoped<'a, Postgres> {
    /// This scope as a client of the postgres crate.
    pub fn into_sql(self) -> Client<'a> {
        Client(self)
    }

    /// This scope as a client of the postgres crate, for a while.
    pub fn sql(&mut self) -> Client<'_> {
        Client(self.reborrow())
    }
}

impl Client<'_> {
    /// Runs a statement, and counts the rows that it wrote.
    pub fn execute<T: ToStatement + ?Sized>(&mut self, statement: &T, params: &Params) -> Result<u64> {
        self.run(statement, params, |client, statement, params| client.execute(statement, params))
            .map(Option::unwrap_or_default)
    }

    /// Runs a statement, and returns its rows.
    pub fn query<T: ToStatement + ?Sized>(&mut self, statement: &T, params: &Params) -> Result<Vec<Row>> {
        self.run(statement, params, |client, statement, params| client.query(statement, params))
            .map(Option::unwrap_or_default)
    }

    /// Runs a statement, and fails unless it returns exactly one row.
    pub fn query_one<T: ToStatement + ?Sized>(&mut self, statement: &T, params: &Params) -> Result<Row> {
        let row = self.run(statement, params, |client, statement, params| client.query_one(statement, params))?;
        Ok(row.ok_or_else(no_rows)?)
    }

    /// Runs a statement, and fails if it returns more than one row.
    pub fn query_opt<T: ToStatement + ?Sized>(&mut self, statement: &T, params: &Params) -> Result<Option<Row>> {
        self.run(statement, params, |client, statement, params| client.query_opt(statement, params))
            .map(Option::flatten)
    }

    /// Runs a query, for its rows to be read one at a time. Any other statement's rows are all read first.
    pub fn query_raw<T: ToStatement + ?Sized>(
        &mut self,
        statement: &T,
        params: &Params,
    ) -> Result<Box<dyn FallibleIterator<Item = Row, Error = Error> + '_>> {
        let (sql, types) = statement.parts();
        let admitted = self.admit(sql)?;
        if !admitted.only_reads() {
            let rows = self.query(statement, params)?.into_iter().map(Ok);
            return Ok(Box::new(postgres::fallible_iterator::convert(rows)));
        }
        let _span = self.0.access.trace("sql", "");
        let tenants = self.0.db.noting_failure(admitted.tenants(&self.0.access))?;
        let tenants: Vec<_> = tenants.iter().map(Encoded).collect();
        let prepared = self.0.db.driver.engine.prepared(admitted.sql(), types);
        let prepared = self.noted(prepared)?;
        let (in_transaction, failed) = (self.0.db.driver.depth() > 0, &mut self.0.db.failed);
        let mut noted = move |error: postgres::Error| {
            *failed |= in_transaction;
            Error::from(error)
        };
        let params = all_params(params, &tenants);
        let rows =
            self.0.db.driver.engine.client.query_raw(&prepared, params.iter().map(|param| param.borrow_to_sql()));
        Ok(Box::new(rows.map_err(&mut noted)?.map_err(noted)))
    }

    /// Whether the connection has been lost.
    pub fn is_closed(&self) -> bool {
        self.0.db.driver.engine.client.is_closed()
    }

    /// `None` for a statement that begins or ends a transaction.
    fn run<S: ToStatement + ?Sized, T>(
        &mut self,
        statement: &S,
        params: &Params,
        run: impl Fn(&mut postgres::Client, &postgres::Statement, &Params) -> Result<T, postgres::Error>,
    ) -> Result<Option<T>> {
        let (sql, types) = statement.parts();
        let admitted = self.admit(sql)?;
        let tenants = self.0.db.noting_failure(
            admitted.tenants(&self.0.access).and_then(|tenants| admitted.takes(params.len()).map(|()| tenants)),
        )?;
        let tenants: Vec<_> = tenants.iter().map(Encoded).collect();
        self.around(&admitted, |db| {
            let (params, may_retry) = (all_params(params, &tenants), db.depth() == 0);
            let mut attempt = |is_again: bool| {
                if is_again {
                    db.forget_statements();
                }
                let prepared = db.engine.prepared(admitted.sql(), types)?;
                run(&mut db.engine.client, &prepared, &params)
            };
            // A migration may have changed the columns of a statement that was kept.
            attempt(false).or_else(|error| {
                if may_retry && failure(&error).is_unknown_name() { attempt(true) } else { Err(error) }
            })
        })
    }
}

impl<'a, L: Link> Client<'a, L> {
    /// Prepares a statement.
    pub fn prepare(&mut self, sql: &str) -> Result<Statement> {
        self.prepare_typed(sql, &[])
    }

    /// Prepares a statement, with the types of its first parameters.
    pub fn prepare_typed(&mut self, sql: &str, types: &[Type]) -> Result<Statement> {
        let (prepared, admitted) = self.ready(sql, types)?;
        let added = if let Admitted::Walled(statement) = &admitted { statement.plan.tenants.len() } else { 0 };
        Ok(Statement { sql: sql.into(), types: types.into(), prepared, added })
    }

    /// A statement, rewritten and prepared. One that begins or ends a transaction is not prepared.
    pub(super) fn ready(&mut self, sql: &str, types: &[Type]) -> Result<(Option<postgres::Statement>, Admitted)> {
        let admitted = self.admit(sql)?;
        let prepared =
            (!admitted.is_control()).then(|| self.0.db.driver.engine.prepared(admitted.sql(), types)).transpose();
        Ok((self.noted(prepared)?, admitted))
    }

    /// Runs statements that have no parameters, and returns their rows as text.
    ///
    /// Unless they control transactions themselves, they are one transaction, as on the server.
    pub fn simple_query(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>> {
        let parts = self.0.db.noting_failure(split(&self.0.access, sql, Dialect::Postgres))?;
        let is_plain = |part: &&str| {
            crate::rewrite::lexer::lex(part, Dialect::Postgres).is_ok_and(|words| {
                matches!(
                    crate::rewrite::session::effect(&words, Dialect::Postgres),
                    Effect::Query | Effect::Write | Effect::Setting
                )
            })
        };
        let each = |client: &mut Self| {
            parts.iter().try_fold(Vec::new(), |mut replies, part| {
                replies.append(&mut client.simple_statement(part)?);
                Ok(replies)
            })
        };
        if parts.len() < 2 || self.0.db.in_transaction() || !parts.iter().all(is_plain) {
            return each(self);
        }
        let mut transaction = self.transaction()?;
        let replies = each(&mut transaction)?;
        transaction.commit().map(|()| replies)
    }

    /// Runs statements that have no parameters, as [`Client::simple_query`] does.
    pub fn batch_execute(&mut self, sql: &str) -> Result<()> {
        self.simple_query(sql).map(drop)
    }

    /// Starts a transaction, or a savepoint inside one. Dropping it rolls it back.
    pub fn transaction(&mut self) -> Result<Transaction<'_, 'a, L>> {
        self.0.db.begin()?;
        Ok(Transaction { client: self, is_open: true })
    }

    fn simple_statement(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>> {
        let admitted = self.admit(sql)?;
        if *admitted.effect() == Effect::Other {
            return Ok(self.0.migrate(sql).map(|()| Vec::new())?);
        }
        let text = self.0.db.noting_failure(admitted.inline(sql, &self.0.access))?;
        self.around(&admitted, |db| db.engine.client.simple(&text)).map(Option::unwrap_or_default)
    }

    #[inline]
    fn admit(&mut self, sql: &str) -> Result<Admitted> {
        Ok(self.0.db.admit(&self.0.access, sql, Dialect::Postgres, Binding::Placeholders)?)
    }

    fn around<T>(
        &mut self,
        admitted: &Admitted,
        run: impl FnOnce(&mut Database<PostgresEngine<L>>) -> Result<T, postgres::Error>,
    ) -> Result<Option<T>> {
        let Scoped { db, access } = &mut self.0;
        let _span = access.trace("sql", "");
        db.before(access, admitted)?;
        if admitted.is_control() {
            return Ok(db.control(admitted, Dialect::Postgres).map(|()| None)?);
        }
        let mut own = None;
        let ran = db.with_prelude(admitted, |driver| run(driver).map_err(|error| failure(&*own.insert(error))));
        let outcome = match own {
            Some(error) => Err(error),
            None => Ok(db.noting_failure(ran)?),
        };
        self.concluded(admitted, outcome).map(Some)
    }

    pub(super) fn concluded<T>(&mut self, admitted: &Admitted, outcome: Result<T, postgres::Error>) -> Result<T> {
        // A count of rows that was not the expected one is found out after the statement has done its work.
        if outcome.as_ref().err().is_none_or(|error| error.as_db_error().is_none()) {
            self.0.db.after(&self.0.access, admitted, true);
        }
        self.noted(outcome)
    }

    /// A failure on the server spoils the transaction. One in the client does not.
    fn noted<T>(&mut self, outcome: Result<T, postgres::Error>) -> Result<T> {
        outcome.map_err(|error| {
            if failure(&error).is_unknown_name() {
                // A migration may have changed the columns of a statement that was kept.
                self.0.db.driver.forget_statements();
            }
            if error.as_db_error().is_some() || error.is_closed() {
                let _ = self.0.db.noting_failure(Err::<(), _>(failure(&error)));
            }
            error.into()
        })
    }
}

pub(super) fn no_rows() -> crate::Error {
    crate::Code::InvalidRequest.error("the statement returns no rows")
}

/// An open transaction, which has all the methods of its [`Client`]. Dropping it rolls it back.
#[derive(Debug)]
pub struct Transaction<'c, 'a, L: Link = postgres::Client> {
    client: &'c mut Client<'a, L>,
    is_open: bool,
}

super::transaction_guard!(client: Client<L>, |client| client.0.db);
