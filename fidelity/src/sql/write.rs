//! Draws inserts, upserts, updates and deletes.

use tenantwall_matcher::ddl::quoted;
use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::{ColumnId, Fill, TableId, Type};
use tenantwall_matcher::{Json, Value};

use super::MARK;
use super::author::{Author, Field, Source, TYPES};
use super::text::{Sql, sql};
use crate::Row;
use crate::draw::row::Rows;
use crate::model::Viewer;
use crate::world::{literal, names};

/// What a judge needs to know of a write.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub table: TableId,
    /// The rows of an upsert, as they would be stored. The wall may refuse one that a conflict would have skipped.
    pub proposed: Vec<Row>,
}

impl Author<'_> {
    /// A whole statement that writes.
    pub fn write(&mut self) -> (Sql, Target) {
        let table = *self.dice.pick(&self.tables);
        let (with, name, aliases) = (self.with(), self.table_name(table, false), self.names(3));
        let own = Source { alias: aliases[0].clone(), fields: self.fields(table) };
        let (target, mut proposed) = (format!("{name} AS {}", quoted(&own.alias)), Vec::new());
        let can_insert =
            self.model.schema()[table].columns.iter().all(|column| TYPES.contains(&column.ty) || !column.required);
        let write = match self.dice.below(10) {
            0..5 if can_insert => sql!["INSERT INTO ", target, self.insert(table, &own, &mut proposed)],
            0..8 => sql!["UPDATE ", target, self.update(table, &own, &aliases[1..])],
            _ => {
                let using = if self.is_postgres() { self.others(" USING ", &aliases[1..]) } else { None };
                let (using, others) = using.unwrap_or((Sql::NOTHING, Vec::new()));
                let delete = sql!["DELETE FROM ", target, using, self.filter(&[others, vec![own.clone()]].concat())];
                self.using("DELETE", delete)
            }
        };
        let statement = match self.dice.below(10) {
            0 if self.is_postgres() && matches!(&with, Sql::All(parts) if parts.is_empty()) => {
                let name = quoted(&aliases[1]);
                sql!["WITH ", &name, " AS (", write, self.returning(&own), ") SELECT * FROM ", &name]
            }
            0..5 => sql![with, write, self.returning(&own).optional()],
            _ => sql![with, write],
        };
        (statement, Target { table, proposed })
    }

    fn returning(&mut self, own: &Source) -> Sql {
        // SQLite does not know the alias here.
        let source = if self.is_postgres() { quoted(&own.alias) + "." } else { String::new() };
        let column = format!("{source}{}", quoted(&self.dice.pick(&own.fields).name));
        let list = if self.dice.chance(40) { source + "*" } else { format!("{column}, {column} IS NULL") };
        self.using("RETURNING", sql![" RETURNING ", list])
    }

    /// Perhaps the other tables of an update or a delete.
    fn others(&mut self, keyword: &str, aliases: &[String]) -> Option<(Sql, Vec<Source>)> {
        self.grows(35).then(|| {
            let count = 1 + usize::from(self.grows(40));
            let (joins, sources) = self.joins(&[], &aliases[..count], true);
            self.using("write with other tables", (sql![keyword, joins].optional(), sources))
        })
    }

    fn update(&mut self, table: TableId, own: &Source, aliases: &[String]) -> Sql {
        let mut reach = vec![own.clone()];
        let other = *self.dice.pick(&self.tables);
        let source = Source { alias: aliases[0].clone(), fields: self.fields(other) };
        // Values may come from another table only if at most one of its rows matches.
        if self.model.schema()[other].primary_key == [0]
            && self.dice.chance(25)
            && let Some((column, _)) = self.column(&reach, |field| field.ty == source.fields[0].ty)
        {
            let (name, alias) = (self.table_name(other, true), quoted(&source.alias));
            reach.push(source);
            let from = format!(" FROM {name} AS {alias} WHERE {alias}.id = {column}");
            let update =
                sql![self.set(table, own, &reach), from, sql![" AND (", self.condition(&reach), ")"].optional()];
            return self.using("UPDATE from another table", update);
        }
        let set = self.set(table, own, &reach);
        let (from, others) = self.others(" FROM ", aliases).unwrap_or((Sql::NOTHING, Vec::new()));
        let update = sql![set, from, self.filter(&[others, reach].concat())];
        self.using("UPDATE", update)
    }

    /// A `SET`, which also marks each row that it reaches.
    fn set(&mut self, table: TableId, own: &Source, reach: &[Source]) -> Sql {
        let mut set = vec![format!(" SET {MARK} = -{}.{MARK}", quoted(&own.alias)).into()];
        let existing = self.rows(table).existing(self.dice, table);
        let cells = self.rows(table).assignments(self.dice, existing);
        // On SQLite a subquery here would see the rows that the statement has already changed.
        let budget = self.budget;
        self.budget = if self.is_postgres() { budget } else { 0 };
        for (column, shape) in self.model.schema()[table].columns.iter().enumerate() {
            let Some(cell) = cells.get(&shape.name).filter(|_| self.is_drawn(table, column)) else { continue };
            let value = match self.dice.below(10) {
                0..3 => self.expression(reach, shape.ty).0,
                3 => format!("{}.{}", quoted(&own.alias), quoted(&shape.name)).into(),
                _ => self.value(&shape.store(cell).unwrap_or_default().to_json()),
            };
            set.push(sql![", ", quoted(&shape.name), " = ", value].optional());
        }
        self.budget = if self.is_postgres() { self.budget } else { budget };
        Sql::All(set)
    }

    fn insert(&mut self, table: TableId, own: &Source, proposed: &mut Vec<Row>) -> Sql {
        let (shape, tenancy) = (&self.model.schema()[table], self.model.rules().tenancy(table));
        let (form, is_upsert) = (self.dice.below(10), self.dice.chance(40));
        let key = self
            .dice
            .any(&shape.unique_keys)
            .filter(|key| is_upsert && key.columns().all(|id| self.is_drawn(table, id)));
        let count = if form >= 7 && key.is_none() { 1 } else { *self.dice.pick(&[1, 1, 2, 3]) };
        let drawn: Vec<_> = (0..count)
            .map(|_| match key {
                Some(key) => self.rows(table).meeting(self.dice, &key.columns().collect::<Vec<_>>()),
                None => self.rows(table).fresh(self.dice),
            })
            .collect();
        let tenant = tenancy.map(|tenancy| tenancy.column);
        let is_listed = |id: &ColumnId| self.is_drawn(table, *id) && drawn[0].get(&shape[*id].name).is_some();
        let listed: Vec<_> = (0..shape.columns.len()).filter(is_listed).collect();
        let mut given = Vec::<Row>::new();
        for row in drawn.iter().map(|row| self.given(table, &listed, row)) {
            // What an upsert does with one key twice is the engine's affair.
            let repeats = |earlier: &Row| {
                key.is_some_and(|key| key.columns().all(|id| Some(id) == tenant || earlier[id] == row[id]))
            };
            if !given.iter().any(repeats) {
                given.push(row);
            }
        }
        let stored: Vec<_> = given.iter().map(|row| self.stamped(table, row)).collect();

        let added = tenant.filter(|tenant| !listed.contains(tenant));
        let list = names(listed.iter().map(|id| &shape[*id].name));
        let list =
            Sql::Stamp(list.clone(), list + &added.map_or_default(|id| format!(", {}", quoted(&shape[id].name))));
        let decisive = tenancy.map_or_default(|tenancy| tenancy.shared_when.columns());
        let from = (form >= 7 && key.is_none()).then(|| self.from(&[]));
        let row = |author: &mut Self, given: &Row, stored: &Row| {
            // A `SELECT` does not give its literals the types of the columns.
            let spell = |author: &Self, row: &Row, id: ColumnId| match form {
                0..5 => literal(&row[id].to_json()),
                _ => author.constant(shape[id].ty, &row[id].to_json()),
            };
            let cells = listed.iter().map(|id| match &from {
                _ if tenant == Some(*id) && given[*id] != stored[*id] => {
                    Sql::Stamp(spell(author, given, *id), spell(author, stored, *id))
                }
                Some((_, reach, _))
                    if *id > 0 && tenant != Some(*id) && !decisive.contains(id) && author.dice.chance(40) =>
                {
                    author.expression(reach, shape[*id].ty).0
                }
                _ if form < 5 => author.value(&given[*id].to_json()),
                _ => spell(author, given, *id).into(),
            });
            let cells = Sql::list(cells.collect::<Vec<_>>());
            sql![
                cells,
                Sql::Stamp(String::new(), added.map_or_default(|id| format!(", {}", spell(author, stored, id))))
            ]
        };
        let mut rows = given.iter().zip(&stored).map(|(given, stored)| row(self, given, stored)).collect::<Vec<_>>();
        let (first, others) = (rows.remove(0), rows.into_iter());
        let rows = match from {
            Some((from, reach, _)) => {
                let order = Sql::list((1..=listed.len()).map(|at| at.to_string()));
                let select =
                    sql!["SELECT ", first, " FROM ", from, self.filter(&reach), " ORDER BY ", order, " LIMIT 1"];
                self.using("INSERT from a query", select)
            }
            None if form < 5 => {
                let others = others.map(|row| sql![", (", row, ")"].optional());
                self.using("INSERT from VALUES", sql!["VALUES (", first, ")", Sql::All(others.collect())])
            }
            None => {
                let others = others.map(|row| sql![" UNION ALL SELECT ", row].optional());
                sql!["SELECT ", first, Sql::All(others.collect()), " WHERE TRUE"]
            }
        };
        let insert = sql![" (", list, ") ", rows];
        let Some(key) = key else { return insert };

        let is_shared = tenant.is_some_and(|tenant| stored.iter().any(|row| row[tenant].is_null()));
        let has_tenant = key.columns().any(|id| Some(id) == tenant);
        *proposed = stored;
        // The index for shared rows is the wall's to choose, so the text would mean something else without it.
        if has_tenant && (is_shared || !key.is_plain()) || self.dice.chance(15) {
            return self.using("DO NOTHING", sql![insert, Sql::from(" ON CONFLICT DO NOTHING").optional()]);
        }
        let without_tenant = names(key.columns().filter(|id| Some(*id) != tenant).map(|id| &shape[id].name));
        let target = match has_tenant && !key.columns().any(|id| id == 0) && self.dice.chance(50) {
            true => Sql::Stamp(format!("({without_tenant})"), key.target.clone()),
            false => (&key.target).into(),
        };
        let unknown = own.fields.iter().map(|field| Field { seen: None, ..field.clone() }).collect();
        let reach = [Source { alias: "excluded".into(), fields: unknown }, own.clone()];
        let budget = self.budget;
        self.budget = if self.is_postgres() { budget } else { 0 };
        let update = sql!["UPDATE", self.set(table, own, &reach), self.filter(&reach)].or("NOTHING");
        self.using("upsert", sql![insert, sql![" ON CONFLICT ", target, " DO ", update].optional()])
    }

    /// A drawn row, with defaults in the columns that the insert does not list.
    fn given(&self, table: TableId, listed: &[ColumnId], row: &Json) -> Row {
        let tenant = self.model.rules().tenant_column(table);
        let columns = self.model.schema()[table].columns.iter().enumerate();
        let cell = |(id, column): (_, &tenantwall_matcher::schema::Column)| match &column.fill {
            _ if listed.contains(&id) => {
                row.get(&column.name).and_then(|cell| column.store(cell).ok()).unwrap_or_default()
            }
            Fill::Constant(default) if tenant != Some(id) => default.clone(),
            _ => Value::Null,
        };
        columns.map(cell).collect()
    }

    /// The row with the tenant that the contract gives it. One that names another tenant keeps it, and is refused.
    fn stamped(&self, table: TableId, given: &Row) -> Row {
        let mut row = given.clone();
        if let (Some(tenancy), Viewer::Tenant { id, .. }) = (self.model.rules().tenancy(table), self.viewer) {
            let column = &self.model.schema()[table][tenancy.column];
            let own = if column.ty == Type::Integer { Json::number(id) } else { id.as_str().into() };
            let own = column.store(&own).unwrap_or_default();
            if row[tenancy.column].is_null() || row[tenancy.column] == own {
                row[tenancy.column] = if matches(&tenancy.shared_when, given) { Value::Null } else { own };
            }
        }
        row
    }

    /// Whether writes give a column values.
    fn is_drawn(&self, table: TableId, column: ColumnId) -> bool {
        let column = &self.model.schema()[table][column];
        TYPES.contains(&column.ty) && column.name != MARK
    }
}

impl<'a> Author<'a> {
    fn rows(&self, table: TableId) -> Rows<'a> {
        Rows { world: self.world, model: self.model, table, viewer: self.viewer }
    }
}
