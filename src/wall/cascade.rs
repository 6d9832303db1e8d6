//! Where a delete or a change of key would spread along foreign keys, and which rows it must not reach there.

use super::checks::Check;
use super::rule::Whose::{Open, Own, Shared};
use super::rule::{Hole, Owner, View, owner};
use crate::Code;
use crate::matcher::operation::{Hop, Walk};
use crate::matcher::predicate::Join;
use crate::matcher::schema::{Action, Change, Effect, Enforcement, Fill, ForeignKey, TableId};
use crate::matcher::{Predicate, Value};

impl View<'_> {
    /// The check on a change to rows of `table`, unless it can reach nothing that it must not.
    pub(super) fn cascade(self, table: TableId, change: Change) -> Option<Check> {
        let verb = if change == Change::Delete { "delete" } else { "change of key" };
        let (mut nodes, mut hops, mut contended) = (vec![(table, change)], Vec::new(), false);
        let mut from = 0;
        while let Some((parent, change)) = nodes.get(from).cloned() {
            for (child, key) in self.policy.schema.referrers(parent) {
                let Some(mut effect) = key.effect(&change) else { continue };
                effect.change.take_if(|_| key.enforcement == Enforcement::Off);
                if effect.change.is_none() && change == Change::Delete && key.enforcement == Enforcement::Immediate {
                    // The database refuses this itself, whoever owns the row.
                    continue;
                }
                // Only a row that is no tenant's can gain a reference from another tenant meanwhile.
                let is_common =
                    self.may_change().iter().any(|whose| *whose != Own && !self.held(parent, &[*whose]).is_false());
                contended |= is_common && effect.change.is_some();
                let forbidden = self.protected(child, key).or(self.displaced(child, key, &effect));
                let to = effect.change.filter(|_| !forbidden.is_true()).map(|change| {
                    let node = (child, change);
                    nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
                        nodes.push(node);
                        nodes.len() - 1
                    })
                });
                hops.push(Hop { from, join: Join::to_children(child, key), forbidden, to });
            }
            from += 1;
        }
        prune(&mut hops, nodes.len());
        let cause = format!(
            "this {verb} on `{}` would reach, through a foreign key, a row that the scope may not change",
            self.policy.schema[table].name
        );
        let refusal = Code::ForeignKeyViolation
            .error(cause)
            .help("remove the rows that refer to it first, under their own scope");
        (!hops.is_empty()).then(|| Check { walk: Some(Walk { hops, contended }), ..Check::refusing(refusal) })
    }

    /// The rows that the scope may not change, among those that refer by `key` to a row that it may.
    fn protected(self, table: TableId, key: &ForeignKey) -> Predicate<Hole> {
        let changeable = self.seen(table, self.may_change());
        let follows_parent = matches!(owner(self.policy, table), Owner::Parent(via) if via == *key);
        if follows_parent && !changeable.is_false() { Predicate::FALSE } else { !changeable }
    }

    /// The rows that the key's action would give to another owner, or point at a row that they may not point at.
    fn displaced(self, id: TableId, key: &ForeignKey, effect: &Effect) -> Predicate<Hole> {
        let Some(Change::Update(columns)) = &effect.change else { return Predicate::FALSE };
        let table = &self.policy.schema[id];
        let mut pinned = self.shared_when(id).map_or_default(|line| line.columns());
        match owner(self.policy, id) {
            Owner::Column(column) => pinned.push(column),
            Owner::Parent(via) if via == *key && effect.action == Action::Cascade => {}
            Owner::Parent(via) => pinned.extend(via.columns),
            Owner::Nobody => {}
        }
        // A column that two keys share would be written with no check on the other one.
        if effect.action != Action::SetNull {
            let others = table.foreign_keys.iter().filter(|other| *other != key && other.parent != key.parent);
            pinned.extend(others.flat_map(|other| other.columns.clone()));
        }
        if columns.iter().any(|column| pinned.contains(column)) {
            return Predicate::TRUE;
        }
        let is_cleared = columns.iter().any(|column| table[*column].fill == Fill::Constant(Value::Null));
        if effect.action != Action::SetDefault || is_cleared {
            return Predicate::FALSE;
        }
        let (reset, on): (Vec<_>, Vec<_>) = key.pairs().partition(|(column, _)| columns.contains(column));
        let is_default = Predicate::all(reset.into_iter().map(|(column, parent)| match &table[column].fill {
            Fill::Constant(default) => Predicate::is(parent, default.clone()),
            _ => Predicate::FALSE,
        }));
        let default_is = |owners| {
            Predicate::exists(
                Join { on: on.clone(), ..Join::to_parent(key) },
                is_default.clone().and(self.seen(key.parent, owners)),
            )
        };
        !default_is(&[Shared, Open]).or(self.held(id, &[Own, Open]).and(default_is(&[Own])))
    }
}

/// Drops the hops that lead to nothing forbidden.
fn prune(hops: &mut Vec<Hop<Hole>>, nodes: usize) {
    let mut is_risky = vec![false; nodes];
    let matters =
        |hop: &Hop<Hole>, is_risky: &[bool]| !hop.forbidden.is_false() || hop.to.is_some_and(|to| is_risky[to]);
    while let Some(hop) = hops.iter().rfind(|hop| !is_risky[hop.from] && matters(hop, &is_risky)) {
        is_risky[hop.from] = true;
    }
    hops.retain(|hop| matters(hop, &is_risky));
    hops.iter_mut().for_each(|hop| hop.to = hop.to.filter(|to| is_risky[*to]));
}
