//! The baselines: each database's own driver, used as a careful programmer would use it with no wall.

use postgres::types::ToSql;
use postgres::{Client, NoTls, Statement};
use rusqlite::{Connection, params};
use tempfile::TempDir;
use tenantwall::{Driver, Policy, Postgres, Scoped, Sqlite, Walled};

use crate::Result;
use crate::tasks::{TABLE, Task};

/// A connection to a database with the table `tasks`.
pub trait Bare: Sized {
    type Driver: Driver;
    type Prepared;

    fn walled(self, policy: &Policy) -> Result<Walled<Self::Driver>>;

    fn script(&mut self, sql: &str) -> Result;

    /// Inserts in one batch. A task with no owner gets `tenant`.
    fn insert(&mut self, tenant: Option<&str>, tasks: &[Task]) -> Result;

    /// Prepares a query for whole tasks, whose `$1` is a tenant and `$2` an id.
    fn prepare(&mut self, sql: &'static str) -> Result<Self::Prepared>;

    fn query(&mut self, query: &Self::Prepared, tenant: &str, id: i32) -> Result<Vec<Task>>;

    /// The same through the wrapper that has this driver's methods. The query's `$1` is an id.
    fn query_walled(scoped: Scoped<Self::Driver>, sql: &str, id: i32) -> Result<Vec<Task>>;
}

/// Work that is the same on every database.
pub trait Job {
    /// `open` gives an empty `tasks` in the database of some name, in place of the last one of that name.
    fn run<B: Bare>(&self, database: &str, open: impl Fn(&str) -> Result<B>) -> Result;

    fn on_every_database(&self) -> Result {
        let folder = TempDir::new()?;
        self.run("SQLite in memory", |_| sqlite(":memory:"))?;
        self.run("SQLite on file", |name| {
            std::fs::write(folder.path().join(name), "")?;
            sqlite(folder.path().join(name))
        })?;
        self.run("PostgreSQL", postgres)
    }
}

pub fn sqlite(path: impl AsRef<std::path::Path>) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch(TABLE)?;
    Ok(connection)
}

pub fn postgres(name: &str) -> Result<Client> {
    let url = std::env::var("TENANTWALL_TEST_POSTGRES").map_err(|_| "run the benchmark with scripts/bench")?;
    let mut client = Client::connect(&url, NoTls)?;
    client.batch_execute(&format!(
        "DROP SCHEMA IF EXISTS {name} CASCADE; CREATE SCHEMA {name}; SET search_path = {name};
         {TABLE} WITH (autovacuum_enabled = off)"
    ))?;
    Ok(client)
}

impl Bare for Connection {
    type Driver = Sqlite;
    /// The connection keeps the statement, by its text.
    type Prepared = &'static str;

    fn walled(self, policy: &Policy) -> Result<Walled<Sqlite>> {
        Ok(Walled::new(self, policy)?)
    }

    fn script(&mut self, sql: &str) -> Result {
        Ok(self.execute_batch(sql)?)
    }

    fn insert(&mut self, tenant: Option<&str>, tasks: &[Task]) -> Result {
        let transaction = self.transaction()?;
        let mut insert = transaction.prepare("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)")?;
        for task in tasks {
            insert.execute(params![task.id, task.org.as_deref().or(tenant), task.title, task.status, task.points])?;
        }
        drop(insert);
        Ok(transaction.commit()?)
    }

    fn prepare(&mut self, sql: &'static str) -> Result<&'static str> {
        Ok(sql)
    }

    fn query(&mut self, sql: &&'static str, tenant: &str, id: i32) -> Result<Vec<Task>> {
        let mut query = self.prepare_cached(sql)?;
        Ok(query.query_map((tenant, id), sqlite_task)?.collect::<rusqlite::Result<_>>()?)
    }

    fn query_walled(scoped: Scoped<Sqlite>, sql: &str, id: i32) -> Result<Vec<Task>> {
        let connection = scoped.into_sql();
        let mut query = connection.prepare_cached(sql)?;
        Ok(query.query_map([id], sqlite_task)?.collect::<std::result::Result<_, _>>()?)
    }
}

fn sqlite_task(row: &rusqlite::Row) -> rusqlite::Result<Task> {
    Ok(Task { id: row.get(0)?, org: row.get(1)?, title: row.get(2)?, status: row.get(3)?, points: row.get(4)? })
}

impl Bare for Client {
    type Driver = Postgres;
    type Prepared = Statement;

    fn walled(self, policy: &Policy) -> Result<Walled<Postgres>> {
        Ok(Walled::new(self, policy)?)
    }

    fn script(&mut self, sql: &str) -> Result {
        Ok(self.batch_execute(sql)?)
    }

    fn insert(&mut self, tenant: Option<&str>, tasks: &[Task]) -> Result {
        let columns: [&(dyn ToSql + Sync); _] = [
            &Vec::from_iter(tasks.iter().map(|task| task.id)),
            &Vec::from_iter(tasks.iter().map(|task| task.org.as_deref().or(tenant))),
            &Vec::from_iter(tasks.iter().map(|task| &task.title)),
            &Vec::from_iter(tasks.iter().map(|task| &task.status)),
            &Vec::from_iter(tasks.iter().map(|task| task.points)),
        ];
        let insert = "INSERT INTO tasks SELECT * FROM unnest($1::int[], $2::text[], $3::text[], $4::text[], $5::int[])";
        Ok(self.execute(insert, &columns).map(drop)?)
    }

    fn prepare(&mut self, sql: &'static str) -> Result<Statement> {
        Ok(Client::prepare(self, sql)?)
    }

    fn query(&mut self, query: &Statement, tenant: &str, id: i32) -> Result<Vec<Task>> {
        Ok(Client::query(self, query, &[&tenant, &id])?.iter().map(postgres_task).collect())
    }

    fn query_walled(scoped: Scoped<Postgres>, sql: &str, id: i32) -> Result<Vec<Task>> {
        Ok(scoped.into_sql().query(sql, &[&id])?.iter().map(postgres_task).collect())
    }
}

fn postgres_task(row: &postgres::Row) -> Task {
    Task { id: row.get(0), org: row.get(1), title: row.get(2), status: row.get(3), points: row.get(4) }
}
