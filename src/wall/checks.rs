//! The writes that the wall refuses, in the order that it refuses them.
//!
//! No check may depend on a hidden row, except that a cascade learns that one refers to a visible row.

use super::rule::Whose::{Open, Others, Own, Shared};
use super::rule::{ANYONE, Hole, Owner, View, owner};
use crate::Code;
use crate::matcher::operation;
use crate::matcher::predicate::Join;
use crate::matcher::schema::{Change, ColumnId, Enforcement, Fill, ForeignKey, Table, TableId};
use crate::matcher::{Error, Predicate};

pub(super) type Check = operation::Check<Hole>;

#[derive(Debug)]
pub(super) struct Checks {
    pub insert: Vec<Check>,
    /// An update needs those whose `changed` is empty, or holds a column that it assigns.
    pub update: Vec<Check>,
    pub delete: Vec<Check>,
}

impl Checks {
    pub fn new(view: View, id: TableId) -> Self {
        let writes = Writes { view, id, table: &view.policy.schema[id], owner: owner(view.policy, id) };
        let (references, ties) = (writes.references(), writes.ties());
        let fresh = |check: &Check| Check { changed: Vec::new(), ..check.clone() };
        let (references_of_new, ties_of_new) =
            (references.iter().map(fresh).collect(), ties.iter().map(fresh).collect());
        let key_changes = (0..writes.table.columns.len()).filter_map(|column| {
            Some(Check { changed: vec![column], ..view.cascade(id, Change::Update(vec![column]))? })
        });
        // A child's owner is its parent's, so the parent must be known to be visible before the owner is judged.
        let [insert, update] = match writes.owner {
            Owner::Parent(_) => [
                vec![references_of_new, writes.creation(), ties_of_new],
                vec![writes.read_only("update"), references, writes.moves(), ties, key_changes.collect()],
            ],
            Owner::Column(_) | Owner::Nobody => [
                vec![writes.creation(), references_of_new, ties_of_new],
                vec![writes.read_only("update"), writes.moves(), references, ties, key_changes.collect()],
            ],
        };
        let delete = vec![writes.read_only("delete"), view.cascade(id, Change::Delete).into_iter().collect()];
        let active = |checks: Vec<Vec<Check>>| checks.into_iter().flatten().filter(|check| !check.is_idle()).collect();
        Self { insert: active(insert), update: active(update), delete: active(delete) }
    }
}

struct Writes<'a> {
    view: View<'a>,
    id: TableId,
    table: &'a Table,
    owner: Owner,
}

impl Writes<'_> {
    fn changeable(&self) -> Predicate<Hole> {
        self.view.held(self.id, self.view.may_change())
    }

    fn is_via(&self, key: &ForeignKey) -> bool {
        matches!(&self.owner, Owner::Parent(via) if via == key)
    }

    /// A write is never narrowed to the rows that it may change: that would report success and leave rows behind.
    fn read_only(&self, verb: &str) -> Vec<Check> {
        let refuse = |whose, rows: &str, help: &str| {
            let cause =
                format!("this {verb} on `{}` reaches {rows}, which the scope may read but not change", self.table.name);
            // The scope may name its own tenant among those that it also reads.
            let old = self.view.held(self.id, &[whose]).and(!self.changeable());
            (!self.view.may_change().contains(&whose))
                .then(|| Check { old, ..Check::refusing(Code::ReadOnlyRow.error(cause).help(help)) })
        };
        let narrow = "narrow the filter to the tenant's own rows";
        let shared = refuse(Shared, "shared rows", &format!(r#"{narrow}, or use a scope with "shared": "write""#));
        shared.into_iter().chain(refuse(Others, "another tenant's rows", narrow)).collect()
    }

    fn creation(&self) -> Vec<Check> {
        let name = &self.table.name;
        if self.view.link(self.id).is_some() {
            let cause = format!("a new row of `{name}` would be visible to no one until it is linked");
            return vec![Check::refusing(
                Code::ReadOnlyRow.error(cause).help("create it and its first link under the system scope"),
            )];
        }
        let is_stamped_own = matches!(self.owner, Owner::Column(_)) && self.view.shared_when(self.id).is_none();
        let cause =
            format!("a new row of `{name}` would be shared or another tenant's, and the scope may not create it");
        let refusal = Code::ReadOnlyRow.error(cause).help(r#"shared rows need a scope with "shared": "write""#);
        vec![Check { new: Predicate::constant(!is_stamped_own).and(!self.changeable()), ..Check::refusing(refusal) }]
    }

    /// A row keeps its owner, and stays on its side of `shared_when`.
    fn moves(&self) -> Vec<Check> {
        let name = &self.table.name;
        let stays = |changed: &[ColumnId], old, side: Predicate<Hole>, cause: &str| Check {
            changed: changed.to_vec(),
            old,
            new: !side,
            ..Check::refusing(
                Code::TenantMismatch
                    .error(format!("this update would {cause}"))
                    .help("delete the row and insert a new one"),
            )
        };
        let changed = match &self.owner {
            Owner::Column(column) => vec![*column],
            Owner::Parent(via) => via.columns.clone(),
            Owner::Nobody => return Vec::new(),
        };
        let sides = self.view.may_change().iter().map(|whose| self.view.held(self.id, &[*whose]));
        let sides: Vec<_> = sides.filter(|side| !side.is_false()).collect();
        let cause = format!("give a row of `{name}` to another owner");
        let was_on = |side: &Predicate<Hole>| Predicate::constant(sides.len() == 1).or(side.clone());
        let mut checks: Vec<_> = sides.iter().map(|side| stays(&changed, was_on(side), side.clone(), &cause)).collect();
        if let Some(line) = self.view.shared_when(self.id).filter(|line| !line.columns().is_empty()) {
            let cause = format!("carry a row of `{name}` across the line that `shared_when` draws");
            checks.extend(
                [line.with_holes(), !line.with_holes()].map(|side| stays(&line.columns(), side.clone(), side, &cause)),
            );
        }
        checks
    }

    /// A reference must point at a visible row. One to a hidden row reads exactly like one to a missing row.
    fn references(&self) -> Vec<Check> {
        let orphan = if let Owner::Parent(via) = &self.owner { Some(self.orphan(via)) } else { None };
        orphan.into_iter().chain(self.table.foreign_keys.iter().map(|key| self.reference(key))).collect()
    }

    fn orphan(&self, via: &ForeignKey) -> Check {
        let refusal = match via.columns.iter().map(|column| &self.table[*column]).find(|column| !column.required) {
            Some(column) => Code::ForeignKeyViolation
                .error(format!("a row of `{}` needs a parent in `{}`", self.table.name, column.name)),
            None => self.table.needs(&self.table[via.columns[0]]),
        };
        Check { changed: via.columns.clone(), new: !is_set(via), ..Check::refusing(refusal) }
    }

    fn reference(&self, key: &ForeignKey) -> Check {
        let (name, columns, parent) =
            (&self.table.name, self.table.names(&key.columns), &self.view.policy.schema[key.parent].name);
        let visible = self.view.seen(key.parent, ANYONE);
        if visible.is_true() && key.enforcement == Enforcement::Immediate && !self.is_via(key) {
            // Nothing there is hidden, so the database's own check is the wall's. A child's owner cannot wait for it.
            return Check { new: Predicate::FALSE, ..Check::refusing(self.dangling()) };
        }
        if key.columns.iter().any(|column| self.table[*column].fill == Fill::Computed) {
            let cause = format!("`{name}` ({columns}) is a computed reference, which the wall cannot check");
            return Check::refusing(Code::InvalidRequest.error(cause).help("write this table under the system scope"));
        }
        let new = is_set(key).and(!Predicate::exists(Join::to_parent(key), visible));
        // A new link must not vouch for its own target, so it is judged by the links that were there before.
        let afterwards = new.looks_into(self.id) && self.view.link(key.parent) != Some((self.id, key.clone()));
        let refusal = match self.view.policy.kind(key.parent) {
            Err(closed) => closed.at(format_args!("`{name}` ({columns}) refers to `{parent}`")),
            // The database's own refusal of a missing row may come first, and does not always say for which key.
            Ok(_) if afterwards => self.dangling(),
            Ok(_) => Code::ForeignKeyViolation
                .error(format!("`{name}` ({columns}) refers to a row that `{parent}` does not have")),
        };
        Check { changed: key.columns.clone(), new, afterwards, ..Check::refusing(refusal) }
    }

    fn dangling(&self) -> Error {
        Code::ForeignKeyViolation
            .error(format!("this write on `{}` would leave a reference to a row that does not exist", self.table.name))
    }

    /// A row may point at a tenant's row only if it is that tenant's too, or it would show others that the row exists.
    fn ties(&self) -> Vec<Check> {
        let is_open = !self.view.held(self.id, &[Open]).is_false();
        let may_be_shared = self.view.may_change().contains(&Shared) && !self.view.held(self.id, &[Shared]).is_false();
        let tie = |key: &ForeignKey| {
            let points_at = |whose| Predicate::exists(Join::to_parent(key), self.view.held(key.parent, &[whose]));
            let is_shared = Predicate::constant(may_be_shared).and(!self.view.held(self.id, &[Own]));
            let new = points_at(Others).and(!points_at(Own)).or(is_shared.and(points_at(Own)));
            let (name, columns) = (&self.table.name, self.table.names(&key.columns));
            let cause = format!("`{name}` ({columns}) would tie a row to that of a tenant who is not its owner");
            Check {
                changed: key.columns.clone(),
                afterwards: new.looks_into(self.id),
                new,
                ..Check::refusing(Code::TenantMismatch.error(cause))
            }
        };
        self.table.foreign_keys.iter().filter(|key| !is_open && !self.is_via(key)).map(tie).collect()
    }
}

/// A reference with a NULL in it refers to nothing.
fn is_set(key: &ForeignKey) -> Predicate<Hole> {
    Predicate::all(key.columns.iter().map(|column| !Predicate::Null(*column)))
}
