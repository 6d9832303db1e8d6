//! Reads the schema of a PostgreSQL database.

use foldhash::HashMap;
use postgres::Row;

use super::{Link, failure};
use crate::matcher::ddl::{self, Dialect};
use crate::matcher::schema::{
    Action, Bounds, Column, ColumnId, Enforcement, Fill, ForeignKey, Table, TableId, Traits, Type, UniqueKey,
};
use crate::{Result, Schema};

const DIALECT: Dialect = Dialect::Postgres;

/// Each change of schema writes a new version of some catalog row, under a new transaction id.
const VERSION: &str = "
    SELECT count(*) || ' ' || coalesce(sum(xmin::text::int8 + cmin::text::int8), 0) || ' ' || pg_catalog.current_setting('search_path') FROM (
        SELECT xmin, cmin FROM pg_catalog.pg_class WHERE oid >= 16384 AND relpersistence <> 't'
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_attribute WHERE attrelid >= 16384 AND attnum > 0
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_attrdef
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_constraint WHERE oid >= 16384
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_index WHERE indexrelid >= 16384
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_enum
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_proc WHERE oid >= 16384
        UNION ALL SELECT xmin, cmin FROM pg_catalog.pg_namespace
    ) AS versions";

pub(super) fn version(client: &mut impl Link) -> Result<String, postgres::Error> {
    client.fetch(VERSION)?.iter().map(|row| row.try_get::<_, &str>(0)).collect()
}

pub(super) fn read(client: &mut impl Link) -> Result<Schema> {
    let mut catalog = Catalog::default();
    client
        .fetch(include_str!("catalog.sql"))
        .and_then(|rows| rows.iter().try_for_each(|row| catalog.add(row)))
        .map_err(failure)?;
    Ok(catalog.schema)
}

#[derive(Default)]
struct Catalog {
    schema: Schema,
    tables: HashMap<u32, TableId>,
    /// By table and attribute number, which has gaps where columns were dropped.
    columns: HashMap<(TableId, i64), ColumnId>,
}

impl Catalog {
    fn add(&mut self, row: &Row) -> Result<(), postgres::Error> {
        let (oid, texts, flags): (u32, Vec<&str>, Vec<bool>) =
            (row.try_get("relation")?, row.try_get("texts")?, row.try_get("flags")?);
        let columns = |name, table| {
            let numbers: Vec<i16> = row.try_get(name)?;
            Ok(numbers
                .into_iter()
                .filter_map(|number| self.columns.get(&(table, number.into())).copied())
                .collect::<Vec<_>>())
        };
        match (row.try_get::<_, i32>("kind")?, self.tables.get(&oid).copied(), &texts[..], &flags[..]) {
            (0, _, &[namespace, local_name], &[is_on_path, view, lockable]) => {
                let name = if is_on_path { local_name.into() } else { format!("{namespace}.{local_name}").into() };
                let traits = Traits { view, lockable, ..Traits::default() };
                let table = Table {
                    name,
                    namespace: namespace.into(),
                    local_name: local_name.into(),
                    traits,
                    ..Table::default()
                };
                self.tables.insert(oid, self.schema.add(table));
            }
            (
                1,
                Some(id),
                &[name, declared, bare, default],
                &[required, is_identity, is_always, is_computed, is_loose],
            ) => {
                let mut column = typed(name, declared, bare, is_loose, row.try_get("labels")?);
                (column.required, column.read_only) = (required, is_always || is_computed);
                column.default = default.into();
                column.fill = match default {
                    _ if is_computed => Fill::Computed,
                    _ if is_identity => Fill::Sequence,
                    "" => Fill::default(),
                    _ => ddl::default(&column, default, DIALECT),
                };
                self.columns.insert((id, row.try_get("position")?), self.schema[id].columns.len());
                self.schema.table_mut(id).columns.push(column);
            }
            (2, Some(id), &[name, definition], &[is_primary, is_usable, nulls_equal]) => {
                let columns = columns("columns", id)?;
                let table = self.schema.table_mut(id);
                let key = match definition {
                    _ if !is_usable => None,
                    "" => Some(UniqueKey { nulls_equal, ..UniqueKey::on(name, table, &columns) }),
                    _ => ddl::unique_index(table, &definition.replacen(" ON ONLY ", " ON ", 1), DIALECT),
                };
                table.unique_keys.extend(key);
                if is_primary {
                    table.primary_key = columns;
                }
            }
            (3, Some(id), &[on_delete, on_update], &[is_deferrable, is_enforced])
                if let Some(&parent) = self.tables.get(&row.try_get("parent")?) =>
            {
                let key = ForeignKey {
                    columns: columns("columns", id)?,
                    parent,
                    parent_columns: columns("parent_columns", parent)?,
                    on_delete: action(on_delete),
                    on_update: action(on_update),
                    reset: columns("reset", id)?,
                    enforcement: match (is_enforced, is_deferrable) {
                        (false, _) => Enforcement::Off,
                        (true, true) => Enforcement::Deferred,
                        (true, false) => Enforcement::Immediate,
                    },
                };
                self.schema.table_mut(id).foreign_keys.push(key);
            }
            (4, _, &[function], _) => self.schema.row_functions.push(function.into()),
            _ => {}
        }
        Ok(())
    }
}

/// `bare` is the declared type without its length or precision.
fn typed(name: &str, declared: &str, bare: &str, is_loose: bool, labels: Option<Vec<&str>>) -> Column {
    let mut column = ddl::column(name, declared, DIALECT);
    if let Some(labels) = labels {
        (column.ty, column.loose, column.bounds) =
            (Type::Text, true, Bounds::Labels(labels.into_iter().map(Into::into).collect()));
    } else if is_loose && !bare.ends_with(']') {
        (column.ty, column.loose) = (Type::Text, true);
    } else if column.ty == Type::Other {
        // A cast to a type with a length cuts a value to fit, where an assignment refuses it.
        column.declared = bare.into();
    }
    column
}

fn action(code: &str) -> Action {
    match code {
        "c" => Action::Cascade,
        "n" => Action::SetNull,
        "d" => Action::SetDefault,
        "r" => Action::Restrict,
        _ => Action::NoAction,
    }
}
