//! Binds an `aggregate`, and does for every driver what follows the grouping: averages, `having`, order and page.

use super::read::{comparable, order};
use crate::operation::{Group, Measure, Sort};
use crate::reference::matches;
use crate::request::{Aggregate, Aggregation, Function, GroupBy};
use crate::schema::{Column, Table, Type};
use crate::{Code, Error, Predicate, Records, Result, Value, excerpt, limits};

/// A bound `aggregate`.
#[derive(Clone, Debug)]
pub struct Groups {
    /// What the driver works out.
    pub group: Group,
    functions: Vec<Function>,
    /// The columns of the reply, as a table for `having` and the order to bind to.
    result: Table,
    having: Predicate,
    order: Vec<Sort>,
    offset: u64,
    limit: Option<u64>,
}

fn fault(cause: String) -> Error {
    Code::InvalidRequest.error(cause)
}

impl Groups {
    pub(super) fn bind(table: &Table, mut group: Group, aggregate: &Aggregate) -> Result<Self> {
        let Aggregate { group_by, aggregations, having, page, .. } = aggregate;
        limits::AGGREGATE_COLUMNS.check(group_by.len() + aggregations.len())?;
        let mut result = Table { name: "the result".into(), ..Table::default() };
        let mut add = |column: Column| match result.find(&column.name) {
            Some(_) => Err(fault(format!("two columns of the result are named `{}`", excerpt(&column.name)))),
            None => {
                result.columns.push(column);
                Ok(())
            }
        };
        for key in group_by {
            add(bind_key(table, key, &mut group).map_err(|error| error.at("groupBy"))?)?;
        }
        for aggregation in aggregations {
            add(bind_measure(table, aggregation, &mut group).map_err(|error| error.at("aggregations"))?)?;
        }
        if result.columns.is_empty() {
            return Err(fault("an aggregate needs a `groupBy` or an aggregation".into()));
        }
        Ok(Self {
            group,
            functions: aggregations.iter().map(|aggregation| aggregation.function).collect(),
            having: having.bind(&result)?,
            order: order(&result, page)?.to_vec(),
            result,
            offset: page.offset,
            limit: page.limit,
        })
    }

    pub(super) fn finish(&self, groups: Vec<Vec<Value>>) -> Result<Records> {
        let mut rows = groups.into_iter().map(|group| self.row(group)).collect::<Result<Vec<_>>>()?;
        rows.retain(|row| matches(&self.having, row));
        rows.sort_unstable_by(|a, b| Sort::compare(&self.order, |column| a[column].compare(&b[column])));
        let page = rows.into_iter().skip(self.offset as usize).take(self.limit.unwrap_or(u64::MAX) as usize);
        let columns = self.result.columns.iter().map(|column| column.name.clone()).collect();
        Ok(Records { columns, cells: page.flatten().collect() })
    }

    fn row(&self, mut row: Vec<Value>) -> Result<Vec<Value>> {
        let mut measures = row.split_off(self.group.keys.len().min(row.len())).into_iter();
        for function in &self.functions {
            let measure = measures.next().unwrap_or_default();
            row.push(match function {
                Function::Sum => total(measure, self.result[row.len()].ty)?,
                Function::Avg => match measures.next().and_then(|count| count.to_float()) {
                    Some(count @ 1.0..) => Value::float(measure.to_float().ok_or_else(Measure::overflow)? / count),
                    _ => Value::Null,
                },
                _ => measure,
            });
        }
        Ok(row)
    }
}

/// A driver's sum, in the one form that all of them give.
fn total(sum: Value, ty: Type) -> Result<Value> {
    match (sum, ty) {
        (Value::Null, Type::Float) => Ok(Value::Float(0.0)),
        (Value::Null, _) => Ok(Value::Integer(0)),
        (sum @ Value::Decimal(_), _) => {
            Ok(sum.to_integer().map(Value::Integer).filter(|whole| whole.compare(&sum).is_eq()).unwrap_or(sum))
        }
        (sum @ (Value::Integer(_) | Value::Float(_)), _) => Ok(sum),
        _ => Err(Measure::overflow()),
    }
}

fn bind_key(table: &Table, GroupBy { field, granularity, alias }: &GroupBy, group: &mut Group) -> Result<Column> {
    let column = comparable(table, field)?;
    let ty = match (table[column].ty, granularity) {
        (ty, None) => ty,
        (Type::Date | Type::Timestamp, Some(_)) => Type::Date,
        (ty, Some(_)) => return Err(fault(format!("`{field}` is {}, so it has no `dateGranularity`", ty.name()))),
    };
    group.keys.push((column, *granularity));
    Ok(Column::new(alias.clone(), ty))
}

fn bind_measure(
    table: &Table,
    Aggregation { function, field, alias }: &Aggregation,
    group: &mut Group,
) -> Result<Column> {
    let (column, ty) = match (function, field) {
        (Function::Count, field) => {
            let column = field.as_ref().map(|field| table.id(field, Code::InvalidRequest)).transpose()?;
            group.measures.push(column.map_or(Measure::Rows, Measure::Count));
            return Ok(Column::new(alias.clone(), Type::Integer));
        }
        (_, Some(field)) => comparable(table, field).map(|column| (column, table[column].ty))?,
        (_, None) => return Err(fault(format!("`{}` needs a `field`", function.name()))),
    };
    let ty = if ty == Type::Boolean { Type::Integer } else { ty };
    let (measures, ty): (&[Measure], _) = match function {
        Function::Count | Function::CountDistinct => (&[Measure::CountDistinct(column)], Type::Integer),
        Function::Min => (&[Measure::Min(column)], ty),
        Function::Max => (&[Measure::Max(column)], ty),
        Function::Sum | Function::Avg if !ty.is_number() => {
            return Err(fault(format!(
                "`{}` needs numbers, and `{}` is {}",
                function.name(),
                table[column].name,
                ty.name()
            )));
        }
        // A sum of integers may outgrow them.
        Function::Sum => (&[Measure::Sum(column)], if ty == Type::Float { ty } else { Type::Decimal }),
        Function::Avg => (&[Measure::Sum(column), Measure::Count(column)], Type::Float),
    };
    group.measures.extend(measures);
    Ok(Column::new(alias.clone(), ty))
}
