//! A schema, its policy and its rows, in a form from which parts can be taken away.

use std::fmt::{self, Debug, Write};

use tenantwall_matcher::ddl::quoted;
use tenantwall_matcher::{Code, Json, Result, Text};

use crate::draw::Domain;
use crate::shrink::{Shrink, Smaller, each, shorter, without};
use crate::story::{row_object, system_insert};
use crate::{Model, Story};

/// A database. Its DDL is what SQLite, PostgreSQL and memory all read alike.
#[derive(Clone)]
pub struct World {
    /// The tenants that its rows belong to.
    pub tenants: Vec<Json>,
    /// Its tables. Each refers only to itself and to earlier ones.
    pub tables: Vec<Table>,
}

/// A table of a [`World`].
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Its name.
    pub name: Text,
    /// The keys of its entry in the policy, in TOML. With none, the policy leaves it out.
    pub policy: Vec<String>,
    /// Its columns. The first is an id.
    pub columns: Vec<Column>,
    /// Empty if it has none.
    pub primary_key: Vec<Text>,
    /// Its other keys and its CHECKs.
    pub constraints: Vec<Constraint>,
    /// Its rows, each an object.
    pub rows: Vec<Json>,
}

/// A column of a [`World`].
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name.
    pub name: Text,
    /// Its type.
    pub domain: &'static Domain,
    /// The few values that its cells take.
    pub pool: Vec<Json>,
    /// It is NOT NULL.
    pub required: bool,
    /// Its default.
    pub default: Option<Json>,
}

/// A constraint or a unique index.
#[derive(Clone, Debug)]
pub struct Constraint {
    /// The columns that it names.
    pub columns: Vec<Text>,
    /// Its clause in `CREATE TABLE`, or what follows the table's name in `CREATE UNIQUE INDEX`.
    pub sql: String,
    /// Which of the two it is.
    pub is_index: bool,
}

/// A world, and requests to send to it.
#[derive(Clone)]
pub struct Case {
    /// The database at the start.
    pub world: World,
    /// The requests, in the form that `tenantwall run` reads.
    pub requests: Vec<Json>,
}

impl World {
    /// The policy's `tenant_column`.
    pub const TENANT_COLUMN: &str = "org";

    /// The statements that create its tables.
    pub fn ddl(&self) -> String {
        self.tables.iter().map(Table::ddl).collect()
    }

    /// Its policy file.
    pub fn policy(&self) -> String {
        let entry = |table: &Table| format!("{} = {{ {} }}\n", Json::from(&table.name), table.policy.join(", "));
        let entries: String = self.tables.iter().filter(|table| !table.policy.is_empty()).map(entry).collect();
        format!("tenant_column = \"{}\"\n\n[tables]\n{entries}", Self::TENANT_COLUMN)
    }

    /// The requests that insert its rows, under the system scope.
    pub fn seed(&self) -> impl Iterator<Item = Json> {
        let filled = self.tables.iter().filter(|table| !table.rows.is_empty());
        filled.map(|table| system_insert(&table.name, table.rows.clone()))
    }

    /// The model, holding its rows.
    pub fn model(&self) -> Result<Model> {
        let mut model = Model::new(&self.ddl(), &self.policy())?;
        let is_seeded = self.seed().all(|insert| model.answer(&insert).is_some_and(|expected| expected.reply.is_ok()));
        is_seeded.then_some(model).ok_or_else(|| Code::InvalidValue.error("the world's rows break its constraints"))
    }
}

impl Table {
    /// The column of this name, if there is one.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    fn ddl(&self) -> String {
        let (name, (indexes, clauses)) =
            (quoted(&self.name), self.constraints.iter().partition::<Vec<_>, _>(|own| own.is_index));
        let mut lines: Vec<_> = self.columns.iter().map(Column::ddl).collect();
        lines.extend((!self.primary_key.is_empty()).then(|| format!("PRIMARY KEY ({})", names(&self.primary_key))));
        lines.extend(clauses.iter().map(|clause| clause.sql.clone()));
        let mut ddl = format!("CREATE TABLE {name} (\n  {}\n);\n", lines.join(",\n  "));
        for (position, index) in indexes.iter().enumerate() {
            let _ = writeln!(
                ddl,
                "CREATE UNIQUE INDEX {} ON {name} {};",
                quoted(&format!("{} {position}", self.name)),
                index.sql
            );
        }
        ddl
    }

    fn without_column(&self, name: &Text) -> Self {
        let mut table = self.clone();
        table.columns.retain(|column| column.name != *name);
        table.constraints.retain(|constraint| !constraint.columns.contains(name));
        table.rows.iter_mut().for_each(|row| drop(row.take(name)));
        table
    }
}

impl Column {
    /// A column that allows NULL and has no default.
    pub fn new(name: &str, domain: &'static Domain, pool: Vec<Json>) -> Self {
        Self { name: name.into(), domain, pool, required: false, default: None }
    }

    fn ddl(&self) -> String {
        let default = self.default.as_ref().map_or_default(|value| format!(" DEFAULT {}", literal(value)));
        format!(
            "{} {}{}{default}",
            quoted(&self.name),
            self.domain.declared,
            if self.required { " NOT NULL" } else { "" }
        )
    }
}

impl Case {
    /// The case as text. Its first requests insert the world's rows.
    pub fn story(&self) -> Story {
        let requests = self.world.seed().chain(self.requests.iter().cloned()).collect();
        Story { schema: self.world.ddl(), policy: self.world.policy(), requests }
    }

    /// Only one request of its story, or the transaction that leads up to it, with the rows that it met.
    pub(crate) fn only(&self, step: usize) -> Option<Self> {
        let (mut model, step) = (self.world.model().ok()?, step.checked_sub(self.world.seed().count())?);
        let (mut start, mut tables) = (0, model.tables().clone());
        for (position, request) in self.requests[..step].iter().enumerate() {
            model.answer(request)?;
            if !model.in_transaction() {
                (start, tables) = (position + 1, model.tables().clone());
            }
        }
        let mut world = self.world.clone();
        for ((table, rows), shape) in world.tables.iter_mut().zip(tables).zip(model.schema().tables()) {
            table.rows = rows.iter().map(|row| row_object(shape, row)).collect();
        }
        Some(Self { world, requests: self.requests[start..=step].to_vec() })
    }
}

impl Shrink for Table {
    fn smaller(&self) -> Smaller<'_, Self> {
        let rows = shorter(&self.rows).map(|rows| Self { rows, ..self.clone() });
        let columns = self.columns.iter().skip(1).map(|column| self.without_column(&column.name));
        let constraints = without(&self.constraints).map(|constraints| Self { constraints, ..self.clone() });
        let plainer = each(&self.columns).map(|columns| Self { columns, ..self.clone() });
        let policy = without(&self.policy).map(|policy| Self { policy, ..self.clone() });
        Box::new(rows.chain(columns).chain(constraints).chain(plainer).chain(policy))
    }
}

impl Shrink for Column {
    fn smaller(&self) -> Smaller<'_, Self> {
        let optional = self.required.then(|| Self { required: false, ..self.clone() });
        Box::new(optional.into_iter().chain(self.default.iter().map(|_| Self { default: None, ..self.clone() })))
    }
}

impl Shrink for World {
    fn smaller(&self) -> Smaller<'_, Self> {
        let tables = without(&self.tables).filter(|tables| !tables.is_empty()).chain(each(&self.tables));
        Box::new(tables.map(|tables| Self { tables, tenants: self.tenants.clone() }))
    }

    fn is_sound(&self) -> bool {
        self.model().is_ok()
    }
}

impl Shrink for Case {
    fn smaller(&self) -> Smaller<'_, Self> {
        let with = |requests| Self { requests, world: self.world.clone() };
        let worlds = self.world.smaller().map(|world| Self { world, requests: self.requests.clone() });
        Box::new(shorter(&self.requests).map(with).chain(worlds).chain(each(&self.requests).map(with)))
    }

    fn is_sound(&self) -> bool {
        self.world.is_sound()
    }
}

impl Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Case { world: self.clone(), requests: Vec::new() }.fmt(f)
    }
}

impl Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.story())
    }
}

/// Quoted names, with commas between them.
pub(crate) fn names<'a>(names: impl IntoIterator<Item = &'a Text>) -> String {
    names.into_iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

/// A text, an integer or a boolean in SQL.
pub(crate) fn literal(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| format!("'{}'", text.replace('\'', "''")))
}
