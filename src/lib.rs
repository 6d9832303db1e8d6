//! Wraps database drivers so that no query can forget its tenant.
//!
//! A request through the wall does what it would do on a database holding only the rows its scope may see, or it
//! is refused and changes nothing.
//!
//! ```
//! use serde_json::{Value, json};
//! use tenantwall::{Memory, Policy, Scope, Walled, col};
//!
//! let policy: Policy = "tenant_column = 'org_id'\n[tables]\ntasks = 'isolated'".parse()?;
//! let memory = Memory::from_ddl("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org_id TEXT, title TEXT)")?;
//! let mut db = Walled::new(memory, &policy)?;
//!
//! db.scope(Scope::tenant("acme")?).insert("tasks", &json!({"title": "Ship"}))?;
//!
//! let mut globex = db.scope(Scope::tenant("globex")?);
//! assert_eq!(globex.find("tasks").filter(col("id").eq(1)).first::<Value>()?, None);
//! # Ok::<(), tenantwall::Error>(())
//! ```
//!
//! # One request
//!
//! 1. [`Walled`] owns the connection, and has no query methods. [`Walled::scope`] lends a [`Scoped`] handle.
//! 2. The [`Policy`], bound to the live schema, gives the rule for this table and this shape of [`Scope`]: which
//!    rows are visible, what a new row is stamped with, and which writes to refuse.
//! 3. The [`matcher`] binds the request under that rule into operations that mention no tenant as such.
//! 4. A [`Driver`] runs them: [`Memory`], `Sqlite`, `Postgres`, or your own.
//! 5. After the commit, listeners hear of the [`Changes`].
//!
//! Raw SQL takes the same rule through [`rewrite`] instead of step 3.
//!
//! # Features
//!
//! `sqlite` and `postgres` each add a driver. `tokio-postgres` adds the async one. None is on by default.

#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod database;
#[cfg_attr(
    not(any(feature = "sqlite", feature = "postgres")),
    expect(dead_code, unused_imports, reason = "most of it serves the drivers")
)]
mod emit;
mod notice;
mod policy;
#[cfg(feature = "postgres")]
mod postgres;
pub mod rewrite;
mod scope;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod wall;
mod walled;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use database::Database;
pub use notice::{Audience, Changes};
pub use policy::Policy;
pub use scope::{Scope, TenantId};
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use tenantwall_matcher as matcher;
pub use tenantwall_matcher::operation::Granularity;
pub use tenantwall_matcher::{Code, Driver, Error, Filter, Memory, Reply, Request, Result, Schema, col};
pub use walled::{Aggregate, Find, IntoDriver, Scoped, Stored, Stream, Walled};

#[cfg(feature = "postgres")]
pub use self::postgres::Postgres;

/// The pages whose Rust examples `cargo test` runs.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/policy.md")]
#[doc = include_str!("../docs/rust.md")]
#[doc = include_str!("../docs/sql.md")]
#[doc = include_str!("../docs/where.md")]
mod manual {}
