//! Binds the rows of an `insert`.

use std::borrow::Borrow;
use std::ops::Range;

use super::{Event, Guard, is_local};
use crate::operation::{Check, Insert, Rows};
use crate::reference::matches;
use crate::schema::{Column, ColumnId, Fill, Table, TableId};
use crate::{Code, Json, Result, Schema, Value, limits};

/// Rows to be written, typed and as wide as their table.
#[derive(Debug)]
pub struct NewRows<'a> {
    pub(super) table: &'a Table,
    pub(super) id: TableId,
    /// What each row gave, and elsewhere the column's constant default or NULL.
    pub(super) cells: Vec<Value>,
    /// For each cell, whether the row gave it.
    pub(super) given: Vec<bool>,
}

impl<'a> NewRows<'a> {
    /// Types each row, which is an object. They are taken one at a time, so that they need not all exist at once.
    pub fn bind(
        schema: &'a Schema,
        id: TableId,
        rows: impl ExactSizeIterator<Item = Result<impl Borrow<Json>>>,
    ) -> Result<Self> {
        let table = &schema[id];
        let width = table.columns.len().max(1);
        limits::ROWS.check(rows.len())?;
        limits::CELLS.check(rows.len() * width)?;
        let (mut cells, mut given) = (Vec::with_capacity(rows.len() * width), vec![false; rows.len() * width]);
        let special: Vec<_> = table.columns.iter().enumerate().filter(|(_, column)| is_special(column)).collect();
        for (position, (row, given)) in rows.zip(given.chunks_exact_mut(width)).enumerate() {
            cells.resize_with(cells.len() + width, Value::default);
            let cells = &mut cells[position * width..];
            let bound = row.and_then(|row| bind_row(table, row.borrow(), cells, given)).and_then(|()| {
                special.iter().try_for_each(|(id, column)| complete(column, &mut cells[*id], &mut given[*id]))
            });
            bound.map_err(|error| error.at(format_args!("rows[{position}]")))?;
        }
        Ok(Self { table, id, cells, given })
    }

    pub(super) fn width(&self) -> usize {
        self.table.columns.len().max(1)
    }

    /// Lets the guard fill in its column. Afterwards that column counts as given only where a row named a value.
    pub(super) fn stamp(&mut self, guard: &(impl Guard + ?Sized)) -> Result<Option<ColumnId>> {
        let Some(stamp) = guard.stamp()? else { return Ok(None) };
        let width = self.width();
        for (row, given) in self.cells.chunks_exact_mut(width).zip(self.given.chunks_exact_mut(width)) {
            if !given[stamp.column] {
                row[stamp.column] = Value::Null;
            }
            given[stamp.column] = !row[stamp.column].is_null();
            row[stamp.column] = (stamp.value)(row)?;
        }
        Ok(Some(stamp.column))
    }

    /// The operations that insert these rows.
    pub fn insert(mut self, guard: &(impl Guard + ?Sized), returning: bool) -> Result<Vec<Insert>> {
        let stamped = self.stamp(guard)?;
        let mut checks = guard.checks(Event::Insert)?;
        let checked = Check::new_columns(&checks);
        let (table, width) = (self.table, self.width());
        let rows = Rows::new(std::mem::take(&mut self.cells), width);

        // A cell that is left out can be sent as its default, unless only the database knows that.
        let open: Vec<_> =
            (0..table.columns.len()).filter(|id| !is_constant(&table[*id]) && Some(*id) != stamped).collect();
        let given = |row: usize, column: &ColumnId| self.given[row * width + column];
        let runs = runs(rows.len(), |a, b| open.iter().all(|column| given(a, column) == given(b, column)));
        let runs = runs.map(|run| Ok((self.columns(run.clone(), stamped, &checked)?, rows.slice(run))));
        let runs = runs.collect::<Result<Vec<_>>>()?;

        // What the rows alone settle needs no database.
        if let Some(check) =
            checks.iter().find(|check| is_local(&check.new) && rows.iter().any(|row| matches(&check.new, row)))
        {
            return Err(check.refusal.clone());
        }
        checks.retain(|check| !is_local(&check.new));
        let insert = |(columns, rows)| Insert {
            table: self.id,
            rows,
            columns,
            checks: checks.clone(),
            conflict: None,
            returning,
        };
        Ok(runs.into_iter().map(insert).collect())
    }

    /// The columns to send for a run of rows. They include the `checked` ones, so that what is stored was checked.
    pub(super) fn columns(
        &self,
        run: Range<usize>,
        stamped: Option<ColumnId>,
        checked: &[ColumnId],
    ) -> Result<Vec<ColumnId>> {
        let mut columns = Vec::new();
        for (id, column) in self.table.columns.iter().enumerate() {
            let is_known = Some(id) == stamped || run.clone().any(|row| self.given[row * self.width() + id]);
            if !is_known && checked.contains(&id) && !is_constant(column) {
                let cause = format!(
                    "`{}` must be checked before it is stored, so it cannot be left to the database",
                    column.name
                );
                return Err(Code::InvalidRequest.error(cause).help("give it a value in each row"));
            }
            columns.extend((is_known || checked.contains(&id)).then_some(id));
        }
        Ok(columns)
    }
}

/// Splits `0..length` into runs of neighbours that are `alike`.
pub(super) fn runs(length: usize, alike: impl Fn(usize, usize) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    (1..=length)
        .filter(move |end| *end == length || !alike(end - 1, *end))
        .map(move |end| std::mem::replace(&mut start, end)..end)
}

fn is_constant(column: &Column) -> bool {
    matches!(column.fill, Fill::Constant(_))
}

fn is_special(column: &Column) -> bool {
    column.fill != Fill::default()
}

fn complete(column: &Column, cell: &mut Value, given: &mut bool) -> Result<()> {
    match &column.fill {
        Fill::Constant(default) if !*given => *cell = default.clone(),
        Fill::Sequence | Fill::Computed if cell.is_null() => *given = false,
        _ if *given => writable(column)?,
        _ => {}
    }
    Ok(())
}

pub(super) fn writable(column: &Column) -> Result<()> {
    (!column.read_only).ok_or_else(|| {
        Code::InvalidValue.error(format!("`{}` is generated by the database", column.name)).help("leave it out")
    })
}

/// Types the entries of an object into their cells.
pub(super) fn bind_row(table: &Table, row: &Json, cells: &mut [Value], given: &mut [bool]) -> Result<()> {
    let Json::Object(entries) = row else {
        return Err(Code::InvalidRequest.error(format!("expected an object of columns, found {}", row.kind())));
    };
    let mut next = 0;
    for (name, json) in entries {
        // Rows mostly list their columns in the table's order.
        let id = match table.columns[next..].iter().position(|column| column.name == *name) {
            Some(ahead) => next + ahead,
            None => table.id(name, Code::InvalidRequest)?,
        };
        if std::mem::replace(&mut given[id], true) {
            return Err(Code::InvalidRequest.error(format!("the column `{name}` is named twice")));
        }
        cells[id] = table[id].store(json)?;
        next = id + 1;
    }
    Ok(())
}
