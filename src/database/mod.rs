//! The driver for a SQL database: what SQLite and PostgreSQL have in common.

mod write;

use std::sync::Arc;

use crate::emit::{Statement, Verdict, Writer, group_types};
use crate::matcher::ddl::Dialect;
use crate::matcher::operation::{Delete, Group, Insert, Select, Update};
use crate::matcher::schema::{Column, Type};
use crate::matcher::{Cursor, Json, RawSql, SqlReply, Value};
use crate::rewrite::lexer::lex;
use crate::rewrite::statements;
use crate::{Code, Driver, Result, Schema};

/// The types of a result's columns.
pub(crate) type Types = smallvec::SmallVec<Type, 24>;

/// A connection to one engine. It is out of users' reach: another store implements [`Driver`].
pub trait Engine {
    const DIALECT: Dialect;

    fn query(&mut self, statement: &mut Statement, types: Types) -> Result<Box<dyn Cursor + '_>>;

    /// Runs a statement, and counts the rows that it wrote.
    fn execute(&mut self, statement: &mut Statement) -> Result<u64>;

    /// Runs statements that have no parameters.
    fn batch(&mut self, script: &str) -> Result<()>;

    /// Runs a statement of the user's, as [`RawSql::query`] does.
    fn query_text(&mut self, sql: &str, params: &[Json]) -> Result<SqlReply>;

    fn forget_statements(&mut self);

    fn is_in_transaction(&mut self) -> Result<bool>;

    /// Something that is cheap to read, and differs once the schema does.
    fn schema_version(&mut self) -> Result<String>;

    /// Reads the schema from the catalog, and forgets the statements that were prepared for the last one.
    fn read_schema(&mut self) -> Result<Schema>;

    /// Refuses a value that the column's type allows but this engine would not keep as it is.
    fn accept(column: &Column, value: &Value) -> Result<()>;
}

/// The [`Driver`] for a SQL database. Name it as `Sqlite` or `Postgres`.
pub struct Database<E> {
    pub(crate) engine: E,
    /// The last statement, whose buffers the next one uses.
    statement: Statement,
    schema: Option<Arc<(String, Arc<Schema>)>>,
    depth: usize,
}

impl<E: Engine> Database<E> {
    pub(crate) fn on(engine: E) -> Self {
        Self { engine, statement: Statement::default(), schema: None, depth: 0 }
    }

    /// Its engine, its count of open transactions, and a twin of it on the engine that `lend` makes.
    #[cfg(feature = "sqlite")]
    #[inline]
    pub(crate) fn split<'a, F>(&'a mut self, lend: impl FnOnce(&'a E) -> F) -> (&'a mut usize, Database<F>) {
        let twin = Database {
            engine: lend(&self.engine),
            statement: Statement::default(),
            schema: self.schema.clone(),
            depth: self.depth,
        };
        (&mut self.depth, twin)
    }

    #[inline]
    fn writer<'a>(&'a mut self, schema: &'a Schema) -> Writer<'a> {
        Writer::new(E::DIALECT, schema, &mut self.statement)
    }

    /// Runs the statement that was last written, and returns all its cells.
    fn fetch(&mut self, types: impl IntoIterator<Item = Type>) -> Result<Vec<Value>> {
        let (mut cursor, mut cells) =
            (self.engine.query(&mut self.statement, types.into_iter().collect())?, Vec::new());
        while cursor.next(&mut cells)? {}
        Ok(cells)
    }

    /// Runs the statement that was last written, which gives a count or NULL.
    fn fetch_number(&mut self) -> Result<Option<usize>> {
        Ok(self.fetch([Type::Integer])?.first().and_then(Value::to_integer).map(|number| number as usize))
    }

    /// Undoes whatever transaction the connection still has. A failure may have ended it already.
    fn abandon(&mut self) -> Result<()> {
        if E::DIALECT == Dialect::Postgres || self.engine.is_in_transaction()? {
            self.engine.batch("ROLLBACK")
        } else {
            Ok(())
        }
    }

    fn leave(&mut self) -> Result<usize> {
        self.depth = self.depth.checked_sub(1).ok_or_else(|| Code::InvalidRequest.error("no transaction is open"))?;
        Ok(self.depth)
    }
}

impl<E: Engine> Driver for Database<E> {
    fn schema(&mut self) -> Result<Arc<Schema>> {
        let version = self.engine.schema_version()?;
        match self.schema.as_deref() {
            Some((known, schema)) if *known == version => Ok(schema.clone()),
            _ => Ok(self.schema.insert(Arc::new((version, Arc::new(self.engine.read_schema()?)))).1.clone()),
        }
    }

    fn execute_script(&mut self, script: &str) -> Result<()> {
        if script.contains('\0') {
            // SQLite would stop there, and report success.
            return Err(Code::UnsupportedSql.error("the script holds a NUL character"));
        }
        self.schema = None;
        let script = &if self.depth > 0 { without_transactions(script, E::DIALECT) } else { script.into() };
        let done = self.engine.batch(script).and_then(|()| {
            // Later writes would be acknowledged and never committed, or committed when they should not be.
            (self.engine.is_in_transaction()? == (self.depth > 0)).ok_or_else(|| {
                Code::UnsupportedSql.error("the script leaves a transaction open, or ends one that it did not begin")
            })
        });
        done.or_else(|error| if self.depth == 0 { self.abandon().and(Err(error)) } else { Err(error) })
    }

    #[inline]
    fn select(&mut self, schema: &Schema, select: &Select) -> Result<Box<dyn Cursor + '_>> {
        self.writer(schema).select(select);
        let table = &schema[select.table];
        self.engine.query(&mut self.statement, select.columns.iter().map(|column| table[*column].ty).collect())
    }

    fn group(&mut self, schema: &Schema, group: &Group) -> Result<Vec<Vec<Value>>> {
        self.writer(schema).group(group);
        let types = group_types(&schema[group.table], group);
        Ok(self.fetch(types.iter().copied())?.chunks_exact(types.len()).map(<[_]>::to_vec).collect())
    }

    fn insert(&mut self, schema: &Schema, insert: &Insert) -> Result<Vec<Value>> {
        self.insert_rows(schema, insert, &Verdict::of_insert(schema, insert))
    }

    fn update(&mut self, schema: &Schema, update: &Update) -> Result<u64> {
        self.update_rows(schema, update, &Verdict::of_update(schema, update))
    }

    fn delete(&mut self, schema: &Schema, delete: &Delete) -> Result<u64> {
        self.delete_rows(schema, delete, &Verdict::of_delete(schema, delete))
    }

    fn begin(&mut self) -> Result<()> {
        self.engine.batch(match (self.depth, E::DIALECT) {
            // A transaction that has read cannot wait for the write lock, and would fail where this one queues.
            (0, Dialect::Sqlite) => "BEGIN IMMEDIATE",
            (0, Dialect::Postgres) => "BEGIN",
            _ => "SAVEPOINT tenantwall",
        })?;
        self.depth += 1;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        match self.leave()? {
            0 => self.engine.batch("COMMIT").inspect_err(|_| drop(self.abandon())),
            _ => self.engine.batch("RELEASE tenantwall"),
        }
    }

    fn rollback(&mut self) -> Result<()> {
        match self.leave()? {
            0 => self.abandon(),
            _ => self.engine.batch("ROLLBACK TO tenantwall; RELEASE tenantwall"),
        }
    }

    #[inline]
    fn depth(&self) -> usize {
        self.depth
    }

    fn raw_sql(&mut self) -> Option<&mut dyn RawSql> {
        Some(self)
    }
}

impl<E: Engine> RawSql for Database<E> {
    fn dialect(&self) -> Dialect {
        E::DIALECT
    }

    fn query(&mut self, sql: &str, params: &[Json]) -> Result<SqlReply> {
        self.engine.query_text(sql, params)
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        self.engine.batch(sql)
    }

    fn begin_with(&mut self, sql: &str) -> Result<()> {
        self.engine.batch(sql).map(|()| self.depth = 1)
    }

    fn forget_statements(&mut self) {
        self.engine.forget_statements();
    }
}

impl<E> std::fmt::Debug for Database<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}

/// A script that is to run inside a transaction, without the `BEGIN` and `COMMIT` that dumps and migration tools write.
fn without_transactions(script: &str, dialect: Dialect) -> String {
    let (mut kept, lexemes) = (script.to_owned(), lex(script, dialect).unwrap_or_default());
    for statement in
        statements(&lexemes).filter(|words| words[0].is_any(&["begin", "start", "commit"]) && words.len() <= 3)
    {
        statement.iter().for_each(|word| {
            kept.replace_range(word.start..word.start + word.text.len(), &" ".repeat(word.text.len()))
        });
    }
    kept
}
