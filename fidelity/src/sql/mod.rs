//! Random SQL, judged by the projection and non-interference oracles.
//!
//! ```
//! use tenantwall::rewrite::Dialect;
//! use tenantwall_fidelity::draw::Dice;
//! use tenantwall_fidelity::{Store, sql};
//!
//! let mut tally = sql::Tally::default();
//! sql::Case::draw(&mut Dice::seeded(1), Dialect::Sqlite, 20).check(&Store::sqlite(), &mut tally)?;
//! assert_eq!(tally.statements(), 20);
//! # Ok::<(), tenantwall_fidelity::Failure>(())
//! ```
//!
//! On PostgreSQL the store's user must be a superuser, to load rows with foreign keys off.

mod author;
mod expr;
mod judge;
mod query;
mod text;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use author::Author;
use tenantwall_matcher::Json;
use tenantwall_matcher::ddl::Dialect;
use text::{Placeholders, Sql};
use write::Target;

use crate::draw::{self, Dice, Domain};
use crate::model::Viewer;
use crate::shrink::{Shrink, Smaller, shorter};
use crate::world::{Column, Table};
use crate::{Failure, Finding, Store, Story, World, smallest};

/// The last column of every table, by which a judge knows each row before and after a write.
const MARK: &str = "mark";

/// A world, a scope, and statements that each start from the world's rows.
#[derive(Clone, Debug)]
pub struct Case {
    dialect: Dialect,
    world: World,
    scope: Json,
    statements: Vec<Drawn>,
}

#[derive(Clone, Debug)]
struct Drawn {
    sql: Sql,
    placeholders: Placeholders,
    target: Option<Target>,
    constructs: BTreeSet<&'static str>,
}

/// How statements have turned out, and which constructs were in those that gave the same rows as on the copy.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    outcomes: BTreeMap<&'static str, u64>,
    constructs: BTreeMap<&'static str, u64>,
}

impl Case {
    /// A case of `length` statements.
    pub fn draw(dice: &mut Dice, dialect: Dialect, length: usize) -> Self {
        let mut world = draw::world(dice);
        world.tables.iter_mut().for_each(mark);
        let scope = Json::object([("tenant", world.tenants[0].clone())]);
        let mut case = Self { dialect, world, scope, statements: Vec::new() };
        let (world, Ok(model)) = (&case.world, case.world.model()) else { return case };
        let scope = draw::scope(dice, &world.tenants);
        let is_walled = |viewer: &Viewer| *viewer != Viewer::System && !author::tables(&model, viewer).is_empty();
        if Viewer::read(&scope).is_some_and(|viewer| is_walled(&viewer)) {
            case.scope = scope;
        }
        let Some(viewer) = &Viewer::read(&case.scope).filter(is_walled) else { return case };
        let (visible, _) = &model.sight(viewer).split();
        let statement = |_| {
            let (budget, placeholders) = (dice.below(7), *dice.pick(Placeholders::of(dialect)));
            let (tables, ctes, used) = (author::tables(&model, viewer), Vec::new(), BTreeSet::new());
            let mut author =
                Author { dice, dialect, world, model: &model, viewer, visible, tables, ctes, budget, used };
            let (sql, target) = match author.dice.chance(35).then(|| author.write()) {
                Some((sql, target)) => (sql, Some(target)),
                None => (author.read(), None),
            };
            Drawn { sql, placeholders, target, constructs: author.used }
        };
        case.statements = (0..length).map(statement).collect();
        case
    }

    /// Judges its statements on a store of its dialect. The first that fails is shrunk, and saved as a story.
    pub fn check(&self, store: &Store, tally: &mut Tally) -> Result<(), Failure> {
        let set_up = |error| Failure::SetUp { store: store.name().into(), error, story: self.story() };
        let mut judge = judge::Judge::new(store);
        let Some(mut objection) = judge.objections(self, tally).map_err(set_up)?.into_iter().next() else {
            return Ok(());
        };
        let (kind, first) = ((objection.oracle, objection.code), objection.position);
        let mut failing = |case: &Self| {
            let found = judge.objections(case, &mut Tally::default()).ok()?.into_iter();
            let found = found.filter(|found| (found.oracle, found.code) == kind);
            objection = found.min_by_key(|found| case.statements[found.position].length())?;
            Some(case.statements[objection.position].clone())
        };
        // Loading the rows is most of the work, so all the statements that are one step smaller are tried at once.
        let mut drawn = self.statements[first].clone();
        while let Some(smaller) = failing(&self.with(drawn.smaller().collect())) {
            drawn = smaller;
        }
        let case = smallest(self.with(vec![drawn]), |case| failing(case).is_some());
        let (story, judge::Objection { oracle, answers, .. }) = (case.story(), objection);
        let (step, request) = (story.requests.len() - 1, case.statements[0].request(&case.scope, true));
        let finding = Box::new(Finding { oracle, store: store.name().into(), step, request, answers });
        let folder = std::env::temp_dir().join(format!("tenantwall-stories/sql-{:08x}", fastrand::u32(..)));
        Err(Failure::Found { finding, saved: Some(story.save(&folder).map(|()| folder)), story })
    }

    fn with(&self, statements: Vec<Drawn>) -> Self {
        Self { statements, dialect: self.dialect, world: self.world.clone(), scope: self.scope.clone() }
    }

    fn story(&self) -> Story {
        let requests = self.statements.iter().map(|drawn| drawn.request(&self.scope, true)).collect();
        crate::Case { world: self.world.clone(), requests }.story()
    }
}

impl Shrink for Case {
    /// Columns, keys and the policy stay, since the text for the copy spells out what they make of a new row.
    fn smaller(&self) -> Smaller<'_, Self> {
        let (tables, with) =
            (&self.world.tables, |tables| Self { world: World { tables, ..self.world.clone() }, ..self.clone() });
        let written = self.statements.iter().filter_map(|drawn| Some(drawn.target.as_ref()?.table)).max();
        let fewer = (written.unwrap_or(0) + 1..tables.len()).map(move |count| with(tables[..count].to_vec()));
        let lighter = tables.iter().enumerate().rev().flat_map(move |(at, table)| {
            let smaller = shorter(&table.rows).map(|rows| Table { rows, ..table.clone() });
            smaller.map(move |table| with([&tables[..at], &[table], &tables[at + 1..]].concat()))
        });
        Box::new(fewer.chain(lighter))
    }

    fn is_sound(&self) -> bool {
        self.world.is_sound()
    }
}

impl Shrink for Drawn {
    fn smaller(&self) -> Smaller<'_, Self> {
        Box::new(self.sql.smaller().map(|sql| Self { sql, ..self.clone() }))
    }
}

impl Drawn {
    fn length(&self) -> usize {
        self.sql.spelt(self.placeholders, true).0.len()
    }

    fn request(&self, scope: &Json, is_walled: bool) -> Json {
        let (sql, params) = self.sql.spelt(self.placeholders, is_walled);
        request(scope, &sql, params)
    }
}

impl Tally {
    /// How many statements have passed.
    pub fn statements(&self) -> u64 {
        self.outcomes.values().sum()
    }

    /// The count of an outcome or a construct, by its name as the report prints it.
    pub fn count(&self, name: &str) -> u64 {
        self.outcomes.get(name).or(self.constructs.get(name)).copied().unwrap_or(0)
    }

    fn note(&mut self, drawn: &Drawn, outcome: &'static str) {
        *self.outcomes.entry(outcome).or_default() += 1;
        for construct in drawn.constructs.iter().filter(|_| outcome.starts_with("same rows")) {
            *self.constructs.entry(construct).or_default() += 1;
        }
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |counts: &BTreeMap<_, _>| {
            counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", ")
        };
        write!(
            f,
            "{} statements: {}\nwith the same rows: {}",
            self.statements(),
            list(&self.outcomes),
            list(&self.constructs)
        )
    }
}

fn mark(table: &mut Table) {
    table.columns.push(Column::new(MARK, Domain::declared("INTEGER"), vec![Json::Null]));
    for (mark, row) in (1u64..).zip(&mut table.rows) {
        if let Json::Object(cells) = row {
            cells.push((MARK.into(), mark.into()));
        }
    }
}

fn request(scope: &Json, sql: &str, params: Vec<Json>) -> Json {
    Json::object([("scope", scope.clone()), ("op", "sql".into()), ("sql", sql.into()), ("params", Json::List(params))])
}
