//! An insert of 100,000 structs, against a batch written by hand.

use tenantwall::Scope;

use crate::Result;
use crate::bare::{Bare, Job};
use crate::measure::{Goal, compare, timed};
use crate::tasks::{Task, policy};

pub fn run() -> Result {
    Inserts.on_every_database()
}

struct Inserts;

impl Job for Inserts {
    fn run<B: Bare>(&self, database: &str, open: impl Fn(&str) -> Result<B>) -> Result {
        let (tasks, policy) = (Vec::from_iter((0..100_000).map(Task::unowned)), policy("isolated")?);
        let ours = || {
            let mut db = open("walled")?.walled(&policy)?;
            let mut acme = db.scope(Scope::tenant("acme")?);
            let (_, time) = timed(1, |_| Ok(acme.insert_all("tasks", &tasks)?))?;
            Ok((acme.find("tasks").all::<Task>()?, time))
        };
        let theirs = || {
            let mut db = open("bare")?;
            let (_, time) = timed(1, |_| db.insert(Some("acme"), &tasks))?;
            let stored = db.prepare("SELECT * FROM tasks WHERE org = $1 AND id >= $2 ORDER BY id")?;
            Ok((db.query(&stored, "acme", 0)?, time))
        };
        compare(&format!("insert 100,000 rows, {database}"), Goal::Within(1.5), 15, ours, theirs)
    }
}
