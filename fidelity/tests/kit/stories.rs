//! Replays each story under `tests/stories`: the cases that have failed, and the rules that random cases seldom reach.

use std::fs;

use tenantwall_fidelity::{Battery, Failure, Store, Story};

use crate::server;

fn replay_all(store: Store) {
    let battery = Battery::on([store]);
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stories")).unwrap() {
        let folder = folder.unwrap().path();
        let story = Story::load(&folder).unwrap();
        battery.replay(&story).unwrap_or_else(|failure| panic!("{}: {failure}", folder.display()));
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

#[test]
fn a_story_that_cannot_be_judged_to_its_end_fails() {
    let insert = r#"{"scope":{"tenant":"acme"},"op":"insert","table":"tasks","rows":[{}]}"#;
    let story = Story {
        schema: "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, at TIMESTAMPTZ DEFAULT CURRENT_TIMESTAMP);"
            .into(),
        policy: "tenant_column = 'org'\n[tables]\ntasks = 'isolated'".into(),
        requests: vec![insert.parse().unwrap()],
    };
    let failure = Battery::on([Store::memory()]).replay(&story).unwrap_err();
    assert!(matches!(&failure, Failure::Unsettled(request) if *request == story.requests[0]), "{failure}");
}
