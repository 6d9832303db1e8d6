//! Conditions under which a write is refused. A driver runs them without knowing why.

use crate::predicate::Join;
use crate::schema::ColumnId;
use crate::{Error, Predicate, Result};

/// Refuses a whole write if all of its conditions hold of any one row.
///
/// Of the checks that fail, the first in the list gives the error. Those not marked [`Check::afterwards`] run before
/// anything is written, and so before the store's own constraints.
#[derive(Clone, Debug)]
pub struct Check<H = !> {
    /// An update gives one of these columns another value. Empty for a check that applies either way.
    pub changed: Vec<ColumnId>,
    /// This holds of the row as it was. True for an insert.
    pub old: Predicate<H>,
    /// This holds of the row as the write would leave it. True for a delete.
    pub new: Predicate<H>,
    /// This walk from the row as it was arrives at a row that it must not.
    pub walk: Option<Walk<H>>,
    /// [`Check::new`] looks for related rows after the write rather than before it.
    ///
    /// If the store's own foreign key fails first, the first such check still gives the error.
    pub afterwards: bool,
    /// The error.
    pub refusal: Error,
}

/// The ways that a change to one row spreads along foreign keys, as a graph that may have cycles.
#[derive(Clone, Debug, PartialEq)]
pub struct Walk<H = !> {
    /// Its edges. Node 0 is the row that the write itself changes.
    pub hops: Vec<Hop<H>>,
    /// Another writer may be adding a row that must not be reached, so rows must be locked before they are walked.
    pub contended: bool,
}

/// One foreign key that a [`Walk`] follows.
#[derive(Clone, Debug, PartialEq)]
pub struct Hop<H = !> {
    /// The node that it leaves.
    pub from: usize,
    /// From a row there to the rows that refer to it.
    pub join: Join,
    /// Those of them that must not be reached.
    pub forbidden: Predicate<H>,
    /// The node at which the others go on, if the change spreads further.
    pub to: Option<usize>,
}

impl<H> Check<H> {
    /// A check that refuses every row, until its conditions are set.
    pub fn refusing(refusal: Error) -> Self {
        Self { changed: Vec::new(), old: Predicate::TRUE, new: Predicate::TRUE, walk: None, afterwards: false, refusal }
    }

    /// Whether no row can fail it.
    pub fn is_idle(&self) -> bool {
        self.old.is_false() || self.new.is_false()
    }

    /// Replaces each hole with what `fill` gives for it.
    pub fn fill<G>(&self, fill: &impl Fn(&H) -> Result<Predicate<G>>) -> Result<Check<G>> {
        let hop = |hop: &Hop<H>| {
            Ok(Hop { from: hop.from, join: hop.join.clone(), forbidden: hop.forbidden.fill(fill)?, to: hop.to })
        };
        let walk = |walk: &Walk<H>| {
            walk.hops.iter().map(hop).collect::<Result<_>>().map(|hops| Walk { hops, contended: walk.contended })
        };
        Ok(Check {
            changed: self.changed.clone(),
            old: self.old.fill(fill)?,
            new: self.new.fill(fill)?,
            walk: self.walk.as_ref().map(walk).transpose()?,
            afterwards: self.afterwards,
            refusal: self.refusal.clone(),
        })
    }
}

impl Check {
    /// The columns that any of `checks` reads in the new row, ascending.
    pub fn new_columns<'a>(checks: impl IntoIterator<Item = &'a Self>) -> Vec<ColumnId> {
        let mut columns: Vec<_> = checks.into_iter().flat_map(|check| check.new.columns()).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The error for a write that the store refused, so that a missing row and a forbidden one read the same.
    pub fn explain<'a>(checks: impl IntoIterator<Item = &'a Self>, error: Error) -> Error {
        let same = checks.into_iter().find(|check| check.afterwards && check.refusal.code() == error.code());
        same.map_or(error, |check| check.refusal.clone())
    }
}
