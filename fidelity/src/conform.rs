//! Judges a test double that only matches rows, in the protocol of `tenantwall conform`.
//!
//! ```
//! use tenantwall_fidelity::conform::{self, Answer};
//!
//! // A stub that ignores the filter.
//! let report = conform::judge(0, 100, |sample| Ok::<_, ()>(Answer::Matches((0..sample.rows.len()).collect()))).unwrap();
//! assert_eq!(report.drift.unwrap().sample.rows.len(), 1);
//! ```

use std::fmt::{self, Display};

use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::{Column, Table, Type};
use tenantwall_matcher::{Filter, Json, Result, Text};

use crate::draw::{self, DOMAINS, Dice, literal};
use crate::shrink::{Smaller, shorter, without};
use crate::{Row, Shrink, smallest};

/// Rows, and a where tree to match them against.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The name and the type of each column.
    pub columns: Vec<(Text, Type)>,
    /// The rows, each an object with every column.
    pub rows: Vec<Json>,
    /// A valid tree, in the object form.
    pub tree: Json,
}

/// What a double says of a [`Sample`].
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The positions of the rows that match, in any order.
    Matches(Vec<usize>),
    /// It does not support the tree.
    Refuse,
}

/// How a double did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How many samples it answered rightly.
    pub right: u64,
    /// How many it refused.
    pub refused: u64,
    /// The rule that each known drift breaks, for those that it has.
    pub broken_rules: Vec<Text>,
    /// Its first wrong answer, shrunk.
    pub drift: Option<Drift>,
}

/// A wrong answer.
#[derive(Clone, Debug)]
pub struct Drift {
    /// The smallest sample that shows it.
    pub sample: Sample,
    /// The rows that match.
    pub expected: Vec<usize>,
    /// The rows that the double gave.
    pub answered: Vec<usize>,
}

/// The drifts that doubles are known to have: the rule that each breaks, a sample that shows it, and its right answer.
pub fn known_drifts() -> impl Iterator<Item = (Text, Sample, Vec<usize>)> {
    include_str!("known-drifts.jsonl").lines().map(literal).filter_map(|line| {
        let (Json::Object(columns), Json::List(rows)) = (line.get("columns")?, line.get("rows")?) else { return None };
        let ty = |name: &Json| DOMAINS.iter().map(|domain| domain.ty).find(|ty| name.as_str() == Some(ty.name()));
        let columns = columns.iter().map(|(column, name)| Some((column.clone(), ty(name)?))).collect::<Option<_>>()?;
        let sample = Sample { columns, rows: rows.clone(), tree: line.get("where")?.clone() };
        Some((line.get("rule")?.as_str()?.into(), sample, positions(line.get("matches")?)?))
    })
}

/// Asks `double` about every known drift, and then about up to `count` random samples. Its first error ends that,
/// and is returned unless it has already drifted.
pub fn judge<E>(seed: u64, count: usize, mut double: impl FnMut(&Sample) -> Result<Answer, E>) -> Result<Report, E> {
    let (mut report, mut dice, mut is_alive) = (Report::default(), Dice::seeded(seed), true);
    let known = known_drifts().map(|(rule, sample, _)| (Some(rule), sample));
    for (rule, sample) in known.chain(std::iter::repeat_with(|| (None, Sample::draw(&mut dice))).take(count)) {
        if rule.is_none() && report.drift.is_some() {
            break;
        }
        let answer = match double(&sample) {
            Err(_) if report.drift.is_some() => {
                is_alive = false;
                break;
            }
            answer => answer?,
        };
        match sample.drift(&answer) {
            Some(drift) => {
                report.broken_rules.extend(rule);
                report.drift.get_or_insert(drift);
            }
            None if answer == Answer::Refuse => report.refused += 1,
            None => report.right += 1,
        }
    }
    if let Some(drift) = &mut report.drift {
        // A double that fails now is not asked again, and the smallest drift so far stands.
        smallest(drift.sample.clone(), |sample| {
            let answer = is_alive.then(|| double(sample).ok()).flatten();
            is_alive = answer.is_some();
            answer.and_then(|answer| sample.drift(&answer)).map(|smaller| *drift = smaller).is_some()
        });
    }
    Ok(report)
}

fn positions(list: &Json) -> Option<Vec<usize>> {
    let Json::List(items) = list else { return None };
    items
        .iter()
        .map(|item| if let Json::Integer(position) = item { usize::try_from(*position).ok() } else { None })
        .collect()
}

impl Answer {
    /// Reads `{"matches": […]}` or `{"refuse": true}`. `None` for anything else.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let json = Json::parse(line).ok().filter(|json| json.repeated_key().is_none())?;
        match (json.get("matches"), json.get("refuse")) {
            (Some(matches), None | Some(Json::Bool(false))) => positions(matches).map(Self::Matches),
            (None, Some(Json::Bool(true))) => Some(Self::Refuse),
            _ => None,
        }
    }
}

impl Report {
    /// Whether the double answered something, and nothing wrongly.
    pub fn passes(&self) -> bool {
        self.drift.is_none() && self.right > 0
    }
}

impl Sample {
    /// Draws one. Its cells are spelt as a database would give them back.
    pub fn draw(dice: &mut Dice) -> Self {
        let columns = draw::columns(dice);
        let mut sample = Self {
            columns: columns.iter().map(|column| (column.name.clone(), column.domain.ty)).collect(),
            rows: dice.several(2, 8, |dice| draw::loose_row(dice, &columns)),
            tree: draw::object_tree(dice, &columns),
        };
        let table = sample.table();
        sample.rows =
            sample.cells(&table).unwrap_or_default().iter().map(|row| crate::story::row_object(&table, row)).collect();
        sample
    }

    /// The positions of the rows that match, by the reference evaluator.
    pub fn expected(&self) -> Result<Vec<usize>> {
        let table = self.table();
        let (predicate, rows) = (Filter::parse(self.tree.clone(), "where")?.bind(&table)?, self.cells(&table)?);
        Ok((0..rows.len()).filter(|position| matches(&predicate, &rows[*position])).collect())
    }

    fn table(&self) -> Table {
        Table {
            columns: self.columns.iter().map(|(name, ty)| Column::new(name.clone(), *ty)).collect(),
            ..Table::default()
        }
    }

    fn cells(&self, table: &Table) -> Result<Vec<Row>> {
        let cell = |row: &Json, column: &Column| column.store(row.get(&column.name).unwrap_or(&Json::Null));
        self.rows.iter().map(|row| table.columns.iter().map(|column| cell(row, column)).collect()).collect()
    }

    fn drift(&self, answer: &Answer) -> Option<Drift> {
        let (Answer::Matches(answered), expected) = (answer, self.expected().ok()?) else { return None };
        let mut sorted = answered.clone();
        sorted.sort_unstable();
        (sorted != expected).then(|| Drift { sample: self.clone(), expected, answered: answered.clone() })
    }
}

/// The line that a double is sent.
impl Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = Json::object(self.columns.iter().map(|(name, ty)| (name.clone(), ty.name().into())));
        Json::object([("columns", columns), ("rows", Json::List(self.rows.clone())), ("where", self.tree.clone())])
            .fmt(f)
    }
}

impl Shrink for Sample {
    fn smaller(&self) -> Smaller<'_, Self> {
        let rows = shorter(&self.rows).map(|rows| Self { rows, ..self.clone() });
        let trees = self.tree.smaller().map(|tree| Self { tree, ..self.clone() });
        let columns = without(&self.columns).map(|columns| {
            let cells = |row: &Json| {
                Json::object(columns.iter().filter_map(|(name, _)| Some((name.clone(), row.get(name)?.clone()))))
            };
            Self { rows: self.rows.iter().map(cells).collect(), tree: self.tree.clone(), columns }
        });
        Box::new(rows.chain(trees).chain(columns))
    }

    fn is_sound(&self) -> bool {
        !self.columns.is_empty() && self.expected().is_ok()
    }
}
