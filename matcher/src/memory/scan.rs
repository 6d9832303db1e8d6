//! Finds the rows that a predicate holds of: by a unique key if it names one, or else a column at a time.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::State;
use super::bits::Bits;
use crate::predicate::{Comparison, Exists, Join, Relation};
use crate::reference::holds;
use crate::schema::{ColumnId, TableId};
use crate::{Predicate, Value};

/// Evaluates predicates while the rows stay as they are.
pub(super) struct Scanner<'a> {
    state: &'a State,
    /// For each test for a related row that no index serves, the keys of all the rows that would pass it.
    keys: RefCell<HashMap<*const Exists, HashSet<Vec<Value>>>>,
}

/// The rows that a scan found.
pub(super) enum Found {
    AtMostOne(Option<usize>),
    Many(Bits),
}

impl Found {
    /// Their positions, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (one, many) = match self {
            Self::AtMostOne(row) => (*row, None),
            Self::Many(rows) => (None, Some(rows)),
        };
        one.into_iter().chain(many.into_iter().flat_map(Bits::iter))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::AtMostOne(row) => usize::from(row.is_some()),
            Self::Many(rows) => rows.count(),
        }
    }
}

impl<'a> Scanner<'a> {
    pub fn new(state: &'a State) -> Self {
        Self { state, keys: RefCell::default() }
    }

    pub fn find(&self, table: TableId, filter: &Predicate) -> Found {
        let fixed = |column| {
            filter.conjuncts().iter().find_map(|part| match part {
                Predicate::Compare(fixed, Comparison::Eq, value) if *fixed == column => Some(value),
                _ => None,
            })
        };
        let store = &self.state.stores[table];
        if let Some(row) = self.by_key(table, fixed) {
            return Found::AtMostOne(row.filter(|row| self.holds(filter, &store.row(*row))));
        }
        let mut rows = store.live.clone();
        self.narrow(table, filter, &mut rows);
        Found::Many(rows)
    }

    /// The one row that could match, if `fixed` gives a value for each column of a unique key.
    pub fn by_key<'v>(&self, table: TableId, fixed: impl Fn(ColumnId) -> Option<&'v Value>) -> Option<Option<usize>> {
        let is_fixed = |column| fixed(column).is_some_and(|value| !value.is_null());
        let mut keys = self.state.schema[table].unique_keys.iter();
        let key = keys.position(|key| key.is_plain() && key.columns().all(is_fixed))?;
        Some(self.state.stores[table].holder(key, |column| fixed(column).unwrap_or(&Value::Null)))
    }

    /// Whether a predicate holds of a row, which need not be stored.
    pub fn holds(&self, predicate: &Predicate, row: &[Value]) -> bool {
        holds(predicate, row, &|exists, row| self.exists(exists, row))
    }

    /// The rows that `join` relates to any of `from`.
    pub fn related<'r>(&self, join: &Join, from: impl Iterator<Item = &'r [Value]>) -> Bits {
        let keys = from.map(|row| join.on.iter().map(|(own, _)| row[*own].clone()).collect::<Vec<_>>());
        let keys: HashSet<_> = keys.filter(|key| !key.iter().any(Value::is_null)).collect();
        let store = &self.state.stores[join.table];
        let mut rows = store.live.clone();
        for (position, (_, column)) in join.on.iter().enumerate() {
            store.columns[*column].keep_among(&mut rows, keys.iter().map(|key| &key[position]));
        }
        if join.on.len() > 1 {
            rows.retain(|row| keys.contains(&self.far_key(join, row)));
        }
        rows
    }

    /// Keeps those of `rows` that a predicate holds of.
    pub fn narrow(&self, table: TableId, predicate: &Predicate, rows: &mut Bits) {
        let store = &self.state.stores[table];
        // Takes from `rows` those that `part` holds of.
        let remove = |part: &Predicate, rows: &mut Bits| {
            let mut matched = rows.clone();
            self.narrow(table, part, &mut matched);
            rows.remove(&matched);
        };
        match predicate {
            Predicate::And(parts) => parts.iter().for_each(|part| self.narrow(table, part, rows)),
            Predicate::Or(parts) => {
                let mut unmatched = rows.clone();
                parts.iter().for_each(|part| remove(part, &mut unmatched));
                rows.remove(&unmatched);
            }
            Predicate::Not(inner) => remove(inner, rows),
            Predicate::Null(column) => rows.keep(&store.columns[*column].nulls),
            Predicate::Compare(column, comparison, value) => {
                store.columns[*column].keep_compared(rows, *comparison, value)
            }
            Predicate::In(column, values) => store.columns[*column].keep_among(rows, values.iter()),
            Predicate::Like(column, pattern) => store.columns[*column].keep_like(rows, pattern),
            Predicate::Exists(exists)
                if let ([(own, its)], Relation::Parent | Relation::Children) =
                    (&exists.join.on[..], exists.join.kind)
                    && rows.count() * 64 > self.state.stores[exists.join.table].length =>
            {
                let far = &self.state.stores[exists.join.table].columns[*its];
                let keys: Vec<_> =
                    self.find(exists.join.table, &exists.filter).iter().map(|row| far.get(row)).collect();
                store.columns[*own].keep_among(rows, keys.iter());
            }
            Predicate::Columns(_) | Predicate::Exists(_) => {
                let (read, mut cells) = (predicate.columns(), vec![Value::Null; store.columns.len()]);
                rows.retain(|row| {
                    read.iter().for_each(|column| cells[*column] = store.columns[*column].get(row));
                    self.holds(predicate, &cells)
                });
            }
            Predicate::Hole(never) => *never,
        }
    }

    fn exists(&self, exists: &Exists, row: &[Value]) -> bool {
        let Exists { join, filter } = exists;
        let key = || join.on.iter().map(|(own, _)| &row[*own]);
        if join.kind != Relation::SameKey && key().any(Value::is_null) {
            return false;
        }
        let fixed = |column| join.on.iter().find(|(_, its)| *its == column).map(|(own, _)| &row[*own]);
        if let Some(found) = self.by_key(join.table, fixed) {
            let Some(other) = found.map(|found| self.state.stores[join.table].row(found)) else { return false };
            return join.on.iter().all(|(own, its)| row[*own] == other[*its]) && self.holds(filter, &other);
        }
        let id = std::ptr::from_ref(exists);
        if !self.keys.borrow().contains_key(&id) {
            let keys = self.find(join.table, filter).iter().map(|found| self.far_key(join, found)).collect();
            self.keys.borrow_mut().insert(id, keys);
        }
        self.keys.borrow()[&id].contains(&key().cloned().collect::<Vec<_>>())
    }

    fn far_key(&self, join: &Join, row: usize) -> Vec<Value> {
        join.on.iter().map(|(_, its)| self.state.stores[join.table].columns[*its].get(row)).collect()
    }
}
