//! The functions that give SQLite what it lacks: typed times, exact sums, and lists as parameters.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{Assign, ToSql};

use super::codec::{Encoded, convert, decode};
use crate::matcher::Value;
use crate::matcher::operation::{Accumulator, Measure, Rows};
use crate::matcher::schema::{ColumnId, Type};
use crate::rewrite::{Dialect, TenantParam, TenantValue};
use crate::{Granularity, Scope};

type List = (Rows, ColumnId);

/// What the running statement reads through functions.
#[derive(Clone, Default)]
pub(super) struct Lists(Arc<Mutex<Lent>>);

#[derive(Default)]
struct Lent {
    /// For `tenantwall_cell(list, position)`.
    lists: Vec<List>,
    /// For `tenantwall_tenant(which)`.
    scope: Option<Scope>,
}

/// Takes the lists back when the statement is done.
pub(super) struct Loan<'a>(&'a Lists);

impl Lists {
    pub fn lend(&self, lists: Vec<List>) -> Loan<'_> {
        self.lock().lists = lists;
        Loan(self)
    }

    pub fn set_scope(&self, scope: Option<Scope>) {
        self.lock().scope = scope;
    }

    fn lock(&self) -> MutexGuard<'_, Lent> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.lock().lists.clear();
    }
}

pub(super) fn register(connection: &Connection) -> rusqlite::Result<Lists> {
    let direct = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    let pure = direct | FunctionFlags::SQLITE_DETERMINISTIC;
    // Each gives a value in the one spelling that sorts as it should, or NULL if it is not of the type.
    for ty in [Type::Date, Type::Time, Type::Timestamp, Type::Uuid] {
        let respell = move |call: &mut Context| Ok(Encoded(convert(ty, call.get_raw(0)).unwrap_or_default()));
        connection.create_scalar_function(format!("tenantwall_{}", ty.name()).as_str(), 1, pure, respell)?;
    }
    connection.create_scalar_function("tenantwall_microseconds", 1, pure, |call| {
        Ok(decode(Type::Timestamp, call.get_raw(0)).microseconds())
    })?;
    connection.create_scalar_function("tenantwall_period", 2, pure, |call| {
        let period = Granularity::ALL.get(usize::from(call.get::<u8>(1)?));
        Ok(Encoded(period.map_or_default(|period| period.first_day(&decode(Type::Date, call.get_raw(0))))))
    })?;
    connection.create_aggregate_function("tenantwall_sum", 1, pure, ExactSum)?;

    let lists = Lists::default();
    let lent = lists.clone();
    connection.create_scalar_function("tenantwall_cell", 2, direct, move |call| {
        let (list, position) = (call.get::<u32>(0)? as usize, call.get::<u32>(1)? as usize);
        Ok(Encoded(
            lent.lock()
                .lists
                .get(list)
                .and_then(|(rows, column)| rows.cell(position, *column))
                .cloned()
                .unwrap_or_default(),
        ))
    })?;
    // The scope stays the same while any statement runs, so SQLite may call this once a run, and use it for an index.
    let lent = lists.clone();
    connection.create_scalar_function("tenantwall_tenant", 1, pure, move |call| {
        // To consult its statistics, the planner calls this with the argument in the tenant column's own type.
        let code = call.get::<u8>(0).or_else(|error| call.get::<String>(0)?.parse().map_err(|_| error))?;
        let which = TenantParam::from_code(code.into());
        match lent.lock().scope.as_ref().map(|scope| which.of(scope, Dialect::Sqlite)) {
            Some(Ok(TenantValue::One(tenant))) => Ok(Encoded(tenant)),
            _ => Err(rusqlite::Error::UserFunctionError("the statement has no tenant".into())),
        }
    })?;
    connection.create_scalar_function("tenantwall_uuid_bytes", 1, pure, |call| {
        Ok(if let Some(Value::Uuid(uuid)) = convert(Type::Uuid, call.get_raw(0)) {
            Some(uuid.into_bytes())
        } else {
            None
        })
    })?;
    Ok(lists)
}

struct ExactSum;

/// A sum, as text if no integer holds it.
struct Total(Value);

impl ToSql for Total {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        match &self.0 {
            Value::Decimal(decimal) => to.assign_transient_text(decimal.to_string()),
            other => Encoded(other).to_sql(to),
        }
    }
}

impl Aggregate<Accumulator, Total> for ExactSum {
    fn init(&self, _: &mut Context) -> rusqlite::Result<Accumulator> {
        Ok(Accumulator::new(Measure::Sum(0)))
    }

    fn step(&self, call: &mut Context, sum: &mut Accumulator) -> rusqlite::Result<()> {
        let stored = call.get_raw(0);
        let value = stored.as_i64().map_or_else(|_| decode(Type::Decimal, stored), Value::Integer);
        sum.add(value).map_err(|error| rusqlite::Error::UserFunctionError(error.detail().cause().into()))
    }

    fn finalize(&self, _: &mut Context, sum: Option<Accumulator>) -> rusqlite::Result<Total> {
        Ok(Total(sum.map_or_default(Accumulator::finish)))
    }
}
