//! The battery on our own drivers.

use tenantwall::{Driver, Postgres};
use tenantwall_fidelity::{Battery, Failure, Scratch, Store};

use crate::server;

#[test]
fn memory_passes_and_the_cases_reach_everything() {
    let coverage = Battery::on([Store::memory()]).cases(120).run().unwrap();
    println!("{coverage}");
    assert_eq!(coverage.missing(), []);
    let [some, none, all] = ["some rows", "no row", "every row"].map(|name| coverage.count("filter matches", name));
    assert!(some * 4 > none + all, "too few filters tell rows apart:\n{coverage}");
}

#[test]
fn sqlite_passes() -> Result<(), Failure> {
    Battery::on([Store::sqlite()]).seed(1000).cases(50).run().map(drop)
}

#[test]
fn postgres_passes() -> Result<(), Failure> {
    Battery::on([Store::postgres(&server()).unwrap()]).seed(2000).cases(30).run().map(drop)
}

#[test]
fn a_scratch_database_is_awkward_and_goes_when_dropped() {
    let scratch = Scratch::create(&server()).unwrap();
    let awkward = "DO $$ BEGIN ASSERT 'a' < 'B' AND timestamptz '2027-01-01' = '2027-01-01 05:00Z'; END $$";
    scratch.emptied().unwrap().execute_script(awkward).unwrap();
    let url = scratch.url();
    drop(scratch);
    assert!(Postgres::connect(&url).is_err());
}

#[test]
fn a_store_that_cannot_open_is_named() {
    let broken =
        Store::new("remote", || Err::<tenantwall::Memory, _>(tenantwall::Code::DatabaseError.error("no route")));
    let failure = Battery::on([broken]).run().unwrap_err();
    assert!(failure.to_string().starts_with("cannot set up remote: DATABASE_ERROR: no route"), "{failure}");
}
