//! Large requests work, and larger ones are refused, on the stack that a spawned thread has.

use serde_json::{Value, json};
use tenantwall::matcher::limits::{self, Limit};
use tenantwall::{Code, Filter, col};

use crate::support::{Db, Engine, Scratch, ask, assert_says, policy, refused, tenant};

on_every_driver!(deep_trees_work, wide_trees_work, long_lists_and_patterns_work, a_large_insert_is_all_or_nothing);

/// Runs a test on a 2 MiB stack, with the tasks 0 to 9 of Acme's and one of Globex's.
fn on_a_small_stack(engine: Engine, test: fn(&mut Db)) {
    let run = move || {
        let schema = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT NOT NULL, title TEXT, due TIMESTAMPTZ)";
        let (_scratch, mut db) = Scratch::walled(engine, schema, &policy("tasks = 'isolated'"));
        let task = |id| json!({"id": id, "title": format!("t{id}"), "due": "2027-03-01T00:00:00Z"});
        db.scope(tenant("acme")).insert_all("tasks", &(0..10).map(task).collect::<Vec<_>>()).unwrap();
        db.scope(tenant("globex")).insert("tasks", &task(10)).unwrap();
        test(&mut db);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

fn request(db: &mut Db, op: &str, keys: &str) -> Value {
    ask(db, &format!(r#"{{"scope": {{"tenant": "acme"}}, "op": "{op}", "table": "tasks", {keys}}}"#))
}

#[track_caller]
fn assert_matches(db: &mut Db, tree: &str, rows: u64) {
    assert_eq!(request(db, "count", &format!(r#""where": {tree}"#)), json!({"count": rows}));
    assert_eq!(
        request(db, "update", &format!(r#""set": {{"org": "acme"}}, "where": {tree}"#)),
        json!({"affected": rows})
    );
}

fn list(length: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..length).map(item).collect::<Vec<_>>().join(","))
}

/// A tree that nothing can flatten, which matches the task 3.
fn nested(depth: usize) -> String {
    (0..depth).fold(r#"{"id": 3}"#.into(), |tree, level| match level % 2 {
        0 => format!(r#"{{"$or": [{{"id": {{"$lt": -{}}}}}, {tree}]}}"#, level + 1),
        _ => format!(r#"{{"$and": [{{"id": {{"$gt": -{level}}}}}, {tree}]}}"#),
    })
}

/// An `$or` of two conditions a branch, which matches the even tasks.
fn wide(branches: usize) -> String {
    format!(r#"{{"$or": {}}}"#, list(branches, |n| format!(r#"{{"id": {0}, "title": "t{0}"}}"#, n * 2)))
}

fn even_ids(values: usize) -> String {
    format!(r#"{{"id": {{"$in": {}}}}}"#, list(values, |n| (n * 2).to_string()))
}

fn deep_trees_work(engine: Engine) {
    on_a_small_stack(engine, |db| {
        assert_matches(db, &nested(24), 1);
        assert_matches(db, &nested(limits::TREE_DEPTH.most), 1);
    });
}

fn wide_trees_work(engine: Engine) {
    on_a_small_stack(engine, |db| {
        assert_matches(db, &wide(5000), 5);
        assert_matches(db, &wide(limits::CONDITIONS.most / 2), 5);
        let days = list(5000, |n| format!(r#"{{"due": {{"$lt": "{:04}-01-01"}}}}"#, n + 1));
        assert_matches(db, &format!(r#"{{"$or": {days}}}"#), 10);
    });
}

fn long_lists_and_patterns_work(engine: Engine) {
    on_a_small_stack(engine, |db| {
        assert_matches(db, &even_ids(100_000), 5);
        assert_matches(
            db,
            &format!(r#"{{"title": {{"$nin": {}}}}}"#, list(100_000, |n| format!(r#""t{}""#, n + 1))),
            1,
        );
        let pattern = "*".repeat(limits::PATTERN_BYTES.most);
        assert_matches(db, &json!({"title": {"$notContains": pattern}}).to_string(), 10);
    });
}

fn a_large_insert_is_all_or_nothing(engine: Engine) {
    on_a_small_stack(engine, |db| {
        let rows =
            |last: usize| list(100_000, |n| format!(r#"{{"id": {}}}"#, if n == 99_999 { last } else { n + 100 }));
        assert_eq!(request(db, "insert", &format!(r#""rows": {}"#, rows(10)))["error"]["code"], "UNIQUE_VIOLATION");
        assert_eq!(db.scope(tenant("acme")).count("tasks"), Ok(10));
        let reply = request(db, "insert", &format!(r#""rows": {}"#, rows(11)));
        assert_eq!((&reply["affected"], &reply["rows"][99_999]["id"]), (&json!(100_000), &json!(11)));
        assert_eq!(db.scope(tenant("acme")).count("tasks"), Ok(100_010));
    });
}

/// These are refused before any driver hears of them.
#[test]
fn requests_past_a_limit_are_refused() {
    on_a_small_stack(Engine::Memory, |db| {
        let mut past = |limit: Limit, op, key: &str, value: &dyn Fn(usize) -> String| {
            let reply = request(db, op, &format!(r#""{key}": {}"#, value(limit.most + 1)));
            assert_eq!(reply["error"]["code"], "LIMIT_EXCEEDED", "{limit:?}");
            assert_says(reply["error"]["message"].as_str().unwrap(), &[limit.exceeded().detail().cause()]);
        };
        past(limits::TREE_DEPTH, "delete", "where", &nested);
        past(limits::CONDITIONS, "delete", "where", &|conditions| wide(conditions.div_ceil(2)));
        past(limits::LIST_VALUES, "delete", "where", &even_ids);
        past(limits::PATTERN_BYTES, "delete", "where", &|bytes| {
            json!(["title", "like", "%".repeat(bytes)]).to_string()
        });
        past(limits::JSON_DEPTH, "delete", "where", &|levels| "[".repeat(levels * 1000));
        past(limits::JSON_BYTES, "delete", "where", &|bytes| " ".repeat(bytes));
        past(limits::ROWS, "insert", "rows", &|rows| list(rows, |_| "{}".into()));
        past(limits::NAMES, "find", "fields", &|names| list(names, |_| r#""id""#.into()));
        past(limits::AGGREGATE_COLUMNS, "aggregate", "groupBy", &|names| list(names, |_| r#""id""#.into()));
        assert_eq!(db.scope(tenant("acme")).count("tasks"), Ok(10));
    });
}

#[test]
fn a_tree_built_too_deep_in_rust_is_refused() {
    on_a_small_stack(Engine::Memory, |db| {
        let deep = (0..100_000).fold(Filter::EVERYTHING, |tree, level| !tree.or(col("id").eq(level)));
        refused(db.scope(tenant("acme")).delete("tasks", deep), Code::LimitExceeded);
    });
}

#[test]
fn tables_and_definitions_past_a_limit_are_refused() {
    on_a_small_stack(Engine::Memory, |db| {
        let mut system = db.system("test");
        let check = |terms| format!("CREATE TABLE t (n INT CHECK ({}))", vec!["n = 1"; terms].join(" OR "));
        refused(system.migrate(&check(limits::DDL_TOKENS.most / 4)), Code::LimitExceeded);
        system.migrate(&check(limits::DDL_TOKENS.most / 5)).unwrap();

        let columns: Vec<_> = (0..1000).map(|n| format!("c{n} INT")).collect();
        system.migrate(&format!("CREATE TABLE broad ({})", columns.join(", "))).unwrap();
        refused(system.insert_all("broad", &vec![json!({}); limits::CELLS.most / 1000 + 1]), Code::LimitExceeded);
    });
}
