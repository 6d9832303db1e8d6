//! The rewriter with no connection: its limits and its cache. And the plans that its SQL gets.

use tenantwall::rewrite::{Dialect, Rewriter};
use tenantwall::{Code, Policy, Reply, Schema};

use crate::support::{Engine, Scratch, assert_says, policy, refused, tenant};

const SCHEMA: &str = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT NOT NULL, title TEXT, data JSONB)";

fn rewriter(policy: &Policy, dialect: Dialect) -> Rewriter {
    Rewriter::new(policy, Schema::from_ddl(SCHEMA).unwrap(), dialect).unwrap()
}

fn on_a_small_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|threads| std::thread::Builder::new().stack_size(2 << 20).spawn_scoped(threads, work).map(drop))
        .unwrap();
}

#[test]
fn deep_and_long_text_is_rewritten_or_refused_on_a_small_stack() {
    let chain = |part: &str, count| format!("SELECT id FROM tasks WHERE id = 0{}", part.repeat(count));
    let nested = |start: &str, open: &str, middle: &str, close: &str, depth| {
        format!("{start}{}{middle}{}", open.repeat(depth), close.repeat(depth))
    };
    let shapes = |depth, length| {
        [
            chain(" OR id = 1", length * 10),
            chain(" + 1", length * 20),
            chain(" UNION SELECT id FROM tasks", length),
            nested("SELECT ", "(", "1", ")", depth),
            nested("SELECT ", "NOT ", "true", "", depth),
            nested("SELECT ", "CASE WHEN true THEN ", "1", " END", depth),
            nested("SELECT ", "(SELECT ", "1", " FROM tasks)", depth),
            nested("SELECT 1 FROM ", "(", "tasks a JOIN tasks b ON true", ")", depth),
            nested("SELECT 1 FROM ", "(SELECT * FROM ", "tasks", ") AS t", depth),
        ]
    };
    for dialect in [Dialect::Sqlite, Dialect::Postgres] {
        let rewriter = rewriter(&policy("tasks = 'isolated'"), dialect);
        on_a_small_stack(|| {
            for sql in shapes(95, 1_900) {
                rewriter.rewrite(&sql, &tenant("acme")).unwrap_or_else(|error| panic!("{sql:.60}: {error}"));
                refused(rewriter.rewrite(&format!("{sql} )"), &tenant("acme")), Code::UnsupportedSql);
            }
            for sql in shapes(5_000, 30_000) {
                refused(rewriter.rewrite(&sql, &tenant("acme")), Code::LimitExceeded);
            }
            refused(rewriter.rewrite(&" ".repeat(17 << 20), &tenant("acme")), Code::LimitExceeded);
        });
    }
}

#[test]
fn a_statement_of_a_megabyte_runs() {
    let rows: Vec<_> = (0..30_000).map(|id| format!("({id}, 'acme', 'a title of some length')")).collect();
    let sql = format!("INSERT INTO tasks (id, org, title) VALUES {}", rows.join(", "));
    assert!(sql.len() > 1 << 20);
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let (_scratch, mut db) = Scratch::walled(engine, SCHEMA, &policy("tasks = 'isolated'"));
        db.scope(tenant("acme")).run_sql(&sql, &[]).unwrap();
        assert_eq!(db.scope(tenant("acme")).count("tasks").unwrap(), 30_000);
    }
}

#[test]
fn one_rewrite_serves_every_tenant_and_thread() {
    let rewriter = rewriter(&policy("tasks = 'isolated'"), Dialect::Postgres);
    let of = |id| rewriter.clone().rewrite("SELECT 1 FROM tasks", &tenant(id)).unwrap();
    let (acme, globex) = (of("acme"), std::thread::scope(|threads| threads.spawn(|| of("globex")).join().unwrap()));
    assert!(std::sync::Arc::ptr_eq(&acme, &globex));
    assert_ne!(acme.tenants(&tenant("acme")).unwrap(), acme.tenants(&tenant("globex")).unwrap());
    assert_says(
        &rewriter.rewrite_inline("SELECT 1 FROM tasks", &tenant(r"o'\k")).unwrap(),
        &[r"= CAST(E'o''\\k' AS text)"],
    );
}

#[test]
fn a_shared_plan_takes_each_statements_own_literals() {
    let rewriter = rewriter(&policy("tasks = 'isolated'"), Dialect::Postgres);
    let rewrite = |sql: &str| rewriter.rewrite(sql, &tenant("acme"));
    rewrite("SELECT title::varchar(3) FROM tasks WHERE id = 1 AND title = 'a'").unwrap();
    let second = rewrite(r"SELECT title::varchar(9) FROM tasks /* b */ WHERE id = 22 AND title = 'b\'").unwrap();
    assert_says(second.sql(), &["(9)", "= 22", r"= E'b\\'"]);
    // Here the literal decides whether it may run at all.
    rewrite("SELECT set_config('jit', 'off', false)").unwrap();
    refused(rewrite("SELECT set_config('role', 'off', false)"), Code::UnsupportedSql);
}

#[test]
fn the_cache_stays_within_its_bound() {
    let rewriter = rewriter(
        &"plan_cache_mib = 1\ntenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse().unwrap(),
        Dialect::Sqlite,
    );
    for number in 0..10_000 {
        rewriter.rewrite(&format!("SELECT id AS c{number} FROM tasks WHERE id = {number}"), &tenant("acme")).unwrap();
    }
    assert!((1 << 18..=1 << 20).contains(&rewriter.cached_bytes()), "{}", rewriter.cached_bytes());
}

#[test]
fn a_condition_that_cannot_fail_keeps_its_index() {
    let indexes = "CREATE INDEX by_lower ON tasks (lower(title)); CREATE INDEX by_data ON tasks USING gin (data);
        CREATE INDEX by_prefix ON tasks (title text_pattern_ops);
        INSERT INTO tasks SELECT n, 'acme', 'Task ' || n, jsonb_build_object('n', n) FROM generate_series(1, 5000) n; ANALYZE";
    let (_scratch, mut db) =
        Scratch::walled(Engine::Postgres, &format!("{SCHEMA}; {indexes}"), &policy("tasks = 'isolated'"));
    for (condition, index) in [
        ("lower(title) = lower('Task 7')", "by_lower"),
        (r#"data @> '{"n": 7}'::jsonb AND title::int > 0"#, "by_data"),
        ("title LIKE 'Task 77' || '%'", "by_prefix"),
        ("id = 6 + 1", "tasks_pkey"),
    ] {
        let plan = db.scope(tenant("acme")).run_sql(&format!("EXPLAIN SELECT * FROM tasks WHERE {condition}"), &[]);
        let plan = plan.as_ref().map(Reply::to_string).unwrap();
        assert!(plan.contains(index) && !plan.contains("rows="), "{condition}: {plan}");
    }
}
