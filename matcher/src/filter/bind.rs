//! Binds a [`Filter`] to a table: every name is resolved, every value typed, every operator reduced to primitives.

use std::sync::Arc;

use super::{Condition, Filter, Node, Operand, Operator};
use crate::pattern::Pattern;
use crate::predicate::{Columns, Comparison, Days};
use crate::schema::{ColumnId, Table, Type};
use crate::value::time::parse_date;
use crate::{Code, Error, Json, Predicate, Result, Value, limits};

impl Filter {
    /// The predicate that this tree means on `table`.
    ///
    /// An unknown column or a comparand of the wrong type is `INVALID_FILTER`, with the path to it.
    #[inline]
    pub fn bind(&self, table: &Table) -> Result<Predicate> {
        Binder { table, conditions: 0, list_values: 0 }.tree(self)
    }
}

struct Binder<'a> {
    table: &'a Table,
    conditions: usize,
    list_values: usize,
}

fn fault(cause: impl Into<String>) -> Error {
    Code::InvalidFilter.error(cause)
}

impl Binder<'_> {
    fn tree(&mut self, filter: &Filter) -> Result<Predicate> {
        match &filter.node {
            Node::And(parts) => parts.iter().try_fold(Predicate::TRUE, |all, part| Ok(all.and(self.tree(part)?))),
            Node::Or(parts) => Ok(gather(parts.iter().map(|part| self.tree(part)).collect::<Result<_>>()?)),
            Node::Not(inner) => Ok(!self.tree(inner)?),
            Node::Condition(condition) => self.condition(condition).map_err(|error| match condition.path.as_str() {
                "" => {
                    error.at(format_args!("where.{}.{}", crate::excerpt(&condition.field), condition.operator.name()))
                }
                path => error.at(path),
            }),
            Node::TooDeep => Err(limits::TREE_DEPTH.exceeded()),
        }
    }

    fn condition(&mut self, Condition { field, operator, operand, .. }: &Condition) -> Result<Predicate> {
        use Operator as O;
        self.conditions += if *operator == O::Between { 2 } else { 1 };
        limits::CONDITIONS.check(self.conditions)?;
        let column = self.table.id(field, Code::InvalidFilter)?;
        let takes = |what: &str| Err(fault(format!("`{}` takes {what}", operator.name())));
        let like = |pattern: Result<Pattern>| self.like(column, *operator, pattern?);
        match (operator, operand) {
            (O::Eq, Operand::Value(Json::Null)) => Ok(Predicate::Null(column)),
            (O::Ne, Operand::Value(Json::Null)) => Ok(!Predicate::Null(column)),
            (O::Eq, _) => self.compare(column, Comparison::Eq, operand),
            (O::Ne, Operand::Field { name, add_days: Some(_) }) => {
                let has_base = !Predicate::Null(self.table.id(name, Code::InvalidFilter)?);
                Ok(has_base.and(!self.compare(column, Comparison::Eq, operand)?))
            }
            (O::Ne, _) => Ok(!self.compare(column, Comparison::Eq, operand)?),
            (O::Gt, _) => self.compare(column, Comparison::Gt, operand),
            (O::Gte, _) => self.compare(column, Comparison::Gte, operand),
            (O::Lt, _) => self.compare(column, Comparison::Lt, operand),
            (O::Lte, _) => self.compare(column, Comparison::Lte, operand),
            (O::Between, Operand::List(ends)) if let [low, high] = ends.as_slice() => {
                Ok(self.compare(column, Comparison::Gte, low)?.and(self.compare(column, Comparison::Lte, high)?))
            }
            (O::Between, _) => takes("a list of two: [low, high]"),
            (O::In, Operand::List(values)) => self.one_of(column, values),
            (O::NotIn, Operand::List(values)) => Ok(!self.one_of(column, values)?),
            (O::In | O::NotIn, _) => takes("a list of values"),
            (O::Null | O::Exists, Operand::Value(Json::Bool(wanted))) => {
                Ok(if *wanted == (*operator == O::Null) { Predicate::Null(column) } else { !Predicate::Null(column) })
            }
            (O::Null | O::Exists, _) => takes("true or false"),
            (_, Operand::Value(json @ Json::Text(text))) if text.contains('\0') => {
                self.table[column].nearest(json, Code::InvalidFilter).and(takes("text with no NUL character"))
            }
            (O::ContainsFolded, Operand::Value(Json::Text(text))) if text.is_empty() => takes("text that is not empty"),
            (O::ContainsFolded, Operand::Value(Json::Text(text))) => like(Pattern::around(true, text, true, true)),
            (O::Contains, Operand::Value(Json::Text(text))) => like(Pattern::around(true, text, true, false)),
            (O::NotContains, Operand::Value(Json::Text(text))) => Ok(!like(Pattern::around(true, text, true, false))?),
            (O::StartsWith, Operand::Value(Json::Text(text))) => like(Pattern::around(false, text, true, false)),
            (O::EndsWith, Operand::Value(Json::Text(text))) => like(Pattern::around(true, text, false, false)),
            (O::Like, Operand::Value(Json::Text(text))) => like(Pattern::like(text, false)),
            (O::LikeFolded, Operand::Value(Json::Text(text))) => like(Pattern::like(text, true)),
            _ => takes("a string"),
        }
    }

    fn like(&self, column: ColumnId, operator: Operator, pattern: Pattern) -> Result<Predicate> {
        match self.table[column].ty {
            Type::Text => Ok(Predicate::Like(column, Arc::new(pattern))),
            ty => Err(fault(format!(
                "`{}` is for text, and `{}` is {}",
                operator.name(),
                self.table[column].name,
                ty.name()
            ))),
        }
    }

    fn comparable(&self, column: ColumnId) -> Result<()> {
        let column = &self.table[column];
        column.ty.is_comparable().ok_or_else(|| {
            fault(format!(
                "`{}` is of type {}, which can only be tested for NULL",
                column.name,
                if column.declared.is_empty() { "unknown" } else { &column.declared }
            ))
        })
    }

    fn compare(&self, column: ColumnId, comparison: Comparison, operand: &Operand) -> Result<Predicate> {
        self.comparable(column)?;
        let json = match operand {
            Operand::Value(Json::Null) => return Err(fault("null has no order").help("test for it with `$null`")),
            Operand::List(_) => {
                return Err(fault("a list is not a value").help("to match any of its values, use `$in`"));
            }
            Operand::Field { name, add_days } => return self.reference(column, comparison, name, add_days.as_deref()),
            Operand::Value(json) => json,
        };
        if comparison == Comparison::Lte
            && self.table[column].ty == Type::Timestamp
            && let Some(day) = json.as_str().and_then(parse_date)
        {
            return Ok(Predicate::Compare(column, comparison, Value::Timestamp(day.at(23, 59, 59, 999_999_000))));
        }
        let (value, side) = self.table[column].nearest(json, Code::InvalidFilter)?;
        Ok(comparison
            .against_nearest(side)
            .map_or(Predicate::FALSE, |settled| Predicate::Compare(column, settled, value)))
    }

    fn reference(
        &self,
        left: ColumnId,
        comparison: Comparison,
        name: &str,
        days: Option<&Operand>,
    ) -> Result<Predicate> {
        let right = self.table.id(name, Code::InvalidFilter)?;
        let (ours, theirs) = (self.table[left].ty, self.table[right].ty);
        if ours != theirs && !(ours.is_number() && theirs.is_number()) {
            let field = &self.table[left].name;
            return Err(fault(format!("`{field}` is {} but `{name}` is {}", ours.name(), theirs.name())));
        }
        if days.is_some() && !matches!(ours, Type::Date | Type::Timestamp) {
            return Err(fault(format!("`addDays` is for dates and timestamps, and `{name}` is {}", theirs.name())));
        }
        let shift = days.map(|days| self.days(days)).transpose()?;
        let both_null = match (comparison, shift) {
            (Comparison::Eq, None) => Predicate::Null(left).and(Predicate::Null(right)),
            _ => Predicate::FALSE,
        };
        Ok(Predicate::Columns(Box::new(Columns { left, comparison, right, shift })).or(both_null))
    }

    fn days(&self, days: &Operand) -> Result<Days> {
        let days = match days {
            Operand::Value(Json::Integer(days)) => Some(Days::Constant(*days)),
            Operand::Value(Json::Float(days)) if days.fract() == 0.0 => Some(Days::Constant(*days as i64)),
            Operand::Field { name, add_days: None } => {
                let column = self.table.id(name, Code::InvalidFilter)?;
                self.table[column].ty.is_number().then_some(Days::Column(column))
            }
            _ => None,
        };
        days.ok_or_else(|| fault("`addDays` takes a whole number, or a reference to a number column"))
    }

    fn one_of(&mut self, column: ColumnId, operands: &[Operand]) -> Result<Predicate> {
        self.comparable(column)?;
        self.list_values += operands.len();
        limits::LIST_VALUES.check(self.list_values)?;
        let mut values = Vec::with_capacity(operands.len());
        for (position, operand) in operands.iter().enumerate() {
            let nearest = match operand {
                Operand::Value(Json::Null) => {
                    Err(fault("a list cannot hold null").help("test for it with `$null`, under `$or`"))
                }
                Operand::Value(json) => self.table[column].nearest(json, Code::InvalidFilter),
                Operand::List(_) | Operand::Field { .. } => Err(fault("a list holds only values")),
            };
            let (value, side) = nearest.map_err(|error| error.at(format_args!("item {position}")))?;
            values.extend(side.is_eq().then_some(value));
        }
        Ok(Predicate::one_of(column, values))
    }
}

/// The disjunction of `branches`, with its equalities on each column as one list, which every driver runs far faster.
fn gather(branches: Vec<Predicate>) -> Predicate {
    let mut lists = std::collections::BTreeMap::<ColumnId, Vec<Value>>::new();
    let mut others = Predicate::FALSE;
    for branch in branches {
        match branch {
            Predicate::Compare(column, Comparison::Eq, value) => lists.entry(column).or_default().push(value),
            branch => others = others.or(branch),
        }
    }
    Predicate::any(lists.into_iter().map(|(column, values)| Predicate::one_of(column, values))).or(others)
}
