//! Makes edits, carries them along foreign keys, and lists every constraint that they break.

use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::{Action, Change, Enforcement, Fill, ForeignKey, Table, TableId};
use tenantwall_matcher::{Code, Error, Schema, Value};

use super::Edit;
use crate::{Row, Tables};

pub(super) fn statement(schema: &Schema, tables: &mut Tables, id: TableId, edits: &[Edit], faults: &mut Vec<Error>) {
    let loose = dangling(schema, tables, Enforcement::Immediate);
    apply(schema, tables, id, edits, faults);
    let now = dangling(schema, tables, Enforcement::Immediate);
    let count = |all: &[Dangling], one: &Dangling| all.iter().filter(|other| *other == one).count();
    faults.extend(now.iter().any(|one| count(&now, one) > count(&loose, one)).then(broken_reference));
}

fn apply(schema: &Schema, tables: &mut Tables, id: TableId, edits: &[Edit], faults: &mut Vec<Error>) {
    let (table, rows) = (&schema[id], &mut tables[id]);
    for Edit { old, new } in edits {
        if let Some(position) = rows.iter().position(|row| Some(row) == old.as_ref()) {
            rows.remove(position);
        }
        if let Some(new) = new {
            faults.extend(broken_by(table, new));
            let taken = table.unique_keys.iter().filter(|key| {
                key.of(new).is_some_and(|held| rows.iter().any(|row| key.of(row).as_ref() == Some(&held)))
            });
            faults.extend(taken.map(|key| table.taken(key)));
            rows.push(new.clone());
        }
    }
    for (child, key) in schema.referrers(id) {
        let mut reached = Vec::new();
        for edit in edits {
            let change = if edit.new.is_some() { Change::Update(edit.changed()) } else { Change::Delete };
            let (Some(parent), Some(effect)) = (&edit.old, key.effect(&change)) else { continue };
            for row in tables[child].iter().filter(|row| refers(key, row, parent)) {
                let mut new = row.clone();
                match &effect.change {
                    None => faults.extend((effect.action == Action::Restrict).then(broken_reference)),
                    Some(Change::Delete) => reached.push(Edit { old: Some(new), new: None }),
                    Some(Change::Update(columns)) => {
                        for (own, its) in key.pairs().filter(|(own, _)| columns.contains(own)) {
                            new[own] = match (effect.action, &edit.new, &schema[child][own].fill) {
                                (Action::Cascade, Some(parent), _) => parent[its].clone(),
                                (Action::SetDefault, _, Fill::Constant(default)) => default.clone(),
                                _ => Value::Null,
                            };
                        }
                        reached.push(Edit { old: Some(row.clone()), new: Some(new) });
                    }
                }
            }
        }
        if !reached.is_empty() {
            apply(schema, tables, child, &reached, faults);
        }
    }
}

/// The NOT NULLs and CHECKs that a row breaks.
pub(super) fn broken_by<'a>(table: &'a Table, row: &'a [Value]) -> impl Iterator<Item = Error> {
    let nulls = table.columns.iter().zip(row).filter(|(column, cell)| column.required && cell.is_null());
    let checks = table.checks.iter().filter(|check| matches(&check.broken, row));
    let failed = |name| Code::CheckViolation.error(format!("a row fails the check `{name}`"));
    nulls.map(|(column, _)| table.needs(column)).chain(checks.map(move |check| failed(&check.name)))
}

pub(super) fn broken_reference() -> Error {
    Code::ForeignKeyViolation.error("a row would refer to one that does not exist")
}

pub(crate) fn refers(key: &ForeignKey, row: &[Value], parent: &[Value]) -> bool {
    key.pairs().all(|(own, its)| !row[own].is_null() && row[own] == parent[its])
}

/// A reference to no row: its table, its key and its values.
type Dangling<'a> = (TableId, &'a ForeignKey, Row);

pub(crate) fn dangling<'a>(schema: &'a Schema, tables: &Tables, enforcement: Enforcement) -> Vec<Dangling<'a>> {
    let mut found = Vec::new();
    for (id, table) in schema.tables().iter().enumerate() {
        for key in table.foreign_keys.iter().filter(|key| key.enforcement == enforcement) {
            let set = tables[id].iter().filter(|row| key.columns.iter().all(|column| !row[*column].is_null()));
            let orphans = set.filter(|row| !tables[key.parent].iter().any(|parent| refers(key, row, parent)));
            found.extend(orphans.map(|row| (id, key, key.columns.iter().map(|column| row[*column].clone()).collect())));
        }
    }
    found
}
