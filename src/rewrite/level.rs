//! Where the wall goes in one `FROM` and its `WHERE`, and how conditions that can fail are kept off hidden rows.
//!
//! A table's filter goes in the `WHERE`, or in the `ON` of the outer join that makes the table optional. Where neither
//! would mean the same, the table is replaced by a filtered subquery.
//!
//! A planner may run a condition before the filter beside it. One that can fail is therefore written as
//! `CASE WHEN filters THEN condition END`, and the subqueries that it might be moved into are fenced off.

use std::ops::Range;

use sqlparser::ast::Expr;

use super::from::conjuncts;
use super::printer::Printer;
use crate::Result;
use crate::matcher::Text;
use crate::matcher::schema::TableId;

#[derive(Default)]
pub(super) struct Level<'e> {
    pub items: Vec<Item>,
    pub root: Option<Node<'e>>,
    /// The table that an update or a delete writes, which is the last item and stands outside the tree.
    pub has_target: bool,
    /// How many gates there were before this level.
    pub gates: usize,
    /// The items whose filters go in the `WHERE`.
    pub filtered: Vec<usize>,
    pub condition: Condition,
    /// One of its own conditions may fail.
    pub is_guarded: bool,
    /// Anything here may fail.
    pub may_fail: bool,
}

/// One thing that a `FROM` reads.
pub(super) struct Item {
    pub sql: String,
    pub what: What,
    pub alias: String,
    /// The list of columns after the alias.
    pub columns: String,
    pub hint: String,
    pub is_lateral: bool,
    pub may_fail: bool,
    /// It is a function of the rows before it.
    pub reads_neighbours: bool,
    /// Its filter, in SQL. Empty if all its rows are visible.
    pub wall: String,
    pub is_optional: bool,
    pub is_wrapped: bool,
    pub is_fenced: bool,
}

#[derive(Clone, Copy)]
pub(super) enum What {
    Table {
        id: TableId,
        is_open: bool,
    },
    Subquery {
        must_fence: bool,
    },
    /// Something that has no hidden rows inside it.
    Plain,
}

pub(super) enum Node<'e> {
    Item(usize),
    Join(Box<Join<'e>>),
    /// Joins in parentheses, with their alias and its list of columns.
    Nested(Box<Node<'e>>, Option<(String, String)>),
}

pub(super) struct Join<'e> {
    left: Node<'e>,
    kind: JoinKind,
    right: Node<'e>,
    constraint: Constraint<'e>,
    condition: Condition,
    /// The items whose filters go in its `ON`.
    filtered: Vec<usize>,
    /// All the items that it joins.
    items: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JoinKind {
    Comma,
    Cross,
    Inner,
    Left,
    Right,
    Full,
}

pub(super) enum Constraint<'e> {
    On(Option<&'e Expr>),
    Using(Vec<Text>),
    Natural,
}

/// The user's conditions that must all hold, each with whether it may fail.
#[derive(Default)]
pub(super) struct Condition(Vec<(String, bool)>);

impl Condition {
    fn may_fail(&self) -> bool {
        self.0.iter().any(|(_, may_fail)| *may_fail)
    }
}

impl Item {
    pub fn new(sql: String, what: What, alias: String, columns: String) -> Self {
        let (hint, wall) = (String::new(), String::new());
        Self {
            sql,
            what,
            alias,
            columns,
            hint,
            is_lateral: false,
            may_fail: false,
            reads_neighbours: false,
            wall,
            is_optional: false,
            is_wrapped: false,
            is_fenced: false,
        }
    }
}

impl<'e> Join<'e> {
    pub fn new(left: Node<'e>, kind: JoinKind, right: Node<'e>, constraint: Constraint<'e>) -> Self {
        let items = left.items().start..right.items().end;
        Self { left, kind, right, constraint, condition: Condition::default(), filtered: Vec::new(), items }
    }
}

impl Node<'_> {
    pub fn comma(left: Self, right: Self) -> Self {
        Self::Join(Box::new(Join::new(left, JoinKind::Comma, right, Constraint::On(None))))
    }

    /// PostgreSQL's expressions for the whole row of each thing in it that has a name.
    fn whole_rows(&self, items: &[Item]) -> String {
        match self {
            Self::Item(item) => format!("{}.*", items[*item].alias),
            Self::Join(join) => format!("{}, {}", join.left.whole_rows(items), join.right.whole_rows(items)),
            Self::Nested(_, Some((alias, _))) => format!("{alias}.*"),
            Self::Nested(inner, None) => inner.whole_rows(items),
        }
    }

    /// Whether SQLite may join a table's rows to others before it runs that table's filter.
    fn defers_filters(&self) -> bool {
        match self {
            Self::Item(_) => false,
            Self::Join(join) => {
                matches!(join.kind, JoinKind::Right | JoinKind::Full)
                    || join.left.defers_filters()
                    || join.right.defers_filters()
            }
            Self::Nested(..) => true,
        }
    }

    fn items(&self) -> Range<usize> {
        match self {
            Self::Item(item) => *item..item + 1,
            Self::Join(join) => join.items.clone(),
            Self::Nested(inner, _) => inner.items(),
        }
    }
}

impl Printer<'_> {
    /// Reads the conditions of a level, and decides where each filter goes.
    pub fn conditions(&mut self, level: &mut Level, selection: Option<&Expr>) -> Result<()> {
        let mut may_fail = false;
        if let Some(root) = &mut level.root {
            level.filtered = self.place(root, &mut level.items, &mut may_fail)?;
        }
        level.filtered.extend(level.has_target.then(|| level.items.len() - 1));
        level.condition = self.condition(selection)?;
        may_fail |= level.condition.may_fail();

        let runs_on_neighbours =
            level.items.iter().any(|item| item.reads_neighbours || item.is_lateral && item.may_fail);
        let defers_filters = !self.is_postgres() && level.root.as_ref().is_some_and(Node::defers_filters);
        for position in 0..level.items.len() {
            let is_target = level.has_target && position + 1 == level.items.len();
            // SQLite lets two sources share an alias, which then would not say whose column a filter means.
            let is_twin = level
                .items
                .iter()
                .filter(|other| other.alias.eq_ignore_ascii_case(&level.items[position].alias))
                .count()
                > 1;
            let item = &mut level.items[position];
            match item.what {
                What::Table { id, is_open: false } => {
                    item.wall = self.visible(id, &item.alias, is_target)?;
                    // A filter with a subquery can become a join, and run after a function of the table's rows.
                    let is_late = runs_on_neighbours
                        && (defers_filters || self.wall.rule(id, self.shape)?.visible.joins(&|_| true));
                    let is_pinned = is_late && self.is_postgres();
                    if is_pinned {
                        item.wall = format!("({}) IS TRUE", item.wall);
                    }
                    let has_no_identity = item.is_optional && may_fail && self.wall.schema()[id].traits.view;
                    // The table that is written cannot be a subquery, so its filter always goes in the `WHERE`.
                    item.is_wrapped = !is_target
                        && (item.is_wrapped
                            || is_late && !is_pinned
                            || has_no_identity
                            || !item.columns.is_empty()
                            || is_twin && !self.is_postgres());
                    item.is_fenced = item.is_wrapped && (may_fail || runs_on_neighbours);
                    self.found.wraps_tables |= item.is_wrapped;
                }
                What::Subquery { must_fence } => item.is_fenced = must_fence || may_fail || runs_on_neighbours,
                What::Table { id: _, is_open: true } | What::Plain => {}
            }
        }
        level.is_guarded = may_fail;
        level.may_fail = may_fail || level.items.iter().any(|item| item.may_fail);
        Ok(())
    }

    /// Places the filters that must go inside a tree of joins, and returns the items whose filters are still to place.
    fn place(&mut self, node: &mut Node, items: &mut [Item], may_fail: &mut bool) -> Result<Vec<usize>> {
        let wrap =
            |items: &mut [Item], these: Range<usize>| items[these].iter_mut().for_each(|item| item.is_wrapped = true);
        let join = match node {
            Node::Item(item) => return Ok(vec![*item]),
            Node::Nested(inner, alias) => {
                let pending = self.place(inner, items, may_fail)?;
                // An alias hides the names inside it.
                alias.iter().for_each(|_| wrap(items, inner.items()));
                return Ok(pending);
            }
            Node::Join(join) => join,
        };
        let (left, right) =
            (self.place(&mut join.left, items, may_fail)?, self.place(&mut join.right, items, may_fail)?);
        if let Constraint::On(condition) = join.constraint {
            join.condition = self.condition(condition)?;
            *may_fail |= join.condition.may_fail();
            // SQLite lets an `ON` name the tables to its right.
            if join.condition.may_fail() && !self.is_postgres() {
                let later = join.items.end..items.len();
                wrap(items, later);
            }
        }
        let (kept, optional, sides) = match join.kind {
            JoinKind::Comma | JoinKind::Cross | JoinKind::Inner => return Ok([left, right].concat()),
            JoinKind::Left => (left, right, join.right.items()),
            JoinKind::Right => (right, left, join.left.items()),
            JoinKind::Full => (Vec::new(), [left, right].concat(), join.items.clone()),
        };
        items[sides].iter_mut().for_each(|item| item.is_optional = true);
        if join.kind != JoinKind::Full && matches!(join.constraint, Constraint::On(_)) {
            join.filtered = optional;
        } else {
            optional.into_iter().for_each(|item| items[item].is_wrapped = true);
        }
        Ok(kept)
    }

    fn condition(&mut self, condition: Option<&Expr>) -> Result<Condition> {
        let conjunct = |part: &Expr| {
            let gates = self.gates.len();
            let (sql, facts) = self.aside(|printer| printer.between("(", part, ")"))?;
            Ok((sql, self.may_fail(facts, gates)))
        };
        condition.map_or_default(conjuncts).into_iter().map(conjunct).collect::<Result<_>>().map(Condition)
    }

    /// Writes the tree of joins after `keyword`, if there is one.
    pub fn from(&mut self, keyword: &str, level: &Level) -> &mut Self {
        level.root.iter().for_each(|root| self.sql(keyword).joined(root, level));
        self
    }

    fn joined(&mut self, node: &Node, level: &Level) {
        match node {
            Node::Item(item) => self.source(&level.items[*item]),
            Node::Nested(inner, alias) => {
                self.sql("(").joined(inner, level);
                self.sql(")");
                alias.iter().for_each(|(alias, columns)| _ = self.sql(" AS ").sql(alias).sql(columns));
            }
            Node::Join(join) => {
                self.joined(&join.left, level);
                self.sql_if(matches!(join.constraint, Constraint::Natural), " NATURAL").sql(match join.kind {
                    JoinKind::Comma => ", ",
                    JoinKind::Cross => " CROSS JOIN ",
                    JoinKind::Inner => " JOIN ",
                    JoinKind::Left => " LEFT JOIN ",
                    JoinKind::Right => " RIGHT JOIN ",
                    JoinKind::Full => " FULL JOIN ",
                });
                self.joined(&join.right, level);
                if let Constraint::Using(columns) = &join.constraint {
                    self.sql(" USING (").names(columns).sql(")");
                }
                let terms = self.terms(&join.condition, &join.filtered, level, join.items.clone(), None);
                self.sql_if(!terms.is_empty(), " ON ").sql(&terms.join(" AND "));
            }
        }
    }

    pub fn source(&mut self, item: &Item) {
        self.sql_if(item.is_lateral, "LATERAL ");
        if item.is_fenced || item.is_wrapped && !item.wall.is_empty() {
            self.sql("(SELECT * FROM ").sql(&item.sql).sql(" AS ").sql(&item.alias).sql(&item.hint);
            self.sql_if(!item.wall.is_empty(), " WHERE ").sql(&item.wall);
            self.sql_if(item.is_fenced, self.fence());
            self.sql(") AS ").sql(&item.alias).sql(&item.columns);
        } else {
            self.sql(&item.sql).sql(" AS ").sql(&item.alias).sql(&item.columns).sql(&item.hint);
        }
    }

    /// Writes the `WHERE`. `last` is a condition that must run only on rows which pass all the rest.
    pub fn filter(&mut self, level: &Level, last: Option<&str>) {
        // A condition that names every table cannot run before they are all joined.
        let joined = last
            .zip(level.root.as_ref())
            .map(|(last, root)| format!("CASE WHEN num_nulls({}) >= 0 THEN {last} END", root.whole_rows(&level.items)));
        let last = joined.as_deref().or(last);
        let mut terms = self.terms(&level.condition, &level.filtered, level, 0..level.items.len(), last);
        if level.items.iter().any(|item| !matches!(item.what, What::Plain | What::Table { id: _, is_open: true })) {
            let mut seen = foldhash::HashSet::default();
            terms.extend(self.gates[level.gates..].iter().filter(|gate| seen.insert(*gate)).cloned());
        }
        self.sql_if(!terms.is_empty(), " WHERE ");
        // SQLite nests each term one deeper, and stops at a depth of 1,000.
        let groups: Vec<_> = terms.chunks(32).map(|group| group.join(" AND ")).collect();
        if let [only] = &groups[..] {
            self.sql(only)
        } else {
            self.sql_if(!groups.is_empty(), &format!("({})", groups.join(") AND (")))
        };
    }

    /// The terms of an `ON` or a `WHERE`: the user's conditions, and the filters of the items that are `filtered` here.
    fn terms(
        &self,
        condition: &Condition,
        filtered: &[usize],
        level: &Level,
        scope: Range<usize>,
        last: Option<&str>,
    ) -> Vec<String> {
        let items = &level.items;
        let is_bare = |item: &&Item| !item.wall.is_empty() && !item.is_wrapped;
        let walls = filtered.iter().map(|item| &items[*item]).filter(is_bare).map(|item| item.wall.clone());
        // Everything stays in its order, which is how SQLite numbers named parameters.
        let (safe, first_risk) = (
            condition.0.iter().filter(|(_, may_fail)| !may_fail),
            condition.0.iter().position(|(_, may_fail)| *may_fail),
        );
        let mut terms: Vec<_> = safe.map(|(sql, _)| sql.clone()).chain(walls).collect();
        // From `org = 'acme'` SQLite would conclude that a guard always holds. It draws no conclusion through a
        // COLLATE, and still finds the index.
        if !self.is_postgres() && (level.is_guarded || last.is_some()) {
            terms.iter_mut().for_each(|term| *term = format!("({term}) COLLATE BINARY"));
        }
        if first_risk.is_none() && last.is_none() {
            return terms;
        }
        let guards: Vec<_> = items[scope].iter().filter(is_bare).map(|item| self.guard(item)).collect();
        let guarded = condition.0.iter().filter(|(_, may_fail)| *may_fail || last.is_some() || self.has_named_params());
        let mut inner = guarded.map(|(sql, _)| sql.as_str()).collect::<Vec<_>>().join(" AND ");
        match last {
            Some(last) if inner.is_empty() => inner = last.into(),
            Some(last) => inner = format!("CASE WHEN {inner} THEN {last} END"),
            None => {}
        }
        let guarded = if guards.is_empty() {
            format!("({inner})")
        } else {
            format!("CASE WHEN {} THEN {inner} END", guards.join(" AND "))
        };
        terms.insert(if self.has_named_params() { 0 } else { terms.len() }, guarded);
        terms
    }

    /// PostgreSQL lets a query that groups by a table's key use its other columns, but a subquery has no key. So
    /// they are added to the groups, which changes none of them.
    pub fn regroup(&mut self, level: &Level, groups: &[Expr]) {
        let wall = self.wall;
        for item in level.items.iter().filter(|item| item.is_wrapped && item.is_optional && item.columns.is_empty()) {
            let What::Table { id, is_open: false } = item.what else { continue };
            let is_grouped = |key: &usize| {
                groups.iter().any(|group| {
                    let Expr::CompoundIdentifier(parts) = group else { return false };
                    let [alias, column] = &parts[..] else { return false };
                    self.name(alias).is_ok_and(|alias| super::names::quote(&alias, self.dialect) == item.alias)
                        && self.name(column).is_ok_and(|column| column == wall.schema()[id][*key].name)
                })
            };
            let table = &wall.schema()[id];
            if self.is_postgres() && !table.primary_key.is_empty() && table.primary_key.iter().all(is_grouped) {
                for column in
                    table.columns.iter().filter(|column| column.ty.is_comparable() || column.declared == "jsonb")
                {
                    self.sql(", ").sql(&item.alias).sql(".").quoted(&column.name);
                }
            }
        }
    }

    /// The condition that an item's row is visible, or is the row of NULLs that an outer join has made up.
    fn guard(&self, item: &Item) -> String {
        let (What::Table { id, is_open: _ }, true) = (item.what, item.is_optional) else { return item.wall.clone() };
        let table = &self.wall.schema()[id];
        let is_never_null = |column: &&crate::matcher::schema::Column| {
            column.required && (self.is_postgres() || table.traits.without_rowid)
        };
        let identity = match table.columns.iter().find(is_never_null) {
            Some(column) => super::names::quote(&column.name, self.dialect),
            None => if self.is_postgres() { "ctid" } else { "_rowid_" }.into(),
        };
        format!("({} OR {}.{identity} IS NULL)", item.wall, item.alias)
    }

    fn has_named_params(&self) -> bool {
        self.found.has_named_params
    }
}
