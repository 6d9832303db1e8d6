//! One test's database (5 tables, 100 rows, 20 requests) on the memory driver, against SQLite in memory with no wall.

use std::sync::Arc;

use rusqlite::{Connection, params};
use serde::Serialize;
use tenantwall::{Memory, Policy, Schema, Scope, Walled, col};

use crate::Result;
use crate::measure::{Goal, compare, timed};

const TABLES: [&str; 5] = ["projects", "tasks", "notes", "tags", "files"];

#[derive(Serialize)]
struct Row {
    id: i64,
    org: &'static str,
    name: String,
    points: i64,
}

/// What a request answers: rows, or a count as the id of one.
type Answer = Vec<(i64, String)>;

pub fn run() -> Result {
    let table =
        |name| format!("CREATE TABLE {name} (id INTEGER PRIMARY KEY, org TEXT NOT NULL, name TEXT, points INT);");
    let (ddl, entries) = (TABLES.map(table).concat(), TABLES.map(|name| format!("{name} = 'isolated'\n")).concat());
    let policy: Policy = format!("tenant_column = 'org'\n[tables]\n{entries}").parse()?;
    let row =
        |id| Row { id, org: if id % 2 == 0 { "acme" } else { "globex" }, name: format!("row {id}"), points: id % 7 };
    let rows = Vec::from_iter((0..20).map(row));

    let seeded = |memory: Memory| -> Result<_> {
        let mut db = Walled::new(memory, &policy)?;
        TABLES.iter().try_for_each(|table| db.system("seed").insert_all(table, &rows).map(drop))?;
        Ok(db)
    };
    let (schema, original) = (Arc::new(Schema::from_ddl(&ddl)?), seeded(Memory::from_ddl(&ddl)?)?);
    let set_ups: [(_, &dyn Fn() -> Result<Walled<Memory>>); _] = [
        ("from DDL", &|| seeded(Memory::from_ddl(&ddl)?)),
        ("from a `Schema`", &|| seeded(Memory::new(schema.clone()))),
        ("from a snapshot", &|| Ok(original.snapshot())),
    ];
    set_ups.into_iter().try_for_each(|(case, set_up)| {
        let (ours, theirs) = (|| timed(3, |_| requests(set_up()?)), || timed(3, |_| by_hand(&ddl, &rows)));
        compare(&format!("a test's database, {case}"), Goal::Faster(3.0), 500, ours, theirs)
    })
}

#[derive(Serialize)]
struct Rename {
    name: &'static str,
}

fn requests(mut db: Walled<Memory>) -> Result<Vec<Answer>> {
    let (mut acme, mut answers) = (db.scope(Scope::tenant("acme")?), Vec::new());
    for table in TABLES {
        answers.push(counted(acme.update(table, col("id").eq(4), &Rename { name: "renamed" })? as i64));
        answers.push(acme.find(table).fields(&["id", "name"]).filter(col("id").eq(4)).all()?);
        answers.push(acme.find(table).fields(&["id", "name"]).order_by_desc("points").limit(3).all()?);
        answers.push(counted(acme.find(table).filter(col("points").gt(2)).count()? as i64));
    }
    Ok(answers)
}

fn by_hand(ddl: &str, rows: &[Row]) -> Result<Vec<Answer>> {
    let (db, mut answers) = (Connection::open_in_memory()?, Vec::new());
    db.execute_batch("BEGIN")?;
    db.execute_batch(ddl)?;
    for table in TABLES {
        let mut insert = db.prepare(&format!("INSERT INTO {table} VALUES (?, ?, ?, ?)"))?;
        rows.iter().try_for_each(|row| insert.execute(params![row.id, row.org, row.name, row.points]).map(drop))?;
    }
    db.execute_batch("COMMIT")?;
    for table in TABLES {
        let select = |columns: &str, rest: &str| -> rusqlite::Result<Answer> {
            let mut query = db.prepare(&format!("SELECT {columns} FROM {table} WHERE org = ? {rest}"))?;
            query.query_map(["acme"], |row| row.try_into())?.collect()
        };
        let rename = format!("UPDATE {table} SET name = 'renamed' WHERE org = ? AND id = 4");
        answers.push(counted(db.execute(&rename, ["acme"])? as i64));
        answers.push(select("id, name", "AND id = 4")?);
        answers.push(select("id, name", "ORDER BY points DESC, id LIMIT 3")?);
        answers.push(select("count(*), ''", "AND points > 2")?);
    }
    Ok(answers)
}

fn counted(count: i64) -> Answer {
    vec![(count, String::new())]
}
