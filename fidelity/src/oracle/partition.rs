//! A tree and its `$not` split the visible rows, and a tree that is printed and parsed again finds the same ones.
//!
//! It needs no second implementation, so it also holds where the reference and a store share a mistake.

use tenantwall_matcher::{Filter, Json, Result};

use super::{Difference, show_rows};
use crate::Model;
use crate::model::Expected;
use crate::trace::Session;

pub(crate) fn probe(
    model: &Model,
    request: &Json,
    expected: &Expected,
    session: &mut Session,
) -> Result<Option<Difference>> {
    let ([Some(scope), Some(name), Some(tree)], Ok(_)) =
        (["scope", "table", "where"].map(|key| request.get(key)), &expected.reply)
    else {
        return Ok(None);
    };
    let table = model.schema().id(name.as_str().unwrap_or_default())?;
    session.hold(&expected.before)?;
    let mut find = |tree: Json| {
        session.rows(&Json::object([
            ("scope", scope.clone()),
            ("op", "find".into()),
            ("table", name.clone()),
            ("where", tree),
        ]))
    };
    let show = |rows: &[_]| show_rows(model.schema(), table, rows);

    let (found, printed) = (find(tree.clone())?, Filter::parse(tree.clone(), "where")?.to_string());
    let again = find(printed.parse()?)?;
    if again != found {
        return Ok(Some([("the tree as written", show(&found)), ("printed and parsed", show(&again))]));
    }
    let (all, mut both) =
        (find(Json::Object(Vec::new()))?, [found, find(Json::object([("$not", tree.clone())]))?].concat());
    crate::sort(&mut both);
    Ok((both != all).then(|| [("with no filter", show(&all)), ("the tree and its $not", show(&both))]))
}
