//! The typed API: users' structs, streams, transactions and tracing.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenantwall::{Code, Error, Filter, Granularity, Request, Scope, Walled, col};

use crate::support::{Db, Engine, Scratch, assert_says, ids, logged, policy, refused, tenant};

on_every_driver!(
    structs_go_in_and_come_back,
    the_builders_reach_every_operation,
    a_batch_is_one_statement_to_its_caller,
    values_that_do_not_fit_are_refused,
    a_stream_gives_each_visible_row_and_frees_the_connection,
    a_stream_ends_at_its_first_error_and_fails_its_transaction,
    transactions_commit_or_leave_nothing,
    an_inner_transaction_fails_alone,
    a_swallowed_failure_still_fails_the_transaction,
    each_use_of_the_system_scope_is_traced,
);

const SCHEMA: &str = "CREATE TABLE tasks (
    id INTEGER PRIMARY KEY, org TEXT NOT NULL, title TEXT, state TEXT DEFAULT 'open', points INTEGER,
    weight DOUBLE PRECISION, day DATE, due TIMESTAMPTZ, icon BYTEA, labels JSONB, UNIQUE (org, title)
)";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Open,
    Done,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Task {
    id: i32,
    title: String,
    state: State,
    points: Option<u8>,
    weight: f32,
    day: Date,
    due: Timestamp,
    icon: Vec<u8>,
    labels: Vec<String>,
}

fn tasks(engine: Engine) -> (Scratch, Db) {
    let schema = if engine == Engine::Postgres { &SCHEMA.replace("id INTEGER", "id SERIAL") } else { SCHEMA };
    Scratch::walled(engine, schema, &policy("tasks = 'isolated'"))
}

fn structs_go_in_and_come_back(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let task = Task {
        id: 7,
        title: "Ship".into(),
        state: State::Done,
        points: None,
        weight: 0.1,
        day: date(2027, 3, 1),
        due: "2027-03-01T09:00:00.000001Z".parse().unwrap(),
        icon: vec![0, 255],
        labels: vec!["urgent".into()],
    };
    let mut acme = db.scope(tenant("acme"));
    assert_eq!(acme.insert("tasks", &task).unwrap().row::<Task>().unwrap(), task);
    let same = Filter::all([col("day").eq(task.day), col("due").eq(task.due), col("icon").eq(&task.icon)]);
    let same = same.and(col("weight").eq(task.weight)).and(col("points").eq(task.points));
    assert_eq!(acme.find("tasks").filter(same).all::<Task>().unwrap(), [task]);
    assert_eq!(db.scope(tenant("globex")).find("tasks").first::<Task>().unwrap(), None);
}

fn the_builders_reach_every_operation(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    db.scope(tenant("globex")).insert("tasks", &json!({"title": "a", "points": 99})).unwrap();
    let mut acme = db.scope(tenant("acme"));
    let row = |title, points| json!({"title": title, "points": points, "day": "2027-03-09"});
    assert_eq!(acme.insert_all("tasks", &[row("a", 1), row("b", 2), row("c", 3)]), Ok(3));
    let stored: Value = acme.upsert("tasks", &["title"], &row("a", 8)).unwrap().row().unwrap();
    assert_eq!((&stored["org"], &stored["state"], &stored["points"]), (&json!("acme"), &json!("open"), &json!(8)));
    assert_eq!(acme.upsert_all("tasks", &["title"], &[row("b", 5), row("d", 5)]), Ok(2));
    assert_eq!(acme.update("tasks", col("points").gt(5), &json!({"state": State::Done})), Ok(1));
    assert_eq!(acme.delete("tasks", col("title").is_in(["c", "z"])), Ok(1));

    let page = acme.find("tasks").fields(&["title", "state"]).order_by_desc("points").order_by("title");
    assert_eq!(page.offset(1).limit(1).all(), Ok(vec![("b".to_owned(), State::Open)]));
    assert_eq!(acme.find("tasks").filter(col("points").lt(8)).filter(col("title").ne("b")).count(), Ok(1));
    assert_eq!(acme.find("tasks").distinct("points"), Ok(vec![5, 8]));
    let months = acme.aggregate("tasks").group_by_period("day", Granularity::Month, "month");
    let months = months.count("tasks").sum("points", "sum").avg("points", "mean").having(col("tasks").gt(2));
    assert_eq!(months.all(), Ok(vec![(date(2027, 3, 1), 3, 18, 6.0)]));
    let request: Request = r#"{"op": "count", "table": "tasks"}"#.parse().unwrap();
    assert_eq!(acme.run(&request).unwrap().count(), 3);
}

fn a_batch_is_one_statement_to_its_caller(engine: Engine) {
    let schema = "CREATE TABLE tasks (id INT PRIMARY KEY, org TEXT);
                  CREATE TABLE folders (id INT PRIMARY KEY, org TEXT, parent_id INT REFERENCES folders)";
    let (_scratch, mut db) = Scratch::walled(engine, schema, &policy("tasks = 'isolated'\nfolders = 'isolated'"));
    let mut acme = db.scope(tenant("acme"));
    refused(acme.insert_all("tasks", &[1, 2, 1].map(|id| json!({"id": id}))), Code::UniqueViolation);
    assert_eq!(acme.insert_all("folders", &[1, 2].map(|id| json!({"id": id, "parent_id": 3 - id}))), Ok(2));
    assert_eq!((ids(&mut db, "tasks"), ids(&mut db, "folders")), (vec![], vec![1, 2]));
}

fn values_that_do_not_fit_are_refused(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let mut acme = db.scope(tenant("acme"));
    for weight in [f64::NAN, f64::INFINITY] {
        refused(acme.insert("tasks", &std::collections::BTreeMap::from([("weight", weight)])), Code::InvalidValue);
    }
    refused(acme.insert("tasks", &"not a row"), Code::InvalidRequest);
    acme.insert("tasks", &json!({"id": 1, "points": 300})).unwrap();
    assert_says(&refused(acme.find("tasks").fields(&["points"]).all::<(u8,)>(), Code::InvalidValue), &["`points`"]);
    assert!(
        matches!(acme.count("task"), Err(Error::UnknownTable(detail)) if detail.help() == Some("did you mean `tasks`?"))
    );
    assert_eq!(ids(&mut db, "tasks"), [1]);
}

fn a_stream_gives_each_visible_row_and_frees_the_connection(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let rows: Vec<_> =
        (0..5000).map(|id| json!({"id": id, "org": if id % 2 == 0 { "acme" } else { "globex" }})).collect();
    db.system("seed").insert_all("tasks", &rows).unwrap();
    let mut acme = db.scope(tenant("acme"));
    let all = acme.find("tasks").fields(&["id"]).stream::<(i32,)>().unwrap();
    assert!(all.map(|row| row.unwrap().0).eq((0..5000).step_by(2)));
    assert_eq!(acme.find("tasks").fields(&["id"]).stream().unwrap().nth(1), Some(Ok((2,))));
    assert_eq!(acme.delete("tasks", Filter::EVERYTHING), Ok(2500));
}

fn a_stream_ends_at_its_first_error_and_fails_its_transaction(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    db.begin().unwrap();
    let mut acme = db.scope(tenant("acme"));
    acme.insert_all("tasks", &[1, 300, 301].map(|id| json!({"id": id}))).unwrap();
    let rows = acme.find("tasks").fields(&["id"]).stream::<(u8,)>().unwrap();
    assert!(rows.map(|row| row.map_err(|error| error.code())).eq([Ok((1,)), Err(Code::InvalidValue)]));
    refused(db.commit(), Code::TransactionFailed);
}

fn transactions_commit_or_leave_nothing(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let write = |db: &mut Db, id: i64| {
        db.scope(tenant("acme")).insert("tasks", &json!({"id": id}))?;
        db.scope(tenant("globex")).insert("tasks", &json!({"id": id + 1}))
    };
    db.transaction(|db| write(db, 1)).unwrap();
    refused(db.transaction(|db| write(db, 3).and_then(|_| write(db, 1))), Code::UniqueViolation);
    let panics = || db.transaction(|db| write(db, 5).map(|_| panic!("the application's own bug")));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert!(!db.in_transaction());
    assert_eq!(ids(&mut db, "tasks"), [1, 2]);
}

fn an_inner_transaction_fails_alone(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let done = db.scope(tenant("acme")).transaction(|outer| {
        outer.insert("tasks", &json!({"id": 1}))?;
        let inner = outer.transaction(|inner| {
            inner.insert("tasks", &json!({"id": 2}))?;
            inner.insert("tasks", &json!({"id": 1}))
        });
        refused(inner, Code::UniqueViolation);
        outer.insert("tasks", &json!({"id": 3}))
    });
    done.unwrap();
    assert_eq!(ids(&mut db, "tasks"), [1, 3]);
}

fn a_swallowed_failure_still_fails_the_transaction(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let done = db.scope(tenant("acme")).transaction(|acme| {
        acme.insert("tasks", &json!({"id": 1}))?;
        refused(acme.count("nowhere"), Code::UnknownTable);
        Ok(())
    });
    refused(done, Code::TransactionFailed);
    assert_eq!(db.system("test").count("tasks"), Ok(0));
}

fn each_use_of_the_system_scope_is_traced(engine: Engine) {
    let (_scratch, mut db) = tasks(engine);
    let log = logged(|| {
        let mut system = db.system("nightly billing");
        system.insert("tasks", &json!({"org": "acme", "title": "a private title"})).unwrap();
        system.find("tasks").all::<Value>().unwrap();
        db.scope(tenant("acme")).count("tasks").unwrap();
    });
    assert_eq!(log.matches(r#"reason="nightly billing""#).count(), 2, "{log}");
    assert_says(&log, &[r#"op="count" table="tasks" scope=tenant "acme""#]);
    assert!(!log.contains("private"), "{log}");
    refused(db.system(" ").count("tasks"), Code::NoScope);
}

#[test]
fn data_cannot_become_the_system_scope() {
    refused(Scope::from_json(&json!({"system": "let me in"})), Code::NoScope);
    refused(Scope::from_json(&json!({"tenant": "acme", "system": "let me in"})), Code::InvalidRequest);
    refused(r#"{"scope": {"system": "x"}, "op": "count", "table": "tasks"}"#.parse::<Request>(), Code::InvalidRequest);
    refused(Scope::tenant(""), Code::NoScope);
}

#[test]
fn the_wall_takes_the_applications_own_connections() {
    let (file, server) = (tasks(Engine::Sqlite).0, tasks(Engine::Postgres).0);
    let policy = policy("tasks = 'isolated'");
    assert_eq!(Walled::new(file.sqlite(), &policy).unwrap().scope(tenant("acme")).count("tasks"), Ok(0));
    assert_eq!(Walled::new(server.postgres(), &policy).unwrap().scope(tenant("acme")).count("tasks"), Ok(0));

    let (sqlite, mut postgres) = (file.sqlite(), server.postgres());
    sqlite.execute_batch("BEGIN").unwrap();
    postgres.batch_execute("BEGIN").unwrap();
    assert_says(&refused(Walled::new(sqlite, &policy), Code::DatabaseError), &["inside a transaction"]);
    assert_says(&refused(Walled::new(postgres, &policy), Code::DatabaseError), &["inside a transaction"]);
}
