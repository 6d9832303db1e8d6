//! Migrations, and a schema that changes under the wall.

use std::time::Duration;

use serde_json::{Value, json};
use tenantwall::{Code, Filter, Walled, col};

use crate::support::{Db, Engine, Scratch, assert_says, ids, policy, refused, tenant};

on_every_driver!(
    an_empty_database_can_be_migrated,
    only_the_system_scope_migrates,
    a_migration_that_is_rolled_back_is_forgotten,
);

const TASKS: &str = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, title TEXT)";
const NOTES: &str = "CREATE TABLE notes (id INTEGER PRIMARY KEY, org TEXT)";
const POLICY: &str = "tasks = 'shared'\nnotes = { kind = 'isolated', pending = true }";

fn an_empty_database_can_be_migrated(engine: Engine) {
    let scratch = Scratch::new(engine);
    refused(Walled::new(scratch.driver(), &policy(POLICY)), Code::InvalidPolicy);
    let mut db = Walled::migrating(scratch.driver(), &policy(POLICY)).unwrap();
    refused(db.scope(tenant("acme")).count("tasks"), Code::UnknownTable);
    db.system("create tasks").migrate(TASKS).unwrap();
    db.check_policy().unwrap();
    db.scope(tenant("acme")).insert("tasks", &json!({"id": 1})).unwrap();
    refused(db.scope(tenant("acme")).count("notes"), Code::UnknownTable);

    db.system("grow").migrate(&format!("{NOTES}; ALTER TABLE tasks ADD COLUMN points INTEGER DEFAULT 3")).unwrap();
    let mut acme = db.scope(tenant("acme"));
    assert_eq!(acme.find("tasks").all(), Ok(vec![json!({"id": 1, "org": "acme", "title": null, "points": 3})]));
    assert_eq!(acme.insert("notes", &json!({"id": 1})).unwrap().row(), Ok(json!({"id": 1, "org": "acme"})));
}

fn only_the_system_scope_migrates(engine: Engine) {
    let (_scratch, mut db) = Scratch::walled(engine, TASKS, &policy(POLICY));
    refused(db.scope(tenant("acme")).migrate(NOTES), Code::UnsupportedSql);
    refused(db.scope(tenant("acme")).migrate("PRAGMA foreign_keys = OFF"), Code::UnsupportedSql);
    refused(db.system("").migrate(NOTES), Code::NoScope);
    refused(db.system("forget to commit").migrate(&format!("BEGIN; {NOTES}")), Code::UnsupportedSql);
    refused(db.system("a damaged file").migrate(&format!("{NOTES};\0 {NOTES}")), Code::UnsupportedSql);
    refused(db.system("test").count("notes"), Code::UnknownTable);
}

fn a_migration_that_is_rolled_back_is_forgotten(engine: Engine) {
    let (_scratch, mut db) = Scratch::walled(engine, TASKS, &policy(POLICY));
    db.begin().unwrap();
    db.system("create notes").migrate(NOTES).unwrap();
    assert_eq!(db.scope(tenant("acme")).count("notes"), Ok(0));
    db.rollback().unwrap();
    refused(db.scope(tenant("acme")).count("notes"), Code::UnknownTable);
}

/// Runs a test on each real database, with a way to change its schema from another connection.
fn under_a_deploy(test: impl Fn(&mut Db, &dyn Fn(&str))) {
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let (scratch, mut db) = Scratch::walled(engine, TASKS, &policy(POLICY));
        db.refresh_every(Duration::from_secs(3600));
        db.system("seed").insert_all("tasks", &[json!({"id": 1}), json!({"id": 2, "org": "globex"})]).unwrap();
        assert_eq!(db.scope(tenant("acme")).find("tasks").all::<Value>().unwrap().len(), 1);
        test(&mut db, &|script| scratch.driver().execute_script(script).unwrap());
    }
}

#[test]
fn a_new_name_is_found_when_a_request_uses_it() {
    under_a_deploy(|db, deploy| {
        let mut acme = db.scope(tenant("acme"));
        deploy(NOTES);
        assert_eq!(acme.count("notes"), Ok(0));
        deploy("ALTER TABLE tasks ADD COLUMN points INTEGER DEFAULT 3");
        assert_eq!(acme.find("tasks").filter(col("points").eq(3)).count(), Ok(1));
        deploy("CREATE UNIQUE INDEX titles ON tasks (org, title)");
        assert_eq!(acme.upsert_all("tasks", &["title"], &[json!({"id": 3, "title": "Ship"})]), Ok(1));
    });
}

#[test]
fn a_dropped_column_fails_no_request() {
    under_a_deploy(|db, deploy| {
        deploy("ALTER TABLE tasks DROP COLUMN title");
        assert_eq!(db.scope(tenant("acme")).find("tasks").all(), Ok(vec![json!({"id": 1, "org": null})]));
    });
}

#[test]
fn a_dropped_column_fails_no_stream() {
    under_a_deploy(|db, deploy| {
        deploy("ALTER TABLE tasks DROP COLUMN title");
        let rows = db.scope(tenant("acme")).find("tasks").stream().and_then(Iterator::collect);
        assert_eq!(rows, Ok(vec![json!({"id": 1, "org": null})]));
    });
}

#[test]
fn a_table_that_loses_its_tenant_column_closes() {
    under_a_deploy(|db, deploy| {
        deploy("ALTER TABLE tasks RENAME COLUMN org TO owner");
        let deleted = db.scope(tenant("acme").write_shared()).delete("tasks", Filter::EVERYTHING);
        assert_says(&refused(deleted, Code::UnknownTable), &["no column `org`"]);
        assert_eq!(ids(db, "tasks"), [1, 2]);
    });
}

#[test]
fn a_change_that_no_request_names_is_seen_at_the_interval() {
    under_a_deploy(|db, deploy| {
        db.refresh_every(Duration::ZERO);
        assert_eq!(db.scope(tenant("acme")).count("tasks"), Ok(1));
        deploy(
            "CREATE TABLE notes (id INTEGER PRIMARY KEY, org TEXT, task_id INTEGER REFERENCES tasks ON DELETE CASCADE);
             INSERT INTO notes VALUES (1, 'globex', 1)",
        );
        refused(db.scope(tenant("acme").write_shared()).delete("tasks", Filter::EVERYTHING), Code::ForeignKeyViolation);
        assert_eq!(ids(db, "notes"), [1]);
    });
}

#[test]
fn children_close_while_foreign_keys_are_off() {
    let schema = format!("{TASKS}; CREATE TABLE files (id INTEGER PRIMARY KEY, task_id INTEGER REFERENCES tasks)");
    let policy = policy("tasks = 'shared'\nfiles = { kind = 'child', parent = 'tasks', via = 'task_id' }");
    let (_scratch, mut db) = Scratch::walled(Engine::Sqlite, &schema, &policy);
    db.system("rebuild a table").migrate("PRAGMA foreign_keys = OFF").unwrap();
    refused(db.scope(tenant("acme")).count("files"), Code::UnknownTable);
    db.system("rebuild a table").migrate("PRAGMA foreign_keys = ON").unwrap();
    assert_eq!(db.scope(tenant("acme")).count("files"), Ok(0));
}
