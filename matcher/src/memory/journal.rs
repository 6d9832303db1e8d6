//! Transactions, as a log of what would undo each change.

use std::sync::Arc;

use super::State;
use crate::schema::TableId;
use crate::{Code, Result, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct Journal {
    undo: Vec<Undo>,
    /// When the outermost transaction began, which is what `now()` gives all through it.
    pub began: jiff::Timestamp,
    /// Where in the log each open transaction began.
    marks: Vec<usize>,
    /// References that may be broken, to be checked when the statement or the transaction ends.
    pub doubts: Vec<Doubt>,
    /// How many of those wait for the commit.
    pub deferred: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Undo {
    /// The table had used this many positions.
    Grew(TableId, usize),
    Deleted(TableId, usize),
    Updated(TableId, usize, Vec<Value>),
    Redefined(Box<State>),
}

/// Rows whose reference by one foreign key has not been checked.
#[derive(Clone, Debug)]
pub(super) struct Doubt {
    pub table: TableId,
    pub key: usize,
    pub rows: Vec<usize>,
}

impl Journal {
    pub fn depth(&self) -> usize {
        self.marks.len()
    }

    pub fn record(&mut self, undo: Undo) {
        self.undo.push(undo);
    }

    pub fn begin(&mut self) {
        if self.marks.is_empty() {
            self.began = jiff::Timestamp::now();
        }
        self.marks.push(self.undo.len());
    }

    fn end(&mut self) -> Result<usize> {
        self.marks.pop().ok_or_else(|| Code::InvalidRequest.error("no transaction is open"))
    }

    pub fn commit(&mut self, state: &mut State) -> Result<()> {
        self.end()?;
        self.settle(state)
    }

    pub fn rollback(&mut self, state: &mut State) -> Result<()> {
        let mark = self.end()?;
        self.doubts.truncate(self.deferred);
        for undo in self.undo.drain(mark..).rev() {
            let schema = state.schema.clone();
            match undo {
                Undo::Grew(table, length) => {
                    let store = state.store_mut(table);
                    (length..store.length).for_each(|row| store.vacate(row));
                    store.length = length;
                }
                Undo::Deleted(table, row) => {
                    let values = state.stores[table].row(row);
                    state.store_mut(table).occupy(&schema[table], row, &values)?;
                }
                Undo::Updated(table, row, old) => {
                    let values = state.stores[table].row(row);
                    state.store_mut(table).replace(&schema[table], row, &values, &old)?;
                }
                Undo::Redefined(before) => *state = *before,
            }
        }
        self.settle(state)
    }

    /// Once no transaction is open, nothing refers to a position any more, and rows may move.
    fn settle(&mut self, state: &mut State) -> Result<()> {
        if self.marks.is_empty() {
            self.undo.clear();
            self.undo.shrink_to(64);
            (self.doubts, self.deferred) = (Vec::new(), 0);
            for (store, table) in
                state.stores.iter_mut().zip(state.schema.tables()).filter(|(store, _)| store.is_wasteful())
            {
                *store = Arc::new(store.compacted(table)?);
            }
        }
        Ok(())
    }
}
