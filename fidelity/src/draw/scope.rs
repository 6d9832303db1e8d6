//! Draws scopes.

use tenantwall_matcher::Json;

use super::{Dice, literal};
use crate::story::system_scope;

/// A scope of any shape for one of these tenants. Now and then it is one that must be `NO_SCOPE`.
pub fn scope(dice: &mut Dice, tenants: &[Json]) -> Json {
    match dice.below(100) {
        0..74 => {
            let mut entries = vec![("tenant", dice.pick(tenants).clone())];
            entries
                .extend(dice.chance(50).then(|| ("shared", (*dice.pick(&["write", "write", "write", "hide"])).into())));
            entries.extend(dice.chance(20).then_some(("layers", Json::Bool(true))));
            if dice.chance(25) {
                entries.push(("alsoRead", Json::List(dice.several(1, 2, |dice| dice.pick(tenants).clone()))));
            }
            Json::object(entries)
        }
        74..83 => "shared".into(),
        83..87 => "public".into(),
        87..99 => system_scope(),
        _ => literal(dice.pick(&["null", "{}", r#"{"tenant": ""}"#, r#"{"tenant": null}"#, r#"{"system": ""}"#])),
    }
}
