//! tokio-postgres's client, statement and transaction, behind the wall.
//!
//! A statement with parameters runs on the calling task. Where trees, batches and the like run the blocking
//! wrapper's own code on one of tokio's blocking threads, and finish even if their future is dropped.
//!
//! ```no_run
//! use tenantwall::sql::tokio_postgres::AsyncWalled;
//! use tenantwall::{Policy, Scope, col};
//!
//! # async fn example(client: tokio_postgres::Client) -> Result<(), Box<dyn std::error::Error>> {
//! let mut db = AsyncWalled::new(client, &Policy::load("tenantwall.toml")?).await?;
//!
//! let client = db.scope(Scope::tenant("acme")?);
//! let rows = client.query("SELECT title FROM tasks WHERE points > $1", &[&3]).await?;
//! let open = client.trees(|acme| acme.find("tasks").filter(col("status").eq("open")).count()).await?;
//! # Ok(()) }
//! ```

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_postgres::types::Type;
use tokio_postgres::{Row, SimpleQueryMessage};

use super::postgres::{Client as Blocking, Params, all_params, no_rows};
pub use super::postgres::{Error, Result, Statement, ToStatement};
use crate::postgres::{Bridge, Encoded, PostgresEngine};
use crate::rewrite::{Binding, Dialect};
use crate::walled::{Access, Admitted};
use crate::{Code, Database, Driver, Policy, Scope, Scoped, Walled};

/// The driver that where trees run on, behind an [`AsyncWalled`].
pub type Bridged = Database<PostgresEngine<Bridge>>;

type Held = OwnedMutexGuard<Walled<Bridged>>;

/// An async connection behind the wall. Like [`Walled`], it has no query methods: only a scope has.
#[derive(Debug)]
pub struct AsyncWalled(Shared);

#[derive(Clone, Debug)]
struct Shared {
    db: Arc<Mutex<Walled<Bridged>>>,
    /// The depth that dropped transactions have left to roll back to. `usize::MAX` if there is none.
    unwind_to: Arc<AtomicUsize>,
    runtime: Handle,
}

impl AsyncWalled {
    /// Puts a client behind the wall, as [`Walled::new`] does. Its connection must be polled elsewhere, as usual.
    pub async fn new(client: tokio_postgres::Client, policy: &Policy) -> crate::Result<Self> {
        let mut db = Self::migrating(client, policy).await?;
        db.configure(Walled::check_policy).await.map(|()| db)
    }

    /// The same for a database that has yet to be migrated, as [`Walled::migrating`].
    pub async fn migrating(client: tokio_postgres::Client, policy: &Policy) -> crate::Result<Self> {
        let (policy, runtime) = (policy.clone(), Handle::current());
        let bridge = Bridge { client: Arc::new(client), runtime: runtime.clone() };
        let db = blocking(&runtime, move || Walled::migrating(Bridged::linked(bridge)?, &policy)).await?;
        Ok(Self(Shared { db: Arc::new(Mutex::new(db)), unwind_to: Arc::new(AtomicUsize::new(usize::MAX)), runtime }))
    }

    /// Lets `work` have the blocking wrapper, to add a listener or to run a transaction across several scopes.
    pub async fn configure<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Walled<Bridged>) -> crate::Result<T> + Send + 'static,
    ) -> crate::Result<T> {
        self.0.hop(self.0.hold().await?, work).await.map(|(_, done)| done)
    }

    /// A client whose statements run on behalf of `scope`. Making one does no I/O.
    pub fn scope(&mut self, scope: Scope) -> Client<'_> {
        Client { shared: &self.0, access: Access::Scope(scope) }
    }

    /// A client with no wall, as [`Walled::system`].
    pub fn system(&mut self, reason: &str) -> Client<'_> {
        Client { shared: &self.0, access: Access::System(reason.into()) }
    }
}

async fn blocking<T: Send + 'static, E: From<crate::Error> + Send + 'static>(
    runtime: &Handle,
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    match runtime.spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Code::DatabaseError.error("the runtime is shutting down").into()),
    }
}

impl Shared {
    /// The wrapper, once every transaction that was dropped has been rolled back.
    async fn hold(&self) -> crate::Result<Held> {
        let db = self.db.clone().lock_owned().await;
        let unwind_to = self.unwind_to.clone();
        if unwind_to.load(Ordering::SeqCst) == usize::MAX {
            return Ok(db);
        }
        let unwind = move |db: &mut Walled<Bridged>| {
            (unwind_to.swap(usize::MAX, Ordering::SeqCst)..db.driver.depth()).try_for_each(|_| db.rollback())
        };
        self.hop(db, unwind).await.map(|(db, ())| db)
    }

    async fn hop<T: Send + 'static, E: From<crate::Error> + Send + 'static>(
        &self,
        mut db: Held,
        work: impl FnOnce(&mut Walled<Bridged>) -> Result<T, E> + Send + 'static,
    ) -> Result<(Held, T), E> {
        blocking(&self.runtime, move || work(&mut db).map(|done| (db, done))).await
    }
}

/// Rolls back to a depth when it is dropped, unless it has been told not to.
#[derive(Debug)]
struct Unwind<'a>(&'a Shared, Option<usize>);

impl Drop for Unwind<'_> {
    fn drop(&mut self) {
        let Some(depth) = self.1 else { return };
        self.0.unwind_to.fetch_min(depth, Ordering::SeqCst);
        // The next statement would see to it, but the transaction's locks should not wait for one.
        let shared = self.0.clone();
        self.0.runtime.spawn(async move { shared.hold().await.map(drop) });
    }
}

/// A connection and a scope, with the methods of `tokio_postgres::Client`. Its statements run one after another.
#[derive(Debug)]
pub struct Client<'a> {
    shared: &'a Shared,
    access: Access,
}

impl<'a> Client<'a> {
    /// Runs where trees, with the methods of the blocking wrapper.
    pub async fn trees<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Scoped<'_, Bridged>) -> crate::Result<T> + Send + 'static,
    ) -> crate::Result<T> {
        let access = self.access.clone();
        self.shared.hop(self.shared.hold().await?, move |db| work(&mut db.scoped(access))).await.map(|(_, done)| done)
    }

    async fn hop<T: Send + 'static>(
        &self,
        db: Held,
        work: impl FnOnce(&mut Blocking<Bridge>) -> Result<T> + Send + 'static,
    ) -> Result<(Held, T)> {
        let access = self.access.clone();
        self.shared.hop(db, move |db| work(&mut Blocking(db.scoped(access)))).await
    }

    /// Prepares a statement.
    pub async fn prepare(&self, sql: &str) -> Result<Statement> {
        self.prepare_typed(sql, &[]).await
    }

    /// Prepares a statement, with the types of its first parameters.
    pub async fn prepare_typed(&self, sql: &str, types: &[Type]) -> Result<Statement> {
        let (sql, types) = (sql.to_owned(), types.to_vec());
        Ok(self.hop(self.shared.hold().await?, move |client| client.prepare_typed(&sql, &types)).await?.1)
    }

    /// Runs a statement, and counts the rows that it wrote.
    pub async fn execute<T: ToStatement + ?Sized>(&self, statement: &T, params: &Params<'_>) -> Result<u64> {
        Ok(self.run(statement.parts(), params, Want::Count).await?.1)
    }

    /// Runs a statement, and returns its rows.
    pub async fn query<T: ToStatement + ?Sized>(&self, statement: &T, params: &Params<'_>) -> Result<Vec<Row>> {
        Ok(self.run(statement.parts(), params, Want::All).await?.0)
    }

    /// Runs a statement, and fails unless it returns exactly one row.
    pub async fn query_one<T: ToStatement + ?Sized>(&self, statement: &T, params: &Params<'_>) -> Result<Row> {
        Ok(self.run(statement.parts(), params, Want::One).await?.0.pop().ok_or_else(no_rows)?)
    }

    /// Runs a statement, and fails if it returns more than one row.
    pub async fn query_opt<T: ToStatement + ?Sized>(&self, statement: &T, params: &Params<'_>) -> Result<Option<Row>> {
        Ok(self.run(statement.parts(), params, Want::AtMostOne).await?.0.pop())
    }

    /// Runs statements that have no parameters, and returns their rows as text.
    pub async fn simple_query(&self, sql: &str) -> Result<Vec<SimpleQueryMessage>> {
        let sql = sql.to_owned();
        Ok(self.hop(self.shared.hold().await?, move |client| client.simple_query(&sql)).await?.1)
    }

    /// Runs statements that have no parameters.
    pub async fn batch_execute(&self, sql: &str) -> Result<()> {
        self.simple_query(sql).await.map(drop)
    }

    /// Starts a transaction, or a savepoint inside one. Dropping it rolls it back.
    pub async fn transaction(&mut self) -> Result<Transaction<'_, 'a>> {
        let db = self.shared.hold().await?;
        let unwind = Unwind(self.shared, Some(db.driver.depth()));
        self.shared.hop(db, Walled::begin).await?;
        Ok(Transaction { client: self, unwind })
    }

    async fn run(&self, (sql, types): (&str, &[Type]), params: &Params<'_>, want: Want) -> Result<(Vec<Row>, u64)> {
        let db = self.shared.hold().await?;
        let known = db
            .admit_at_once(&self.access, sql, Dialect::Postgres, Binding::Placeholders)
            .filter(|known| !known.is_control());
        let known = known.and_then(|admitted| Some((db.driver.engine.kept(admitted.sql(), types)?, admitted)));
        let (mut db, (prepared, admitted)) = match known {
            Some((prepared, admitted)) => (db, (Some(prepared), admitted)),
            None => {
                let (sql, types) = (sql.to_owned(), types.to_vec());
                self.hop(db, move |client| client.ready(&sql, &types)).await?
            }
        };
        let tenants = admitted.takes(params.len()).and_then(|()| admitted.tenants(&self.access));
        let tenants = db.noting_failure(tenants)?;
        drop(self.access.trace("sql", ""));
        db.before(&self.access, &admitted)?;
        let Some(prepared) = prepared else {
            self.shared.hop(db, move |db| db.control(&admitted, Dialect::Postgres)).await?;
            return Ok((Vec::new(), 0));
        };

        let prelude = if let Admitted::Walled(statement) = &admitted { statement.prelude() } else { None };
        let mut own_transaction = Unwind(self.shared, (prelude.is_some() && !db.in_transaction()).then_some(0));
        if own_transaction.1.is_some() {
            db = self.shared.hop(db, Walled::begin).await?.0;
        }
        let (client, tenants): (_, Vec<_>) =
            (db.driver.engine.client.client.clone(), tenants.iter().map(Encoded).collect());
        // If this future is dropped, no one learns how the statement ended, and its transaction must not commit.
        let (had_failed, in_transaction) = (db.failed, db.in_transaction());
        db.failed = in_transaction;
        let outcome = async {
            if let Some(prelude) = prelude {
                client.batch_execute(prelude).await?;
            }
            want.of(&client, &prepared, &all_params(params, &tenants)).await
        };
        let outcome = outcome.await;
        db.failed = had_failed;
        let done = Blocking(db.scoped(self.access.clone())).concluded(&admitted, outcome)?;
        if own_transaction.1.is_some() {
            self.shared.hop(db, Walled::commit).await?;
            own_transaction.1 = None;
        }
        Ok(done)
    }
}

/// Which of the client's own methods is to run a statement.
#[derive(Clone, Copy)]
enum Want {
    Count,
    All,
    One,
    AtMostOne,
}

impl Want {
    async fn of(
        self,
        client: &tokio_postgres::Client,
        statement: &tokio_postgres::Statement,
        params: &Params<'_>,
    ) -> Result<(Vec<Row>, u64), tokio_postgres::Error> {
        Ok(match self {
            Self::Count => (Vec::new(), client.execute(statement, params).await?),
            Self::All => (client.query(statement, params).await?, 0),
            Self::One => (vec![client.query_one(statement, params).await?], 0),
            Self::AtMostOne => (client.query_opt(statement, params).await?.into_iter().collect(), 0),
        })
    }
}

/// An open transaction, which has all the methods of its [`Client`]. Dropping it rolls it back.
#[derive(Debug)]
pub struct Transaction<'c, 'a> {
    client: &'c mut Client<'a>,
    unwind: Unwind<'a>,
}

impl Transaction<'_, '_> {
    /// Commits it. If a statement has failed in it, this rolls it back and is `TRANSACTION_FAILED`.
    pub async fn commit(self) -> Result<()> {
        self.end(Walled::commit).await
    }

    /// Undoes it.
    pub async fn rollback(self) -> Result<()> {
        self.end(Walled::rollback).await
    }

    async fn end(mut self, end: fn(&mut Walled<Bridged>) -> crate::Result<()>) -> Result<()> {
        self.client.shared.hop(self.client.shared.hold().await?, end).await?;
        self.unwind.1 = None;
        Ok(())
    }
}

impl<'a> Deref for Transaction<'_, 'a> {
    type Target = Client<'a>;

    fn deref(&self) -> &Client<'a> {
        self.client
    }
}

impl DerefMut for Transaction<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.client
    }
}
