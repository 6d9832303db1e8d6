//! Expressions: each is written back as it stood, and says whether it can fail.

use sqlparser::ast::{
    AccessExpr, Array, BinaryOperator, CaseWhen, CastKind, DataType, DateTimeField, Expr, Ident, InTarget,
    ObjectNamePart, Subscript, UnaryOperator, Value, ValueWithSpan,
};

use super::builtins::{RESULT_COLUMNS, is_niladic};
use super::feed::READY;
use super::lexer::Kind;
use super::printer::{Columns, Facts, Printer};
use super::query::Use;
use super::template::Gap;
use super::{absent, names, refuse, unsupported};
use crate::matcher::Text;
use crate::matcher::schema::{Column, Type};
use crate::{Code, Result};

/// PostgreSQL's operators that fail on no stored value, besides the comparisons.
const TOTAL_OPERATORS: &[&str] = &["@>", "<@", "&&", "?", "?|", "?&", "->", "->>", "#>", "#>>", "@@", "^@"];

/// Whether an expression is the keyword `DEFAULT`.
pub(super) fn is_default(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(ident) if ident.quote_style.is_none() && ident.value.eq_ignore_ascii_case("default"))
}

/// An expression without its parentheses.
pub(super) fn unnested(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// The position among the lexemes of a literal or a placeholder.
pub(super) fn value_position(expr: &Expr) -> Option<usize> {
    if let Expr::Value(value) = unnested(expr)
        && let Value::Placeholder(mark) = &value.value
        && let Some(Gap::Value(position)) = Gap::of(mark)
    {
        return Some(position);
    }
    None
}

impl Printer<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Result<Facts> {
        let (start, gates) = (self.out.len(), self.gates.len());
        let facts = stacker::maybe_grow(128 << 10, 2 << 20, || self.node(expr))?;
        if facts.has(Facts::MAY_FAIL_ALIKE) && !facts.has(Facts::VARIES) {
            // The largest such expression is the one to run, since it may shield its own parts.
            self.gates.truncate(gates);
            if self.is_postgres() && self.out.len() - start < 4096 && !matches!(expr, Expr::Tuple(_)) {
                self.gates.push(format!("num_nulls({}) >= 0", &self.out[start..]));
            } else {
                return Ok(facts | Facts::VARIES | Facts::MAY_FAIL);
            }
        }
        Ok(facts)
    }

    pub fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Facts> {
        self.list(exprs, Self::expr)
    }

    /// Writes `before` and the expression, if there is one.
    pub fn optional(&mut self, before: &str, expr: Option<&Expr>) -> Result<Facts> {
        expr.map_or(Ok(Facts::NONE), |expr| self.sql(before).expr(expr))
    }

    pub fn between(&mut self, before: &str, expr: &Expr, after: &str) -> Result<Facts> {
        let facts = self.sql(before).expr(expr)?;
        self.sql(after);
        Ok(facts)
    }

    pub fn enclosed(&mut self, before: &str, exprs: &[Expr], after: &str) -> Result<Facts> {
        let facts = self.sql(before).exprs(exprs)?;
        self.sql(after);
        Ok(facts)
    }

    fn infix(&mut self, left: &Expr, operator: &str, right: &Expr) -> Result<Facts> {
        Ok(self.expr(left)? | self.sql(operator).expr(right)?)
    }

    fn node(&mut self, expr: &Expr) -> Result<Facts> {
        let not = |negated: &bool, plain: &'static str, negative: &'static str| if *negated { negative } else { plain };
        match expr {
            Expr::Identifier(ident) => self.identifier(ident),
            Expr::CompoundIdentifier(parts) => self.qualified(&parts.iter().collect::<Vec<_>>()),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::Value(ValueWithSpan { value, span: _ }) => self.value(value),
            Expr::Nested(inner) => self.between("(", inner, ")"),
            Expr::IsFalse(inner) => self.between("", inner, " IS FALSE"),
            Expr::IsNotFalse(inner) => self.between("", inner, " IS NOT FALSE"),
            Expr::IsTrue(inner) => self.between("", inner, " IS TRUE"),
            Expr::IsNotTrue(inner) => self.between("", inner, " IS NOT TRUE"),
            Expr::IsNull(inner) => self.between("", inner, " IS NULL"),
            Expr::IsNotNull(inner) => self.between("", inner, " IS NOT NULL"),
            Expr::IsUnknown(inner) => self.between("", inner, " IS UNKNOWN"),
            Expr::IsNotUnknown(inner) => self.between("", inner, " IS NOT UNKNOWN"),
            Expr::IsDistinctFrom(left, right) => self.infix(left, " IS DISTINCT FROM ", right),
            Expr::IsNotDistinctFrom(left, right) => self.infix(left, " IS NOT DISTINCT FROM ", right),
            Expr::In { expr, target, negated, global: _ } => {
                Ok(self.between("", expr, not(negated, " IN ", " NOT IN "))? | self.among(target)?)
            }
            Expr::Between { expr, negated, low, high } => {
                Ok(self.infix(expr, not(negated, " BETWEEN ", " NOT BETWEEN "), low)? | self.sql(" AND ").expr(high)?)
            }
            Expr::BinaryOp { left, op, right } => self.binary(left, op, "", right),
            Expr::AnyOp { left, compare_op, right, is_some: _ } => self.binary(left, compare_op, "ANY", right),
            Expr::AllOp { left, compare_op, right } => self.binary(left, compare_op, "ALL", right),
            Expr::Like { negated, any, expr, pattern, escape_char } => {
                self.like(expr, not(negated, " LIKE ", " NOT LIKE "), *any, pattern, escape_char.as_deref())
            }
            Expr::ILike { negated, any, expr, pattern, escape_char } => {
                let operator = if self.is_postgres() {
                    not(negated, " ILIKE ", " NOT ILIKE ")
                } else {
                    not(negated, " GLOB ", " NOT GLOB ")
                };
                self.like(expr, operator, *any, pattern, escape_char.as_deref())
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => {
                let facts = self.infix(expr, not(negated, " SIMILAR TO ", " NOT SIMILAR TO "), pattern)?;
                Ok((facts | self.optional(" ESCAPE ", escape_char.as_deref())?).fallible())
            }
            Expr::RLike { negated, expr, pattern, regexp: _ } => {
                Ok(self.infix(expr, not(negated, " REGEXP ", " NOT REGEXP "), pattern)?.fallible())
            }
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, format: None } => {
                self.cast(expr, data_type)
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                Ok(self.infix(timestamp, " AT TIME ZONE ", time_zone)?.fallible())
            }
            Expr::Extract { field: DateTimeField::Custom(field), syntax: _, expr } => {
                let field = if field.quote_style == Some(READY) {
                    field.value.clone()
                } else {
                    names::quote(&self.name(field)?, self.dialect)
                };
                Ok(self.sql("EXTRACT(").sql(&field).between(" FROM ", expr, ")")?.fallible())
            }
            Expr::Position { expr, r#in } => Ok(self.sql("POSITION(").expr(expr)? | self.between(" IN ", r#in, ")")?),
            Expr::Substring { expr, substring_from, substring_for, special, shorthand: _ } => {
                let (from, length) = if *special { (", ", ", ") } else { (" FROM ", " FOR ") };
                let facts = self.sql("SUBSTRING(").expr(expr)?
                    | self.optional(from, substring_from.as_deref())?
                    | self.optional(length, substring_for.as_deref())?;
                self.sql(")");
                Ok(facts.fallible())
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                self.sql("TRIM(").sql(&trim_where.map_or_default(|side| format!("{side} ")));
                let facts = trim_what.as_ref().map_or(Ok(Facts::NONE), |what| self.between("", what, " FROM "))?;
                Ok(facts
                    | self.enclosed(
                        "",
                        std::slice::from_ref(expr),
                        if trim_characters.is_some() { ", " } else { "" },
                    )?
                    | self.enclosed("", trim_characters.as_deref().unwrap_or_default(), ")")?)
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let facts = self.sql("OVERLAY(").infix(expr, " PLACING ", overlay_what)?
                    | self.sql(" FROM ").expr(overlay_from)?
                    | self.optional(" FOR ", overlay_for.as_deref())?;
                self.sql(")");
                Ok(facts.fallible())
            }
            Expr::Collate { expr, collation } => {
                let facts = self.between("", expr, " COLLATE ")?;
                self.dotted(&names::parts(collation, self.dialect)?);
                Ok(facts)
            }
            Expr::Function(function) => self.call(function),
            Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let mut facts = self.sql("CASE").optional(" ", operand.as_deref())?;
                for CaseWhen { condition, result } in conditions {
                    facts |= self.sql(" WHEN ").infix(condition, " THEN ", result)?;
                }
                facts |= self.optional(" ELSE ", else_result.as_deref())?;
                self.sql(" END");
                // On PostgreSQL it can hand a value that fails to an operator which no stored value makes fail.
                Ok(facts | (Facts::LAZY | Facts::MAY_FAIL.when(self.is_postgres())).when(facts.has(Facts::VARIES)))
            }
            Expr::Exists { subquery, negated } => {
                self.sql(not(negated, "EXISTS ", "NOT EXISTS ")).subquery(subquery, Use::Whole)
            }
            Expr::Subquery(query) => self.subquery(query, Use::Value),
            Expr::GroupingSets(sets) => self.sets("GROUPING SETS (", sets),
            Expr::Cube(sets) => self.sets("CUBE (", sets),
            Expr::Rollup(sets) => self.sets("ROLLUP (", sets),
            Expr::Tuple(items) => self.enclosed("(", items, ")"),
            Expr::Array(Array { elem, named }) => {
                let facts = self.enclosed(if *named { "ARRAY[" } else { "[" }, elem, "]")?;
                // Arrays of arrays must agree in their lengths.
                Ok(if facts.has(Facts::OPAQUE) { facts.fallible() } else { facts | Facts::OPAQUE })
            }
            Expr::QualifiedWildcard(name, _) => self.all_of(name),
            Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon | CastKind::TryCast | CastKind::SafeCast,
                ..
            }
            | Expr::Extract { .. }
            | Expr::JsonAccess { .. }
            | Expr::IsJson { .. }
            | Expr::IsNormalized { .. }
            | Expr::Convert { .. }
            | Expr::Ceil { .. }
            | Expr::Floor { .. }
            | Expr::Prefixed { .. }
            | Expr::TypedString(_)
            | Expr::Struct { .. }
            | Expr::Named { .. }
            | Expr::Dictionary(_)
            | Expr::Map(_)
            | Expr::Interval(_)
            | Expr::MatchAgainst { .. }
            | Expr::Wildcard(_)
            | Expr::OuterJoin(_)
            | Expr::Prior(_)
            | Expr::Lambda(_)
            | Expr::MemberOf(_) => Err(unsupported("this kind of expression")),
        }
    }

    fn value(&mut self, value: &Value) -> Result<Facts> {
        match value {
            Value::Placeholder(mark) if Gap::of(mark).is_some() && mark.starts_with('\0') => self.sql(mark),
            Value::Boolean(truth) => self.sql(if *truth { "TRUE" } else { "FALSE" }),
            Value::Null => self.sql("NULL"),
            // The parser is shown no other literal.
            _ => return Err(unsupported("this kind of value")),
        };
        Ok(Facts::NONE)
    }

    fn identifier(&mut self, ident: &Ident) -> Result<Facts> {
        if ident.quote_style.is_none()
            && (is_niladic(&ident.value, self.dialect) || ident.value.eq_ignore_ascii_case("default"))
        {
            self.sql(&ident.value);
            return Ok(Facts::NONE);
        }
        let name = self.name(ident)?;
        self.no_statistics(&name)?;
        match ident.quote_style {
            // Old programs count on SQLite to read an unknown name in double quotes as a string.
            Some('"') if !self.is_postgres() => self.sql(&crate::matcher::ddl::quoted(&name)),
            _ => self.quoted(&name),
        };
        let is_text = || !name.chars().all(|character| character.is_alphanumeric() || character == '_');
        let is_fallible = self
            .fallible_aliases
            .iter()
            .any(|alias| names::same(alias, &name, self.dialect) || alias.is_empty() && is_text());
        Ok(self.column_facts(None, &name) | Facts::MAY_FAIL.when(is_fallible))
    }

    pub fn dotted(&mut self, parts: &[Text]) {
        for (position, part) in parts.iter().enumerate() {
            self.sql_if(position > 0, ".").quoted(part);
        }
    }

    /// `t.column`. A schema before it is dropped, since every table is given an alias.
    fn qualified(&mut self, parts: &[&Ident]) -> Result<Facts> {
        let [.., source, column] = parts else {
            return parts.first().map_or(Ok(Facts::NONE), |only| self.identifier(only));
        };
        let (source, column) = (self.name(source)?, self.name(column)?);
        self.no_call(&source, &column)?;
        self.no_statistics(&column)?;
        self.quoted(&source).sql(".").quoted(&column);
        Ok(self.column_facts(Some(&source), &column))
    }

    fn no_statistics(&self, name: &str) -> Result<()> {
        let is_count = self.is_postgres() && ["reltuples", "relpages", "relallvisible", "relallfrozen"].contains(&name);
        (!is_count)
            .ok_or_else(|| refuse(format_args!("`{name}`, which counts the rows of all tenants,"), "write `count(*)`"))
    }

    /// On PostgreSQL `t.name` calls the function `name` on `t`, if `t` has no such column.
    fn no_call(&self, alias: &str, name: &Text) -> Result<()> {
        let schema = self.wall.schema();
        let is_column = |columns: &Columns| match columns {
            Columns::Function(known) => known.contains(name) || RESULT_COLUMNS.contains(&name.as_str()),
            Columns::Of(table) if schema[*table].find(name).is_some() => true,
            Columns::Of(_) | Columns::Unknown => {
                !schema.row_functions.contains(name) || self.wall.allows_function(name)
            }
        };
        // Which of several sources of one name the engine takes depends on where it stands, so all must agree.
        if !self.is_postgres()
            || self.sources.iter().filter(|source| source.alias == alias).all(|source| is_column(&source.columns))
        {
            return Ok(());
        }
        Err(refuse(
            format_args!("`{alias}.{name}`, which may call the function `{name}`,"),
            "name the column in the alias, as in `AS q(name)`",
        ))
    }

    fn columns_named<'s>(&'s self, alias: Option<&'s str>, name: &'s str) -> impl Iterator<Item = Option<&'s Column>> {
        let sources = self.sources.iter().filter(move |source| alias.is_none_or(|alias| alias == source.alias));
        sources.filter_map(move |source| match source.columns {
            Columns::Of(table) => {
                self.wall.schema()[table].find(name).map(|column| Some(&self.wall.schema()[table][column]))
            }
            Columns::Function(_) | Columns::Unknown => Some(None),
        })
    }

    fn column_facts(&mut self, alias: Option<&str>, name: &str) -> Facts {
        if !self.is_postgres() {
            self.found.names_rowid |= ["rowid", "_rowid_", "oid"].iter().any(|rowid| rowid.eq_ignore_ascii_case(name));
            return Facts::VARIES;
        }
        let of = |column: Option<&Column>| match column.map(|column| column.ty) {
            Some(Type::Text) => Facts::NONE,
            None | Some(Type::Bytes | Type::Other) => Facts::NOT_TEXT | Facts::OPAQUE,
            Some(Type::Float) => Facts::NOT_TEXT | Facts::FLOAT,
            Some(Type::Decimal) => Facts::NOT_TEXT | Facts::DECIMAL,
            Some(_) => Facts::NOT_TEXT,
        };
        self.columns_named(alias, name).map(of).fold(Facts::VARIES, std::ops::BitOr::bitor)
    }

    /// `t.*`.
    pub fn all_of(&mut self, name: &sqlparser::ast::ObjectName) -> Result<Facts> {
        let parts = names::parts(name, self.dialect)?;
        self.quoted(parts.last().map_or("", |source| source)).sql(".*");
        Ok(Facts::VARIES | Facts::OPAQUE)
    }

    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Result<Facts> {
        fn field(step: &AccessExpr) -> Option<&Ident> {
            if let AccessExpr::Dot(Expr::Identifier(field)) = step { Some(field) } else { None }
        }
        let is_source =
            |name: &Ident| self.name(name).is_ok_and(|name| self.sources.iter().any(|source| source.alias == name));
        let root =
            if matches!(unnested(root), Expr::Identifier(name) if is_source(name)) { unnested(root) } else { root };
        let (mut facts, rest) = if let Expr::Identifier(first) = root {
            let parts: Vec<_> = std::iter::once(first).chain(chain.iter().map_while(field)).collect();
            (self.qualified(&parts)?, &chain[parts.len() - 1..])
        } else {
            (self.expr(root)?, chain)
        };
        for (position, step) in rest.iter().enumerate() {
            match step {
                AccessExpr::Subscript(Subscript::Index { index }) => facts |= self.between("[", index, "]")?,
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                    absent(&[(stride.is_some(), "a slice with a stride")])?;
                    facts |= self.sql("[").optional("", lower_bound.as_ref())?
                        | self.sql(" : ").optional("", upper_bound.as_ref())?;
                    self.sql("]");
                }
                AccessExpr::Dot(_) => {
                    let name = field(step)
                        .map(|field| self.name(field))
                        .ok_or_else(|| unsupported("a call in field notation"))??;
                    let is_field = RESULT_COLUMNS.contains(&name.as_str()) || position == 0 && self.is_composite(root);
                    if !is_field || self.wall.schema().row_functions.contains(&name) {
                        return Err(refuse(
                            format_args!("`(…).{name}`, which may call the function `{name}`,"),
                            "call a function as `name(…)`",
                        ));
                    }
                    self.sql(".").quoted(&name);
                }
            }
        }
        Ok(facts.fallible())
    }

    /// Whether an expression is a column of a type of the user's own.
    fn is_composite(&self, expr: &Expr) -> bool {
        let (alias, column) = match unnested(expr) {
            Expr::Identifier(column) => (None, column),
            Expr::CompoundIdentifier(parts) if let [.., alias, column] = &parts[..] => (self.name(alias).ok(), column),
            _ => return false,
        };
        let name = self.name(column).unwrap_or_default();
        let mut columns = self.columns_named(alias.as_deref(), &name).peekable();
        columns.peek().is_some()
            && columns.all(|column| {
                column.is_some_and(|column| {
                    column.ty == Type::Other && !column.declared.starts_with("reg") && column.declared != "oid"
                })
            })
    }

    fn among(&mut self, target: &InTarget) -> Result<Facts> {
        match target {
            InTarget::List(items) => self.enclosed("(", items, ")"),
            InTarget::Subquery(query) => self.subquery(query, Use::Set),
            InTarget::Unnest(_) | InTarget::Table { name: _, args: _ } => {
                Err(refuse("`IN` with a bare table", "write `IN (SELECT … FROM …)`"))
            }
        }
    }

    fn binary(&mut self, left: &Expr, op: &BinaryOperator, quantifier: &str, right: &Expr) -> Result<Facts> {
        use BinaryOperator as B;
        let (sign, is_total) = match op {
            B::And => ("AND", true),
            B::Or => ("OR", true),
            B::Eq => ("=", true),
            B::NotEq => ("<>", true),
            B::Lt => ("<", true),
            B::LtEq => ("<=", true),
            B::Gt => (">", true),
            B::GtEq => (">=", true),
            B::Is => ("IS", true),
            B::IsNot => ("IS NOT", true),
            // SQLite's arithmetic overflows into floats, and divides by zero into NULL.
            B::Plus => ("+", !self.is_postgres()),
            B::Minus => ("-", !self.is_postgres()),
            B::Multiply => ("*", !self.is_postgres()),
            B::Divide => ("/", !self.is_postgres()),
            B::Modulo => ("%", !self.is_postgres()),
            B::PGRegexMatch => ("~", false),
            B::PGLikeMatch => ("~~", false),
            B::PGNotLikeMatch => ("!~~", false),
            B::PGILikeMatch => ("~~*", false),
            B::PGNotILikeMatch => ("!~~*", false),
            B::Overlaps => ("OVERLAPS", false),
            B::StringConcat => ("||", true),
            B::BitwiseAnd => ("&", true),
            B::BitwiseOr => ("|", true),
            B::PGBitwiseShiftLeft => ("<<", true),
            B::PGBitwiseShiftRight => (">>", true),
            B::Arrow => ("->", false),
            B::LongArrow => ("->>", false),
            B::Custom(sign) => (sign.as_str(), TOTAL_OPERATORS.contains(&sign.as_str())),
            B::PGCustomBinaryOperator(parts)
                if let [schema, sign] = &parts[..]
                    && schema == "pg_catalog"
                    && sign.bytes().all(|byte| b"+-*/<>=~!@#%^&|?".contains(&byte)) =>
            {
                return Ok(self.infix(left, &format!(" OPERATOR(pg_catalog.{sign}) "), right)?.fallible());
            }
            // The parser is shown no other sign.
            _ => return Err(unsupported(format_args!("the operator `{op}`"))),
        };
        let ours = self.expr(left)?;
        self.sql(" ").sql(sign).sql(" ").sql(quantifier);
        let start = self.out.len();
        let theirs = match right {
            _ if quantifier.is_empty() => self.expr(right)?,
            Expr::Subquery(query) => self.subquery(query, Use::Set)?,
            _ => self.between("(", right, ")")?,
        };
        let facts = ours | theirs;
        // The planner drops the right side of `$1 = 0 OR …` unread, if the left is true.
        let facts = facts | Facts::LAZY.when(*op == B::Or && !ours.has(Facts::VARIES) && theirs.has(Facts::VARIES));
        let is_plain = quantifier.is_empty() && !facts.has(Facts::OPAQUE) && !facts.has(Facts::MAY_FAIL_ALIKE);
        if is_plain
            && ["~", "~*", "!~", "!~*"].contains(&sign)
            && value_position(right).is_some()
            && ours.has(Facts::VARIES)
        {
            // Only compiling a regular expression can fail.
            self.gates.push(format!("num_nulls('' {sign} CAST({} AS text)) >= 0", &self.out[start..]));
            return Ok(facts);
        }
        Ok(if is_total || is_plain && sign == "||" { facts } else { facts.fallible() })
    }

    fn unary(&mut self, op: UnaryOperator, operand: &Expr) -> Result<Facts> {
        use UnaryOperator as U;
        let sign = match op {
            U::Not => return self.sql("NOT ").expr(operand),
            U::Plus => "+ ",
            U::Minus => "- ",
            U::BitwiseNot => "~ ",
            U::AtDashAt
            | U::BangNot
            | U::DoubleAt
            | U::Hash
            | U::PGAbs
            | U::PGCubeRoot
            | U::PGPostfixFactorial
            | U::PGPrefixFactorial
            | U::PGSquareRoot
            | U::QuestionDash
            | U::QuestionPipe => {
                return Err(unsupported(format_args!("the operator `{op}`")));
            }
        };
        let facts = self.sql(sign).expr(operand)?;
        Ok(if self.is_postgres() && !self.is_literal(operand) { facts.fallible() } else { facts })
    }

    pub fn is_literal(&self, expr: &Expr) -> bool {
        value_position(expr).is_some_and(|position| self.lexemes[position].is_literal())
    }

    pub fn is_number(&self, expr: &Expr) -> bool {
        value_position(expr).is_some_and(|position| self.lexemes[position].kind == Kind::Number)
    }

    /// Whether PostgreSQL takes an expression's type from where it stands.
    pub fn is_untyped(&self, expr: &Expr) -> bool {
        let is_null = matches!(unnested(expr), Expr::Value(value) if value.value == Value::Null);
        is_null || value_position(expr).is_some_and(|position| self.lexemes[position].kind != Kind::Number)
    }

    /// A pattern that is the same for every row is tested before any is read. On PostgreSQL one that ends in a lone
    /// escape would fail only on a row that matches up to there, and so spell out hidden text.
    fn like(
        &mut self,
        subject: &Expr,
        operator: &str,
        is_any: bool,
        pattern: &Expr,
        escape: Option<&Expr>,
    ) -> Result<Facts> {
        let subject = self.between("", subject, operator)?;
        let (text, ours) = self.sql_if(is_any, "ANY ").aside(|printer| printer.expr(pattern))?;
        let (escape, theirs) = self.aside(|printer| printer.optional("", escape))?;
        let (facts, escaping) = (subject | ours | theirs, if escape.is_empty() { "" } else { " ESCAPE " });
        self.sql(&text).sql(escaping).sql(&escape);
        if is_any || (ours | theirs).has(Facts::VARIES) || facts.has(Facts::OPAQUE) || !subject.has(Facts::VARIES) {
            return Ok(facts.fallible());
        }
        self.gates.push(if self.is_postgres() {
            let text = format!("CAST({text} AS text)");
            let pattern = if escape.is_empty() { text } else { format!("like_escape({text}, CAST({escape} AS text))") };
            format!(
                r"'aa' LIKE CASE WHEN {pattern} COLLATE {C} ~ E'(^|[^\\\\])(\\\\\\\\)*\\\\$' THEN E'a\\' ELSE '%' END",
                C = "\"C\""
            )
        } else {
            format!("(''{operator}{text}{escaping}{escape}) IS NOT 2")
        });
        Ok(facts)
    }

    fn cast(&mut self, operand: &Expr, ty: &DataType) -> Result<Facts> {
        let ty = data_type(ty)?;
        let facts = self.between("CAST(", operand, " AS ")?;
        self.sql(ty).sql(")");
        let base = ty.trim_prefix("\"pg_catalog\".").trim_matches('"');
        let is_float = ["float", "double", "real"].iter().any(|float| base.starts_with(float));
        let kind = Facts::FLOAT.when(is_float)
            | Facts::OPAQUE.when(ty.ends_with(']') || ty.ends_with("array") || base.starts_with('_'));
        Ok(match base {
            _ if !self.is_postgres() => facts,
            // Comparing a column with one of these casts the column, and that can fail.
            _ if base == "oid" || base.starts_with("reg") && base != "regconfig" => {
                facts | Facts::VARIES | Facts::MAY_FAIL
            }
            "text" | "varchar" | "character varying" => facts,
            _ if self.is_literal(operand) => facts | kind,
            _ => facts.fallible() | kind,
        })
    }

    fn sets(&mut self, keyword: &str, sets: &[Vec<Expr>]) -> Result<Facts> {
        let facts = self.sql(keyword).list(sets, |printer, set| printer.enclosed("(", set, ")"))?;
        self.sql(")");
        Ok(facts | Facts::VARIES)
    }
}

/// The SQL of a type, which the parser has only passed along.
pub(super) fn data_type(ty: &DataType) -> Result<&str> {
    if let DataType::Custom(name, modifiers) = ty
        && let ([ObjectNamePart::Identifier(ready)], []) = (&name.0[..], &modifiers[..])
        && ready.quote_style == Some(READY)
    {
        return Ok(&ready.value);
    }
    Err(Code::UnsupportedSql.error("the name of a type is malformed"))
}
