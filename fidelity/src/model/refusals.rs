//! The contract's rules for writes, applied to what a write did on the visible rows.

use std::collections::BTreeSet;

use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::{Action, Change, Enforcement, Fill, ForeignKey, TableId};
use tenantwall_matcher::{Code, Schema, Value};

use super::reach::Reached;
use super::{Kind, Owner, Sight};
use crate::reference::Edit;

/// The refusals that one statement has earned from the wall.
pub(super) struct Refusals<'a> {
    pub schema: &'a Schema,
    pub table: TableId,
    pub before: Sight<'a>,
    pub after: Sight<'a>,
    pub codes: BTreeSet<Code>,
    /// One of them can be known before anything is written, and so must come before the database's own.
    pub come_first: bool,
    /// A reference to a missing row was left to the database. The wall may also refuse it itself.
    pub is_dangling: bool,
}

impl Refusals<'_> {
    fn refuse(&mut self, code: Code, is_known_before: bool) {
        self.codes.insert(code);
        self.come_first |= is_known_before;
    }

    /// Judges a row that the request itself names.
    pub fn edit(&mut self, edit: &Edit) {
        let (table, rules, before) = (self.table, self.before.rules, self.before);
        if edit.old.as_ref().is_some_and(|old| !before.may_change(table, old)) {
            self.refuse(Code::ReadOnlyRow, true);
        }
        let Some(new) = &edit.new else { return };
        let (owner, changed) = (before.owner(table, new), edit.changed());
        let is_written =
            |key: &ForeignKey| edit.old.is_none() || key.columns.iter().any(|column| changed.contains(column));
        // The owner of a hidden parent is hidden too.
        let has_owner = match rules.kind(table) {
            Some(Kind::Child { via }) => before.parent(via, new).is_some_and(|parent| before.sees(via.parent, parent)),
            _ => true,
        };
        let line = |row| rules.tenancy(table).is_some_and(|tenancy| matches(&tenancy.shared_when, row));
        match &edit.old {
            None if !has_owner && self.is_always_shared(table) && !before.viewer.may_write(&Owner::Shared) => {
                self.refuse(Code::ReadOnlyRow, true);
            }
            _ if !has_owner => {}
            Some(old) if before.owner(table, old) != owner || line(old) != line(new) => {
                self.refuse(Code::TenantMismatch, true)
            }
            None if matches!(rules.kind(table), Some(Kind::Linked { .. })) => self.refuse(Code::ReadOnlyRow, true),
            None if !owner.as_ref().is_some_and(|owner| before.viewer.may_write(owner)) => {
                self.refuse(Code::ReadOnlyRow, true)
            }
            _ => {}
        }
        for key in self.schema[table].foreign_keys.iter().filter(|key| is_written(key)) {
            self.reference(key, new, owner.as_ref());
        }
    }

    fn is_always_shared(&self, table: TableId) -> bool {
        match self.before.rules.kind(table) {
            Some(Kind::Child { via }) => self.is_always_shared(via.parent),
            kind => matches!(kind, Some(Kind::Linked { .. } | Kind::Global)),
        }
    }

    fn reference(&mut self, key: &ForeignKey, row: &[Value], owner: Option<&Owner>) {
        let rules = self.before.rules;
        let is_via = matches!(rules.kind(self.table), Some(Kind::Child { via }) if via == key);
        if key.columns.iter().any(|column| row[*column].is_null()) {
            if is_via {
                let may_be_null = key.columns.iter().any(|column| !self.schema[self.table][*column].required);
                self.refuse(if may_be_null { Code::ForeignKeyViolation } else { Code::NotNullViolation }, true);
            }
            return;
        }
        // A link cannot vouch for its own target. Any other reference counts as the statement leaves it.
        let is_link = matches!(rules.kind(key.parent), Some(Kind::Linked { through, via }) if (*through, via) == (self.table, key));
        let is_known_before = is_link || rules.chain(key.parent).all(|table| table != self.table);
        let sight = if is_known_before { self.before } else { self.after };
        let Some(parent) = sight.parent(key, row).filter(|parent| sight.sees(key.parent, parent)) else {
            let code = if rules.kind(key.parent).is_some() { Code::ForeignKeyViolation } else { Code::UnknownTable };
            // Where nothing is hidden, the database's own check serves, unless it waits for the commit.
            let may_hide = !matches!(rules.kind(key.parent), Some(Kind::Global | Kind::Open));
            if may_hide || is_via || key.enforcement == Enforcement::Deferred {
                self.refuse(code, is_known_before);
            } else {
                self.is_dangling = true;
            }
            return;
        };
        if !is_via && !may_tie(owner, sight.owner(key.parent, parent)) {
            self.refuse(Code::TenantMismatch, key.parent != self.table && is_known_before);
        }
    }

    /// Judges a row that a foreign key leads to.
    pub fn reached(&mut self, reached: &Reached) {
        if !self.before.may_change(reached.table, reached.row) || self.is_displaced(reached) {
            self.refuse(Code::ForeignKeyViolation, reached.effect.change.is_some());
        }
    }

    /// Whether a key's action writes what no update could without a check: a row's owner, or another reference.
    fn is_displaced(&self, Reached { table: id, row, key, effect }: &Reached) -> bool {
        let Some(Change::Update(columns)) = &effect.change else { return false };
        let (table, sight) = (&self.schema[*id], self.before);
        let writes = |others: &[usize]| others.iter().any(|column| columns.contains(column));
        let moves = match (sight.rules.kind(*id), sight.rules.tenancy(*id)) {
            (Some(Kind::Child { via }), _) => {
                writes(&via.columns) && !(via == *key && effect.action == Action::Cascade)
            }
            (_, Some(tenancy)) => writes(&[tenancy.column]) || writes(&tenancy.shared_when.columns()),
            _ => false,
        };
        let repoints = effect.action != Action::SetNull
            && table.foreign_keys.iter().any(|other| other.parent != key.parent && writes(&other.columns));
        if moves || repoints || effect.action != Action::SetDefault {
            return moves || repoints;
        }
        let mut reset = (*row).clone();
        for column in columns {
            reset[*column] =
                if let Fill::Constant(default) = &table[*column].fill { default.clone() } else { Value::Null };
        }
        let is_fit = |parent: &&Vec<Value>| {
            let owner = sight.owner(key.parent, parent);
            let is_only_read = matches!(&owner, Some(tenant @ Owner::Tenant(_)) if !sight.viewer.may_write(tenant));
            sight.sees(key.parent, parent) && !is_only_read && may_tie(sight.owner(*id, row).as_ref(), owner)
        };
        columns.iter().all(|column| !reset[*column].is_null()) && sight.parent(key, &reset).filter(is_fit).is_none()
    }
}

/// A row may point at a tenant's row only if it is that tenant's too, or anyone's.
fn may_tie(owner: Option<&Owner>, target: Option<Owner>) -> bool {
    !matches!(target, Some(Owner::Tenant(_))) || owner == target.as_ref() || owner == Some(&Owner::Open)
}
