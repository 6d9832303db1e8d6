//! Foreign keys: their actions, and the check that none is broken.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Memory;
use super::journal::Doubt;
use super::scan::Scanner;
use super::write::default_of;
use crate::predicate::Join;
use crate::schema::{Action, Change, Enforcement, ForeignKey, Table, TableId};
use crate::{Code, Error, Result, Schema, Value};

/// Rows of one table that one statement or action has changed in the same way.
pub(super) struct Changed {
    pub table: TableId,
    pub change: Change,
    /// Each row as it was and as it is. A deleted one is empty.
    pub rows: Vec<(Vec<Value>, Vec<Value>)>,
}

impl Memory {
    /// Carries a change along the foreign keys, level by level as PostgreSQL does.
    pub(super) fn cascade(&mut self, schema: &Schema, first: Changed) -> Result<()> {
        let mut queue = VecDeque::from([first]);
        while let Some(changed) = queue.pop_front() {
            for (id, table) in schema.tables().iter().enumerate() {
                for key in (0..table.foreign_keys.len()).filter(|key| table.foreign_keys[*key].parent == changed.table)
                {
                    queue.extend(self.act(schema, id, key, &changed)?);
                }
            }
        }
        Ok(())
    }

    fn act(&mut self, schema: &Schema, id: TableId, position: usize, parents: &Changed) -> Result<Option<Changed>> {
        let (table, key) = (&schema[id], &schema[id].foreign_keys[position]);
        let Some(effect) = key.effect(&parents.change) else { return Ok(None) };
        let cells =
            |row: &[Value], columns: &[usize]| columns.iter().map(|column| row[*column].clone()).collect::<Vec<_>>();
        let moved = parents
            .rows
            .iter()
            .filter(|(old, new)| new.is_empty() || key.parent_columns.iter().any(|c| old[*c] != new[*c]));
        let related =
            Scanner::new(&self.state).related(&Join::to_children(id, key), moved.clone().map(|(old, _)| &old[..]));
        let rows: Vec<_> = related.iter().collect();
        match effect.change {
            _ if rows.is_empty() => Ok(None),
            None if effect.action == Action::Restrict => Err(broken(schema, table, key)),
            // PostgreSQL looks at once, even if a cascade that is still to come would remove these rows.
            None if parents.change == Change::Delete && key.enforcement == Enforcement::Immediate => {
                Err(broken(schema, table, key))
            }
            None => {
                self.journal.doubts.push(Doubt { table: id, key: position, rows });
                Ok(None)
            }
            Some(Change::Delete) => Ok(Some(self.remove(id, &rows))),
            Some(Change::Update(columns)) => {
                let successors: HashMap<_, _> =
                    moved.map(|(old, new)| (cells(old, &key.parent_columns), new)).collect();
                let new_row = |row: &usize| {
                    let mut new = self.state.stores[id].row(*row);
                    let successor = successors[&cells(&new, &key.columns)];
                    for (column, parent) in key.pairs().filter(|(column, _)| columns.contains(column)) {
                        new[column] = match effect.action {
                            Action::Cascade => successor[parent].clone(),
                            Action::SetDefault => default_of(&table[column], self.journal.began),
                            _ => Value::Null,
                        };
                        table[column].accept(&new[column])?;
                    }
                    Ok((*row, new))
                };
                let new_rows = rows.iter().map(new_row).collect::<Result<Vec<_>>>()?;
                // A default may be the very key that has just gone.
                self.journal.doubts.push(Doubt { table: id, key: position, rows });
                self.assign(table, id, columns, new_rows).map(Some)
            }
        }
    }

    /// Refuses a reference to a missing row. A deferred key is looked at only `at_commit`.
    pub(super) fn check_references(&mut self, at_commit: bool) -> Result<()> {
        let doubts = self.journal.doubts.split_off(if at_commit { 0 } else { self.journal.deferred });
        let (schema, scanner) = (&self.state.schema, Scanner::new(&self.state));
        for doubt in doubts {
            // A rollback to a savepoint may have taken the key or the rows away.
            let Some(key) = schema.tables().get(doubt.table).and_then(|table| table.foreign_keys.get(doubt.key)) else {
                continue;
            };
            if key.enforcement == Enforcement::Deferred && !at_commit {
                self.journal.doubts.push(doubt);
                continue;
            }
            let (store, mut cells) = (&self.state.stores[doubt.table], Vec::new());
            for row in doubt.rows.into_iter().filter(|row| store.live.get(*row)) {
                cells.clear();
                cells.extend(key.columns.iter().map(|column| store.columns[*column].get(row)));
                let fixed =
                    |column| key.parent_columns.iter().position(|parent| *parent == column).map(|at| &cells[at]);
                let agrees = |parent: usize| {
                    let far = &self.state.stores[key.parent].columns;
                    key.parent_columns.iter().zip(&cells).all(|(column, cell)| far[*column].get(parent) == *cell)
                };
                if !cells.iter().any(Value::is_null) && !scanner.by_key(key.parent, fixed).flatten().is_some_and(agrees)
                {
                    return Err(broken(schema, &schema[doubt.table], key));
                }
            }
        }
        self.journal.deferred = self.journal.doubts.len();
        Ok(())
    }
}

fn broken(schema: &Schema, table: &Table, key: &ForeignKey) -> Error {
    let (columns, parent) = (table.names(&key.columns), &schema[key.parent].name);
    Code::ForeignKeyViolation
        .error(format!("`{}` ({columns}) would refer to a row that `{parent}` does not have", table.name))
}
