//! The rule's predicates and checks, as SQL with gaps for the tenant.

use super::printer::Printer;
use super::template::{Gap, TenantParam};
use super::{names, refuse};
use crate::emit::{self, Row, Statement, Writer};
use crate::matcher::operation::Check;
use crate::matcher::plan::Event;
use crate::matcher::predicate::{Exists, Relation};
use crate::matcher::schema::{Bounds, Column, ColumnId, Fill, TableId, Type};
use crate::matcher::{Predicate, Value};
use crate::scope::{Shape, SharedRows};
use crate::wall::Hole;
use crate::{Code, Error, Result};

/// Ends a refusal inside a database's own message.
const END: &str = ":tenantwall";

/// A part of a predicate that only a statement can fill in.
#[derive(Clone, Debug)]
pub(super) enum Slot {
    Tenant(Hole),
    /// This statement inserts the row that is referred to. PostgreSQL's subqueries would not see it.
    Inserted {
        rows: String,
        on: Vec<(ColumnId, String)>,
    },
}

/// Rows that a statement inserts and that are certain to be visible: a `FROM` item aliased `tenantwall_parent`.
pub(super) struct Inserted {
    pub table: TableId,
    pub rows: String,
    /// The name there of each column that is known.
    pub columns: Vec<(ColumnId, String)>,
    /// A conflict may keep a row out, and then its key may be a hidden row's.
    pub may_skip: bool,
}

impl emit::Slot for Slot {
    fn write(&self, writer: &mut Writer, row: Row) {
        match self {
            Self::Tenant(hole) => writer.tenant_is(row, hole.column, &tenant(hole.ty, hole.others), hole.others),
            Self::Inserted { rows, on } => {
                writer.sql("EXISTS (SELECT 1 FROM ").sql(rows).sql(" WHERE ").list(
                    " AND ",
                    on,
                    |writer, (own, its)| {
                        writer.sql("tenantwall_parent.").sql(its).sql(" = ").cell(row, *own);
                    },
                );
                writer.sql(")");
            }
        }
    }

    fn columns(&self) -> Vec<ColumnId> {
        match self {
            Self::Tenant(hole) => vec![hole.column],
            Self::Inserted { rows: _, on } => on.iter().map(|(own, _)| *own).collect(),
        }
    }
}

/// The gap for the scope's tenant, or for the list of those that it also reads.
pub(super) fn tenant(ty: Type, is_list: bool) -> String {
    Gap::Tenant(TenantParam { ty, is_list }).mark()
}

/// The wall's refusal inside a database's error message, if there is one.
///
/// A check that fails inside a statement raises an error of the engine's own, which quotes the refusal.
pub fn refusal(message: &str) -> Option<Error> {
    let (_, rest) = message.split_once(emit::REFUSAL)?;
    let (_position, rest) = rest.rsplit_once(END)?.0.split_once(':')?;
    let (code, text) = rest.split_once(':')?;
    let (code, text) = (Code::ALL.iter().find(|known| known.as_str() == code)?, text.replace("''", "'"));
    Some(match text.split_once("\nhelp: ") {
        Some((cause, help)) => code.error(cause).help(help),
        None => code.error(text),
    })
}

pub(super) fn slots(predicate: &Predicate<Hole>) -> Result<Predicate<Slot>> {
    predicate.fill(&|hole| Ok(Predicate::Hole(Slot::Tenant(*hole))))
}

impl Printer<'_> {
    /// What `write` writes, with every value as a literal.
    pub fn emit(&self, write: impl FnOnce(&mut Writer)) -> String {
        let mut statement = Statement::default();
        write(&mut Writer::inline(self.dialect, self.wall.schema(), &mut statement));
        statement.text
    }

    /// The condition that the row with this alias is visible.
    pub fn visible(&self, id: TableId, alias: &str, is_target: bool) -> Result<String> {
        let visible = slots(&self.wall.rule(id, self.shape)?.visible)?;
        Ok(self.emit(|writer| {
            _ = if is_target {
                writer.chosen(id, alias, &visible)
            } else {
                writer.predicate(&visible, Row::new(&self.wall.schema()[id], alias))
            }
        }))
    }

    /// The checks on a write. `own` are the rows that it inserts itself, if they are sure to be stored.
    pub fn checks(&mut self, id: TableId, event: Event, own: Option<Inserted>) -> Result<Vec<Check<Slot>>> {
        let returned = self.ctes.iter().filter_map(|cte| {
            let (table, columns) = cte.inserted.as_ref()?;
            let list: Vec<_> = (0..columns.len()).map(|position| format!("c{position}")).collect();
            let rows = format!("{} AS tenantwall_parent ({})", cte.written, list.join(", "));
            Some(Inserted {
                table: *table,
                may_skip: false,
                rows,
                columns: columns.iter().zip(list).filter_map(|(id, name)| Some(((*id)?, name))).collect(),
            })
        });
        let inserted: Vec<_> = returned.chain(own).collect();
        let mut checks = Vec::new();
        for check in self.wall.checks(id, self.shape, event)? {
            let check = check.fill(&|hole| Ok(Predicate::Hole(Slot::Tenant(*hole))))?;
            let contended = check.walk.as_ref().filter(|walk| walk.contended && self.is_postgres()).into_iter();
            self.found.locks.extend(contended.flat_map(|walk| &walk.hops).map(|hop| hop.join.table));
            checks.push(Check { new: self.vouched(check.new, &inserted), ..check });
        }
        Ok(checks)
    }

    /// Whether each row that this scope inserts into a table is known to be of one owner, whatever it holds.
    pub fn has_one_owner(&self, id: TableId) -> Result<bool> {
        Ok(match self.shape {
            Shape::Tenant { shared: SharedRows::Write, layers: _, others: _ } => {
                self.wall.rule(id, self.shape)?.stamp.as_ref().is_some_and(|stamp| stamp.shared_when.is_false())
            }
            Shape::Tenant { shared: SharedRows::Read | SharedRows::Hide, layers: _, others: _ }
            | Shape::Shared
            | Shape::Public => true,
        })
    }

    /// Lets the rows that this statement inserts pass the tests for a parent that they would pass once stored.
    fn vouched(&self, predicate: Predicate<Slot>, inserted: &[Inserted]) -> Predicate<Slot> {
        let vouch = |Exists { join, filter }: &Exists<Slot>, rows: &Inserted| {
            (join.kind == Relation::Parent && join.table == rows.table && self.holds_of_new(filter)).then_some(())?;
            let name = |(own, its): &(ColumnId, ColumnId)| {
                Some((*own, rows.columns.iter().find(|(id, _)| id == its)?.1.clone()))
            };
            let is_free = Predicate::constant(!rows.may_skip).or(!Predicate::exists(join.clone(), Predicate::TRUE));
            Some(
                Predicate::Hole(Slot::Inserted {
                    rows: rows.rows.clone(),
                    on: join.on.iter().map(name).collect::<Option<_>>()?,
                })
                .and(is_free),
            )
        };
        match predicate {
            Predicate::And(parts) => Predicate::all(parts.into_iter().map(|part| self.vouched(part, inserted))),
            Predicate::Or(parts) => Predicate::any(parts.into_iter().map(|part| self.vouched(part, inserted))),
            Predicate::Not(inner) => !self.vouched(*inner, inserted),
            Predicate::Exists(exists) => Predicate::Exists(exists.clone())
                .or(Predicate::any(inserted.iter().filter_map(|rows| vouch(&exists, rows)))),
            leaf => leaf,
        }
    }

    /// Whether a test of ownership is sure to hold of a row that the scope has just created.
    fn holds_of_new(&self, test: &Predicate<Slot>) -> bool {
        match test {
            Predicate::And(parts) => parts.iter().all(|part| self.holds_of_new(part)),
            Predicate::Or(parts) => parts.iter().any(|part| self.holds_of_new(part)),
            Predicate::Hole(Slot::Tenant(hole)) => !hole.others,
            Predicate::Null(_) => self.shape == Shape::Shared,
            Predicate::Exists(exists) => exists.join.kind == Relation::Parent && self.holds_of_new(&exists.filter),
            _ => false,
        }
    }

    /// An expression for the refusal of the first check that a row fails, or NULL. The least is the first.
    pub fn first_failure(&self, checks: &[Check<Slot>], old: Row, new: Row) -> String {
        let labelled: Vec<_> =
            checks.iter().enumerate().map(|(position, check)| (self.label(position, &check.refusal), check)).collect();
        self.emit(|writer| _ = writer.first_failure(&labelled, old, new))
    }

    pub fn label(&self, position: usize, refusal: &Error) -> String {
        self.literal(&Value::Text(format!("{position:04}:{}:{}{END}", refusal.code(), refusal.detail()).into()))
    }

    /// A condition that is true if `failure` is NULL, and otherwise raises it.
    pub fn raising(&self, failure: &str) -> String {
        self.emit(|writer| _ = writer.raising(|writer| writer.sql(failure)))
    }

    pub fn literal(&self, value: &Value) -> String {
        emit::literal(self.dialect, value)
    }

    /// PostgreSQL's name for a column's type, without the bounds that a cast would cut a value to.
    pub fn type_of(&self, column: &Column) -> String {
        match (column.ty, &column.bounds) {
            (_, Bounds::Padded(_)) => "bpchar",
            (Type::Text, _) if !column.loose => "text",
            (Type::Integer, Bounds::Bits(16)) => "int2",
            (Type::Integer, Bounds::Bits(_)) => "int4",
            (Type::Integer, _) => "int8",
            (Type::Decimal, _) => "numeric",
            (Type::Time, _) => "time",
            (Type::Timestamp, _)
                if column.declared.to_ascii_lowercase().contains("with time")
                    || column.declared.to_ascii_lowercase().contains("tz") =>
            {
                "timestamptz"
            }
            (Type::Timestamp, _) => "timestamp",
            _ => &column.declared,
        }
        .into()
    }

    /// The value that a column would store for `value`, which is a plain name. A check must see that, not the original.
    pub fn as_stored(&self, column: &Column, value: &str) -> String {
        match column.ty {
            Type::Integer if self.is_postgres() => format!("CAST({value} AS {})", self.type_of(column)),
            _ if self.is_postgres() => format!("CAST({value} AS {})", column.declared),
            Type::Text => {
                format!("CASE WHEN typeof({value}) IN ('integer', 'real') THEN CAST({value} AS TEXT) ELSE {value} END")
            }
            Type::Bytes => value.into(),
            Type::Other if column.declared.is_empty() => value.into(),
            // The comparison turns text into a number only if all of it is one, as storing it would.
            _ => format!(
                "CASE WHEN typeof({value}) = 'text' AND CAST({value} AS NUMERIC) = {value} THEN CAST({value} AS NUMERIC) ELSE {value} END"
            ),
        }
    }

    /// What `DEFAULT` stands for, where the keyword itself cannot.
    pub fn default_of(&self, table: TableId, column: &Column) -> Result<String> {
        let default = match &column.fill {
            Fill::Constant(value) => self.literal(value),
            Fill::Sequence | Fill::Now | Fill::RandomUuid | Fill::Unknown if !column.default.is_empty() => {
                column.default.to_string()
            }
            Fill::Sequence if self.is_postgres() => {
                let [table, column] =
                    [self.full_name(table).into(), column.name.clone()].map(|name| self.literal(&Value::Text(name)));
                format!("pg_catalog.nextval(pg_catalog.pg_get_serial_sequence({table}, {column}))")
            }
            Fill::Now if self.is_postgres() => "CURRENT_TIMESTAMP".into(),
            Fill::RandomUuid if self.is_postgres() => "pg_catalog.gen_random_uuid()".into(),
            Fill::Sequence | Fill::Now | Fill::RandomUuid | Fill::Unknown | Fill::Computed => {
                let name = names::quote(&column.name, self.dialect);
                return Err(refuse(
                    format_args!("leaving {name} to its default here"),
                    "give it a value, so that the wall can check the row",
                ));
            }
        };
        Ok(if self.is_postgres() { format!("CAST({default} AS {})", self.type_of(column)) } else { default })
    }
}
