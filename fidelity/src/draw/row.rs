//! Draws the cells that a write gives. Most fit the rows that exist, and some are there to be refused.

use tenantwall_matcher::schema::{ColumnId, ForeignKey, TableId};
use tenantwall_matcher::{Json, Text, Value};

use super::Dice;
use crate::model::{Owner, Viewer};
use crate::world::Column;
use crate::{Model, Row, World};

pub(super) fn cell(dice: &mut Dice, column: &Column) -> Json {
    if !column.required && dice.chance(22) { Json::Null } else { dice.pick(&column.pool).clone() }
}

/// Draws for one table, on behalf of one scope.
pub(crate) struct Rows<'a> {
    pub world: &'a World,
    pub model: &'a Model,
    pub table: TableId,
    pub viewer: &'a Viewer,
}

/// A row in the making. A cell that is `None` is left out.
type Cells = Vec<Option<Json>>;

impl<'a> Rows<'a> {
    pub fn columns(&self) -> &'a [Column] {
        &self.world.tables[self.table].columns
    }

    /// A row that exists: mostly one that the scope may change, else one that it sees, else any.
    pub fn existing(&self, dice: &mut Dice, table: TableId) -> Option<&'a Row> {
        let (sight, rows) = (self.model.sight(self.viewer), &self.model.tables()[table]);
        match dice.below(10) {
            0..6 => dice.any(rows.iter().filter(|row| sight.may_change(table, row))),
            6..9 => dice.any(rows.iter().filter(|row| sight.sees(table, row))),
            _ => None,
        }
        .or_else(|| dice.any(rows))
    }

    /// A row to insert.
    pub fn fresh(&self, dice: &mut Dice) -> Json {
        let cells = self.cells(dice);
        self.object(cells)
    }

    /// A row to upsert, which mostly has the `key` of one that exists.
    pub fn meeting(&self, dice: &mut Dice, key: &[ColumnId]) -> Json {
        let mut cells = self.cells(dice);
        if let Some(row) = self.existing(dice, self.table).filter(|_| dice.chance(70)) {
            let tenant = self.model.rules().tenant_column(self.table).filter(|_| *self.viewer != Viewer::System);
            for column in (0..row.len()).filter(|column| Some(*column) != tenant) {
                if key.contains(&column) || dice.chance(50) {
                    cells[column] = Some(row[column].to_json());
                }
            }
        }
        self.object(cells)
    }

    /// The `set` of an update. Some of it may be what `row` already holds, as when an ORM saves it.
    pub fn assignments(&self, dice: &mut Dice, row: Option<&Row>) -> Json {
        let (cells, count) = (self.cells(dice), *dice.pick(&[1, 1, 1, 2, 2, 3]));
        let mut set: Cells = match row.filter(|_| dice.chance(15)) {
            Some(row) => row.iter().map(|cell| Some(cell.to_json())).collect(),
            None => vec![None; cells.len()],
        };
        let mut chosen = dice.some(count, 0..cells.len());
        if let Some(key) = dice.any(&self.model.schema()[self.table].foreign_keys).filter(|_| dice.chance(25)) {
            chosen.clone_from(&key.columns);
        }
        for column in chosen {
            set[column] = cells[column].clone().or_else(|| Some(cell(dice, &self.columns()[column])));
        }
        self.object(set)
    }

    fn cells(&self, dice: &mut Dice) -> Cells {
        let optional = |column: &Column| !column.required || column.default.is_some();
        let given = |column| (!(optional(column) && dice.chance(20))).then(|| cell(dice, column));
        let mut cells: Cells = self.columns().iter().map(given).collect();
        let taken: Vec<_> = self.model.tables()[self.table].iter().map(|row| row[0].to_json()).collect();
        let mut free = self.columns()[0].pool.iter().filter(|id| !taken.contains(id));
        // Defaults point at the first id, so it is the likeliest to be there.
        if let Some(id) = if dice.chance(25) { free.next() } else { dice.any(free) }.filter(|_| !dice.chance(8)) {
            cells[0] = Some(id.clone());
        }
        let tenant = self.model.rules().tenant_column(self.table);
        let is_stamped = *self.viewer != Viewer::System;
        for key in &self.model.schema()[self.table].foreign_keys {
            let owner = tenant.filter(|_| !is_stamped).map(|column| cells[column].clone().unwrap_or_default());
            if let Some(parent) = self.parent(dice, key, owner).filter(|_| !dice.chance(12)) {
                key.pairs().for_each(|(own, its)| cells[own] = Some(parent[its].to_json()));
            }
        }
        if let Some(column) = tenant.filter(|_| is_stamped && !dice.chance(10)) {
            cells[column] = dice.chance(15).then_some(Json::Null);
        }
        if dice.chance(3) {
            let column = dice.below(cells.len()).max(1) % cells.len();
            cells[column] = Some(
                dice.any(&self.columns()[column].domain.beside)
                    .filter(|_| dice.chance(50))
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        cells
    }

    /// A row to refer to: mostly one of the `tenant` that the new row names.
    fn parent(&self, dice: &mut Dice, key: &ForeignKey, tenant: Option<Json>) -> Option<&'a Row> {
        let Some(tenant) = tenant.filter(|_| !dice.chance(25)) else { return self.existing(dice, key.parent) };
        let sight = self.model.sight(self.viewer);
        let is_fit = |row: &&Row| match sight.owner(key.parent, row) {
            Some(Owner::Tenant(owner)) => {
                Value::Text(owner.as_str().into()).to_json() == tenant || owner == tenant.to_string()
            }
            _ => true,
        };
        dice.any(self.model.tables()[key.parent].iter().filter(is_fit))
    }

    fn object(&self, cells: Cells) -> Json {
        let named = self.columns().iter().zip(cells);
        Json::object::<Text>(named.filter_map(|(column, cell)| Some((column.name.clone(), cell?))))
    }
}
