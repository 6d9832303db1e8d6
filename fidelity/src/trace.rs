//! Plays a story on one store, behind the wall, and notes what it answered.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tenantwall::{Driver, Walled};
use tenantwall_matcher::{Code, Json, Reply, Result, Schema};

use crate::oracle::Step;
use crate::story::{row_object, system, system_insert};
use crate::{Story, Tables};

/// One store's database, which takes the lines of `tenantwall run`.
pub(crate) struct Session {
    db: Walled<Box<dyn Driver>>,
    schema: Arc<Schema>,
}

impl Session {
    pub fn open(mut driver: Box<dyn Driver>, story: &Story, schema: &Arc<Schema>) -> Result<Self> {
        driver.execute_script(&story.schema)?;
        Ok(Self { db: Walled::new(driver, &story.policy.parse()?)?, schema: schema.clone() })
    }

    /// A panic comes back as an error, so that it shrinks as any other difference does.
    pub fn ask(&mut self, request: &Json) -> Result<Reply> {
        catch_unwind(AssertUnwindSafe(|| self.db.run_trusted(request.to_string().as_bytes()))).unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Code::DatabaseError.error(format!("panicked: {}", cause.unwrap_or("for no stated cause"))))
        })
    }

    /// Sends each request, reads every table after each that could have changed one, and leaves no transaction open.
    pub fn play(&mut self, requests: &[Json]) -> Vec<Step> {
        let step = |request: &Json| {
            let reply = self.ask(request);
            let is_read = request.get("op").and_then(Json::as_str).is_some_and(|op| READS.contains(&op));
            let is_readable = reply.is_ok() || !self.db.in_transaction();
            Step { reply, tables: (!is_read && is_readable).then(|| self.tables()) }
        };
        let steps = requests.iter().map(step).collect();
        let _ = self.db.rollback();
        steps
    }

    pub fn tables(&mut self) -> Result<Tables> {
        let schema = self.schema.clone();
        schema.tables().iter().map(|table| self.rows(&system("find", &table.name, []))).collect()
    }

    /// What a `find` gives, sorted.
    pub fn rows(&mut self, find: &Json) -> Result<Vec<crate::Row>> {
        let Reply::Rows(records) = self.ask(find)? else { return Ok(Vec::new()) };
        let mut rows: Vec<_> = records.rows().map(<[_]>::to_vec).collect();
        crate::sort(&mut rows);
        Ok(rows)
    }

    /// Replaces all the rows.
    pub fn hold(&mut self, tables: &Tables) -> Result<()> {
        let schema = self.schema.clone();
        for table in schema.tables().iter().rev() {
            self.ask(&system("delete", &table.name, [("where", Json::Object(Vec::new()))]))?;
        }
        for (table, rows) in schema.tables().iter().zip(tables) {
            self.ask(&system_insert(&table.name, rows.iter().map(|row| row_object(table, row)).collect()))?;
        }
        Ok(())
    }
}

const READS: [&str; 5] = ["find", "findOne", "count", "distinct", "aggregate"];
