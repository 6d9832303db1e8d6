//! A lost connection or a locked file gives an error, and never half a request.

use std::time::Duration;

use serde_json::json;
use tenantwall::{Code, Filter, Sqlite, Walled};

use crate::support::{Engine, Scratch, assert_says, ids, policy, refused, tenant};

const TASKS: &str = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT)";

#[test]
fn a_connection_lost_in_a_transaction_commits_nothing() {
    let policy = policy("tasks = 'isolated'");
    let (scratch, mut db) = Scratch::walled(Engine::Postgres, TASKS, &policy);
    let (sender, heard) = std::sync::mpsc::channel();
    db.on_commit(move |_| Ok(sender.send(())?));
    let others = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
                  WHERE datname = current_database() AND pid <> pg_backend_pid()";
    let done = db.scope(tenant("acme")).transaction(|acme| {
        acme.insert("tasks", &json!({"id": 1})).map(|_| scratch.postgres().batch_execute(others).unwrap())
    });
    refused(done, Code::DatabaseError);
    assert!(!db.in_transaction() && heard.try_recv().is_err());
    refused(db.scope(tenant("acme")).count("tasks"), Code::DatabaseError);
    assert_eq!(ids(&mut Walled::new(scratch.driver(), &policy).unwrap(), "tasks"), [0; 0]);
}

#[test]
fn a_connection_lost_in_the_middle_of_a_request_stores_none_of_it() {
    let schema = format!(
        "{TASKS};
         CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(30); RETURN NEW; END';
         CREATE TRIGGER hang_up BEFORE INSERT ON tasks FOR EACH ROW WHEN (NEW.id = 3) EXECUTE FUNCTION hang_up()"
    );
    let policy = policy("tasks = 'isolated'");
    let (scratch, mut db) = Scratch::walled(Engine::Postgres, &schema, &policy);
    // The rows give different columns, so they take two statements.
    let rows = [json!({"id": 1}), json!({"id": 2, "org": "acme"}), json!({"id": 3, "org": "acme"})];
    refused(db.scope(tenant("acme")).upsert_all("tasks", &["id"], &rows), Code::DatabaseError);
    assert_eq!(ids(&mut Walled::new(scratch.driver(), &policy).unwrap(), "tasks"), [0; 0]);
}

#[test]
fn a_locked_file_refuses_a_write_until_it_is_free() {
    let scratch = Scratch::new(Engine::Sqlite);
    let (ours, theirs) = (scratch.sqlite(), scratch.sqlite());
    ours.execute_batch(&format!("{TASKS}; INSERT INTO tasks VALUES (1, 'acme')")).unwrap();
    ours.busy_timeout(Duration::from_millis(10)).unwrap();
    let mut db = Walled::new(ours, &policy("tasks = 'shared'")).unwrap();
    // A writer stops ours as it begins, and a reader as it commits.
    for lock in ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN; SELECT * FROM tasks"] {
        theirs.execute_batch(lock).unwrap();
        let mut acme = db.scope(tenant("acme"));
        assert_says(&refused(acme.delete("tasks", Filter::EVERYTHING), Code::DatabaseError), &["locked"]);
        assert_says(&refused(acme.insert("tasks", &json!({"id": 2})), Code::DatabaseError), &["locked"]);
        theirs.execute_batch("ROLLBACK").unwrap();
        assert!(!db.in_transaction());
        assert_eq!(ids(&mut db, "tasks"), [1], "after {lock}");
    }
    assert_eq!(db.scope(tenant("acme")).delete("tasks", Filter::EVERYTHING), Ok(1));
}

#[test]
fn a_file_that_is_no_database_is_an_error() {
    let opened = Sqlite::open("tests/cases/README.md").and_then(|file| Walled::new(file, &policy("")));
    assert_says(&refused(opened, Code::DatabaseError), &["not a database"]);
}
