//! What only the in-memory driver has: its own reading of DDL, and snapshots.

use serde_json::{Value, json};
use tenantwall::{Code, Filter, Memory, Walled, col};

use crate::support::{assert_says, ids, policy, refused, tenant};

fn walled(schema: &str) -> Walled<Memory> {
    Walled::new(Memory::from_ddl(schema).unwrap(), &policy("tasks = 'isolated'")).unwrap()
}

#[test]
fn ddl_that_cannot_be_honoured_is_refused_by_name() {
    for (statement, name) in [
        ("CREATE VIEW v AS SELECT * FROM t", "CREATE VIEW"),
        ("CREATE TRIGGER r AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()", "CREATE TRIGGER"),
        ("DROP TABLE t", "DROP TABLE"),
        ("INSERT INTO t VALUES (1, 'a')", "INSERT"),
        ("ALTER TABLE t DROP COLUMN s", "DROP COLUMN"),
        ("CREATE UNIQUE INDEX i ON t (lower(s))", "lower(s)"),
        ("CREATE TABLE u (s TEXT CHECK (length(s) > 1))", "length(s)"),
        ("CREATE TABLE u (n INT DEFAULT random())", "random()"),
        ("CREATE TABLE u (n INT, m INT GENERATED ALWAYS AS (n * 2) STORED)", "GENERATED"),
        ("CREATE TABLE u (s TEXT COLLATE NOCASE)", "NOCASE"),
        ("CREATE TABLE u (s citext)", "citext"),
        ("CREATE TABLE u (n INT, UNIQUE (n) DEFERRABLE)", "DEFERRABLE"),
        ("CREATE TABLE u (n INT) PARTITION BY RANGE (n)", "PARTITION BY"),
        ("CREATE TABLE u (n INT) INHERITS (t)", "INHERITS"),
    ] {
        let read = Memory::from_ddl(&format!("CREATE TABLE t (id INT PRIMARY KEY, s TEXT);\n{statement};"));
        assert_says(&refused(read, Code::UnsupportedSql), &["line 2", name]);
    }
}

#[test]
fn a_migration_that_old_rows_break_changes_nothing() {
    let mut db = walled("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT)");
    db.scope(tenant("acme")).insert_all("tasks", &[json!({}), json!({})]).unwrap();
    let mut system = db.system("tighten");
    refused(system.migrate("ALTER TABLE tasks ADD n INT; CREATE UNIQUE INDEX i ON tasks (org)"), Code::UniqueViolation);
    refused(system.migrate("ALTER TABLE tasks ADD n INT NOT NULL"), Code::NotNullViolation);
    assert_eq!(system.find("tasks").first(), Ok(Some(json!({"id": 1, "org": "acme"}))));
}

#[test]
fn generated_defaults_are_filled_in() {
    let mut db = walled(
        "CREATE TYPE state AS ENUM ('open', 'done');
         CREATE TABLE tasks (
             id BIGSERIAL PRIMARY KEY, org TEXT, token UUID UNIQUE DEFAULT gen_random_uuid(),
             made TIMESTAMPTZ DEFAULT now(), state state DEFAULT 'open'
         )",
    );
    let (mut acme, before) = (db.scope(tenant("acme")), jiff::Timestamp::now());
    let rows: Vec<Value> = acme.insert_returning("tasks", &[json!({}), json!({})]).unwrap().rows().unwrap();
    assert_eq!((&rows[1]["id"], &rows[1]["state"]), (&json!(2), &json!("open")));
    assert_ne!(rows[0]["token"], rows[1]["token"]);
    let second = jiff::SignedDuration::from_secs(1);
    assert_eq!(acme.find("tasks").filter(col("made").between(before - second, jiff::Timestamp::now())).count(), Ok(2));
    refused(acme.insert("tasks", &json!({"state": "lost"})), Code::InvalidValue);
}

#[test]
fn snapshots_are_independent() {
    let mut seeded = walled("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT)");
    seeded.scope(tenant("acme")).insert("tasks", &json!({})).unwrap();
    let (mut emptied, mut untouched) = (seeded.snapshot(), seeded.snapshot());
    emptied.scope(tenant("acme")).delete("tasks", Filter::EVERYTHING).unwrap();
    seeded.scope(tenant("acme")).insert("tasks", &json!({})).unwrap();
    assert_eq!([&mut emptied, &mut untouched, &mut seeded].map(|db| ids(db, "tasks")), [vec![], vec![1], vec![1, 2]]);
}

#[test]
fn keys_survive_the_compaction_that_a_large_delete_causes() {
    let mut db = walled("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, title TEXT UNIQUE)");
    let mut acme = db.scope(tenant("acme"));
    let rows: Vec<_> = (1..=5000).rev().map(|id| json!({"id": id, "title": format!("task {id}")})).collect();
    acme.insert_all("tasks", &rows).unwrap();
    assert_eq!(acme.delete("tasks", col("id").gt(2)), Ok(4998));
    refused(acme.insert("tasks", &json!({"title": "task 2"})), Code::UniqueViolation);
    acme.insert("tasks", &json!({"id": 3, "title": "task 3"})).unwrap();
    assert_eq!(acme.find("tasks").fields(&["id"]).all(), Ok(vec![(1,), (2,), (3,)]));
}
