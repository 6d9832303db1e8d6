//! Draws cases, plays each on every store, and shrinks the first that fails.

use std::fmt::{self, Debug, Display};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use tenantwall_matcher::{Error, Json};

use crate::draw::{self, Dice};
use crate::model::Expected;
use crate::oracle::{Difference, Step, agreement, non_interference, partition, projection};
use crate::reference::Reference;
use crate::trace::Session;
use crate::{Case, Coverage, Finding, Model, Oracle, Store, Story, smallest};

/// Random cases, judged by every oracle on every store. With the same settings it makes the same cases.
#[derive(Debug)]
pub struct Battery {
    stores: Vec<Store>,
    oracles: Vec<Oracle>,
    seed: u64,
    cases: u64,
    length: usize,
    probe_every: usize,
    folder: PathBuf,
}

/// Why a battery did not pass. `Debug` prints it as `Display` does, so that `unwrap` and `?` show it well.
pub enum Failure {
    /// An oracle objected.
    Found {
        /// The objection.
        finding: Box<Finding>,
        /// The story that shows it. If the battery drew it, nothing more can be taken from it.
        story: Story,
        /// The folder that the story is in, or why it could not be saved. `None` if the caller gave the story.
        saved: Option<std::io::Result<PathBuf>>,
    },
    /// The contract does not settle the answer to this request of a story, so the rest of it was not judged.
    Unsettled(Json),
    /// A store could not be opened or given its tables, or the model could not read the story.
    SetUp {
        /// The store's name, or `model`.
        store: String,
        /// Its error.
        error: Error,
        /// The story that it was meant to play.
        story: Story,
    },
}

/// A story, with what the contract expects of it and what the reference made of it.
struct Script<'a> {
    story: &'a Story,
    model: Model,
    /// It ends before the first request on which drivers may differ.
    expected: Vec<Expected>,
    reference: Vec<Step>,
}

impl Battery {
    /// A battery of 100 cases of 100 requests each.
    pub fn on(stores: impl IntoIterator<Item = Store>) -> Self {
        let (stores, folder) = (stores.into_iter().collect(), std::env::temp_dir().join("tenantwall-stories"));
        Self { stores, oracles: Oracle::ALL.into(), seed: 0, cases: 100, length: 100, probe_every: 10, folder }
    }

    /// Sets the seed of the first case. Each later one has the next.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many cases to draw, each with a schema of its own.
    pub fn cases(self, cases: u64) -> Self {
        Self { cases, ..self }
    }

    /// Sets how many requests to draw for each case.
    pub fn length(self, length: usize) -> Self {
        Self { length, ..self }
    }

    /// Sends one request in so many again, for the oracles that need other rows or other trees. The default is 10.
    pub fn probe_every(self, requests: usize) -> Self {
        Self { probe_every: requests.max(1), ..self }
    }

    /// Asks only one oracle.
    pub fn only(self, oracle: Oracle) -> Self {
        Self { oracles: vec![oracle], ..self }
    }

    /// Sets where a story that fails gets its folder. The default is under the system's temporary directory.
    pub fn save_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Runs the cases, and says what they reached.
    pub fn run(&self) -> Result<Coverage, Failure> {
        let mut coverage = Coverage::default();
        for position in 0..self.cases {
            coverage += self.check(&draw::case(&mut Dice::seeded(self.seed.wrapping_add(position)), self.length))?;
        }
        Ok(coverage)
    }

    /// Judges one case. If it fails, it is shrunk and saved.
    pub fn check(&self, case: &Case) -> Result<Coverage, Failure> {
        let first = match self.judge(&case.story(), self.probe_every, |_| true) {
            Err(Failure::Found { finding, .. }) => finding,
            other => return other,
        };
        let mut finding = first.clone();
        let mut fails = |case: &Case| match self.judge(&case.story(), 1, |store| store.name() == first.store) {
            Err(Failure::Found { finding: found, .. }) if found.oracle == first.oracle => {
                finding = found;
                true
            }
            _ => false,
        };
        let start = case.only(first.step).filter(&mut fails).unwrap_or_else(|| case.clone());
        let (story, mut hasher) = (smallest(start, fails).story(), DefaultHasher::new());
        story.to_string().hash(&mut hasher);
        let folder = self.folder.join(format!("{}-{:08x}", finding.oracle.name(), hasher.finish() as u32));
        Err(Failure::Found { finding, saved: Some(story.save(&folder).map(|()| folder)), story })
    }

    /// Judges a story, with every request probed. A request on which drivers may differ fails it.
    pub fn replay(&self, story: &Story) -> Result<Coverage, Failure> {
        let coverage = self.judge(story, 1, |_| true)?;
        match story.requests.get(coverage.requests() as usize) {
            Some(request) => Err(Failure::Unsettled(request.clone())),
            None => Ok(coverage),
        }
    }

    fn judge(&self, story: &Story, probe_every: usize, is_asked: impl Fn(&Store) -> bool) -> Result<Coverage, Failure> {
        let set_up = |store: &str, error| Failure::SetUp { store: store.into(), error, story: story.clone() };
        let script = Script::new(story).map_err(|error| set_up("model", error))?;
        for store in self.stores.iter().filter(|store| is_asked(store)) {
            let session = store.open().and_then(|driver| Session::open(driver, story, script.model.schema()));
            let mut session = session.map_err(|error| set_up(store.name(), error))?;
            if let Some((step, oracle, answers)) = self.objection(&script, &mut session, probe_every) {
                let finding = Finding {
                    oracle,
                    store: store.name().into(),
                    step,
                    request: story.requests[step].clone(),
                    answers,
                };
                return Err(Failure::Found { finding: finding.into(), story: story.clone(), saved: None });
            }
        }
        Ok(Coverage::of(&script.model, story.requests.iter().zip(&script.expected)))
    }

    fn objection(
        &self,
        script: &Script,
        session: &mut Session,
        probe_every: usize,
    ) -> Option<(usize, Oracle, Difference)> {
        let Script { story, model, expected, reference } = script;
        let steps = session.play(&story.requests[..expected.len()]);
        let asked = |positions: Vec<usize>| {
            positions.into_iter().flat_map(|at| self.oracles.iter().map(move |oracle| (at, *oracle)))
        };
        let judged = asked((0..steps.len()).collect()).find_map(|(at, oracle)| {
            let difference = match oracle {
                Oracle::Agreement => agreement::judge(model.schema(), &expected[at], &reference[at], &steps[at]),
                Oracle::Projection => projection::judge(model.schema(), &expected[at], &steps[at]),
                Oracle::NonInterference => {
                    non_interference::judge(model, &story.requests[at], &expected[at], &steps[at])
                }
                Oracle::Partition => None,
            };
            Some((at, oracle, difference?))
        });
        // Inside a transaction the rows may break a deferred key, so they could not be put back.
        let probed = (0..steps.len()).rev().step_by(probe_every).filter(|at| !expected[*at].in_transaction);
        judged.or_else(|| {
            asked(probed.collect()).find_map(|(at, oracle)| {
                let difference = match oracle {
                    Oracle::Agreement | Oracle::Projection => Ok(None),
                    Oracle::NonInterference => {
                        non_interference::probe(model, &story.requests[at], &expected[at], session)
                    }
                    Oracle::Partition => partition::probe(model, &story.requests[at], &expected[at], session),
                };
                let failed =
                    |error: Error| Some([("the probe", "succeeds".into()), ("the store", error.to_json().to_string())]);
                Some((at, oracle, difference.unwrap_or_else(failed)?))
            })
        })
    }
}

impl<'a> Script<'a> {
    fn new(story: &'a Story) -> Result<Self, Error> {
        let mut model = Model::new(&story.schema, &story.policy)?;
        let expected: Vec<_> = story.requests.iter().map_while(|request| model.answer(request)).collect();
        let mut session = Session::open(Box::<Reference>::default(), story, model.schema())?;
        Ok(Self { story, reference: session.play(&story.requests[..expected.len()]), model, expected })
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetUp { store, error, story } => write!(
                f,
                "cannot set up {store}: {error}\n\n--- schema.sql\n{}--- policy.toml\n{}",
                story.schema, story.policy
            ),
            Self::Unsettled(request) => write!(
                f,
                "drivers may answer {request} differently\nhelp: give each id, time and UUID that would be generated"
            ),
            Self::Found { finding, story, saved } => {
                write!(f, "{finding}\n\n{story}")?;
                match saved {
                    Some(Ok(folder)) => write!(f, "\nto replay it: {}", Story::replay_command(folder)),
                    Some(Err(cause)) => write!(f, "\nthe story could not be saved: {cause}"),
                    None => Ok(()),
                }
            }
        }
    }
}

impl Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
