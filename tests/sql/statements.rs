//! Judges the statements in `cases` by the promise, knowing nothing of how they are rewritten.

use std::fs::read_to_string;

use serde_json::{Value, json};
use tenantwall::Policy;

use crate::support::{Db, Engine, Scratch, ask};

const CASES: &str = "tests/sql/cases";
const TABLES: [&str; 5] = ["projects", "tasks", "comments", "templates", "plans"];

#[test]
fn on_sqlite() {
    judge_all(Engine::Sqlite, "sqlite");
}

#[test]
fn on_postgres() {
    judge_all(Engine::Postgres, "postgres");
}

fn judge_all(engine: Engine, dialect: &str) {
    let policy = Policy::load(format!("{CASES}/policy.toml")).unwrap();
    let mut schema = read_to_string(format!("{CASES}/schema.sql")).unwrap();
    if engine == Engine::Postgres {
        schema = schema.replace("INTEGER PRIMARY KEY", "SERIAL PRIMARY KEY");
    }
    let hide =
        TABLES[..4].iter().map(|table| format!("DELETE FROM {table} WHERE org_id <> 'acme';")).collect::<String>();
    let (mut judged, mut faults) = (0, Vec::new());
    for folder in std::fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let seed = read_to_string(folder.join("seed.sql")).unwrap();
        let (_full, mut full) = Scratch::walled(engine, &format!("{schema}{seed}"), &policy);
        let copy = format!("{}{seed}{hide}", schema.replace("org_id TEXT", "org_id TEXT DEFAULT 'acme'"));
        let (_copy, mut copy) = Scratch::walled(engine, &copy, &policy);
        let start = rows(&mut full);
        for line in read_to_string(folder.join("statements.jsonl")).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            if case["dialect"] == dialect || case["dialect"] == "both" {
                let fault = judge(engine, &case, &start, &mut full, &mut copy).err();
                faults.extend(fault.map(|fault| format!("{fault}\n  {:.300}", case["sql"].to_string())));
                judged += 1;
            }
        }
    }
    assert!(judged > 200 && faults.is_empty(), "{} of {judged} failed:\n{}", faults.len(), faults.join("\n"));
}

fn judge(engine: Engine, case: &Value, start: &[String], full: &mut Db, copy: &mut Db) -> Result<(), String> {
    let must = case["must"].as_str().unwrap_or("answer");
    let (reply, after) = tried(engine, full, json!({"tenant": "acme"}), case);
    let hidden = |rows: &[String]| rows.iter().filter(|row| is_hidden(row)).cloned().collect::<Vec<_>>();
    (hidden(&after) == hidden(start)).ok_or("hidden rows changed")?;
    (!reply.to_string().contains("SECRET") || case.to_string().contains("SECRET")).ok_or(format!("a leak: {reply}"))?;
    match (must, reply.get("error")) {
        ("unchanged", _) => return (after == start).ok_or("rows changed".into()),
        ("refuse" | "either", Some(_)) => return Ok(()),
        ("refuse", None) => return Err("it should have been refused".into()),
        _ => {}
    }
    let (wanted, wanted_after) = tried(engine, copy, json!({"system": "the copy has no wall"}), case);
    if wanted.get("error").is_some() {
        return reply.get("error").map(drop).ok_or(format!("it fails with no wall: {wanted}"));
    }
    let arranged = |mut reply: Value| {
        if let (Some(rows), None) = (reply["rows"].as_array_mut(), case.get("ordered")) {
            rows.sort_by_key(Value::to_string);
        }
        reply
    };
    (arranged(reply.clone()) == arranged(wanted.clone())).ok_or(format!("got {reply}, wanted {wanted}"))?;
    after.iter().filter(|row| !is_hidden(row)).eq(&wanted_after).ok_or("other rows remain than on the copy".into())
}

/// The reply to a statement and the rows that it leaves, after which it is undone.
fn tried(engine: Engine, db: &mut Db, scope: Value, case: &Value) -> (Value, Vec<String>) {
    db.begin().unwrap();
    let control = |db: &mut Db, sql: &str| db.system("test").run_sql(sql, &[]).unwrap();
    if engine == Engine::Postgres {
        control(db, &format!("SELECT {}", TABLES.map(|table| format!("setval('{table}_id_seq', 5000)")).join(", ")));
    }
    control(db, "SAVEPOINT before");
    let params = case.get("params").cloned().unwrap_or(json!([]));
    let reply = ask(db, &json!({"scope": scope, "op": "sql", "sql": case["sql"], "params": params}).to_string());
    if reply.get("error").is_some() {
        control(db, "ROLLBACK TO before");
    }
    let after = rows(db);
    db.rollback().unwrap();
    (reply, after)
}

fn rows(db: &mut Db) -> Vec<String> {
    let of = |table: &&str| {
        let rows: Vec<Value> = db.system("test").find(table).all().unwrap();
        rows.iter().map(|row| format!("{table} {row}")).collect::<Vec<_>>()
    };
    TABLES.iter().flat_map(of).collect()
}

fn is_hidden(row: &str) -> bool {
    row.contains(r#""org_id":""#) && !row.contains(r#""org_id":"acme""#)
}
