//! Throwaway databases, and the assertions that all tests share.

use std::io::Write;
use std::sync::{Arc, Mutex};

use postgres::{Client, NoTls};
use serde_json::Value;
use tempfile::TempDir;
use tenantwall::matcher::value::Uuid;
use tenantwall::{Code, Driver, Memory, Policy, Postgres, Result, Scope, Sqlite, Walled};

pub type Db = Walled<Box<dyn Driver>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Memory,
    Sqlite,
    Postgres,
}

/// An empty database, which goes when this is dropped.
pub enum Scratch {
    Memory,
    Sqlite(TempDir),
    Postgres { name: String },
}

impl Scratch {
    pub fn new(engine: Engine) -> Self {
        match engine {
            Engine::Memory => Self::Memory,
            Engine::Sqlite => Self::Sqlite(TempDir::new().unwrap()),
            Engine::Postgres => {
                let name = format!("contract_{}", Uuid::new_v4().simple());
                administer(&format!("CREATE DATABASE {name}")).unwrap();
                Self::Postgres { name }
            }
        }
    }

    /// A new database with these tables, behind this policy.
    pub fn walled(engine: Engine, schema: &str, policy: &Policy) -> (Self, Db) {
        let scratch = Self::new(engine);
        let mut driver = scratch.driver();
        driver.execute_script(schema).unwrap();
        (scratch, Walled::new(driver, policy).unwrap())
    }

    pub fn driver(&self) -> Box<dyn Driver> {
        match self {
            Self::Memory => Box::new(Memory::default()),
            Self::Sqlite(_) => Box::new(Sqlite::new(self.sqlite()).unwrap()),
            Self::Postgres { .. } => Box::new(Postgres::new(self.postgres()).unwrap()),
        }
    }

    /// A connection with no wall.
    pub fn sqlite(&self) -> rusqlite::Connection {
        let Self::Sqlite(folder) = self else { panic!("not a SQLite database") };
        let connection = rusqlite::Connection::open(folder.path().join("test.db")).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        connection
    }

    /// A connection with no wall.
    pub fn postgres(&self) -> Client {
        let Self::Postgres { name } = self else { panic!("not a PostgreSQL database") };
        server().dbname(name).connect(NoTls).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Self::Postgres { name } = self {
            // A second panic would hide the test's own.
            let _ = administer(&format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run the tests with scripts/test"))
}

fn server() -> postgres::Config {
    setting("TENANTWALL_TEST_POSTGRES").parse().unwrap()
}

fn administer(statement: &str) -> Result<(), postgres::Error> {
    server().connect(NoTls)?.batch_execute(statement)
}

/// A policy of these entries, whose tenant column is `org`.
pub fn policy(tables: &str) -> Policy {
    format!("tenant_column = 'org'\n[tables]\n{tables}").parse().unwrap()
}

pub fn tenant(id: &str) -> Scope {
    Scope::tenant(id).unwrap()
}

/// The reply that `tenantwall run` would print.
pub fn ask(db: &mut Db, request: &str) -> Value {
    let reply = db.run_trusted(request.as_bytes());
    serde_json::from_str(&reply.map_or_else(|error| error.to_json().to_string(), |reply| reply.to_string())).unwrap()
}

/// Every id in a table, whoever owns the row.
pub fn ids(db: &mut Walled<impl Driver>, table: &str) -> Vec<i64> {
    db.system("test").find(table).distinct("id").unwrap()
}

/// Asserts a refusal, and returns its message.
#[track_caller]
pub fn refused<T>(outcome: Result<T>, code: Code) -> String {
    let Err(error) = outcome else { panic!("expected {code}, but it succeeded") };
    assert_eq!(error.code(), code, "{error}");
    error.to_string()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// All that `work` logs on this thread.
pub fn logged(work: impl FnOnce()) -> String {
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<u8>>>);

    impl Write for Log {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    // With a lone subscriber, tracing lets whichever thread first reaches a call site switch it off for all.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let (log, spans) = (Log::default(), tracing_subscriber::fmt::format::FmtSpan::CLOSE);
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_span_events(spans);
    tracing::subscriber::with_default(subscriber.with_writer(move || writer.clone()).finish(), work);
    String::from_utf8(log.0.lock().unwrap().clone()).unwrap()
}
