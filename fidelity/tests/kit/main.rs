//! The kit's tests. Those with `memory` in their name need no other database.
#![cfg(test)]

mod agreement;
mod concurrency;
mod conform;
mod drifts;
mod mirror;
mod stories;
mod strategies;
mod tap;
mod trees;
mod wall;

/// The test server. Without one the tests fail, so that PostgreSQL is never skipped in silence.
fn server() -> String {
    std::env::var("TENANTWALL_TEST_POSTGRES")
        .expect("TENANTWALL_TEST_POSTGRES names a server; `scripts/test` starts one")
}
