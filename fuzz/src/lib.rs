//! The property that each fuzz target holds. Each function panics if its input breaks it.

use std::cell::RefCell;
use std::sync::LazyLock;

use tenantwall::matcher::reference::matches;
use tenantwall::matcher::{Json, Text, Value};
use tenantwall::{Code, Driver, Filter, Memory, Policy, Reply, Request, Scope, Sqlite, Walled};
use tenantwall_fidelity::draw::{self, Dice};
use tenantwall_fidelity::model::{Rules, Sight, Viewer};
use tenantwall_fidelity::{Battery, Mirror, Model, Row, Store};

const SCHEMA: &str = include_str!("../story/schema.sql");
const POLICY: &str = include_str!("../story/policy.toml");

/// The model, holding the story's rows.
static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let mut model = Model::new(SCHEMA, POLICY).unwrap();
    inserts().for_each(|insert| assert!(model.answer(&insert).unwrap().reply.is_ok()));
    model
});

thread_local! {
    static MEMORY: Memory = seeded(Memory::default());
    static WALLED: Walled<Memory> = Walled::new(MEMORY.with(Memory::snapshot), &POLICY.parse().unwrap()).unwrap();
    static MIRROR: RefCell<Walled<Mirror<Memory, Sqlite>>> = {
        let both = seeded(Mirror::new(Memory::default(), Sqlite::open(":memory:").unwrap()));
        Walled::new(both, &POLICY.parse().unwrap()).unwrap().into()
    };
}

/// A tree is refused as a filter, or prints and parses to itself and finds the reference's rows on both drivers.
pub fn where_json(input: &[u8]) {
    let (tasks, text) = (MODEL.schema().id("tasks").unwrap(), String::from_utf8_lossy(input));
    let bound = text.parse().and_then(|filter: Filter| Ok((filter.bind(&MODEL.schema()[tasks])?, filter)));
    let (predicate, filter) = match bound {
        Ok(bound) => bound,
        Err(error) => {
            return assert!(matches!(error.code(), Code::InvalidFilter | Code::InvalidValue | Code::LimitExceeded));
        }
    };
    assert_eq!(filter.to_string().parse(), Ok(filter.clone()));
    let ids = MODEL.tables()[tasks].iter().filter(|row| matches(&predicate, row)).map(|row| row[0].clone());
    let find = Request { table: "tasks".into(), op: tenantwall::matcher::request::Op::Distinct("id".into(), filter) };
    assert_eq!(MIRROR.with_borrow_mut(|db| db.system("fuzz").run(&find)), Ok(Reply::Values(ids.collect())));
}

/// A policy is refused as a policy, or shows a tenant the rows that the model's own reading of it does.
pub fn policy(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut db = match text.parse().and_then(|policy: Policy| Walled::new(MEMORY.with(Memory::snapshot), &policy)) {
        Ok(db) => db,
        Err(error) => return assert_eq!(error.code(), Code::InvalidPolicy),
    };
    // The model knows no pending tables.
    let Ok(rules) = Rules::read(&text, MODEL.schema()) else { return assert!(text.contains("pending")) };
    let viewer = Viewer::read(&Json::object([("tenant", "1".into())])).unwrap();
    let (visible, _) = Sight { rules: &rules, viewer: &viewer, tables: MODEL.tables() }.split();
    for (table, rows) in MODEL.schema().tables().iter().zip(visible) {
        match db.scope(Scope::tenant("1").unwrap()).run(&find(&table.name)) {
            Ok(reply) => assert_eq!(rows_of(reply), rows),
            // The policy leaves the table out, or gives it UUIDs for tenants.
            Err(error) => assert!(matches!(error.code(), Code::UnknownTable | Code::InvalidValue), "{error}"),
        }
    }
}

/// A script is refused and changes nothing, or leaves tables that can be written and read.
pub fn ddl(input: &[u8]) {
    let mut db = MEMORY.with(Memory::snapshot);
    if db.execute_script(&String::from_utf8_lossy(input)).is_err() {
        assert_eq!(db.schema().as_ref(), Ok(MODEL.schema()));
        return assert_eq!(tables(|find| find.run(&mut db)), *MODEL.tables());
    }
    for table in db.schema().unwrap().tables() {
        let before = find(&table.name).run(&mut db).unwrap().count();
        let insert = request("insert", &table.name, [("rows", "[{}]".parse().unwrap())]);
        // A constraint may refuse the row.
        let added = insert.run(&mut db).map_or(0, |reply| reply.count());
        assert_eq!(find(&table.name).run(&mut db).unwrap().count(), before + added);
    }
}

/// A line gets the reply or the refusal that the model expects, and leaves the rows that it expects.
pub fn request_line(input: &[u8]) {
    let mut db = WALLED.with(Walled::snapshot);
    let reply = db.run_trusted(input);
    let after = tables(|find| db.system("fuzz").run(find));
    match reply {
        Ok(reply) if let Some(expected) = MODEL.clone().answer(&Json::parse(input).unwrap()) => {
            assert_eq!(expected.reply.map(|reply| reply.to_string()), Ok(reply.to_string()));
            assert_eq!(after, *expected.after);
        }
        Ok(_) => {}
        Err(error) => {
            assert_ne!(error.code(), Code::DatabaseError);
            assert_eq!(after, *MODEL.tables());
            let line = Json::parse(input).ok().filter(is_plainly_scoped);
            if let Some(expected) = line.and_then(|line| MODEL.clone().answer(&line)) {
                assert!(expected.reply.is_err_and(|codes| codes.contains(&error.code())), "{error}");
            }
        }
    }
}

/// The model overlooks a malformed scope or a stray key, so it can judge a refusal only where there is neither.
fn is_plainly_scoped(line: &Json) -> bool {
    let is_plain = |(key, value): &(Text, Json)| match (key.as_str(), value) {
        ("tenant" | "system", Json::Text(name)) => !name.is_empty() && name.chars().all(char::is_alphanumeric),
        ("tenant", Json::Integer(_)) | ("layers", Json::Bool(_)) => true,
        ("shared", Json::Text(right)) => right == "write" || right == "hide",
        _ => false,
    };
    let has_plain_scope = line.get("scope").is_some_and(|scope| match scope {
        Json::Object(keys) if scope.get("system").is_some() => keys.len() == 1 && keys.iter().all(is_plain),
        Json::Object(keys) => scope.repeated_key().is_none() && keys.iter().all(is_plain),
        _ => true,
    });
    has_plain_scope && line.repeated_key().is_none() && line.get("op") != Some(&"begin".into())
}

/// The case that the bytes choose passes all four oracles, on memory and on SQLite.
pub fn oracles(input: &[u8]) {
    Battery::on([Store::memory(), Store::sqlite()]).check(&draw::case(&mut Dice::from_bytes(input), 16)).unwrap();
}

fn inserts() -> impl Iterator<Item = Json> {
    include_str!("../story/requests.jsonl").lines().map(|line| line.parse().unwrap())
}

fn seeded<D: Driver>(mut driver: D) -> D {
    driver.execute_script(SCHEMA).unwrap();
    for mut insert in inserts() {
        insert.take("scope");
        Request::from_json(insert).unwrap().run(&mut driver).unwrap();
    }
    driver
}

fn request<const N: usize>(op: &str, table: &str, keys: [(&str, Json); N]) -> Request {
    Request::from_json(Json::object([("op", op.into()), ("table", table.into())].into_iter().chain(keys))).unwrap()
}

fn find(table: &str) -> Request {
    request("find", table, [])
}

fn rows_of(reply: Reply) -> Vec<Row> {
    let Reply::Rows(records) = reply else { panic!("a find answered {reply}") };
    records.rows().map(<[Value]>::to_vec).collect()
}

/// The rows of the story's tables, by id.
fn tables(mut run: impl FnMut(&Request) -> tenantwall::Result<Reply>) -> Vec<Vec<Row>> {
    MODEL.schema().tables().iter().map(|table| rows_of(run(&find(&table.name)).unwrap())).collect()
}

#[test]
fn the_seeds_hold() {
    let targets = [
        ("where_json", where_json as fn(&[u8])),
        ("policy", policy),
        ("ddl", ddl),
        ("request_line", request_line),
        ("oracles", oracles),
    ];
    for (name, property) in targets {
        for seed in std::fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            property(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
