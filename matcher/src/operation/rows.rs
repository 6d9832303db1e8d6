//! Rows to be written, shared without copying.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use crate::Value;
use crate::schema::ColumnId;

/// Rows of equal width.
#[derive(Clone, Debug)]
pub struct Rows {
    cells: Arc<Vec<Value>>,
    width: usize,
    rows: Range<usize>,
}

impl Rows {
    /// The rows that `cells` holds one after another.
    pub fn new(cells: impl Into<Arc<Vec<Value>>>, width: usize) -> Self {
        let (cells, width) = (cells.into(), width.max(1));
        Self { rows: 0..cells.len() / width, cells, width }
    }

    /// Some of the rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            cells: self.cells.clone(),
            width: self.width,
            rows: self.rows.start + rows.start..self.rows.start + rows.end,
        }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each row.
    #[inline]
    pub fn iter(&self) -> std::slice::ChunksExact<'_, Value> {
        self.cells[self.rows.start * self.width..self.rows.end * self.width].chunks_exact(self.width)
    }

    /// One cell, if there is such a row.
    #[inline]
    pub fn cell(&self, row: usize, column: ColumnId) -> Option<&Value> {
        (row < self.len()).then(|| self.cells.get((self.rows.start + row) * self.width + column))?
    }

    /// One row for each combination of values in `columns`, which is all that a check on those columns need see.
    pub fn distinct_on(&self, columns: &[ColumnId]) -> Self {
        if self.len() == 1 {
            return self.clone();
        }
        let mut seen = foldhash::HashSet::default();
        let firsts = self.iter().filter(|row| seen.insert(Cells { row, columns }));
        Self::new(firsts.flatten().cloned().collect::<Vec<_>>(), self.width)
    }
}

/// Some cells of a row, as a key.
struct Cells<'a> {
    row: &'a [Value],
    columns: &'a [ColumnId],
}

impl Hash for Cells<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.columns.iter().for_each(|column| self.row[*column].hash(state));
    }
}

impl PartialEq for Cells<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.columns.iter().all(|column| self.row[*column] == other.row[*column])
    }
}

impl Eq for Cells<'_> {}
