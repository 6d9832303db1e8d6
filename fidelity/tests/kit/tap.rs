//! The in-memory driver, with a tap on what it is sent.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use tenantwall::matcher::operation::{Check, Delete, Group, Insert, Select, Update};
use tenantwall::matcher::schema::Table;
use tenantwall::matcher::{Cursor, Predicate, Value};
use tenantwall::{Driver, Memory, Result, Schema};

/// What a faulty driver makes of a filter on a table.
pub type Drift = fn(&Table, Predicate) -> Predicate;

pub struct Tap {
    memory: Memory,
    drift: Drift,
    checks: Sender<Vec<Check>>,
}

impl Tap {
    pub fn drifting(drift: Drift) -> Self {
        Self { drift, ..Self::watched().0 }
    }

    /// A sound driver, and the checks that come with each of its writes.
    pub fn watched() -> (Self, Receiver<Vec<Check>>) {
        let (checks, seen) = channel();
        (Self { memory: Memory::default(), drift: |_, filter| filter, checks }, seen)
    }
}

impl Driver for Tap {
    /// A new copy each time, as a simple driver would give.
    fn schema(&mut self) -> Result<Arc<Schema>> {
        self.memory.schema().map(|schema| Schema::clone(&schema).into())
    }

    fn execute_script(&mut self, script: &str) -> Result<()> {
        self.memory.execute_script(script)
    }

    fn select(&mut self, schema: &Schema, select: &Select) -> Result<Box<dyn Cursor + '_>> {
        let filter = (self.drift)(&schema[select.table], select.filter.clone());
        self.memory.select(schema, &Select { filter, ..select.clone() })
    }

    fn group(&mut self, schema: &Schema, group: &Group) -> Result<Vec<Vec<Value>>> {
        let filter = (self.drift)(&schema[group.table], group.filter.clone());
        self.memory.group(schema, &Group { filter, ..group.clone() })
    }

    fn insert(&mut self, schema: &Schema, insert: &Insert) -> Result<Vec<Value>> {
        let _ = self.checks.send(insert.checks.clone());
        self.memory.insert(schema, insert)
    }

    fn update(&mut self, schema: &Schema, update: &Update) -> Result<u64> {
        let _ = self.checks.send(update.checks.clone());
        let filter = (self.drift)(&schema[update.table], update.filter.clone());
        self.memory.update(schema, &Update { filter, ..update.clone() })
    }

    fn delete(&mut self, schema: &Schema, delete: &Delete) -> Result<u64> {
        let _ = self.checks.send(delete.checks.clone());
        let filter = (self.drift)(&schema[delete.table], delete.filter.clone());
        self.memory.delete(schema, &Delete { filter, ..delete.clone() })
    }

    fn begin(&mut self) -> Result<()> {
        self.memory.begin()
    }

    fn commit(&mut self) -> Result<()> {
        self.memory.commit()
    }

    fn rollback(&mut self) -> Result<()> {
        self.memory.rollback()
    }

    fn depth(&self) -> usize {
        self.memory.depth()
    }
}
