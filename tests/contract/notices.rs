//! What listeners hear, and when.

use std::sync::mpsc::{Receiver, channel};

use serde_json::json;
use tenantwall::{Audience, Code, Filter, Scope, col};

use crate::support::{Db, Engine, Scratch, assert_says, ids, logged, policy, refused, tenant};

on_every_driver!(
    a_commit_is_one_notice_of_all_its_changes,
    what_changes_nothing_is_not_announced,
    a_write_names_the_owners_of_the_rows_that_it_reached,
    a_failing_listener_is_logged_and_the_write_stands,
);

const SCHEMA: &str = "
    CREATE TABLE drafts (id INTEGER PRIMARY KEY, org TEXT, state TEXT);
    CREATE TABLE files (id INTEGER PRIMARY KEY, draft_id INTEGER NOT NULL REFERENCES drafts ON DELETE CASCADE);";

/// A database with a shared draft, one of Acme's and one of Globex's, and a listener.
fn listening(engine: Engine) -> (Scratch, Db, Receiver<String>) {
    let policy = policy("drafts = 'shared'\nfiles = { kind = 'child', parent = 'drafts', via = 'draft_id' }");
    let (scratch, mut db) = Scratch::walled(engine, SCHEMA, &policy);
    let drafts = [json!({"id": 1}), json!({"id": 2, "org": "acme"}), json!({"id": 3, "org": "globex"})];
    db.system("seed").insert_all("drafts", &drafts).unwrap();
    let (sender, heard) = channel();
    db.on_commit(move |changes| {
        let change = |(table, audience): (&str, &Audience)| match audience {
            Audience::Tenant(tenant) => format!("{table}:{tenant}"),
            other => format!("{table}:{other:?}"),
        };
        Ok(sender.send(changes.iter().map(change).collect::<Vec<_>>().join(" "))?)
    });
    (scratch, db, heard)
}

#[track_caller]
fn assert_heard(heard: &Receiver<String>, notices: &[&str]) {
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), notices);
}

fn a_commit_is_one_notice_of_all_its_changes(engine: Engine) {
    let (_scratch, mut db, heard) = listening(engine);
    db.begin().unwrap();
    db.scope(tenant("acme")).insert("files", &json!({"id": 1, "draft_id": 2})).unwrap();
    db.transaction(|db| db.scope(Scope::shared()).insert("drafts", &json!({"id": 4}))).unwrap();
    db.begin().unwrap();
    db.scope(tenant("globex")).insert("drafts", &json!({"id": 5})).unwrap();
    db.rollback().unwrap();
    assert_heard(&heard, &[]);
    db.commit().unwrap();
    assert_heard(&heard, &["drafts:Shared files:acme"]);
}

fn what_changes_nothing_is_not_announced(engine: Engine) {
    let (_scratch, mut db, heard) = listening(engine);
    db.begin().unwrap();
    db.scope(tenant("acme")).insert("drafts", &json!({"id": 4})).unwrap();
    db.rollback().unwrap();
    let mut acme = db.scope(tenant("acme"));
    assert_eq!(acme.transaction(|acme| acme.count("drafts")), Ok(2));
    assert_eq!(acme.delete("drafts", col("id").eq(3)), Ok(0));
    refused(acme.delete("drafts", Filter::EVERYTHING), Code::ReadOnlyRow);
    assert_heard(&heard, &[]);
}

fn a_write_names_the_owners_of_the_rows_that_it_reached(engine: Engine) {
    let (_scratch, mut db, heard) = listening(engine);
    let mut admin = db.scope(tenant("acme").write_shared());
    admin.update("drafts", col("id").eq(1), &json!({"state": "active"})).unwrap();
    admin.upsert_all("drafts", &["id"], &[json!({"id": 1}), json!({"id": 4})]).unwrap();
    admin.insert("files", &json!({"id": 1, "draft_id": 1})).unwrap();
    assert_heard(&heard, &["drafts:Shared", "drafts:acme drafts:Shared", "files:Shared"]);

    let mut system = db.system("merge two tenants");
    system.update("drafts", col("org").eq("globex"), &json!({"org": "acme"})).unwrap();
    system.delete("drafts", Filter::EVERYTHING).unwrap();
    assert_heard(&heard, &["drafts:acme drafts:globex", "drafts:acme drafts:Shared files:Shared"]);
}

fn a_failing_listener_is_logged_and_the_write_stands(engine: Engine) {
    let (_scratch, mut db, _) = listening(engine);
    let (sender, heard) = channel();
    db.on_commit(|_| Err("the cache is down".into()));
    db.on_commit(|_| panic!("a bug in a listener"));
    db.on_commit(move |_| Ok(sender.send("the last listener".to_owned())?));
    let log = logged(|| assert_eq!(db.scope(tenant("acme")).delete("drafts", col("id").eq(2)), Ok(1)));
    assert_says(&log, &["the cache is down", "a listener panicked"]);
    assert_heard(&heard, &["the last listener"]);
    assert_eq!(ids(&mut db, "drafts"), [1, 3]);
}
