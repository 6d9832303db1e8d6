//! No request changes a hidden row, and no hidden row changes a reply, not even the text of an error.

use tenantwall_matcher::schema::TableId;
use tenantwall_matcher::{Json, Result, Schema};

use super::{Difference, Step, show, show_rows};
use crate::model::{Expected, Sight, Viewer};
use crate::reference::refers;
use crate::trace::Session;
use crate::{Model, Row, Tables};

/// The rows that were hidden from a request are all still there.
pub(crate) fn judge(model: &Model, request: &Json, expected: &Expected, step: &Step) -> Option<Difference> {
    let (held, viewer) = (step.tables.as_ref()?.as_ref().ok()?, Viewer::read(request.get("scope")?)?);
    let (_, hidden) = Sight { tables: &expected.before, ..model.sight(&viewer) }.split();
    let table = (0..held.len()).find(|table| hidden[*table].iter().any(|row| !held[*table].contains(row)))?;
    let show = |rows: &Tables| show_rows(model.schema(), table, &rows[table]);
    Some([("hidden before", show(&hidden)), ("all, after", show(held))])
}

/// Sends a request to the rows that it met, and again to the same visible rows among other hidden ones.
pub(crate) fn probe(
    model: &Model,
    request: &Json,
    expected: &Expected,
    session: &mut Session,
) -> Result<Option<Difference>> {
    let Some(viewer) = request.get("scope").and_then(Viewer::read) else { return Ok(None) };
    let altered = altered(model.schema(), Sight { tables: &expected.before, ..model.sight(&viewer) });
    if expected.shows_through || altered == *expected.before {
        return Ok(None);
    }
    let mut reply_among = |tables| session.hold(tables).map(|()| show(&session.ask(request)));
    let (first, second) = (reply_among(&expected.before)?, reply_among(&altered)?);
    Ok((first != second).then_some([("with the hidden rows", first), ("with others", second)]))
}

/// Removes each hidden row that no other refers to. In those that have to stay, clears the cells that decide nothing.
pub(crate) fn altered(schema: &Schema, sight: Sight) -> Tables {
    let mut tables = sight.tables.clone();
    for table in (0..tables.len()).rev() {
        let is_needed = |row: &Row| {
            schema.referrers(table).any(|(child, key)| tables[child].iter().any(|other| refers(key, other, row)))
        };
        let kept = tables[table].iter().filter(|row| sight.sees(table, row) || is_needed(row));
        let kept =
            kept.map(|row| if sight.sees(table, row) { row.clone() } else { cleared(schema, sight, table, row) });
        tables[table] = kept.collect();
    }
    tables
}

fn cleared(schema: &Schema, sight: Sight, id: TableId, row: &Row) -> Row {
    let table = &schema[id];
    let mut decisive: Vec<_> =
        table.unique_keys.iter().flat_map(|key| key.columns().chain(key.covers.columns())).collect();
    decisive.extend(table.foreign_keys.iter().flat_map(|key| key.columns.clone()));
    decisive.extend(table.checks.iter().flat_map(|check| check.broken.columns()));
    decisive.extend(sight.rules.columns(id));
    let is_kept = |column: usize| table[column].required || decisive.contains(&column);
    row.iter()
        .enumerate()
        .map(|(column, cell)| if is_kept(column) { cell.clone() } else { Default::default() })
        .collect()
}
