//! The model's own reading of a policy file.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenantwall_matcher::schema::{ColumnId, ForeignKey, TableId};
use tenantwall_matcher::{Code, Error, Filter, Predicate, Result, Schema};

/// The kind of each table.
#[derive(Clone, Debug)]
pub struct Rules(Vec<Option<Kind>>);

/// How a table is divided among tenants.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the variants and their fields are those of a policy file")]
pub enum Kind {
    Isolated(Tenancy),
    Shared(Tenancy),
    Overlay { tenancy: Tenancy, key: Vec<ColumnId> },
    Child { via: ForeignKey },
    Linked { through: TableId, via: ForeignKey },
    Global,
    Open,
}

/// Where a table names its tenants.
#[derive(Clone, Debug)]
pub struct Tenancy {
    /// The tenant column.
    pub column: ColumnId,
    /// The rows that belong to no tenant. False if the policy does not say.
    pub shared_when: Predicate,
}

#[derive(Deserialize)]
struct File {
    tenant_column: Option<String>,
    tables: BTreeMap<String, OneOr<Entry>>,
}

/// A string, or the longer form that it stands for.
#[derive(Deserialize)]
#[serde(untagged)]
enum OneOr<T> {
    One(String),
    Long(T),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    kind: String,
    tenant_column: Option<String>,
    shared_when: Option<toml::Value>,
    key: Option<OneOr<Vec<String>>>,
    via: Option<OneOr<Vec<String>>>,
    parent: String,
    through: String,
    reason: String,
}

fn invalid(cause: impl ToString) -> Error {
    Code::InvalidPolicy.error(cause.to_string())
}

impl Rules {
    /// Reads a policy, all of whose tables the schema must have.
    pub fn read(policy: &str, schema: &Schema) -> Result<Self> {
        let file: File = toml::from_str(policy).map_err(invalid)?;
        let mut kinds = vec![None; schema.tables().len()];
        for (name, entry) in file.tables {
            let mut entry = match entry {
                OneOr::One(kind) => Entry { kind, ..Entry::default() },
                OneOr::Long(entry) => entry,
            };
            entry.tenant_column = entry.tenant_column.or_else(|| file.tenant_column.clone());
            let table = schema.id(&name)?;
            kinds[table] = Some(entry.bind(schema, table)?);
        }
        let rules = Self(kinds);
        let ends =
            |table| rules.chain(table).last().is_some_and(|end| rules.kind(end).is_some() && rules.next(end).is_none());
        let is_sound = (0..schema.tables().len()).all(|table| rules.kind(table).is_none() || ends(table));
        is_sound.then_some(rules).ok_or_else(|| invalid("a chain of parents has no end that the policy names"))
    }

    /// A table's kind, if the policy names it.
    pub fn kind(&self, table: TableId) -> Option<&Kind> {
        self.0[table].as_ref()
    }

    /// Where a table names its tenants, if it does.
    pub fn tenancy(&self, table: TableId) -> Option<&Tenancy> {
        match self.kind(table)? {
            Kind::Isolated(tenancy) | Kind::Shared(tenancy) | Kind::Overlay { tenancy, .. } => Some(tenancy),
            Kind::Child { .. } | Kind::Linked { .. } | Kind::Global | Kind::Open => None,
        }
    }

    /// A table's tenant column, if it has one.
    pub fn tenant_column(&self, table: TableId) -> Option<ColumnId> {
        self.tenancy(table).map(|tenancy| tenancy.column)
    }

    /// The columns of a table that its entry names.
    pub fn columns(&self, table: TableId) -> Vec<ColumnId> {
        let mut columns = self.tenancy(table).map_or_default(|tenancy| tenancy.shared_when.columns());
        columns.extend(self.tenant_column(table));
        match self.kind(table) {
            Some(Kind::Overlay { key, .. }) => columns.extend(key),
            Some(Kind::Child { via }) => columns.extend(&via.columns),
            _ => {}
        }
        columns
    }

    /// The table, and those whose rows decide who sees its rows.
    pub fn chain(&self, table: TableId) -> impl Iterator<Item = TableId> {
        std::iter::successors(Some(table), |table| self.next(*table)).take(self.0.len())
    }

    fn next(&self, table: TableId) -> Option<TableId> {
        match self.kind(table)? {
            Kind::Child { via } => Some(via.parent),
            Kind::Linked { through, .. } => Some(*through),
            _ => None,
        }
    }
}

impl Kind {
    /// The name of every kind.
    pub const NAMES: [&str; 7] = ["isolated", "shared", "overlay", "child", "linked", "global", "open"];

    /// Its name in a policy.
    pub fn name(&self) -> &'static str {
        Self::NAMES[match self {
            Self::Isolated(_) => 0,
            Self::Shared(_) => 1,
            Self::Overlay { .. } => 2,
            Self::Child { .. } => 3,
            Self::Linked { .. } => 4,
            Self::Global => 5,
            Self::Open => 6,
        }]
    }
}

impl Entry {
    fn bind(&self, schema: &Schema, id: TableId) -> Result<Kind> {
        let columns = |table: TableId, names: &Option<OneOr<Vec<String>>>| -> Result<Vec<_>> {
            let names = match names.as_ref().ok_or_else(|| invalid("an entry lacks its `key` or `via`"))? {
                OneOr::One(name) => std::slice::from_ref(name),
                OneOr::Long(names) => names,
            };
            names.iter().map(|name| schema[table].id(name, Code::InvalidPolicy)).collect()
        };
        let via = |from: TableId, to: TableId| {
            let columns = columns(from, &self.via)?;
            let keys = schema[from].foreign_keys.iter().filter(|key| key.parent == to);
            let keys = keys.filter(|key| columns.iter().all(|column| key.columns.contains(column)));
            keys.min_by_key(|key| key.columns.len()).cloned().ok_or_else(|| invalid("`via` is not a foreign key"))
        };
        let tenancy = || -> Result<_> {
            let tree = self.shared_when.as_ref().map_or(Ok(Filter::NOTHING), Filter::from_json)?;
            let column = schema[id].id(self.tenant_column.as_deref().unwrap_or_default(), Code::InvalidPolicy)?;
            Ok(Tenancy { column, shared_when: tree.bind(&schema[id])? })
        };
        Ok(match self.kind.as_str() {
            "isolated" => Kind::Isolated(tenancy()?),
            "shared" => Kind::Shared(tenancy()?),
            "overlay" => Kind::Overlay { tenancy: tenancy()?, key: columns(id, &self.key)? },
            "child" => Kind::Child { via: via(id, schema.id(&self.parent)?)? },
            "linked" => {
                schema.id(&self.through).and_then(|through| Ok(Kind::Linked { through, via: via(through, id)? }))?
            }
            "global" => Kind::Global,
            "open" if !self.reason.is_empty() => Kind::Open,
            other => return Err(invalid(format!("`{other}` is not a kind, or lacks its reason"))),
        })
    }
}
