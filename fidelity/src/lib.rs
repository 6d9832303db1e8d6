//! Shows that a driver or a test double answers as the real databases do.
//!
//! One call judges an implementation of [`Driver`](tenantwall::Driver):
//!
//! ```
//! use tenantwall_fidelity::{Battery, Store};
//!
//! let mine = Store::new("mine", || Ok(tenantwall::Memory::default()));
//! Battery::on([mine]).cases(3).run()?;
//! # Ok::<(), tenantwall_fidelity::Failure>(())
//! ```
//!
//! # One case
//!
//! 1. [`mod@draw`] makes a [`Case`]: a [`World`] of tables, policy and rows, and requests to send to it.
//! 2. As text, the case is a [`Story`], which `tenantwall run` can replay.
//! 3. The [`Model`] says what the contract expects of each request. It imports nothing from the wall.
//! 4. Each [`Store`] plays the story behind the wall, and each [`Oracle`] judges what it answered.
//! 5. A case that fails shrinks, and comes back as a [`Failure`].
//!
//! # Other ways in
//!
//! [`Mirror`] makes an existing test suite compare two drivers. [`strategy`] has the generators for proptest, and
//! [`conform`] judges a double that only matches rows.
//!
//! # Features
//!
//! `sqlite` and `postgres` each add a store. Neither is on by default.

mod battery;
pub mod conform;
mod coverage;
pub mod draw;
mod mirror;
pub mod model;
mod oracle;
mod reference;
mod shrink;
pub mod sql;
mod store;
mod story;
pub mod strategy;
mod trace;
pub mod world;

pub use battery::{Battery, Failure};
pub use coverage::Coverage;
pub use mirror::Mirror;
pub use model::Model;
pub use oracle::{Finding, Oracle};
pub use shrink::{Shrink, smallest};
#[cfg(feature = "postgres")]
pub use store::Scratch;
pub use store::Store;
pub use story::Story;
pub use world::{Case, World};

/// The cells of one row, in the order of its table's columns.
pub type Row = Vec<tenantwall_matcher::Value>;

/// The rows of each table, in the order in which the schema creates the tables.
pub type Tables = Vec<Vec<Row>>;

/// Puts rows in the one order in which two sets of them can be compared.
fn sort(rows: &mut [Row]) {
    rows.sort_unstable_by(|a, b| {
        a.iter().zip(b).map(|(a, b)| a.compare(b)).find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    });
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/fidelity.md")]
struct Manual;
