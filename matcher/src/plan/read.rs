//! Binds and runs a `find`.

use super::{Guard, narrowed};
use crate::operation::{ColumnList, Select, Sort};
use crate::request::{Page, Query};
use crate::schema::{ColumnId, Table, TableId};
use crate::{Code, Driver, Records, Result, Schema, Text};

/// Binds a query to its table, under a guard.
#[inline]
pub fn select(schema: &Schema, id: TableId, query: &Query, guard: &(impl Guard + ?Sized)) -> Result<Select> {
    let table = &schema[id];
    let filter = narrowed(table, &query.filter, guard)?;
    let columns = match &query.fields {
        Some(fields) => self::fields(table, fields).map_err(|error| error.at("fields"))?,
        None => (0..table.columns.len()).collect(),
    };
    if columns.is_empty() {
        return Err(Code::InvalidRequest.error("fields: the list is empty").help("leave it out to get every column"));
    }
    Ok(Select {
        table: id,
        filter,
        columns,
        order: order(table, &query.page)?,
        offset: query.page.offset,
        limit: query.page.limit,
    })
}

fn fields(table: &Table, names: &[Text]) -> Result<ColumnList> {
    let mut columns = ColumnList::new();
    for name in names {
        let column = table.id(name, Code::InvalidRequest)?;
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    Ok(columns)
}

/// The order that a page asks for, then the primary key or, failing one, every column that has an order.
#[inline]
pub(super) fn order(table: &Table, page: &Page) -> Result<smallvec::SmallVec<Sort, 2>> {
    let mut order = smallvec::SmallVec::<Sort, 2>::new();
    let mut then = |column, descending, by_key| {
        if order.iter().all(|sort| sort.column != column) {
            order.push(Sort { column, descending, by_key });
        }
    };
    for (field, descending) in &page.order {
        then(comparable(table, field).map_err(|error| error.at("orderBy"))?, *descending, false);
    }
    table.primary_key.iter().for_each(|column| then(*column, false, true));
    if table.primary_key.is_empty() {
        (0..table.columns.len())
            .filter(|id| table[*id].ty.is_comparable())
            .for_each(|column| then(column, false, false));
    }
    Ok(order)
}

/// A column whose values can be ordered and grouped.
pub(super) fn comparable(table: &Table, name: &str) -> Result<ColumnId> {
    let id = table.id(name, Code::InvalidRequest)?;
    if !table[id].ty.is_comparable() {
        let cause = format!("`{name}` is `{}`, whose values cannot be compared", table[id].declared);
        return Err(Code::InvalidRequest.error(cause));
    }
    Ok(id)
}

pub(super) fn records<D: Driver + ?Sized>(schema: &Schema, select: &Select, driver: &mut D) -> Result<Records> {
    let mut cells = Vec::with_capacity(select.columns.len());
    let mut cursor = driver.select(schema, select)?;
    while cursor.next(&mut cells)? {}
    let columns = select.columns.iter().map(|column| schema[select.table][*column].name.clone()).collect();
    Ok(Records { columns, cells })
}
