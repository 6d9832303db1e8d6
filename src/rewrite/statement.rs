//! A rewritten statement, and how a scope's tenants get into it.

use std::fmt::Write;
use std::sync::Arc;

use super::lexer::{Kind, Lexeme, lex};
use super::plan::Plan;
use super::session::Effect;
use super::template::{TenantParam, placeholder};
use crate::emit::literal;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::Type;
use crate::matcher::{Json, Value};
use crate::{Result, Scope};

/// A statement with the wall in it. It holds no tenant: those are parameters, after the statement's own.
#[derive(Debug)]
pub struct Rewritten {
    pub(super) sql: String,
    pub(crate) plan: Arc<Plan>,
    dialect: Dialect,
}

/// How a statement comes by its tenants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    Placeholders,
    /// From a function of the connection, for a driver whose parameters cannot be added to.
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code, reason = "only rusqlite needs it"))]
    Function,
}

/// A parameter that the wall has added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TenantValue {
    /// The scope's tenant. On SQLite a UUID is its text.
    One(Value),
    /// The tenants that it also reads, as an array for PostgreSQL. SQLite takes them as one JSON text instead.
    Many(Vec<Value>),
}

impl TenantParam {
    #[inline]
    pub(crate) fn of(self, scope: &Scope, dialect: Dialect) -> Result<TenantValue> {
        if !self.is_list {
            return scope.tenant.read_as(self.ty).map(TenantValue::One);
        }
        let tenants = scope.others.iter().map(|tenant| tenant.read_as(self.ty)).collect::<Result<Vec<_>>>()?;
        Ok(match dialect {
            Dialect::Postgres => TenantValue::Many(tenants),
            Dialect::Sqlite => {
                TenantValue::One(Value::Text(tenants.iter().map(Value::to_json).collect::<Json>().to_string().into()))
            }
        })
    }

    /// Writes what `value` writes, as PostgreSQL's type for this parameter.
    fn cast(self, out: &mut String, value: impl FnOnce(&mut String)) {
        out.push_str("CAST(");
        value(out);
        out.extend([
            " AS ",
            if self.ty == Type::Integer { "int8" } else { self.ty.name() },
            if self.is_list { "[])" } else { ")" },
        ]);
    }
}

impl Rewritten {
    pub(super) fn new(plan: Arc<Plan>, sql: &str, lexemes: &[Lexeme], dialect: Dialect, binding: Binding) -> Self {
        let tenant = |out: &mut String, param: TenantParam| {
            let number = plan.params as usize + 1 + plan.tenants.iter().position(|known| *known == param).unwrap_or(0);
            match (binding, dialect) {
                (Binding::Function, _) => _ = write!(out, "tenantwall_tenant({})", param.code()),
                (Binding::Placeholders, Dialect::Postgres) => param.cast(out, |out| _ = write!(out, "${number}")),
                (Binding::Placeholders, Dialect::Sqlite) => _ = write!(out, "?{number}"),
            }
        };
        // After the tenant's number, SQLite would give a new name the next one.
        let param = |out: &mut String, lexeme: &Lexeme| match (lexeme.kind, binding, dialect) {
            (Kind::Param(number), Binding::Placeholders, Dialect::Sqlite) => _ = write!(out, "?{number}"),
            _ => placeholder(out, lexeme),
        };
        Self { sql: plan.template.fill(sql, lexemes, dialect, param, tenant), plan, dialect }
    }

    /// The SQL to prepare. Pass an error that it raises to [`refusal`](super::refusal).
    #[inline]
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// What it does to the session.
    pub fn effect(&self) -> &Effect {
        &self.plan.effect
    }

    /// A statement that must run just before this one, in the same transaction.
    ///
    /// On PostgreSQL a cascade from a shared row has one, which keeps new references from slipping in behind its check.
    pub fn prelude(&self) -> Option<&str> {
        self.plan.prelude.as_deref()
    }

    /// The parameters to bind after the statement's own. A tenant that a column cannot hold is `INVALID_VALUE`.
    #[inline]
    pub fn tenants(&self, scope: &Scope) -> Result<Vec<TenantValue>> {
        // PostgreSQL would cut the spaces off `acme ` to make it fit, and so store it as another tenant.
        self.plan.stamps.iter().try_for_each(|column| column.accept(&scope.tenant.read_as(column.ty)?))?;
        self.plan.tenants.iter().map(|param| param.of(scope, self.dialect)).collect()
    }

    /// The SQL with its tenants as literals. `sql` is the original.
    pub(crate) fn inline(&self, sql: &str, scope: &Scope) -> Result<String> {
        let (tenants, lexemes) = (self.tenants(scope)?, lex(sql, self.dialect)?);
        let tenant = |out: &mut String, param: TenantParam| {
            let spelt = match self.plan.tenants.iter().position(|known| *known == param).map(|at| &tenants[at]) {
                Some(TenantValue::One(value)) => literal(self.dialect, value),
                Some(TenantValue::Many(values)) => format!(
                    "ARRAY[{}]",
                    values.iter().map(|value| literal(self.dialect, value)).collect::<Vec<_>>().join(", ")
                ),
                None => "NULL".into(),
            };
            if self.dialect == Dialect::Postgres {
                param.cast(out, |out| out.push_str(&spelt))
            } else {
                out.extend(["(", &spelt, ")"])
            }
        };
        Ok(self.plan.template.fill(sql, super::only_statement(&lexemes)?, self.dialect, placeholder, tenant))
    }
}
