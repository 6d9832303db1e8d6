//! The rewriter alone, against the least that any rewriter must do.

use std::collections::HashMap;
use std::hint::black_box;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Tokenizer;
use tenantwall::rewrite::{Dialect, Rewriter};
use tenantwall::{Policy, Schema, Scope};

use crate::Result;
use crate::measure::{Goal, compare, report, timed};

const SCHEMA: &str = "
    CREATE TABLE projects (id INTEGER PRIMARY KEY, org TEXT NOT NULL, name TEXT);
    CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT NOT NULL, project_id INTEGER, title TEXT, status TEXT, points INTEGER);
    CREATE TABLE comments (id INTEGER PRIMARY KEY, org TEXT NOT NULL, task_id INTEGER, body TEXT)";
const POLICY: &str =
    "tenant_column = 'org'\n[tables]\nprojects = 'isolated'\ntasks = 'isolated'\ncomments = 'isolated'";

/// In each, `NAME` is replaced to make a new statement, and `1000` to make one that differs only in a literal.
const STATEMENTS: [(&str, &str); 3] = [
    ("point select", "SELECT id, title, status AS NAME FROM tasks WHERE id = 1000"),
    (
        "3-table join",
        "SELECT p.name, t.title, t.points, c.body AS NAME FROM projects p JOIN tasks t ON t.project_id = p.id
         LEFT JOIN comments c ON c.task_id = t.id WHERE t.status = 'open' AND t.points > 1000 ORDER BY p.name, t.id DESC LIMIT 20",
    ),
    ("40-line report", include_str!("report.sql")),
];
const CALLS: u32 = 20;
const ROUNDS: u32 = 300;

pub fn run() -> Result {
    let (policy, scope) = (POLICY.parse::<Policy>()?, Scope::tenant("acme")?);
    let rewriter = Rewriter::new(&policy, Schema::from_ddl(SCHEMA)?, Dialect::Postgres)?;
    // Each side has only to succeed: the tests judge what the rewriter writes.
    let rewrite = |sql: &str| Ok(!black_box(rewriter.rewrite(sql, &scope)?).sql().is_empty());
    for (case, sql) in STATEMENTS {
        let texts = HashMap::from([(sql.to_owned(), true)]);
        let look_up = || timed(CALLS * 10, |_| Ok(texts[black_box(sql)]));
        compare(
            &format!("cached rewrite, {case}"),
            Goal::Within(5.0),
            ROUNDS,
            || timed(CALLS * 10, |_| rewrite(black_box(sql))),
            look_up,
        )?;

        let mut serial = 0;
        let mut fresh = |part: &str, prefix: &str| {
            serial += CALLS;
            let texts =
                Vec::from_iter((serial..serial + CALLS).map(|number| sql.replace(part, &format!("{prefix}{number}"))));
            timed(CALLS, |call| rewrite(&texts[call as usize]))
        };
        let tokens = || timed(CALLS, |_| Ok(!Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize()?.is_empty()));
        compare(&format!("other literals, {case}"), Goal::Within(1.5), ROUNDS, || fresh("1000", ""), tokens)?;
        let reprint =
            || timed(CALLS, |_| Ok(!Parser::parse_sql(&PostgreSqlDialect {}, sql)?[0].to_string().is_empty()));
        compare(&format!("first rewrite, {case}"), Goal::Within(2.5), ROUNDS, || fresh("NAME", "name"), reprint)?;
    }
    let mut most = 0;
    for number in 0..1_000_000 {
        rewrite(&format!("SELECT id AS c{number} FROM tasks WHERE id = $1"))?;
        most = most.max(rewriter.cached_bytes());
    }
    report("plan cache under a million statements", Goal::Within(1.0), "MiB", most as f64 / f64::from(1 << 20), 32.0);
    Ok(())
}
