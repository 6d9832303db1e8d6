//! Runs the checks that come with a write.

use foldhash::HashSet;

use super::State;
use super::scan::Scanner;
use crate::operation::{Check, Walk};
use crate::{Result, Value};

/// A row as it was and as the write would leave it. Whichever does not exist is empty.
pub(super) type Transition<'a> = (&'a [Value], &'a [Value]);

/// A check that waits for the write, with the new rows that it applies to.
pub(super) type Waiting<'a> = Vec<(&'a Check, Vec<&'a [Value]>)>;

impl State {
    /// Runs the checks that come before a write, and returns the others.
    pub(super) fn check<'a>(&self, checks: &'a [Check], rows: &[Transition<'a>]) -> Result<Waiting<'a>> {
        let scanner = Scanner::new(self);
        let mut waiting = Vec::new();
        for check in checks {
            let applies = |(old, new): &&Transition| {
                (check.changed.is_empty() || check.changed.iter().any(|column| old[*column] != new[*column]))
                    && scanner.holds(&check.old, old)
            };
            let rows = rows.iter().filter(applies);
            if check.afterwards {
                waiting.push((check, rows.map(|(_, new)| *new).collect()));
                continue;
            }
            let mut failing = rows.filter(|(_, new)| scanner.holds(&check.new, new)).map(|(old, _)| *old).peekable();
            if failing.peek().is_some() && check.walk.as_ref().is_none_or(|walk| self.arrives(&scanner, walk, failing))
            {
                return Err(check.refusal.clone());
            }
        }
        Ok(waiting)
    }

    /// Runs the checks that waited for the write.
    pub(super) fn check_afterwards(&self, waiting: &Waiting) -> Result<()> {
        let scanner = Scanner::new(self);
        let failed = waiting.iter().find(|(check, rows)| rows.iter().any(|row| scanner.holds(&check.new, row)));
        failed.map_or(Ok(()), |(check, _)| Err(check.refusal.clone()))
    }

    /// Whether a walk from any of these rows reaches one that is forbidden.
    fn arrives<'a>(&self, scanner: &Scanner, walk: &Walk, start: impl Iterator<Item = &'a [Value]>) -> bool {
        let mut seen = HashSet::default();
        let mut frontier = vec![(0, start.map(<[_]>::to_vec).collect::<Vec<_>>())];
        while let Some((node, rows)) = frontier.pop() {
            for hop in walk.hops.iter().filter(|hop| hop.from == node) {
                let reached = scanner.related(&hop.join, rows.iter().map(Vec::as_slice));
                let mut forbidden = reached.clone();
                scanner.narrow(hop.join.table, &hop.forbidden, &mut forbidden);
                if forbidden.count() > 0 {
                    return true;
                }
                let Some(to) = hop.to else { continue };
                let unseen = reached.iter().filter(|row| seen.insert((to, *row)));
                let next: Vec<_> = unseen.map(|row| self.stores[hop.join.table].row(row)).collect();
                frontier.extend((!next.is_empty()).then_some((to, next)));
            }
        }
        false
    }
}
