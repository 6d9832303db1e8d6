//! Function calls, with their windows and orders. A function is allowed by its name, since some run SQL of their own.

use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArgumentClause,
    FunctionArgumentList, FunctionArguments, ObjectName, OrderByExpr, OrderByOptions, OrderBySort, WindowFrame,
    WindowFrameBound, WindowSpec, WindowType,
};

use super::builtins::{self, Behaviour};
use super::expr::value_position;
use super::feed::READY;
use super::printer::{Facts, Printer};
use super::session::allow_setting;
use super::{absent, names, refuse, unsupported};
use crate::Result;
use crate::matcher::Text;

impl Printer<'_> {
    pub fn call(&mut self, function: &Function) -> Result<Facts> {
        let Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        absent(&[(
            *uses_odbc_syntax || *parameters != FunctionArguments::None || null_treatment.is_some(),
            "this form of call",
        )])?;
        let list = match args {
            FunctionArguments::List(list) => list,
            FunctionArguments::Subquery(query) if names::parts(name, self.dialect)? == ["array"] => {
                return Ok(self.sql("ARRAY").subquery(query, super::query::Use::Whole)?.fallible());
            }
            FunctionArguments::Subquery(_) | FunctionArguments::None => return Err(unsupported("this form of call")),
        };
        let FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        let (name, behaviour) = self.function_name(name, args)?;
        let mut facts =
            self.sql_if(*duplicate_treatment == Some(DuplicateTreatment::Distinct), "DISTINCT ").arguments(args)?;
        for clause in clauses {
            use FunctionArgumentClause as C;
            match clause {
                C::OrderBy(order) => facts |= self.order_by(" ORDER BY ", order)?,
                C::IgnoreOrRespectNulls(_)
                | C::Where(_)
                | C::Limit(_)
                | C::OnOverflow(_)
                | C::Having(_)
                | C::Separator(_)
                | C::JsonNullClause(_)
                | C::JsonReturningClause(_) => return Err(unsupported("this clause in a call")),
            }
        }
        facts |= self.sql(")").order_by(" WITHIN GROUP (ORDER BY ", within_group)?;
        self.sql_if(!within_group.is_empty(), ")");
        facts |= filter.as_ref().map_or(Ok(Facts::NONE), |filter| self.between(" FILTER (WHERE ", filter, ")"))?;
        match over {
            Some(WindowType::WindowSpec(window)) => facts |= self.sql(" OVER ").window(window)?,
            Some(WindowType::NamedWindow(name)) => _ = self.sql(" OVER ").ident(name)?,
            None => {}
        }
        // An aggregate or a set varies even if its arguments do not, and could not stand in a gate.
        facts |= Facts::VARIES.when(over.is_some() || filter.is_some() || !builtins::is_scalar(&name));
        // These hand on one of their arguments, which as a number or an array could make the next operator fail.
        let chooses = self.is_postgres() && ["coalesce", "greatest", "least", "nullif"].contains(&name.as_str());
        Ok(match behaviour {
            Behaviour::Total if chooses && facts.has(Facts::NOT_TEXT) || name == "length" && args.len() > 1 => {
                facts.fallible() | Facts::LAZY
            }
            Behaviour::Total => {
                facts
                    | Facts::LAZY
                        .when(facts.has(Facts::VARIES) && ["coalesce", "if", "ifnull", "iif"].contains(&name.as_str()))
            }
            Behaviour::Partial => facts.fallible(),
            Behaviour::Volatile => facts | Facts::VARIES | Facts::MAY_FAIL,
        })
    }

    /// Writes a function's name and its opening parenthesis, if it may be called. Returns its last part.
    pub fn function_name(&mut self, name: &ObjectName, args: &[FunctionArg]) -> Result<(Text, Behaviour)> {
        let mut parts = names::parts(name, self.dialect)?;
        if !self.is_postgres() {
            parts.iter_mut().for_each(|part| part.make_ascii_lowercase());
        }
        let own = match &parts[..] {
            [name] => Some(("", name)),
            [schema, name] if schema == "pg_catalog" => Some(("pg_catalog.", name)),
            _ => None,
        };
        let behaviour = match own {
            _ if self.wall.allows_function(&parts.join(".")) => None,
            Some((_, name)) if name == "set_config" && self.is_postgres() => Some(self.set_config(args)?),
            Some((_, name)) if let Some(behaviour) = builtins::function(name, self.dialect) => Some(behaviour),
            _ => {
                let name = parts.join(".");
                let help =
                    format!("if it reads and writes no tenant's rows, add it to the policy: functions = [\"{name}\"]");
                return Err(refuse(format_args!("the function `{name}`"), &help));
            }
        };
        match own.zip(behaviour) {
            Some(((schema, name), _)) => _ = self.sql(schema).sql(name),
            None => self.dotted(&parts),
        }
        self.sql("(");
        Ok((parts.pop().unwrap_or_default(), behaviour.unwrap_or(Behaviour::Volatile)))
    }

    fn set_config(&mut self, args: &[FunctionArg]) -> Result<Behaviour> {
        let literal = |position: usize| {
            let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))) = args.get(position) else { return None };
            value_position(expr)
                .map(|at| self.lexemes[at])
                .filter(|lexeme| lexeme.text.starts_with('\''))
                .map(|lexeme| lexeme.unquoted())
        };
        let name = literal(0).ok_or_else(|| {
            refuse("`set_config` of a setting that is not named by a literal", "write its name as a string")
        })?;
        allow_setting(&name, literal(1).as_deref())?;
        self.found.reads_literals = true;
        Ok(Behaviour::Volatile)
    }

    pub fn arguments(&mut self, args: &[FunctionArg]) -> Result<Facts> {
        self.list(args, |printer, arg| {
            let arg = match arg {
                FunctionArg::Unnamed(arg) => arg,
                FunctionArg::Named { name, arg, operator: FunctionArgOperator::RightArrow }
                | FunctionArg::ExprNamed {
                    name: Expr::Identifier(name),
                    arg,
                    operator: FunctionArgOperator::RightArrow,
                } => {
                    if name.quote_style == Some(READY) {
                        printer.sql(&name.value)
                    } else {
                        printer.ident(name)?.sql(" => ")
                    };
                    arg
                }
                FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => {
                    return Err(unsupported("this form of named argument"));
                }
            };
            match arg {
                FunctionArgExpr::Expr(expr) => printer.expr(expr),
                FunctionArgExpr::QualifiedWildcard(name) => printer.all_of(name),
                FunctionArgExpr::Wildcard => {
                    printer.sql("*");
                    Ok(Facts::VARIES)
                }
                FunctionArgExpr::WildcardWithOptions(_) => Err(unsupported("`*` with options")),
            }
        })
    }

    pub fn order_by(&mut self, keyword: &str, order: &[OrderByExpr]) -> Result<Facts> {
        self.sql_if(!order.is_empty(), keyword).list(order, |printer, OrderByExpr { expr, options, with_fill }| {
            let OrderByOptions { sort, nulls_first } = options;
            absent(&[(with_fill.is_some(), "`WITH FILL`")])?;
            let direction = match sort {
                None => "",
                Some(OrderBySort::Asc) => " ASC",
                Some(OrderBySort::Desc) => " DESC",
                Some(OrderBySort::Using(_)) => return Err(refuse("`ORDER BY … USING`", "write ASC or DESC")),
            };
            let facts = printer.between("", expr, direction)?;
            printer.sql(nulls_first.map_or("", |first| if first { " NULLS FIRST" } else { " NULLS LAST" }));
            Ok(facts)
        })
    }

    pub fn window(
        &mut self,
        WindowSpec { window_name, partition_by, order_by, window_frame }: &WindowSpec,
    ) -> Result<Facts> {
        self.sql("(");
        let exclusion = window_name.as_ref().filter(|name| name.quote_style == Some(READY));
        window_name.iter().filter(|_| exclusion.is_none()).try_for_each(|name| self.ident(name).map(drop))?;
        let mut facts = self.sql_if(!partition_by.is_empty(), " PARTITION BY ").exprs(partition_by)?
            | self.order_by(" ORDER BY ", order_by)?;
        if let Some(WindowFrame { units, start_bound, end_bound }) = window_frame {
            self.sql(&format!(" {units} ")).sql_if(end_bound.is_some(), "BETWEEN ");
            for (position, bound) in std::iter::once(start_bound).chain(end_bound).enumerate() {
                let (offset, side) = match bound {
                    WindowFrameBound::CurrentRow => (&None, "CURRENT ROW"),
                    WindowFrameBound::Preceding(offset) => {
                        (offset, if offset.is_some() { " PRECEDING" } else { "UNBOUNDED PRECEDING" })
                    }
                    WindowFrameBound::Following(offset) => {
                        (offset, if offset.is_some() { " FOLLOWING" } else { "UNBOUNDED FOLLOWING" })
                    }
                };
                // An offset may be negative.
                facts |= self.sql_if(position > 0, " AND ").optional("", offset.as_deref())?
                    | Facts::MAY_FAIL.when(offset.is_some());
                self.sql(side);
            }
        }
        self.sql(exclusion.map_or("", |clause| &clause.value)).sql(")");
        Ok(facts)
    }
}
