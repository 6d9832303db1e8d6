//! Selects and groups in SQL.

use super::{Param, Row, Slot, Wire, Writer};
use crate::matcher::operation::{Granularity, Group, Measure, Select};
use crate::matcher::schema::{Column, ColumnId, Table, Type};
use crate::matcher::{Predicate, Value};

/// A result of at most so many rows need not be streamed.
const PAGE_ROWS: u64 = 256;

impl Writer<'_> {
    #[inline]
    pub fn select(&mut self, select: &Select) {
        let row = Row::new(&self.schema[select.table], "t");
        self.sql("SELECT ").outputs(row, select.columns.iter().copied()).matching(row, &select.filter);
        if !select.order.is_empty() {
            self.sql(" ORDER BY ");
        }
        self.list(", ", &select.order, |writer, sort| {
            let column = &row.table[sort.column];
            let is_native = sort.by_key && !matches!(column.ty, Type::Date | Type::Time | Type::Timestamp);
            if is_native {
                writer.cell(row, sort.column)
            } else {
                writer.ordered(row, sort.column)
            };
            writer.sql(if sort.descending { " DESC" } else { "" });
            // Said needlessly, this would cost SQLite its index.
            if !column.required && !writer.is_postgres() {
                writer.sql(if sort.descending { " NULLS FIRST" } else { " NULLS LAST" });
            }
        });
        self.out.is_page = select.limit.is_some_and(|limit| limit <= PAGE_ROWS);
        // Both planners want to know the limit; as a parameter, it makes SQLite plan again on every run.
        let most = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        if select.limit.is_some() || select.offset > 0 {
            self.sql(" LIMIT ")
                .number(most(select.limit.unwrap_or(u64::MAX)).min(i64::MAX - most(select.offset)) as usize);
        }
        if select.offset > 0 {
            self.sql(" OFFSET ").param(Param::One(Value::Integer(most(select.offset))), Wire::Of(Type::Integer));
        }
    }

    /// `FROM` a row's table, `WHERE` a filter holds.
    #[inline]
    pub(super) fn matching<H: Slot>(&mut self, row: Row, filter: &Predicate<H>) -> &mut Self {
        self.sql(" FROM ").table(row.table, row.alias).sql(" WHERE ").predicate(filter, row)
    }

    pub fn group(&mut self, group: &Group) {
        let row = Row::new(&self.schema[group.table], "t");
        self.sql("SELECT ").list(", ", &group.keys, |writer, (id, period)| {
            writer.sent(&row.table[*id], |writer| writer.key(row, *id, *period));
        });
        self.sql(if group.keys.is_empty() || group.measures.is_empty() { "" } else { ", " });
        self.list(", ", &group.measures, |writer, measure| {
            writer.sent(&Column::new("", measured(row.table, *measure)), |writer| writer.measure(row, *measure));
        });
        self.matching(row, &group.filter).sql(if group.keys.is_empty() { "" } else { " GROUP BY " });
        self.list(", ", &group.keys, |writer, (id, period)| _ = writer.key(row, *id, *period));
    }

    fn key(&mut self, row: Row, id: ColumnId, period: Option<Granularity>) -> &mut Self {
        let Some(period) = period else { return self.exact(row, id) };
        if !self.is_postgres() {
            return self.sql("tenantwall_period(").ordered(row, id).sql(", ").number(period as usize).sql(")");
        }
        self.sql("CAST(date_trunc('").sql(period.name()).sql("', ");
        match Wire::of(&row.table[id]) {
            Wire::Of(Type::Timestamp) => self.cell(row, id).sql(" AT TIME ZONE 'UTC'"),
            _ => self.sql("CAST(").cell(row, id).sql(" AS timestamp)"),
        };
        self.sql(") AS date)")
    }

    fn measure(&mut self, row: Row, measure: Measure) -> &mut Self {
        let (function, id) = match measure {
            Measure::Rows => return self.sql("count(*)"),
            Measure::Count(id) => return self.sql("count(").cell(row, id).sql(")"),
            Measure::CountDistinct(id) => return self.sql("count(DISTINCT ").exact(row, id).sql(")"),
            // SQLite's own sum overflows on integers and rounds decimals.
            Measure::Sum(id) if !self.is_postgres() && row.table[id].ty != Type::Float => ("tenantwall_sum(", id),
            Measure::Sum(id) => ("sum(", id),
            Measure::Min(id) => ("min(", id),
            Measure::Max(id) => ("max(", id),
        };
        // PostgreSQL has no least UUID or bytes, but their hex digits sort as they do.
        match row.table[id].ty {
            Type::Uuid if self.is_postgres() => {
                self.sql("CAST(").sql(function).sql("CAST(").cell(row, id).sql(" AS text) COLLATE \"C\") AS uuid)")
            }
            Type::Bytes if self.is_postgres() => {
                self.sql("decode(").sql(function).sql("encode(").cell(row, id).sql(", 'hex') COLLATE \"C\"), 'hex')")
            }
            Type::Boolean | Type::Float => self.sql(function).numeric(row, id).sql(")"),
            _ => self.sql(function).ordered(row, id).sql(")"),
        }
    }
}

/// The types of the columns that a group's statement returns.
pub(crate) fn group_types(table: &Table, group: &Group) -> Vec<Type> {
    let keys = group.keys.iter().map(|(id, period)| if period.is_some() { Type::Date } else { table[*id].ty });
    keys.chain(group.measures.iter().map(|measure| measured(table, *measure))).collect()
}

fn measured(table: &Table, measure: Measure) -> Type {
    match measure {
        Measure::Sum(id) if table[id].ty == Type::Float => Type::Float,
        Measure::Sum(_) => Type::Decimal,
        Measure::Min(id) | Measure::Max(id) if table[id].ty != Type::Boolean => table[id].ty,
        _ => Type::Integer,
    }
}
