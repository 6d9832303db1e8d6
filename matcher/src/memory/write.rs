//! Inserts, upserts, updates and deletes, with the constraints of each row.

use std::sync::Arc;

use jiff::Timestamp;

use super::Memory;
use super::checks::Transition;
use super::journal::{Doubt, Undo};
use super::references::Changed;
use super::scan::Scanner;
use super::store::Store;
use crate::operation::{Check, Delete, Insert, Update};
use crate::reference::matches;
use crate::schema::{Bounds, Change, Column, ColumnId, Fill, Table, TableId, Type};
use crate::value::Uuid;
use crate::value::time::DAY;
use crate::{Code, Predicate, Result, Schema, Value};

impl Memory {
    pub(super) fn insert_rows(&mut self, schema: &Schema, insert: &Insert) -> Result<Vec<Value>> {
        let (id, table) = (insert.table, &schema[insert.table]);
        let conflict_checks = insert.conflict.as_ref().map_or(&[][..], |conflict| &conflict.checks);
        let (mut updated, mut fresh, mut taken) = (Vec::new(), Vec::<Transition>::new(), None);
        let scanner = Scanner::new(&self.state);
        for row in insert.rows.iter().filter(|_| !insert.checks.is_empty() || insert.conflict.is_some()) {
            if let (Some(conflict), Some((holder, new))) = (&insert.conflict, self.meet(table, insert, row)) {
                let old = self.state.stores[id].row(holder);
                if scanner.holds(&conflict.reach, &old) {
                    updated.push((old, new));
                    continue;
                }
                taken = Some(&table.unique_keys[conflict.key]);
            }
            fresh.push((&[], row));
        }
        let mut waiting = self.state.check(conflict_checks, &transitions(&updated))?;
        waiting.extend(self.state.check(&insert.checks, &fresh)?);
        if let Some(key) = taken {
            return Err(table.taken(key));
        }

        let start = self.state.stores[id].length;
        self.journal.record(Undo::Grew(id, start));
        let omitted: Vec<_> = (0..table.columns.len()).filter(|column| !insert.columns.contains(column)).collect();
        let (mut row, mut stored, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for given in insert.rows.iter() {
            given.clone_into(&mut row);
            complete(table, self.journal.began, self.state.store_mut(id), &mut row, &omitted)?;
            if let Some((holder, new)) = self.meet(table, insert, &row) {
                row.clone_from(&new);
                let set = insert.conflict.iter().flat_map(|conflict| conflict.set.clone()).collect();
                changed.append(&mut self.assign(table, id, set, vec![(holder, new)])?.rows);
                // A later row may take a key that this one has given up, so it must be undone first.
                self.journal.record(Undo::Grew(id, self.state.stores[id].length));
            } else {
                self.state.store_mut(id).push(table, &row)?;
            }
            if insert.returning {
                stored.append(&mut row);
            }
        }
        self.doubt(table, id, &insert.columns, start..self.state.stores[id].length, true);

        let set = insert.conflict.iter().flat_map(|conflict| conflict.set.clone()).collect();
        let cascaded = self.cascade(schema, Changed { table: id, change: Change::Update(set), rows: changed });
        cascaded.map_err(|error| Check::explain(conflict_checks.iter().chain(&insert.checks), error))?;
        self.state.check_afterwards(&waiting).map(|()| stored)
    }

    /// The stored row that an upserted one meets, and what it would become.
    fn meet(&self, table: &Table, insert: &Insert, row: &[Value]) -> Option<(usize, Vec<Value>)> {
        let conflict = insert.conflict.as_ref()?;
        table.unique_keys[conflict.key].of(row)?;
        let store = &self.state.stores[insert.table];
        let holder = store.holder(conflict.key, |column| &row[column])?;
        Some((holder, conflict.merged(store.row(holder), row)))
    }

    pub(super) fn update_rows(&mut self, schema: &Schema, update: &Update) -> Result<u64> {
        let rows = self.matching(update.table, &update.filter);
        let transition = |row: &usize| {
            let old = self.state.stores[update.table].row(*row);
            (old.clone(), update.applied(old))
        };
        let updated: Vec<_> = rows.iter().map(transition).collect();
        let waiting = self.state.check(&update.checks, &transitions(&updated))?;
        let new_rows = rows.iter().zip(&updated).map(|(row, (_, new))| (*row, new.clone())).collect();
        let changed = self.assign(&schema[update.table], update.table, update.columns(), new_rows)?;
        self.cascade(schema, changed).map_err(|error| Check::explain(&update.checks, error))?;
        self.state.check_afterwards(&waiting).map(|()| rows.len() as u64)
    }

    pub(super) fn delete_rows(&mut self, schema: &Schema, delete: &Delete) -> Result<u64> {
        let rows = self.matching(delete.table, &delete.filter);
        if !delete.checks.is_empty() {
            let doomed: Vec<_> =
                rows.iter().map(|row| (self.state.stores[delete.table].row(*row), Vec::new())).collect();
            self.state.check(&delete.checks, &transitions(&doomed))?;
        }
        let changed = self.remove(delete.table, &rows);
        self.cascade(schema, changed).map(|()| rows.len() as u64)
    }

    fn matching(&self, table: TableId, filter: &Predicate) -> Vec<usize> {
        Scanner::new(&self.state).find(table, filter).iter().collect()
    }

    /// Gives rows new values, which differ from their old ones at most in `columns`.
    pub(super) fn assign(
        &mut self,
        table: &Table,
        id: TableId,
        columns: Vec<ColumnId>,
        new_rows: Vec<(usize, Vec<Value>)>,
    ) -> Result<Changed> {
        self.doubt(table, id, &columns, new_rows.iter().map(|(row, _)| *row), false);
        let mut rows = Vec::with_capacity(new_rows.len());
        for (row, mut new) in new_rows {
            let store = self.state.store_mut(id);
            complete(table, self.journal.began, store, &mut new, &[])?;
            let old = store.row(row);
            store.replace(table, row, &old, &new)?;
            self.journal.record(Undo::Updated(id, row, old.clone()));
            rows.push((old, new));
        }
        Ok(Changed { table: id, change: Change::Update(columns), rows })
    }

    pub(super) fn remove(&mut self, id: TableId, rows: &[usize]) -> Changed {
        let is_referred_to = self.state.schema.referrers(id).next().is_some();
        let mut removed = Vec::new();
        for row in rows {
            let store = self.state.store_mut(id);
            removed.extend(is_referred_to.then(|| (store.row(*row), Vec::new())));
            store.vacate(*row);
            self.journal.record(Undo::Deleted(id, *row));
        }
        Changed { table: id, change: Change::Delete, rows: removed }
    }

    /// Notes the references that writing `columns` of some rows may have broken: all of them, if the rows are new.
    fn doubt(
        &mut self,
        table: &Table,
        id: TableId,
        columns: &[ColumnId],
        rows: impl Iterator<Item = usize> + Clone,
        are_new: bool,
    ) {
        for (key, foreign) in table.foreign_keys.iter().enumerate() {
            if are_new || foreign.columns.iter().any(|column| columns.contains(column)) {
                self.journal.doubts.push(Doubt { table: id, key, rows: rows.clone().collect() });
            }
        }
    }

    /// Makes the stores match a schema that has gained tables, columns or constraints since it was `before`.
    pub(super) fn rebuild_tables(&mut self, before: &Schema) -> Result<()> {
        let schema = self.state.schema.clone();
        for (id, table) in
            schema.tables().iter().enumerate().filter(|(id, table)| before.tables().get(*id) != Some(table))
        {
            let mut store = Store::new(table);
            let Some(old) = self.state.stores.get(id).cloned() else {
                self.state.stores.push(Arc::new(store));
                continue;
            };
            store.sequences[..old.sequences.len()].copy_from_slice(&old.sequences);
            let added: Vec<_> = (old.columns.len()..table.columns.len()).collect();
            for row in old.live.iter() {
                let mut values = old.row(row);
                values.resize(table.columns.len(), Value::Null);
                complete(table, self.journal.began, &mut store, &mut values, &added)?;
                store.push(table, &values)?;
            }
            self.doubt(table, id, &[], 0..store.length, true);
            self.state.stores[id] = Arc::new(store);
        }
        Ok(())
    }
}

fn transitions(rows: &[(Vec<Value>, Vec<Value>)]) -> Vec<Transition<'_>> {
    rows.iter().map(|(old, new)| (&old[..], &new[..])).collect()
}

/// Fills in the `omitted` cells of a row, and refuses it if it breaks a NOT NULL or a CHECK.
fn complete(table: &Table, now: Timestamp, store: &mut Store, row: &mut [Value], omitted: &[ColumnId]) -> Result<()> {
    for &id in omitted {
        row[id] = match table[id].fill {
            Fill::Sequence => Value::Integer(store.sequences[id].saturating_add(1)),
            _ => default_of(&table[id], now),
        };
        table[id].accept(&row[id])?;
    }
    for ((column, cell), sequence) in table.columns.iter().zip(&*row).zip(&mut store.sequences) {
        match cell {
            Value::Integer(id) => *sequence = (*id).max(*sequence),
            Value::Null if column.required => return Err(table.needs(column)),
            _ => {}
        }
    }
    match table.checks.iter().find(|check| matches(&check.broken, row)) {
        Some(check) => {
            Err(Code::CheckViolation.error(format!("a row of `{}` fails the check `{}`", table.name, check.name)))
        }
        None => Ok(()),
    }
}

/// A column's default, unless that is a generated id.
pub(super) fn default_of(column: &Column, now: Timestamp) -> Value {
    match &column.fill {
        Fill::Constant(value) => value.clone(),
        Fill::Now => {
            let digits = if let Bounds::Fraction(digits) = column.bounds { digits } else { 6 };
            let step = if column.ty == Type::Date { DAY } else { 10i64.pow(6u32.saturating_sub(digits)) };
            Value::from_microseconds(column.ty, now.as_microsecond() / step * step).unwrap_or_default()
        }
        Fill::RandomUuid if column.ty == Type::Uuid => Value::Uuid(Uuid::new_v4()),
        Fill::RandomUuid => Value::Text(Uuid::new_v4().to_string().into()),
        Fill::Sequence | Fill::Unknown | Fill::Computed => Value::Null,
    }
}
