//! Finds out, just before a write, whose rows it will change in which tables.

use foldhash::HashSet;

use super::{Audience, Changes};
use crate::matcher::operation::{Insert, Select};
use crate::matcher::predicate::Join;
use crate::matcher::schema::{Change, ColumnId, Fill, TableId};
use crate::matcher::{Plan, Predicate, Value};
use crate::wall::{Owner, Wall};
use crate::{Driver, Result, Schema};

type Row = Vec<Value>;

/// The changes that a plan will make if it succeeds. Nothing that is read here reaches the request's caller.
pub(crate) fn survey(wall: &Wall, driver: &mut dyn Driver, plan: &Plan) -> Result<Changes> {
    let mut survey = Survey { wall, schema: wall.schema(), driver, changes: Changes::default() };
    match plan {
        Plan::Insert(runs) => runs.iter().try_for_each(|insert| survey.insert(insert))?,
        Plan::Update(update) => {
            let old = survey.read(update.table, update.filter.clone())?;
            let new: Vec<_> = old.iter().map(|row| update.applied(row.clone())).collect();
            survey.update(update.table, &update.columns(), old, &new)?;
        }
        Plan::Delete(delete) => {
            let rows = survey.read(delete.table, delete.filter.clone())?;
            survey.note(delete.table, delete.table, &rows)?;
            survey.spread(delete.table, Change::Delete, rows)?;
        }
        Plan::Find(_) | Plan::FindOne(_) | Plan::Count(_) | Plan::Distinct(_) | Plan::Aggregate(_) => {}
    }
    Ok(survey.changes)
}

struct Survey<'a> {
    wall: &'a Wall,
    schema: &'a Schema,
    driver: &'a mut dyn Driver,
    changes: Changes,
}

impl Survey<'_> {
    fn insert(&mut self, insert: &Insert) -> Result<()> {
        let table = &self.schema[insert.table];
        let is_unknown =
            |column: &ColumnId| !insert.columns.contains(column) && !matches!(table[*column].fill, Fill::Constant(_));
        if self.owner_columns(insert.table).iter().any(is_unknown) {
            self.changes.add(&table.name, Audience::Everyone);
            return Ok(());
        }
        let Some(conflict) = &insert.conflict else {
            let rows = insert.rows.distinct_on(&self.owner_columns(insert.table));
            return self.note(insert.table, insert.table, &rows.iter().map(<[_]>::to_vec).collect::<Vec<_>>());
        };
        let key = &table.unique_keys[conflict.key];
        let near = key
            .columns()
            .map(|column| among(column, insert.rows.iter().map(|row| &row[column])).or(Predicate::Null(column)));
        let holders = self.read(insert.table, Predicate::all(near).and(key.covers.clone()))?;
        let holders: foldhash::HashMap<_, _> =
            holders.into_iter().filter_map(|row| Some((key.of(&row)?, row))).collect();
        let (mut old, mut new, mut fresh) = (Vec::new(), Vec::new(), Vec::new());
        for row in insert.rows.iter() {
            match key.of(row).and_then(|key| holders.get(&key)) {
                Some(holder) => {
                    old.push(holder.clone());
                    new.push(conflict.merged(holder.clone(), row));
                }
                None => fresh.push(row.to_vec()),
            }
        }
        self.note(insert.table, insert.table, &fresh)?;
        self.update(insert.table, &conflict.set, old, &new)
    }

    fn update(&mut self, table: TableId, columns: &[ColumnId], old: Vec<Row>, new: &[Row]) -> Result<()> {
        self.note(table, table, &old)?;
        if self.owner_columns(table).iter().any(|column| columns.contains(column)) {
            self.note(table, table, new)?;
        }
        columns.iter().try_for_each(|column| {
            let rekeyed = old.iter().zip(new).filter(|(old, new)| old[*column] != new[*column]);
            self.spread(table, Change::Update(vec![*column]), rekeyed.map(|(old, _)| old.clone()).collect())
        })
    }

    /// Notes the rows that foreign keys carry a change on to.
    fn spread(&mut self, table: TableId, change: Change, rows: Vec<Row>) -> Result<()> {
        let (mut frontier, mut seen) = (vec![(table, change, rows)], HashSet::default());
        while let Some((parent, change, rows)) = frontier.pop() {
            for (child, key) in self.schema.referrers(parent).filter(|_| !rows.is_empty()) {
                let Some(change) = key.effect(&change).and_then(|effect| effect.change) else { continue };
                let mut reached = self.related(&Join::to_children(child, key), &rows)?;
                reached.retain(|row| seen.insert((child, change.clone(), row.clone())));
                self.note(child, child, &reached)?;
                let moves = matches!(&change, Change::Update(columns) if columns.iter().any(|column| self.owner_column(child) == Some(*column)));
                if moves && !reached.is_empty() {
                    self.changes.add(&self.schema[child].name, Audience::Everyone);
                }
                frontier.push((child, change, reached));
            }
        }
        Ok(())
    }

    /// Notes that `changed` changes for the owners of these rows of `table`, which is it or one of its ancestors.
    fn note(&mut self, changed: TableId, table: TableId, rows: &[Row]) -> Result<()> {
        let audience =
            |owner: &Value| if owner.is_null() { Audience::Shared } else { Audience::Tenant(owner.to_string().into()) };
        let owners: HashSet<_> = match self.wall.owner(table) {
            Owner::Column(column) => rows.iter().map(|row| &row[column]).collect(),
            Owner::Nobody => rows.iter().map(|_| &Value::Null).collect(),
            Owner::Parent(via) => {
                let parents = self.related(&Join::to_parent(&via), rows)?;
                if parents.is_empty() && !rows.is_empty() {
                    self.changes.add(&self.schema[changed].name, Audience::Everyone);
                }
                return self.note(changed, via.parent, &parents);
            }
        };
        owners.into_iter().for_each(|owner| self.changes.add(&self.schema[changed].name, audience(owner)));
        Ok(())
    }

    fn owner_column(&self, table: TableId) -> Option<ColumnId> {
        if let Owner::Column(column) = self.wall.owner(table) { Some(column) } else { None }
    }

    fn owner_columns(&self, table: TableId) -> Vec<ColumnId> {
        if let Owner::Parent(via) = self.wall.owner(table) {
            via.columns
        } else {
            self.owner_column(table).into_iter().collect()
        }
    }

    fn related(&mut self, join: &Join, rows: &[Row]) -> Result<Vec<Row>> {
        let near = join.on.iter().map(|(own, its)| among(*its, rows.iter().map(|row| &row[*own])));
        let mut related = self.read(join.table, Predicate::all(near))?;
        let keys: HashSet<Vec<_>> =
            rows.iter().map(|row| join.on.iter().map(|(own, _)| &row[*own]).collect()).collect();
        related.retain(|row| keys.contains(&join.on.iter().map(|(_, its)| &row[*its]).collect::<Vec<_>>()));
        Ok(related)
    }

    /// The rows that match, with NULL in each cell that has no part in a key or in ownership.
    fn read(&mut self, id: TableId, filter: Predicate) -> Result<Vec<Row>> {
        let table = &self.schema[id];
        let mut wanted = self.owner_columns(id);
        wanted.extend(table.foreign_keys.iter().flat_map(|key| key.columns.clone()));
        wanted.extend(table.unique_keys.iter().flat_map(|key| key.columns().chain(key.covers.columns())));
        wanted.extend(self.schema.referrers(id).flat_map(|(_, key)| key.parent_columns.clone()));
        let columns = (0..table.columns.len())
            .filter(|column| wanted.contains(column) || wanted.is_empty() && *column == 0)
            .collect();
        let select = Select { table: id, filter, columns, order: Default::default(), offset: 0, limit: None };
        let (mut rows, mut cells) = (Vec::new(), Vec::new());
        if !select.filter.is_false() {
            let mut cursor = self.driver.select(self.schema, &select)?;
            while cursor.next(&mut cells)? {
                let row = rows.push_mut(vec![Value::Null; table.columns.len()]);
                select.columns.iter().zip(cells.drain(..)).for_each(|(column, cell)| row[*column] = cell);
            }
        }
        Ok(rows)
    }
}

fn among<'a>(column: ColumnId, values: impl Iterator<Item = &'a Value>) -> Predicate {
    Predicate::one_of(column, values.filter(|value| !value.is_null()).cloned().collect())
}
