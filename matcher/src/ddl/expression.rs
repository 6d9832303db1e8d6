//! The SQL expressions in a definition that a value or a where tree can stand for.

use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget, UnaryOperator,
    Value as Literal,
};

use super::{Dialect, column_id, last_name, unsupported};
use crate::filter::{Operand, Operator};
use crate::schema::{Column, ColumnId, Fill, Table, Type};
use crate::{Filter, Json, Predicate, Result, Value, col};

/// What a default amounts to.
pub(super) fn default(column: &Column, expression: &Expr) -> Result<Fill> {
    let is_time = matches!(column.ty, Type::Date | Type::Time | Type::Timestamp);
    let is_utc = |zone: &Expr| bare(zone).to_string().eq_ignore_ascii_case("'utc'");
    let expression = match bare(expression) {
        Expr::AtTimeZone { timestamp, time_zone } if is_time && is_utc(time_zone) => &**timestamp,
        Expr::Function(call)
            if is_time
                && last_name(&call.name) == "timezone"
                && let Some([zone, instant]) = arguments(call).as_deref()
                && is_utc(zone) =>
        {
            *instant
        }
        _ => expression,
    };
    let Expr::Function(function) = bare(expression) else {
        return constant(column, expression).map(Fill::Constant);
    };
    match last_name(&function.name).as_str() {
        "nextval" if column.ty == Type::Integer => Ok(Fill::Sequence),
        "current_date" if column.ty == Type::Date => Ok(Fill::Now),
        "now"
        | "current_timestamp"
        | "localtimestamp"
        | "current_time"
        | "localtime"
        | "clock_timestamp"
        | "statement_timestamp"
        | "transaction_timestamp"
            if is_time =>
        {
            Ok(Fill::Now)
        }
        "gen_random_uuid" | "uuid_generate_v4" | "uuidv4" if matches!(column.ty, Type::Uuid | Type::Text) => {
            Ok(Fill::RandomUuid)
        }
        _ => Err(unsupported(format_args!("DEFAULT {expression}"))),
    }
}

/// A literal, as a value of a column.
pub(super) fn constant(column: &Column, expression: &Expr) -> Result<Value> {
    column.store(&literal(column, expression)?)
}

/// An expression without its parentheses, and without the casts that PostgreSQL adds when it prints one.
pub(super) fn bare(mut expression: &Expr) -> &Expr {
    let keeps_value = |inner: &Expr, to: String| {
        let is_text = ["TEXT", "TEXT[]", "CHARACTER VARYING", "VARCHAR"].contains(&to.as_str());
        is_text || matches!(inner, Expr::Value(value) if !matches!(value.value, Literal::Number(..))) || is_wider(&to)
    };
    loop {
        expression = match expression {
            Expr::Nested(inner) => inner,
            Expr::Cast { expr, data_type, .. } if keeps_value(expr, data_type.to_string()) => expr,
            _ => return expression,
        };
    }
}

fn is_wider(number: &str) -> bool {
    ["NUMERIC", "DOUBLE PRECISION", "BIGINT"].contains(&number)
}

/// A literal as a request would write it for this column. SQL lets a string stand for a value of any type.
fn literal(column: &Column, expression: &Expr) -> Result<Json> {
    let (sign, value) = match bare(expression) {
        Expr::Value(value) => ("", &value.value),
        Expr::TypedString(typed) => ("", &typed.value.value),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if let Expr::Value(value) = bare(expr) => ("-", &value.value),
        _ => return Err(unsupported(expression)),
    };
    let text = match value {
        Literal::Null => return Ok(Json::Null),
        Literal::Boolean(boolean) => return Ok(Json::Bool(*boolean)),
        Literal::Number(text, _) | Literal::SingleQuotedString(text) | Literal::EscapedStringLiteral(text) => {
            format!("{sign}{text}")
        }
        _ => return Err(unsupported(expression)),
    };
    Ok(match (column.ty, text.to_ascii_lowercase().as_str()) {
        (Type::Integer | Type::Float | Type::Decimal, _) => Json::number(text.trim()),
        (Type::Boolean, "1" | "t" | "true") => Json::Bool(true),
        (Type::Boolean, "0" | "f" | "false") => Json::Bool(false),
        (Type::Json, _) => text.parse()?,
        (Type::Bytes, "" | "\\x") => "".into(),
        (Type::Bytes, _) => return Err(unsupported(expression)),
        _ => text.as_str().into(),
    })
}

/// A function's plain arguments.
pub(super) fn arguments(function: &Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &function.args else { return None };
    let plain = |argument| {
        if let &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref plain)) = argument { Some(plain) } else { None }
    };
    list.args.iter().map(plain).collect()
}

/// Reads conditions on the rows of a table.
pub(super) struct Conditions<'a> {
    pub table: &'a Table,
    pub dialect: Dialect,
}

impl Conditions<'_> {
    /// The rows on which a condition comes out as `truth`. In SQL it may also be NULL, and so be neither.
    pub fn rows_where(&self, condition: &Expr, truth: bool) -> Result<Predicate> {
        self.filter(condition, truth)?.bind(self.table)
    }

    pub fn column(&self, expression: &Expr) -> Result<ColumnId> {
        let ident = match bare(expression) {
            Expr::Identifier(ident) => ident,
            Expr::CompoundIdentifier(parts) if let Some(ident) = parts.last() => ident,
            _ => return Err(unsupported(expression)),
        };
        column_id(self.table, ident, self.dialect)
    }

    fn filter(&self, condition: &Expr, truth: bool) -> Result<Filter> {
        let signed = |filter: Filter, truth: bool| if truth { filter } else { !filter };
        let combine = |all: bool, parts: Vec<Result<Filter>>| {
            parts.into_iter().collect::<Result<Vec<_>>>().map(if all { Filter::all } else { Filter::any })
        };
        let one_of = |subject, items: &[Expr], truth: bool| {
            combine(!truth, items.iter().map(|item| self.compare(subject, Operator::Eq, item, truth)).collect())
        };
        match bare(condition) {
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let parts = chain(bare(condition), op).into_iter().map(|part| self.filter(part, truth));
                combine((*op == BinaryOperator::And) == truth, parts.collect())
            }
            Expr::BinaryOp { left, op, right } if let Some(operator) = operator(op) => {
                self.compare(left, operator, right, truth)
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.filter(expr, !truth),
            Expr::IsNull(inner) => Ok(signed(col(&self.table[self.column(inner)?].name).is_null(), truth)),
            Expr::IsNotNull(inner) => Ok(signed(col(&self.table[self.column(inner)?].name).is_null(), !truth)),
            Expr::IsDistinctFrom(left, right) => Ok(signed(self.same(left, right)?, !truth)),
            Expr::IsNotDistinctFrom(left, right) => Ok(signed(self.same(left, right)?, truth)),
            Expr::IsTrue(inner) => Ok(signed(self.filter(inner, true)?, truth)),
            Expr::IsNotTrue(inner) => Ok(signed(self.filter(inner, true)?, !truth)),
            Expr::IsFalse(inner) => Ok(signed(self.filter(inner, false)?, truth)),
            Expr::IsNotFalse(inner) => Ok(signed(self.filter(inner, false)?, !truth)),
            Expr::In { expr, target: InTarget::List(items), negated, .. } => one_of(expr, items, truth != *negated),
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } if let Expr::Array(items) = bare(right) => {
                one_of(left, &items.elem, truth)
            }
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } if let Expr::Array(items) = bare(right) => {
                one_of(left, &items.elem, !truth)
            }
            Expr::Between { expr, negated, low, high } => {
                let truth = truth != *negated;
                combine(
                    truth,
                    vec![self.compare(expr, Operator::Gte, low, truth), self.compare(expr, Operator::Lte, high, truth)],
                )
            }
            // SQLite's LIKE has no escape and ignores case.
            Expr::Like { negated, any: false, expr, pattern, escape_char: None }
                if self.dialect == Dialect::Postgres =>
            {
                self.compare(expr, Operator::Like, pattern, truth != *negated)
            }
            Expr::Value(value) if let Literal::Boolean(constant) = value.value => {
                Ok(signed(Filter::EVERYTHING, constant == truth))
            }
            other => Ok(col(&self.table[self.column(other)?].name).eq(truth)),
        }
    }

    /// Equal, or both NULL.
    fn same(&self, left: &Expr, right: &Expr) -> Result<Filter> {
        let is_null = |side: &Expr| match (self.column(side), bare(side)) {
            (Ok(column), _) => col(&self.table[column].name).is_null(),
            (_, Expr::Value(value)) if value.value == Literal::Null => Filter::EVERYTHING,
            _ => Filter::NOTHING,
        };
        Ok(self.compare(left, Operator::Eq, right, true)?.or(is_null(left).and(is_null(right))))
    }

    fn compare(&self, left: &Expr, operator: Operator, right: &Expr, truth: bool) -> Result<Filter> {
        let is_name = |side: &Expr| matches!(bare(side), Expr::Identifier(_) | Expr::CompoundIdentifier(_));
        if !is_name(left)
            && is_name(right)
            && let Some(mirrored) = mirrored(operator)
        {
            return self.compare(right, mirrored, left, truth);
        }
        if !is_name(left) && matches!(operator, Operator::Eq | Operator::Ne) {
            // As in `(a IS NULL) <> (b IS NULL)`.
            let agree = truth == (operator == Operator::Eq);
            let case = |side: bool| {
                self.filter(left, side).and_then(|first| Ok(first.and(self.filter(right, side == agree)?)))
            };
            let is_condition = |side: &Expr| matches!(bare(side), Expr::IsNull(_) | Expr::IsNotNull(_));
            return if is_condition(left) && is_condition(right) {
                Ok(case(true)?.or(case(false)?))
            } else {
                Err(unsupported(left))
            };
        }
        let column = &self.table[self.column(left)?];
        if matches!(column.bounds, crate::schema::Bounds::Labels(_)) && !matches!(operator, Operator::Eq | Operator::Ne)
        {
            // SQL orders an enum by its labels' places, and a where tree by their text.
            return Err(unsupported(format_args!("an order on the enum {left}")));
        }
        let mut known = col(&column.name).is_not_null();
        let operand = if is_name(right) {
            let name = self.table[self.column(right)?].name.clone();
            known = known.and(col(&name).is_not_null());
            Operand::Field { name, add_days: None }
        } else {
            match literal(column, right)? {
                Json::Null => return Ok(Filter::NOTHING),
                // In SQL a bare day is its midnight under every operator.
                Json::Text(day) if column.ty == Type::Timestamp && day.len() == 10 => {
                    Operand::Value(Json::Text(day + " 00:00"))
                }
                value => Operand::Value(value),
            }
        };
        let test = Filter::condition(column.name.clone(), operator, operand);
        Ok(known.and(if truth { test } else { !test }))
    }
}

/// The operands of `a AND b AND …`, which the parser nests one deeper for each.
fn chain<'a>(mut rest: &'a Expr, joiner: &BinaryOperator) -> Vec<&'a Expr> {
    let mut parts = Vec::new();
    while let Expr::BinaryOp { left, op, right } = rest
        && op == joiner
    {
        parts.push(&**right);
        rest = left;
    }
    parts.push(rest);
    parts
}

fn operator(op: &BinaryOperator) -> Option<Operator> {
    Some(match op {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::Ne,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::Lte,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::Gte,
        BinaryOperator::PGLikeMatch => Operator::Like,
        _ => return None,
    })
}

fn mirrored(operator: Operator) -> Option<Operator> {
    Some(match operator {
        Operator::Eq | Operator::Ne => operator,
        Operator::Lt => Operator::Gt,
        Operator::Lte => Operator::Gte,
        Operator::Gt => Operator::Lt,
        Operator::Gte => Operator::Lte,
        _ => return None,
    })
}
