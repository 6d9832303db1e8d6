//! The plainest driver: rows in lists, read by the reference evaluator, with no index and no journal.

mod checks;
mod write;

use std::sync::Arc;

use tenantwall_matcher::operation::{Accumulator, Check, Delete, Group, Insert, Select, Sort, Update};
use tenantwall_matcher::reference::holds_in;
use tenantwall_matcher::schema::{Enforcement, Fill, TableId};
use tenantwall_matcher::{Code, Cursor, Driver, Error, Predicate, Result, Schema, Value};
pub(crate) use write::{dangling, refers};

use crate::{Row, Tables};

#[derive(Debug, Default)]
pub(crate) struct Reference {
    schema: Arc<Schema>,
    pub tables: Tables,
    savepoints: Vec<Tables>,
    /// If there is one, each write goes ahead whatever it breaks, and is noted here.
    pub record: Option<Vec<Statement>>,
}

/// One row as it was and as a write leaves it.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub old: Option<Row>,
    pub new: Option<Row>,
}

/// What one write did.
#[derive(Debug)]
pub(crate) struct Statement {
    pub table: TableId,
    /// The rows that it named, without those that a foreign key's action reached.
    pub edits: Vec<Edit>,
    /// Every constraint that it broke.
    pub faults: Vec<Error>,
    pub before: Tables,
    pub after: Tables,
}

impl Reference {
    /// A database that holds these rows, even if some refer to rows that are not among them.
    pub fn recording(schema: Arc<Schema>, tables: Tables) -> Self {
        Self { schema, tables, savepoints: Vec::new(), record: Some(Vec::new()) }
    }

    fn matching<'a>(&'a self, table: TableId, filter: &'a Predicate) -> impl Iterator<Item = &'a Row> {
        self.tables[table].iter().filter(|row| holds_in(filter, row, &self.tables))
    }

    /// Makes `edits` as one statement, under checks that each apply to some of them.
    fn write(
        &mut self,
        table: TableId,
        edits: Vec<Edit>,
        checks: &[(&Check, Vec<&Edit>)],
        mut faults: Vec<Error>,
    ) -> Result<()> {
        let before = self.tables.clone();
        checks::run(checks, false, &before, &before)?;
        write::statement(&self.schema, &mut self.tables, table, &edits, &mut faults);
        if let Some(record) = &mut self.record {
            record.push(Statement { table, edits, faults, before, after: self.tables.clone() });
            return Ok(());
        }
        if self.savepoints.is_empty() {
            faults.extend(self.broken_reference());
        }
        let done = match faults.into_iter().next() {
            Some(fault) => Err(Check::explain(checks.iter().map(|(check, _)| *check), fault)),
            None => checks::run(checks, true, &before, &self.tables),
        };
        done.inspect_err(|_| self.tables = before)
    }

    fn broken_reference(&self) -> Option<Error> {
        (!dangling(&self.schema, &self.tables, Enforcement::Deferred).is_empty()).then(write::broken_reference)
    }

    fn end(&mut self) -> Result<Tables> {
        self.savepoints.pop().ok_or_else(|| Code::InvalidRequest.error("no transaction is open"))
    }
}

/// Each check, with the edits that `applies` to.
fn under<'a>(checks: &'a [Check], edits: &'a [Edit], applies: fn(&Edit) -> bool) -> Vec<(&'a Check, Vec<&'a Edit>)> {
    checks.iter().map(|check| (check, edits.iter().filter(|edit| applies(edit)).collect())).collect()
}

impl Driver for Reference {
    fn schema(&mut self) -> Result<Arc<Schema>> {
        Ok(self.schema.clone())
    }

    /// It takes one script, which is all that a story has.
    fn execute_script(&mut self, script: &str) -> Result<()> {
        self.schema = Arc::new(Schema::from_ddl(script)?);
        self.tables = vec![Vec::new(); self.schema.tables().len()];
        Ok(())
    }

    fn select(&mut self, _: &Schema, select: &Select) -> Result<Box<dyn Cursor + '_>> {
        let mut rows: Vec<_> = self.matching(select.table, &select.filter).collect();
        rows.sort_by(|a, b| Sort::compare(&select.order, |column| a[column].compare(&b[column])));
        let page = rows.into_iter().skip(select.offset as usize).take(select.limit.unwrap_or(u64::MAX) as usize);
        let cells = |row: &Row| select.columns.iter().map(|column| row[*column].clone()).collect();
        Ok(Box::new(page.map(cells).collect::<Vec<Row>>().into_iter()))
    }

    fn group(&mut self, _: &Schema, group: &Group) -> Result<Vec<Row>> {
        let key_of = |row: &Row| -> Row {
            let keys = group.keys.iter();
            keys.map(|(column, period)| {
                period.map_or_else(|| row[*column].clone(), |period| period.first_day(&row[*column]))
            })
            .collect()
        };
        let rows: Vec<_> = self.matching(group.table, &group.filter).map(|row| (key_of(row), row)).collect();
        let mut keys: Vec<_> =
            rows.iter().map(|(key, _)| key.clone()).chain(group.keys.is_empty().then(Vec::new)).collect();
        crate::sort(&mut keys);
        keys.dedup();
        let measured = |key: Row| {
            let measures = group.measures.iter().map(|measure| {
                let mut total = Accumulator::new(*measure);
                for (_, row) in rows.iter().filter(|(own, _)| *own == key) {
                    total.add(measure.column().map_or(Value::Null, |column| row[column].clone()))?;
                }
                Ok(total.finish())
            });
            key.iter().cloned().map(Ok).chain(measures).collect()
        };
        keys.into_iter().map(measured).collect()
    }

    fn insert(&mut self, schema: &Schema, insert: &Insert) -> Result<Vec<Value>> {
        let table = &schema[insert.table];
        let is_generated =
            |column: usize| !matches!(table[column].fill, Fill::Constant(_)) && !insert.columns.contains(&column);
        if (0..table.columns.len()).any(is_generated) {
            return Err(
                Code::UnsupportedSql.error("the reference generates no values, since drivers may differ in them")
            );
        }
        let (mut edits, mut faults) = (Vec::new(), Vec::new());
        for row in insert.rows.iter() {
            // The engines judge the row that is proposed, even where it then updates another.
            faults.extend(write::broken_by(table, row));
            let met = insert.conflict.as_ref().and_then(|conflict| {
                let key = &table.unique_keys[conflict.key];
                let held = key.of(row)?;
                let old =
                    self.matching(insert.table, &conflict.reach).find(|old| key.of(old).as_ref() == Some(&held))?;
                Some(Edit { old: Some(old.clone()), new: Some(conflict.merged(old.clone(), row)) })
            });
            edits.push(met.unwrap_or_else(|| Edit { old: None, new: Some(row.to_vec()) }));
        }
        let mut checks = insert
            .conflict
            .as_ref()
            .map_or_default(|conflict| under(&conflict.checks, &edits, |edit| edit.old.is_some()));
        checks.extend(under(&insert.checks, &edits, |edit| edit.old.is_none()));
        self.write(insert.table, edits.clone(), &checks, faults)?;
        Ok(edits.into_iter().filter_map(|edit| edit.new).flatten().filter(|_| insert.returning).collect())
    }

    fn update(&mut self, _: &Schema, update: &Update) -> Result<u64> {
        let edit = |row: &Row| Edit { old: Some(row.clone()), new: Some(update.applied(row.clone())) };
        let edits: Vec<_> = self.matching(update.table, &update.filter).map(edit).collect();
        self.write(update.table, edits.clone(), &under(&update.checks, &edits, |_| true), Vec::new())?;
        Ok(edits.len() as u64)
    }

    fn delete(&mut self, _: &Schema, delete: &Delete) -> Result<u64> {
        let edit = |row: &Row| Edit { old: Some(row.clone()), new: None };
        let edits: Vec<_> = self.matching(delete.table, &delete.filter).map(edit).collect();
        self.write(delete.table, edits.clone(), &under(&delete.checks, &edits, |_| true), Vec::new())?;
        Ok(edits.len() as u64)
    }

    fn begin(&mut self) -> Result<()> {
        self.savepoints.push(self.tables.clone());
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let before = self.end()?;
        let is_final = self.savepoints.is_empty() && self.record.is_none();
        self.broken_reference().filter(|_| is_final).map_or(Ok(()), Err).inspect_err(|_| self.tables = before)
    }

    fn rollback(&mut self) -> Result<()> {
        self.end().map(|before| self.tables = before)
    }

    fn depth(&self) -> usize {
        self.savepoints.len()
    }
}

impl Edit {
    /// The columns that it gives another value. None for an insert or a delete.
    pub fn changed(&self) -> Vec<usize> {
        let cells = self.old.iter().flatten().zip(self.new.iter().flatten()).enumerate();
        cells.filter(|(_, (old, new))| old != new).map(|(column, _)| column).collect()
    }
}
