//! Reads the schema of a SQLite database.

use foldhash::HashMap;
use rusqlite::{Connection, Result, Row};

use crate::Schema;
use crate::matcher::ddl::{self, Dialect};
use crate::matcher::schema::{
    Action, ColumnId, Enforcement, Fill, ForeignKey, Table, TableId, Traits, Type, UniqueKey,
};

const DIALECT: Dialect = Dialect::Sqlite;

/// One column of a foreign key: the key, its parent, the column here and there, and the two actions.
type KeyPart = (u32, String, String, Option<String>, String, String);

pub(super) fn version(connection: &Connection) -> Result<String> {
    let mut query = connection.prepare_cached(
        "SELECT schema_version || ' ' || foreign_keys FROM pragma_schema_version, pragma_foreign_keys",
    )?;
    query.query_row([], |row| row.get(0))
}

pub(super) fn read(connection: &Connection) -> Result<Schema> {
    // One snapshot for all the queries, whether or not a transaction is open.
    connection.execute_batch("SAVEPOINT tenantwall_catalog")?;
    let schema = Catalog { connection, schema: Schema::default(), ids: HashMap::default() }.read();
    connection.execute_batch("RELEASE tenantwall_catalog").and(schema)
}

struct Catalog<'a> {
    connection: &'a Connection,
    schema: Schema,
    /// By name in lower case, as SQLite finds them.
    ids: HashMap<String, TableId>,
}

impl Catalog<'_> {
    fn rows<T>(&self, sql: &str, name: Option<&str>, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_map(rusqlite::params_from_iter(name), read)?.collect()
    }

    fn read(mut self) -> Result<Schema> {
        let objects =
            "SELECT type, name, coalesce(sql, '') FROM main.sqlite_schema WHERE type IN ('table', 'view', 'index')";
        let objects: Vec<(String, String, String)> = self.rows(objects, None, |row| row.try_into())?;
        let definitions: HashMap<_, _> = objects.iter().map(|(_, name, sql)| (name.as_str(), sql.as_str())).collect();
        let mut tables: Vec<_> =
            objects.iter().filter(|(kind, name, _)| kind != "index" && !name.starts_with("sqlite_")).collect();
        tables.sort();
        for (kind, name, sql) in tables {
            match self.table(name, sql, kind == "view", &definitions) {
                Ok(table) => drop(self.ids.insert(name.to_ascii_lowercase(), self.schema.add(table))),
                // A view of a table that is gone, or a virtual table whose module is not loaded, cannot be read either.
                Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::Unknown) => {}
                Err(error) => return Err(error),
            }
        }
        let is_enforced: bool = self.connection.query_row("PRAGMA foreign_keys", [], |row| row.get(0))?;
        for id in 0..self.schema.tables().len() {
            // No pragma says which keys are deferred. Taking all of a table's to be costs only a check.
            let enforcement = match ddl::has_keyword(definitions[self.schema[id].name.as_str()], "DEFERRED", DIALECT) {
                _ if !is_enforced => Enforcement::Off,
                true => Enforcement::Deferred,
                false => Enforcement::Immediate,
            };
            self.schema.table_mut(id).foreign_keys = self.foreign_keys(&self.schema[id], enforcement)?;
        }
        super::spelling::learn(self.connection, &mut self.schema).map(|()| self.schema)
    }

    fn table(&self, name: &str, sql: &str, view: bool, definitions: &HashMap<&str, &str>) -> Result<Table> {
        let mut table =
            Table { name: name.into(), namespace: "main".into(), local_name: name.into(), ..Table::default() };
        let columns = r#"SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?, 'main') WHERE hidden <> 1"#;
        let columns: Vec<(String, String, bool, Option<String>, u32, u8)> =
            self.rows(columns, Some(name), |row| row.try_into())?;
        let (mut key, mut collations) = (Vec::new(), Vec::new());
        for (id, (column_name, declared, required, default, key_position, hidden)) in columns.into_iter().enumerate() {
            let mut column = ddl::column(&column_name, &declared, DIALECT);
            let collation =
                self.connection.column_metadata(Some("main"), name, &column_name).ok().and_then(|metadata| metadata.1);
            let collation =
                collations.push_mut(collation.map_or_default(|name| name.to_string_lossy().to_ascii_uppercase()));
            // A view does not say which collation its columns have inherited.
            column.loose = column.ty == Type::Text && collation != "BINARY";
            (column.required, column.read_only) = (required || key_position > 0, hidden > 1);
            column.fill = match default {
                _ if column.read_only => Fill::Computed,
                Some(default) => ddl::default(&column, &default, DIALECT),
                None => Fill::default(),
            };
            key.extend((key_position > 0).then_some((key_position, id)));
            table.columns.push(column);
        }
        key.sort_unstable();
        table.primary_key = key.into_iter().map(|(_, id)| id).collect();
        table.traits =
            Traits { view, resolves_conflicts: ddl::has_keyword(sql, "CONFLICT", DIALECT), ..Traits::default() };
        self.unique_keys(&mut table, &collations, definitions)?;
        Ok(table)
    }

    fn unique_keys(&self, table: &mut Table, collations: &[String], definitions: &HashMap<&str, &str>) -> Result<()> {
        let indexes =
            r#"SELECT name, origin FROM pragma_index_list(?, 'main') WHERE "unique" ORDER BY origin <> 'pk', seq DESC"#;
        let indexes: Vec<(String, String)> = self.rows(indexes, Some(&table.name), |row| row.try_into())?;
        if let [rowid] = table.primary_key[..]
            && indexes.iter().all(|(_, origin)| origin != "pk")
        {
            table.columns[rowid].fill = Fill::Sequence;
            table.unique_keys.push(UniqueKey::on("rowid", table, &[rowid]));
        }
        for (name, origin) in indexes {
            let parts = "SELECT cid, upper(coll), key FROM pragma_index_xinfo(?, 'main')";
            let parts: Vec<(i32, String, bool)> = self.rows(parts, Some(&name), |row| row.try_into())?;
            table.traits.without_rowid |= origin == "pk" && parts.iter().all(|(column, ..)| *column != -1);
            let columns = parts
                .iter()
                .filter(|(.., is_key)| *is_key)
                .filter_map(|(id, collation, _)| Some((usize::try_from(*id).ok()?, collation)));
            let (columns, theirs): (Vec<_>, Vec<_>) = columns.unzip();
            let key = match origin.as_str() {
                // Its idea of "the same" would not be the column's.
                _ if columns.iter().zip(theirs).any(|(id, collation)| collations.get(*id) != Some(collation)) => None,
                "c" => definitions.get(name.as_str()).and_then(|sql| ddl::unique_index(table, sql, DIALECT)),
                _ => Some(UniqueKey::on(name, table, &columns)),
            };
            table.unique_keys.extend(key);
        }
        Ok(())
    }

    fn foreign_keys(&self, table: &Table, enforcement: Enforcement) -> Result<Vec<ForeignKey>> {
        let parts = r#"SELECT id, "table", "from", "to", on_delete, on_update FROM pragma_foreign_key_list(?, 'main') ORDER BY id DESC, seq"#;
        let parts: Vec<KeyPart> = self.rows(parts, Some(&table.name), |row| row.try_into())?;
        // SQLite refuses every write that involves a key to a missing table or column, so such a key needs no wall.
        let key = |parts: &[KeyPart]| {
            let (_, parent, _, _, on_delete, on_update) = &parts[0];
            let parent = *self.ids.get(&parent.to_ascii_lowercase())?;
            let columns: Vec<_> = parts.iter().map(|part| column(table, &part.2)).collect::<Option<_>>()?;
            let to = |(position, part): (usize, &KeyPart)| match &part.3 {
                Some(name) => column(&self.schema[parent], name),
                None => self.schema[parent].primary_key.get(position).copied(),
            };
            let parent_columns = parts.iter().enumerate().map(to).collect::<Option<_>>()?;
            let (on_delete, on_update) = (action(on_delete), action(on_update));
            Some(ForeignKey {
                reset: columns.clone(),
                columns,
                parent,
                parent_columns,
                on_delete,
                on_update,
                enforcement,
            })
        };
        Ok(parts.chunk_by(|a, b| a.0 == b.0).filter_map(key).collect())
    }
}

fn column(table: &Table, name: &str) -> Option<ColumnId> {
    table.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
}

fn action(name: &str) -> Action {
    match name {
        "CASCADE" => Action::Cascade,
        "SET NULL" => Action::SetNull,
        "SET DEFAULT" => Action::SetDefault,
        "RESTRICT" => Action::Restrict,
        _ => Action::NoAction,
    }
}
