//! Queries: `WITH`, set operations, `SELECT` and `VALUES`.

use sqlparser::ast::{
    self, CteAsMaterialized, Distinct, Expr, Fetch, GroupByExpr, LimitClause, LockClause, NamedWindowDefinition,
    NamedWindowExpr, ObjectNamePart, Offset, OrderBy, OrderByKind, Query, Select, SelectFlavor, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier, Statement, Values, WildcardAdditionalOptions,
    With,
};

use super::expr::unnested;
use super::feed::{READY, position};
use super::printer::{Cte, CteState, Facts, Printer};
use super::template::Gap;
use super::{absent, refuse, unsupported};
use crate::Result;

/// Who reads a query's columns.
#[derive(Clone, Copy)]
pub(super) enum Reader<'a> {
    /// Someone who goes by their names, which must stay as they were.
    ByName,
    ByPosition,
    /// An insert, whose columns on PostgreSQL give these types to values that have none.
    Insert(&'a [String]),
}

/// What an expression does with a subquery.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// Takes its one value.
    Value,
    /// Compares something with each of its rows.
    Set,
    /// Takes it whole, as `EXISTS` and `ARRAY` do.
    Whole,
}

/// What running a query involves.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    /// Anything in it may fail.
    pub may_fail: bool,
    /// One of its columns may fail, and a planner could move that below the wall.
    pub outputs_may_fail: bool,
    /// It never gives more than one row.
    pub is_single: bool,
}

impl Printer<'_> {
    pub fn statement(&mut self, statement: &Statement, reader: Reader, insert_alias: Option<usize>) -> Result<Outcome> {
        self.insert_alias = self.insert_alias.or(insert_alias);
        match statement {
            Statement::Query(query) => return self.query(query, reader),
            Statement::Insert(insert) => self.insert(insert)?,
            Statement::Update(update) => self.update(update)?,
            Statement::Delete(delete) => self.delete(delete)?,
            // Any other first word has been dealt with before parsing.
            _ => return Err(unsupported("this kind of statement")),
        }
        // The rows that a write returns are kept before anything reads them.
        Ok(Outcome { may_fail: true, outputs_may_fail: false, is_single: false })
    }

    /// A query in parentheses, inside an expression.
    pub fn subquery(&mut self, query: &Query, usage: Use) -> Result<Facts> {
        let start = self.out.len();
        let outcome = self.sql("(").query(query, Reader::ByPosition)?;
        self.sql(")");
        // PostgreSQL makes a join of `IN`, with the subquery's columns in its condition.
        if self.is_postgres() && usage == Use::Set && outcome.outputs_may_fail {
            self.out.insert_str(start, "(SELECT * FROM ");
            self.sql(" AS tenantwall_set OFFSET 0)");
        }
        let is_scalar = usage == Use::Value;
        // PostgreSQL fails on a second row, where SQLite takes the first.
        let may_fail = outcome.may_fail || is_scalar && self.is_postgres() && !outcome.is_single;
        Ok(Facts::VARIES | Facts::OPAQUE.when(is_scalar) | Facts::MAY_FAIL.when(may_fail))
    }

    pub fn query(&mut self, query: &Query, reader: Reader) -> Result<Outcome> {
        let Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        absent(&[(
            for_clause.is_some() || settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty(),
            "this clause of a query",
        )])?;
        let (ctes, sources, aliases) = (self.ctes.len(), self.sources.len(), self.fallible_aliases.len());
        let merges_columns = std::mem::take(&mut self.found.merges_columns);
        let with_may_fail = with.as_ref().map_or(Ok(false), |with| self.with(with))?;
        let mut outcome = self.body(body, reader)?;
        let gates = self.gates.len();
        // The sources of a lone `SELECT` are still in scope here.
        let mut facts = match order_by {
            Some(OrderBy { kind: OrderByKind::Expressions(order), interpolate: None }) => {
                self.order_by(" ORDER BY ", order)?
            }
            Some(OrderBy { kind: OrderByKind::All(_) | OrderByKind::Expressions(_), interpolate: _ }) => {
                return Err(unsupported("this form of `ORDER BY`"));
            }
            None => Facts::NONE,
        };
        facts |= self.limits(limit_clause.as_ref(), fetch.as_ref())?;
        for LockClause { lock_type: _, of, nonblock } in locks {
            match (of.as_ref().map(|clause| &clause.0[..]), nonblock) {
                (Some([ObjectNamePart::Identifier(clause)]), None) if clause.quote_style == Some(READY) => {
                    self.sql(&clause.value)
                }
                _ => return Err(unsupported("this locking clause")),
            };
        }
        outcome.may_fail |= with_may_fail || self.may_fail(facts, gates);
        self.found.merges_columns = merges_columns;
        self.ctes.truncate(ctes);
        self.sources.truncate(sources);
        self.fallible_aliases.truncate(aliases);
        Ok(outcome)
    }

    /// Whether a query must be kept apart from the one that reads it. Merged, SQLite would put the outer query's
    /// constants in place of the columns that the inner one's guards read.
    pub fn needs_fence(&self, outcome: Outcome) -> bool {
        outcome.outputs_may_fail || outcome.may_fail && !self.is_postgres()
    }

    /// Whether what has been written since there were so many `gates` may fail, even with those in place.
    pub fn may_fail(&mut self, facts: Facts, gates: usize) -> bool {
        // A gate would run a part that some rows are meant to be spared.
        let is_shielded = facts.has(Facts::LAZY) && self.gates.len() > gates;
        if is_shielded {
            self.gates.truncate(gates);
        }
        is_shielded || facts.has(Facts::MAY_FAIL) || facts.has(Facts::FLOAT) && facts.has(Facts::DECIMAL)
    }

    fn limits(&mut self, limit: Option<&LimitClause>, fetch: Option<&Fetch>) -> Result<Facts> {
        let mut facts = Facts::NONE;
        let mut count = |printer: &mut Self, before, count: Option<&Expr>| {
            // A count may be negative.
            facts |= printer.optional(before, count)?
                | Facts::MAY_FAIL.when(count.is_some_and(|count| !printer.is_number(count)));
            Ok::<_, crate::Error>(())
        };
        match limit {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                absent(&[(!limit_by.is_empty(), "`LIMIT … BY`")])?;
                count(self, " LIMIT ", limit.as_ref())?;
                count(self, " OFFSET ", offset.as_ref().map(|Offset { value, rows: _ }| value))?;
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => {
                count(self, " LIMIT ", Some(offset))?;
                count(self, ", ", Some(limit))?;
            }
            None => {}
        }
        if let Some(Fetch { with_ties, percent, quantity }) = fetch {
            absent(&[(*percent, "`FETCH … PERCENT`")])?;
            count(self.sql(" FETCH FIRST"), " ", quantity.as_ref())?;
            self.sql(if *with_ties { " ROWS WITH TIES" } else { " ROWS ONLY" });
        }
        Ok(facts)
    }

    /// Brings the queries of a `WITH` into scope, and says whether any may fail.
    fn with(&mut self, With { with_token: _, recursive, cte_tables }: &With) -> Result<bool> {
        self.sql(if *recursive { "WITH RECURSIVE " } else { "WITH " });
        let (first, mut declared) = (self.ctes.len(), Vec::new());
        for cte in cte_tables {
            self.found.ctes += 1;
            let (name, written) = (self.name(&cte.alias.name)?, format!("tenantwall_with_{}", self.found.ctes));
            if declared.iter().any(|earlier: &Cte| super::names::same(&earlier.name, &name, self.dialect)) {
                return Err(unsupported(format_args!("a second `WITH` query named `{name}`")));
            }
            super::CTES.check(self.found.ctes)?;
            declared.push(Cte { name, written, state: CteState::Later, inserted: None });
        }
        let written: Vec<_> = declared.iter().map(|cte| cte.written.clone()).collect();
        // Without RECURSIVE, PostgreSQL reads a query's own name, or a later one's, as a table's. SQLite never does.
        let mut declared = declared.into_iter();
        if *recursive || !self.is_postgres() {
            self.ctes.extend(&mut declared);
        }
        let mut may_fail = false;
        for (index, ast::Cte { alias, query, from, materialized, closing_paren_token: _ }) in
            cte_tables.iter().enumerate()
        {
            absent(&[(from.is_some(), "this form of `WITH`")])?;
            self.sql_if(index > 0, ", ").sql(&written[index]).alias_columns(alias)?;
            self.sql(match materialized {
                None => " AS (",
                Some(CteAsMaterialized::Materialized) => " AS MATERIALIZED (",
                Some(CteAsMaterialized::NotMaterialized) => " AS NOT MATERIALIZED (",
            });
            self.ctes.get_mut(first + index).into_iter().for_each(|own| own.state = CteState::Open);
            let gates = self.gates.len();
            let outcome = self.query(query, Reader::ByName)?;
            let outputs_may_fail = self.needs_fence(outcome) || self.gates.len() > gates;
            self.sql(")").ctes.extend(declared.next());
            self.ctes[first + index].state = CteState::Done { outputs_may_fail };
            self.ctes[first + index].inserted =
                self.inserted.take().filter(|_| matches!(*query.body, SetExpr::Insert(_)));
            may_fail |= outcome.may_fail;
            self.found.cte_may_fail |= outcome.may_fail;
        }
        self.sql(" ");
        Ok(may_fail)
    }

    fn body(&mut self, body: &SetExpr, reader: Reader) -> Result<Outcome> {
        match body {
            SetExpr::Select(select) => self.select(select, reader),
            SetExpr::Query(query) => self.sql("(").query(query, reader).inspect(|_| _ = self.sql(")")),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let op = match op {
                    SetOperator::Union => " UNION ",
                    SetOperator::Except => " EXCEPT ",
                    SetOperator::Intersect => " INTERSECT ",
                    SetOperator::Minus => return Err(refuse("`MINUS`", "write EXCEPT")),
                };
                let quantifier = match set_quantifier {
                    SetQuantifier::All => "ALL ",
                    SetQuantifier::None | SetQuantifier::Distinct => "",
                    SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName => {
                        return Err(unsupported("`BY NAME`"));
                    }
                };
                let (sources, aliases) = (self.sources.len(), self.fallible_aliases.len());
                let arm = |printer: &mut Self, arm, reader| {
                    let outcome = printer.body(arm, reader);
                    printer.sources.truncate(sources);
                    printer.fallible_aliases.truncate(aliases);
                    outcome
                };
                let left = arm(self, left, if let Reader::ByName = reader { reader } else { Reader::ByPosition })?;
                let right = arm(self.sql(op).sql(quantifier), right, Reader::ByPosition)?;
                Ok(Outcome {
                    may_fail: left.may_fail || right.may_fail,
                    outputs_may_fail: left.outputs_may_fail || right.outputs_may_fail,
                    is_single: false,
                })
            }
            SetExpr::Values(values) => {
                let gates = self.gates.len();
                let facts = self.sql("VALUES ").list(rows(values)?, |printer, row| printer.enclosed("(", row, ")"))?;
                let may_fail = self.may_fail(facts, gates);
                Ok(Outcome { may_fail, outputs_may_fail: may_fail, is_single: values.rows.len() == 1 })
            }
            SetExpr::Insert(statement) | SetExpr::Update(statement) | SetExpr::Delete(statement) => {
                self.statement(statement, reader, None)
            }
            SetExpr::Merge(_) => Err(super::session::merge()),
            SetExpr::Table(_) => Err(refuse("`TABLE`", "write `SELECT * FROM …`")),
        }
    }

    fn select(&mut self, select: &Select, reader: Reader) -> Result<Outcome> {
        let Select {
            select_token,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        if into.is_some() {
            return Err(refuse("`SELECT … INTO`", "create tables under the system scope"));
        }
        absent(&[
            (
                select_modifiers.is_some() || top.is_some() || exclude.is_some() || value_table_mode.is_some(),
                "this form of `SELECT`",
            ),
            (
                *flavor != SelectFlavor::Standard || !lateral_views.is_empty() || !connect_by.is_empty(),
                "this form of `SELECT`",
            ),
            (
                prewhere.is_some()
                    || qualify.is_some()
                    || !cluster_by.is_empty()
                    || !distribute_by.is_empty()
                    || !sort_by.is_empty(),
                "this clause",
            ),
        ])?;
        let mut level = self.level(from)?;

        // The gates of the columns are left for the query around this one, which might move them into a condition.
        let gates = self.gates.len();
        let mut outputs = match distinct {
            Some(Distinct::On(keys)) => self.enclosed("SELECT DISTINCT ON (", keys, ") ")?,
            Some(Distinct::Distinct) => self.enclosed("SELECT DISTINCT ", &[], "")?,
            Some(Distinct::All) | None => self.enclosed("SELECT ", &[], "")?,
        };
        outputs |=
            self.projection(projection, reader, position(select_token.0.span) + 1 + usize::from(distinct.is_some()))?;
        let outputs_may_fail = self.may_fail(outputs, gates);
        let column_gates = self.gates.split_off(gates);

        self.conditions(&mut level, selection.as_ref())?;
        self.from(" FROM ", &level).filter(&level, None);
        self.gates.extend(column_gates);

        let GroupByExpr::Expressions(groups, modifiers) = group_by else { return Err(unsupported("`GROUP BY ALL`")) };
        absent(&[(!modifiers.is_empty(), "this form of `GROUP BY`")])?;
        let gates = self.gates.len();
        let mut rest = self.sql_if(!groups.is_empty(), " GROUP BY ").exprs(groups)?;
        self.regroup(&level, groups);
        rest |= having.as_ref().map_or(Ok(Facts::NONE), |having| self.having(having, outputs_may_fail))?;
        rest |= self.sql_if(!named_window.is_empty(), " WINDOW ").list(
            named_window,
            |printer, NamedWindowDefinition(name, window)| match window {
                NamedWindowExpr::WindowSpec(window) => printer.ident(name)?.sql(" AS ").window(window),
                NamedWindowExpr::NamedWindow(_) => Err(unsupported("this form of `WINDOW`")),
            },
        )?;
        let may_fail = self.may_fail(rest, gates) || outputs_may_fail || level.may_fail;
        Ok(Outcome { may_fail, outputs_may_fail, is_single: groups.is_empty() && is_one_aggregate(projection) })
    }

    /// Both planners move a `HAVING` that has no aggregate into the `WHERE`, so one that may fail is given one.
    fn having(&mut self, having: &Expr, outputs_may_fail: bool) -> Result<Facts> {
        let gates = self.gates.len();
        let (condition, facts) = self.aside(|printer| printer.expr(having))?;
        let is_pinned = facts.has(Facts::MAY_FAIL) || self.gates.len() > gates || outputs_may_fail;
        self.sql(" HAVING ")
            .sql_if(is_pinned, "CASE WHEN count(*) >= 0 THEN ")
            .sql(&condition)
            .sql_if(is_pinned, " END");
        Ok(facts)
    }

    /// The columns of a `SELECT` or a `RETURNING`, the first of which starts at the lexeme `start`.
    pub fn projection(&mut self, items: &[SelectItem], reader: Reader, mut start: usize) -> Result<Facts> {
        let types = if let Reader::Insert(types) = reader { types } else { &[] };
        let is_many = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
        let (first_many, last_many) = (items.iter().position(is_many), items.iter().rposition(is_many));
        // After a `*`, a column's place is known only from the end.
        let type_at = |at: usize| match (first_many, last_many) {
            (Some(first), Some(last)) if at > first => {
                types.get((types.len() + at).checked_sub(items.len()).filter(|_| at > last)?)
            }
            _ => types.get(at),
        };
        let mut aliases = Vec::new();
        let facts = self.list(items.iter().enumerate(), |printer, (at, item)| {
            let is_named = matches!(reader, Reader::ByName) && !printer.is_postgres();
            let (first, end) = (start, if is_named { printer.end_of_item(start) } else { start });
            start = end + 1;
            let (expr, alias) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(printer.name(alias)?)),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    return plain(options).and_then(|()| printer.all_of(name));
                }
                SelectItem::Wildcard(options) => {
                    return plain(options).and_then(|()| printer.enclosed("*", &[], ""));
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(_), _)
                | SelectItem::ExprWithAliases { expr: _, aliases: _ } => {
                    return Err(unsupported("this form of output column"));
                }
            };
            let (gates, ty) = (printer.gates.len(), type_at(at).filter(|_| printer.is_untyped(expr)));
            let facts = printer.typed(expr, ty.map(String::as_str))?;
            match alias {
                Some(alias) => {
                    printer.sql(" AS ").quoted(&alias);
                    aliases.extend((facts.has(Facts::MAY_FAIL) || printer.gates.len() > gates).then_some(alias));
                }
                // SQLite names such a column by its text, which has changed.
                None if is_named && end > first && !printer.is_column(expr) => {
                    printer.sql(" AS `").sql(&Gap::Name(first, end - 1).mark()).sql("`");
                    aliases.extend((facts.has(Facts::MAY_FAIL) || printer.gates.len() > gates).then_some("".into()));
                }
                None => {}
            }
            Ok(facts)
        })?;
        if !self.is_postgres() {
            self.fallible_aliases.extend(aliases);
        }
        Ok(facts)
    }

    /// Whether SQLite names an output after the column that it is. One that `FULL JOIN … USING` merges is not.
    fn is_column(&self, expr: &Expr) -> bool {
        match unnested(expr) {
            Expr::Identifier(_) => !self.found.merges_columns,
            other => matches!(other, Expr::CompoundIdentifier(_)),
        }
    }

    /// An expression, cast to a type if one is given.
    pub fn typed(&mut self, expr: &Expr, ty: Option<&str>) -> Result<Facts> {
        let Some(ty) = ty else { return self.expr(expr) };
        self.between("CAST(", expr, " AS ").inspect(|_| _ = self.sql(ty).sql(")"))
    }

    /// The position of the lexeme after the output column that starts at `start`.
    fn end_of_item(&self, start: usize) -> usize {
        const ENDS: &[&str] = &[
            ",",
            "from",
            "where",
            "group",
            "having",
            "window",
            "order",
            "limit",
            "union",
            "except",
            "intersect",
            "on",
            "returning",
        ];
        let mut depth = 0;
        let is_end = |at: &usize| {
            let (lexeme, before) = (&self.lexemes[*at], &self.lexemes[at - 1]);
            depth += lexeme.nesting();
            depth < 0 || depth == 0 && *at > start && lexeme.is_any(ENDS) && !before.is_any(&["distinct", ".", "as"])
        };
        (start..self.lexemes.len()).find(is_end).unwrap_or(self.lexemes.len())
    }
}

pub(super) fn rows(
    Values { explicit_row, value_keyword, rows }: &Values,
) -> Result<impl ExactSizeIterator<Item = &Vec<Expr>> + Clone> {
    absent(&[(*explicit_row || *value_keyword, "this form of `VALUES`")]).map(|()| rows.iter().map(|row| &row.content))
}

fn plain(options: &WildcardAdditionalOptions) -> Result<()> {
    let WildcardAdditionalOptions {
        wildcard_token: _,
        opt_ilike,
        opt_exclude,
        opt_except,
        opt_replace,
        opt_rename,
        opt_alias,
    } = options;
    let has_options = opt_ilike.is_some()
        || opt_exclude.is_some()
        || opt_except.is_some()
        || opt_replace.is_some()
        || opt_rename.is_some();
    absent(&[(has_options || opt_alias.is_some(), "`*` with options")])
}

/// Whether the one column of a query is a plain aggregate over its own rows, as in `(SELECT count(*) FROM …)`.
fn is_one_aggregate(items: &[SelectItem]) -> bool {
    let ([SelectItem::UnnamedExpr(Expr::Function(call))]
    | [SelectItem::ExprWithAlias { expr: Expr::Function(call), alias: _ }]) = items
    else {
        return false;
    };
    call.over.is_none() && ["count", "max", "min"].iter().any(|name| call.name.to_string().eq_ignore_ascii_case(name))
}
