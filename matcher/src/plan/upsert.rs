//! Binds the rows of an `upsert`: finds the unique key that each one is matched by.

use super::rows::{NewRows, runs};
use super::{Event, Guard};
use crate::ddl::quoted;
use crate::operation::{Check, Conflict, Insert, Rows};
use crate::reference::matches;
use crate::schema::{ColumnId, Table, UniqueKey};
use crate::{Code, Error, Result, Text, Value};

impl NewRows<'_> {
    /// The operations that upsert these rows by the columns that `key` names.
    pub fn upsert(mut self, key: &[Text], guard: &(impl Guard + ?Sized), returning: bool) -> Result<Vec<Insert>> {
        let (table, width) = (self.table, self.width());
        let key = key.iter().map(|name| table.id(name, Code::InvalidRequest)).collect::<Result<Vec<_>>>();
        let key = key.map_err(|error| error.at("key"))?;
        if key.is_empty() {
            return Err(Code::InvalidRequest.error("key: the list is empty"));
        }
        let stamped = self.stamp(guard)?;
        let rows = Rows::new(std::mem::take(&mut self.cells), width);
        let arbiters = Arbiters { table, key: &key, stamped }.of(&rows)?;
        let checks = guard.checks(Event::Insert)?;
        let checked = Check::new_columns(&checks);

        let given = |row: usize| &self.given[row * width..][..width];
        let upsert = |run: std::ops::Range<usize>| {
            let key = arbiters[run.start];
            // The columns of a key can differ from the stored ones too: by case, or as NULL from its stand-in.
            let is_set = |column: &ColumnId| {
                given(run.start)[*column] && table.unique_keys[key].columns().all(|own| own != *column)
            };
            let set: Vec<_> = (0..table.columns.len()).filter(is_set).collect();
            let conflict =
                Some(Conflict { key, reach: guard.visible()?, checks: guard.checks(Event::Update(&set))?, set });
            let columns = self.columns(run.clone(), stamped, &checked)?;
            Ok(Insert { table: self.id, rows: rows.slice(run), columns, checks: checks.clone(), conflict, returning })
        };
        runs(rows.len(), |a, b| arbiters[a] == arbiters[b] && given(a) == given(b)).map(upsert).collect()
    }
}

/// The position of the unique key by which an upsert on `key` matches a row, where `stamped` is the guard's column.
pub fn arbiter(table: &Table, key: &[ColumnId], stamped: Option<ColumnId>, row: &[Value]) -> Result<usize> {
    Arbiters { table, key, stamped }.of(&Rows::new(row.to_vec(), row.len())).map(|keys| keys[0])
}

/// Chooses among a table's unique keys, given the columns that the request names and the one that the guard fills.
struct Arbiters<'a> {
    table: &'a Table,
    key: &'a [ColumnId],
    stamped: Option<ColumnId>,
}

impl Arbiters<'_> {
    /// The position of each row's unique key.
    fn of(&self, rows: &Rows) -> Result<Vec<usize>> {
        let named: Vec<_> = self.key.iter().copied().filter(|column| Some(*column) != self.stamped).collect();
        let widened: Vec<_> = named.iter().copied().chain(self.stamped).collect();
        let on = |columns| self.table.unique_keys.iter().enumerate().filter(move |(_, key)| key.is_on(columns));
        let candidates: Vec<_> = on(self.key).chain(on(&widened)).chain(on(&named)).collect();
        let mut seen = foldhash::HashSet::default();
        let arbiter = |(position, row): (usize, &[Value])| {
            let found = candidates.iter().find(|(_, key)| self.constrains(key, row));
            let &(arbiter, key) = found.ok_or_else(|| self.no_index(&widened, row))?;
            if key.of(row).is_some_and(|held| !seen.insert((arbiter, held))) {
                let cause = format!("rows[{position}]: an earlier row has the same ({})", self.table.names(self.key));
                return Err(Code::InvalidRequest.error(cause).help("an upsert takes each key once"));
            }
            Ok(arbiter)
        };
        rows.iter().enumerate().map(arbiter).collect()
    }

    /// Whether `key` would stop a second row like this one, as far as the stamped column goes.
    fn constrains(&self, key: &UniqueKey, row: &[Value]) -> bool {
        let escapes = |part: &crate::schema::KeyPart| {
            Some(part.column) == self.stamped && row[part.column].is_null() && part.or_else.is_null()
        };
        matches(&key.covers, row) && (key.nulls_equal || !key.parts.iter().any(escapes))
    }

    fn no_index(&self, widened: &[ColumnId], row: &[Value]) -> Error {
        let table = self.table;
        let null = self.stamped.filter(|column| row[*column].is_null());
        let columns: Vec<_> = widened.iter().copied().filter(|column| Some(*column) != null).collect();
        let list: Vec<_> = columns.iter().map(|column| quoted(&table[*column].name)).collect();
        let name = quoted(&format!("{}_{}_key", table.local_name, table.names(&columns).replace(", ", "_")));
        let on = if table.name == table.local_name {
            quoted(&table.name)
        } else {
            quoted(&table.namespace) + "." + &quoted(&table.local_name)
        };
        let create = format!("CREATE UNIQUE INDEX {name} ON {on} ({})", list.join(", "));
        let (rows, create) = match null.map(|column| &table[column].name) {
            Some(null) => (format!("rows where `{null}` is NULL"), format!("{create} WHERE {} IS NULL", quoted(null))),
            None => ("these rows".into(), create),
        };
        let cause = format!("no unique index of `{}` on ({}) covers {rows}", table.name, table.names(self.key));
        Code::InvalidRequest.error(cause).help(create).unknown_name()
    }
}
