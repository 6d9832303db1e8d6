//! Four faults that a tenant filter written by hand invites, each replayed on SQLite: first the filter and its wrong
//! rows, then the same call through the wall. Everything that is printed is also asserted.
//!
//!     cargo run --example four_faults

use std::fmt::Debug;
use std::sync::mpsc::channel;

use rusqlite::{Connection, Params};
use serde_json::json;
use tenantwall::{Audience, Code, Filter, Scope, Scoped, Sqlite, Walled, col};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const DATABASE: &str = "
    CREATE TABLE metadata (id INTEGER PRIMARY KEY, org TEXT, package TEXT, name TEXT, state TEXT);
    INSERT INTO metadata VALUES
        (1, NULL,     'crm', 'leads', 'draft'),
        (2, NULL,     'crm', 'deals', 'draft'),
        (3, 'acme',   'crm', 'deals', 'draft'),
        (4, 'globex', 'crm', 'leads', 'draft');

    CREATE TABLE commits (id INTEGER PRIMARY KEY, org TEXT);
    INSERT INTO commits VALUES (1, NULL), (2, 'acme'), (3, 'globex');

    CREATE TABLE history (id INTEGER PRIMARY KEY, org TEXT, type TEXT);";

const NO_ROWS: [i64; 0] = [];

const POLICY: &str = r#"
    tenant_column = "org"

    [tables]
    metadata = { kind = "overlay", key = ["name", "state"] }
    commits = "shared"
    history = { kind = "isolated", shared_when = { type = { "$nin" = ["view", "dashboard"] } } }"#;

#[cfg_attr(test, test)]
fn main() -> Result {
    publish()?;
    uninstall()?;
    revert()?;
    history()
}

fn publish() -> Result {
    println!("1. Publish: Acme looks up a draft. `leads` is shared (1); `deals` is shared (2) and its own (3).");
    let by_hand = "SELECT id FROM metadata WHERE org = 'acme' AND name = ? AND state = 'draft'";
    show("by hand, `org = ?` misses the shared draft", select(&bare()?, by_hand, ["leads"])?, NO_ROWS);

    let (mut db, (sender, notices)) = (walled()?, channel());
    db.on_commit(move |changes| Ok(sender.send(changes.clone())?));
    let mut acme = db.scope(Scope::tenant("acme")?.write_shared());
    let draft = |name: &str| col("name").eq(name).and(col("state").eq("draft"));
    show("walled, the shared draft serves", find(&mut acme, "metadata", draft("leads"))?, [1]);
    show("walled, Acme's own draft wins", find(&mut acme, "metadata", draft("deals"))?, [3]);
    acme.update("metadata", draft("leads"), &json!({"state": "active"}))?;
    let changes = notices.try_recv()?;
    show("walled, the caches hear of the publish", Vec::from_iter(changes.iter()), [("metadata", &Audience::Shared)]);
    Ok(())
}

fn uninstall() -> Result {
    println!("2. Uninstall: Acme removes the package `crm`. Row 4 is Globex's.");
    let by_hand = |tenant: Option<&str>| {
        let db = bare()?;
        db.execute("DELETE FROM metadata WHERE package = 'crm' AND (?1 IS NULL OR org = ?1)", [tenant])?;
        select(&db, "SELECT id FROM metadata", [])
    };
    show("by hand, it reports success and leaves", by_hand(Some("acme"))?, [1, 2, 4]);
    show("by hand, with no tenant it leaves", by_hand(None)?, NO_ROWS);

    let (mut db, crm) = (walled()?, || col("package").eq("crm"));
    let narrowed = db.scope(Scope::tenant("acme")?).delete("metadata", crm());
    show("walled, half an uninstall is refused", narrowed.map_err(|error| error.code()), Err(Code::ReadOnlyRow));
    show("walled, no tenant is no scope", Scope::tenant("").map_err(|error| error.code()), Err(Code::NoScope));
    db.scope(Scope::tenant("acme")?.write_shared().layers()).delete("metadata", crm())?;
    show("walled, with the right to shared rows it leaves", find(&mut db.system("audit"), "metadata", crm())?, [4]);
    Ok(())
}

fn revert() -> Result {
    println!("3. Revert: Acme lists its commits, and fetches the shared one (1) by id.");
    let db = bare()?;
    show("by hand, the list has", select(&db, "SELECT id FROM commits WHERE org = 'acme' OR org IS NULL", [])?, [1, 2]);
    show(
        "by hand, the look-up finds",
        select(&db, "SELECT id FROM commits WHERE org = 'acme' AND id = 1", [])?,
        NO_ROWS,
    );

    let mut db = walled()?;
    let mut acme = db.scope(Scope::tenant("acme")?);
    show("walled, the list has", find(&mut acme, "commits", Filter::EVERYTHING)?, [1, 2]);
    show("walled, the look-up finds", find(&mut acme, "commits", col("id").eq(1))?, [1]);
    let tree = Filter::from_json(&json!({"id": 1, "$or": [{"org": "acme"}, {"org": null}]}))?;
    show("walled, `$or` keeps the key beside it", find(&mut acme, "commits", tree)?, [1]);
    Ok(())
}

fn history() -> Result {
    println!("4. History: Acme changes a view (1), which is its own, and a flow (2), which is shared.");
    let db = bare()?;
    db.execute("INSERT INTO history VALUES (1, 'acme', 'view'), (2, NULL, 'flow')", [])?;
    let by_hand = "SELECT id FROM history WHERE org IS NULL AND type = ?";
    show("by hand, the read picks its partition by another rule", select(&db, by_hand, ["view"])?, NO_ROWS);

    let mut db = walled()?;
    let mut acme = db.scope(Scope::tenant("acme")?.write_shared());
    acme.insert_all("history", &[json!({"id": 1, "type": "view"}), json!({"id": 2, "type": "flow"})])?;
    show("walled, one rule serves both, and Acme reads", find(&mut acme, "history", Filter::EVERYTHING)?, [1, 2]);
    show("walled, Globex reads", find(&mut db.scope(Scope::tenant("globex")?), "history", Filter::EVERYTHING)?, [2]);
    Ok(())
}

fn bare() -> Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.execute_batch(DATABASE)?;
    Ok(connection)
}

fn walled() -> Result<Walled<Sqlite>> {
    Ok(Walled::new(bare()?, &POLICY.parse()?)?)
}

fn select(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<i64>> {
    Ok(db.prepare(sql)?.query_map(params, |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
}

fn find(scoped: &mut Scoped<Sqlite>, table: &str, filter: Filter) -> Result<Vec<i64>> {
    Ok(scoped.find(table).filter(filter).distinct("id")?)
}

#[track_caller]
fn show<T: Debug + PartialEq<E>, E: Debug>(what: &str, found: T, expected: E) {
    assert_eq!(found, expected, "{what}");
    println!("   {what}: {found:?}");
}
