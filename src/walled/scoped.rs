//! The handle that has the query methods.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::transaction::transaction;
use super::{Aggregate, Find, Walled};
use crate::matcher::plan::{Guard, NewRows, Unguarded};
use crate::matcher::request::Op;
use crate::matcher::schema::TableId;
use crate::matcher::{Json, Plan, Text, atomically};
use crate::notice::survey;
use crate::wall::{ScopeGuard, Wall};
use crate::{Audience, Changes, Code, Driver, Error, Filter, Reply, Request, Result, Schema, Scope};

/// A connection and a scope: everything that a request needs.
///
/// Each method is atomic, and fails with one of the [`Code`]s having changed nothing.
#[derive(Debug)]
pub struct Scoped<'a, D> {
    pub(crate) db: &'a mut Walled<D>,
    pub(crate) access: Access,
}

#[derive(Clone, Debug)]
pub(crate) enum Access {
    Scope(Scope),
    /// No wall, for this reason.
    System(Text),
}

/// Rows as the database stored them, with their generated ids, defaults and tenant.
#[derive(Clone, Debug)]
pub struct Stored(Reply);

impl Stored {
    /// Reads the rows into a user's type.
    pub fn rows<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.0.deserialize()
    }

    /// Reads the first row into a user's type.
    pub fn row<T: DeserializeOwned>(&self) -> Result<T> {
        self.rows()?.into_iter().next().ok_or_else(|| Code::InvalidRequest.error("no row was stored"))
    }
}

impl Access {
    /// Lets `bind` bind a request to a table, under the guard that this access has there.
    #[inline]
    pub fn bind<T>(
        &self,
        wall: &Wall,
        table: &str,
        bind: impl FnOnce(&Schema, TableId, &dyn Guard) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Scope(scope) => {
                let table = wall.table(table)?;
                bind(wall.schema(), table, &ScopeGuard::new(wall, table, scope)?)
            }
            Self::System(_) => {
                self.require_system().and_then(|()| bind(wall.schema(), wall.schema().id(table)?, &Unguarded))
            }
        }
    }

    pub fn require_system(&self) -> Result<()> {
        match self {
            Self::System(reason) if reason.trim().is_empty() => {
                Err(Code::NoScope.error("the system scope needs a reason"))
            }
            Self::System(_) => Ok(()),
            Self::Scope(_) => {
                Err(Code::UnsupportedSql.error("a script has no wall, so only the system scope may run one"))
            }
        }
    }

    /// Opens the span of one request.
    #[inline]
    pub fn trace(&self, op: &'static str, table: &str) -> tracing::span::EnteredSpan {
        match self {
            Self::Scope(scope) => tracing::debug_span!("request", op, table, %scope).entered(),
            Self::System(reason) => {
                let span = tracing::debug_span!("request", op, table, scope = "system").entered();
                tracing::info!(reason = reason.as_str(), op, table, "system scope");
                span
            }
        }
    }
}

impl<'a, D: Driver> Scoped<'a, D> {
    #[inline]
    pub(super) fn new(db: &'a mut Walled<D>, access: Access) -> Self {
        Self { db, access }
    }

    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn reborrow(&mut self) -> Scoped<'_, D> {
        Scoped::new(self.db, self.access.clone())
    }

    /// Starts a read of a table's rows.
    #[inline]
    pub fn find<'s>(&'s mut self, table: &'s str) -> Find<'s, D> {
        Find::new(self.db, &self.access, table)
    }

    /// Counts a table's rows. [`Find::count`] counts those that match a filter.
    pub fn count(&mut self, table: &str) -> Result<u64> {
        self.find(table).count()
    }

    /// Starts an aggregate of a table's rows.
    pub fn aggregate<'s>(&'s mut self, table: &'s str) -> Aggregate<'s, D> {
        Aggregate::new(self.db, &self.access, table)
    }

    /// Inserts a struct or a map, with its tenant filled in.
    pub fn insert(&mut self, table: &str, row: &impl Serialize) -> Result<Stored> {
        self.insert_returning(table, &[row])
    }

    /// Inserts rows, all or none, and counts them.
    pub fn insert_all(&mut self, table: &str, rows: &[impl Serialize]) -> Result<u64> {
        self.write_rows(table, rows, None, false).map(|reply| reply.count())
    }

    /// Inserts rows, all or none, and reads them back.
    pub fn insert_returning(&mut self, table: &str, rows: &[impl Serialize]) -> Result<Stored> {
        self.write_rows(table, rows, None, true).map(Stored)
    }

    /// Inserts a row, or gives its values to the row that has the same `key`. The key may leave the tenant out.
    pub fn upsert(&mut self, table: &str, key: &[&str], row: &impl Serialize) -> Result<Stored> {
        self.upsert_returning(table, key, &[row])
    }

    /// Upserts rows, all or none, and counts them.
    pub fn upsert_all(&mut self, table: &str, key: &[&str], rows: &[impl Serialize]) -> Result<u64> {
        self.write_rows(table, rows, Some(key), false).map(|reply| reply.count())
    }

    /// Upserts rows, all or none, and reads them back.
    pub fn upsert_returning(&mut self, table: &str, key: &[&str], rows: &[impl Serialize]) -> Result<Stored> {
        self.write_rows(table, rows, Some(key), true).map(Stored)
    }

    fn write_rows(
        &mut self,
        table: &str,
        rows: &[impl Serialize],
        key: Option<&[&str]>,
        returning: bool,
    ) -> Result<Reply> {
        let key: Option<Vec<Text>> = key.map(|key| key.iter().copied().map(Text::from).collect());
        self.db.run_plan(
            &self.access,
            if key.is_some() { "upsert" } else { "insert" },
            table,
            |schema, table, guard| {
                let rows = NewRows::bind(schema, table, rows.iter().map(Json::from_serde))?;
                match &key {
                    Some(key) => rows.upsert(key, guard, returning).map(Plan::Insert),
                    None => rows.insert(guard, returning).map(Plan::Insert),
                }
            },
        )
    }

    /// Gives the rows that match the values of a struct or a map, and counts them.
    pub fn update(&mut self, table: &str, filter: Filter, set: &impl Serialize) -> Result<u64> {
        let set = self.db.noting_failure(self.db.usable().and_then(|()| Json::from_serde(set)))?;
        self.db.run_op(&self.access, table, &Op::Update(filter, set)).map(|reply| reply.count())
    }

    /// Deletes the rows that match, and counts them.
    pub fn delete(&mut self, table: &str, filter: Filter) -> Result<u64> {
        self.db.run_op(&self.access, table, &Op::Delete(filter)).map(|reply| reply.count())
    }

    /// Runs a request that was read from JSON. It names no scope, so it can come from anyone.
    pub fn run(&mut self, request: &Request) -> Result<Reply> {
        self.db.run_op(&self.access, &request.table, &request.op)
    }

    /// Runs `work` in a transaction, as [`Walled::transaction`] does.
    pub fn transaction<T, E: From<Error>>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        transaction(self, |scoped| scoped.db, work)
    }

    /// Runs a migration: statements in the database's own language, untouched. Only the system scope may.
    ///
    /// On SQLite it is atomic only inside a transaction, since some of its statements do nothing there.
    pub fn migrate(&mut self, script: &str) -> Result<()> {
        let _span = self.access.trace("migrate", "");
        let allowed = self.db.usable().and_then(|()| self.access.require_system());
        let db = &mut *self.db;
        db.noting_failure(allowed)?;
        (db.scripted, db.refresh_at) = (db.in_transaction(), std::time::Instant::now());
        let done = db.driver.execute_script(script).and_then(|()| db.refresh());
        db.noting_failure(done)?;
        db.cursors.clear();
        db.notices.record(db.driver.depth(), Changes::everything(db.wall.schema()));
        Ok(())
    }
}

impl<D: Driver> Walled<D> {
    pub(super) fn run_op(&mut self, access: &Access, table: &str, op: &Op) -> Result<Reply> {
        self.run_plan(access, op.name(), table, |schema, table, guard| Plan::bind(schema, table, op, guard))
    }

    fn run_plan(
        &mut self,
        access: &Access,
        op: &'static str,
        table: &str,
        bind: impl Fn(&Schema, TableId, &dyn Guard) -> Result<Plan>,
    ) -> Result<Reply> {
        let _span = access.trace(op, table);
        self.attempt(|db| {
            let (wall, plan) = (&db.wall, access.bind(&db.wall, table, &bind)?);
            if !db.notices.are_wanted() || !plan.writes() {
                let reply = plan.run(wall.schema(), &mut db.driver);
                return db.noting_failure(reply);
            }
            let done = atomically(&mut db.driver, |driver| {
                Ok((survey(wall, driver, &plan)?, plan.run(wall.schema(), driver)?))
            });
            let (mut changes, reply) = db.noting_failure(done)?;
            // Another connection may have committed a matching row between the survey and the write.
            if reply.count() > 0 && changes.iter().next().is_none() {
                changes.add(&table.into(), Audience::Everyone);
            }
            db.notices.record(db.driver.depth(), changes);
            Ok(reply)
        })
    }
}
