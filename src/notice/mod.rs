//! Notice of changes: which tables a commit changed, and for whom.

mod announced;
mod survey;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use announced::announced;
pub(crate) use survey::survey;

use crate::TenantId;
use crate::matcher::Text;

/// Whose rows changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Audience {
    /// One tenant's.
    Tenant(TenantId),
    /// Rows that no one tenant owns: shared rows, and those of `global`, `linked` and `open` tables.
    Shared,
    /// Possibly anyone's: the wall could not see which rows the change reached, as with a script.
    Everyone,
}

/// What one transaction changed, cascades included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes(BTreeSet<(Text, Audience)>);

impl Changes {
    /// Each table with each audience, once, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Audience)> {
        self.0.iter().map(|(table, audience)| (table.as_str(), audience))
    }

    pub(crate) fn everything(schema: &crate::Schema) -> Self {
        Self(schema.tables().iter().map(|table| (table.name.clone(), Audience::Everyone)).collect())
    }

    pub(crate) fn add(&mut self, table: &Text, audience: Audience) {
        self.0.insert((table.clone(), audience));
    }
}

type Listener = Box<dyn FnMut(&Changes) -> Result<(), Box<dyn std::error::Error + Send + Sync>> + Send>;

/// The listeners, and the changes that they have yet to hear of.
#[derive(Default)]
pub(crate) struct Notices {
    listeners: Vec<Listener>,
    /// The changes made at each depth of transaction.
    pending: Vec<Changes>,
}

impl Notices {
    pub fn listen(&mut self, listener: Listener) {
        self.listeners.push(listener);
    }

    pub fn are_wanted(&self) -> bool {
        !self.listeners.is_empty()
    }

    /// Keeps changes until the transaction at `depth` commits. At depth 0 they are committed already.
    pub fn record(&mut self, depth: usize, changes: Changes) {
        if depth == 0 {
            return self.announce(&changes);
        }
        if self.pending.len() < depth {
            self.pending.resize_with(depth, Changes::default);
        }
        self.pending[depth - 1].0.extend(changes.0);
    }

    /// Ends the transactions deeper than `depth`.
    pub fn end(&mut self, depth: usize, committed: bool) {
        let ended = self.pending.split_off(depth.min(self.pending.len()));
        if committed {
            self.record(depth, Changes(ended.into_iter().flat_map(|changes| changes.0).collect()));
        }
    }

    /// The write has happened, so nothing that a listener does may make it look as if it had not.
    fn announce(&mut self, changes: &Changes) {
        for (listener, call) in self.listeners.iter_mut().enumerate().filter(|_| !changes.0.is_empty()) {
            match catch_unwind(AssertUnwindSafe(|| call(changes))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::error!(listener, %error, "a listener failed"),
                Err(_) => tracing::error!(listener, "a listener panicked"),
            }
        }
    }
}
