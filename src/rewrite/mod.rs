//! The wall on raw SQL, usable with no connection.
//!
//! A statement passes through these steps, each a file of this folder:
//!
//! 1. `lexer` cuts it up as the engine would. Without its literals, that is the key of a cached `plan`.
//! 2. `session` judges the statements that hold no expression. `feed` hands the others to sqlparser.
//! 3. `printer` and its parts write the tree out again, with the rule's predicates from `walls`.
//! 4. `template` fills in the literals and the places for the tenant.
//!
//! ```
//! use tenantwall::rewrite::{Dialect, Rewriter};
//! use tenantwall::{Schema, Scope};
//!
//! let policy = "tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse()?;
//! let schema = Schema::from_ddl("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, points INTEGER)")?;
//! let rewriter = Rewriter::new(&policy, schema, Dialect::Postgres)?;
//!
//! let statement = rewriter.rewrite("SELECT id FROM tasks WHERE points > $1 OR true", &Scope::tenant("acme")?)?;
//! assert_eq!(
//!     statement.sql(),
//!     r#"SELECT "id" FROM "public"."tasks" AS "tasks" WHERE ("points" > $1 OR TRUE) AND "tasks"."org" = CAST($2 AS text)"#
//! );
//! # Ok::<(), tenantwall::Error>(())
//! ```

mod builtins;
mod cache;
mod call;
mod expr;
mod feed;
mod from;
mod insert;
mod level;
pub(crate) mod lexer;
mod names;
pub(crate) mod plan;
mod printer;
mod query;
pub(crate) mod session;
mod statement;
mod template;
mod update;
mod walls;

use std::fmt::Display;
use std::sync::Arc;

use cache::Entry;
pub(crate) use cache::Plans;
use lexer::Lexeme;
use plan::Plan;
pub use session::Effect;
pub(crate) use statement::Binding;
pub use statement::{Rewritten, TenantValue};
#[cfg(feature = "sqlite")]
pub(crate) use template::TenantParam;
pub use walls::refusal;

pub use crate::matcher::ddl::Dialect;
use crate::matcher::limits::Limit;
use crate::scope::Shape;
use crate::wall::Wall;
use crate::{Code, Error, Policy, Result, Schema, Scope};

const CTES: Limit = Limit::new(1_000, "`WITH` queries in a statement");
const ITEMS: Limit = Limit::new(500, "tables in scope in a statement");

/// Rewrites statements for one policy, one schema and one engine. Clones share their plans, across threads too.
#[derive(Clone, Debug)]
pub struct Rewriter {
    wall: Arc<Wall>,
    dialect: Dialect,
}

impl Rewriter {
    /// A rewriter for a schema, which a policy that does not fit makes `INVALID_POLICY`.
    pub fn new(policy: &Policy, schema: impl Into<Arc<Schema>>, dialect: Dialect) -> Result<Self> {
        let mut schema = schema.into();
        // A script puts its tables where PostgreSQL would.
        for id in (0..schema.tables().len()).filter(|_| dialect == Dialect::Sqlite) {
            if schema[id].namespace == "public" {
                Arc::make_mut(&mut schema).table_mut(id).namespace = "main".into();
            }
        }
        let wall = policy.wall(schema);
        wall.misfit().cloned().map_or(Ok(Self { wall, dialect }), Err)
    }

    /// One statement with the wall in it. The result serves every scope that differs from this one only in its ids.
    ///
    /// What is not understood is `UNSUPPORTED_SQL`, with the construct's name and what to write instead.
    #[inline]
    pub fn rewrite(&self, sql: &str, scope: &Scope) -> Result<Arc<Rewritten>> {
        self.wall.rewrite(sql, scope.shape, self.dialect, Binding::Placeholders)
    }

    /// The same with the scope's tenants as literals, for text that is not prepared.
    pub fn rewrite_inline(&self, sql: &str, scope: &Scope) -> Result<String> {
        self.rewrite(sql, scope)?.inline(sql, scope)
    }

    /// How many bytes the cache of plans holds.
    pub fn cached_bytes(&self) -> usize {
        self.wall.plans().bytes()
    }
}

impl Wall {
    #[inline]
    pub(crate) fn rewrite(
        &self,
        sql: &str,
        shape: Shape,
        dialect: Dialect,
        binding: Binding,
    ) -> Result<Arc<Rewritten>> {
        let variant = (shape.index() as u16) << 2 | (dialect as u16) << 1;
        match self.plans().get(variant | binding as u16, sql) {
            Some(Entry::Statement(statement)) => Ok(statement),
            _ => self.rewrite_anew(sql, shape, dialect, binding, variant),
        }
    }

    fn rewrite_anew(
        &self,
        sql: &str,
        shape: Shape,
        dialect: Dialect,
        binding: Binding,
        variant: u16,
    ) -> Result<Arc<Rewritten>> {
        let lexemes = lexer::lex(sql, dialect)?;
        let lexemes = only_statement(&lexemes)?;
        // A statement with no literals has no relatives.
        let key = lexemes.iter().any(Lexeme::is_literal).then(|| cache::shape(lexemes, sql.len()));
        let plan = match key.as_ref().and_then(|key| self.plans().get(variant, key)) {
            Some(Entry::Shape(plan)) => plan,
            _ => {
                let plan = Arc::new(Plan::new(self, shape, dialect, sql, lexemes)?);
                key.iter()
                    .filter(|_| plan.is_shared)
                    .for_each(|key| self.plans().insert(variant, key, Entry::Shape(plan.clone())));
                plan
            }
        };
        let statement = Arc::new(Rewritten::new(plan, sql, lexemes, dialect, binding));
        self.plans().insert(variant | binding as u16, sql, Entry::Statement(statement.clone()));
        Ok(statement)
    }
}

/// The lexemes of each statement in a text.
pub(crate) fn statements<'a>(lexemes: &'a [Lexeme<'a>]) -> impl Iterator<Item = &'a [Lexeme<'a>]> {
    lexemes.split(|lexeme| lexeme.is(";")).filter(|statement| !statement.is_empty())
}

fn only_statement<'a>(lexemes: &'a [Lexeme<'a>]) -> Result<&'a [Lexeme<'a>]> {
    let mut statements = statements(lexemes);
    let first = statements.next().unwrap_or_default();
    statements.next().map_or(Ok(first), |_| Err(several()))
}

pub(crate) fn several() -> Error {
    refuse("a second statement in one text", "send them one at a time, or as a batch")
}

fn refuse(what: impl Display, help: &str) -> Error {
    Code::UnsupportedSql.error(format!("{what} is not supported behind the wall")).help(help)
}

fn unsupported(what: impl Display) -> Error {
    refuse(what, "say it in plainer SQL, or run it under the system scope")
}

/// Refuses the first of these constructs that is present.
fn absent(constructs: &[(bool, &str)]) -> Result<()> {
    constructs.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, what)| Err(unsupported(what)))
}

pub(crate) fn count_params(wanted: usize, given: usize) -> Result<()> {
    (wanted == given)
        .ok_or_else(|| Code::InvalidRequest.error(format!("the statement takes {wanted} parameters, not {given}")))
}
