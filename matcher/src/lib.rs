//! Where trees, and an in-memory database that answers them as SQLite and PostgreSQL do.
//!
//! This crate knows no database and no tenants. A request passes through it in four forms:
//!
//! 1. a [`Request`] with its [`Filter`], as the user wrote them;
//! 2. a [`Plan`], bound to a [`Schema`], where each filter has become a typed [`Predicate`];
//! 3. the [`operation`]s that the plan hands to a [`Driver`], such as [`Memory`];
//! 4. a [`Reply`].
//!
//! [`mod@reference`] says what a predicate means, in few enough lines to serve as the specification.
//!
//! ```
//! use tenantwall_matcher::{Memory, Request};
//!
//! let mut db = Memory::from_ddl("CREATE TABLE tasks (id INTEGER PRIMARY KEY, points INTEGER)")?;
//! r#"{"op": "insert", "table": "tasks", "rows": [{"points": 3}, {"points": null}]}"#
//!     .parse::<Request>()?
//!     .run(&mut db)?;
//!
//! let find: Request = r#"{"op": "find", "table": "tasks", "where": {"points": {"$ne": 3}}}"#.parse()?;
//! assert_eq!(find.run(&mut db)?.to_string(), r#"{"rows":[{"id":2,"points":null}]}"#);
//! # Ok::<(), tenantwall_matcher::Error>(())
//! ```

pub mod ddl;
mod driver;
mod error;
pub mod filter;
mod json;
pub mod limits;
mod memory;
pub mod operation;
pub mod pattern;
pub mod plan;
pub mod predicate;
pub mod reference;
mod reply;
pub mod request;
pub mod schema;
pub mod value;

pub use driver::{Cursor, Driver, RawSql, atomically};
pub use error::{Code, Detail, Error, Result, excerpt, nearest};
pub use filter::{Filter, col};
pub use json::Json;
pub use memory::Memory;
pub use plan::Plan;
pub use predicate::Predicate;
pub use reply::{Records, Reply, SqlReply};
pub use request::Request;
pub use schema::Schema;
pub use value::Value;

/// A string that needs no allocation when it is short, as names and most cells are.
pub type Text = compact_str::CompactString;
