//! What a predicate means: the plain evaluator that every driver must agree with.

use std::cmp::Ordering;

use crate::predicate::{Columns, Days, Exists, Relation};
use crate::value::time::DAY;
use crate::{Predicate, Value};

/// Whether `predicate` holds of a row. `exists` answers each test for a related row.
pub fn holds(predicate: &Predicate, row: &[Value], exists: &impl Fn(&Exists, &[Value]) -> bool) -> bool {
    let present = |column: &usize| Some(&row[*column]).filter(|cell| !cell.is_null());
    match predicate {
        Predicate::And(parts) => parts.iter().all(|part| holds(part, row, exists)),
        Predicate::Or(parts) => parts.iter().any(|part| holds(part, row, exists)),
        Predicate::Not(inner) => !holds(inner, row, exists),
        Predicate::Null(column) => row[*column].is_null(),
        Predicate::Compare(column, comparison, value) => {
            present(column).is_some_and(|cell| comparison.accepts(cell.compare(value)))
        }
        Predicate::In(column, values) => values.binary_search_by(|value| value.compare(&row[*column])).is_ok(),
        Predicate::Like(column, pattern) => matches!(&row[*column], Value::Text(text) if pattern.matches(text)),
        Predicate::Columns(columns) => order(columns, row).is_some_and(|order| columns.comparison.accepts(order)),
        Predicate::Exists(related) => exists(related, row),
        Predicate::Hole(never) => *never,
    }
}

/// Whether `predicate` holds of a row that has no related rows, as any bound [`Filter`](crate::Filter) assumes.
#[inline]
pub fn matches(predicate: &Predicate, row: &[Value]) -> bool {
    holds(predicate, row, &|_, _| false)
}

/// Whether `predicate` holds of a row in a database, given as the rows of each table.
pub fn holds_in(predicate: &Predicate, row: &[Value], tables: &[Vec<Vec<Value>>]) -> bool {
    holds(predicate, row, &|Exists { join, filter }, row| {
        let equal = |a: &Value, b: &Value| a == b && (join.kind == Relation::SameKey || !a.is_null());
        let is_related = |other: &&Vec<Value>| join.on.iter().all(|(own, its)| equal(&row[*own], &other[*its]));
        tables[join.table].iter().filter(is_related).any(|other| holds_in(filter, other, tables))
    })
}

/// How the left column compares with the right one, or `None` if either is NULL.
fn order(columns: &Columns, row: &[Value]) -> Option<Ordering> {
    let (left, right) = (&row[columns.left], &row[columns.right]);
    let days = match columns.shift {
        None => return (!left.is_null() && !right.is_null()).then(|| left.compare(right)),
        Some(Days::Constant(days)) => days,
        Some(Days::Column(days)) => row[days].to_integer().unwrap_or(0),
    };
    Some(i128::from(left.microseconds()? - right.microseconds()?).cmp(&(i128::from(days) * i128::from(DAY))))
}
