//! A find by key and a page of 20, into structs, as trees or as SQL with no filter, against the same SQL prepared by hand.

use tenantwall::{Scope, col};

use crate::Result;
use crate::bare::{Bare, Job};
use crate::measure::{Goal, compare, timed};
use crate::tasks::{Task, policy, tenant};

const BY_KEY: &str = "SELECT id, org, title, status, points FROM tasks WHERE org = $1 AND id = $2";
const PAGE: &str = "SELECT id, org, title, status, points FROM tasks WHERE org = $1 AND id > $2 ORDER BY id LIMIT 20";
const REQUESTS: u32 = 20;
const ROUNDS: u32 = 1000;

pub fn run() -> Result {
    Reads { as_sql: false }.on_every_database()
}

pub fn run_sql() -> Result {
    Reads { as_sql: true }.on_every_database()
}

struct Reads {
    as_sql: bool,
}

impl Job for Reads {
    fn run<B: Bare>(&self, database: &str, open: impl Fn(&str) -> Result<B>) -> Result {
        let tasks = Vec::from_iter((0..100_000).map(Task::new));
        let filled = |name| -> Result<B> {
            let mut db = open(name)?;
            db.insert(None, &tasks)?;
            db.script("CREATE INDEX by_tenant ON tasks (org, id); ANALYZE tasks").map(|()| db)
        };
        let (mut db, mut bare) = (filled("walled")?.walled(&policy("isolated")?)?, filled("bare")?);
        let keys = Vec::from_iter((0..REQUESTS).map(|request| request * 4099).map(|id| (tenant(id), id as i32)));

        for (case, sql) in [("find by key", BY_KEY), ("page of 20", PAGE)] {
            let (query, is_page) = (bare.prepare(sql)?, sql == PAGE);
            let unfiltered = sql.replace("org = $1 AND ", "").replace("$2", "$1");
            let mut ours = |request: u32| {
                let (tenant, id) = &keys[request as usize];
                let mut scoped = db.scope(Scope::tenant(tenant)?);
                if self.as_sql {
                    return B::query_walled(scoped, &unfiltered, *id);
                }
                let find = scoped.find("tasks");
                let find =
                    if is_page { find.filter(col("id").gt(*id)).limit(20) } else { find.filter(col("id").eq(*id)) };
                Ok(find.all::<Task>()?)
            };
            let mut theirs = |request: u32| bare.query(&query, &keys[request as usize].0, keys[request as usize].1);
            let (case, goal) = if self.as_sql {
                (format!("SQL: {case}, {database}"), 1.15)
            } else {
                (format!("{case}, {database}"), 1.25)
            };
            compare(&case, Goal::Within(goal), ROUNDS, || timed(REQUESTS, &mut ours), || timed(REQUESTS, &mut theirs))?;
        }
        Ok(())
    }
}
