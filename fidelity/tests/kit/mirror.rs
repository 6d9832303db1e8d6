//! The mirror objects to drift, and to nothing else.

use serde_json::{Value, json};
use tenantwall::{Code, Driver, Memory, Scope, Sqlite, Walled, col};
use tenantwall_fidelity::{Battery, Mirror, Scratch, Store};

use crate::drifts::{NE_DROPS_NULL, WHERE_IGNORED};
use crate::server;
use crate::tap::Tap;

const TASKS: &str = "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, points INTEGER, share DOUBLE PRECISION);";

fn walled<A: Driver, B: Driver>(first: (A, &str), second: (B, &str)) -> Walled<Mirror<A, B>> {
    let ((mut first, ours), (mut second, theirs)) = (first, second);
    first.execute_script(ours).and_then(|()| second.execute_script(theirs)).unwrap();
    Walled::new(Mirror::new(first, second), &"tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse().unwrap())
        .unwrap()
}

#[test]
fn it_passes_the_battery_over_two_sound_drivers() {
    let mirrored = Store::new("mirror", || Ok(Mirror::new(Memory::default(), Sqlite::open(":memory:")?)));
    Battery::on([mirrored]).seed(3000).cases(15).run().unwrap();
}

#[test]
#[should_panic = "the mirrored drivers differ"]
fn a_read_that_drifts_fails_the_test() {
    let mut db = walled((Tap::drifting(NE_DROPS_NULL), TASKS), (Sqlite::open(":memory:").unwrap(), TASKS));
    let mut acme = db.scope(Scope::tenant("acme").unwrap());
    acme.insert("tasks", &json!({"points": null})).unwrap();
    let _ = acme.find("tasks").filter(col("points").ne(3)).all::<Value>();
}

#[test]
#[should_panic = "the mirrored drivers differ"]
fn a_write_that_drifts_fails_the_test() {
    let mut db = walled((Memory::default(), TASKS), (Tap::drifting(WHERE_IGNORED), TASKS));
    let mut acme = db.scope(Scope::tenant("acme").unwrap());
    acme.insert("tasks", &json!({"points": 1})).unwrap();
    let _ = acme.delete("tasks", col("points").eq(3));
}

#[test]
#[should_panic = "the rows of `tasks`"]
fn a_write_to_the_wrong_row_fails_the_test() {
    let inverted = Tap::drifting(|_, filter| if filter.conjuncts().len() > 1 { !filter } else { filter });
    let mut db = walled((Memory::default(), TASKS), (inverted, TASKS));
    let mut acme = db.scope(Scope::tenant("acme").unwrap());
    acme.insert_all("tasks", &[json!({"points": 1}), json!({"points": 2})]).unwrap();
    let _ = acme.delete("tasks", col("points").eq(1));
}

#[test]
#[should_panic = "the columns of `tasks`"]
fn a_schema_that_drifts_fails_the_test() {
    let mut db =
        walled((Memory::default(), TASKS), (Memory::default(), &TASKS.replace("points INTEGER", "points TEXT")));
    let _ = db.system("test").count("tasks");
}

#[test]
fn generated_values_and_the_order_of_tables_are_not_drift() {
    let tasks = "CREATE TABLE tasks (id SERIAL PRIMARY KEY, org TEXT, name TEXT UNIQUE,
        at TIMESTAMPTZ DEFAULT now(), token UUID DEFAULT gen_random_uuid());";
    let scratch = Scratch::create(&server()).unwrap();
    let shifted = format!("CREATE TABLE first (id INTEGER); {tasks} SELECT setval('tasks_id_seq', 100);");
    let mut db = walled((Memory::default(), tasks), (scratch.emptied().unwrap(), &shifted));
    let mut acme = db.scope(Scope::tenant("acme").unwrap());
    acme.insert_all("tasks", &[json!({"name": "a"}), json!({"name": "b"})]).unwrap();
    acme.upsert_all("tasks", &["name"], &[json!({"name": "b"}), json!({"name": "c"})]).unwrap();
    assert_eq!(acme.insert("tasks", &json!({"name": "a"})).unwrap_err().code(), Code::UniqueViolation);
    let rows: Vec<Value> = acme.find("tasks").all().unwrap();
    assert_eq!(rows.iter().map(|row| &row["name"]).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(rows[0]["id"], 1);
}

#[test]
fn the_rounding_of_a_float_sum_is_not_drift() {
    let mut db = walled((Memory::default(), TASKS), (Sqlite::open(":memory:").unwrap(), TASKS));
    let mut acme = db.scope(Scope::tenant("acme").unwrap());
    // SQLite compensates its sums, and gets 1.
    acme.insert_all("tasks", &vec![json!({"share": 0.1}); 10]).unwrap();
    let sum = r#"{"op": "aggregate", "table": "tasks", "aggregations": [{"function": "sum", "field": "share", "alias": "sum"}]}"#;
    assert_eq!(acme.run(&sum.parse().unwrap()).unwrap().to_string(), r#"{"rows":[{"sum":0.9999999999999999}]}"#);
}
