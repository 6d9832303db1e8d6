//! A cell in SQL: as it is stored, as it must be compared, and as it is sent back.

use super::{Assigned, Row, Wire, Writer};
use crate::matcher::Value;
use crate::matcher::ddl::Dialect::{Postgres, Sqlite};
use crate::matcher::schema::{Column, ColumnId, Spelling, Type};

/// The text that SQLite stores for a value. Times are spelt as its own functions spell them, and sort as text.
pub(crate) fn sqlite_text(value: &Value) -> String {
    match value {
        Value::Timestamp(instant) => format!("{} {}", instant.date(), sqlite_text(&Value::Time(instant.time()))),
        Value::Time(time) if time.subsec_nanosecond() != 0 => format!("{time:.6}"),
        other => other.to_string(),
    }
}

/// A value as SQLite is to store it in a column that has this spelling.
pub(super) fn respelt(value: &Value, spelling: Spelling) -> Value {
    match (value, spelling) {
        (Value::Uuid(uuid), Spelling::Bytes) => Value::Bytes(uuid.into_bytes().into()),
        (Value::Uuid(uuid), Spelling::Hex { upper, hyphens }) => {
            let text = if hyphens { uuid.to_string() } else { uuid.simple().to_string() };
            Value::Text(if upper { text.to_uppercase() } else { text }.into())
        }
        (Value::Timestamp(_), Spelling::Ticks(unit)) => match value.microseconds().unwrap_or(0) {
            whole if whole % unit == 0 => Value::Integer(whole / unit),
            finer => Value::Float(finer as f64 / unit as f64),
        },
        (Value::Timestamp(instant), Spelling::Instant { separator, milliseconds, zone }) => {
            let time = match milliseconds && instant.microsecond() == 0 {
                true => format!("{:.3}", instant.time()),
                false => sqlite_text(&Value::Time(instant.time())),
            };
            Value::Text(format!("{}{separator}{time}{zone}", instant.date()).into())
        }
        _ => value.clone(),
    }
}

impl Writer<'_> {
    /// The cell as it is stored.
    #[inline]
    pub fn cell(&mut self, row: Row, id: ColumnId) -> &mut Self {
        let column = &row.table[id];
        match row.assigned {
            Assigned::Values(set) if let Some((_, value)) = set.iter().find(|(set, _)| *set == id) => {
                self.value(column, value)
            }
            Assigned::From(alias, set) if set.contains(&id) => self.sql(alias).sql(".").name(&column.name),
            // Unqualified, SQLite would read the name of a column that has been dropped as a string.
            _ => self.sql(row.alias).sql(".").name(&column.name),
        }
    }

    /// Whether the database's own `=` on a column is other than the where tree's.
    #[inline]
    pub(super) fn is_inexact(&self, column: &Column) -> bool {
        column.loose
            || !self.is_postgres() && matches!(column.ty, Type::Date | Type::Time | Type::Timestamp | Type::Uuid)
    }

    /// The cell in a form on which `=` is the where tree's.
    #[inline]
    pub(super) fn exact(&mut self, row: Row, id: ColumnId) -> &mut Self {
        if self.is_inexact(&row.table[id]) { self.ordered(row, id) } else { self.cell(row, id) }
    }

    /// The cell in a form on which `<` is the where tree's too.
    #[inline]
    pub(super) fn ordered(&mut self, row: Row, id: ColumnId) -> &mut Self {
        let column = &row.table[id];
        match (self.dialect, column.ty) {
            (Postgres, Type::Text) if column.loose => self.sql("CAST(").cell(row, id).sql(" AS text) COLLATE \"C\""),
            (Postgres, Type::Text) => self.cell(row, id).sql(" COLLATE \"C\""),
            // SQLite holds these in whatever spelling they were given.
            (Sqlite, Type::Date | Type::Time | Type::Timestamp | Type::Uuid) => {
                self.sql("tenantwall_").sql(column.ty.name()).sql("(").cell(row, id).sql(")")
            }
            (Sqlite, _) if column.loose => self.cell(row, id).sql(" COLLATE BINARY"),
            _ => self.cell(row, id),
        }
    }

    /// The cell as a number that has the value which is read from it.
    pub(super) fn numeric(&mut self, row: Row, id: ColumnId) -> &mut Self {
        match (self.dialect, Wire::of(&row.table[id])) {
            // Cast directly, the 4-byte 0.1 would be 0.10000000149.
            (Postgres, Wire::Single) => self.sql("CAST(CAST(").cell(row, id).sql(" AS text) AS float8)"),
            (Postgres, Wire::Of(Type::Boolean)) => self.sql("CAST(").cell(row, id).sql(" AS int)"),
            _ => self.cell(row, id),
        }
    }

    /// A date or a timestamp, as microseconds since 1970.
    pub(super) fn microseconds(&mut self, row: Row, id: ColumnId) -> &mut Self {
        match self.dialect {
            Postgres => self.sql("extract(epoch FROM ").cell(row, id).sql(") * 1000000"),
            Sqlite => self.sql("tenantwall_microseconds(").ordered(row, id).sql(")"),
        }
    }

    /// What `write` writes, in the form that the driver decodes for `column`.
    #[inline]
    pub(super) fn sent(&mut self, column: &Column, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        if self.travels_as_text(column) { write(self.sql("CAST(")).sql(" AS text)") } else { write(self) }
    }

    /// Some cells of a row, as the columns of a result.
    #[inline]
    pub(super) fn outputs(&mut self, row: Row, columns: impl IntoIterator<Item = ColumnId>) -> &mut Self {
        self.list(", ", columns, |writer, id| {
            writer.sent(&row.table[id], |writer| writer.cell(row, id));
        })
    }
}
