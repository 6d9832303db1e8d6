//! Selects and groups.

use indexmap::IndexMap;

use super::State;
use super::scan::Scanner;
use super::store::Store;
use crate::operation::{Accumulator, ColumnList, Granularity, Group, Measure, Select};
use crate::{Cursor, Result, Value};

/// Rows whose cells are read only when they are asked for.
pub(super) struct Selected<'a> {
    store: &'a Store,
    columns: ColumnList,
    rows: std::iter::Skip<std::vec::IntoIter<usize>>,
}

impl Cursor for Selected<'_> {
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool> {
        let Some(row) = self.rows.next() else { return Ok(false) };
        cells.extend(self.columns.iter().map(|column| self.store.columns[*column].get(row)));
        Ok(true)
    }
}

impl State {
    pub(super) fn select(&self, select: &Select) -> Selected<'_> {
        let store = &*self.stores[select.table];
        let found = Scanner::new(self).find(select.table, &select.filter);
        let end = select.offset.saturating_add(select.limit.unwrap_or(u64::MAX)) as usize;
        let key = &self.schema[select.table].primary_key;
        let is_key_order = select.order.len() == key.len()
            && select.order.iter().zip(key).all(|(sort, column)| sort.column == *column && !sort.descending);
        let mut rows = Vec::new();
        if store.in_key_order && is_key_order {
            found.iter().take(end).for_each(|row| rows.push(row));
        } else {
            let order = |a: &usize, b: &usize| store.compare(&select.order, *a, *b);
            found.iter().for_each(|row| rows.push(row));
            if end < rows.len() {
                rows.select_nth_unstable_by(end, order);
                rows.truncate(end);
            }
            rows.sort_unstable_by(order);
        }
        Selected { store, columns: select.columns.clone(), rows: rows.into_iter().skip(select.offset as usize) }
    }

    pub(super) fn group(&self, group: &Group) -> Result<Vec<Vec<Value>>> {
        let store = &self.stores[group.table];
        let found = Scanner::new(self).find(group.table, &group.filter);
        if group.keys.is_empty() && group.measures == [Measure::Rows] {
            return Ok(vec![vec![Value::Integer(found.count() as i64)]]);
        }
        let fresh = || group.measures.iter().copied().map(Accumulator::new).collect::<Vec<_>>();
        let mut groups = IndexMap::<Vec<Value>, _, foldhash::fast::RandomState>::default();
        if group.keys.is_empty() {
            groups.insert(Vec::new(), fresh());
        }
        let mut key = Vec::new();
        for row in found.iter() {
            let part = |(column, granularity): &(usize, Option<Granularity>)| match granularity {
                Some(granularity) => granularity.first_day(&store.columns[*column].get(row)),
                None => store.columns[*column].get(row),
            };
            key.clear();
            key.extend(group.keys.iter().map(part));
            let position = groups.get_index_of(&key).unwrap_or_else(|| groups.insert_full(key.clone(), fresh()).0);
            for (accumulator, measure) in groups[position].iter_mut().zip(&group.measures) {
                accumulator.add(measure.column().map_or_default(|column| store.columns[column].get(row)))?;
            }
        }
        let row = |(key, measures): (Vec<_>, Vec<_>)| {
            key.into_iter().chain(measures.into_iter().map(Accumulator::finish)).collect()
        };
        Ok(groups.into_iter().map(row).collect())
    }
}
