//! Predicates in SQL.
//!
//! Under AND and OR, a NULL acts just as false does. So each primitive is written plainly, where an index can serve
//! it, and only a negation has to say that NULL counts as false.

use std::sync::Arc;

use super::{Param, Row, Slot, Wire, Writer};
use crate::matcher::operation::Rows;
use crate::matcher::pattern::Pattern;
use crate::matcher::predicate::{Columns, Comparison, Days, Exists, Join, Relation};
use crate::matcher::schema::{Column, ColumnId, Type};
use crate::matcher::value::time::DAY;
use crate::matcher::value::{Decimal, decimal_to_float, float_to_decimal};
use crate::matcher::{Predicate, Value};

/// How many terms stand side by side. SQLite nests them one deeper each, and stops at a depth of 1,000.
const FLAT_TERMS: usize = 8;
/// Past so many parameters, a statement spends none on what only helps the planner.
const SPARE_PARAMS: usize = 500;
/// A list of more values than this is sent to SQLite as one parameter, and gets a plan of its own on PostgreSQL.
const SHORT_LIST: usize = 32;

fn operator(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => " = ",
        Comparison::Lt => " < ",
        Comparison::Lte => " <= ",
        Comparison::Gt => " > ",
        Comparison::Gte => " >= ",
    }
}

impl Writer<'_> {
    /// Writes a predicate so that it can stand beside AND or OR as it is.
    #[inline]
    pub fn predicate<H: Slot>(&mut self, predicate: &Predicate<H>, row: Row) -> &mut Self {
        match predicate {
            Predicate::And(parts) if parts.is_empty() => self.either("1", "true"),
            Predicate::Or(parts) if parts.is_empty() => self.either("0", "false"),
            Predicate::And(parts) => self.terms(" AND ", parts, row),
            Predicate::Or(parts) => self.terms(" OR ", parts, row),
            Predicate::Not(inner) => match &**inner {
                Predicate::Null(column) => self.cell(row, *column).sql(" IS NOT NULL"),
                Predicate::Exists(_) => self.sql("NOT ").predicate(inner, row),
                Predicate::And(_) | Predicate::Or(_) => self.predicate(inner, row).either(" IS NOT 1", " IS NOT TRUE"),
                _ => self.sql("(").predicate(inner, row).either(") IS NOT 1", ") IS NOT TRUE"),
            },
            Predicate::Null(column) => self.cell(row, *column).sql(" IS NULL"),
            Predicate::Compare(column, comparison, value) => self.compare(row, *column, *comparison, value),
            Predicate::In(column, values) => self.among(row, *column, values),
            Predicate::Like(column, pattern) => self.like(row, *column, pattern),
            Predicate::Columns(columns) => self.columns(row, columns),
            Predicate::Exists(exists) => self.exists(row, exists),
            Predicate::Hole(slot) => {
                slot.write(self, row);
                self
            }
        }
    }

    fn terms<H: Slot>(&mut self, joiner: &str, parts: &[Predicate<H>], row: Row) -> &mut Self {
        self.sql("(").list(joiner, parts.chunks(parts.len().div_ceil(FLAT_TERMS)), |writer, terms| {
            match terms {
                [term] => writer.predicate(term, row),
                _ => writer.terms(joiner, terms, row),
            };
        });
        self.sql(")")
    }

    #[inline]
    pub(super) fn has_spare_params(&self) -> bool {
        self.out.params.len() < SPARE_PARAMS
    }

    #[inline]
    fn compare(&mut self, row: Row, id: ColumnId, comparison: Comparison, value: &Value) -> &mut Self {
        let column = &row.table[id];
        match value {
            _ if self.is_inexact(column) => self.compare_inexact(row, id, comparison, value),
            Value::Decimal(decimal) if !self.is_postgres() => {
                let (nearest, side) = storable(*decimal);
                match comparison.against_nearest(side) {
                    Some(settled) => self.cell(row, id).sql(operator(settled)).value(column, &nearest),
                    None => self.sql("0"),
                }
            }
            _ if comparison == Comparison::Eq => self.cell(row, id).sql(" = ").value(column, value),
            _ => self.ordered(row, id).sql(operator(comparison)).value(column, value),
        }
    }

    /// No index serves the exact form, so a looser test on the stored one goes beside it.
    fn compare_inexact(&mut self, row: Row, id: ColumnId, comparison: Comparison, value: &Value) -> &mut Self {
        let column = &row.table[id];
        self.sql("(");
        if comparison == Comparison::Eq {
            self.near_any(row, id, std::slice::from_ref(value));
        }
        if !self.is_postgres() && matches!(column.ty, Type::Date | Type::Timestamp) && self.has_spare_params() {
            // Whatever its zone, text starts with a day next to the instant's own. Numbers sort before all text.
            let day = |days: i64| Value::from_microseconds(Type::Date, value.microseconds()? + days * DAY);
            if let Some(first) = day(-2).filter(|_| !matches!(comparison, Comparison::Lt | Comparison::Lte)) {
                self.sql("(").cell(row, id).sql(" >= ").value(column, &first);
                if let Some(last) = day(3).filter(|_| comparison == Comparison::Eq) {
                    self.sql(" AND ").cell(row, id).sql(" < ").value(column, &last);
                }
                self.sql(" OR ").cell(row, id).sql(" < '') AND ");
            } else if let Some(last) = day(3).filter(|_| !matches!(comparison, Comparison::Gt | Comparison::Gte)) {
                self.cell(row, id).sql(" < ").value(column, &last).sql(" AND ");
            }
        }
        self.ordered(row, id).sql(operator(comparison)).scalar(value.clone(), Wire::Of(column.ty)).sql(")")
    }

    /// A tenant column equals the SQL `tenant`, or is in it if that `is_list`.
    pub fn tenant_is(&mut self, row: Row, id: ColumnId, tenant: &str, is_list: bool) {
        let column = &row.table[id];
        if is_list {
            self.exact(row, id).either(" IN (SELECT value FROM json_each(", " = ANY(").sql(tenant).either("))", ")");
            return;
        }
        // No index serves the exact form, so a looser test on the stored one goes beside it.
        let near = match column.ty {
            Type::Uuid if !self.is_postgres() => {
                let bare = format!("replace({tenant}, '-', '')");
                format!(" IN ({tenant}, upper({tenant}), {bare}, upper({bare}), tenantwall_uuid_bytes({tenant}))")
            }
            _ if !column.loose || matches!(column.bounds, crate::matcher::schema::Bounds::Labels(_)) => {
                self.exact(row, id).sql(" = ").sql(tenant);
                return;
            }
            _ if self.is_postgres() => format!(" = CAST({tenant} AS {})", column.declared),
            _ => format!(" = {tenant}"),
        };
        self.sql("(").cell(row, id).sql(&near).sql(" AND ").exact(row, id).sql(" = ").sql(tenant).sql(")");
    }

    /// A test that an index can serve and that every cell equal to one of `values` passes, then `AND`.
    fn near_any(&mut self, row: Row, id: ColumnId, values: &[Value]) {
        let column = &row.table[id];
        let spellings = |value: &Value| match value {
            Value::Uuid(uuid) => {
                let texts = [uuid.to_string(), uuid.simple().to_string()].map(|text| [text.to_uppercase(), text]);
                texts
                    .into_iter()
                    .flatten()
                    .map(|text| Value::Text(text.into()))
                    .chain([Value::Bytes(uuid.into_bytes().into())])
                    .collect()
            }
            // The cast to an enum fails on a label that it lacks.
            Value::Text(_) if column.bounds.contain(value) => vec![value.clone()],
            _ => Vec::new(),
        };
        let near: Vec<_> = values.iter().flat_map(spellings).collect();
        let is_complete = column.ty == Type::Uuid || near.len() == values.len();
        if is_complete && self.has_spare_params() {
            self.cell(row, id).in_list(column, Arc::new(near)).sql(" AND ");
        }
    }

    fn among(&mut self, row: Row, id: ColumnId, values: &Arc<Vec<Value>>) -> &mut Self {
        let column = &row.table[id];
        if self.is_inexact(column) {
            self.sql("(").near_any(row, id, values);
            return self.ordered(row, id).in_list(&Column::new("value", column.ty), values.clone()).sql(")");
        }
        if column.ty != Type::Decimal || self.is_postgres() {
            return self.cell(row, id).in_list(column, values.clone());
        }
        let exact = |value: &Value| if let Value::Decimal(decimal) = value { Some(storable(*decimal)) } else { None };
        let values = values.iter().filter_map(exact).filter(|(_, side)| side.is_eq()).map(|(value, _)| value);
        self.cell(row, id).in_list(column, Arc::new(values.collect()))
    }

    fn in_list(&mut self, column: &Column, values: Arc<Vec<Value>>) -> &mut Self {
        let is_short = values.len() <= SHORT_LIST;
        if self.inline || values.len() == 1 || is_short && !self.is_postgres() && self.has_spare_params() {
            return self
                .sql(" IN (")
                .list(", ", values.iter(), |writer, value| _ = writer.value(column, value))
                .sql(")");
        }
        let list = Rows::new(values, 1);
        if !self.is_postgres() {
            return if list.is_empty() {
                self.sql(" IN ()")
            } else {
                self.sql(" IN (").rows(&list, [(0, column)]).sql(")")
            };
        }
        // Only a plan made for this very list hashes it.
        self.out.is_one_off |= !is_short;
        let element = if column.ty == Type::Decimal { "numeric" } else { &column.declared };
        match self.travels_as_text(column) {
            true => self
                .sql(" = ANY(CAST(")
                .param(Param::Many(list, 0), Wire::of(column))
                .sql(" AS ")
                .sql(element)
                .sql("[]))"),
            false => self.sql(" = ANY(").param(Param::Many(list, 0), Wire::of(column)).sql(")"),
        }
    }

    fn like(&mut self, row: Row, id: ColumnId, pattern: &Pattern) -> &mut Self {
        // Under the collation "C", `lower` folds only A–Z. SQLite's does so anyway, and its LIKE always would.
        let spelt = match self.is_postgres() {
            true => pattern.spell('_', '%', |text, literal| {
                text.extend("%_\\".contains(literal).then_some('\\').into_iter().chain([literal]))
            }),
            false => pattern.spell('?', '*', |text, literal| {
                if "*?[".contains(literal) { text.extend(['[', literal, ']']) } else { text.push(literal) }
            }),
        };
        if pattern.folds {
            self.sql("lower(").ordered(row, id).sql(")")
        } else {
            self.exact(row, id)
        };
        self.either(" GLOB ", " LIKE ").scalar(Value::Text(spelt.into()), Wire::Of(Type::Text))
    }

    fn columns(&mut self, row: Row, &Columns { left, comparison, right, shift }: &Columns) -> &mut Self {
        let (operator, ours, theirs) = (operator(comparison), &row.table[left], &row.table[right]);
        if shift.is_some() || ours.ty == Type::Timestamp && Wire::of(ours) != Wire::of(theirs) {
            // As numbers, which neither the session's zone nor the end of the calendar can upset.
            self.microseconds(row, left).sql(" - ").microseconds(row, right).sql(operator).sql("CAST(");
            match shift.unwrap_or(Days::Constant(0)) {
                Days::Constant(days) => self.literal(&Value::Integer(days)),
                Days::Column(days) => {
                    self.either("coalesce(", "trunc(coalesce(").numeric(row, days).either(", 0)", ", 0))")
                }
            };
            return self.either(" AS INTEGER) * ", " AS numeric) * ").number(DAY as usize);
        }
        if !ours.ty.is_number() {
            return self.ordered(row, left).sql(operator).ordered(row, right);
        }
        if !self.is_postgres() || (ours.ty == Type::Float) == (theirs.ty == Type::Float) {
            return self.numeric(row, left).sql(operator).numeric(row, right);
        }
        // PostgreSQL compares as floats, which is right unless it makes a large integer equal to its neighbour.
        let (float, other) = if ours.ty == Type::Float { (left, right) } else { (right, left) };
        self.sql("CASE WHEN ").numeric(row, left).sql(" = ").numeric(row, right);
        self.sql(" AND ").cell(row, other).sql(" BETWEEN -9223372036854775808 AND 9223372036854775807 AND ");
        self.cell(row, other).sql(" % 1 = 0 THEN ").list(operator, [left, right], |writer, side| {
            if side == float {
                // The only float here that no int8 holds is 2^63.
                writer
                    .sql("CASE WHEN ")
                    .numeric(row, float)
                    .sql(" < 9223372036854775808 THEN CAST(")
                    .numeric(row, float);
                writer.sql(" AS int8) ELSE 9223372036854775808 END");
            } else {
                writer.cell(row, other);
            }
        });
        self.sql(" ELSE ").numeric(row, left).sql(operator).numeric(row, right).sql(" END")
    }

    fn exists<H: Slot>(&mut self, row: Row, Exists { join, filter }: &Exists<H>) -> &mut Self {
        let (table, alias) = (&self.schema[join.table], self.alias());
        let related = Row::new(table, &alias);
        let is_respelt = |(_, its): &(ColumnId, ColumnId)| self.is_inexact(&table[*its]) && !table[*its].loose;
        if join.kind == Relation::SameKey && join.on.iter().any(is_respelt) {
            // No index serves such a key, so SQLite gathers the related rows' keys once. `quote` lets NULLs be equal.
            let key = |writer: &mut Self, row, column| _ = writer.sql("quote(").exact(row, column).sql(")");
            self.sql("((").list(", ", &join.on, |writer, (own, _)| key(writer, row, *own)).sql(") IN (SELECT ");
            return self
                .list(", ", &join.on, |writer, (_, its)| key(writer, related, *its))
                .matching(related, filter)
                .sql("))");
        }
        let lock = std::mem::take(&mut self.locks_parents);
        self.sql("EXISTS (SELECT 1 FROM ")
            .table(table, &alias)
            .sql(" WHERE ")
            .join(row, join, related)
            .predicate(filter, related);
        self.locks_parents = lock;
        self.sql(if lock && join.kind == Relation::Parent && table.traits.lockable { " FOR KEY SHARE)" } else { ")" })
    }

    /// The conditions that relate two rows, each followed by `AND`.
    pub(super) fn join(&mut self, row: Row, join: &Join, related: Row) -> &mut Self {
        for &(own, its) in &join.on {
            let column = &related.table[its];
            match join.kind {
                // On SQLite the left side's collation decides, and a foreign key goes by its parent's.
                Relation::Parent => self.cell(related, its).sql(" = ").cell(row, own),
                Relation::Children => self.cell(row, own).sql(" = ").cell(related, its),
                Relation::SameKey => {
                    if column.loose {
                        self.same(column, |writer| writer.cell(related, its), |writer| writer.cell(row, own))
                            .sql(" AND ");
                    }
                    self.same(column, |writer| writer.exact(related, its), |writer| writer.exact(row, own))
                }
            };
            self.sql(" AND ");
        }
        self
    }

    /// Equal, or both NULL. PostgreSQL's `IS NOT DISTINCT FROM` would lose the index.
    pub(super) fn same(
        &mut self,
        column: &Column,
        left: impl Fn(&mut Self) -> &mut Self,
        right: impl Fn(&mut Self) -> &mut Self,
    ) -> &mut Self {
        if column.required || !self.is_postgres() {
            return right(left(self).either(" IS ", " = "));
        }
        right(left(self.sql("(")).sql(" = ")).sql(" OR ");
        right(left(self).sql(" IS NULL AND ")).sql(" IS NULL)")
    }
}

/// The number next to a decimal that SQLite can store, and on which side of the decimal it lies.
pub(crate) fn storable(decimal: Decimal) -> (Value, std::cmp::Ordering) {
    let exact = Value::Decimal(decimal);
    let whole = Value::Integer(exact.to_integer().unwrap_or(0));
    let side = whole.compare(&exact);
    // Past 2^53 the integers lie closer together than the floats.
    if side.is_eq() || (Decimal::from(1i64 << 53)..Decimal::from(i64::MAX)).contains(&decimal.abs()) {
        return (whole, side);
    }
    let float = decimal_to_float(decimal);
    (Value::Float(float), float_to_decimal(float).map_or_else(|| float.total_cmp(&0.0), |stored| stored.cmp(&decimal)))
}
