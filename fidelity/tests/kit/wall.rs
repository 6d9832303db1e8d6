//! What the oracles do not judge in the wall: the words of a refusal, and that a driver is sent no needless work.

use serde_json::{Value, json};
use tenantwall::matcher::operation::Check;
use tenantwall::{Audience, Code, Driver, Memory, Sqlite, Walled};

use crate::tap::Tap;

const PARENTS: &str = "
    CREATE TABLE own (id INTEGER PRIMARY KEY, org TEXT, UNIQUE (org, id));
    CREATE TABLE common (id INTEGER PRIMARY KEY, org TEXT);
    CREATE TABLE plans (id INTEGER PRIMARY KEY);
    CREATE TABLE unnamed (id INTEGER PRIMARY KEY);";
const POLICY: &str = "tenant_column = 'org'\n[tables]\nown = 'isolated'\ncommon = 'shared'\nplans = 'global'";
const CHILD: &str = "{ kind = 'child', parent = 'own', via = 'p' }";

/// Sends a request as acme, with the right to write shared rows, to `PARENTS` and a table `t` with these columns.
///
/// Gives the text of its refusal, if any, and the checks that came with its one write.
fn send(columns: &str, kind: &str, mut request: Value) -> (String, Vec<Check>) {
    let (mut driver, sent) = Tap::watched();
    driver.execute_script(&format!("{PARENTS} CREATE TABLE t (id INTEGER PRIMARY KEY, org TEXT, {columns})")).unwrap();
    let mut db = Walled::new(driver, &format!("{POLICY}\nt = {kind}").parse().unwrap()).unwrap();
    request["scope"] = json!({"tenant": "acme", "shared": "write"});
    let refusal = db.run_trusted(request.to_string().as_bytes()).err().map_or_default(|error| error.to_string());
    let [checks] = <[_; 1]>::try_from(sent.try_iter().collect::<Vec<_>>()).expect("the driver hears of a write once");
    (refusal, checks)
}

fn delete(table: &str) -> Value {
    json!({"op": "delete", "table": table, "where": {}})
}

fn update(table: &str, column: &str) -> Value {
    json!({"op": "update", "table": table, "where": {}, "set": {column: 9}})
}

fn upsert() -> Value {
    json!({"op": "upsert", "table": "t", "key": ["id"], "rows": [{"id": 1, "p": 9}]})
}

#[test]
fn a_write_that_the_database_keeps_safe_by_itself_has_no_checks() {
    for (columns, kind, request) in [
        ("p INTEGER REFERENCES own", "'isolated'", delete("own")),
        ("p INTEGER REFERENCES own ON DELETE CASCADE", CHILD, delete("own")),
        ("p INTEGER REFERENCES own ON UPDATE CASCADE", CHILD, update("own", "id")),
        ("p INTEGER REFERENCES own, n INTEGER", CHILD, update("t", "n")),
        ("p INTEGER REFERENCES plans", "'isolated'", upsert()),
    ] {
        assert_eq!(send(columns, kind, request).1.len(), 0, "{columns}");
    }
}

#[test]
fn a_reference_has_one_check_and_it_watches_only_the_assigned_columns() {
    let (_, checks) = send("p INTEGER, FOREIGN KEY (org, p) REFERENCES own (org, id)", "'isolated'", update("t", "p"));
    assert_eq!(checks.iter().map(|check| &check.changed[..]).collect::<Vec<_>>(), [[2]]);
}

#[test]
fn a_cascade_may_write_a_column_that_two_keys_to_one_parent_share() {
    let keys =
        "p INTEGER REFERENCES own ON UPDATE CASCADE, FOREIGN KEY (org, p) REFERENCES own (org, id) ON UPDATE CASCADE";
    let (_, checks) = send(keys, "'isolated'", update("own", "id"));
    let hops = &checks[0].walk.as_ref().unwrap().hops;
    assert!(hops.len() == 2 && hops.iter().all(|hop| !hop.forbidden.is_true() && hop.to.is_none()), "{hops:?}");
}

#[test]
fn rows_are_locked_only_where_an_action_could_take_a_reference_that_another_tenant_is_adding() {
    for (columns, request, is_contended) in [
        ("p INTEGER REFERENCES common ON DELETE CASCADE", delete("common"), true),
        ("p INTEGER REFERENCES own ON DELETE CASCADE", delete("own"), false),
        ("p INTEGER REFERENCES common", update("common", "id"), false),
        ("p INTEGER REFERENCES common DEFERRABLE INITIALLY DEFERRED", delete("common"), false),
    ] {
        let (_, checks) = send(columns, "'isolated'", request);
        let walks: Vec<_> = checks.iter().map(|check| check.walk.as_ref().unwrap().contended).collect();
        assert_eq!(walks, [is_contended], "{columns}");
    }
}

#[test]
fn a_cascade_is_refused_in_the_words_of_what_started_it() {
    let refusal = |request| {
        send("p INTEGER REFERENCES own ON DELETE CASCADE ON UPDATE CASCADE", "'isolated'", request).1[0]
            .refusal
            .to_string()
    };
    assert!(refusal(delete("own")).contains("this delete on `own` would reach"));
    assert!(refusal(update("own", "id")).contains("this change of key on `own` would reach"));
}

#[test]
fn a_broken_reference_names_its_key_unless_the_database_might_refuse_it_first() {
    for (parent, cause) in [
        ("own", "`t` (p) refers to a row that `own` does not have"),
        ("t", "this write on `t` would leave a reference to a row that does not exist"),
        ("unnamed", "`t` (p) refers to `unnamed`: the policy does not name `unnamed`"),
    ] {
        let (refusal, _) = send(&format!("p INTEGER REFERENCES {parent}"), "'isolated'", upsert());
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn the_wall_follows_the_schema() {
    let policy = POLICY.parse().unwrap();
    assert_eq!(Walled::new(Memory::default(), &policy).unwrap_err().code(), Code::InvalidPolicy);
    let mut db = Walled::migrating(Memory::default(), &policy).unwrap();
    db.system("migrate").migrate(PARENTS).unwrap();
    db.check_policy().unwrap();
}

fn on_sqlite(policy: &str) -> Walled<Sqlite> {
    let connection = rusqlite::Connection::open_in_memory().unwrap();
    connection.execute_batch(PARENTS).unwrap();
    for name in ["listed", "unlisted"] {
        connection.create_scalar_function(name, 0, Default::default(), |_| Ok(1)).unwrap();
    }
    Walled::new(connection, &policy.parse().unwrap()).unwrap()
}

fn sql(db: &mut Walled<Sqlite>, scope: Value, sql: &str) -> Result<(), Code> {
    let request = json!({"scope": scope, "op": "sql", "sql": sql});
    db.run_trusted(request.to_string().as_bytes()).map(drop).map_err(|error| error.code())
}

#[test]
fn sql_may_call_only_the_functions_that_the_policy_lists() {
    let mut db = on_sqlite(&format!("functions = ['listed']\n{POLICY}"));
    assert_eq!(sql(&mut db, json!({"tenant": "acme"}), "SELECT listed()"), Ok(()));
    assert_eq!(sql(&mut db, json!({"tenant": "acme"}), "SELECT unlisted()"), Err(Code::UnsupportedSql));
}

#[test]
fn a_write_in_sql_is_announced_to_the_owners_whose_rows_the_scope_may_change() {
    let (mut db, (sender, notices)) = (on_sqlite(POLICY), std::sync::mpsc::channel());
    db.on_commit(move |changes| {
        Ok(sender.send(changes.iter().map(|(_, audience)| audience.clone()).collect::<Vec<_>>())?)
    });
    let acme = Audience::Tenant("acme".into());
    for (scope, insert, audiences) in [
        (json!({"tenant": "acme"}), "INSERT INTO common (id) VALUES (1)", vec![acme.clone()]),
        (json!({"tenant": "acme", "shared": "write"}), "INSERT INTO own (id) VALUES (1)", vec![acme]),
        (json!("shared"), "INSERT INTO common (id) VALUES (2)", vec![Audience::Shared]),
    ] {
        sql(&mut db, scope, insert).unwrap();
        assert_eq!(notices.try_recv().unwrap(), audiences, "{insert}");
    }
}
