//! What the generator knows while it writes one statement: the rows, the scope, and the names in reach.

use std::collections::BTreeSet;

use tenantwall_matcher::ddl::{Dialect, quoted};
use tenantwall_matcher::schema::{TableId, Type};
use tenantwall_matcher::{Json, Value};

use super::text::Sql;
use crate::draw::Dice;
use crate::model::{Kind, Viewer};
use crate::world::literal;
use crate::{Model, Tables, World};

/// The types in which equal values look alike, so that no answer hangs on which of two an engine keeps.
pub(super) const TYPES: [Type; 5] = [Type::Integer, Type::Text, Type::Uuid, Type::Boolean, Type::Date];

/// Names for aliases and `WITH` queries, besides those of the tables.
const NAMES: &[&str] = &["a", "b", "w", "org", "id", "semi", "anti", "new", "parent"];

/// A column that an expression can name.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    pub ty: Type,
    /// Values that it has in some row, hidden or not.
    pub values: Vec<Json>,
    /// Each value that it can have when there are no hidden rows, if that is known.
    pub seen: Option<Vec<Json>>,
}

/// Something in a `FROM`.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub alias: String,
    pub fields: Vec<Field>,
}

pub(super) struct Author<'a> {
    pub dice: &'a mut Dice,
    pub dialect: Dialect,
    pub world: &'a World,
    pub model: &'a Model,
    pub viewer: &'a Viewer,
    pub visible: &'a Tables,
    /// The tables that it may name.
    pub tables: Vec<TableId>,
    /// The `WITH` queries in scope. One with no fields hides a table's name, but cannot be read yet.
    pub ctes: Vec<Source>,
    /// How many more subqueries and joins the statement may have.
    pub budget: usize,
    /// The constructs that it has used.
    pub used: BTreeSet<&'static str>,
}

impl Field {
    pub fn computed(ty: Type) -> Self {
        Self { name: String::new(), ty, values: Vec::new(), seen: None }
    }

    /// The values that only hidden rows give it.
    pub fn secrets(&self) -> impl Iterator<Item = &Json> {
        self.values.iter().filter(|value| self.seen.as_ref().is_some_and(|seen| !seen.contains(value)))
    }
}

impl Source {
    pub fn column(&self, field: &Field) -> String {
        format!("{}.{}", quoted(&self.alias), quoted(&field.name))
    }
}

/// The tables that a scope may name.
pub(super) fn tables(model: &Model, viewer: &Viewer) -> Vec<TableId> {
    let is_allowed = |kind: &Kind| *viewer != Viewer::Public || matches!(kind, Kind::Global | Kind::Open);
    (0..model.tables().len()).filter(|table| model.rules().kind(*table).is_some_and(is_allowed)).collect()
}

/// The sources that stay in reach of a query which has these aliases of its own.
pub(super) fn unshadowed(outer: &[Source], aliases: &[String]) -> Vec<Source> {
    outer.iter().filter(|source| !aliases.contains(&source.alias)).cloned().collect()
}

impl Author<'_> {
    pub fn is_postgres(&self) -> bool {
        self.dialect == Dialect::Postgres
    }

    /// Notes a construct, and hands back what was written for it.
    pub fn using<T>(&mut self, construct: &'static str, written: T) -> T {
        self.used.insert(construct);
        written
    }

    /// Whether to write one more subquery or join, so many times in a hundred.
    pub fn grows(&mut self, percent: usize) -> bool {
        let grows = self.budget > 0 && self.dice.chance(percent);
        self.budget -= usize::from(grows);
        grows
    }

    /// What `write` writes so many times in a hundred, or else nothing.
    pub fn maybe(&mut self, percent: usize, write: impl FnOnce(&mut Self) -> Sql) -> Sql {
        if self.dice.chance(percent) { write(self).optional() } else { Sql::NOTHING }
    }

    /// Different names, about half of which are also tables'.
    pub fn names(&mut self, count: usize) -> Vec<String> {
        let tables = self.world.tables.iter().map(|table| table.name.as_str());
        let others = self.dice.some(count.max(4), NAMES.iter().copied());
        self.dice.some(count, tables.chain(others).map(String::from))
    }

    pub fn fields(&self, table: TableId) -> Vec<Field> {
        let values = |tables: &Tables, at: usize| {
            tables[table].iter().map(|row| &row[at]).filter(|cell| !cell.is_null()).map(Value::to_json).collect()
        };
        let columns = self.model.schema()[table].columns.iter().enumerate();
        let field = |(at, column): (_, &tenantwall_matcher::schema::Column)| Field {
            name: column.name.to_string(),
            ty: column.ty,
            values: values(self.model.tables(), at),
            seen: Some(values(self.visible, at)),
        };
        columns.filter(|(_, column)| TYPES.contains(&column.ty)).map(field).collect()
    }

    /// A table's name, with its schema if a `WITH` query would capture it, and now and then anyway.
    pub fn table_name(&mut self, table: TableId, is_read: bool) -> String {
        let name = self.world.tables[table].name.as_str();
        if is_read && self.ctes.iter().any(|cte| cte.alias == name) || self.dice.chance(10) {
            return format!("{}.{}", if self.is_postgres() { "public" } else { "main" }, quoted(name));
        }
        quoted(name)
    }

    /// A literal that has its type wherever it stands.
    pub fn constant(&self, ty: Type, value: &Json) -> String {
        match ty {
            _ if !self.is_postgres() => literal(value),
            Type::Integer if *value != Json::Null => format!("({value})"),
            Type::Integer => "CAST(NULL AS int)".into(),
            _ => format!("CAST({} AS {})", literal(value), ty.name()),
        }
    }

    /// A literal or a parameter, for a place that gives it its type.
    pub fn value(&mut self, value: &Json) -> Sql {
        if self.dice.chance(35) {
            return self.using("parameter", Sql::Param(value.clone()).or(literal(value)));
        }
        literal(value).into()
    }
}
