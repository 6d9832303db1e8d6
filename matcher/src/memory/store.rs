//! One table's rows and unique indexes. A row keeps its position until the table is compacted.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::bits::Bits;
use super::cells::{Cells, Raw};
use crate::operation::Sort;
use crate::reference::matches;
use crate::schema::{ColumnId, Table, UniqueKey};
use crate::{Result, Value};

#[derive(Clone, Debug)]
pub(super) struct Store {
    pub columns: Vec<Cells>,
    /// The positions that hold a row.
    pub live: Bits,
    /// How many positions have been used.
    pub length: usize,
    /// Positions ascend with the primary key, so that a read in its order need not sort.
    pub in_key_order: bool,
    /// The greatest id that each column has generated or stored. A rollback does not take it back.
    pub sequences: Vec<i64>,
    rows: usize,
    indexes: Vec<Index>,
}

/// The rows that a unique key constrains, found by their cells.
#[derive(Clone, Debug)]
struct Index {
    rows: HashTable<u32>,
    /// Each column, with what stands in for its NULL.
    parts: Vec<(ColumnId, Raw)>,
    hasher: RandomState,
}

type Key = SmallVec<Raw, 4>;

impl Store {
    pub fn new(table: &Table) -> Self {
        let mut columns: Vec<_> = table.columns.iter().map(|column| Cells::new(column.ty)).collect();
        let index = |key: &UniqueKey| Index {
            rows: HashTable::new(),
            parts: key.parts.iter().map(|part| (part.column, columns[part.column].intern(&part.or_else))).collect(),
            hasher: RandomState::default(),
        };
        let indexes = table.unique_keys.iter().map(index).collect();
        let sequences = vec![0; columns.len()];
        Self { columns, live: Bits::default(), length: 0, in_key_order: true, sequences, rows: 0, indexes }
    }

    pub fn row(&self, row: usize) -> Vec<Value> {
        self.columns.iter().map(|cells| cells.get(row)).collect()
    }

    /// The row that holds these values in the columns of a unique key, where `value` gives each column's.
    #[inline]
    pub fn holder<'a>(&self, key: usize, value: impl Fn(ColumnId) -> &'a Value) -> Option<usize> {
        let index = &self.indexes[key];
        let cell = |(column, or_else): &(ColumnId, Raw)| Some(self.columns[*column].find(value(*column))?.or(*or_else));
        index.find(&self.columns, &index.parts.iter().map(cell).collect::<Option<Key>>()?)
    }

    /// Adds a row at the next position, unless it takes a key that another holds.
    pub fn push(&mut self, table: &Table, values: &[Value]) -> Result<usize> {
        let row = self.length;
        self.write(row, values);
        self.occupy(table, row, values)?;
        self.length += 1;
        let by_key = |column: &ColumnId| self.columns[*column].compare(row - 1, row);
        self.in_key_order &= row == 0
            || table.primary_key.iter().map(by_key).find(|order| order.is_ne()).is_some_and(|order| order.is_lt());
        Ok(row)
    }

    /// Gives a row other values, unless they take a key that another holds.
    pub fn replace(&mut self, table: &Table, row: usize, old: &[Value], new: &[Value]) -> Result<()> {
        self.vacate(row);
        self.write(row, new);
        self.in_key_order &= table.primary_key.iter().all(|column| old[*column] == new[*column]);
        self.occupy(table, row, new).or_else(|error| {
            self.write(row, old);
            self.occupy(table, row, old).and(Err(error))
        })
    }

    /// Takes a row out. Its cells stay, so that [`Store::occupy`] can put it back.
    pub fn vacate(&mut self, row: usize) {
        self.indexes.iter_mut().for_each(|index| index.remove(&self.columns, row));
        self.live.set(row, false);
        self.rows -= 1;
    }

    /// Makes the cells at a position, which are `values`, a row.
    pub fn occupy(&mut self, table: &Table, row: usize, values: &[Value]) -> Result<()> {
        for (position, key) in table.unique_keys.iter().enumerate() {
            if matches(&key.covers, values) && !self.indexes[position].insert(&self.columns, row, key.nulls_equal) {
                self.indexes[..position].iter_mut().for_each(|index| index.remove(&self.columns, row));
                return Err(table.taken(key));
            }
        }
        self.live.set(row, true);
        self.rows += 1;
        Ok(())
    }

    #[inline]
    fn write(&mut self, row: usize, values: &[Value]) {
        for (cells, value) in self.columns.iter_mut().zip(values) {
            let raw = cells.intern(value);
            cells.set(row, raw);
        }
    }

    /// Whether deleted rows or unused dictionary entries take more room than the rows do.
    pub fn is_wasteful(&self) -> bool {
        self.columns.iter().map(Cells::entries).chain([self.length]).any(|used| used > self.rows * 2 + 1024)
    }

    /// The same rows with nothing wasted, in the order of their primary key.
    pub fn compacted(&self, table: &Table) -> Result<Self> {
        let order: Vec<_> =
            table.primary_key.iter().map(|&column| Sort { column, descending: false, by_key: true }).collect();
        let mut rows: Vec<_> = self.live.iter().collect();
        rows.sort_by(|a, b| self.compare(&order, *a, *b));
        let mut compact = Self { sequences: self.sequences.clone(), ..Self::new(table) };
        rows.into_iter().try_for_each(|row| compact.push(table, &self.row(row)).map(drop))?;
        Ok(compact)
    }

    #[inline]
    pub fn compare(&self, order: &[Sort], a: usize, b: usize) -> std::cmp::Ordering {
        Sort::compare(order, |column| self.columns[column].compare(a, b))
    }
}

#[inline]
fn key_at(parts: &[(ColumnId, Raw)], columns: &[Cells], row: usize) -> impl Iterator<Item = Raw> + Clone {
    parts.iter().map(move |(column, or_else)| columns[*column].raw(row).or(*or_else))
}

#[inline]
fn hash(hasher: &RandomState, key: impl Iterator<Item = Raw>) -> u64 {
    let mut state = hasher.build_hasher();
    key.for_each(|raw| raw.unwrap_or(i64::MIN).hash(&mut state));
    state.finish()
}

impl Index {
    #[inline]
    fn find(&self, columns: &[Cells], key: &[Raw]) -> Option<usize> {
        let holds_key = |row: &u32| key_at(&self.parts, columns, *row as usize).eq(key.iter().copied());
        self.rows.find(hash(&self.hasher, key.iter().copied()), holds_key).map(|row| *row as usize)
    }

    /// Enters a row, or returns `false` if another holds its key.
    #[inline]
    fn insert(&mut self, columns: &[Cells], row: usize, nulls_equal: bool) -> bool {
        let Self { rows, parts, hasher } = self;
        let at = |row: &u32| key_at(parts, columns, *row as usize);
        let key = key_at(parts, columns, row);
        if !nulls_equal && key.clone().any(|raw| raw.is_none()) {
            return true;
        }
        let slot =
            rows.entry(hash(hasher, key.clone()), |other| at(other).eq(key.clone()), |other| hash(hasher, at(other)));
        *slot.or_insert(row as u32).get() == row as u32
    }

    fn remove(&mut self, columns: &[Cells], row: usize) {
        let hash = hash(&self.hasher, key_at(&self.parts, columns, row));
        if let Ok(entry) = self.rows.find_entry(hash, |other| *other as usize == row) {
            entry.remove();
        }
    }
}
