//! `INSERT`, with its stamp, its checks and its `ON CONFLICT`.
//!
//! The user's rows are worked out once, in a `WITH` query. Further queries give them the values that would be stored,
//! stamp them, and check all of them before the first is inserted.

use sqlparser::ast::{
    ConflictTarget, DoUpdate, Expr, Insert, InsertOverriding, OnConflict, OnConflictAction, OnInsert, Query,
    SelectItem, SetExpr, TableObject,
};

use super::expr::is_default;
use super::printer::{Columns, Facts, Printer, Source};
use super::query::{self, Reader};
use super::update::{Assigned, new_columns};
use super::walls::{Inserted, Slot, slots, tenant};
use super::{absent, names, unsupported};
use crate::emit::Row;
use crate::matcher::operation::Check;
use crate::matcher::plan::{Event, arbiter};
use crate::matcher::schema::{ColumnId, Enforcement, Fill, TableId};
use crate::matcher::{Predicate, Text, Value};
use crate::scope::Shape;
use crate::wall::{Hole, Stamp};
use crate::{Code, Result};

/// The rows of an insert.
enum Given<'e> {
    /// Each cell, or `None` for `DEFAULT`.
    Values(Vec<Vec<Option<&'e Expr>>>),
    Query(&'e Query),
}

impl Printer<'_> {
    pub fn insert(&mut self, insert: &Insert) -> Result<()> {
        let Insert {
            insert_token: _,
            optimizer_hints: _,
            or,
            ignore,
            into: _,
            table,
            table_alias,
            columns,
            by_name,
            overwrite,
            source,
            assignments,
            partitioned,
            after_columns,
            overriding,
            has_table_keyword,
            on,
            returning,
            output,
            replace_into,
            priority,
            insert_alias,
            settings,
            format_clause,
            multi_table_insert_type,
            multi_table_into_clauses,
            multi_table_when_clauses,
            multi_table_else_clause,
        } = insert;
        absent(&[
            (
                *ignore || *by_name || *overwrite || *has_table_keyword || *replace_into || !assignments.is_empty(),
                "this form of `INSERT`",
            ),
            (
                partitioned.is_some() || !after_columns.is_empty() || output.is_some() || priority.is_some(),
                "this form of `INSERT`",
            ),
            (
                insert_alias.is_some()
                    || settings.is_some()
                    || format_clause.is_some()
                    || multi_table_insert_type.is_some(),
                "this form of `INSERT`",
            ),
            (
                !multi_table_into_clauses.is_empty()
                    || !multi_table_when_clauses.is_empty()
                    || multi_table_else_clause.is_some(),
                "this form of `INSERT`",
            ),
            // The stored row would not be the one that was checked.
            (*overriding == Some(InsertOverriding::User), "`OVERRIDING USER VALUE`"),
        ])?;
        let TableObject::TableName(name) = table else { return Err(unsupported("a write to anything but a table")) };
        let (id, own_name) = match &names::parts(name, self.dialect)?[..] {
            [name] => (self.table(None, name)?, name.clone()),
            [.., namespace, name] => (self.table(Some(namespace), name)?, name.clone()),
            [] => return Err(unsupported("an empty name")),
        };
        let alias = match (table_alias, self.insert_alias) {
            (Some(alias), _) => self.name(&alias.alias)?,
            (None, Some(position)) => names::respell(&self.lexemes[position], self.dialect)?,
            (None, None) => own_name,
        };
        absent(&[(alias.eq_ignore_ascii_case("excluded"), "writing to a table under the name `excluded`")])?;
        let conflict = match on {
            Some(OnInsert::OnConflict(conflict)) => Some(conflict),
            Some(_) => return Err(unsupported("`ON DUPLICATE KEY UPDATE`")),
            None => None,
        };
        self.found.writes.push((id, None));

        let (columns, given) = self.given(id, self.written_columns(id, columns)?, source.as_deref())?;
        let mut checks = self.insert_checks(id, &columns, conflict.is_some() || or.is_some())?;
        let (sources, full_name) = (self.sources.len(), self.full_name(id));
        let (target, unshareable) =
            self.aside(|printer| conflict.map_or(Ok(None), |conflict| printer.conflict_target(id, conflict)))?;
        checks.extend(unshareable);

        self.sql("INSERT ").resolution(id, *or)?.sql("INTO ").sql(&full_name).sql(" AS ").quoted(&alias);
        self.rows(id, &columns, &given, &checks, overriding.is_some())?;
        self.sources.push(Source { alias: alias.clone(), columns: Columns::Of(id) });
        if let Some(OnConflict { conflict_target: _, action }) = conflict {
            self.sql(" ON CONFLICT").sql(&target).on_conflict(id, &alias, action)?;
        }
        let updates = conflict.is_some_and(|conflict| conflict.action != OnConflictAction::DoNothing);
        let is_own = self.has_one_owner(id)?
            && !(updates && matches!(self.shape, Shape::Tenant { shared: crate::scope::SharedRows::Write, .. }));
        let returned =
            returning.as_deref().filter(|_| is_own).map(|items| (id, self.returned_columns(id, &alias, items)));
        self.end_of_write(sources, returning.as_deref(), &[], None)?;
        self.inserted = returned;
        Ok(())
    }

    /// The columns that get a value, and the rows. A column that is `DEFAULT` in every row is left out.
    fn given<'e>(
        &self,
        id: TableId,
        listed: Vec<ColumnId>,
        source: Option<&'e Query>,
    ) -> Result<(Vec<ColumnId>, Given<'e>)> {
        let table = &self.wall.schema()[id];
        let Some(source) = source else { return Ok((Vec::new(), Given::Values(vec![Vec::new()]))) };
        let is_plain = source.with.is_none()
            && source.order_by.is_none()
            && source.limit_clause.is_none()
            && source.fetch.is_none();
        let implied =
            (0..table.columns.len()).filter(|column| self.is_postgres() || table[*column].fill != Fill::Computed);
        let columns = |width: usize| {
            if listed.is_empty() {
                implied.take(if self.is_postgres() { width } else { usize::MAX }).collect()
            } else {
                listed
            }
        };
        let is_one = |item: &SelectItem| {
            matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { expr: _, alias: _ })
        };
        match &*source.body {
            SetExpr::Values(values) if is_plain && source.locks.is_empty() => {
                let rows = query::rows(values)?;
                let columns: Vec<_> = columns(rows.clone().map(Vec::len).max().unwrap_or(0));
                if let Some(row) = rows.clone().find(|row| row.len() != columns.len()) {
                    return Err(Code::InvalidRequest.error(format!(
                        "a row has {} values for {} columns",
                        row.len(),
                        columns.len()
                    )));
                }
                let cell = |cell: &'e Expr| Some(cell).filter(|cell| !is_default(cell) || !self.is_postgres());
                let kept: Vec<_> =
                    (0..columns.len()).filter(|at| rows.clone().any(|row| cell(&row[*at]).is_some())).collect();
                let rows = rows.map(|row| kept.iter().map(|at| cell(&row[*at])).collect()).collect();
                Ok((kept.iter().map(|at| columns[*at]).collect(), Given::Values(rows)))
            }
            SetExpr::Select(select) if select.projection.iter().all(is_one) => {
                Ok((columns(select.projection.len()), Given::Query(source)))
            }
            _ => Ok((columns(usize::MAX), Given::Query(source))),
        }
    }

    fn stamp(&self, id: TableId) -> Result<Option<&Stamp>> {
        Ok(self.wall.rule(id, self.shape)?.stamp.as_ref())
    }

    fn insert_checks(&mut self, id: TableId, columns: &[ColumnId], may_skip: bool) -> Result<Vec<Check<Slot>>> {
        // The database must refuse at once a reference to a row that a conflict has skipped.
        let mut own_keys = self.wall.schema()[id].foreign_keys.iter().filter(|key| key.parent == id);
        let is_safe = !may_skip || own_keys.all(|key| key.enforcement == Enforcement::Immediate);
        let own = (is_safe && self.has_one_owner(id)?).then(|| {
            let mut columns: Vec<_> =
                columns.iter().enumerate().map(|(at, column)| (*column, format!("tenantwall_{at}"))).collect();
            // The stamp may differ from what was given for the tenant, so the key is compared with the stamp.
            let stamped = self.stamp(id).ok().flatten().map(|stamp| stamp.column);
            columns.retain(|(column, _)| Some(*column) != stamped);
            columns.extend(stamped.map(|column| (column, "tenantwall_stamp".into())));
            Inserted { table: id, rows: "tenantwall_stamped AS tenantwall_parent".into(), columns, may_skip }
        });
        let mut checks = self.checks(id, Event::Insert, own)?;
        // SQLite would put a generated id in place of the NULL that was checked.
        let (table, read): (_, Vec<_>) = (&self.wall.schema()[id], checks.iter().flat_map(new_columns).collect());
        let rowid = table
            .primary_key
            .iter()
            .find(|id| !self.is_postgres() && table[**id].fill == Fill::Sequence && read.contains(id));
        checks.extend(rowid.map(|id| Check { new: Predicate::Null(*id), ..Check::refusing(table.needs(&table[*id])) }));
        Ok(checks)
    }

    /// Writes the list of columns and the rows.
    fn rows(
        &mut self,
        id: TableId,
        columns: &[ColumnId],
        given: &Given,
        checks: &[Check<Slot>],
        overrides: bool,
    ) -> Result<()> {
        let wall = self.wall;
        let (table, stamp) = (&wall.schema()[id], wall.rule(id, self.shape)?.stamp.as_ref());
        let named = stamp.and_then(|stamp| columns.iter().position(|column| *column == stamp.column));
        let added = stamp.map(|stamp| stamp.column).filter(|_| named.is_none());
        let own = stamp.map(|stamp| self.own_tenant(id, stamp.column));
        let is_single = matches!(given, Given::Values(rows) if rows.len() == 1);
        if columns.is_empty() && stamp.is_none() {
            absent(&[(!is_single, "several rows of nothing but defaults")])?;
            if checks.is_empty() {
                self.sql(" DEFAULT VALUES");
                return Ok(());
            }
        }
        // A check on the defaults alone needs some column to carry it.
        let carrier = (0..table.columns.len())
            .find(|column| matches!(table[*column].fill, Fill::Constant(_)))
            .filter(|_| columns.is_empty() && stamp.is_none());
        self.sql(" (").names(columns.iter().chain(&added).chain(&carrier).map(|column| &table[*column].name));
        self.sql(") ").sql_if(overrides, "OVERRIDING SYSTEM VALUE ");

        let is_fixed =
            stamp.is_none_or(|stamp| named.is_none() && (stamp.shared_when.is_false() || self.shape == Shape::Shared));
        match given {
            Given::Values(rows) if checks.is_empty() && is_fixed => {
                return self.values(id, columns, rows, own.as_deref(), false);
            }
            Given::Query(query) if checks.is_empty() && stamp.is_none() && self.is_postgres() => {
                return self.query(query, Reader::ByPosition).map(drop);
            }
            Given::Values(_) | Given::Query(_) => {}
        }

        let raw: Vec<_> = (0..columns.len().max(1)).map(|at| format!("tenantwall_{at}")).collect();
        self.sql("WITH tenantwall_given (").sql(&raw.join(", ")).sql(") AS MATERIALIZED (");
        match given {
            Given::Values(rows) => self.values(id, columns, rows, columns.is_empty().then_some("NULL"), true)?,
            Given::Query(query) => {
                let types: Vec<_> =
                    columns.iter().filter(|_| self.is_postgres()).map(|column| self.type_of(&table[*column])).collect();
                self.query(query, Reader::Insert(&types))?;
            }
        }

        let mut read: Vec<_> = checks
            .iter()
            .flat_map(new_columns)
            .chain(stamp.iter().flat_map(|stamp| stamp.shared_when.columns()))
            .collect();
        read.retain(|column| stamp.is_none_or(|stamp| stamp.column != *column));
        read.sort_unstable();
        read.dedup();
        self.sql("), tenantwall_typed AS (SELECT *");
        for column in read {
            let value = match columns.iter().position(|given| *given == column) {
                Some(at) => self.as_stored(&table[column], &raw[at]),
                None if matches!(table[column].fill, Fill::Constant(_)) => self.default_of(id, &table[column])?,
                None => {
                    return Err(super::refuse(
                        format_args!("leaving `{}` to its default", table[column].name),
                        "give it a value, so that the wall can check the row",
                    ));
                }
            };
            self.sql(", ").sql(&value).sql(" AS ").quoted(&table[column].name);
        }

        let mut failures = Vec::new();
        self.sql(" FROM tenantwall_given), tenantwall_stamped AS (SELECT *");
        if let (Some(stamp), Some(own)) = (stamp, &own) {
            let is_shared =
                self.emit(|writer| _ = writer.predicate(&stamp.shared_when, Row::new(table, "tenantwall_typed")));
            let value = if self.shape == Shape::Shared {
                own.clone()
            } else {
                format!("CASE WHEN {is_shared} THEN NULL ELSE {own} END")
            };
            self.sql(", ")
                .sql(&value)
                .sql(" AS tenantwall_stamp, ")
                .sql(&value)
                .sql(" AS ")
                .quoted(&table[stamp.column].name);
            failures.extend(named.map(|at| self.foreign(id, stamp, &raw[at])));
        }
        let row = Row::new(table, "tenantwall_new");
        failures.extend((!checks.is_empty()).then(|| self.first_failure(checks, row, row)));

        let mut values: Vec<_> = raw.into_iter().take(columns.len()).collect();
        match (named, added, carrier) {
            (Some(at), ..) => values[at] = "tenantwall_stamp".into(),
            (None, Some(_), _) => values.push("tenantwall_stamp".into()),
            (None, None, Some(carrier)) => values.push(self.default_of(id, &table[carrier])?),
            (None, None, None) => absent(&[(values.is_empty(), "a row of nothing but defaults in this table")])?,
        }
        self.sql(" FROM tenantwall_typed) SELECT ").sql(&values.join(", "));
        let failure = format!("coalesce({}, NULL)", failures.join(", "));
        match (failures.is_empty(), is_single) {
            (true, _) => self.sql(" FROM tenantwall_stamped WHERE TRUE"),
            (false, true) => {
                let verdict = self.raising(&failure);
                self.sql(" FROM tenantwall_stamped AS tenantwall_new WHERE ").sql(&verdict)
            }
            // The window makes the engine check the last row before it inserts the first.
            (false, false) => {
                let verdict = self.raising("tenantwall_verdict");
                self.sql(" FROM (SELECT *, min(")
                    .sql(&failure)
                    .sql(") OVER () AS tenantwall_verdict FROM tenantwall_stamped AS tenantwall_new)");
                self.sql(" AS tenantwall_checked WHERE ").sql(&verdict)
            }
        };
        Ok(())
    }

    /// What a new row's tenant column gets, unless the row is shared.
    fn own_tenant(&mut self, id: TableId, column: ColumnId) -> String {
        let target = &self.wall.schema()[id][column];
        let value = if self.shape == Shape::Shared { "NULL".into() } else { tenant(target.ty, false) };
        self.found.stamps.push((id, column));
        if self.is_postgres() { format!("CAST({value} AS {})", self.type_of(target)) } else { value }
    }

    /// The refusal of a row whose `given` tenant is not the scope's, or NULL.
    fn foreign(&self, id: TableId, stamp: &Stamp, given: &str) -> String {
        let (table, label) = (&self.wall.schema()[id], self.label(0, &stamp.foreign));
        let column = &table[stamp.column];
        let hole = Slot::Tenant(Hole { column: stamp.column, ty: column.ty, others: false });
        let is_own = if self.shape == Shape::Shared { Predicate::FALSE } else { Predicate::Hole(hole) };
        let is_fine = self.emit(|writer| {
            _ = writer.predicate(&Predicate::Null(stamp.column).or(is_own), Row::new(table, "tenantwall_named"))
        });
        let (value, name) = (self.as_stored(column, given), names::quote(&column.name, self.dialect));
        format!(
            "(SELECT CASE WHEN {is_fine} THEN NULL ELSE {label} END FROM (SELECT {value} AS {name}) AS tenantwall_named)"
        )
    }

    /// Writes `VALUES`, with `last` after each row. `is_apart` if they no longer stand directly in the insert, where
    /// PostgreSQL gives each its column's type and knows `DEFAULT`.
    fn values(
        &mut self,
        id: TableId,
        columns: &[ColumnId],
        rows: &[Vec<Option<&Expr>>],
        last: Option<&str>,
        is_apart: bool,
    ) -> Result<()> {
        let table = &self.wall.schema()[id];
        let types: Vec<_> = columns.iter().map(|column| self.type_of(&table[*column])).collect();
        self.sql("VALUES ").list(rows, |printer, row| {
            printer.sql("(").list(row.iter().enumerate(), |printer, (at, cell)| match cell {
                Some(cell) => {
                    let needs_type = is_apart && printer.is_postgres() && (rows.len() > 1 || printer.is_untyped(cell));
                    let gates = printer.gates.len();
                    printer.typed(cell, needs_type.then_some(&types[at])).inspect(|_| printer.gates.truncate(gates))
                }
                None if is_apart => printer
                    .default_of(id, &table[columns[at]])
                    .map(|default| _ = printer.sql(&default))
                    .map(|()| Facts::NONE),
                None => printer.enclosed("DEFAULT", &[], ""),
            })?;
            printer.sql_if(last.is_some() && !row.is_empty(), ", ").enclosed(last.unwrap_or_default(), &[], ")")
        })?;
        Ok(())
    }

    /// Writes what follows `ON CONFLICT`, with the tenant column added if the index has it. Returns a check that
    /// refuses shared rows, if the index would let them repeat.
    fn conflict_target(
        &mut self,
        id: TableId,
        OnConflict { conflict_target, action: _ }: &OnConflict,
    ) -> Result<Option<Check<Slot>>> {
        let table = &self.wall.schema()[id];
        let (columns, predicate) = match conflict_target {
            Some(ConflictTarget::Columns { columns, predicate }) => (columns, predicate),
            Some(ConflictTarget::OnConstraint(name)) => {
                let name = names::parts(name, self.dialect)?;
                self.sql(" ON CONSTRAINT ").dotted(&name);
                let key = table.unique_keys.iter().find(|key| name.last() == Some(&key.name));
                return key
                    .map_or(Ok(None), |key| self.unshareable(id, &key.columns().collect::<Vec<_>>(), Some(&key.name)));
            }
            None => return Ok(None),
        };
        if let [expressions] = &columns[..]
            && expressions.quote_style == Some(super::feed::READY)
        {
            return self
                .sql(" (")
                .sql(&expressions.value)
                .sql(")")
                .optional(" WHERE ", predicate.as_ref())
                .map(|_| None);
        }
        let written = columns.iter().map(|column| self.name(column)).collect::<Result<Vec<Text>>>()?;
        let key: Option<Vec<_>> = written.iter().map(|name| names::column(table, name, self.dialect)).collect();
        let chosen = match (&key, self.stamp(id)?, predicate) {
            (Some(key), Some(stamp), None) if self.shape == Shape::Shared => {
                Some(arbiter(table, key, Some(stamp.column), &self.probe(id, stamp, true))?)
            }
            (Some(key), Some(stamp), None) => {
                arbiter(table, key, Some(stamp.column), &self.probe(id, stamp, false)).ok()
            }
            _ => None,
        };
        match chosen.map(|key| &table.unique_keys[key]) {
            Some(chosen) => _ = self.sql(" ").sql(&chosen.target),
            None => _ = self.sql(" (").names(&written).sql(")").optional(" WHERE ", predicate.as_ref())?,
        }
        key.filter(|_| predicate.is_none())
            .map_or(Ok(None), |key| self.unshareable(id, &key, chosen.map(|key| &table.unique_keys[key].name)))
    }

    /// A row that has nothing but an owner, to choose an index by.
    fn probe(&self, id: TableId, stamp: &Stamp, is_shared: bool) -> Vec<Value> {
        let owner = |column| if column == stamp.column && !is_shared { Value::Integer(1) } else { Value::Null };
        (0..self.wall.schema()[id].columns.len()).map(owner).collect()
    }

    fn unshareable(&self, id: TableId, key: &[ColumnId], chosen: Option<&Text>) -> Result<Option<Check<Slot>>> {
        let table = &self.wall.schema()[id];
        let Some(stamp) = self.stamp(id)?.filter(|stamp| !stamp.shared_when.is_false()) else { return Ok(None) };
        let refusal = match arbiter(table, key, Some(stamp.column), &self.probe(id, stamp, true)) {
            Ok(key) if Some(&table.unique_keys[key].name) == chosen => return Ok(None),
            Ok(_) => Code::InvalidRequest
                .error("another index makes the shared rows unique")
                .help("upsert them under the shared scope"),
            Err(missing) => missing,
        };
        Ok(Some(Check { new: Predicate::Null(stamp.column), ..Check::refusing(refusal) }))
    }

    fn on_conflict(&mut self, id: TableId, alias: &str, action: &OnConflictAction) -> Result<()> {
        let OnConflictAction::DoUpdate(DoUpdate { assignments, selection }) = action else {
            self.sql(" DO NOTHING");
            return Ok(());
        };
        let (table, alias) = (&self.wall.schema()[id], names::quote(alias, self.dialect));
        self.sources.push(Source { alias: "excluded".into(), columns: Columns::Of(id) });
        let Assigned { sql, check } = self.assignments(id, &alias, assignments, false)?;
        // A hidden row is refused before anything of the user's has looked at it.
        let taken = Code::UniqueViolation.error(format!("another row of `{}` has the same key", table.name));
        let hidden = [Check { old: !slots(&self.wall.rule(id, self.shape)?.visible)?, ..Check::refusing(taken) }];
        let row = Row::new(table, &alias);
        let is_visible = self.raising(&self.first_failure(&hidden, row, row));
        self.sql(" DO UPDATE SET ").sql(&sql).sql(" WHERE CASE WHEN ").sql(&is_visible).sql(" THEN CASE WHEN ");
        match selection {
            Some(selection) => self.between("(", selection, ")")?,
            None => self.enclosed("TRUE", &[], "")?,
        };
        self.sql(" THEN ").sql(check.as_deref().unwrap_or("TRUE")).sql(" END END");
        Ok(())
    }

    /// Which column of the table each returned one is, if it is just that.
    fn returned_columns(&self, id: TableId, alias: &str, items: &[SelectItem]) -> Vec<Option<ColumnId>> {
        let table = &self.wall.schema()[id];
        let column = |ident| table.find(&self.name(ident).ok()?);
        let mut columns = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, alias: _ } => {
                    columns.push(match expr {
                        Expr::Identifier(name) => column(name),
                        Expr::CompoundIdentifier(parts)
                            if let [own, name] = &parts[..]
                                && self.name(own).is_ok_and(|own| own == alias) =>
                        {
                            column(name)
                        }
                        _ => None,
                    })
                }
                // The positions after it would be wrong if the table had gained a column.
                SelectItem::Wildcard(_) => {
                    return columns.into_iter().chain((0..table.columns.len()).map(Some)).collect();
                }
                SelectItem::QualifiedWildcard(name, _)
                    if name.to_string().trim_end_matches(".*").trim_matches('"') == alias =>
                {
                    return columns.into_iter().chain((0..table.columns.len()).map(Some)).collect();
                }
                SelectItem::QualifiedWildcard(..) | SelectItem::ExprWithAliases { expr: _, aliases: _ } => break,
            }
        }
        columns
    }
}
