//! The rows that most topics work on.

use serde::{Deserialize, Serialize};
use tenantwall::Policy;

use crate::Result;

pub const TABLE: &str =
    "CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, title TEXT NOT NULL, status TEXT, points INTEGER)";
pub const TENANTS: u32 = 100;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: i32,
    pub org: Option<String>,
    pub title: String,
    pub status: Option<String>,
    pub points: Option<i32>,
}

impl Task {
    /// The task with this id, which is the same in every run. Tenants take turns, and some cells are NULL.
    pub fn new(id: u32) -> Self {
        let mixed = id.wrapping_mul(0x9e37_79b9) >> 8;
        Self {
            id: id as i32,
            org: (id % 97 != 96).then(|| tenant(id)),
            title: format!("Task number {id}"),
            status: ["open", "doing", "done", "void"].get(mixed as usize % 5).map(|status| status.to_string()),
            points: (!mixed.is_multiple_of(11)).then_some((mixed / 5 % 1000) as i32),
        }
    }

    /// The same task for a tenant to insert, which leaves its owner to the scope.
    pub fn unowned(id: u32) -> Self {
        Self { org: None, ..Self::new(id) }
    }

    /// Its raw size: eight bytes for each number, and the bytes of each text.
    pub fn size(&self) -> usize {
        let texts = [self.org.as_ref(), Some(&self.title), self.status.as_ref()];
        8 + self.points.map_or(0, |_| 8) + texts.into_iter().flatten().map(String::len).sum::<usize>()
    }
}

/// The tenant whose turn a task's id is.
pub fn tenant(id: u32) -> String {
    format!("tenant-{}", id % TENANTS)
}

/// A policy that gives `tasks` this kind.
pub fn policy(kind: &str) -> Result<Policy> {
    Ok(format!("tenant_column = 'org'\n[tables]\ntasks = '{kind}'").parse()?)
}
