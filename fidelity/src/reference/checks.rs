//! Runs the checks that come with a write, as the documentation of [`Check`] describes them.

use tenantwall_matcher::operation::{Check, Walk};
use tenantwall_matcher::reference::holds_in;
use tenantwall_matcher::{Predicate, Result};

use super::Edit;
use crate::{Row, Tables};

/// Runs the checks that come `afterwards`, or else the others.
pub(super) fn run(checks: &[(&Check, Vec<&Edit>)], afterwards: bool, before: &Tables, now: &Tables) -> Result<()> {
    let holds = |predicate: &Predicate, row: &Option<Row>, tables| {
        row.as_ref().is_none_or(|row| holds_in(predicate, row, tables))
    };
    let fails = |check: &Check, edit: &Edit| {
        (check.changed.is_empty() || edit.changed().iter().any(|column| check.changed.contains(column)))
            && holds(&check.old, &edit.old, before)
            && holds(&check.new, &edit.new, now)
            && check.walk.as_ref().is_none_or(|walk| edit.old.as_ref().is_some_and(|row| arrives(walk, row, before)))
    };
    let mut due = checks.iter().filter(|(check, _)| check.afterwards == afterwards);
    due.find(|(check, edits)| edits.iter().any(|edit| fails(check, edit)))
        .map_or(Ok(()), |(check, _)| Err(check.refusal.clone()))
}

fn arrives(walk: &Walk, start: &Row, tables: &Tables) -> bool {
    let (mut seen, mut next) = (vec![(0, start)], 0);
    while let Some(&(node, row)) = seen.get(next) {
        for hop in walk.hops.iter().filter(|hop| hop.from == node) {
            let is_related =
                |other: &&Row| hop.join.on.iter().all(|(own, its)| !row[*own].is_null() && row[*own] == other[*its]);
            for other in tables[hop.join.table].iter().filter(is_related) {
                if holds_in(&hop.forbidden, other, tables) {
                    return true;
                }
                seen.extend(hop.to.map(|to| (to, other)).filter(|step| !seen.contains(step)));
            }
        }
        next += 1;
    }
    false
}
