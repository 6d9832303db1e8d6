//! Checks a policy against a live schema, and resolves its names.

use std::sync::Arc;

use super::{Entry, Name, Source, SqlOptions, Written, invalid};
use crate::matcher::limits::Limit;
use crate::matcher::schema::{ColumnId, Enforcement, Fill, ForeignKey, Table, TableId, Type};
use crate::matcher::{Predicate, Text};
use crate::{Code, Error, Result, Schema};

/// Each link is a nested subquery, and old versions of SQLite parse only a few.
const CHAIN: Limit = Limit::new(32, "tables in a chain of `parent` and `through`");

/// How a table is divided among tenants.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// Each row names its tenant.
    Owned {
        column: ColumnId,
        sharing: Sharing<ColumnId>,
        shared_when: Option<Predicate>,
    },
    /// Each row has the owner of the row that it refers to by this key.
    Child {
        via: ForeignKey,
    },
    /// A row shows to those who see a row of `through` that refers to it by this key.
    Linked {
        through: TableId,
        via: ForeignKey,
    },
    Global,
    Open,
}

/// Which of a table's shared rows its tenants see.
#[derive(Clone, Debug)]
pub(crate) enum Sharing<C> {
    Isolated,
    Shared,
    Overlay(Vec<C>),
}

/// A policy, bound to a schema.
#[derive(Debug)]
pub(crate) struct Bound {
    pub schema: Arc<Schema>,
    /// For each table its kind, or why its entry does not fit. `None` if the policy does not name it.
    kinds: Vec<Option<Result<Kind>>>,
    /// The first entry that does not fit.
    pub misfit: Option<Error>,
    pub sql: SqlOptions,
}

impl Bound {
    pub(super) fn new(source: &Source, entries: &[Entry], sql: SqlOptions, schema: Arc<Schema>) -> Self {
        let binder = Binder { source, schema: &schema };
        let mut kinds = vec![None; schema.tables().len()];
        let tables: Vec<_> = entries.iter().map(|entry| binder.table(&entry.table)).collect();
        for (entry, id) in entries.iter().zip(&tables).filter_map(|(entry, id)| Some((entry, *id.as_ref().ok()?))) {
            kinds[id] = Some(match kinds[id] {
                Some(_) => {
                    Err(source.fault(&entry.table.span, &invalid(format!("`{}` is named twice", schema[id].name))))
                }
                None => binder.kind(id, &entry.kind),
            });
        }
        let mut misfit = None;
        for (entry, id) in entries.iter().zip(tables) {
            let fits = match id {
                Ok(id) => {
                    binder.chain(&kinds, id, &entry.table).inspect_err(|error| kinds[id] = Some(Err(error.clone())))
                }
                Err(_) if entry.pending => Ok(()),
                Err(error) => Err(error),
            };
            misfit = misfit.or(fits.err());
        }
        Self { schema, kinds, misfit, sql }
    }

    /// A table's kind, or `UNKNOWN_TABLE` if the policy gives it none that fits.
    pub fn kind(&self, table: TableId) -> Result<&Kind> {
        let error = match &self.kinds[table] {
            Some(Ok(kind)) => return Ok(kind),
            Some(Err(misfit)) => {
                misfit.clone().recoded(Code::UnknownTable).at(format_args!("`{}` is closed", self.schema[table].name))
            }
            None => {
                let cause = format!("the policy does not name `{}`", self.schema[table].name);
                Code::UnknownTable.error(cause).help("add it under `[tables]`")
            }
        };
        Err(error.unknown_name())
    }

    /// The names of the tables that the policy opens.
    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.schema.tables().iter().zip(&self.kinds).filter(|(_, kind)| kind.is_some()).map(|(table, _)| &table.name)
    }
}

struct Binder<'a> {
    source: &'a Source,
    schema: &'a Schema,
}

impl Binder<'_> {
    fn fault(&self, name: &Name, error: Error) -> Error {
        self.source.fault(&name.span, &error)
    }

    fn table(&self, name: &Name) -> Result<TableId> {
        self.schema.id(&name.text).map_err(|error| self.fault(name, error))
    }

    fn column(&self, table: &Table, name: &Name) -> Result<ColumnId> {
        let column = table.id(&name.text, Code::InvalidPolicy).map_err(|error| self.fault(name, error))?;
        self.checkable(table, column).map_err(|error| self.fault(name, error))
    }

    /// A computed column changes without being assigned, so no check could hold it still.
    fn checkable(&self, table: &Table, column: ColumnId) -> Result<ColumnId> {
        match &table[column] {
            computed if computed.fill == Fill::Computed => {
                Err(invalid(format!("`{}` is computed by the database", computed.name)))
            }
            opaque if !opaque.ty.is_comparable() => {
                let cause = format!(
                    "`{}` is declared `{}`, whose values cannot be compared exactly",
                    opaque.name, opaque.declared
                );
                Err(invalid(cause).help("declare it as text, an integer or a UUID"))
            }
            _ => Ok(column),
        }
    }

    fn kind(&self, id: TableId, written: &Written) -> Result<Kind> {
        let table = &self.schema[id];
        Ok(match written {
            Written::Owned { column: name, sharing, shared_when } => {
                let column = self.column(table, name)?;
                if !matches!(table[column].ty, Type::Text | Type::Integer | Type::Uuid) {
                    let cause = format!(
                        "a tenant column is text, an integer or a UUID, and `{}` is `{}`",
                        name.text, table[column].declared
                    );
                    return Err(self.fault(name, invalid(cause)));
                }
                let other = |other: ColumnId| match other == column {
                    true => Err(invalid(format!("the tenant column `{}` cannot be used here", name.text))),
                    false => self.checkable(table, other),
                };
                let key_column = |name| other(self.column(table, name)?).map_err(|error| self.fault(name, error));
                let sharing = match sharing {
                    Sharing::Isolated => Sharing::Isolated,
                    Sharing::Shared => Sharing::Shared,
                    Sharing::Overlay(key) => Sharing::Overlay(key.iter().map(key_column).collect::<Result<_>>()?),
                };
                let shared_when = shared_when.as_ref().map(|(filter, span)| {
                    let is_settled = |read: ColumnId| {
                        if table[read].ty.is_comparable() || table[read].fill == Fill::Computed {
                            other(read)
                        } else {
                            Ok(read)
                        }
                    };
                    let bound = filter.bind(table).and_then(|tree| {
                        tree.columns().into_iter().try_for_each(|read| is_settled(read).map(drop)).map(|()| tree)
                    });
                    bound.map_err(|error| self.source.fault(span, &error))
                });
                Kind::Owned { column, sharing, shared_when: shared_when.transpose()? }
            }
            Written::Child { parent, via } => Kind::Child { via: self.foreign_key(id, via, self.table(parent)?)? },
            Written::Linked { through, via } => {
                let through = self.table(through)?;
                Kind::Linked { through, via: self.foreign_key(through, via, id)? }
            }
            Written::Global => Kind::Global,
            Written::Open => Kind::Open,
        })
    }

    /// Without an enforced key a row could outlive its parent, and pass to whoever next takes that id.
    fn foreign_key(&self, from: TableId, via: &[Name], parent: TableId) -> Result<ForeignKey> {
        let table = &self.schema[from];
        let columns = via.iter().map(|name| self.column(table, name)).collect::<Result<Vec<_>>>()?;
        let serves =
            |key: &&ForeignKey| key.parent == parent && columns.iter().all(|column| key.columns.contains(column));
        let key = table.foreign_keys.iter().filter(serves).min_by_key(|key| key.columns.len());
        key.filter(|key| key.enforcement != Enforcement::Off).cloned().ok_or_else(|| {
            let (columns, parent) = (table.names(&columns), &self.schema[parent].name);
            let cause = format!("`{}` ({columns}) is not an enforced foreign key to `{parent}`", table.name);
            self.fault(&via[0], invalid(cause).help(format!("declare FOREIGN KEY ({columns}) REFERENCES {parent}")))
        })
    }

    /// Follows `parent` and `through` to a table that needs neither.
    fn chain(&self, kinds: &[Option<Result<Kind>>], start: TableId, name: &Name) -> Result<()> {
        let (mut path, mut table) = (Vec::new(), start);
        loop {
            let is_cycle = path.contains(&table);
            path.push(table);
            let names = || path.iter().map(|id| self.schema[*id].name.as_str()).collect::<Vec<_>>().join(" → ");
            CHAIN.check(path.len()).map_err(|error| self.fault(name, error))?;
            table = match &kinds[table] {
                _ if is_cycle => {
                    return Err(self.fault(name, invalid(format!("the parents form a cycle: {}", names()))));
                }
                None => {
                    return Err(
                        self.fault(name, invalid(format!("{} ends at a table that the policy does not name", names())))
                    );
                }
                Some(Err(misfit)) => return Err(misfit.clone()),
                Some(Ok(Kind::Child { via })) => via.parent,
                Some(Ok(Kind::Linked { through, .. })) => *through,
                Some(Ok(Kind::Owned { .. } | Kind::Global | Kind::Open)) => return Ok(()),
            };
        }
    }
}
