//! `UPDATE` and `DELETE`, and the assignments that an upsert shares with them.

use sqlparser::ast::{
    Assignment, AssignmentTarget, Delete, Expr, FromTable, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName,
    OrderByExpr, SelectItem, SqliteOnConflict, TableWithJoins, Update, UpdateTableFromKind,
};

use super::expr::is_default;
use super::level::{Item, Level, What};
use super::printer::Printer;
use super::query::Reader;
use super::walls::Slot;
use super::{absent, names, refuse, unsupported};
use crate::emit::Row;
use crate::matcher::operation::Check;
use crate::matcher::plan::Event;
use crate::matcher::schema::{Change, ColumnId, TableId};
use crate::{Code, Result};

/// A `SET`, and the condition that checks the rows as they were.
pub(super) struct Assigned {
    pub sql: String,
    pub check: Option<String>,
}

impl Printer<'_> {
    pub fn update(&mut self, update: &Update) -> Result<()> {
        let Update {
            update_token: _,
            optimizer_hints: _,
            table,
            on_cluster,
            assignments,
            from,
            selection,
            returning,
            output,
            or,
            order_by,
            limit,
            settings,
        } = update;
        absent(&[(on_cluster.is_some() || output.is_some() || settings.is_some(), "this form of `UPDATE`")])?;
        let from = match from {
            Some(UpdateTableFromKind::AfterSet(from)) => &from[..],
            Some(UpdateTableFromKind::BeforeSet(_)) => return Err(unsupported("`FROM` before `SET`")),
            None => &[],
        };
        let sources = self.sources.len();
        let (mut level, id) = self.target_level(table, from)?;
        let target = &level.items[level.items.len() - 1];
        self.sql("UPDATE ").resolution(id, *or)?.source(target);
        // A planner could run a check in the `WHERE` on a row that the other tables then fail to match.
        let checks_in_set = level.root.is_some() && !self.is_postgres();
        let Assigned { sql, check } = self.assignments(id, &target.alias, assignments, checks_in_set)?;
        self.sql(" SET ").sql(&sql).conditions(&mut level, selection.as_ref())?;
        self.from(" FROM ", &level).filter(&level, check.as_deref());
        self.end_of_write(sources, returning.as_deref(), order_by, limit.as_ref())
    }

    pub fn delete(&mut self, delete: &Delete) -> Result<()> {
        let Delete {
            delete_token: _,
            optimizer_hints: _,
            tables,
            from,
            on_cluster,
            using,
            selection,
            returning,
            output,
            order_by,
            limit,
            settings,
        } = delete;
        absent(&[(
            !tables.is_empty() || on_cluster.is_some() || output.is_some() || settings.is_some(),
            "this form of `DELETE`",
        )])?;
        let (FromTable::WithFromKeyword(targets) | FromTable::WithoutKeyword(targets)) = from;
        let [table] = &targets[..] else { return Err(unsupported("a `DELETE` from several tables")) };
        let sources = self.sources.len();
        let (mut level, id) = self.target_level(table, using.as_deref().unwrap_or_default())?;
        let target = &level.items[level.items.len() - 1];
        self.sql("DELETE FROM ").source(target);
        self.found.writes.push((id, Some(Change::Delete)));
        let checks = self.checks(id, Event::Delete, None)?;
        let check = self.check_of_old(id, &target.alias, &checks);
        self.conditions(&mut level, selection.as_ref())?;
        self.from(" USING ", &level).filter(&level, check.as_deref());
        self.end_of_write(sources, returning.as_deref(), order_by, limit.as_ref())
    }

    fn target_level<'e>(
        &mut self,
        TableWithJoins { relation, joins }: &TableWithJoins,
        from: &'e [TableWithJoins],
    ) -> Result<(Level<'e>, TableId)> {
        absent(&[(!joins.is_empty(), "a write to a join")])?;
        let mut level = self.level(from)?;
        let target @ Item { what: What::Table { id, is_open: _ }, .. } = self.table_item(relation, false)? else {
            return Err(unsupported("a write to anything but a table"));
        };
        let is_twin = level.items.iter().any(|item| item.alias.eq_ignore_ascii_case(&target.alias));
        absent(&[(!target.columns.is_empty() || is_twin, "this alias for the table that is written")])?;
        level.items.push(target);
        level.has_target = true;
        Ok((level, id))
    }

    /// Writes SQLite's `OR …`.
    pub fn resolution(&mut self, id: TableId, or: Option<SqliteOnConflict>) -> Result<&mut Self> {
        Ok(match or {
            // This overrides a schema's `ON CONFLICT REPLACE`, which would destroy a hidden row.
            None => self.sql_if(self.wall.schema()[id].traits.resolves_conflicts, "OR ABORT "),
            Some(SqliteOnConflict::Abort) => self.sql("OR ABORT "),
            Some(SqliteOnConflict::Ignore) => self.sql("OR IGNORE "),
            Some(SqliteOnConflict::Replace) => return Err(super::session::replace()),
            Some(SqliteOnConflict::Fail | SqliteOnConflict::Rollback) => {
                return Err(refuse(
                    "`OR FAIL` or `OR ROLLBACK`",
                    "leave it out: a statement that fails then changes nothing",
                ));
            }
        })
    }

    pub fn end_of_write(
        &mut self,
        sources: usize,
        returning: Option<&[SelectItem]>,
        order: &[OrderByExpr],
        limit: Option<&Expr>,
    ) -> Result<()> {
        if let Some(items) = returning {
            // Only SQLite needs to know where the columns start, and it has one `RETURNING` at most.
            let start = self.lexemes.iter().rposition(|lexeme| lexeme.is("returning")).unwrap_or(0) + 1;
            self.found.merges_columns = false;
            self.sql(" RETURNING ").projection(items, Reader::ByName, start)?;
        }
        if limit.is_some() || !order.is_empty() {
            return Err(refuse(
                "`ORDER BY` or `LIMIT` on a write",
                "choose the rows in a subquery: `WHERE id IN (SELECT … LIMIT …)`",
            ));
        }
        self.sources.truncate(sources);
        Ok(())
    }

    fn check_of_old(&self, id: TableId, alias: &str, checks: &[Check<Slot>]) -> Option<String> {
        let row = Row::new(&self.wall.schema()[id], alias);
        (!checks.is_empty()).then(|| self.raising(&self.first_failure(checks, row, row)))
    }

    /// The columns that a write names. On SQLite one that is named twice would take either value.
    pub fn written_columns<'n>(
        &self,
        id: TableId,
        written: impl IntoIterator<Item = &'n ObjectName>,
    ) -> Result<Vec<ColumnId>> {
        let (table, mut columns) = (&self.wall.schema()[id], Vec::new());
        for name in written {
            let [name] = &names::parts(name, self.dialect)?[..] else {
                return Err(unsupported("a write to a part of a column"));
            };
            let column =
                names::column(table, name, self.dialect).map_or_else(|| table.id(name, Code::InvalidRequest), Ok)?;
            if columns.contains(&column) {
                return Err(Code::InvalidRequest.error(format!("the column `{name}` is named twice")));
            }
            columns.push(column);
        }
        Ok(columns)
    }

    /// Values that a check reads are worked out once, in a subquery that both checks and yields them.
    /// With `checks_in_set`, that subquery checks the rows as they were too.
    pub fn assignments(
        &mut self,
        id: TableId,
        alias: &str,
        assignments: &[Assignment],
        checks_in_set: bool,
    ) -> Result<Assigned> {
        let (table, gates) = (&self.wall.schema()[id], self.gates.len());
        let mut groups = Vec::<(&[ObjectName], &Expr)>::new();
        for Assignment { target, value } in assignments {
            match (target, value) {
                (AssignmentTarget::ColumnName(name), _) => groups.push((std::slice::from_ref(name), value)),
                (AssignmentTarget::Tuple(names), _)
                    if let Some(values) = row_values(value).filter(|values| values.len() == names.len()) =>
                {
                    groups.extend(names.chunks(1).zip(values));
                }
                (AssignmentTarget::Tuple(names), _) => groups.push((names, value)),
            }
        }
        let columns = self.written_columns(id, groups.iter().flat_map(|(names, _)| *names))?;
        self.found.writes.push((id, Some(Change::Update(columns.clone()))));
        let (of_old, of_new): (Vec<_>, Vec<_>) = self
            .checks(id, Event::Update(&columns), None)?
            .into_iter()
            .partition(|check| check.changed.is_empty() && !checks_in_set);
        let read: Vec<_> =
            of_new.iter().flat_map(|check| new_columns(check).into_iter().chain(check.changed.clone())).collect();

        let (mut plain, mut checked, mut rest) = (Vec::new(), Vec::new(), &columns[..]);
        for (names, value) in groups {
            let own = rest.split_off(..names.len()).unwrap_or_default();
            let quoted: Vec<_> = own.iter().map(|column| names::quote(&table[*column].name, self.dialect)).collect();
            let is_read = own.iter().any(|column| read.contains(column));
            match own {
                // On SQLite they all go together, which keeps named parameters in their order.
                [column] if is_read || !of_new.is_empty() && !self.is_postgres() => {
                    let ty = (self.is_postgres() && self.is_untyped(value)).then(|| self.type_of(&table[*column]));
                    let value = if is_default(value) {
                        self.default_of(id, &table[*column])?
                    } else {
                        self.aside(|printer| printer.typed(value, ty.as_deref()))?.0
                    };
                    checked.push((*column, value));
                }
                [_] => plain.push(format!("{} = {}", quoted.concat(), self.aside(|printer| printer.expr(value))?.0)),
                _ if is_read || checks_in_set && !of_new.is_empty() && checked.is_empty() => {
                    return Err(refuse(
                        "assigning a tenant or a reference from a row subquery",
                        "assign that column by itself",
                    ));
                }
                _ => plain.push(format!("({}) = {}", quoted.join(", "), self.aside(|printer| printer.expr(value))?.0)),
            }
        }
        if !checked.is_empty() {
            plain.push(self.checked_assignment(id, alias, &checked, &of_new));
        }
        // An assignment runs only on the rows that are written.
        self.gates.truncate(gates);
        Ok(Assigned { sql: plain.join(", "), check: self.check_of_old(id, alias, &of_old) })
    }

    /// `(a, b) = (SELECT …)`, which yields the values only if the row that they make passes its checks.
    fn checked_assignment(
        &self,
        id: TableId,
        alias: &str,
        values: &[(ColumnId, String)],
        checks: &[Check<Slot>],
    ) -> String {
        let table = &self.wall.schema()[id];
        let [mut targets, mut given, mut stored, mut yielded] = [const { Vec::new() }; 4];
        for (position, (column, value)) in values.iter().enumerate() {
            let (name, held) = (names::quote(&table[*column].name, self.dialect), format!("tenantwall_{position}"));
            given.push(format!("{value} AS {held}"));
            stored.push(format!("{} AS {name}", self.as_stored(&table[*column], &held)));
            targets.push(name);
            yielded.push(held);
        }
        let [targets, given, stored, yielded] = [targets, given, stored, yielded].map(|list| list.join(", "));
        let (old, columns) = (Row::new(table, alias), values.iter().map(|(column, _)| *column).collect::<Vec<_>>());
        let verdict = self.raising(&self.first_failure(checks, old, old.with("tenantwall_new", &columns)));
        let given = format!("(SELECT {given}{}) AS tenantwall_given", self.fence());
        format!(
            "({targets}) = (SELECT {yielded} FROM (SELECT *, {stored} FROM {given}) AS tenantwall_new WHERE {verdict})"
        )
    }
}

/// The columns that a check reads in the new row.
pub(super) fn new_columns(check: &Check<Slot>) -> Vec<ColumnId> {
    check.new.columns_with(&crate::emit::Slot::columns)
}

/// The values of `(a, b)` or `ROW(a, b)`.
fn row_values(row: &Expr) -> Option<Vec<&Expr>> {
    match row {
        Expr::Tuple(values) => Some(values.iter().collect()),
        Expr::Function(call)
            if call.name.to_string().eq_ignore_ascii_case("row")
                && let FunctionArguments::List(list) = &call.args =>
        {
            let value = |arg| {
                if let &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref value)) = arg { Some(value) } else { None }
            };
            list.args.iter().map(value).collect()
        }
        _ => None,
    }
}
