//! A raw statement's way through the wrapper: what must hold before it runs, and what to note after.

use std::sync::Arc;
use std::time::Instant;

use super::{Access, Walled};
use crate::matcher::request::Keys;
use crate::matcher::{Json, Value, atomically};
use crate::notice::announced;
use crate::rewrite::lexer::lex;
use crate::rewrite::session::effect;
use crate::rewrite::{Binding, Dialect, Effect, Rewritten, TenantValue, count_params, refusal, several, statements};
use crate::{Code, Driver, Reply, Result, Scoped};

/// A statement that may run.
#[derive(Clone, Debug)]
pub(crate) enum Admitted {
    Walled(Arc<Rewritten>),
    /// The system scope's, untouched, and whether it may write.
    Bare(Arc<str>, Effect, bool),
}

impl Admitted {
    #[inline]
    pub fn sql(&self) -> &str {
        match self {
            Self::Walled(statement) => statement.sql(),
            Self::Bare(sql, ..) => sql,
        }
    }

    #[inline]
    pub fn effect(&self) -> &Effect {
        match self {
            Self::Walled(statement) => statement.effect(),
            Self::Bare(_, effect, _) => effect,
        }
    }

    /// Whether the wrapper runs it itself, to keep count of transactions.
    #[inline]
    pub fn is_control(&self) -> bool {
        matches!(self.effect(), Effect::Nothing | Effect::Begin | Effect::Commit | Effect::Rollback)
    }

    /// Whether its count of rows says if it wrote any.
    pub fn is_lone_write(&self) -> bool {
        matches!(self, Self::Walled(statement) if *statement.effect() == Effect::Write && statement.plan.writes.len() <= 1)
    }

    #[cfg(feature = "postgres")]
    pub fn only_reads(&self) -> bool {
        match self {
            Self::Walled(statement) => *statement.effect() == Effect::Query && statement.plan.writes.is_empty(),
            Self::Bare(_, effect, may_write) => *effect == Effect::Query && !may_write,
        }
    }

    /// Its SQL with the tenants as literals. `sql` is the original.
    #[cfg(feature = "postgres")]
    pub fn inline(&self, sql: &str, access: &Access) -> Result<String> {
        match (self, access) {
            (Self::Walled(statement), Access::Scope(scope)) => statement.inline(sql, scope),
            _ => Ok(sql.into()),
        }
    }

    /// Refuses a wrong count of parameters. With one too many, the user's would stand for the tenant.
    #[inline]
    pub fn takes(&self, given: usize) -> Result<()> {
        if let Self::Walled(statement) = self { count_params(statement.plan.params as usize, given) } else { Ok(()) }
    }

    /// The parameters that follow the user's own.
    #[inline]
    pub fn tenants(&self, access: &Access) -> Result<Vec<TenantValue>> {
        match (self, access) {
            (Self::Walled(statement), Access::Scope(scope)) => statement.tenants(scope),
            _ => Ok(Vec::new()),
        }
    }
}

/// The text of each statement in a batch. The system scope's stays whole: a trigger's body has semicolons too.
pub(crate) fn split<'a>(access: &Access, sql: &'a str, dialect: Dialect) -> Result<Vec<&'a str>> {
    if matches!(access, Access::System(_)) {
        return Ok(vec![sql]);
    }
    let lexemes = lex(sql, dialect)?;
    let text = |statement: &[crate::rewrite::lexer::Lexeme]| {
        let last = &statement[statement.len() - 1];
        &sql[statement[0].start..last.start + last.text.len()]
    };
    Ok(statements(&lexemes).map(text).collect())
}

impl<D: Driver> Walled<D> {
    /// Rewrites one statement, on a newer schema if it names something unknown.
    #[inline]
    pub(crate) fn admit(&mut self, access: &Access, sql: &str, dialect: Dialect, binding: Binding) -> Result<Admitted> {
        let admit = |db: &mut Self| db.rewritten(access, sql, dialect, binding);
        if !self.failed {
            return self.attempt(admit);
        }
        // The database can say nothing more in this transaction, not even its schema.
        let undoes = |statement: &Admitted| matches!(statement.effect(), Effect::Rollback | Effect::RollbackTo);
        admit(self).ok().filter(undoes).map_or_else(|| self.usable().and_then(|()| admit(self)), Ok)
    }

    /// What [`Walled::admit`] would give, if that needs no word with the database.
    #[cfg(feature = "tokio-postgres")]
    pub(crate) fn admit_at_once(
        &self,
        access: &Access,
        sql: &str,
        dialect: Dialect,
        binding: Binding,
    ) -> Option<Admitted> {
        self.rewritten(access, sql, dialect, binding).ok().filter(|_| Instant::now() < self.refresh_at)
    }

    #[inline]
    fn rewritten(&self, access: &Access, sql: &str, dialect: Dialect, binding: Binding) -> Result<Admitted> {
        match access {
            Access::Scope(scope) => self.wall.rewrite(sql, scope.shape, dialect, binding).map(Admitted::Walled),
            Access::System(_) => access.require_system().map(|()| bare(sql, dialect)),
        }
    }

    /// Refuses a statement that may not run now.
    #[inline]
    pub(crate) fn before(&mut self, access: &Access, statement: &Admitted) -> Result<()> {
        let allowed = match (statement.effect(), access) {
            (Effect::Rollback, _) => Ok(()),
            // On SQLite it would open a transaction that the wrapper knows nothing of.
            (Effect::Savepoint | Effect::RollbackTo, _) if !self.in_transaction() => {
                Err(Code::InvalidRequest.error("a savepoint needs a transaction"))
            }
            (Effect::RollbackTo, _) => Ok(()),
            (Effect::Fetch(name) | Effect::Close(Some(name)), Access::Scope(scope))
                if self.cursors.get(name) != Some(scope) =>
            {
                self.usable().and(Err(Code::InvalidRequest.error(format!("this scope has opened no cursor `{name}`"))))
            }
            _ => self.usable(),
        };
        self.noting_failure(allowed)
    }

    /// Notes what a statement has done. One that `wrote` no row need not be announced.
    #[inline]
    pub(crate) fn after(&mut self, access: &Access, statement: &Admitted, wrote: bool) {
        match (statement.effect(), access) {
            (Effect::Query | Effect::Write, _) => {}
            (Effect::RollbackTo, _) => (self.failed, self.refresh_at) = (false, Instant::now()),
            (Effect::Declare(name), Access::Scope(scope)) => drop(self.cursors.insert(name.clone(), scope.clone())),
            (Effect::Declare(name) | Effect::Close(Some(name)), _) => drop(self.cursors.remove(name)),
            (Effect::Close(None) | Effect::Discard, _) => self.cursors.clear(),
            (Effect::Other | Effect::Setting, Access::System(_)) => {
                (self.scripted, self.refresh_at) = (self.in_transaction(), Instant::now());
                self.cursors.clear();
            }
            _ => {}
        }
        if let (Effect::Discard, Some(raw)) = (statement.effect(), self.driver.raw_sql()) {
            raw.forget_statements();
        }
        if wrote && self.notices.are_wanted() {
            self.notices.record(self.driver.depth(), announced(&self.wall, access, statement));
        }
    }

    /// Runs a statement that begins or ends a transaction.
    pub(crate) fn control(&mut self, statement: &Admitted, dialect: Dialect) -> Result<()> {
        match (statement.effect(), self.in_transaction()) {
            // PostgreSQL only warns of these, and pools send them blindly.
            (Effect::Begin, true) | (Effect::Commit | Effect::Rollback, false) if dialect == Dialect::Postgres => {
                Ok(())
            }
            (Effect::Begin, true) => {
                self.noting_failure(Err(Code::InvalidRequest.error("a transaction is already open")))
            }
            (Effect::Begin, false) => self.driver.raw_sql().map_or(Ok(()), |raw| raw.begin_with(statement.sql())),
            (Effect::Commit, _) => self.commit(),
            (Effect::Rollback, _) => self.rollback(),
            _ => Ok(()),
        }
    }

    /// Runs a statement through the driver's `run`, after its prelude and in one transaction with it.
    pub(crate) fn with_prelude<T>(&mut self, statement: &Admitted, run: impl FnOnce(&mut D) -> Result<T>) -> Result<T> {
        let Some(prelude) = (if let Admitted::Walled(statement) = statement { statement.prelude() } else { None })
        else {
            return run(&mut self.driver);
        };
        atomically(&mut self.driver, |driver| {
            driver.raw_sql().map_or(Ok(()), |raw| raw.batch(prelude)).and_then(|()| run(driver))
        })
    }

    fn run_sql(&mut self, access: &Access, sql: &str, params: &[Json], dialect: Dialect) -> Result<Reply> {
        let statement = self.admit(access, sql, dialect, Binding::Placeholders)?;
        self.before(access, &statement)?;
        let mut reply = crate::matcher::SqlReply::default();
        if statement.is_control() {
            return self.control(&statement, dialect).map(|()| Reply::Sql(reply));
        }
        let mut params = params.to_vec();
        statement.takes(params.len())?;
        params.extend(statement.tenants(access)?.into_iter().map(|tenant| match tenant {
            TenantValue::One(value) => value.to_json(),
            TenantValue::Many(values) => values.iter().map(Value::to_json).collect(),
        }));
        let ran = self.with_prelude(&statement, |driver| match driver.raw_sql() {
            Some(raw) if *statement.effect() != Effect::Other || !params.is_empty() => {
                raw.query(statement.sql(), &params).map(|rows| reply = rows)
            }
            _ => driver.execute_script(statement.sql()),
        });
        ran.map_err(|error| refusal(error.detail().cause()).unwrap_or(error))?;
        if *statement.effect() != Effect::Write {
            reply.affected = 0;
        }
        self.after(access, &statement, reply.affected > 0 || !statement.is_lone_write());
        Ok(Reply::Sql(reply))
    }
}

fn bare(sql: &str, dialect: Dialect) -> Admitted {
    let lexemes = lex(sql, dialect);
    let parts: Vec<_> = lexemes.iter().flat_map(|lexemes| statements(lexemes)).take(2).collect();
    let effect = match parts[..] {
        [] if lexemes.is_ok() => Effect::Nothing,
        [only] => effect(only, dialect),
        _ => Effect::Other,
    };
    let names_write = parts.iter().copied().flatten().any(|word| word.is_any(&["insert", "update", "delete", "merge"]));
    let may_write = names_write || matches!(effect, Effect::Write | Effect::Other);
    Admitted::Bare(sql.into(), effect, may_write)
}

impl<D: Driver> Scoped<'_, D> {
    /// Runs one statement in the database's own dialect, as the `sql` request does.
    ///
    /// Each parameter is read as the type that the statement wants there. In the reply, NULL, booleans, integers and
    /// floats are themselves, and anything else is the database's text for it.
    pub fn run_sql(&mut self, sql: &str, params: &[Json]) -> Result<Reply> {
        let (db, access) = (&mut *self.db, &self.access);
        let _span = access.trace("sql", "");
        let dialect = db.driver.raw_sql().map(|raw| raw.dialect());
        let dialect = dialect.ok_or_else(|| {
            Code::UnsupportedSql.error("raw SQL needs a real database").help("use SQLite or PostgreSQL")
        });
        let reply = dialect.and_then(|dialect| {
            let parts = if sql.trim_end().trim_end_matches(';').contains(';') {
                split(access, sql, dialect)?
            } else {
                Vec::new()
            };
            if parts.len() < 2 {
                return db.run_sql(access, sql, params, dialect);
            }
            // A pool's reset is several statements. Those that reach a table could not be undone together.
            for part in &parts {
                let Admitted::Walled(statement) = db.admit(access, part, dialect, Binding::Placeholders)? else {
                    continue;
                };
                (!statement.plan.reads_tables && params.is_empty()).ok_or_else(several)?;
            }
            parts.iter().try_fold(Reply::Done, |_, part| db.run_sql(access, part, &[], dialect))
        });
        db.noting_failure(reply)
    }

    /// Answers a request whose `op` is `sql`.
    pub(super) fn answer_sql(&mut self, request: Json) -> Result<Reply> {
        let mut keys = Keys::of(request, "a request")?;
        keys.only(&["op", "sql", "params"])?;
        let (sql, params) = (keys.need("sql", Keys::text)?, keys.take("params", Keys::items)?);
        self.run_sql(&sql, &params.unwrap_or_default())
    }
}
