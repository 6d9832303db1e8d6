//! The wrapper that owns a connection, and the scoped handles that it lends.

mod aggregate;
mod find;
#[cfg(feature = "sqlite")]
mod lending;
mod protocol;
mod scoped;
mod statement;
mod transaction;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use aggregate::Aggregate;
pub use find::{Find, Stream};
#[cfg(feature = "sqlite")]
pub(crate) use lending::Home;
pub(crate) use scoped::Access;
pub use scoped::{Scoped, Stored};
pub(crate) use statement::Admitted;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub(crate) use statement::split;

use crate::notice::Notices;
use crate::wall::Wall;
use crate::{Changes, Code, Driver, Memory, Policy, Result, Scope};

/// A connection behind the wall. It has no query methods: only a scope has.
///
/// ```compile_fail,E0599
/// fn forgetful(db: &mut tenantwall::Walled<tenantwall::Memory>) {
///     db.find("tasks");
/// }
/// ```
///
/// Nor does it give the connection back, or pass for one.
///
/// ```compile_fail,E0277
/// fn round_the_wall(db: &mut tenantwall::Walled<tenantwall::Memory>, request: tenantwall::Request) {
///     request.run(db);
/// }
/// ```
///
/// ```compile_fail,E0614
/// fn through_the_wall(db: tenantwall::Walled<tenantwall::Memory>) -> tenantwall::Memory {
///     *db
/// }
/// ```
pub struct Walled<D> {
    pub(crate) driver: D,
    policy: Policy,
    wall: Arc<Wall>,
    /// When the schema is next to be read.
    refresh_at: Instant,
    refresh_every: Duration,
    /// A request has failed in the open transaction.
    pub(crate) failed: bool,
    /// A script has run in the open transaction, so that a rollback may change the schema.
    scripted: bool,
    notices: Notices,
    /// The scope that opened each cursor.
    cursors: std::collections::BTreeMap<crate::matcher::Text, Scope>,
}

/// What [`Walled::new`] takes: any [`Driver`], a `rusqlite::Connection` or a `postgres::Client`.
///
/// `Via` only keeps those cases apart, and is always inferred.
pub trait IntoDriver<Via> {
    /// The driver that it becomes.
    type Driver: Driver;

    /// Sets the connection up for the wall.
    fn into_driver(self) -> Result<Self::Driver>;
}

impl<D: Driver> IntoDriver<()> for D {
    type Driver = D;

    fn into_driver(self) -> Result<D> {
        Ok(self)
    }
}

impl<D: Driver> Walled<D> {
    /// Puts a connection behind the wall. A policy that does not fit its schema is `INVALID_POLICY`.
    pub fn new<Via>(connection: impl IntoDriver<Via, Driver = D>, policy: &Policy) -> Result<Self> {
        let db = Self::migrating(connection, policy)?;
        db.wall.misfit().cloned().map_or(Ok(db), Err)
    }

    /// Like [`Walled::new`], for a database that has yet to be migrated.
    ///
    /// The system scope works at once. Each table opens to the others when its entry in the policy fits.
    pub fn migrating<Via>(connection: impl IntoDriver<Via, Driver = D>, policy: &Policy) -> Result<Self> {
        let mut driver = connection.into_driver()?;
        let (wall, refresh_every) = (policy.wall(driver.schema()?), Duration::from_secs(5));
        let refresh_at = Instant::now() + refresh_every;
        Ok(Self {
            driver,
            policy: policy.clone(),
            wall,
            refresh_at,
            refresh_every,
            failed: false,
            scripted: false,
            notices: Notices::default(),
            cursors: Default::default(),
        })
    }

    /// Reads the schema now, and fails with `INVALID_POLICY` if the policy does not fit it.
    pub fn check_policy(&mut self) -> Result<()> {
        self.refresh()?;
        self.wall.misfit().cloned().map_or(Ok(()), Err)
    }

    /// Sets how long a change of schema that no request names may go unseen. It is five seconds by default.
    pub fn refresh_every(&mut self, interval: Duration) {
        self.refresh_every = interval.min(Duration::from_secs(u32::MAX.into()));
        self.refresh_at = Instant::now();
    }

    /// A handle whose requests run on behalf of `scope`. Making one does no I/O.
    #[inline]
    pub fn scope(&mut self, scope: Scope) -> Scoped<'_, D> {
        Scoped::new(self, Access::Scope(scope))
    }

    /// A handle with no wall. Each of its requests is traced with `reason`, and is `NO_SCOPE` if that is empty.
    pub fn system(&mut self, reason: &str) -> Scoped<'_, D> {
        Scoped::new(self, Access::System(reason.into()))
    }

    /// Has `listener` called once after each commit that changed rows, before the committing call returns.
    ///
    /// A listener that fails or panics is logged, and the write stands.
    ///
    /// ```
    /// # use tenantwall::{Audience, Memory, Scope, Walled};
    /// # let policy = "tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse()?;
    /// # let mut db = Walled::new(Memory::from_ddl("CREATE TABLE tasks (org TEXT, title TEXT)")?, &policy)?;
    /// let (sender, notices) = std::sync::mpsc::channel();
    /// db.on_commit(move |changes| Ok(sender.send(changes.clone())?));
    ///
    /// db.scope(Scope::tenant("acme")?).insert("tasks", &serde_json::json!({"title": "Ship"}))?;
    /// let changes = notices.try_recv().unwrap();
    /// assert!(changes.iter().eq([("tasks", &Audience::Tenant("acme".into()))]));
    /// # Ok::<(), tenantwall::Error>(())
    /// ```
    pub fn on_commit(
        &mut self,
        listener: impl FnMut(&Changes) -> Result<(), Box<dyn std::error::Error + Send + Sync>> + Send + 'static,
    ) {
        self.notices.listen(Box::new(listener));
    }

    #[cfg(any(feature = "sqlite", feature = "tokio-postgres"))]
    pub(crate) fn scoped(&mut self, access: Access) -> Scoped<'_, D> {
        Scoped::new(self, access)
    }

    /// Reads the schema again, and says whether it has changed.
    pub(crate) fn refresh(&mut self) -> Result<bool> {
        let schema = self.driver.schema()?;
        self.refresh_at = Instant::now() + self.refresh_every;
        if self.wall.is_on(&schema) {
            return Ok(false);
        }
        let wall = self.policy.wall(schema);
        if let Some(misfit) = wall.misfit().filter(|_| self.wall.misfit().is_none()) {
            tracing::warn!(%misfit, "the schema has changed, and the policy no longer fits it");
        }
        self.wall = wall;
        Ok(true)
    }

    /// Runs one request. If it meets a name that it does not know, it runs again on a newer schema, if there is one.
    #[inline]
    fn attempt<T>(&mut self, mut request: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.usable()?;
        let fresh = if Instant::now() < self.refresh_at { Ok(false) } else { self.refresh() };
        let outcome = fresh.and_then(|_| request(self)).or_else(|error| {
            // Once the database has refused a statement, the transaction around it is lost.
            let is_lost = self.failed || error.code() == Code::DatabaseError && self.driver.depth() > 0;
            if error.is_unknown_name() && !is_lost && self.refresh()? { request(self) } else { Err(error) }
        });
        self.noting_failure(outcome)
    }
}

impl Walled<Memory> {
    /// An independent copy of the database behind the same wall, with no listeners. It costs next to nothing.
    pub fn snapshot(&self) -> Self {
        let (policy, wall) = (self.policy.clone(), self.wall.clone());
        Self {
            driver: self.driver.snapshot(),
            policy,
            wall,
            notices: Notices::default(),
            cursors: Default::default(),
            ..*self
        }
    }
}

impl<D> std::fmt::Debug for Walled<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Walled").finish_non_exhaustive()
    }
}
