//! The rows that a write reaches along foreign keys.

use tenantwall_matcher::Schema;
use tenantwall_matcher::schema::{Action, Change, Effect, ForeignKey, TableId};

use crate::reference::{Statement, refers};
use crate::{Row, Tables};

/// A row that refers to one which is deleted or changes its key.
#[derive(Debug, PartialEq)]
pub(super) struct Reached<'a> {
    pub table: TableId,
    pub row: &'a Row,
    pub key: &'a ForeignKey,
    pub effect: Effect,
}

/// All that a statement reaches among `tables`, by every path.
pub(super) fn reach<'a>(schema: &'a Schema, tables: &'a Tables, statement: &'a Statement) -> Vec<Reached<'a>> {
    let named = statement.edits.iter().filter_map(|edit| {
        let change = if edit.new.is_some() { Change::Update(edit.changed()) } else { Change::Delete };
        Some((statement.table, edit.old.as_ref()?, change))
    });
    let (mut pending, mut reached) = (named.collect::<Vec<_>>(), Vec::new());
    while let Some((parents, parent, change)) = pending.pop() {
        for (table, key) in schema.referrers(parents) {
            let Some(effect) = key.effect(&change) else { continue };
            for row in tables[table].iter().filter(|row| refers(key, row, parent)) {
                let found = Reached { table, row, key, effect: effect.clone() };
                if !reached.contains(&found) {
                    pending.extend(effect.change.clone().map(|change| (table, row, change)));
                    reached.push(found);
                }
            }
        }
    }
    reached
}

/// Whether the outcome hangs on the order in which an engine takes rows and keys, which each engine has its own of.
///
/// That takes a row which is reached twice: as when one key would block a delete that another cascades to.
pub(super) fn is_up_to_the_engine(schema: &Schema, statement: &Statement, reached: &[Reached]) -> bool {
    let is_harmless = |one: &Reached| match (&one.effect.change, one.effect.action) {
        (Some(Change::Delete), _) => true,
        (Some(Change::Update(columns)), Action::SetNull | Action::Cascade) => columns.iter().all(|column| {
            let table = &schema[one.table];
            let keys = table.foreign_keys.iter().filter(|key| key.columns.contains(column));
            !table[*column].required
                && keys.count() == 1
                && table.unique_keys.iter().all(|key| key.columns().all(|own| own != *column))
        }),
        _ => false,
    };
    let blocks = |one: &Reached| one.effect.change.is_none();
    reached.iter().enumerate().any(|(position, one)| {
        let mut others = reached[..position].iter().filter(|other| (other.table, other.row) == (one.table, one.row));
        let is_own = one.table == statement.table;
        let is_named = is_own && statement.edits.iter().any(|edit| edit.old.as_ref() == Some(one.row));
        let moves_among_others = is_own && statement.edits.len() > 1 && statement.edits[0].new.is_some();
        others.any(|other| !(is_harmless(one) && is_harmless(other) || blocks(one) && blocks(other)))
            || is_named && !is_harmless(one) && one.effect.action != Action::NoAction
            || moves_among_others
    })
}
