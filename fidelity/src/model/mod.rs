//! The contract, written a second time. Nothing here imports the wall, so that one mistake cannot be made in both.
//!
//! The [`Model`] takes the promise literally. It copies the rows that a scope sees, runs the request on that copy
//! with no wall, and then asks whether any rule for writes forbids what the request did there.

mod reach;
mod refusals;
mod rules;
mod sight;

use std::collections::BTreeSet;
use std::sync::Arc;

use refusals::Refusals;
pub use rules::{Kind, Rules, Tenancy};
pub use sight::{Owner, Sight, Viewer};
use tenantwall_matcher::operation::Check;
use tenantwall_matcher::plan::{Event, Guard, Stamp};
use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::{Enforcement, TableId, Type};
use tenantwall_matcher::{Code, Json, Plan, Predicate, Reply, Request, Result, Schema, Value};

use crate::reference::{Reference, Statement, dangling};
use crate::{Row, Tables};

/// A database that answers requests as the contract says.
#[derive(Clone, Debug)]
pub struct Model {
    schema: Arc<Schema>,
    rules: Arc<Rules>,
    tables: Arc<Tables>,
    /// The rows when the open transaction began.
    savepoint: Option<Arc<Tables>>,
    failed: bool,
}

/// What the contract expects of one request.
#[derive(Clone, Debug)]
pub struct Expected {
    /// The reply, or the code of each refusal that applies. A driver may give any one of them.
    pub reply: Result<Reply, BTreeSet<Code>>,
    /// The rows before it, sorted.
    pub before: Arc<Tables>,
    /// The rows after it, sorted.
    pub after: Arc<Tables>,
    /// It came inside a transaction.
    pub in_transaction: bool,
    /// It met a hidden row in a way that the contract lets show: one holds its key, or refers to a row that it changes.
    pub shows_through: bool,
}

/// Why a request has no reply.
pub(crate) enum Stop {
    Refused(BTreeSet<Code>),
    /// The contract leaves its outcome to the engine.
    Unsettled,
}

impl From<Code> for Stop {
    fn from(code: Code) -> Self {
        Self::Refused([code].into())
    }
}

impl From<tenantwall_matcher::Error> for Stop {
    fn from(error: tenantwall_matcher::Error) -> Self {
        if error.code() == Code::UnsupportedSql { Self::Unsettled } else { error.code().into() }
    }
}

impl Model {
    /// An empty database with the tables of a script, under a policy.
    pub fn new(ddl: &str, policy: &str) -> Result<Self> {
        let schema = Arc::new(Schema::from_ddl(ddl)?);
        let (rules, tables) = (Arc::new(Rules::read(policy, &schema)?), vec![Vec::new(); schema.tables().len()]);
        Ok(Self { schema, rules, tables: tables.into(), savepoint: None, failed: false })
    }

    /// Its schema.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Its policy.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Its rows.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Its rows, as one scope looks at them.
    pub fn sight<'a>(&'a self, viewer: &'a Viewer) -> Sight<'a> {
        Sight { rules: &self.rules, viewer, tables: &self.tables }
    }

    /// Whether a transaction is open.
    pub fn in_transaction(&self) -> bool {
        self.savepoint.is_some()
    }

    /// Whether a request has failed in the open transaction.
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Plays one line of `tenantwall run`.
    ///
    /// `None`, with nothing changed, if drivers may differ on it: it leaves a value for the database to generate, or
    /// its outcome hangs on the order in which an engine follows foreign keys.
    pub fn answer(&mut self, request: &Json) -> Option<Expected> {
        let (before, in_transaction, mut shows_through) = (self.tables.clone(), self.in_transaction(), false);
        let outcome = match request.get("op").and_then(Json::as_str) {
            Some("rollback") => self.end(false),
            _ if self.failed => Err(Code::TransactionFailed.into()),
            Some("commit") => self.end(true),
            Some("begin") if in_transaction => Err(Code::InvalidRequest.into()),
            Some("begin") => {
                self.savepoint = Some(before.clone());
                Ok(Reply::Done)
            }
            _ => self.request(request.clone(), &mut shows_through),
        };
        let reply = match outcome {
            Ok(reply) => Ok(reply),
            Err(Stop::Refused(codes)) => Err(codes),
            Err(Stop::Unsettled) => return None,
        };
        self.failed = reply.is_err() && self.in_transaction();
        Some(Expected { reply, before, after: self.tables.clone(), in_transaction, shows_through })
    }

    fn end(&mut self, commits: bool) -> Result<Reply, Stop> {
        let savepoint = self.savepoint.take().ok_or(Code::InvalidRequest)?;
        let is_broken = commits && self.is_broken(&self.tables);
        if !commits || is_broken {
            self.tables = savepoint;
        }
        if is_broken { Err(Code::ForeignKeyViolation.into()) } else { Ok(Reply::Done) }
    }

    fn is_broken(&self, tables: &Tables) -> bool {
        !dangling(&self.schema, tables, Enforcement::Deferred).is_empty()
    }

    fn request(&mut self, mut request: Json, shows_through: &mut bool) -> Result<Reply, Stop> {
        let viewer = request.take("scope").as_ref().and_then(Viewer::read).ok_or(Code::NoScope)?;
        let request = Request::from_json(request)?;
        let table = self.schema.id(&request.table)?;
        match (self.rules.kind(table), &viewer) {
            (_, Viewer::System) | (Some(Kind::Global | Kind::Open), _) => {}
            (None, _) => return Err(Code::UnknownTable.into()),
            (_, Viewer::Public) => return Err(Code::NoScope.into()),
            _ => {}
        }
        let plan = Plan::bind(&self.schema, table, &request.op, &Stamping { model: self, viewer: &viewer, table })?;
        let (visible, hidden) = self.sight(&viewer).split();
        let mut copy = Reference::recording(self.schema.clone(), visible);
        let reply = plan.run(&self.schema, &mut copy)?;
        if !plan.writes() {
            return Ok(reply);
        }

        let (statements, mut codes) = (copy.record.unwrap_or_default(), BTreeSet::new());
        for statement in &statements {
            codes.extend(self.refusals(&viewer, statement, &hidden, statements.len() == 1, shows_through)?);
        }
        let mut after = joined(&copy.tables, &hidden);
        if codes.is_empty() && !self.in_transaction() && self.is_broken(&after) {
            codes.insert(Code::ForeignKeyViolation);
        }
        if !codes.is_empty() {
            return Err(Stop::Refused(codes));
        }
        after.iter_mut().for_each(|rows| crate::sort(rows));
        self.tables = after.into();
        Ok(reply)
    }

    /// The codes with which one statement may be refused. If there are any, it must be.
    pub(crate) fn refusals(
        &self,
        viewer: &Viewer,
        statement: &Statement,
        hidden: &Tables,
        is_alone: bool,
        shows_through: &mut bool,
    ) -> Result<BTreeSet<Code>, Stop> {
        let (schema, table) = (&*self.schema, statement.table);
        let (before, after) = (joined(&statement.before, hidden), joined(&statement.after, hidden));
        let [before, after] = [&before, &after].map(|tables| Sight { tables, ..self.sight(viewer) });
        let reached = reach::reach(schema, before.tables, statement);
        // The wall looks afresh for each run of rows, and an earlier run may have hidden or uncovered some.
        let has_shifted = !is_alone && before.split().1 != *hidden;
        if has_shifted || reach::is_up_to_the_engine(schema, statement, &reached) {
            return Err(Stop::Unsettled);
        }
        let mut wall =
            Refusals { schema, table, before, after, codes: BTreeSet::new(), come_first: false, is_dangling: false };
        if *viewer != Viewer::System {
            statement.edits.iter().for_each(|edit| wall.edit(edit));
            reached.iter().for_each(|reached| wall.reached(reached));
        }
        let written = statement.edits.iter().filter_map(|edit| Some((table, edit.new.as_ref()?)));
        let kept =
            statement.after.iter().enumerate().flat_map(|(table, rows)| rows.iter().map(move |row| (table, row)));
        let is_held = written.chain(kept).any(|(table, row)| self.collides(table, row, &hidden[table]));
        *shows_through |= is_held || reached.iter().any(|reached| !before.sees(reached.table, reached.row));
        if wall.is_dangling && !wall.codes.is_empty() {
            wall.codes.insert(Code::ForeignKeyViolation);
        }
        if !(wall.come_first && is_alone) {
            wall.codes.extend(
                statement.faults.iter().map(|fault| fault.code()).chain(is_held.then_some(Code::UniqueViolation)),
            );
        }
        Ok(wall.codes)
    }

    fn collides(&self, table: TableId, row: &Row, others: &[Row]) -> bool {
        let mut keys = self.schema[table].unique_keys.iter().filter(|_| !others.is_empty());
        keys.any(|key| key.of(row).is_some_and(|held| others.iter().any(|other| key.of(other).as_ref() == Some(&held))))
    }
}

pub(crate) fn joined(visible: &Tables, hidden: &Tables) -> Tables {
    visible.iter().zip(hidden).map(|(visible, hidden)| [&visible[..], hidden].concat()).collect()
}

/// Fills in the tenant of new rows. It hides nothing and checks nothing else.
struct Stamping<'a> {
    model: &'a Model,
    viewer: &'a Viewer,
    table: TableId,
}

impl Guard for Stamping<'_> {
    fn visible(&self) -> Result<Predicate> {
        Ok(Predicate::TRUE)
    }

    fn checks(&self, _: Event<'_>) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }

    fn stamp(&self) -> Result<Option<Stamp<'_>>> {
        let Some(Tenancy { column, shared_when }) = self.model.rules.tenancy(self.table) else { return Ok(None) };
        let cell = &self.model.schema[self.table][*column];
        let tenant = match self.viewer {
            Viewer::Tenant { id, .. } if cell.ty == Type::Integer => cell.store(&Json::number(id))?,
            Viewer::Tenant { id, .. } => cell.store(&id.as_str().into())?,
            Viewer::Shared | Viewer::Public => Value::Null,
            Viewer::System => return Ok(None),
        };
        let value = move |row: &[Value]| {
            if !row[*column].is_null() && row[*column] != tenant {
                return Err(Code::TenantMismatch.error("the row names another tenant"));
            }
            Ok(if matches(shared_when, row) { Value::Null } else { tenant.clone() })
        };
        Ok(Some(Stamp { column: *column, value: Box::new(value) }))
    }
}
