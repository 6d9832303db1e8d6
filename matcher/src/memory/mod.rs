//! A database in memory, stored by column.

mod bits;
mod cells;
mod checks;
mod dictionary;
mod journal;
mod read;
mod references;
mod scan;
mod store;
mod write;

use std::sync::Arc;

use journal::{Journal, Undo};
use store::Store;

use crate::ddl::Catalog;
use crate::operation::{Delete, Group, Insert, Select, Update};
use crate::{Cursor, Driver, Result, Schema, Text, Value};

/// A database in memory, for a test suite to use in place of its real one.
///
/// It enforces keys, references, NOT NULL and CHECKs, and has transactions.
///
/// ```
/// use tenantwall_matcher::{Memory, Request};
///
/// let seeded = Memory::from_ddl("CREATE TABLE tags (name TEXT PRIMARY KEY)")?;
/// let insert: Request = r#"{"op": "insert", "table": "tags", "rows": [{"name": "red"}]}"#.parse()?;
///
/// let mut db = seeded.snapshot();
/// insert.run(&mut db)?;
/// assert_eq!(insert.run(&mut db).unwrap_err().code().as_str(), "UNIQUE_VIOLATION");
/// insert.run(&mut seeded.snapshot())?;
/// # Ok::<(), tenantwall_matcher::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Memory {
    state: State,
    journal: Journal,
}

/// Everything that a statement can change.
#[derive(Clone, Debug, Default)]
struct State {
    schema: Arc<Schema>,
    enums: Vec<(Text, Arc<[Text]>)>,
    stores: Vec<Arc<Store>>,
}

impl Memory {
    /// An empty database. Several may share one schema, which then is read only once.
    pub fn new(schema: impl Into<Arc<Schema>>) -> Self {
        let schema = schema.into();
        let stores = schema.tables().iter().map(|table| Arc::new(Store::new(table))).collect();
        Self { state: State { schema, enums: Vec::new(), stores }, journal: Journal::default() }
    }

    /// An empty database with the tables of a script, as [`Schema::from_ddl`] reads it.
    pub fn from_ddl(script: &str) -> Result<Self> {
        let mut memory = Self::default();
        memory.execute_script(script)?;
        Ok(memory)
    }

    /// An independent copy. It shares each table with this database until one of the two writes to it.
    pub fn snapshot(&self) -> Self {
        self.clone()
    }

    /// Runs one statement: all of it or none.
    fn statement<T>(&mut self, work: impl FnOnce(&mut Self, &Schema) -> Result<T>) -> Result<T> {
        let schema = self.state.schema.clone();
        self.journal.begin();
        match work(self, &schema).and_then(|done| self.check_references(false).map(|()| done)) {
            Ok(done) => self.commit().map(|()| done),
            Err(error) => self.rollback().and(Err(error)),
        }
    }
}

impl Driver for Memory {
    fn schema(&mut self) -> Result<Arc<Schema>> {
        Ok(self.state.schema.clone())
    }

    fn execute_script(&mut self, script: &str) -> Result<()> {
        self.statement(|memory, before| {
            let mut catalog =
                Catalog { schema: before.clone(), enums: memory.state.enums.clone(), is_uncommitted: false };
            catalog.apply(script)?;
            memory.journal.record(Undo::Redefined(Box::new(memory.state.clone())));
            (memory.state.schema, memory.state.enums) = (Arc::new(catalog.schema), catalog.enums);
            memory.rebuild_tables(before)
        })
    }

    fn select(&mut self, _: &Schema, select: &Select) -> Result<Box<dyn Cursor + '_>> {
        Ok(Box::new(self.state.select(select)))
    }

    fn group(&mut self, _: &Schema, group: &Group) -> Result<Vec<Vec<Value>>> {
        self.state.group(group)
    }

    fn insert(&mut self, _: &Schema, insert: &Insert) -> Result<Vec<Value>> {
        self.statement(|memory, schema| memory.insert_rows(schema, insert))
    }

    fn update(&mut self, _: &Schema, update: &Update) -> Result<u64> {
        self.statement(|memory, schema| memory.update_rows(schema, update))
    }

    fn delete(&mut self, _: &Schema, delete: &Delete) -> Result<u64> {
        self.statement(|memory, schema| memory.delete_rows(schema, delete))
    }

    fn begin(&mut self) -> Result<()> {
        self.journal.begin();
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        if self.depth() == 1
            && let Err(error) = self.check_references(true)
        {
            return self.rollback().and(Err(error));
        }
        self.journal.commit(&mut self.state)
    }

    fn rollback(&mut self) -> Result<()> {
        self.journal.rollback(&mut self.state)
    }

    fn depth(&self) -> usize {
        self.journal.depth()
    }
}

impl State {
    /// A table's rows, copied first if a snapshot shares them.
    fn store_mut(&mut self, table: usize) -> &mut Store {
        Arc::make_mut(&mut self.stores[table])
    }
}
