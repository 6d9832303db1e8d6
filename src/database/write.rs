//! Runs a write with its checks, as one request.
//!
//! On PostgreSQL the checks are inside the statement, which is then the only round trip. SQLite has one writer at a
//! time and no round trips, so there they are a query of their own under the write lock.

use super::{Database, Engine};
use crate::emit::{REFUSAL, Subject, Verdict, is_batched};
use crate::matcher::ddl::Dialect;
use crate::matcher::operation::{Check, Delete, Group, Insert, Measure, Rows, Update};
use crate::matcher::schema::{Action, ColumnId, Fill, Table};
use crate::matcher::{Value, atomically};
use crate::{Error, Result, Schema};

impl<E: Engine> Database<E> {
    pub(super) fn insert_rows(&mut self, schema: &Schema, insert: &Insert, verdict: &Verdict) -> Result<Vec<Value>> {
        let table = verdict.table;
        let statements = if insert.columns.is_empty() { insert.rows.len() } else { 1 };
        self.checked(schema, verdict, statements > 1 || is_batched(E::DIALECT, table, insert), |database| {
            if E::DIALECT == Dialect::Sqlite {
                let is_known =
                    |id: &ColumnId| insert.columns.contains(id) || matches!(table[*id].fill, Fill::Constant(_));
                let known: Vec<_> = (0..table.columns.len()).filter(is_known).collect();
                insert
                    .rows
                    .iter()
                    .try_for_each(|row| known.iter().try_for_each(|id| accept::<E>(table, *id, &row[*id])))?;
            }
            let mut stored = Vec::new();
            for _ in 0..statements {
                database.writer(schema).insert(insert, verdict);
                match insert.returning {
                    true => stored.append(&mut database.fetch(table.columns.iter().map(|column| column.ty))?),
                    false => drop(database.engine.execute(&mut database.statement)?),
                }
            }
            Ok(stored)
        })
    }

    pub(super) fn update_rows(&mut self, schema: &Schema, update: &Update, verdict: &Verdict) -> Result<u64> {
        self.checked(schema, verdict, false, |database| {
            for (column, value) in update.set.iter().filter(|_| E::DIALECT == Dialect::Sqlite) {
                E::accept(&verdict.table[*column], value)?;
                // As elsewhere, a NULL is at fault only if there is a row to hold it.
                if value.is_null()
                    && verdict.table.primary_key.contains(column)
                    && database.count(schema, update.table, &update.filter)? > 0
                {
                    return Err(verdict.table.needs(&verdict.table[*column]));
                }
            }
            database.writer(schema).update(update, verdict);
            database.engine.execute(&mut database.statement)
        })
    }

    pub(super) fn delete_rows(&mut self, schema: &Schema, delete: &Delete, verdict: &Verdict) -> Result<u64> {
        // SQLite does not count a row that a cascade from an earlier one has already taken.
        let cascades = || verdict.table.foreign_keys.iter().any(|key| key.on_delete == Action::Cascade);
        let is_miscounted = E::DIALECT == Dialect::Sqlite
            && cascades()
            && schema.referrers(delete.table).any(|(_, key)| key.on_delete == Action::Cascade);
        self.checked(schema, verdict, is_miscounted, |database| {
            let count = is_miscounted.then(|| database.count(schema, delete.table, &delete.filter)).transpose()?;
            database.writer(schema).delete(delete, verdict);
            database.engine.execute(&mut database.statement).map(|deleted| count.unwrap_or(deleted))
        })
    }

    fn count(&mut self, schema: &Schema, table: usize, filter: &crate::matcher::Predicate) -> Result<u64> {
        self.writer(schema).group(&Group {
            table,
            filter: filter.clone(),
            keys: Vec::new(),
            measures: vec![Measure::Rows],
        });
        Ok(self.fetch_number()?.unwrap_or(0) as u64)
    }

    /// Runs `write` between the checks that are not inside its statement.
    fn checked<T>(
        &mut self,
        schema: &Schema,
        verdict: &Verdict,
        has_steps: bool,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let is_postgres = E::DIALECT == Dialect::Postgres;
        let is_apart =
            |check: &Check| !is_postgres || check.afterwards || check.walk.as_ref().is_some_and(|walk| walk.contended);
        let run = |database: &mut Self| {
            if is_postgres {
                database.lock_walks(schema, verdict)?;
            } else {
                database.judge(schema, verdict)?;
            }
            let waiting = verdict.checks().filter(|(_, check)| check.afterwards).map(|(subject, check)| {
                let rows = database.waiting_rows(schema, verdict.table, subject, check)?;
                let now = Check { new: check.new.clone(), ..Check::refusing(check.refusal.clone()) };
                Ok((!rows.is_empty()).then(|| (Subject::New(rows), vec![now].into())))
            });
            let parts = waiting.filter_map(Result::transpose).collect::<Result<_>>()?;
            let done = write(database).map_err(|error| explain(verdict, error))?;
            database.judge(schema, &Verdict { table: verdict.table, parts }).map(|()| done)
        };
        if has_steps || verdict.checks().any(|(_, check)| is_apart(check)) { atomically(self, run) } else { run(self) }
    }

    fn judge(&mut self, schema: &Schema, verdict: &Verdict) -> Result<()> {
        if !verdict.is_needed() {
            return Ok(());
        }
        self.writer(schema).verdict_query(verdict);
        self.fetch_number()?.and_then(|position| verdict.refusal(position)).map_or(Ok(()), Err)
    }

    /// A cascade also takes the rows that are committed while it waits for a lock, which its check cannot have seen.
    /// A locked row gains no referrers, so once a pass finds nothing new to lock, the check will see them all.
    fn lock_walks(&mut self, schema: &Schema, verdict: &Verdict) -> Result<()> {
        let walks = verdict.checks().filter_map(|(subject, check)| Some((subject, check.walk.as_ref()?)));
        for (subject, walk) in walks.filter(|(_, walk)| walk.contended) {
            let mut locked = None;
            loop {
                self.writer(schema).lock_walk(verdict.table, subject, walk);
                let count = self.fetch_number()?;
                if std::mem::replace(&mut locked, count) == count {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The rows that a check will judge after the write, found before it.
    fn waiting_rows(&mut self, schema: &Schema, table: &Table, subject: &Subject, check: &Check) -> Result<Rows> {
        if let Subject::New(rows) = subject {
            return Ok(rows.clone());
        }
        let (columns, width) = (check.new.columns(), table.columns.len());
        self.writer(schema).waiting_rows(table, subject, check);
        let mut cells = Vec::new();
        for (position, cell) in self.fetch(columns.iter().map(|column| table[*column].ty))?.into_iter().enumerate() {
            let row = position / columns.len();
            cells.resize((row + 1) * width, Value::Null);
            cells[row * width + columns[position % columns.len()]] = cell;
        }
        Ok(Rows::new(cells, width).distinct_on(&columns))
    }
}

/// Refuses a new cell that the engine would store wrongly, such as a NULL in a primary key.
#[inline]
fn accept<E: Engine>(table: &Table, column: ColumnId, value: &Value) -> Result<()> {
    match value.is_null() && table.primary_key.contains(&column) {
        true => Err(table.needs(&table[column])),
        false => E::accept(&table[column], value),
    }
}

/// Turns the error that a check raised inside a statement into that check's refusal.
fn explain(verdict: &Verdict, error: Error) -> Error {
    let position =
        error.detail().cause().split_once(REFUSAL).map(|(_, rest)| rest.trim_end_matches(['"', '\'']).parse());
    match position.and_then(Result::ok).and_then(|position| verdict.refusal(position)) {
        Some(refusal) => refusal,
        None => Check::explain(verdict.checks().map(|(_, check)| check), error),
    }
}
