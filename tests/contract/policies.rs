//! A policy that is malformed, or does not fit its schema, fails at start-up and says where.

use tenantwall::{Code, Policy, Walled};

use crate::support::{Engine, Scratch, assert_says, policy, refused};

on_every_driver!(a_policy_that_does_not_fit_fails_with_its_line);

const SCHEMA: &str = "
    CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, name TEXT, due DATE, parent_id INTEGER REFERENCES tasks);
    CREATE TABLE files (id INTEGER PRIMARY KEY, task_id INTEGER REFERENCES tasks, size INTEGER);";

fn a_policy_that_does_not_fit_fails_with_its_line(engine: Engine) {
    let scratch = Scratch::new(engine);
    scratch.driver().execute_script(SCHEMA).unwrap();
    for (entry, words) in [
        ("taks = 'isolated'", "did you mean `tasks`?"),
        ("files = 'isolated'", "`files` has no column `org`"),
        ("tasks = { kind = 'isolated', tenant_column = 'orgg' }", "did you mean `org`?"),
        ("tasks = { kind = 'isolated', tenant_column = 'due' }", "text, an integer or a UUID"),
        ("tasks = { kind = 'overlay', key = ['nmae'] }", "did you mean `name`?"),
        ("tasks = { kind = 'shared', shared_when = { name = 5 } }", "shared_when.name"),
        ("tasks = { kind = 'shared', shared_when = { org = 'x' } }", "the tenant column"),
        ("tasks = { kind = 'child', parent = 'tasks', via = 'parent_id' }", "cycle"),
        ("files = { kind = 'child', parent = 'tasks', via = 'size' }", "not an enforced foreign key"),
        ("files = { kind = 'child', parent = 'tasks', via = 'task_id' }", "the policy does not name"),
        ("tasks = { kind = 'linked', through = 'files', via = 'id' }", "not an enforced foreign key"),
        ("files = { kind = 'isolated', pending = true }", "no column `org`"),
    ] {
        let mut driver = scratch.driver();
        if engine == Engine::Memory {
            driver.execute_script(SCHEMA).unwrap();
        }
        assert_says(&refused(Walled::new(driver, &policy(entry)), Code::InvalidPolicy), &["policy:3:", entry, words]);
    }
}

#[test]
fn a_malformed_policy_fails_with_its_line() {
    for (entry, words) in [
        ("tasks = 'isolatd'", "did you mean `isolated`?"),
        ("tasks = { kind = 'overlay', keys = ['name'] }", "did you mean `key`?"),
        ("tasks = { knid = 'shared' }", "did you mean `kind`"),
        ("tasks = 'overlay'", "needs `key`"),
        ("tasks = { kind = 'overlay', key = [] }", "at least one column"),
        ("tasks = 'open'", "needs `reason`"),
        ("tasks = { kind = 'open', reason = ' ' }", "not empty"),
        ("tasks = { kind = 'global', shared_when = {} }", "no key `shared_when`"),
        ("tasks = { kind = 'shared', shared_when = { name = { '$nim' = [] } } }", "did you mean `$nin`?"),
        ("tasks = { kind = 'shared', pending = 'yes' }", "true or false"),
        ("billing.invoices = 'isolated'", "in quotes"),
        ("tasks = isolated", "quote"),
    ] {
        let parsed = format!("tenant_column = 'org'\n[tables]\n{entry}").parse::<Policy>();
        assert_says(&refused(parsed, Code::InvalidPolicy), &["policy:3:", entry, words]);
    }
    for (text, words) in [
        ("", "no `[tables]`"),
        ("tenant_colum = 'org'", "did you mean `tenant_column`?"),
        ("[tables]\ntasks = 'isolated'", "needs `tenant_column`"),
    ] {
        assert_says(&refused(text.parse::<Policy>(), Code::InvalidPolicy), &[words]);
    }
}

#[test]
fn a_tenant_column_that_sqlite_would_read_as_numbers_is_refused() {
    let scratch = Scratch::new(Engine::Sqlite);
    scratch.sqlite().execute_batch("CREATE TABLE tasks (org STRING)").unwrap();
    let opened = Walled::new(scratch.sqlite(), &policy("tasks = 'isolated'"));
    assert_says(&refused(opened, Code::InvalidPolicy), &["`STRING`"]);
}

#[test]
fn the_policy_in_the_docs_is_well_formed() {
    let (_, example) = include_str!("../../docs/policy.md").split_once("```toml").unwrap();
    example.split_once("```").unwrap().0.parse::<Policy>().unwrap();
}
