//! In whatever the wall accepts, the engine's own parser finds no table that the wall has not filtered.
#![no_main]

mod sql;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, channel};

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use serde_json::Value;
use sql::TENANT;
use tenantwall::rewrite::Dialect;

/// Tables with a tenant column.
const WALLED: [&str; 4] = ["projects", "tasks", "comments", "templates"];
/// The text in every hidden row.
const SECRET: &str = "secret-5be1d0";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    if text.contains("7f3a9c") || text.contains("5be1d0") {
        return;
    }
    for (dialect, rewriter) in &*sql::REWRITERS {
        let Ok(rewritten) = rewriter.rewrite_inline(&text, &sql::tenant()) else { continue };
        match dialect {
            Dialect::Postgres => ask_postgres(&rewritten),
            Dialect::Sqlite => SQLITE.with(|sqlite| sqlite.ask(&rewritten)),
        }
    }
});

/// Each mention of a walled table must have a comparison of its own between its tenant column and the tenant.
fn ask_postgres(rewritten: &str) {
    // What does not parse cannot run.
    let Ok(parsed) = pg_query::parse(rewritten, 0) else { return };
    assert!(parsed.protobuf.stmts.len() <= 1, "several statements: {rewritten}");
    let tree = serde_json::to_value(&parsed.protobuf).unwrap();
    let (mut unfiltered, mut rest) = (BTreeMap::<&str, i32>::new(), vec![&tree]);
    while let Some(node) = rest.pop() {
        rest.extend(
            node.as_array().into_iter().flatten().chain(node.as_object().into_iter().flat_map(|own| own.values())),
        );
        // `FOR UPDATE OF` names aliases.
        if node.get("locked_rels").is_some() {
            rest.retain(|child| !std::ptr::eq(*child, &node["locked_rels"]));
        }
        if let Some(alias) = node["InsertStmt"]["relation"]["alias"]["aliasname"].as_str() {
            // The target of an insert is not read.
            let is_walled = WALLED.iter().any(|table| node["InsertStmt"]["relation"]["relname"] == *table);
            let updates = node["InsertStmt"]["on_conflict_clause"]["target_list"].get(0).is_some();
            *unfiltered.entry(alias).or_default() -= i32::from(is_walled && !updates);
        }
        if let Some(table) = node["relname"].as_str() {
            match node["schemaname"].as_str().unwrap() {
                "public" if WALLED.contains(&table) => {
                    *unfiltered.entry(node["alias"]["aliasname"].as_str().unwrap_or(table)).or_default() += 1;
                }
                "public" if table == "plans" => {}
                "" if table.starts_with("tenantwall_") => {}
                "pg_catalog" | "information_schema" if !table.starts_with("pg_stat") => {}
                schema => panic!("`{schema}.{table}` in {rewritten}"),
            }
        }
        if let Some([alias, column]) = node["lexpr"]["node"]["ColumnRef"]["fields"].as_array().map(Vec::as_slice)
            && word(column) == "org_id"
            && node["rexpr"].to_string().contains(TENANT)
        {
            *unfiltered.entry(word(alias)).or_default() -= 1;
        }
        let function = node["funcname"].as_array().and_then(|parts| parts.last()).map_or("", word);
        let runs_sql = ["_to_xml", "ts_stat", "ts_rewrite", "dblink", "pg_read", "pg_stat"]
            .iter()
            .any(|part| function.contains(part));
        assert!(!runs_sql && node["into_clause"].is_null(), "{rewritten}");
    }
    assert!(unfiltered.values().all(|count| *count <= 0), "{unfiltered:?} in {rewritten}");
}

fn word(node: &Value) -> &str {
    node["node"]["String"]["sval"].as_str().unwrap_or_default()
}

thread_local! {
    static SQLITE: Sqlite = Sqlite::new();
}

/// A database that reports each table and column that a statement names.
struct Sqlite {
    db: Connection,
    named: Receiver<(String, String)>,
    hidden: String,
}

impl Sqlite {
    fn new() -> Self {
        let (mut db, (report, named)) = (Connection::open_in_memory().unwrap(), channel());
        db.execute_batch(sql::SCHEMA).unwrap();
        for (id, org, text) in [(1, TENANT, "own"), (2, SECRET, SECRET)] {
            let rows = format!(
                "INSERT INTO projects VALUES ({id}, '{org}', '{text}');
                 INSERT INTO tasks VALUES ({id}, '{org}', {id}, '{text}', '{text}', {id});
                 INSERT INTO comments VALUES ({id}, '{org}', 1, '{text}');
                 INSERT INTO templates VALUES ({id}, '{org}', '{text}', '{text}');
                 INSERT INTO plans VALUES ({id}, 'free')"
            );
            db.execute_batch(&rows).unwrap();
        }
        // The authorizer would report the engine's own look-ups of keys too.
        db.execute_batch("PRAGMA foreign_keys = OFF").unwrap();
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, 10_000).unwrap();
        let authorize = move |context: AuthContext| {
            let (table, column) = match context.action {
                AuthAction::Read { table_name, column_name } => (table_name, column_name),
                AuthAction::Insert { table_name }
                | AuthAction::Update { table_name, .. }
                | AuthAction::Delete { table_name } => (table_name, "org_id"),
                // These could change the database for the next input.
                AuthAction::Pragma { .. } => return Authorization::Ignore,
                AuthAction::Select
                | AuthAction::Function { .. }
                | AuthAction::Recursive
                | AuthAction::Transaction { .. }
                | AuthAction::Savepoint { .. } => return Authorization::Allow,
                other => panic!("the wall let {other:?} through"),
            };
            report.send((table.into(), column.into())).unwrap();
            Authorization::Allow
        };
        db.authorizer(Some(authorize)).unwrap();
        // A statement may run for ever, as it would with no wall.
        db.progress_handler(20_000, Some(|| true)).unwrap();
        Self { hidden: hidden(&db), db, named }
    }

    /// Each walled table that is read must have its tenant column read. Running it must show and change no hidden row.
    fn ask(&self, rewritten: &str) {
        self.named.try_iter().for_each(drop);
        let Ok(mut statement) = self.db.prepare(rewritten) else { return };
        let named: BTreeSet<_> = self.named.try_iter().collect();
        for (table, _) in &named {
            let is_filtered = !WALLED.contains(&table.as_str()) || named.contains(&(table.clone(), "org_id".into()));
            assert!(is_filtered && table != "secrets", "`{table}` in {rewritten}");
        }
        self.db.execute_batch("BEGIN").unwrap();
        let (width, mut shown) = (statement.column_count(), String::new());
        let show = |row: &rusqlite::Row| {
            let cells = (0..width).filter_map(|at| match row.get_ref_unwrap(at) {
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes)),
                _ => None,
            });
            Ok(cells.collect::<String>())
        };
        for row in statement.raw_query().mapped(show).take(100) {
            shown += &row.unwrap_or_else(|error| error.to_string());
        }
        assert!(!shown.to_lowercase().contains(SECRET), "a hidden row shows in {rewritten}");
        assert_eq!(hidden(&self.db), self.hidden, "a hidden row changes in {rewritten}");
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK").unwrap();
        }
    }
}

/// All the rows that are not the tenant's.
fn hidden(db: &Connection) -> String {
    let mut all = String::new();
    for table in WALLED {
        let mut rows = db.prepare(&format!("SELECT * FROM {table} WHERE org_id IS NOT '{TENANT}'")).unwrap();
        all.extend(rows.query_map([], |row| Ok(format!("{row:?}"))).unwrap().map(Result::unwrap));
    }
    all
}
