//! Replays each story under `tests/stories`: the cases that have failed, and the rules that random cases seldom reach.

use std::fs;

use tenantwall_fidelity::{Battery, Store, Story};

use crate::server;

fn replay_all(store: Store) {
    let battery = Battery::on([store]);
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stories")).unwrap() {
        let folder = folder.unwrap().path();
        let story = Story::load(&folder).unwrap();
        let coverage = battery.replay(&story).unwrap_or_else(|failure| panic!("{}: {failure}", folder.display()));
        assert_eq!(coverage.requests(), story.requests.len() as u64, "{} was cut short", folder.display());
    }
}

#[test]
fn on_memory() {
    replay_all(Store::memory());
}

#[test]
fn on_sqlite() {
    replay_all(Store::sqlite());
}

#[test]
fn on_postgres() {
    replay_all(Store::postgres(&server()).unwrap());
}
