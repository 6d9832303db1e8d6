//! Draws sequences of requests. The model plays each one, so that the next can aim at the rows that are there.

use tenantwall_matcher::{Json, limits};

use super::read::{Keys, read};
use super::row::Rows;
use super::{Dice, literal, scope, tree};
use crate::model::Viewer;
use crate::{Model, Row, World};

/// Up to `length` requests to a world with its rows, in the form that `tenantwall run` reads.
///
/// None is a request whose outcome the contract leaves to the engine.
pub fn requests(dice: &mut Dice, world: &World, length: usize) -> Vec<Json> {
    let Ok(mut model) = world.model() else { return Vec::new() };
    let mut requests = Vec::with_capacity(length);
    for _ in 0..length {
        if dice.is_spent() {
            break;
        }
        let request = match control(dice, &model) {
            Some(op) => Json::object([("op", op.into())]),
            None => request(dice, world, &model),
        };
        requests.extend(model.answer(&request).map(|_| request));
    }
    requests
}

fn control(dice: &mut Dice, model: &Model) -> Option<&'static str> {
    match dice.below(200) {
        0..150 if model.has_failed() => Some("rollback"),
        170..190 if model.in_transaction() => Some("commit"),
        190..198 if model.in_transaction() => Some("rollback"),
        193..199 => Some("begin"),
        199 => Some(dice.pick(&["commit", "rollback"])),
        _ => None,
    }
}

fn request(dice: &mut Dice, world: &World, model: &Model) -> Json {
    let (scope, table) = (scope(dice, &world.tenants), dice.below(world.tables.len()));
    let viewer = Viewer::read(&scope).unwrap_or(Viewer::Public);
    let rows = Rows { world, model, table, viewer: &viewer };
    let is_crowded = model.tables()[table].len() > 9;
    let mut keys = match dice.below(100) {
        50..66 if !is_crowded => vec![("op", "insert".into()), ("rows", batch(dice, |dice| rows.fresh(dice)))],
        66..75 => upsert(dice, &rows),
        75..92 => {
            let row = rows.existing(dice, table);
            vec![("op", "update".into()), ("where", target(dice, &rows, row)), ("set", rows.assignments(dice, row))]
        }
        50..66 | 92..100 => {
            let row = rows.existing(dice, table);
            vec![("op", "delete".into()), ("where", target(dice, &rows, row))]
        }
        _ => read(dice, rows.columns()),
    };
    keys.splice(..0, [("scope", scope), ("table", Json::from(&world.tables[table].name))]);
    if dice.chance(2) {
        let (key, value) = fault(dice);
        keys.retain(|(known, _)| *known != key);
        keys.push((key, value));
    }
    Json::object(keys)
}

fn batch(dice: &mut Dice, mut row: impl FnMut(&mut Dice) -> Json) -> Json {
    (0..*dice.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 0])).map(|_| row(dice)).collect()
}

fn upsert(dice: &mut Dice, rows: &Rows) -> Keys {
    let keys = rows.model.schema()[rows.table].unique_keys.iter();
    let mut key: Vec<_> = dice.any(keys).map_or(vec![0], |key| key.columns().collect());
    if *rows.viewer != Viewer::System && !dice.chance(30) {
        key.retain(|column| Some(*column) != rows.model.rules().tenant_column(rows.table));
    }
    let names = key.iter().map(|column| &rows.columns()[*column].name).collect();
    vec![("op", "upsert".into()), ("key", names), ("rows", batch(dice, |dice| rows.meeting(dice, &key)))]
}

/// The filter of a write: mostly the id of one row, so that the table does not drain.
fn target(dice: &mut Dice, rows: &Rows, row: Option<&Row>) -> Json {
    match row.filter(|_| !dice.chance(35)) {
        Some(row) => Json::object([(&*rows.columns()[0].name, row[0].to_json())]),
        None => tree(dice, rows.columns()),
    }
}

/// A key that spoils a request.
fn fault(dice: &mut Dice) -> (&'static str, Json) {
    const TREES: &[&str] = &[
        r#"{"nothing": 1}"#,
        r#"{"id": {"$regex": "a"}}"#,
        r#"{"id": {}}"#,
        r#"{"id": [1]}"#,
        r#"{"id": {"$in": [null]}}"#,
        r#"{"id": {"$gt": null}}"#,
        r#"{"id": true}"#,
        r#"{"$or": {}}"#,
        "null",
    ];
    match dice.below(6) {
        0 => ("table", "nowhere".into()),
        1 => ("filter", literal("{}")),
        2 => ("where", (0..=limits::TREE_DEPTH.most).fold(literal("{}"), |tree, _| Json::object([("$not", tree)]))),
        _ => ("where", literal(dice.pick(TREES))),
    }
}
