//! On PostgreSQL a request's checks hold even against a write that commits while the request waits for it.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use tenantwall::{Code, Postgres, Result, Scoped, Walled, col};

use crate::support::{Engine, Scratch, policy, refused, tenant};

const SCHEMA: &str = "
    CREATE TABLE templates (id INT PRIMARY KEY, org TEXT, parent_id INT REFERENCES templates ON DELETE CASCADE);
    CREATE TABLE notes (id INT PRIMARY KEY, org TEXT, template_id INT REFERENCES templates ON DELETE CASCADE);
    INSERT INTO templates VALUES (1, NULL, NULL), (2, NULL, 1), (3, 'acme', NULL)";

/// Runs `theirs` uncommitted, starts `ours` as Acme, and commits once that is waiting for it.
///
/// Returns our outcome, and the owners of the notes that remain.
fn race<T: Send>(
    theirs: &str,
    ours: impl FnOnce(&mut Scoped<Postgres>) -> Result<T> + Send,
) -> (Result<T>, Vec<Option<String>>) {
    let scratch = Scratch::new(Engine::Postgres);
    let (mut rival, mut watcher) = (scratch.postgres(), scratch.postgres());
    rival.batch_execute(SCHEMA).unwrap();
    let mut db = Walled::new(scratch.postgres(), &policy("templates = 'shared'\nnotes = 'shared'")).unwrap();
    rival.batch_execute(&format!("BEGIN; {theirs}")).unwrap();
    let outcome = thread::scope(|threads| {
        let ours = threads.spawn(|| ours(&mut db.scope(tenant("acme").write_shared())));
        let waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        let start = Instant::now();
        while watcher.query(waiting, &[]).unwrap().is_empty() {
            assert!(!ours.is_finished() && start.elapsed().as_secs() < 60, "the request never met the rival's lock");
            thread::sleep(Duration::from_millis(5));
        }
        rival.batch_execute("COMMIT").unwrap();
        ours.join().unwrap()
    });
    (outcome, db.system("test").find("notes").distinct("org").unwrap())
}

#[test]
fn a_cascade_spares_a_hidden_row_that_is_inserted_meanwhile() {
    for template in [1, 2] {
        let theirs = format!("INSERT INTO notes VALUES (1, 'globex', {template})");
        let (outcome, owners) = race(&theirs, |acme| acme.delete("templates", col("id").eq(1)));
        refused(outcome, Code::ForeignKeyViolation);
        assert_eq!(owners, [Some("globex".into())]);
    }
}

#[test]
fn an_upsert_does_not_take_a_hidden_row_that_is_inserted_meanwhile() {
    let upsert = |acme: &mut Scoped<Postgres>| acme.upsert("notes", &["id"], &json!({"id": 1, "template_id": 1}));
    let (outcome, owners) = race("INSERT INTO notes VALUES (1, 'globex', NULL)", upsert);
    refused(outcome, Code::UniqueViolation);
    assert_eq!(owners, [Some("globex".into())]);
}

#[test]
fn a_reference_does_not_land_on_a_hidden_row_that_takes_its_targets_key() {
    let swap = "DELETE FROM templates WHERE id = 3; INSERT INTO templates VALUES (3, 'globex', NULL)";
    let (outcome, owners) = race(swap, |acme| acme.insert("notes", &json!({"id": 1, "template_id": 3})));
    refused(outcome, Code::ForeignKeyViolation);
    assert_eq!(owners, []);
}

#[test]
fn a_write_skips_a_row_that_goes_to_another_tenant_meanwhile() {
    let gift = "UPDATE templates SET org = 'globex' WHERE id = 3";
    assert_eq!(race(gift, |acme| acme.delete("templates", col("id").eq(3))).0, Ok(0));
}
