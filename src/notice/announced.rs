//! What a raw statement may have changed. The wall does not see which rows it chose, so this errs on the side of notice.

use super::{Audience, Changes};
use crate::matcher::schema::Change;
use crate::wall::Wall;
use crate::walled::{Access, Admitted};

pub(crate) fn announced(wall: &Wall, access: &Access, statement: &Admitted) -> Changes {
    let (schema, mut changes) = (wall.schema(), Changes::default());
    let (Admitted::Walled(statement), Access::Scope(scope)) = (statement, access) else {
        return if matches!(statement, Admitted::Bare(_, _, true)) { Changes::everything(schema) } else { changes };
    };
    let mut reached: Vec<(usize, Option<Change>)> = statement.plan.writes.clone();
    let mut next = 0;
    while let Some((table, change)) = reached.get(next).cloned() {
        let (own, shared) = wall.changeable(table, scope.shape);
        let audiences = [own.then(|| Audience::Tenant(scope.tenant.clone())), shared.then_some(Audience::Shared)];
        audiences.into_iter().flatten().for_each(|audience| changes.add(&schema[table].name, audience));
        for (child, key) in schema.referrers(table) {
            let spread =
                change.as_ref().and_then(|change| key.effect(change)?.change).map(|change| (child, Some(change)));
            reached.extend(spread.filter(|spread| !reached.contains(spread)));
        }
        next += 1;
    }
    changes
}
