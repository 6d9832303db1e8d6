//! A request bound to a schema. Binding is pure; running is the only step that touches a driver.

mod groups;
mod read;
mod rows;
mod upsert;

pub use groups::Groups;
pub use read::select;
pub use rows::NewRows;
pub use upsert::arbiter;

use crate::operation::{Check, Delete, Group, Insert, Measure, Select, Update};
use crate::reference::matches;
use crate::request::Op;
use crate::schema::{ColumnId, Table, TableId};
use crate::{Code, Driver, Filter, Json, Predicate, Records, Reply, Result, Schema, Value, atomically};

/// What narrows and checks the requests on one table. The matcher applies it without knowing why.
pub trait Guard {
    /// The rows that a request may reach.
    fn visible(&self) -> Result<Predicate>;

    /// The checks on a write.
    fn checks(&self, event: Event<'_>) -> Result<Vec<Check>>;

    /// How to fill in a column of each new row, if there is one to fill in.
    fn stamp(&self) -> Result<Option<Stamp<'_>>>;
}

/// Fills in one column of each new row. An upsert's key may leave that column out.
pub struct Stamp<'a> {
    /// The column.
    pub column: ColumnId,
    /// Its value for a row, whose cell there holds what the request gave, or else NULL.
    #[expect(clippy::type_complexity, reason = "a name for it would say less")]
    pub value: Box<dyn Fn(&[Value]) -> Result<Value> + 'a>,
}

/// What a write does to a row.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// Creates it.
    Insert,
    /// Assigns these columns.
    Update(&'a [ColumnId]),
    /// Deletes it.
    Delete,
}

/// The guard that allows everything.
#[derive(Clone, Copy, Debug)]
pub struct Unguarded;

impl Guard for Unguarded {
    fn visible(&self) -> Result<Predicate> {
        Ok(Predicate::TRUE)
    }

    fn checks(&self, _: Event<'_>) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }

    fn stamp(&self) -> Result<Option<Stamp<'_>>> {
        Ok(None)
    }
}

/// The operations that answer a request.
#[derive(Clone, Debug)]
pub enum Plan {
    /// A `find`.
    Find(Select),
    /// A `findOne`.
    FindOne(Select),
    /// A `count`.
    Count(Group),
    /// A `distinct`.
    Distinct(Group),
    /// An `aggregate`.
    Aggregate(Box<Groups>),
    /// An `insert` or an `upsert`, as runs of rows that give the same columns.
    Insert(Vec<Insert>),
    /// An `update`.
    Update(Update),
    /// A `delete`.
    Delete(Delete),
}

impl Plan {
    /// Binds what a request does to its table, under a guard.
    pub fn bind(schema: &Schema, id: TableId, op: &Op, guard: &(impl Guard + ?Sized)) -> Result<Self> {
        let table = &schema[id];
        let narrow = |filter: &Filter| narrowed(table, filter, guard);
        let group = |filter, keys, measures| Ok(Group { table: id, filter: narrow(filter)?, keys, measures });
        Ok(match op {
            Op::Find(query) => Self::Find(select(schema, id, query, guard)?),
            Op::FindOne(query) => Self::FindOne(Select { limit: Some(1), ..select(schema, id, query, guard)? }),
            Op::Count(filter) => Self::Count(group(filter, Vec::new(), vec![Measure::Rows])?),
            Op::Distinct(field, filter) => {
                Self::Distinct(group(filter, vec![(read::comparable(table, field)?, None)], Vec::new())?)
            }
            Op::Aggregate(aggregate) => Self::Aggregate(Box::new(Groups::bind(
                table,
                group(&aggregate.filter, Vec::new(), Vec::new())?,
                aggregate,
            )?)),
            Op::Insert(rows) => Self::Insert(NewRows::bind(schema, id, rows.iter().map(Ok))?.insert(guard, true)?),
            Op::Upsert(rows, key) => {
                Self::Insert(NewRows::bind(schema, id, rows.iter().map(Ok))?.upsert(key, guard, true)?)
            }
            Op::Update(filter, set) => Self::Update(update(table, id, narrow(filter)?, set, guard)?),
            Op::Delete(filter) => {
                Self::Delete(Delete { table: id, filter: narrow(filter)?, checks: guard.checks(Event::Delete)? })
            }
        })
    }

    /// Whether it changes rows.
    pub fn writes(&self) -> bool {
        matches!(self, Self::Insert(_) | Self::Update(_) | Self::Delete(_))
    }

    /// Runs the operations as one request, and makes the reply.
    pub fn run<D: Driver + ?Sized>(&self, schema: &Schema, driver: &mut D) -> Result<Reply> {
        Ok(match self {
            Self::Find(select) => Reply::Rows(read::records(schema, select, driver)?),
            Self::FindOne(select) => Reply::Row(read::records(schema, select, driver)?),
            Self::Count(group) => {
                let count = driver.group(schema, group)?.iter().flatten().find_map(Value::to_integer);
                Reply::Count(count.unwrap_or(0).unsigned_abs())
            }
            Self::Distinct(group) => {
                let mut values: Vec<_> = driver.group(schema, group)?.into_iter().flatten().collect();
                values.sort_unstable_by(Value::compare);
                Reply::Values(values)
            }
            Self::Aggregate(groups) => Reply::Rows(groups.finish(driver.group(schema, &groups.group)?)?),
            Self::Insert(runs) => insert(schema, runs, driver)?,
            Self::Update(update) => Reply::Affected(driver.update(schema, update)?),
            Self::Delete(delete) => Reply::Affected(driver.delete(schema, delete)?),
        })
    }
}

#[inline]
fn narrowed(table: &Table, filter: &Filter, guard: &(impl Guard + ?Sized)) -> Result<Predicate> {
    Ok(guard.visible()?.and(filter.bind(table)?))
}

fn update(table: &Table, id: TableId, filter: Predicate, set: &Json, guard: &(impl Guard + ?Sized)) -> Result<Update> {
    let (mut row, mut given) = (vec![Value::Null; table.columns.len()], vec![false; table.columns.len()]);
    rows::bind_row(table, set, &mut row, &mut given).map_err(|error| error.at("set"))?;
    let columns: Vec<_> = (0..given.len()).filter(|column| given[*column]).collect();
    if columns.is_empty() {
        return Err(Code::InvalidRequest.error("set: an update must assign at least one column"));
    }
    columns.iter().try_for_each(|column| rows::writable(&table[*column]))?;
    let mut checks = guard.checks(Event::Update(&columns))?;
    // Where the assigned values settle a check, the database need not hear of it.
    for check in &mut checks {
        if is_local(&check.new) && check.new.columns().iter().all(|column| given[*column]) {
            check.new = Predicate::constant(matches(&check.new, &row));
        }
    }
    checks.retain(|check| !check.is_idle());
    let set = columns.into_iter().map(|column| (column, std::mem::take(&mut row[column]))).collect();
    Ok(Update { table: id, filter, set, checks })
}

/// Whether a predicate looks at nothing but the row.
fn is_local(predicate: &Predicate) -> bool {
    !predicate.joins(&|_| true)
}

fn insert<D: Driver + ?Sized>(schema: &Schema, runs: &[Insert], driver: &mut D) -> Result<Reply> {
    let cells = match runs {
        [] => return Ok(Reply::Stored(Records::default())),
        [run] => driver.insert(schema, run)?,
        _ => atomically(driver, |driver| {
            runs.iter().try_fold(Vec::new(), |mut cells, run| {
                cells.append(&mut driver.insert(schema, run)?);
                Ok(cells)
            })
        })?,
    };
    if !runs[0].returning {
        return Ok(Reply::Affected(runs.iter().map(|run| run.rows.len() as u64).sum()));
    }
    let columns = schema[runs[0].table].columns.iter().map(|column| column.name.clone()).collect();
    Ok(Reply::Stored(Records { columns, cells }))
}
