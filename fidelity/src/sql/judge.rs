//! The two oracles, for SQL.
//!
//! One database holds three sets of rows in turn: all of them, the same with other hidden rows, and only the visible
//! ones. The statements run behind the wall on the first two, and with no wall on the third. Writes are rolled back.

use std::collections::BTreeSet;

use tenantwall_matcher::ddl::Dialect;
use tenantwall_matcher::schema::TableId;
use tenantwall_matcher::{Code, Json, Reply, Result, Value};

use super::{Case, Drawn, Tally, request};
use crate::model::{Viewer, joined};
use crate::oracle::non_interference::altered;
use crate::oracle::{Difference, Step, differing_rows, show};
use crate::reference::{Edit, Statement, refers};
use crate::story::system_scope;
use crate::trace::Session;
use crate::world::names;
use crate::{Model, Oracle, Row, Store, Tables};

/// An oracle's objection to the statement at a position.
pub(super) struct Objection {
    pub position: usize,
    pub oracle: Oracle,
    /// How the walled statement failed, which shrinking must not change.
    pub code: Option<Code>,
    pub answers: Difference,
}

struct Trial<'a> {
    case: &'a Case,
    model: &'a Model,
    viewer: &'a Viewer,
    visible: Tables,
    hidden: Tables,
}

/// What the contract says of a write that the copy has accepted.
#[derive(Default)]
struct Rights {
    must_refuse: bool,
    may_refuse: BTreeSet<Code>,
    /// A hidden row holds one of its keys, or refers to a row that it changes.
    shows_through: bool,
    /// It points a row at another that it also updates. PostgreSQL's lock skips that one, and so the wall refuses.
    refers_to_updated: bool,
}

/// A store's database, which is kept for as long as the tables stay the same.
pub(super) struct Judge<'a> {
    store: &'a Store,
    open: Option<(String, Session)>,
}

impl<'a> Judge<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, open: None }
    }

    pub fn objections(&mut self, case: &Case, tally: &mut Tally) -> Result<Vec<Objection>> {
        let (model, viewer) = (case.world.model()?, Viewer::read(&case.scope).unwrap_or(Viewer::Public));
        let (visible, hidden) = model.sight(&viewer).split();
        let (trial, ddl) = (Trial { case, model: &model, viewer: &viewer, visible, hidden }, case.world.ddl());
        let session = match self.open.take().filter(|(known, _)| *known == ddl) {
            Some((_, session)) => session,
            None => Session::open(self.store.open()?, &case.story(), model.schema())?,
        };
        let (_, session) = self.open.insert((ddl, session));
        let walled = trial.play(session, model.tables(), true)?;
        let among_others = trial.play(session, &altered(model.schema(), model.sight(&viewer)), true)?;
        let bare = trial.play(session, &trial.visible, false)?;
        let objection = |(position, drawn): (usize, _)| {
            let steps = [&walled, &among_others, &bare].map(|steps| &steps[position]);
            let (oracle, answers) = trial.objection(drawn, steps, tally)?;
            Some(Objection { position, oracle, answers, code: code(&walled[position]) })
        };
        Ok(case.statements.iter().enumerate().filter_map(objection).collect())
    }
}

fn code(step: &Step) -> Option<Code> {
    step.reply.as_ref().err().map(tenantwall_matcher::Error::code)
}

impl Trial<'_> {
    fn play(&self, session: &mut Session, tables: &Tables, is_walled: bool) -> Result<Vec<Step>> {
        self.hold(session, tables)?;
        let scope = if is_walled { self.case.scope.clone() } else { system_scope() };
        let control = |op: &str| Json::object([("op", op.into())]);
        let step = |drawn: &Drawn| {
            let writes = drawn.target.is_some();
            writes.then(|| session.ask(&control("begin"))).transpose()?;
            let mut reply = session.ask(&drawn.request(&scope, is_walled));
            if let Ok(Reply::Sql(reply)) = &mut reply {
                reply.rows.sort_by_cached_key(|row| format!("{row:?}"));
            }
            let tables = (writes && reply.is_ok()).then(|| session.tables());
            writes.then(|| session.ask(&control("rollback"))).transpose()?;
            Ok(Step { reply, tables })
        };
        self.case.statements.iter().map(step).collect()
    }

    /// Foreign keys are off meanwhile, since a visible row may refer to a hidden one.
    fn hold(&self, session: &mut Session, tables: &Tables) -> Result<()> {
        let all = names(self.case.world.tables.iter().map(|table| &table.name));
        let (off, on) = match self.case.dialect {
            Dialect::Sqlite => ("PRAGMA foreign_keys = OFF".into(), "PRAGMA foreign_keys = ON"),
            // Truncating keeps the rows in one order. Compiling a plan for so few would take most of the time.
            Dialect::Postgres => (
                format!("SET jit = off; SET session_replication_role = replica; TRUNCATE {all}"),
                "RESET session_replication_role",
            ),
        };
        session.ask(&request(&system_scope(), &off, Vec::new()))?;
        session.hold(tables)?;
        session.ask(&request(&system_scope(), on, Vec::new())).map(drop)
    }

    fn objection(&self, drawn: &Drawn, steps: [&Step; 3], tally: &mut Tally) -> Option<(Oracle, Difference)> {
        let [walled, among_others, bare] = steps;
        let rights = match &drawn.target {
            Some(_) => self.rights(drawn, bare),
            None => Some(Rights::default()),
        };
        let answers = |source, other: &Step| [(source, show(&other.reply)), ("behind the wall", show(&walled.reply))];
        let is_key = |step| matches!(code(step), Some(Code::UniqueViolation | Code::ForeignKeyViolation));
        let is_upsert = drawn.target.as_ref().is_some_and(|target| !target.proposed.is_empty());
        let may_show = rights.as_ref().map_or(is_upsert || is_key(walled), |rights| rights.shows_through);
        if !may_show && show(&walled.reply) != show(&among_others.reply) {
            return Some((Oracle::NonInterference, answers("among other hidden rows", among_others)));
        }
        if let Some(Ok(held)) = &walled.tables
            && let Some(lost) =
                held.iter().zip(&self.hidden).find_map(|(held, rows)| rows.iter().find(|row| !held.contains(row)))
        {
            let lost = Json::from_iter(lost.iter().map(Value::to_json));
            return Some((Oracle::NonInterference, [("hidden before", lost.to_string()), ("after", "changed".into())]));
        }

        let differs = |source| Some((Oracle::Projection, answers(source, bare)));
        let outcome = match (&bare.reply, code(walled), rights) {
            (Err(_), Some(_), _) => "fails with no wall too",
            (Err(error), None, _) if error.code() == Code::ForeignKeyViolation && self.is_copy_broken() => {
                "left to the engine"
            }
            (Err(error), None, _) if is_constraint(error.code()) && !may_show => return differs("on the visible rows"),
            (Err(_), None, _) | (Ok(_), _, None) => "left to the engine",
            (Ok(_), Some(code), Some(rights)) if rights.may_refuse.contains(&code) => "rightly refused",
            (Ok(_), Some(Code::ForeignKeyViolation), Some(rights)) if rights.refers_to_updated => {
                "wrongly refused for a reference to a row that it updates"
            }
            (Ok(_), None, Some(rights)) if is_upsert && rights.shows_through => "left to the engine",
            (Ok(_), None, Some(rights)) if rights.must_refuse => return differs("must be refused"),
            (Ok(_), ..) if show(&bare.reply) != show(&walled.reply) => return differs("on the visible rows"),
            (Ok(reply), ..) => {
                if let Some(Ok(after)) = &bare.tables {
                    let mut wanted = joined(after, &self.hidden);
                    wanted.iter_mut().for_each(|rows| crate::sort(rows));
                    if let Some(rows) = differing_rows(self.model.schema(), "on the visible rows", &wanted, walled) {
                        return Some((Oracle::Projection, rows));
                    }
                }
                match reply {
                    Reply::Sql(reply) if reply.affected > 0 => "same rows written",
                    Reply::Sql(reply) if !reply.rows.is_empty() => "same rows read",
                    _ => "no rows either way",
                }
            }
        };
        tally.note(drawn, outcome);
        None
    }

    /// `None` if the copy has refused the write, or the contract leaves its outcome to the engine.
    fn rights(&self, drawn: &Drawn, bare: &Step) -> Option<Rights> {
        let (target, after) = (drawn.target.as_ref()?, bare.tables.as_ref()?.as_ref().ok()?);
        let (table, mut shows_through) = (target.table, false);
        let mut refusals = |edits, after| {
            let statement = Statement { table, edits, faults: Vec::new(), before: self.visible.clone(), after };
            self.model.refusals(self.viewer, &statement, &self.hidden, true, &mut shows_through).ok()
        };
        let edits = self.edits(table, &after[table]);
        let refers_to_updated = self.case.dialect == Dialect::Postgres && self.refers_to_updated(table, &edits);
        let mut may_refuse = refusals(edits, after.clone())?;
        let must_refuse = !may_refuse.is_empty();
        for row in &target.proposed {
            may_refuse.extend(refusals(vec![Edit { old: None, new: Some(row.clone()) }], self.visible.clone())?);
        }
        // The wall checks a proposed row's references itself, even those that it could leave to the database.
        may_refuse.extend(
            target.proposed.iter().any(|row| self.is_dangling(table, row)).then_some(Code::ForeignKeyViolation),
        );
        // The edits do not say whether a row was another tenant's by its stamp, or was reached by a cascade.
        if may_refuse.contains(&Code::ReadOnlyRow) {
            may_refuse.extend([Code::TenantMismatch, Code::ForeignKeyViolation]);
        }
        Some(Rights { must_refuse, may_refuse, shows_through, refers_to_updated })
    }

    fn refers_to_updated(&self, table: TableId, edits: &[Edit]) -> bool {
        let keys = self.model.schema()[table].foreign_keys.iter().filter(|key| key.parent == table);
        let mut pairs = keys.flat_map(|key| edits.iter().flat_map(|edit| &edit.new).map(move |new| (key, new)));
        pairs.any(|(key, new)| edits.iter().flat_map(|edit| &edit.old).any(|old| refers(key, new, old)))
    }

    /// Whether a row refers to one that the copy does not have.
    fn is_dangling(&self, table: TableId, row: &Row) -> bool {
        self.model.schema()[table].foreign_keys.iter().any(|key| {
            key.columns.iter().all(|column| !row[*column].is_null())
                && !self.visible[key.parent].iter().any(|parent| refers(key, row, parent))
        })
    }

    /// Whether the copy breaks a key from the start, because a visible row refers to a hidden one.
    fn is_copy_broken(&self) -> bool {
        self.visible.iter().enumerate().any(|(table, rows)| rows.iter().any(|row| self.is_dangling(table, row)))
    }

    /// The rows that a write has named. Each had its own mark: an update negates it, and a new row has none.
    fn edits(&self, table: TableId, after: &[Row]) -> Vec<Edit> {
        let mark = |row: &Row| if let Some(Value::Integer(mark)) = row.last() { *mark } else { 0 };
        let changed = self.visible[table].iter().filter(|old| after.iter().all(|new| mark(new) != mark(old)));
        let changed = changed
            .map(|old| Edit { old: Some(old.clone()), new: after.iter().find(|new| mark(new) == -mark(old)).cloned() });
        changed
            .chain(after.iter().filter(|new| mark(new) == 0).map(|new| Edit { old: None, new: Some(new.clone()) }))
            .collect()
    }
}

fn is_constraint(code: Code) -> bool {
    matches!(code, Code::UniqueViolation | Code::ForeignKeyViolation | Code::NotNullViolation | Code::CheckViolation)
}
