//! The wall: a policy's rules on one schema, each worked out when it is first needed.

mod cascade;
mod checks;
mod guard;
mod rule;

use std::sync::{Arc, OnceLock};

pub(crate) use guard::ScopeGuard;
pub(crate) use rule::{Hole, Owner, Rule, Stamp};

use crate::matcher::excerpt;
use crate::matcher::schema::TableId;
use crate::policy::Bound;
use crate::rewrite::Plans;
use crate::scope::Shape;
use crate::{Code, Error, Result, Schema};

#[derive(Debug)]
pub(crate) struct Wall {
    policy: Bound,
    rules: Vec<[OnceLock<Result<Box<Rule>>>; Shape::COUNT]>,
    /// They go with the wall, so a new schema starts with none.
    plans: OnceLock<Plans>,
}

impl Wall {
    pub fn new(policy: Bound) -> Self {
        Self {
            rules: policy.schema.tables().iter().map(|_| Default::default()).collect(),
            policy,
            plans: OnceLock::new(),
        }
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.policy.schema
    }

    /// Whether this wall was built for `schema`, or for one just like it.
    pub fn is_on(&self, schema: &Arc<Schema>) -> bool {
        Arc::ptr_eq(self.schema(), schema) || self.schema() == schema
    }

    /// The first entry of the policy that does not fit the schema.
    pub fn misfit(&self) -> Option<&Error> {
        self.policy.misfit.as_ref()
    }

    /// The table of this name. The error offers only names that the policy has.
    #[inline]
    pub fn table(&self, name: &str) -> Result<TableId> {
        self.schema().find(name).ok_or_else(|| {
            let error = Code::UnknownTable.error(format!("there is no table `{}`", excerpt(name)));
            error.suggest(name, self.policy.names().map(|name| name.as_str())).unknown_name()
        })
    }

    #[inline]
    pub fn rule(&self, table: TableId, shape: Shape) -> Result<&Rule> {
        let rule =
            self.rules[table][shape.index()].get_or_init(|| rule::rule(&self.policy, table, shape).map(Box::new));
        rule.as_deref().map_err(Error::clone)
    }

    #[inline]
    pub fn plans(&self) -> &Plans {
        self.plans.get_or_init(|| Plans::new(self.policy.sql.cache_bytes))
    }

    /// Whether the policy lets SQL call a function.
    pub fn allows_function(&self, name: &str) -> bool {
        self.policy.sql.functions.iter().any(|allowed| allowed == name)
    }

    /// Whether a scope may change rows of a table that are its tenant's, and rows that are no one tenant's.
    pub fn changeable(&self, table: TableId, shape: Shape) -> (bool, bool) {
        let view = rule::View { policy: &self.policy, shape };
        let may_change = |whose| view.may_change().contains(&whose) && !view.held(table, &[whose]).is_false();
        (may_change(rule::Whose::Own), may_change(rule::Whose::Shared) || may_change(rule::Whose::Open))
    }

    pub fn owner(&self, table: TableId) -> Owner {
        rule::owner(&self.policy, table)
    }
}
