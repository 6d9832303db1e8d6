//! The wall on raw SQL, on real databases. The stories in `tests/cases/sql-*` go with these.
#![cfg(test)]

mod rewriter;
mod statements;
#[expect(dead_code, reason = "it serves the other test binary too")]
#[path = "../contract/support.rs"]
mod support;
mod wrappers;
