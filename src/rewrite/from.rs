//! What a `FROM` reads: tables, `WITH` queries, subqueries and functions, and how they are joined.

use sqlparser::ast::{
    self, Expr, JoinConstraint, JoinOperator, ObjectName, TableAlias, TableAliasColumnDef, TableFactor,
    TableFunctionArgs, TableIndexDirective, TableInheritance, TableWithJoins,
};

use super::level::{Constraint, Item, Join, JoinKind, Level, Node, What};
use super::printer::{Columns, CteState, Facts, Printer, Source};
use super::query::Reader;
use super::{absent, builtins, names, refuse, unsupported};
use crate::matcher::Text;
use crate::matcher::schema::TableId;
use crate::{Code, Result};

impl Printer<'_> {
    /// Reads a `FROM`, and brings its sources into scope. Nothing is written until its conditions are known too.
    pub fn level<'e>(&mut self, from: &'e [TableWithJoins]) -> Result<Level<'e>> {
        let mut level = Level { gates: self.gates.len(), ..Level::default() };
        for list in from {
            let earlier = level.root.take();
            level.root = Some(match earlier {
                // SQLite gives a comma the same precedence as JOIN, so a later RIGHT JOIN makes this table optional.
                Some(earlier) if !self.is_postgres() => self.joins(&mut level, Some(earlier), list)?,
                Some(earlier) => Node::comma(earlier, self.joins(&mut level, None, list)?),
                None => self.joins(&mut level, None, list)?,
            });
        }
        Ok(level)
    }

    fn joins<'e>(
        &mut self,
        level: &mut Level<'e>,
        earlier: Option<Node<'e>>,
        TableWithJoins { relation, joins }: &'e TableWithJoins,
    ) -> Result<Node<'e>> {
        let first = self.factor(level, relation)?;
        let mut left = earlier.into_iter().fold(first, |first, earlier| Node::comma(earlier, first));
        for ast::Join { relation, global: _, join_operator } in joins {
            use JoinOperator as J;
            let (kind, constraint) = match join_operator {
                J::Join(constraint) | J::Inner(constraint) => (JoinKind::Inner, constraint),
                J::Left(constraint) | J::LeftOuter(constraint) => (JoinKind::Left, constraint),
                J::Right(constraint) | J::RightOuter(constraint) => (JoinKind::Right, constraint),
                J::FullOuter(constraint) => (JoinKind::Full, constraint),
                J::CrossJoin(constraint) => (JoinKind::Cross, constraint),
                J::Semi(_)
                | J::LeftSemi(_)
                | J::RightSemi(_)
                | J::Anti(_)
                | J::LeftAnti(_)
                | J::RightAnti(_)
                | J::CrossApply
                | J::OuterApply
                | J::AsOf { match_condition: _, constraint: _ }
                | J::StraightJoin(_)
                | J::ArrayJoin
                | J::LeftArrayJoin
                | J::InnerArrayJoin => return Err(unsupported("this kind of join")),
            };
            let constraint = match constraint {
                JoinConstraint::On(condition) => Constraint::On(Some(condition)),
                JoinConstraint::Using(columns) => {
                    let columns =
                        columns.iter().map(|column| names::parts(column, self.dialect)).collect::<Result<Vec<_>>>()?;
                    Constraint::Using(columns.concat())
                }
                JoinConstraint::Natural => Constraint::Natural,
                JoinConstraint::None if kind == JoinKind::Cross || !self.is_postgres() => Constraint::On(None),
                JoinConstraint::None => {
                    return Err(refuse("a join with no condition", "give it an ON, or write CROSS JOIN"));
                }
                JoinConstraint::UsingAlias(..) => return Err(unsupported("`USING (…) AS`")),
            };
            self.found.merges_columns |= kind == JoinKind::Full && !matches!(constraint, Constraint::On(_));
            left = Node::Join(Box::new(Join::new(left, kind, self.factor(level, relation)?, constraint)));
        }
        Ok(left)
    }

    fn factor<'e>(&mut self, level: &mut Level<'e>, factor: &'e TableFactor) -> Result<Node<'e>> {
        use TableFactor as F;
        let item = match factor {
            F::Table {
                name, alias, args: Some(TableFunctionArgs { args, settings: None }), with_ordinality, ..
            }
            | F::Function { lateral: _, name, args, with_ordinality, alias } => {
                self.function_item(name, args, *with_ordinality, alias.as_ref())?
            }
            F::Table {
                name: _,
                alias: _,
                args: _,
                with_hints: _,
                version: _,
                with_ordinality: _,
                partitions: _,
                json_path: _,
                sample: _,
                index_directives: _,
                inheritance: _,
            } => self.table_item(factor, true)?,
            F::Derived { lateral, subquery, alias, sample } => {
                absent(&[(sample.is_some(), "`TABLESAMPLE`")])?;
                let (sql, outcome) = self.aside(|printer| {
                    printer.sql("(").query(subquery, Reader::ByName).inspect(|_| _ = printer.sql(")"))
                })?;
                // Merged into this query, the conditions of a lateral one could run on its neighbours' hidden rows.
                let must_fence = self.needs_fence(outcome) || *lateral && outcome.may_fail;
                let item = self.item(sql, What::Subquery { must_fence }, alias.as_ref(), None, Columns::Unknown)?;
                Item { is_lateral: *lateral, may_fail: outcome.may_fail, ..item }
            }
            F::NestedJoin { table_with_joins, alias } => {
                let inner = Box::new(self.joins(level, None, table_with_joins)?);
                let alias = alias
                    .as_ref()
                    .map(|alias| self.item(String::new(), What::Plain, Some(alias), None, Columns::Unknown))
                    .transpose()?;
                return Ok(Node::Nested(inner, alias.map(|item| (item.alias, item.columns))));
            }
            F::TableFunction { .. }
            | F::UNNEST { .. }
            | F::JsonTable { .. }
            | F::OpenJsonTable { .. }
            | F::Pivot { .. }
            | F::Unpivot { .. }
            | F::UnpivotExpr { .. }
            | F::MatchRecognize { .. }
            | F::XmlTable { .. }
            | F::SemanticView { .. } => {
                return Err(unsupported("this kind of table"));
            }
        };
        level.items.push(item);
        super::ITEMS.check(self.sources.len())?;
        Ok(Node::Item(level.items.len() - 1))
    }

    /// A table by its name. The target of a write is never a `WITH` query or a catalog.
    pub fn table_item(&mut self, factor: &TableFactor, is_read: bool) -> Result<Item> {
        let TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_directives,
            inheritance,
        } = factor
        else {
            return Err(unsupported("a write to anything but a table"));
        };
        let has_more =
            args.is_some() || !with_hints.is_empty() || version.is_some() || *with_ordinality || !partitions.is_empty();
        absent(&[(has_more || json_path.is_some() || sample.is_some(), "this clause on a table")])?;
        let parts = names::parts(name, self.dialect)?;
        let (namespace, name) = match &parts[..] {
            [name] => (None, name),
            [.., namespace, name] => (Some(namespace.as_str()), name),
            [] => return Err(unsupported("an empty name")),
        };
        let cte =
            self.ctes.iter().rfind(|cte| is_read && namespace.is_none() && names::same(&cte.name, name, self.dialect));
        if let Some(cte) = cte {
            let what = match cte.state {
                // The rows of a recursive step have been through the wall, and neither engine lets a subquery hold it.
                CteState::Open => What::Plain,
                CteState::Later => What::Subquery { must_fence: true },
                CteState::Done { outputs_may_fail } => What::Subquery { must_fence: outputs_may_fail },
            };
            let item = self.item(cte.written.clone(), what, alias.as_ref(), Some(name), Columns::Unknown)?;
            return Ok(Item { may_fail: self.found.cte_may_fail, ..item });
        }
        if let Some(home) = builtins::catalog(namespace, name, self.dialect).filter(|_| is_read) {
            return self.item(
                format!("{home}.{}", names::quote(name, self.dialect)),
                What::Plain,
                alias.as_ref(),
                Some(name),
                Columns::Unknown,
            );
        }
        let id = self.table(namespace, name)?;
        let only = match inheritance {
            Some(TableInheritance::Only { parenthesized: _ }) => "ONLY ",
            Some(TableInheritance::IncludeDescendants) | None => "",
        };
        let is_open = self.wall.rule(id, self.shape)?.visible.is_true();
        let columns = if alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) {
            Columns::Unknown
        } else {
            Columns::Of(id)
        };
        let mut item = self.item(
            only.to_owned() + &self.full_name(id),
            What::Table { id, is_open },
            alias.as_ref(),
            Some(name),
            columns,
        )?;
        for directive in index_directives {
            item.hint = match directive {
                TableIndexDirective::IndexedBy(index) => {
                    format!(" INDEXED BY {}", names::quote(&self.name(index)?, self.dialect))
                }
                TableIndexDirective::NotIndexed => " NOT INDEXED".into(),
                TableIndexDirective::MySql(_) => return Err(unsupported("an index hint")),
            };
        }
        Ok(item)
    }

    pub fn table(&mut self, namespace: Option<&str>, name: &str) -> Result<TableId> {
        self.found.reads_tables = true;
        let schema = self.wall.schema();
        let is_it = |id: &TableId| {
            let table = &schema[*id];
            let is_there = namespace.map_or(table.name == table.local_name, |namespace| {
                names::same(&table.namespace, namespace, self.dialect)
            });
            is_there && names::same(&table.local_name, name, self.dialect)
        };
        let written = namespace.map_or_else(|| Text::from(name), |namespace| format!("{namespace}.{name}").into());
        let found = schema.find(&written).filter(is_it).or_else(|| (0..schema.tables().len()).find(is_it));
        found.ok_or_else(|| {
            self.wall
                .table(&written)
                .err()
                .unwrap_or_else(|| Code::UnknownTable.error(format!("there is no table `{written}`")))
        })
    }

    /// A table's name with its schema, which no temporary table or search path can capture.
    pub fn full_name(&self, id: TableId) -> String {
        let table = &self.wall.schema()[id];
        names::quote(&table.namespace, self.dialect) + "." + &names::quote(&table.local_name, self.dialect)
    }

    fn function_item(
        &mut self,
        name: &ObjectName,
        args: &[ast::FunctionArg],
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Item> {
        let gates = self.gates.len();
        let (sql, (name, facts)) = self.aside(|printer| {
            let (name, _) = printer.function_name(name, args)?;
            let facts = printer.arguments(args)?;
            printer.sql(")").sql_if(with_ordinality, " WITH ORDINALITY");
            Ok((name, facts))
        })?;
        self.gates.truncate(gates);
        let listed = alias
            .into_iter()
            .flat_map(|alias| std::iter::once(&alias.name).chain(alias.columns.iter().map(|column| &column.name)));
        let mut known = listed.map(|column| self.name(column)).collect::<Result<Vec<_>>>()?;
        // A function's one column takes the name of its alias, unless the alias lists another.
        match known.len() {
            0 => known.push(name.clone()),
            1 if name.contains("_elements")
                || name.contains("_each")
                || builtins::function(&name, self.dialect).is_none() =>
            {
                known.clear()
            }
            1 => {}
            _ => drop(known.remove(0)),
        }
        let columns = if name.contains("_populate_record") { Columns::Unknown } else { Columns::Function(known) };
        let item = self.item(sql, What::Plain, alias, Some(&name), columns)?;
        Ok(Item { may_fail: true, reads_neighbours: facts.has(Facts::VARIES), ..item })
    }

    /// Brings a source into scope. It is always given an alias, so that the wall's conditions can name it.
    fn item(
        &mut self,
        sql: String,
        what: What,
        alias: Option<&TableAlias>,
        own_name: Option<&Text>,
        columns: Columns,
    ) -> Result<Item> {
        let name = alias.map(|alias| self.name(&alias.name)).transpose()?.or_else(|| own_name.cloned());
        let name = name.unwrap_or_else(|| format!("tenantwall_from_{}", self.sources.len()).into());
        let (list, ()) = self.aside(|printer| alias.map_or(Ok(()), |alias| printer.alias_columns(alias)))?;
        let item = Item::new(sql, what, names::quote(&name, self.dialect), list);
        self.sources.push(Source { alias: name, columns });
        Ok(item)
    }

    /// The list of columns in an alias, if it has one.
    pub fn alias_columns(&mut self, TableAlias { explicit: _, name: _, columns, at }: &TableAlias) -> Result<()> {
        absent(&[(at.is_some(), "`AT` in an alias")])?;
        self.sql_if(!columns.is_empty(), " (").list(columns, |printer, TableAliasColumnDef { name, data_type }| {
            printer.ident(name)?;
            data_type
                .iter()
                .try_for_each(|ty| super::expr::data_type(ty).map(|ty| _ = printer.sql(" ").sql(ty)))
                .map(|()| Facts::NONE)
        })?;
        self.sql_if(!columns.is_empty(), ")");
        Ok(())
    }
}

/// The conditions that `a AND b AND …` joins, in order.
pub(super) fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    let (mut rest, mut parts) = (vec![condition], Vec::new());
    while let Some(part) = rest.pop() {
        match super::expr::unnested(part) {
            Expr::BinaryOp { left, op: ast::BinaryOperator::And, right } => rest.extend([&**right, left]),
            bare => parts.push(bare),
        }
    }
    parts
}
