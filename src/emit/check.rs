//! The checks on a write, as an expression that gives the position of the first one to fail.

use std::fmt::{Display, Write};

use super::write::rowid_within;
use super::{Assigned, REFUSAL, Row, Slot, Writer};
use crate::matcher::operation::{Check, Conflict, Delete, Insert, Rows, Update};
use crate::matcher::schema::{ColumnId, Table};
use crate::matcher::{Predicate, Value};
use crate::{Error, Schema};

/// Some of the rows that a write touches.
#[derive(Clone)]
pub(crate) enum Subject<'a> {
    /// Rows that are given by their values.
    New(Rows),
    /// Stored rows that match a filter, and the values that they are to get.
    Matching(&'a Predicate, &'a [(ColumnId, Value)]),
    /// Upserted rows, with the rows in reach that hold their keys.
    Meeting(&'a Rows, &'a Conflict),
    /// The other upserted rows.
    Fresh(&'a Rows, &'a Conflict),
    /// Upserted rows, with the rows out of reach that hold their keys.
    Blocked(&'a Rows, &'a Conflict),
}

/// All the checks on one write, in order, each with the rows that it applies to.
pub(crate) struct Verdict<'a> {
    pub table: &'a Table,
    pub parts: Vec<(Subject<'a>, std::borrow::Cow<'a, [Check]>)>,
}

impl<'a> Verdict<'a> {
    pub fn of_insert(schema: &'a Schema, Insert { table, rows, checks, conflict, .. }: &'a Insert) -> Self {
        let table = &schema[*table];
        let parts = match conflict {
            None if checks.is_empty() => Vec::new(),
            None => vec![(Subject::New(rows.distinct_on(&Check::new_columns(checks))), checks.into())],
            Some(conflict) => {
                let key = &table.unique_keys[conflict.key];
                let taken = (!conflict.reach.is_true() || rowid_within(table, key).is_some())
                    .then(|| Check::refusing(table.taken(key)));
                vec![
                    (Subject::Meeting(rows, conflict), conflict.checks.as_slice().into()),
                    (Subject::Fresh(rows, conflict), checks.into()),
                    (Subject::Blocked(rows, conflict), Vec::from_iter(taken).into()),
                ]
            }
        };
        Self { table, parts }
    }

    pub fn of_update(schema: &'a Schema, Update { table, filter, set, checks }: &'a Update) -> Self {
        Self { table: &schema[*table], parts: vec![(Subject::Matching(filter, set), checks.into())] }
    }

    pub fn of_delete(schema: &'a Schema, Delete { table, filter, checks }: &'a Delete) -> Self {
        Self { table: &schema[*table], parts: vec![(Subject::Matching(filter, &[]), checks.into())] }
    }

    /// Every check with its rows. Its position here is what the SQL reports.
    pub fn checks(&self) -> impl Iterator<Item = (&Subject<'a>, &Check)> {
        self.parts.iter().flat_map(|(subject, checks)| checks.iter().map(move |check| (subject, check)))
    }

    /// Whether any check comes before the write.
    pub fn is_needed(&self) -> bool {
        self.checks().any(|(_, check)| !check.afterwards)
    }

    pub fn refusal(&self, position: usize) -> Option<Error> {
        self.checks().nth(position).map(|(_, check)| check.refusal.clone())
    }
}

impl Writer<'_> {
    /// A query for the position of the first check to fail, or NULL.
    pub fn verdict_query(&mut self, verdict: &Verdict) {
        self.sql("SELECT ").verdict(verdict);
    }

    /// A condition that is true, unless a check fails and it raises. Only PostgreSQL runs this before any row.
    pub(super) fn verdict_condition(&mut self, verdict: &Verdict) -> &mut Self {
        if self.is_postgres() && verdict.is_needed() {
            self.sql(" AND ").raising(|writer| writer.verdict(verdict));
        }
        self
    }

    /// A condition that is true if `position` is NULL, and otherwise raises an error that quotes it.
    pub fn raising(&mut self, position: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        // The planner would work a constant out at once, and so raise for a row that is not there. It leaves `concat` be.
        self.either("json_extract('0', ('", "CAST(pg_catalog.concat('").sql(REFUSAL).sql("') || ");
        position(self).either(") IS NULL", " AS int) IS NULL")
    }

    fn verdict(&mut self, verdict: &Verdict) -> &mut Self {
        let mut first = 0;
        self.sql("coalesce(");
        for (subject, checks) in &verdict.parts {
            let before: Vec<_> = (first..).zip(checks.iter()).filter(|(_, check)| !check.afterwards).collect();
            first += checks.len();
            if !before.is_empty() {
                let (old, new) = subject.rows(verdict.table);
                self.sql("(SELECT min(")
                    .first_failure(&before, old, new)
                    .sql(")")
                    .subject(verdict.table, subject, checks)
                    .sql("), ");
            }
        }
        self.sql("NULL)")
    }

    /// The label of the first check that a row fails, or NULL.
    pub fn first_failure<H: Slot>(&mut self, checks: &[(impl Display, &Check<H>)], old: Row, new: Row) -> &mut Self {
        self.sql("CASE");
        for (label, check) in checks {
            self.sql(" WHEN ").applies(check, old, new).sql(" AND ");
            self.locks_parents = self.is_postgres();
            self.predicate(&check.new, new);
            self.locks_parents = false;
            if let Some(walk) = &check.walk {
                self.sql(" AND ").arrives(walk, old);
            }
            let _ = write!(self.out.text, " THEN {label}");
        }
        self.sql(" END")
    }

    fn applies<H: Slot>(&mut self, check: &Check<H>, old: Row, new: Row) -> &mut Self {
        if !check.changed.is_empty() {
            self.sql("(").list(" OR ", &check.changed, |writer, column| {
                writer.exact(old, *column).either(" IS NOT ", " IS DISTINCT FROM ").exact(new, *column);
            });
            self.sql(") AND ");
        }
        self.predicate(&check.old, old)
    }

    /// A query for the cells that a check will read after the write, in the rows that it applies to.
    pub fn waiting_rows(&mut self, table: &Table, subject: &Subject, check: &Check) {
        let (old, new) = subject.rows(table);
        self.sql("SELECT ").outputs(new, check.new.columns()).subject(table, subject, std::slice::from_ref(check));
        self.sql(" AND ").applies(check, old, new);
    }

    /// `FROM` and `WHERE` for the stored rows, as `o`.
    pub(super) fn stored(&mut self, table: &Table, subject: &Subject) -> &mut Self {
        self.subject(table, subject, &[])
    }

    /// `FROM` and `WHERE` for the rows, with the columns that `checks` read.
    fn subject(&mut self, table: &Table, subject: &Subject, checks: &[Check]) -> &mut Self {
        let (old, _) = subject.rows(table);
        let given = |writer: &mut Self, rows: &Rows, conflict: Option<&Conflict>| {
            let key = conflict.map(|conflict| &table.unique_keys[conflict.key]);
            let mut read = Check::new_columns(checks);
            read.extend(checks.iter().flat_map(|check| &check.changed));
            read.extend(key.iter().flat_map(|key| key.columns()));
            // With no column at all there would be no rows.
            let columns =
                table.columns.iter().enumerate().filter(|(id, _)| read.contains(id) || read.is_empty() && *id == 0);
            writer.sql(" FROM (").rows(rows, columns).sql(") AS n");
        };
        match subject {
            Subject::New(rows) => {
                given(self, rows, None);
                self.either(" WHERE 1", " WHERE true")
            }
            // A check that compares the old row with the new one must see the version that the update will change.
            Subject::Matching(filter, _)
                if table.traits.lockable && checks.iter().any(|check| !check.changed.is_empty()) =>
            {
                self.sql(" FROM (SELECT *").matching(old, filter).sql(" FOR NO KEY UPDATE) AS o WHERE true")
            }
            Subject::Matching(filter, _) => self.matching(old, filter),
            Subject::Meeting(rows, conflict) | Subject::Blocked(rows, conflict) => {
                given(self, rows, Some(conflict));
                let reach = conflict.reach.clone();
                let reach = if matches!(subject, Subject::Meeting(..)) { reach } else { !reach };
                self.sql(" CROSS JOIN ")
                    .table(table, "o")
                    .sql(" WHERE ")
                    .holds_key(table, conflict, "n")
                    .predicate(&reach, old)
            }
            Subject::Fresh(rows, conflict) => {
                given(self, rows, Some(conflict));
                self.sql(" WHERE NOT EXISTS (SELECT 1 FROM ")
                    .table(table, "o")
                    .sql(" WHERE ")
                    .holds_key(table, conflict, "n");
                self.predicate(&conflict.reach, old).sql(")")
            }
        }
    }

    /// The stored row `o` holds the key of the row with the alias `new`, as the index sees it. Ends with `AND`.
    pub(super) fn holds_key(&mut self, table: &Table, conflict: &Conflict, new: &str) -> &mut Self {
        let (key, old, new) = (&table.unique_keys[conflict.key], Row::new(table, "o"), Row::new(table, new));
        let was_inline = std::mem::replace(&mut self.inline, true);
        for part in &key.parts {
            let column = &table[part.column];
            let side = |writer: &mut Self, row| {
                if part.or_else.is_null() {
                    writer.cell(row, part.column);
                } else {
                    writer.sql("coalesce(").cell(row, part.column).sql(", ").value(column, &part.or_else).sql(")");
                }
            };
            if key.nulls_equal && part.or_else.is_null() {
                self.same(column, |writer| writer.cell(old, part.column), |writer| writer.cell(new, part.column));
            } else {
                self.list(" = ", [old, new], side);
            }
            self.sql(" AND ");
        }
        self.predicate(&key.covers, old).sql(" AND ");
        self.inline = was_inline;
        self
    }
}

impl Subject<'_> {
    /// The row as it was, and as the write would leave it.
    fn rows<'a>(&'a self, table: &'a Table) -> (Row<'a>, Row<'a>) {
        let old = Row::new(table, "o");
        match self {
            Self::New(_) | Self::Fresh(..) | Self::Blocked(..) => (old, Row::new(table, "n")),
            Self::Matching(_, set) => (old, Row { assigned: Assigned::Values(set), ..old }),
            Self::Meeting(_, conflict) => (old, Row { assigned: Assigned::From("n", &conflict.set), ..old }),
        }
    }
}
