//! One small SQL writer, for two dialects. Fidelity lives in details that a query builder would hide.

mod cell;
mod check;
mod predicate;
mod read;
mod walk;
mod write;

use std::fmt::Write;

#[cfg(feature = "sqlite")]
pub(crate) use cell::sqlite_text;
pub(crate) use check::{Subject, Verdict};
#[cfg(feature = "sqlite")]
pub(crate) use predicate::storable;
pub(crate) use read::group_types;
pub(crate) use write::is_batched;

use crate::Schema;
use crate::matcher::Value;
use crate::matcher::ddl::Dialect;
use crate::matcher::operation::Rows;
use crate::matcher::schema::{Bounds, Column, ColumnId, Spelling, Table, Type};

/// What a statement's error starts with when a check fails. The check's position follows.
pub(crate) const REFUSAL: &str = "tenantwall:";

/// A statement with its parameters.
#[derive(Debug, Default)]
pub struct Statement {
    pub(crate) text: String,
    pub(crate) params: Vec<(Param, Wire)>,
    /// A plan that was made for other parameters could be ruinous for these, or is not worth keeping.
    pub(crate) is_one_off: bool,
    /// It returns few enough rows to hold at once.
    pub(crate) is_page: bool,
    /// It ends in one row of `VALUES`, to be repeated for each row of its parameters. Only SQLite is given such.
    pub(crate) is_batched: bool,
}

#[derive(Debug)]
pub(crate) enum Param {
    One(Value),
    /// One column of some rows.
    Many(Rows, ColumnId),
}

impl Param {
    fn many(rows: &Rows, id: ColumnId, column: &Column) -> Self {
        match column.spelling {
            Spelling::Usual => Self::Many(rows.clone(), id),
            other => Self::Many(Rows::new(Vec::from_iter(rows.iter().map(|row| cell::respelt(&row[id], other))), 1), 0),
        }
    }
}

/// The type that PostgreSQL is told a parameter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Wire {
    Of(Type),
    Single,
    ZonelessTimestamp,
}

impl Wire {
    #[inline]
    fn of(column: &Column) -> Self {
        match column.ty {
            Type::Float if column.bounds == Bounds::Single => Self::Single,
            Type::Timestamp if column.declared.ends_with("without time zone") => Self::ZonelessTimestamp,
            Type::Decimal | Type::Json | Type::Other => Self::Of(Type::Text),
            ty => Self::Of(ty),
        }
    }
}

/// Writes one statement.
pub(crate) struct Writer<'a> {
    dialect: Dialect,
    schema: &'a Schema,
    out: &'a mut Statement,
    aliases: usize,
    /// Values are written as literals, where an index on an expression or a partial index must recognise them.
    inline: bool,
    /// A row that is tested for as a parent is also locked, so that it cannot be swapped for another of its key.
    locks_parents: bool,
}

/// A row that SQL can read the cells of.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    table: &'a Table,
    alias: &'a str,
    assigned: Assigned<'a>,
}

/// The cells in which a row, as a write would leave it, differs from the stored one.
#[derive(Clone, Copy)]
enum Assigned<'a> {
    Nothing,
    Values(&'a [(ColumnId, Value)]),
    /// These columns of the row with this alias.
    From(&'a str, &'a [ColumnId]),
}

impl<'a> Row<'a> {
    pub fn new(table: &'a Table, alias: &'a str) -> Self {
        Self { table, alias, assigned: Assigned::Nothing }
    }

    /// This row, with `columns` from the row that has `alias`.
    pub fn with(self, alias: &'a str, columns: &'a [ColumnId]) -> Self {
        Self { assigned: Assigned::From(alias, columns), ..self }
    }
}

/// A hole in a predicate that can write itself.
pub(crate) trait Slot: Clone {
    fn write(&self, writer: &mut Writer, row: Row);

    /// The columns of the row that it reads.
    fn columns(&self) -> Vec<ColumnId>;
}

impl Slot for ! {
    fn write(&self, _: &mut Writer, _: Row) {}

    fn columns(&self) -> Vec<ColumnId> {
        *self
    }
}

/// A value as SQL.
pub(crate) fn literal(dialect: Dialect, value: &Value) -> String {
    let mut statement = Statement::default();
    Writer::inline(dialect, &Schema::default(), &mut statement).literal(value);
    statement.text
}

impl<'a> Writer<'a> {
    /// Starts a statement in `out`, whose buffers are used again.
    #[inline]
    pub fn new(dialect: Dialect, schema: &'a Schema, out: &'a mut Statement) -> Self {
        out.text.clear();
        out.params.clear();
        (out.is_one_off, out.is_page, out.is_batched) = (false, false, false);
        Self { dialect, schema, out, aliases: 0, inline: false, locks_parents: false }
    }

    /// Starts a piece of SQL that has no parameters.
    pub fn inline(dialect: Dialect, schema: &'a Schema, out: &'a mut Statement) -> Self {
        Self { inline: true, ..Self::new(dialect, schema, out) }
    }

    #[inline]
    fn is_postgres(&self) -> bool {
        self.dialect == Dialect::Postgres
    }

    #[inline]
    pub fn sql(&mut self, text: &str) -> &mut Self {
        self.out.text.push_str(text);
        self
    }

    /// The one of two spellings that this dialect takes.
    #[inline]
    fn either(&mut self, sqlite: &str, postgres: &str) -> &mut Self {
        self.sql(if self.is_postgres() { postgres } else { sqlite })
    }

    #[inline]
    fn number(&mut self, number: usize) -> &mut Self {
        self.sql(number.format_into(&mut core::fmt::NumBuffer::new()))
    }

    #[inline]
    fn name(&mut self, name: &str) -> &mut Self {
        self.sql("\"");
        if name.bytes().any(|byte| byte == b'"') { self.sql(&name.replace('"', "\"\"")) } else { self.sql(name) }
            .sql("\"")
    }

    /// A table by its full name, which no temporary table, CTE or search path can capture.
    #[inline]
    fn table(&mut self, table: &Table, alias: &str) -> &mut Self {
        self.name(&table.namespace).sql(".").name(&table.local_name).sql(" AS ").sql(alias)
    }

    /// An alias that nothing else in the statement has.
    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("tenantwall_{}", self.aliases)
    }

    #[inline]
    pub fn list<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.sql(separator);
            }
            write(self, item);
        }
        self
    }

    /// Prints a placeholder and keeps its value, so that the two cannot fall out of step.
    #[inline]
    fn param(&mut self, param: Param, wire: Wire) -> &mut Self {
        self.out.params.push((param, wire));
        let number = self.out.params.len();
        if self.is_postgres() { self.sql("$").number(number) } else { self.sql("?") }
    }

    #[inline]
    fn scalar(&mut self, value: Value, wire: Wire) -> &mut Self {
        match () {
            () if self.inline => self.literal(&value),
            () if self.is_postgres() || self.has_spare_params() => self.param(Param::One(value), wire),
            // SQLite compares each constant with all before it, which takes seconds for thousands. A subquery is none.
            () => self.sql("(SELECT ").param(Param::One(value), wire).sql(")"),
        }
    }

    /// A value of a column's type.
    #[inline]
    fn value(&mut self, column: &Column, value: &Value) -> &mut Self {
        self.typed(column, |writer| writer.scalar(cell::respelt(value, column.spelling), Wire::of(column)))
    }

    /// Casts what `write` writes to a column's type, if it travels as text.
    #[inline]
    fn typed(&mut self, column: &Column, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        if !self.travels_as_text(column) {
            return write(self);
        }
        // A cast to the declared decimal type would round a comparand.
        write(self.sql("CAST("))
            .sql(" AS ")
            .sql(if column.ty == Type::Decimal { "numeric" } else { &column.declared })
            .sql(")")
    }

    #[inline]
    fn travels_as_text(&self, column: &Column) -> bool {
        self.is_postgres() && (column.loose || matches!(column.ty, Type::Decimal | Type::Json | Type::Other))
    }

    pub fn literal(&mut self, value: &Value) -> &mut Self {
        let text = match (value, self.dialect) {
            (Value::Null, _) => return self.sql("NULL"),
            (Value::Boolean(true), _) => return self.either("1", "true"),
            (Value::Boolean(false), _) => return self.either("0", "false"),
            (Value::Integer(_) | Value::Float(_) | Value::Decimal(_), Dialect::Sqlite) | (Value::Integer(_), _) => {
                return self.sql(&value.to_string());
            }
            (Value::Bytes(bytes), _) => {
                self.either("x'", "E'\\\\x");
                bytes.iter().for_each(|byte| _ = write!(self.out.text, "{byte:02x}"));
                return self.sql("'");
            }
            (_, Dialect::Sqlite) => cell::sqlite_text(value).replace('\'', "''"),
            (_, Dialect::Postgres) => value.to_string().replace('\'', "''"),
        };
        // An `E` string reads the same whatever `standard_conforming_strings` says.
        match self.is_postgres() && text.contains('\\') {
            true => self.sql("E'").sql(&text.replace('\\', "\\\\")).sql("'"),
            false => self.sql("'").sql(&text).sql("'"),
        }
    }

    /// A `SELECT` of some columns of `rows`, under their own names. However many rows there are, each column is
    /// one parameter.
    fn rows<'c>(&mut self, rows: &Rows, columns: impl IntoIterator<Item = (ColumnId, &'c Column)>) -> &mut Self {
        let is_series = rows.len() != 1 && !self.is_postgres();
        if is_series {
            self.sql("WITH RECURSIVE tenantwall_series(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM tenantwall_series WHERE i + 1 < ");
            self.param(Param::One(Value::Integer(rows.len() as i64)), Wire::Of(Type::Integer)).sql(") ");
        }
        self.sql("SELECT ").list(", ", columns, |writer, (id, column)| {
            let many = || Param::many(rows, id, column);
            match rows.cell(0, id) {
                Some(only) if rows.len() == 1 => writer.value(column, only),
                _ if is_series => writer.sql("tenantwall_cell(").param(many(), Wire::of(column)).sql(", i)"),
                _ => writer.typed(column, |writer| writer.sql("unnest(").param(many(), Wire::of(column)).sql(")")),
            };
            writer.sql(" AS ").name(&column.name);
        });
        self.sql(if is_series { " FROM tenantwall_series" } else { "" })
    }
}
