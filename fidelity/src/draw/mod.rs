//! The generators. Each column takes a few values from the corners of its type, so that filters match and keys meet.

mod dice;
mod domain;
mod read;
mod request;
pub(crate) mod row;
mod schema;
mod scope;
mod tree;

pub use dice::Dice;
pub(crate) use domain::literal;
pub use domain::{DOMAINS, Domain};
pub use request::requests;
pub use schema::{columns, schema};
pub use scope::scope;
use tenantwall_matcher::Json;
pub use tree::{object_tree, tree};

use crate::model::Viewer;
use crate::story::system_insert;
use crate::{Case, World};

/// A schema and its policy, with rows. As in an old database, some of the rows refer to another tenant's.
pub fn world(dice: &mut Dice) -> World {
    let mut world = schema(dice);
    let Ok(mut model) = world.model() else { return world };
    for id in 0..world.tables.len() {
        for _ in 0..3 + dice.below(7) {
            let row = row::Rows { world: &world, model: &model, table: id, viewer: &Viewer::System }.fresh(dice);
            let insert = system_insert(&world.tables[id].name, vec![row.clone()]);
            if model.answer(&insert).is_some_and(|expected| expected.reply.is_ok()) {
                world.tables[id].rows.push(row);
            }
        }
    }
    world
}

/// A world, and up to `length` requests to send to it.
pub fn case(dice: &mut Dice, length: usize) -> Case {
    let world = world(dice);
    Case { requests: requests(dice, &world, length), world }
}

/// One row for these columns, with no regard to keys.
pub fn loose_row(dice: &mut Dice, columns: &[crate::world::Column]) -> Json {
    Json::object(columns.iter().map(|column| (&*column.name, row::cell(dice, column))))
}
