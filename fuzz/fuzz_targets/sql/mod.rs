//! The schema and the policy that both SQL targets rewrite for.

use std::sync::LazyLock;

use tenantwall::rewrite::{Dialect, Rewriter};
use tenantwall::{Schema, Scope};

pub const SCHEMA: &str = include_str!("schema.sql");

/// A rewriter for each engine.
pub static REWRITERS: LazyLock<[(Dialect, Rewriter); 2]> = LazyLock::new(|| {
    let (policy, schema) = (include_str!("policy.toml").parse().unwrap(), Schema::from_ddl(SCHEMA).unwrap());
    [Dialect::Postgres, Dialect::Sqlite]
        .map(|dialect| (dialect, Rewriter::new(&policy, schema.clone(), dialect).unwrap()))
});

/// No input that is judged holds this, so only the wall can have written it.
pub const TENANT: &str = "tenant-7f3a9c";

pub fn tenant() -> Scope {
    Scope::tenant(TENANT).unwrap()
}
