//! Writes a statement's tree out again, with the wall in it.
//!
//! Nothing of the user's text is copied but literals, so the engine runs only what was understood here. Every node is
//! matched in full: a new one in sqlparser breaks the build, not the wall.

use std::ops::{BitOr, BitOrAssign};

use sqlparser::ast::Ident;

use super::lexer::Lexeme;
use super::names;
use crate::Result;
use crate::matcher::Text;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::{Change, TableId};
use crate::scope::Shape;
use crate::wall::Wall;

/// What evaluating an expression involves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Facts(u8);

impl Facts {
    pub const NONE: Self = Self(0);
    /// Its value can differ from row to row.
    pub const VARIES: Self = Self(1);
    /// It may fail on some rows, so it must never run on a hidden one.
    pub const MAY_FAIL: Self = Self(2);
    /// It may fail, but then on every row alike. Running it once before any row is read gives nothing away.
    pub const MAY_FAIL_ALIKE: Self = Self(4);
    /// It reads a column that is not known to be of a plain type.
    pub const OPAQUE: Self = Self(8);
    /// It runs some of its parts only for some rows.
    pub const LAZY: Self = Self(16);

    /// It reads a column that is not text.
    pub const NOT_TEXT: Self = Self(32);
    /// It holds a float. Beside [`Facts::DECIMAL`] that makes a cast, which a large decimal fails.
    pub const FLOAT: Self = Self(64);
    /// It reads a decimal column.
    pub const DECIMAL: Self = Self(128);

    pub fn has(self, fact: Self) -> bool {
        self.0 & fact.0 != 0
    }

    /// The facts of an operation that may fail, on operands with these facts.
    pub fn fallible(self) -> Self {
        self | if self.has(Self::VARIES) { Self::MAY_FAIL } else { Self::MAY_FAIL_ALIKE }
    }

    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }
}

impl BitOr for Facts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Facts {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Something in a `FROM`, as expressions can name it.
pub(super) struct Source {
    pub alias: Text,
    pub columns: Columns,
}

pub(super) enum Columns {
    Of(TableId),
    /// A function's result, of which these names are known to be columns.
    Function(Vec<Text>),
    Unknown,
}

/// A `WITH` query in scope.
pub(super) struct Cte {
    pub name: Text,
    /// The name that it is written under, which no table has. If the engine's scoping ever differed from ours, the
    /// statement would fail rather than read a table with no wall.
    pub written: String,
    pub state: CteState,
    /// If it inserts rows that are certainly visible: their table, and which column each returned one is.
    pub inserted: Option<(TableId, Vec<Option<usize>>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CteState {
    Later,
    Open,
    Done { outputs_may_fail: bool },
}

pub(super) struct Printer<'a> {
    pub wall: &'a Wall,
    pub shape: Shape,
    pub dialect: Dialect,
    pub lexemes: &'a [Lexeme<'a>],
    pub out: String,
    /// The sources of each enclosing query, innermost last.
    pub sources: Vec<Source>,
    pub ctes: Vec<Cte>,
    /// Conditions that run, before any row is read, whatever may fail alike on every row.
    pub gates: Vec<String>,
    /// Output names that SQLite lets a `WHERE` use, and that stand for something which may fail. An empty one
    /// stands for any name that is an expression's own text.
    pub fallible_aliases: Vec<Text>,
    /// The position among the lexemes of the alias in SQLite's `INSERT INTO t AS x`.
    pub insert_alias: Option<usize>,
    /// What [`Cte::inserted`] is to be for the insert that was last written.
    pub inserted: Option<(TableId, Vec<Option<usize>>)>,
    pub found: Found,
}

/// What the printer has learnt about the whole statement.
#[derive(Debug, Default)]
pub(super) struct Found {
    pub ctes: usize,
    pub reads_tables: bool,
    /// Each table that it writes, with what happens to existing rows.
    pub writes: Vec<(TableId, Option<Change>)>,
    /// Tables to lock first, because a cascade could otherwise reach rows that its check has not seen.
    pub locks: Vec<TableId>,
    /// What was written depends on the value of a literal.
    pub reads_literals: bool,
    /// The tenant columns that it fills in.
    pub stamps: Vec<(TableId, usize)>,
    pub cte_may_fail: bool,
    pub has_named_params: bool,
    pub merges_columns: bool,
    pub wraps_tables: bool,
    pub names_rowid: bool,
}

impl Printer<'_> {
    pub fn is_postgres(&self) -> bool {
        self.dialect == Dialect::Postgres
    }

    #[inline]
    pub fn sql(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    pub fn sql_if(&mut self, condition: bool, text: &str) -> &mut Self {
        self.sql(if condition { text } else { "" })
    }

    pub fn quoted(&mut self, name: &str) -> &mut Self {
        names::push_quoted(&mut self.out, name, self.dialect);
        self
    }

    pub fn name(&self, ident: &Ident) -> Result<Text> {
        names::name(ident, self.dialect)
    }

    pub fn ident(&mut self, ident: &Ident) -> Result<&mut Self> {
        let name = self.name(ident)?;
        Ok(self.quoted(&name))
    }

    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<Facts>,
    ) -> Result<Facts> {
        let mut facts = Facts::NONE;
        for (position, item) in items.into_iter().enumerate() {
            facts |= write(self.sql_if(position > 0, ", "), item)?;
        }
        Ok(facts)
    }

    pub fn names<'n>(&mut self, names: impl IntoIterator<Item = &'n Text>) -> &mut Self {
        for (position, name) in names.into_iter().enumerate() {
            self.sql_if(position > 0, ", ").quoted(name);
        }
        self
    }

    /// What `write` writes, kept apart for a place that is not known yet.
    pub fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<(String, T)> {
        let start = self.out.len();
        let done = write(self)?;
        Ok((self.out.split_off(start), done))
    }

    /// What keeps the planner from merging a subquery with the query around it, or moving conditions into it.
    pub fn fence(&self) -> &'static str {
        if self.is_postgres() { " OFFSET 0" } else { " LIMIT -1 OFFSET 0" }
    }
}
