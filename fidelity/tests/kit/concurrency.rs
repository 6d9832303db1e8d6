//! Several tenants write to one database at once. No row crosses the wall, and every acknowledged write is there.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tenantwall::{Code, Driver, Postgres, Sqlite, Walled};
use tenantwall_fidelity::Scratch;

const SCHEMA: &str = "
    CREATE TABLE settings (org TEXT, round INTEGER, first TEXT, second TEXT, UNIQUE (org, round));
    CREATE TABLE handles (round INTEGER PRIMARY KEY, org TEXT, first TEXT, second TEXT);
    CREATE TABLE projects (round INTEGER PRIMARY KEY, org TEXT);
    CREATE TABLE notes (round INTEGER REFERENCES projects ON DELETE CASCADE, author TEXT);
    CREATE TABLE invoices (round INTEGER REFERENCES projects, author TEXT);
    CREATE TABLE pins (round INTEGER REFERENCES projects ON DELETE CASCADE, org TEXT);";
const POLICY: &str = r#"
    tenant_column = "org"
    [tables]
    settings = "isolated"
    handles = "isolated"
    projects = "shared"
    notes = { kind = "child", parent = "projects", via = "round" }
    invoices = { kind = "child", parent = "projects", via = "round" }
    pins = "isolated""#;
const ROUNDS: u64 = 150;
const TENANTS: [&str; 3] = ["acme", "Acme", "globex"];

type Outcome = Result<Value, tenantwall::Error>;
/// The requests that one thread sends in a round.
type Actor = Box<dyn Fn(u64) -> Vec<Value> + Sync>;

/// One database, to which each thread has a connection of its own.
struct Shared(Box<dyn Fn() -> Box<dyn Driver> + Sync>);

impl Shared {
    fn sqlite() -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        Self::new(move || {
            let connection = rusqlite::Connection::open(file.path()).unwrap();
            connection.busy_timeout(Duration::from_secs(60)).unwrap();
            connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
            Box::new(Sqlite::new(connection).unwrap())
        })
    }

    fn postgres() -> Self {
        let scratch = Scratch::create(&crate::server()).unwrap();
        Self::new(move || Box::new(Postgres::connect(&scratch.url()).unwrap()))
    }

    fn new(connect: impl Fn() -> Box<dyn Driver> + Sync + 'static) -> Self {
        connect().execute_script(SCHEMA).unwrap();
        Self(Box::new(connect))
    }

    fn session(&self) -> impl FnMut(Value) -> Outcome {
        let mut db = Walled::new(self.0(), &POLICY.parse().unwrap()).unwrap();
        move |request| db.run_trusted(request.to_string().as_bytes()).map(|reply| reply.to_string().parse().unwrap())
    }

    /// Gives each round a project of this owner.
    fn with_projects(self, org: Option<&str>) -> Self {
        let rows: Vec<_> = (0..ROUNDS).map(|round| json!({"round": round, "org": org})).collect();
        self.session()(json!({"scope": {"system": "test"}, "op": "insert", "table": "projects", "rows": rows}))
            .unwrap();
        self
    }

    /// The outcomes of each actor's requests in each round. All the actors start each round together.
    fn race(&self, actors: &[Actor]) -> Vec<Vec<Vec<Outcome>>> {
        let start = Barrier::new(actors.len());
        thread::scope(|threads| {
            let act = |actor: &Actor| {
                let mut send = self.session();
                let round = |round| {
                    start.wait();
                    actor(round).into_iter().map(&mut send).collect()
                };
                (0..ROUNDS).map(round).collect()
            };
            let running: Vec<_> = actors.iter().map(|actor| threads.spawn(move || act(actor))).collect();
            running.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    /// The rows of a table, by round.
    fn rows(&self, table: &str) -> Vec<Vec<Value>> {
        let reply = self.session()(json!({"scope": {"system": "test"}, "op": "find", "table": table})).unwrap();
        let rows = reply["rows"].as_array().unwrap();
        (0..ROUNDS).map(|round| rows.iter().filter(|row| row["round"] == round).cloned().collect()).collect()
    }
}

fn insert(tenant: &str, table: &str, row: Value) -> Value {
    json!({"scope": {"tenant": tenant}, "op": "insert", "table": table, "rows": [row]})
}

fn delete_project(scope: Value, round: u64) -> Value {
    json!({"scope": scope, "op": "delete", "table": "projects", "where": {"round": round}})
}

/// Whether a write was acknowledged. Losing a race has one code.
fn has_won(outcome: &Outcome, lost: Code) -> bool {
    outcome.as_ref().inspect_err(|error| assert_eq!(error.code(), lost, "{error}")).is_ok()
}

/// Two threads for each tenant upsert one key, each with a column of its own.
fn upserts_on_one_key(db: Shared) {
    let writers: Vec<_> = TENANTS.into_iter().flat_map(|tenant| [(tenant, "first"), (tenant, "second")]).collect();
    let actor = |&(tenant, column): &(&'static str, &'static str)| -> Actor {
        Box::new(move |round| {
            let rows = json!([{"round": round, column: tenant}]);
            let upsert = |table| json!({"scope": {"tenant": tenant}, "op": "upsert", "table": table, "key": ["round"], "rows": rows});
            vec![upsert("handles"), upsert("settings")]
        })
    };
    let outcomes = db.race(&writers.iter().map(actor).collect::<Vec<_>>());
    for (round, (handles, settings)) in db.rows("handles").iter().zip(db.rows("settings")).enumerate() {
        let whole = |org: &Value| json!({"round": round, "org": org, "first": org, "second": org});
        // A handle is unique across tenants, so one of them has it, and to the others it is taken.
        let owner = &handles[0]["org"];
        assert_eq!(*handles, [whole(owner)]);
        assert_eq!(settings.len(), TENANTS.len());
        for ((tenant, _), outcomes) in writers.iter().zip(&outcomes) {
            assert_eq!(has_won(&outcomes[round][0], Code::UniqueViolation), owner == tenant);
            assert!(settings.contains(&whole(&json!(tenant))), "{settings:?}");
            assert!(outcomes[round].iter().flatten().all(|reply| reply["rows"][0]["org"] == *tenant));
        }
    }
}

/// One tenant deletes a project while it adds children to it, and another at once takes its id.
fn children_of_a_parent_that_is_deleted(db: Shared, children: &'static str) {
    let db = db.with_projects(Some("acme"));
    let author = |tenant: &'static str| -> Actor {
        Box::new(move |round| vec![insert(tenant, children, json!({"round": round, "author": tenant})); 2])
    };
    let usurper: Actor = Box::new(|round| {
        vec![delete_project(json!({"tenant": "acme"}), round), insert("globex", "projects", json!({"round": round}))]
    });
    let outcomes = db.race(&[usurper, author("acme"), author("acme"), author("globex")]);
    for (round, (projects, rows)) in db.rows("projects").iter().zip(db.rows(children)).enumerate() {
        let stored = |actors: &[Vec<Vec<Outcome>>]| {
            actors
                .iter()
                .flat_map(|actor| &actor[round])
                .filter(|outcome| has_won(outcome, Code::ForeignKeyViolation))
                .count()
        };
        let (is_deleted, by_acme, by_globex) = (
            has_won(&outcomes[0][round][0], Code::ForeignKeyViolation),
            stored(&outcomes[1..3]),
            stored(&outcomes[3..]),
        );
        let (owner, count) = if is_deleted { ("globex", by_globex) } else { ("acme", by_acme) };
        assert_eq!(*projects, [json!({"round": round, "org": owner})]);
        assert_eq!(rows, vec![json!({"round": round, "author": owner}); count]);
        // Only a cascade may take an acknowledged child.
        assert!(children == "notes" && is_deleted || by_acme + by_globex == count);
    }
}

/// Tenants refer to a shared project while it is deleted. Its cascade must take none of their rows.
fn references_to_a_shared_row_that_is_deleted(db: Shared) {
    let db = db.with_projects(None);
    let pinner = |tenant: &'static str| -> Actor {
        Box::new(move |round| vec![insert(tenant, "pins", json!({"round": round}))])
    };
    let deleter: Actor = Box::new(|round| vec![delete_project(json!("shared"), round)]);
    let outcomes = db.race(&TENANTS.map(pinner).into_iter().chain([deleter]).collect::<Vec<_>>());
    for (round, (projects, pins)) in db.rows("projects").iter().zip(db.rows("pins")).enumerate() {
        let won = |actor: usize| has_won(&outcomes[actor][round][0], Code::ForeignKeyViolation);
        let acknowledged: BTreeSet<_> =
            (0..TENANTS.len()).filter(|actor| won(*actor)).map(|actor| TENANTS[actor]).collect();
        assert_eq!(pins.iter().map(|pin| pin["org"].as_str().unwrap()).collect::<BTreeSet<_>>(), acknowledged);
        assert_eq!((won(TENANTS.len()), projects.is_empty()), (pins.is_empty(), pins.is_empty()));
    }
}

macro_rules! races_on {
    ($($store:ident),*) => {$(
        mod $store {
            use super::Shared;

            #[test]
            fn upserts_on_one_key() {
                super::upserts_on_one_key(Shared::$store());
            }

            #[test]
            fn children_that_a_delete_cascades_to() {
                super::children_of_a_parent_that_is_deleted(Shared::$store(), "notes");
            }

            #[test]
            fn children_that_block_a_delete() {
                super::children_of_a_parent_that_is_deleted(Shared::$store(), "invoices");
            }

            #[test]
            fn references_to_a_shared_row_that_is_deleted() {
                super::references_to_a_shared_row_that_is_deleted(Shared::$store());
            }
        }
    )*};
}

races_on!(sqlite, postgres);
