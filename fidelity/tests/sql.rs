//! Random SQL on both engines.
#![cfg(test)]

use tenantwall::rewrite::Dialect;
use tenantwall_fidelity::draw::Dice;
use tenantwall_fidelity::sql::{Case, Tally};
use tenantwall_fidelity::{Failure, Store};

/// What must have been reached, so that the generator cannot go quiet unnoticed.
const REACHED: &str = "rightly refused, fails on hidden rows, parameter, comma join, LEFT JOIN, RIGHT JOIN, FULL JOIN, \
    nested join, subquery in FROM, scalar subquery, EXISTS, IN subquery, set operation, WITH, HAVING, \
    INSERT from VALUES, upsert, UPDATE, DELETE, RETURNING, isolated, shared, overlay, child, open";

fn passes(store: &Store, dialect: Dialect, seeds: std::ops::Range<u64>) -> Result<(), Failure> {
    let mut tally = Tally::default();
    for seed in seeds {
        Case::draw(&mut Dice::seeded(seed), dialect, 60).check(store, &mut tally)?;
    }
    let missing: Vec<_> = REACHED.split(", ").filter(|name| tally.count(name) == 0).collect();
    assert!(missing.is_empty(), "never reached {missing:?} in {tally}");
    assert!(tally.count("same rows read") * 4 > tally.statements(), "too few queries give rows in {tally}");
    Ok(())
}

#[test]
fn sqlite_passes() -> Result<(), Failure> {
    passes(&Store::sqlite(), Dialect::Sqlite, 0..25)
}

#[test]
fn postgres_passes() -> Result<(), Failure> {
    let server = std::env::var("TENANTWALL_TEST_POSTGRES").expect("`scripts/test` starts a server and names it here");
    passes(&Store::postgres(&server).unwrap(), Dialect::Postgres, 0..15)
}
