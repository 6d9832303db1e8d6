//! The drivers' own methods, behind the wall.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rusqlite::named_params;
use tenantwall::sql::sqlite::OptionalExtension;
use tenantwall::sql::tokio_postgres::AsyncWalled;
use tenantwall::{Audience, Code, Driver, Policy, Walled, col};

use crate::support::{Engine, Scratch, ids, policy, setting, tenant};

const SCHEMA: &str = "
    CREATE TABLE templates (id INTEGER PRIMARY KEY, org TEXT);
    CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT NOT NULL, title TEXT, template_id INTEGER REFERENCES templates ON DELETE CASCADE);
    INSERT INTO templates VALUES (1, NULL), (2, 'globex');
    INSERT INTO tasks VALUES (1, 'acme', 'mine', NULL), (2, 'globex', 'SECRET', NULL);
    CREATE INDEX by_tenant ON tasks (org, id);
    ANALYZE";

fn prepared(engine: Engine) -> (Scratch, Policy) {
    let scratch = Scratch::new(engine);
    scratch.driver().execute_script(SCHEMA).unwrap();
    (scratch, policy("tasks = 'isolated'\ntemplates = 'shared'"))
}

fn listening(db: &mut Walled<impl Driver>) -> Receiver<Vec<(String, Audience)>> {
    let (sender, notices) = channel();
    db.on_commit(move |changes| {
        Ok(sender.send(changes.iter().map(|(table, whom)| (table.into(), whom.clone())).collect())?)
    });
    notices
}

fn acmes_tasks() -> Vec<(String, Audience)> {
    vec![("tasks".into(), Audience::Tenant("acme".into()))]
}

#[test]
fn rusqlite_statements() {
    let (scratch, policy) = prepared(Engine::Sqlite);
    let mut db = Walled::new(scratch.sqlite(), &policy).unwrap();
    for (id, title) in [("acme", "mine"), ("globex", "SECRET")] {
        let conn = db.scope(tenant(id)).into_sql();
        let mut all = conn.prepare_cached("SELECT id FROM tasks WHERE id > ?").unwrap();
        assert_eq!((all.parameter_count(), all.column_names().collect::<Vec<_>>()), (1, vec!["id"]));
        // A second statement runs while the first is open.
        let title_of =
            |id: i64| conn.query_row("SELECT title FROM tasks WHERE id = ?1", [id], |row| row.get::<_, String>(0));
        let titles: Vec<_> =
            all.query_map([0], |row| row.get(0)).unwrap().map(|id| title_of(id.unwrap()).unwrap()).collect();
        assert_eq!(titles, [title]);
        assert_eq!(title_of(if id == "acme" { 2 } else { 1 }).optional().unwrap(), None);
    }
    let conn = db.scope(tenant("acme")).into_sql();
    let update = "UPDATE tasks SET template_id = :template, title = :title WHERE abs(id) = :id AND title <> :old";
    let named = |template: i64| {
        conn.execute(update, named_params! {":id": 1, ":title": "new", ":template": template, ":old": ""})
    };
    assert_eq!(named(2).unwrap_err().code(), Code::ForeignKeyViolation);
    assert_eq!(named(1).unwrap(), 1);
    assert_eq!(conn.execute(update, (None::<i64>, "newer", 1, "")).unwrap(), 1);
    let taken = conn.execute("INSERT INTO tasks (id) VALUES (2)", []).unwrap_err();
    assert_eq!(
        taken.driver().and_then(rusqlite::Error::sqlite_error_code),
        Some(rusqlite::ErrorCode::ConstraintViolation)
    );
    assert_eq!(conn.execute_batch("DELETE FROM tasks; DROP TABLE tasks").unwrap_err().code(), Code::UnsupportedSql);
    drop(conn);
    assert_eq!(ids(&mut db, "tasks"), [2]);
}

#[test]
fn rusqlite_transactions() {
    let (scratch, policy) = prepared(Engine::Sqlite);
    let mut db = Walled::new(scratch.sqlite(), &policy).unwrap();
    let notices = listening(&mut db);
    let mut conn = db.scope(tenant("acme")).into_sql();
    conn.transaction().unwrap().execute("INSERT INTO tasks (id) VALUES (3)", []).unwrap();

    let mut transaction = conn.transaction().unwrap();
    assert_eq!(transaction.prepare("INSERT INTO tasks (id) VALUES (?)").unwrap().insert([4]).unwrap(), 4);
    let savepoint = transaction.savepoint().unwrap();
    assert_eq!(savepoint.execute("DELETE FROM templates", []).unwrap_err().code(), Code::ReadOnlyRow);
    assert_eq!(savepoint.commit().unwrap_err().code(), Code::TransactionFailed);
    assert!(notices.try_recv().is_err());
    transaction.commit().unwrap();

    // A transaction that SQL has begun is the wrapper's too.
    conn.execute_batch("BEGIN; INSERT INTO tasks (id) VALUES (5)").unwrap();
    drop(conn);
    db.rollback().unwrap();
    assert_eq!((ids(&mut db, "tasks"), notices.try_iter().collect::<Vec<_>>()), (vec![1, 2, 4], vec![acmes_tasks()]));
}

#[test]
fn postgres_statements() {
    let (scratch, policy) = prepared(Engine::Postgres);
    let mut db = Walled::new(scratch.postgres(), &policy).unwrap();
    let statement = db.scope(tenant("acme")).sql().prepare("SELECT * FROM tasks WHERE id > $1").unwrap();
    assert_eq!(statement.params(), [postgres::types::Type::INT4]);
    for (scope, count) in
        [(tenant("globex"), 1), (tenant("nobody"), 0), (tenant("acme").also_read(["globex"]).unwrap(), 2)]
    {
        assert_eq!(db.scope(scope).sql().query(&statement, &[&0]).unwrap().len(), count);
    }
    let mut client = db.scope(tenant("acme")).into_sql();
    assert_eq!(client.query(&statement, &[&0, &"globex"]).unwrap_err().code(), Code::InvalidRequest);
    assert!(client.query_opt("SELECT 1 FROM tasks WHERE id = $1", &[&2]).unwrap().is_none());
    let streamed = postgres::fallible_iterator::FallibleIterator::count(client.query_raw(&statement, &[&0]).unwrap());
    assert_eq!(streamed.unwrap(), 1);

    scratch.postgres().batch_execute("ALTER TABLE tasks ADD COLUMN points INTEGER").unwrap();
    assert_eq!(client.query_one(&statement, &[&0]).unwrap().len(), 5);

    let insert = "INSERT INTO tasks (id, org, title, template_id) VALUES ($1, $2, $3, $4)";
    assert_eq!(client.execute(insert, &[&3, &"globex", &"a", &1]).unwrap_err().code(), Code::TenantMismatch);
    assert_eq!(client.execute(insert, &[&3, &"acme", &"a", &2]).unwrap_err().code(), Code::ForeignKeyViolation);
    assert_eq!(client.execute(insert, &[&3, &None::<&str>, &"a", &1]).unwrap(), 1);
    assert_eq!(client.batch_execute("DELETE FROM tasks; DELETE FROM templates").unwrap_err().code(), Code::ReadOnlyRow);
    assert_eq!(ids(&mut db, "tasks"), [1, 2, 3]);
}

#[test]
fn postgres_transactions() {
    let (scratch, policy) = prepared(Engine::Postgres);
    let mut db = Walled::new(scratch.postgres(), &policy).unwrap();
    let notices = listening(&mut db);
    let mut client = db.scope(tenant("acme")).into_sql();
    client.transaction().unwrap().execute("INSERT INTO tasks (id) VALUES (3)", &[]).unwrap();
    let mut transaction = client.transaction().unwrap();
    transaction.execute("INSERT INTO tasks (id) VALUES (4)", &[]).unwrap();
    let mut savepoint = transaction.transaction().unwrap();
    assert_eq!(savepoint.execute("INSERT INTO tasks (id) VALUES (2)", &[]).unwrap_err().code(), Code::UniqueViolation);
    assert_eq!(savepoint.commit().unwrap_err().code(), Code::TransactionFailed);
    transaction.commit().unwrap();
    assert_eq!((ids(&mut db, "tasks"), notices.try_iter().collect::<Vec<_>>()), (vec![1, 2, 4], vec![acmes_tasks()]));
}

#[test]
fn a_cascade_sees_the_reference_that_it_had_to_wait_for() {
    let (scratch, policy) = prepared(Engine::Postgres);
    let (mut db, mut other) = (Walled::new(scratch.postgres(), &policy).unwrap(), scratch.postgres());
    other.batch_execute("BEGIN; INSERT INTO tasks VALUES (3, 'globex', 'late', 1)").unwrap();
    std::thread::scope(|threads| {
        let delete =
            threads.spawn(|| db.scope(tenant("acme").write_shared()).sql().execute("DELETE FROM templates", &[]));
        let waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))";
        while other.query(waiting, &[]).unwrap().is_empty() && !delete.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        other.batch_execute("COMMIT").unwrap();
        assert_eq!(delete.join().unwrap().unwrap_err().code(), Code::ForeignKeyViolation);
    });
    assert_eq!(ids(&mut db, "tasks"), [1, 2, 3]);
}

#[test]
fn tokio_postgres_statements_trees_and_cancellation() {
    let (scratch, policy) = prepared(Engine::Postgres);
    let Scratch::Postgres { name } = &scratch else { panic!("not PostgreSQL") };
    let mut config: tokio_postgres::Config = setting("TENANTWALL_TEST_POSTGRES").parse().unwrap();
    config.dbname(name);
    let work = async move {
        let (client, connection) = config.connect(tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        let mut db = AsyncWalled::new(client, &policy).await.unwrap();
        let notices = db.configure(|db| Ok(listening(db))).await.unwrap();
        let statement = db.scope(tenant("globex")).prepare("SELECT title FROM tasks WHERE id > $1").await.unwrap();
        let mut client = db.scope(tenant("acme"));
        assert_eq!(client.query_one(&statement, &[&0]).await.unwrap().get::<_, &str>(0), "mine");
        assert_eq!(client.execute("DELETE FROM templates", &[]).await.unwrap_err().code(), Code::ReadOnlyRow);

        client.transaction().await.unwrap().execute("INSERT INTO tasks (id) VALUES (3)", &[]).await.unwrap();
        let transaction = client.transaction().await.unwrap();
        transaction.execute("INSERT INTO tasks (id) VALUES ($1)", &[&4]).await.unwrap();
        transaction.trees(|acme| acme.delete("tasks", col("id").lt(3))).await.unwrap();
        transaction.commit().await.unwrap();

        // No one learns how a cancelled statement ended, so its transaction cannot be committed.
        let transaction = client.transaction().await.unwrap();
        transaction.execute("INSERT INTO tasks (id) VALUES (5)", &[]).await.unwrap();
        let sleep = transaction.prepare("SELECT pg_sleep(0.2)").await.unwrap();
        assert!(futures_util::FutureExt::now_or_never(transaction.execute(&sleep, &[])).is_none());
        assert_eq!(transaction.commit().await.unwrap_err().code(), Code::TransactionFailed);
        assert_eq!(notices.try_iter().collect::<Vec<_>>(), [acmes_tasks()]);

        assert_eq!(db.scope(tenant("acme").write_shared()).execute("DELETE FROM templates", &[]).await.unwrap(), 1);
        db.system("test").trees(|system| system.find("tasks").distinct::<i64>("id")).await.unwrap()
    };
    // Spawning it shows that its futures are `Send`.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    assert_eq!(runtime.block_on(runtime.spawn(work)).unwrap(), [2, 4]);
    assert_eq!(scratch.postgres().query("SELECT 1 FROM templates", &[]).unwrap().len(), 1);
}
