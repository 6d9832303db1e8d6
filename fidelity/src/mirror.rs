//! A driver that runs everything on two others.

use std::fmt::Debug;
use std::sync::Arc;

use tenantwall_matcher::operation::{Check, Conflict, Delete, Group, Insert, Rows, Select, Update};
use tenantwall_matcher::predicate::{Exists, Join};
use tenantwall_matcher::schema::{Fill, TableId, UniqueKey};
use tenantwall_matcher::{Code, Cursor, Driver, Predicate, Result, Schema, Value};

use crate::Row;

/// Runs every request on two drivers, and panics at the first difference. The answers are the first driver's.
///
/// Put it where a test suite makes its double, and each of its tests also checks that double against a real database.
///
/// ```
/// use tenantwall::{Memory, Scope, Sqlite, Walled};
/// use tenantwall_fidelity::Mirror;
///
/// let driver = Mirror::new(Memory::default(), Sqlite::open(":memory:")?);
/// let mut db = Walled::migrating(driver, &"tenant_column = 'org'\n[tables]\ntasks = 'isolated'".parse()?)?;
/// db.system("migrate").migrate("CREATE TABLE tasks (id INTEGER PRIMARY KEY, org TEXT, title TEXT)")?;
///
/// let mut acme = db.scope(Scope::tenant("acme")?);
/// acme.insert("tasks", &serde_json::json!({"title": "Ship"}))?;
/// assert_eq!(acme.count("tasks")?, 1);
/// # Ok::<(), tenantwall::Error>(())
/// ```
///
/// Where drivers may differ, it does not object. The second driver is given the ids, times and UUIDs that the first
/// generates, so it must let those columns be written. Ties on a text key go by code point on both. Float sums may
/// differ in the ninth digit, and a write that breaks a constraint may be refused for different ones.
#[derive(Debug)]
pub struct Mirror<A, B> {
    first: A,
    second: B,
    /// The second driver's schema, which numbers the tables and keys in its own way.
    theirs: Arc<Schema>,
}

const VIOLATIONS: [Code; 4] =
    [Code::UniqueViolation, Code::ForeignKeyViolation, Code::NotNullViolation, Code::CheckViolation];

impl<A: Driver, B: Driver> Mirror<A, B> {
    /// Joins two drivers that hold the same tables and rows.
    pub fn new(first: A, second: B) -> Self {
        Self { first, second, theirs: Arc::default() }
    }

    fn both(&mut self, what: &str, call: impl Fn(&mut dyn Driver) -> Result<()>) -> Result<()> {
        agreed(&what, call(&mut self.first), call(&mut self.second), PartialEq::eq)
    }

    /// Two writes can change equally many rows, and not the same ones.
    fn same_rows(&mut self, schema: &Schema, table: TableId) -> Result<()> {
        let columns = (0..schema[table].columns.len()).collect();
        let ours =
            Select { table, filter: Predicate::TRUE, columns, order: Default::default(), offset: 0, limit: None };
        let theirs = Select { table: Renumber(schema, &self.theirs).table(table), ..ours.clone() };
        let [first, second] = [self.first.select(schema, &ours), self.second.select(&self.theirs, &theirs)]
            .map(|rows| rows.and_then(drain).map(sorted));
        agreed(&format_args!("the rows of `{}`", schema[table].name), first, second, PartialEq::eq).map(drop)
    }
}

impl<A: Driver, B: Driver> Driver for Mirror<A, B> {
    fn schema(&mut self) -> Result<Arc<Schema>> {
        self.theirs = self.second.schema()?;
        self.first.schema()
    }

    fn execute_script(&mut self, script: &str) -> Result<()> {
        // Each engine has its own code for a script that it cannot run.
        let (first, second) = (self.first.execute_script(script), self.second.execute_script(script));
        if first.is_ok() != second.is_ok() { drift(&script, &first, &second) } else { first }
    }

    fn select(&mut self, schema: &Schema, select: &Select) -> Result<Box<dyn Cursor + '_>> {
        let (to, mut select) = (Renumber(schema, &self.theirs), select.clone());
        select.order.iter_mut().for_each(|sort| sort.by_key = false);
        let theirs = Select { table: to.table(select.table), filter: to.predicate(&select.filter), ..select.clone() };
        let (first, second) = (self.first.select(schema, &select), self.second.select(to.1, &theirs));
        let rows = agreed(
            &(&schema[select.table].name, &select),
            first.and_then(drain),
            second.and_then(drain),
            PartialEq::eq,
        )?;
        Ok(Box::new(rows.into_iter()))
    }

    fn group(&mut self, schema: &Schema, group: &Group) -> Result<Vec<Row>> {
        let to = Renumber(schema, &self.theirs);
        let theirs = Group { table: to.table(group.table), filter: to.predicate(&group.filter), ..group.clone() };
        let [first, second] =
            [self.first.group(schema, group), self.second.group(to.1, &theirs)].map(|rows| rows.map(sorted));
        let is_close =
            |(position, (a, b)): (usize, (&Value, &Value))| match (a, b, position.checked_sub(group.keys.len())) {
                (Value::Float(a), Value::Float(b), Some(measure)) if is_sum(group, measure) => {
                    (a - b).abs() <= 1e-9 * a.abs().max(b.abs()).max(1.0)
                }
                _ => a.compare(b).is_eq(),
            };
        let is_same = |a: &Vec<Row>, b: &Vec<Row>| {
            a.len() == b.len()
                && a.iter().zip(b).all(|(a, b)| a.len() == b.len() && a.iter().zip(b).enumerate().all(is_close))
        };
        agreed(&(&schema[group.table].name, group), first, second, is_same)
    }

    fn insert(&mut self, schema: &Schema, insert: &Insert) -> Result<Vec<Value>> {
        let (to, table) = (Renumber(schema, &self.theirs), &schema[insert.table]);
        let first = self.first.insert(schema, &Insert { returning: true, ..insert.clone() });
        let mut theirs = Insert {
            table: to.table(insert.table),
            checks: to.checks(&insert.checks),
            conflict: insert.conflict.as_ref().map(|conflict| to.conflict(insert.table, conflict)),
            returning: true,
            ..insert.clone()
        };
        if let Ok(stored) = &first {
            let width = table.columns.len();
            let is_generated = |column: &usize| {
                !insert.columns.contains(column) && !matches!(table[*column].fill, Fill::Constant(_) | Fill::Computed)
            };
            let cells = insert.rows.iter().flatten().zip(stored).enumerate();
            let cells =
                cells.map(|(at, (given, stored))| if is_generated(&(at % width)) { stored } else { given }.clone());
            theirs.rows = Rows::new(cells.collect::<Vec<_>>(), width);
            theirs.columns.extend((0..width).filter(is_generated));
            theirs.columns.sort_unstable();
        }
        let stored = agreed(&(&table.name, insert), first, self.second.insert(to.1, &theirs), PartialEq::eq)?;
        Ok(if insert.returning { stored } else { Vec::new() })
    }

    fn update(&mut self, schema: &Schema, update: &Update) -> Result<u64> {
        let to = Renumber(schema, &self.theirs);
        let (table, filter, checks) = (to.table(update.table), to.predicate(&update.filter), to.checks(&update.checks));
        let (first, second) = (
            self.first.update(schema, update),
            self.second.update(to.1, &Update { table, filter, checks, set: update.set.clone() }),
        );
        let affected = agreed(&(&schema[update.table].name, update), first, second, PartialEq::eq)?;
        self.same_rows(schema, update.table).map(|()| affected)
    }

    fn delete(&mut self, schema: &Schema, delete: &Delete) -> Result<u64> {
        let to = Renumber(schema, &self.theirs);
        let theirs = Delete {
            table: to.table(delete.table),
            filter: to.predicate(&delete.filter),
            checks: to.checks(&delete.checks),
        };
        let (first, second) = (self.first.delete(schema, delete), self.second.delete(to.1, &theirs));
        let affected = agreed(&(&schema[delete.table].name, delete), first, second, PartialEq::eq)?;
        self.same_rows(schema, delete.table).map(|()| affected)
    }

    fn begin(&mut self) -> Result<()> {
        self.both("begin", |driver| driver.begin())
    }

    fn commit(&mut self) -> Result<()> {
        self.both("commit", |driver| driver.commit())
    }

    fn rollback(&mut self) -> Result<()> {
        self.both("rollback", |driver| driver.rollback())
    }

    fn depth(&self) -> usize {
        self.first.depth()
    }
}

fn is_sum(group: &Group, measure: usize) -> bool {
    matches!(group.measures.get(measure), Some(tenantwall_matcher::operation::Measure::Sum(_)))
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    crate::sort(&mut rows);
    rows
}

fn drain(mut cursor: Box<dyn Cursor + '_>) -> Result<Vec<Row>> {
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    while cursor.next(&mut row)? {
        rows.push(std::mem::take(&mut row));
    }
    Ok(rows)
}

fn agreed<T: Debug>(
    what: &dyn Debug,
    first: Result<T>,
    second: Result<T>,
    is_same: impl Fn(&T, &T) -> bool,
) -> Result<T> {
    match (&first, &second) {
        (Ok(a), Ok(b)) if is_same(a, b) => first,
        (Err(a), Err(b)) if a.code() == b.code() || [a, b].iter().all(|error| VIOLATIONS.contains(&error.code())) => {
            first
        }
        _ => drift(what, &first, &second),
    }
}

#[expect(clippy::panic, reason = "the code under test could catch an error, and the difference would go unseen")]
fn drift(what: &dyn Debug, first: &dyn Debug, second: &dyn Debug) -> ! {
    panic!("the mirrored drivers differ\n  first:  {first:?}\n  second: {second:?}\n  on {what:?}")
}

/// From the ids of one schema to those of another.
#[derive(Clone, Copy)]
struct Renumber<'a>(&'a Schema, &'a Schema);

impl Renumber<'_> {
    fn table(self, id: TableId) -> TableId {
        let (ours, theirs) = (&self.0[id], self.1.find(&self.0[id].name));
        let columns = |table: &tenantwall_matcher::schema::Table| -> Vec<_> {
            table.columns.iter().map(|column| (column.name.clone(), column.ty)).collect()
        };
        match (theirs, Some(columns(ours)), theirs.map(|id| columns(&self.1[id]))) {
            (Some(id), first, second) if first == second => id,
            (_, first, second) => drift(&format_args!("the columns of `{}`", ours.name), &first, &second),
        }
    }

    fn join(self, join: &Join) -> Join {
        Join { table: self.table(join.table), ..join.clone() }
    }

    fn predicate(self, predicate: &Predicate) -> Predicate {
        let each = |parts: &[Predicate]| parts.iter().map(|part| self.predicate(part)).collect();
        match predicate {
            Predicate::And(parts) => Predicate::And(each(parts)),
            Predicate::Or(parts) => Predicate::Or(each(parts)),
            Predicate::Not(inner) => Predicate::Not(self.predicate(inner).into()),
            Predicate::Exists(exists) => Predicate::Exists(
                Exists { join: self.join(&exists.join), filter: self.predicate(&exists.filter) }.into(),
            ),
            leaf => leaf.clone(),
        }
    }

    fn checks(self, checks: &[Check]) -> Vec<Check> {
        let mut checks = checks.to_vec();
        for check in &mut checks {
            (check.old, check.new) = (self.predicate(&check.old), self.predicate(&check.new));
            for hop in check.walk.iter_mut().flat_map(|walk| &mut walk.hops) {
                (hop.join, hop.forbidden) = (self.join(&hop.join), self.predicate(&hop.forbidden));
            }
        }
        checks
    }

    fn conflict(self, table: TableId, conflict: &Conflict) -> Conflict {
        let (ours, theirs) = (&self.0[table].unique_keys[conflict.key], &self.1[self.table(table)].unique_keys);
        let is_same = |key: &UniqueKey| {
            (&key.parts, key.nulls_equal, &key.covers) == (&ours.parts, ours.nulls_equal, &ours.covers)
        };
        let key = theirs.iter().position(is_same).unwrap_or_else(|| drift(&"an upsert's key", ours, theirs));
        Conflict {
            key,
            reach: self.predicate(&conflict.reach),
            checks: self.checks(&conflict.checks),
            set: conflict.set.clone(),
        }
    }
}
