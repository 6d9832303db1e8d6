//! Counts the matches among 100,000 rows on the memory driver, against SQLite in memory with no index and no wall.

use tenantwall::{Filter, Memory, Scope, Walled, col};

use crate::Result;
use crate::bare::{Bare, sqlite};
use crate::measure::{Goal, compare, timed};
use crate::tasks::{TABLE, Task, policy};

const TEN_LEAVES: (&str, &str) = (
    r#"{"$or": [
        {"status": "open", "points": {"$gte": 100, "$lt": 300}},
        {"status": {"$in": ["doing", "done"]}, "org": "tenant-7"},
        {"status": null, "$or": [{"points": null}, {"points": {"$gt": 900}}]},
        {"id": {"$lt": 500}, "title": {"$endsWith": "7"}}
    ]}"#,
    "status = 'open' AND points >= 100 AND points < 300
     OR status IN ('doing', 'done') AND org = 'tenant-7'
     OR status IS NULL AND (points IS NULL OR points > 900)
     OR id < 500 AND title GLOB '*7'",
);

pub fn run() -> Result {
    let tasks = Vec::from_iter((0..100_000).map(Task::new));
    let (mut db, mut bare) = (Walled::new(Memory::from_ddl(TABLE)?, &policy("shared")?)?, sqlite(":memory:")?);
    db.system("seed").insert_all("tasks", &tasks)?;
    bare.insert(None, &tasks)?;

    let (tenant, points) = (Scope::tenant("tenant-7")?, Vec::from_iter((0..100).map(|n| n * 7)));
    let listed = format!("points IN ({})", Vec::from_iter(points.iter().map(i32::to_string)).join(", "));
    let own_or_shared = "(org = 'tenant-7' OR org IS NULL) AND status = 'open'";
    // With no scope, nothing narrows the rows before the tree does.
    for (case, scope, filter, sql) in [
        ("one tenant's rows", Some(tenant.clone().hide_shared()), Filter::EVERYTHING, "org = 'tenant-7'"),
        ("own or shared, and a sibling key", Some(tenant), col("status").eq("open"), own_or_shared),
        ("a tree of 10 leaves", None, TEN_LEAVES.0.parse()?, TEN_LEAVES.1),
        ("`$in` of 100", None, col("points").is_in(points), &listed),
        ("`$contains` on distinct titles", None, col("title").contains("77"), "instr(title, '77')"),
    ] {
        let mut scoped = match scope {
            Some(scope) => db.scope(scope),
            None => db.system("benchmark"),
        };
        let mut query = rusqlite::Connection::prepare(&bare, &format!("SELECT count(*) FROM tasks WHERE {sql}"))?;
        let ours = || timed(1, |_| Ok(scoped.find("tasks").filter(filter.clone()).count()? as i64));
        let theirs = || timed(1, |_| Ok(query.query_row([], |row| row.get(0))?));
        compare(&format!("scan: {case}"), Goal::Faster(5.0), 100, ours, theirs)?;
    }
    Ok(())
}
