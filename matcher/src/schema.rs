//! What a database holds: tables, columns, keys and references.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{Code, Predicate, Result, Text, Value, excerpt};

/// A table's position in its [`Schema`].
pub type TableId = usize;
/// A column's position in its [`Table`].
pub type ColumnId = usize;

/// The tables and views of a database.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    tables: Vec<Table>,
    ids: HashMap<Text, TableId>,
    /// The database's own functions that take a row, which PostgreSQL lets `t.name` call.
    pub row_functions: Vec<Text>,
}

/// A table or a view.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The name that requests use: `tasks`, or `billing.invoices` off the search path.
    pub name: Text,
    /// The schema that holds it, such as `public` or `main`.
    pub namespace: Text,
    /// Its name within that schema.
    pub local_name: Text,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Its primary key, which is also among the unique keys. Empty if it has none.
    pub primary_key: Vec<ColumnId>,
    /// The unique keys that are understood.
    pub unique_keys: Vec<UniqueKey>,
    /// Its references to other tables.
    pub foreign_keys: Vec<ForeignKey>,
    /// Its CHECK constraints. Only a driver that must enforce them itself lists them.
    pub checks: Vec<Constraint>,
    /// What the SQL drivers must know about it.
    pub traits: Traits,
}

/// What the SQL drivers must know about a table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traits {
    /// It is a view.
    pub view: bool,
    /// This connection may lock its rows.
    pub lockable: bool,
    /// It is SQLite's `WITHOUT ROWID`.
    pub without_rowid: bool,
    /// It has an `ON CONFLICT` clause, by which SQLite would replace or skip rows in silence.
    pub resolves_conflicts: bool,
}

/// A column.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    /// Its name.
    pub name: Text,
    /// The class of its values.
    pub ty: Type,
    /// Its type as the database spells it.
    pub declared: Text,
    /// Which values of its class it can hold.
    pub bounds: Bounds,
    /// It refuses NULL.
    pub required: bool,
    /// What it gets when a new row leaves it out.
    pub fill: Fill,
    /// The SQL of its default, if the catalog gives that.
    pub default: Text,
    /// How SQLite's existing rows spell it, if it is a timestamp or a UUID.
    pub spelling: Spelling,
    /// Only the database writes it: it is computed, or an identity that is always generated.
    pub read_only: bool,
    /// The database's `=` is not equality of code points, as with `NOCASE`, `citext`, `char(n)` and enums.
    pub loose: bool,
}

/// The classes of values that a where tree tells apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the type that it names")]
pub enum Type {
    Text,
    Integer,
    Float,
    Decimal,
    Boolean,
    Date,
    Time,
    Timestamp,
    Uuid,
    Bytes,
    Json,
    /// Any other type. It is read and written as the database's text for it.
    #[default]
    Other,
}

/// One of the ways in which applications store a timestamp or a UUID in SQLite.
///
/// Its keys and references compare what is stored, so new values are written in the way of the old ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Spelling {
    /// `2027-03-01 09:00:00`, or a UUID in lower case with hyphens.
    #[default]
    Usual,
    /// Other text for an instant, in UTC.
    Instant {
        /// What stands between the day and the time.
        separator: char,
        /// It has three digits after the second, even if they are zeros.
        milliseconds: bool,
        /// What ends it, such as `Z`.
        zone: &'static str,
    },
    /// A count, since 1970, of units of so many microseconds.
    Ticks(i64),
    /// Other text for a UUID.
    Hex {
        /// It is in upper case.
        upper: bool,
        /// It has hyphens.
        hyphens: bool,
    },
    /// A UUID's 16 bytes.
    Bytes,
}

/// The values of its class that a column can hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Bounds {
    /// All of them.
    #[default]
    None,
    /// Integers of this many bits.
    Bits(u32),
    /// Floats of four bytes.
    Single,
    /// Decimals of so many digits.
    Digits {
        /// Digits in all.
        precision: u32,
        /// Digits after the point.
        scale: u32,
    },
    /// Text of at most this many characters.
    Length(u32),
    /// The same, with no trailing space: `char(n)` could not tell it from its padding.
    Padded(u32),
    /// An enum's labels.
    Labels(Arc<[Text]>),
    /// Times with this many digits after the second.
    Fraction(u32),
}

/// What a column gets when a new row leaves it out.
#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    /// A constant, which is NULL for a column with no default.
    Constant(Value),
    /// The next generated id. A NULL that is written gets one too.
    Sequence,
    /// The present date or time.
    Now,
    /// A random UUID.
    RandomUuid,
    /// Something that only the database can work out.
    Unknown,
    /// An expression over the other columns, which also changes with them.
    Computed,
}

/// A set of columns on which no two rows agree.
#[derive(Clone, Debug, PartialEq)]
pub struct UniqueKey {
    /// The name of the constraint or the index.
    pub name: Text,
    /// Its columns.
    pub parts: Vec<KeyPart>,
    /// Two NULLs collide, as with `NULLS NOT DISTINCT`.
    pub nulls_equal: bool,
    /// The rows that it covers: all, unless the index is partial.
    pub covers: Predicate,
    /// What follows `ON CONFLICT` to name it in SQL.
    pub target: String,
}

/// A column of a unique key.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyPart {
    /// The column.
    pub column: ColumnId,
    /// What stands in for NULL, as in `COALESCE(column, '')`. NULL if nothing does.
    pub or_else: Value,
}

/// A reference from some columns to a unique key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ForeignKey {
    /// The columns that refer.
    pub columns: Vec<ColumnId>,
    /// The table that they refer to.
    pub parent: TableId,
    /// The columns there, in the same order.
    pub parent_columns: Vec<ColumnId>,
    /// What deleting the parent does.
    pub on_delete: Action,
    /// What changing the parent's key does.
    pub on_update: Action,
    /// The columns that `ON DELETE SET NULL` or `SET DEFAULT` resets.
    pub reset: Vec<ColumnId>,
    /// When the database checks it.
    pub enforcement: Enforcement,
}

/// What happens to rows whose parent is deleted or changes its key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is SQL's action of that name")]
pub enum Action {
    #[default]
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

/// When the database checks a foreign key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Enforcement {
    /// When each statement ends.
    #[default]
    Immediate,
    /// Possibly not until the commit.
    Deferred,
    /// Never.
    Off,
}

/// A CHECK constraint.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    /// Its name, or else its text.
    pub name: Text,
    /// The rows that break it.
    pub broken: Predicate,
}

impl Schema {
    /// Adds a table, which its bare and its qualified name will both find.
    pub fn add(&mut self, table: Table) -> TableId {
        let id = self.tables.len();
        self.ids.entry(format!("{}.{}", table.namespace, table.local_name).into()).or_insert(id);
        self.ids.insert(table.name.clone(), id);
        self.tables.push(table);
        id
    }

    /// All tables, by id.
    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// A table, to add its keys once the tables that they name exist.
    pub fn table_mut(&mut self, id: TableId) -> &mut Table {
        &mut self.tables[id]
    }

    /// The table of this name, if there is one.
    #[inline]
    pub fn find(&self, name: &str) -> Option<TableId> {
        self.ids.get(name).copied()
    }

    /// The table of this name, or `UNKNOWN_TABLE` with the nearest name.
    #[inline]
    pub fn id(&self, name: &str) -> Result<TableId> {
        self.find(name).ok_or_else(|| {
            let error = Code::UnknownTable.error(format!("the database has no table `{}`", excerpt(name)));
            error.suggest(name, self.tables.iter().map(|table| table.name.as_str())).unknown_name()
        })
    }

    /// The foreign keys that point at a table, each with the table that has it.
    pub fn referrers(&self, parent: TableId) -> impl Iterator<Item = (TableId, &ForeignKey)> {
        let keys =
            self.tables.iter().enumerate().flat_map(|(id, table)| table.foreign_keys.iter().map(move |key| (id, key)));
        keys.filter(move |(_, key)| key.parent == parent)
    }
}

impl std::ops::Index<TableId> for Schema {
    type Output = Table;

    fn index(&self, id: TableId) -> &Table {
        &self.tables[id]
    }
}

impl Table {
    /// The column of this name, if there is one.
    #[inline]
    pub fn find(&self, name: &str) -> Option<ColumnId> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// The column of this name, or an error of the kind `unknown` with the nearest name.
    #[inline]
    pub fn id(&self, name: &str, unknown: Code) -> Result<ColumnId> {
        self.find(name).ok_or_else(|| {
            let error = unknown.error(format!("`{}` has no column `{}`", self.name, excerpt(name)));
            error.suggest(name, self.columns.iter().map(|column| column.name.as_str())).unknown_name()
        })
    }

    /// The refusal of a NULL in a column that needs a value.
    pub fn needs(&self, column: &Column) -> crate::Error {
        Code::NotNullViolation.error(format!("`{}` of `{}` cannot be NULL", column.name, self.name))
    }

    /// The refusal of a row whose key another holds.
    pub fn taken(&self, key: &UniqueKey) -> crate::Error {
        let columns = self.names(&key.columns().collect::<Vec<_>>());
        Code::UniqueViolation.error(format!("another row of `{}` has the same ({columns})", self.name))
    }

    /// The names of some columns, for a message.
    pub fn names(&self, columns: &[ColumnId]) -> String {
        columns.iter().map(|column| self[*column].name.as_str()).collect::<Vec<_>>().join(", ")
    }
}

impl std::ops::Index<ColumnId> for Table {
    type Output = Column;

    fn index(&self, id: ColumnId) -> &Column {
        &self.columns[id]
    }
}

impl Column {
    /// A column with no bounds, that allows NULL.
    pub fn new(name: impl Into<Text>, ty: Type) -> Self {
        Self { name: name.into(), ty, declared: Text::const_new(ty.name()), ..Self::default() }
    }
}

impl Default for Fill {
    fn default() -> Self {
        Self::Constant(Value::Null)
    }
}

impl Type {
    /// The type's name, in lower case.
    pub const fn name(self) -> &'static str {
        self.words().0
    }

    /// How a request writes a value of this type.
    pub(crate) const fn spelling(self) -> &'static str {
        self.words().1
    }

    const fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Text => ("text", "a string"),
            Self::Integer => ("integer", "an integer"),
            Self::Float => ("float", "a number"),
            Self::Decimal => ("decimal", "a number of at most 28 digits"),
            Self::Boolean => ("boolean", "true or false"),
            Self::Date => ("date", "a day such as \"2027-03-01\""),
            Self::Time => ("time", "a time such as \"09:30:00\""),
            Self::Timestamp => ("timestamp", "an instant such as \"2027-03-01T09:30:00Z\""),
            Self::Uuid => ("uuid", "a UUID"),
            Self::Bytes => ("bytes", "bytes in base64"),
            Self::Json => ("json", "JSON"),
            Self::Other => ("unknown", "a string in the database's own spelling"),
        }
    }

    /// Whether it is an integer, a float or a decimal.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Float | Self::Decimal)
    }

    /// Whether its values can be compared and ordered. JSON and unknown types cannot.
    pub fn is_comparable(self) -> bool {
        !matches!(self, Self::Json | Self::Other)
    }
}

impl UniqueKey {
    /// A key on plain columns that covers every row.
    pub fn on(name: impl Into<Text>, table: &Table, columns: &[ColumnId]) -> Self {
        let names: Vec<_> = columns.iter().map(|column| crate::ddl::quoted(&table[*column].name)).collect();
        Self {
            name: name.into(),
            parts: columns.iter().map(|&column| KeyPart { column, or_else: Value::Null }).collect(),
            nulls_equal: false,
            covers: Predicate::TRUE,
            target: format!("({})", names.join(", ")),
        }
    }

    /// Its columns.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = ColumnId> + Clone {
        self.parts.iter().map(|part| part.column)
    }

    /// Whether it covers every row, by its columns as they are.
    pub fn is_plain(&self) -> bool {
        self.covers.is_true() && self.parts.iter().all(|part| part.or_else.is_null())
    }

    /// Whether its columns are exactly these, in any order.
    pub fn is_on(&self, columns: &[ColumnId]) -> bool {
        self.columns().all(|column| columns.contains(&column))
            && columns.iter().all(|column| self.columns().any(|own| own == *column))
    }

    /// What a row holds in this key, or `None` if the key does not constrain the row.
    pub fn of(&self, row: &[Value]) -> Option<Vec<Value>> {
        crate::reference::matches(&self.covers, row).then_some(())?;
        let cell = |part: &KeyPart| if row[part.column].is_null() { &part.or_else } else { &row[part.column] }.clone();
        let key: Vec<_> = self.parts.iter().map(cell).collect();
        (self.nulls_equal || !key.iter().any(Value::is_null)).then_some(key)
    }
}

impl ForeignKey {
    /// Each referring column with the parent's column that it points at.
    pub fn pairs(&self) -> impl Iterator<Item = (ColumnId, ColumnId)> {
        self.columns.iter().copied().zip(self.parent_columns.iter().copied())
    }

    /// What a change to a parent row does to the rows that refer to it. `None` if it does not concern them.
    pub fn effect(&self, change: &Change) -> Option<Effect> {
        let (action, reset, cascaded) = match change {
            Change::Delete => (self.on_delete, &self.reset, Change::Delete),
            Change::Update(changed) => {
                let moved = self.pairs().filter(|(_, parent)| changed.contains(parent));
                let moved: Vec<_> = moved.map(|(column, _)| column).collect();
                (!moved.is_empty()).then_some(())?;
                (self.on_update, &self.columns, Change::Update(moved))
            }
        };
        let change = match action {
            Action::NoAction | Action::Restrict => None,
            Action::Cascade => Some(cascaded),
            Action::SetNull | Action::SetDefault => Some(Change::Update(reset.clone())),
        };
        Some(Effect { action, change })
    }
}

/// What a statement does to an existing row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// Deletes it.
    Delete,
    /// Assigns these columns.
    Update(Vec<ColumnId>),
}

/// What a foreign key makes of a change to its parent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    /// The key's action.
    pub action: Action,
    /// What that does to the referring rows. `None` if they stay as they are, and block the change.
    pub change: Option<Change>,
}
