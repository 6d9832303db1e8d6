//! Inserts, upserts, updates and deletes in SQL.

use super::{Assigned, Param, Row, Slot, Verdict, Wire, Writer};
use crate::matcher::Predicate;
use crate::matcher::ddl::{Dialect, quoted};
use crate::matcher::operation::{Conflict, Delete, Insert, Update};
use crate::matcher::predicate::Relation;
use crate::matcher::schema::{ColumnId, Fill, Table, TableId, UniqueKey};

/// What on SQLite is the rowid, if another key includes it. No `ON CONFLICT` can name that key there, so an upsert
/// names the rowid, and refuses a row that holds it without the rest of the key.
pub(super) fn rowid_within(table: &Table, key: &UniqueKey) -> Option<ColumnId> {
    let &[id] = &table.primary_key[..] else { return None };
    let is_another = key.parts.len() > 1 || !key.is_plain();
    (is_another && table[id].fill == Fill::Sequence && key.columns().any(|column| column == id)).then_some(id)
}

/// Whether an insert runs as many short lists of `VALUES`, which SQLite does fastest.
///
/// Rows that may refer to one another must arrive together.
pub(crate) fn is_batched(dialect: Dialect, table: &Table, insert: &Insert) -> bool {
    let is_plain = insert.rows.len() > 1 && insert.conflict.is_none() && !insert.returning;
    dialect == Dialect::Sqlite && is_plain && table.foreign_keys.iter().all(|key| key.parent != insert.table)
}

impl Writer<'_> {
    /// With no columns to write, the statement inserts one row.
    pub fn insert(&mut self, insert: &Insert, verdict: &Verdict) {
        let table = &self.schema[insert.table];
        self.sql("INSERT").or_abort(table).sql(" INTO ").table(table, "o");
        if insert.columns.is_empty() {
            self.sql(" DEFAULT VALUES");
        } else {
            self.sql(" (").list(", ", &insert.columns, |writer, id| _ = writer.name(&table[*id].name)).sql(") ");
            let columns = insert.columns.iter().map(|id| (*id, &table[*id]));
            if is_batched(self.dialect, table, insert) {
                self.out.is_batched = true;
                self.sql("VALUES (").list(", ", columns, |writer, (id, column)| {
                    writer.param(Param::many(&insert.rows, id, column), Wire::of(column));
                });
                self.sql(")");
            } else {
                self.rows(&insert.rows, columns).either(" WHERE 1", " WHERE true").verdict_condition(verdict);
            }
            if let Some(conflict) = &insert.conflict {
                self.on_conflict(insert.table, conflict, verdict);
            }
        }
        if insert.returning {
            // SQLite's RETURNING knows the table by its name alone.
            let alias = if self.is_postgres() { "o".into() } else { quoted(&table.local_name) };
            self.sql(" RETURNING ").outputs(Row::new(table, &alias), 0..table.columns.len());
        }
    }

    /// Overrides a schema's `ON CONFLICT REPLACE`, which would destroy a hidden row.
    fn or_abort(&mut self, table: &Table) -> &mut Self {
        self.sql(if table.traits.resolves_conflicts { " OR ABORT" } else { "" })
    }

    fn on_conflict(&mut self, id: TableId, conflict: &Conflict, verdict: &Verdict) {
        let table = &self.schema[id];
        let (key, old) = (&table.unique_keys[conflict.key], Row::new(table, "o"));
        let new = Row { assigned: Assigned::From("excluded", &conflict.set), ..old };
        // With nothing to assign, a column takes its own value, so that the row is still counted and returned.
        let idle = key.columns().chain(0..table.columns.len()).find(|column| !table[*column].read_only);
        let rowid = rowid_within(table, key).filter(|_| !self.is_postgres());
        match rowid {
            Some(rowid) => self.sql(" ON CONFLICT (").name(&table[rowid].name).sql(")"),
            None => self.sql(" ON CONFLICT ").sql(&key.target),
        };
        self.sql(" DO UPDATE SET ");
        self.list(
            ", ",
            conflict.set.iter().copied().chain(idle.filter(|_| conflict.set.is_empty())),
            |writer, column| {
                writer.name(&table[column].name).sql(" = ").cell(new, column);
            },
        );
        // The verdict cannot see a row that another connection commits while this statement runs. SQLite has no such
        // rows, and would judge the later rows of a statement by what it has made of the earlier ones.
        let is_judged = !self.is_postgres() && conflict.reach.looks_into(id);
        if rowid.is_none() && (is_judged || conflict.reach.is_true() && conflict.checks.is_empty()) {
            return;
        }
        let checks: Vec<_> =
            conflict.checks.iter().enumerate().filter(|(_, check)| !check.afterwards && self.is_postgres()).collect();
        self.sql(" WHERE ").raising(|writer| {
            writer.sql("CASE WHEN ");
            match rowid {
                Some(_) => writer.sql("(").holds_key(table, conflict, "excluded").sql("1) IS NOT 1"),
                None => writer.predicate(&!conflict.reach.clone(), old),
            };
            writer.sql(" THEN ").number(verdict.checks().count().max(1) - 1);
            if !checks.is_empty() {
                writer.sql(" ELSE ").first_failure(&checks, old, new);
            }
            writer.sql(" END")
        });
    }

    pub fn update(&mut self, update: &Update, verdict: &Verdict) {
        let table = &self.schema[update.table];
        self.sql("UPDATE").or_abort(table).sql(" ").table(table, "t").sql(" SET ").list(
            ", ",
            &update.set,
            |writer, (id, value)| {
                writer.name(&table[*id].name).sql(" = ").value(&table[*id], value);
            },
        );
        self.target(update.table, &update.filter).verdict_condition(verdict);
    }

    pub fn delete(&mut self, delete: &Delete, verdict: &Verdict) {
        self.sql("DELETE FROM ")
            .table(verdict.table, "t")
            .target(delete.table, &delete.filter)
            .verdict_condition(verdict);
    }

    /// The `WHERE` of a write.
    fn target(&mut self, id: TableId, filter: &Predicate) -> &mut Self {
        self.sql(" WHERE ").chosen(id, "t", filter)
    }

    /// The condition that the row with `alias` is one of those that a write is to reach.
    pub fn chosen<H: Slot>(&mut self, id: TableId, alias: &str, filter: &Predicate<H>) -> &mut Self {
        let table = &self.schema[id];
        let (row, chosen) = (Row::new(table, alias), Row::new(table, "tenantwall_chosen"));
        if self.is_postgres()
            || table.traits.view
            || !filter.joins(&|join| join.table == id || join.kind != Relation::Parent)
        {
            return self.predicate(filter, row);
        }
        // SQLite may run a subquery after earlier rows have changed, so the rows are chosen first.
        let identity = |writer: &mut Self, row: Row| match table.traits.without_rowid {
            true => _ = writer.outputs(row, table.primary_key.iter().copied()),
            false => _ = writer.sql(row.alias).sql("._rowid_"),
        };
        identity(self.sql("("), row);
        identity(self.sql(") IN (SELECT "), chosen);
        self.matching(chosen, filter).sql(")")
    }
}
