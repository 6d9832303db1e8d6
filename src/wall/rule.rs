//! The wall's rule: whose each row is, and who may see and change it.
//!
//! This is the only code that acts on a table's kind. The checks on writes, in the files beside it, ask it for
//! sets of rows and never look at a kind themselves.

use std::sync::OnceLock;

use super::checks::Checks;
use crate::matcher::Predicate;
use crate::matcher::predicate::{Join, Relation};
use crate::matcher::schema::{ColumnId, ForeignKey, TableId, Type};
use crate::policy::{Bound, Kind, Sharing};
use crate::scope::{Shape, SharedRows};
use crate::{Code, Error, Result};

/// What one shape of scope may do to one table. It holds no tenant's id, so it serves them all.
#[derive(Debug)]
pub(crate) struct Rule {
    /// The rows that exist, as far as the scope can tell.
    pub visible: Predicate<Hole>,
    pub stamp: Option<Stamp>,
    /// Reads are spared the cost of working these out.
    pub(super) checks: OnceLock<Checks>,
}

/// Stands for "this tenant column holds one of the scope's tenants".
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hole {
    pub column: ColumnId,
    pub ty: Type,
    /// The tenants that the scope also reads, rather than its own.
    pub others: bool,
}

/// How a new row gets its tenant: NULL if it matches `shared_when`, and otherwise the scope's.
#[derive(Debug)]
pub(crate) struct Stamp {
    pub column: ColumnId,
    pub shared_when: Predicate,
    /// The refusal of a row that names any other tenant.
    pub foreign: Error,
}

/// Where a row's owner is written.
#[derive(Clone, Debug)]
pub(crate) enum Owner {
    Column(ColumnId),
    Parent(ForeignKey),
    /// No tenant owns the rows of this table.
    Nobody,
}

/// Whose a row is, as a scope sees it. A hidden tenant's rows are none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whose {
    Own,
    /// A tenant's that the scope also reads.
    Others,
    Shared,
    /// Anyone's to change.
    Open,
}

use Whose::{Open, Others, Own, Shared};

pub(super) const ANYONE: &[Whose] = &[Own, Others, Shared, Open];

pub(super) fn rule(policy: &Bound, table: TableId, shape: Shape) -> Result<Rule> {
    let kind = policy.kind(table)?;
    let name = &policy.schema[table].name;
    if shape == Shape::Public && !matches!(kind, Kind::Global | Kind::Open) {
        let cause = format!("`{name}` belongs to tenants, and the public scope has none");
        return Err(Code::NoScope.error(cause).help("name a tenant in the scope"));
    }
    let stamp = match kind {
        Kind::Owned { column, shared_when, .. } => Some(Stamp {
            column: *column,
            shared_when: if shape == Shape::Shared {
                Predicate::TRUE
            } else {
                shared_when.clone().unwrap_or(Predicate::FALSE)
            },
            foreign: Code::TenantMismatch
                .error(format!("a new row of `{name}` names a tenant that is not the scope's"))
                .help(format!("leave `{}` out: the wall fills it in", policy.schema[table][*column].name)),
        }),
        _ => None,
    };
    Ok(Rule { visible: View { policy, shape }.seen(table, ANYONE), stamp, checks: OnceLock::new() })
}

pub(super) fn owner(policy: &Bound, table: TableId) -> Owner {
    match policy.kind(table) {
        Ok(Kind::Owned { column, .. }) => Owner::Column(*column),
        Ok(Kind::Child { via }) => Owner::Parent(via.clone()),
        Ok(Kind::Linked { .. } | Kind::Global | Kind::Open) | Err(_) => Owner::Nobody,
    }
}

/// The database as one shape of scope sees it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub policy: &'a Bound,
    pub shape: Shape,
}

impl View<'_> {
    /// Whose rows the scope may change, if it sees them.
    pub fn may_change(self) -> &'static [Whose] {
        match self.shape {
            Shape::Tenant { shared: SharedRows::Write, .. } => &[Own, Shared, Open],
            Shape::Tenant { .. } => &[Own, Open],
            Shape::Shared => &[Shared, Open],
            Shape::Public => &[Open],
        }
    }

    /// The rows of these owners that the scope sees.
    pub fn seen(self, table: TableId, owners: &[Whose]) -> Predicate<Hole> {
        self.rows(table, owners, true)
    }

    /// Those of the visible rows, or of the rows about to be written, that have one of these owners.
    pub fn held(self, table: TableId, owners: &[Whose]) -> Predicate<Hole> {
        self.rows(table, owners, false)
    }

    /// `narrow` adds the conditions that hide some rows of an owner whose other rows show.
    fn rows(self, table: TableId, owners: &[Whose], narrow: bool) -> Predicate<Hole> {
        let when = |whose, rows: Predicate<Hole>| if owners.contains(&whose) { rows } else { Predicate::FALSE };
        let narrowed = |by: Predicate<Hole>| if narrow || by.is_false() { by } else { Predicate::TRUE };
        match (self.policy.kind(table), self.shape) {
            (Ok(Kind::Global), _) => when(Shared, Predicate::TRUE),
            (Ok(Kind::Open), _) => when(Open, Predicate::TRUE),
            (Err(_), _) | (_, Shape::Public) => Predicate::FALSE,
            (Ok(Kind::Child { via }), _) => {
                Predicate::exists(Join::to_parent(via), self.rows(via.parent, owners, narrow))
            }
            (Ok(Kind::Linked { through, via }), _) => {
                when(Shared, narrowed(Predicate::exists(Join::to_children(*through, via), self.seen(*through, ANYONE))))
            }
            (Ok(Kind::Owned { column, .. }), Shape::Shared) => when(Shared, Predicate::Null(*column)),
            (Ok(Kind::Owned { column, sharing, shared_when }), Shape::Tenant { shared, layers, others }) => {
                let tenant = |others| {
                    Predicate::Hole(Hole { column: *column, ty: self.policy.schema[table][*column].ty, others })
                };
                let shown = match sharing {
                    _ if shared == SharedRows::Hide => Predicate::FALSE,
                    Sharing::Isolated => shared_when.as_ref().map_or(Predicate::FALSE, Predicate::with_holes),
                    Sharing::Overlay(key) if !layers => {
                        let on = key.iter().map(|column| (*column, *column)).collect();
                        !Predicate::exists(Join { table, on, kind: Relation::SameKey }, tenant(false))
                    }
                    Sharing::Shared | Sharing::Overlay(_) => Predicate::TRUE,
                };
                when(Own, tenant(false))
                    .or(when(Others, Predicate::constant(others).and(tenant(true))))
                    .or(when(Shared, Predicate::Null(*column).and(narrowed(shown))))
            }
        }
    }

    /// The table's `shared_when`, if it has one.
    pub fn shared_when(self, table: TableId) -> Option<Predicate> {
        if let Ok(Kind::Owned { shared_when, .. }) = self.policy.kind(table) { shared_when.clone() } else { None }
    }

    /// The table and the key whose references make this table's rows visible, if that is how they become so.
    pub fn link(self, table: TableId) -> Option<(TableId, ForeignKey)> {
        if let Ok(Kind::Linked { through, via }) = self.policy.kind(table) {
            Some((*through, via.clone()))
        } else {
            None
        }
    }
}
