//! A walk along foreign keys, as a recursive query.
//!
//! Each row of that query is a row that the walk has reached: its node, and in a few slots the key columns that
//! the node's hops start from. Nodes share the slots, so the text grows no faster than the graph.

use std::collections::BTreeMap;

use super::check::Subject;
use super::{Row, Slot, Writer};
use crate::matcher::Predicate;
use crate::matcher::operation::{Hop, Walk};
use crate::matcher::schema::{ColumnId, Table};

/// The node of a row that must not be reached.
const FORBIDDEN: &str = "-1";

struct Keys<'a> {
    /// The declared type of each slot, since PostgreSQL gives a column one type.
    types: Vec<&'a str>,
    /// The column that each node keeps in each slot.
    columns: BTreeMap<usize, Vec<Option<ColumnId>>>,
}

impl<'a> Keys<'a> {
    fn new<H: Slot>(walk: &Walk<H>, table_of: impl Fn(usize) -> &'a Table) -> Self {
        let mut slots = Self { types: Vec::new(), columns: BTreeMap::new() };
        for (hop, (column, _)) in walk.hops.iter().flat_map(|hop| hop.join.on.iter().map(move |pair| (hop, pair))) {
            let (ty, kept) =
                (table_of(hop.from)[*column].declared.as_str(), slots.columns.entry(hop.from).or_default());
            kept.resize(slots.types.len(), None);
            match (0..kept.len()).find(|slot| slots.types[*slot] == ty && kept[*slot].is_none()) {
                _ if kept.contains(&Some(*column)) => {}
                Some(free) => kept[free] = Some(*column),
                None => {
                    slots.types.push(ty);
                    kept.push(Some(*column));
                }
            }
        }
        slots
    }

    fn column(&self, node: Option<usize>, slot: usize) -> Option<ColumnId> {
        *self.columns.get(&node?)?.get(slot)?
    }
}

impl Writer<'_> {
    /// Whether a walk from this row reaches one that is forbidden.
    pub(super) fn arrives<H: Slot>(&mut self, walk: &Walk<H>, start: Row) -> &mut Self {
        if walk.hops.iter().all(|hop| hop.to.is_none()) {
            let reached = walk.hops.iter().map(|hop| Predicate::exists(hop.join.clone(), hop.forbidden.clone()));
            return self.predicate(&Predicate::any(reached), start);
        }
        self.sql("EXISTS (")
            .reached(walk, start, None)
            .sql(" SELECT 1 FROM tenantwall_walk WHERE node = ")
            .sql(FORBIDDEN)
            .sql(")")
    }

    /// A statement that locks every row which a walk from the subject's rows goes on from, and counts them.
    pub fn lock_walk(&mut self, table: &Table, subject: &Subject, walk: &Walk) {
        self.reached(walk, Row::new(table, "o"), Some(subject))
            .sql(" SELECT count(*) FROM tenantwall_walk WHERE node >= 0");
    }

    /// The `WITH` clause. It starts at the row `start`, or else at all the rows of `locked`.
    fn reached<H: Slot>(&mut self, walk: &Walk<H>, start: Row, locked: Option<&Subject>) -> &mut Self {
        let schema = self.schema;
        let entered = |node| walk.hops.iter().find(|hop| hop.to == Some(node)).filter(|_| node != 0);
        let table_of = |node| entered(node).map_or(start.table, |hop| &schema[hop.join.table]);
        let slots = Keys::new(walk, table_of);
        let lock = |table: &Table| if locked.is_some() && table.traits.lockable { " FOR UPDATE" } else { "" };

        self.sql("WITH RECURSIVE tenantwall_walk(node");
        (0..slots.types.len()).for_each(|slot| _ = self.sql(", k").number(slot));
        // PostgreSQL takes no lock in an arm of a union, but does in a subquery there.
        self.sql(") AS (").either("", "SELECT * FROM (").sql("SELECT 0").keys(&slots, Some(0), start);
        if let Some(subject) = locked {
            let lock = lock(start.table);
            self.stored(start.table, subject).sql(lock).sql(if lock.is_empty() { "" } else { " OF o" });
        }
        // PostgreSQL lets the query name itself once, and SQLite not at all in a subquery.
        self.either(" UNION ", ") AS start UNION SELECT step.* FROM tenantwall_walk AS w, LATERAL (");
        let hops = walk.hops.iter().filter(|hop| locked.is_none() || hop.to.is_some());
        let is_empty = hops.clone().next().is_none();
        self.list(if self.is_postgres() { " UNION ALL " } else { " UNION " }, hops, |writer, hop| {
            let lock = lock(&schema[hop.join.table]);
            writer.sql(if lock.is_empty() { "" } else { "SELECT * FROM (" }).hop(&slots, hop, table_of(hop.from));
            writer.sql(lock).sql(if lock.is_empty() { "" } else { ") AS locked" });
        });
        self.sql(if is_empty { "SELECT w.* WHERE false" } else { "" }).either(")", ") AS step)")
    }

    fn hop<H: Slot>(&mut self, slots: &Keys, hop: &Hop<H>, parent: &Table) {
        let alias = self.alias();
        let row = Row::new(&self.schema[hop.join.table], &alias);
        self.sql("SELECT CASE WHEN ").predicate(&hop.forbidden, row).sql(" THEN ").sql(FORBIDDEN).sql(" ELSE ");
        match hop.to {
            Some(node) => self.number(node),
            None => self.sql("-2"),
        };
        self.sql(" END")
            .keys(slots, hop.to, row)
            .either(" FROM tenantwall_walk AS w CROSS JOIN ", " FROM ")
            .table(row.table, &alias);
        self.sql(" WHERE w.node = ").number(hop.from);
        for (own, its) in &hop.join.on {
            let slot = (0..slots.types.len()).find(|slot| slots.column(Some(hop.from), *slot) == Some(*own));
            self.sql(" AND ").cell(row, *its).sql(" = w.k").number(slot.unwrap_or_default());
            // A slot has lost the collation of the parent's key. Reaching too many rows errs on the safe side.
            self.sql(if parent[*own].loose && !self.is_postgres() { " COLLATE NOCASE" } else { "" });
        }
    }

    fn keys(&mut self, slots: &Keys, node: Option<usize>, row: Row) -> &mut Self {
        for (slot, ty) in slots.types.iter().enumerate() {
            self.either(", ", ", CAST(");
            match slots.column(node, slot) {
                Some(column) => self.cell(row, column),
                None => self.sql("NULL"),
            };
            if self.is_postgres() {
                self.sql(" AS ").sql(ty).sql(")");
            }
        }
        self
    }
}
