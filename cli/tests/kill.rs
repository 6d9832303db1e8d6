//! Kills the process or the server in mid-write. Each request that was acknowledged is whole, and the last is absent.
#![cfg(test)]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;
use tenantwall::{Driver, Postgres, Request, Sqlite};
use tenantwall_fidelity::Scratch;

const SCHEMA: &str = "CREATE TABLE items (id INTEGER PRIMARY KEY, org TEXT, batch INTEGER, note TEXT, extra TEXT)";
const ROWS: u64 = 1000;

/// `tenantwall run`, writing batches of rows.
struct Writer {
    process: Child,
    _policy: tempfile::NamedTempFile,
}

impl Writer {
    /// Starts it, and waits until it has acknowledged two batches.
    fn start(url: &str) -> Self {
        let policy = tempfile::NamedTempFile::new().unwrap();
        fs::write(&policy, "tenant_column = 'org'\n[tables]\nitems = 'isolated'").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenantwall"));
        command.args(["run", "--db", url, "--policy"]).arg(policy.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut writer = Self { process: command.spawn().unwrap(), _policy: policy };
        for batch in 0..2 {
            writer.send(batch, "");
            assert!(writer.reply().starts_with(&format!(r#"{{"affected":{ROWS},"#)));
        }
        writer
    }

    /// The last row gives a column that the others do not, so the request takes two statements.
    fn send(&mut self, batch: u64, note: &str) {
        let row = |id: u64| {
            let extra = if id % ROWS == ROWS - 1 { r#", "extra": "last""# } else { "" };
            format!(r#"{{"id": {id}, "batch": {batch}, "note": "{note}"{extra}}}"#)
        };
        let rows = (batch * ROWS..(batch + 1) * ROWS).map(row).collect::<Vec<_>>().join(",");
        let request = format!(
            r#"{{"scope": {{"tenant": "acme"}}, "op": "upsert", "table": "items", "key": ["id"], "rows": [{rows}]}}"#
        );
        self.process.stdin.as_mut().unwrap().write_all((request + "\n").as_bytes()).unwrap();
    }

    fn reply(&mut self) -> String {
        BufReader::new(self.process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }
}

/// Sends SIGKILL.
impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "waited a minute until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

fn assert_only_the_acknowledged_batches(mut driver: impl Driver) {
    let request = r#"{"op": "aggregate", "table": "items", "groupBy": ["batch"], "aggregations": [{"function": "count", "alias": "n"}]}"#;
    let batches: Vec<(u64, u64)> = request.parse::<Request>().unwrap().run(&mut driver).unwrap().deserialize().unwrap();
    assert_eq!(batches, [(0, ROWS), (1, ROWS)]);
}

/// A writer that has stored all of its third batch but the last row, and the connection whose lock it waits for.
fn stalled_on_postgres(url: &str) -> (Writer, Postgres) {
    let (mut holder, mut watcher) = (Postgres::connect(url).unwrap(), Postgres::connect(url).unwrap());
    holder.execute_script(SCHEMA).unwrap();
    let mut writer = Writer::start(url);
    holder
        .begin()
        .and_then(|()| holder.execute_script(&format!("INSERT INTO items (id) VALUES ({})", 3 * ROWS - 1)))
        .unwrap();
    writer.send(2, "");
    let waits = "DO $$ BEGIN ASSERT EXISTS (SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'transactionid'); END $$";
    wait_until("the writer waits for the lock", || watcher.execute_script(waits).is_ok());
    (writer, holder)
}

#[test]
fn the_process_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("items.db");
    // The trigger never ends, so the writer stalls on its last row.
    let stall = format!(
        "CREATE TRIGGER stall BEFORE INSERT ON items WHEN new.id = {} BEGIN
            SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i FROM n) SELECT i FROM n); END",
        3 * ROWS - 1
    );
    Sqlite::open(&path).unwrap().execute_script(&format!("{SCHEMA}; {stall}")).unwrap();
    let mut writer = Writer::start(&format!("sqlite:{}", path.display()));
    // More than the page cache holds, so that uncommitted rows reach the file.
    writer.send(2, &"x".repeat(4000));
    wait_until("the file holds part of the batch", || path.metadata().unwrap().len() > 1 << 20);
    drop(writer);
    assert!(folder.path().join("items.db-journal").exists());
    assert_only_the_acknowledged_batches(Sqlite::open(&path).unwrap());
}

#[test]
fn the_process_on_postgres() {
    let scratch = Scratch::create(&env::var("TENANTWALL_TEST_POSTGRES").expect("`scripts/test` sets it")).unwrap();
    let (writer, mut holder) = stalled_on_postgres(&scratch.url());
    drop(writer);
    holder.rollback().unwrap();
    // The lock is granted once the writer's server process has finished, one way or the other.
    holder.execute_script("BEGIN; LOCK items; COMMIT").unwrap();
    assert_only_the_acknowledged_batches(holder);
}

#[test]
fn the_server() {
    let cluster = Cluster::start();
    let (mut writer, _holder) = stalled_on_postgres(&cluster.url());
    // It quits with no checkpoint, and replays its log when it starts.
    cluster.run("pg_ctl", "-l log -m immediate restart");
    assert!(writer.reply().starts_with(r#"{"error":{"code":"DATABASE_ERROR""#));
    assert!(fs::read_to_string(cluster.0.path().join("log")).unwrap().contains("automatic recovery in progress"));
    assert_only_the_acknowledged_batches(Postgres::connect(&cluster.url()).unwrap());
}

/// A server of the test's own, which listens only on a socket in its folder.
struct Cluster(TempDir);

impl Cluster {
    fn start() -> Self {
        let cluster = Self(tempfile::tempdir_in("/tmp").unwrap());
        if cluster.0.path().metadata().unwrap().uid() == 0 {
            // PostgreSQL refuses to run as root, so it runs as `nobody`.
            std::os::unix::fs::chown(&cluster.0, Some(65534), Some(65534)).unwrap();
        }
        cluster.run("initdb", "-U app -A trust --no-sync --locale C");
        let settings =
            format!("listen_addresses = ''\nunix_socket_directories = '{}'\nfsync = off", cluster.0.path().display());
        fs::write(cluster.0.path().join("data/postgresql.conf"), settings).unwrap();
        cluster.run("pg_ctl", "-l log start");
        cluster
    }

    fn url(&self) -> String {
        format!("postgres://app@/postgres?host={}", self.0.path().display())
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let owner = self.0.path().metadata().unwrap();
        let mut command = Command::new(Path::new(&env::var("PG_BIN").expect("`scripts/test` sets it")).join(program));
        command.args(["-D", "data"]).args(arguments.split(' ')).current_dir(&self.0).uid(owner.uid()).gid(owner.gid());
        command
    }

    fn run(&self, program: &str, arguments: &str) {
        let output = self.command(program, arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl", "-m immediate stop").output();
    }
}
