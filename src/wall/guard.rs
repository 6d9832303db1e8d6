//! Applies a rule to a where-tree request, by filling its holes with one scope's tenants.

use super::Wall;
use super::checks::Checks;
use super::rule::{Hole, Rule, View};
use crate::matcher::operation::Check;
use crate::matcher::plan::{Event, Guard, Stamp};
use crate::matcher::reference::matches;
use crate::matcher::schema::TableId;
use crate::matcher::{Predicate, Value};
use crate::scope::Shape;
use crate::{Result, Scope};

pub(crate) struct ScopeGuard<'a> {
    wall: &'a Wall,
    table: TableId,
    rule: &'a Rule,
    scope: &'a Scope,
}

impl<'a> ScopeGuard<'a> {
    #[inline]
    pub fn new(wall: &'a Wall, table: TableId, scope: &'a Scope) -> Result<Self> {
        Ok(Self { wall, table, rule: wall.rule(table, scope.shape)?, scope })
    }

    #[inline]
    fn fill(&self, hole: &Hole) -> Result<Predicate> {
        if !hole.others {
            return Ok(Predicate::is(hole.column, self.scope.tenant.read_as(hole.ty)?));
        }
        let tenants = self.scope.others.iter().map(|tenant| tenant.read_as(hole.ty));
        Ok(Predicate::one_of(hole.column, tenants.collect::<Result<_>>()?))
    }
}

impl Wall {
    /// The checks on one kind of write.
    pub fn checks(&self, table: TableId, shape: Shape, event: Event<'_>) -> Result<Vec<Check<Hole>>> {
        let checks =
            self.rule(table, shape)?.checks.get_or_init(|| Checks::new(View { policy: &self.policy, shape }, table));
        Ok(match event {
            Event::Insert => checks.insert.clone(),
            Event::Delete => checks.delete.clone(),
            Event::Update(assigned) => {
                let applied = |check: &Check<Hole>| {
                    let changed: Vec<_> =
                        check.changed.iter().copied().filter(|column| assigned.contains(column)).collect();
                    (check.changed.is_empty() || !changed.is_empty()).then(|| Check { changed, ..check.clone() })
                };
                checks.update.iter().filter_map(applied).collect()
            }
        })
    }
}

impl Guard for ScopeGuard<'_> {
    #[inline]
    fn visible(&self) -> Result<Predicate> {
        self.rule.visible.fill(&|hole| self.fill(hole))
    }

    fn checks(&self, event: Event<'_>) -> Result<Vec<Check>> {
        self.wall
            .checks(self.table, self.scope.shape, event)?
            .iter()
            .map(|check| check.fill(&|hole| self.fill(hole)))
            .collect()
    }

    fn stamp(&self) -> Result<Option<Stamp<'_>>> {
        let Some(stamp) = &self.rule.stamp else { return Ok(None) };
        let column = &self.wall.schema()[self.table][stamp.column];
        let tenant =
            if self.scope.shape == Shape::Shared { Value::Null } else { self.scope.tenant.read_as(column.ty)? };
        column.accept(&tenant)?;
        let value = move |row: &[Value]| match &row[stamp.column] {
            named if !named.is_null() && *named != tenant => Err(stamp.foreign.clone()),
            _ if matches(&stamp.shared_when, row) => Ok(Value::Null),
            _ => Ok(tenant.clone()),
        };
        Ok(Some(Stamp { column: stamp.column, value: Box::new(value) }))
    }
}
