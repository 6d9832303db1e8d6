//! The four ways in which a store's answers are judged, one to a file.

pub(crate) mod agreement;
pub(crate) mod non_interference;
pub(crate) mod partition;
pub(crate) mod projection;

use std::fmt::{self, Display};

use tenantwall_matcher::{Json, Reply, Result, Schema};

use crate::story::row_object;
use crate::{Row, Tables};

/// A property that every store must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oracle {
    /// It gives the replies of the reference evaluator, and ends with the same rows.
    Agreement,
    /// A request through the wall does what it does with no wall on a copy of the visible rows, or is rightly refused.
    Projection,
    /// Hidden rows change no reply, and no request changes a hidden row.
    NonInterference,
    /// A tree and its `$not` split the table, and a tree that is printed and parsed again means the same.
    Partition,
}

impl Oracle {
    /// Every oracle.
    pub const ALL: [Self; 4] = [Self::Agreement, Self::Projection, Self::NonInterference, Self::Partition];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        ["agreement", "projection", "non-interference", "partition"][self as usize]
    }
}

/// What a store did with one request.
#[derive(Debug)]
pub(crate) struct Step {
    pub reply: Result<Reply>,
    /// Its rows afterwards, sorted, if the request was not a read and has not failed a transaction.
    pub tables: Option<Result<Tables>>,
}

/// Two answers that should have been one, each with where it came from.
pub(crate) type Difference = [(&'static str, String); 2];

/// An oracle's objection to one request.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Which oracle.
    pub oracle: Oracle,
    /// The store's name.
    pub store: String,
    /// The request's position in the story, from 0.
    pub step: usize,
    /// The request.
    pub request: Json,
    /// The two answers, each with where it came from.
    pub answers: [(&'static str, String); 2],
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} fails on {} at request {}: {}", self.oracle.name(), self.store, self.step + 1, self.request)?;
        let width = self.answers.iter().map(|(source, _)| source.len()).max().unwrap_or(0);
        self.answers.iter().try_for_each(|(source, answer)| write!(f, "\n  {source:width$}  {answer}"))
    }
}

/// A reply as `tenantwall run` prints it.
pub(crate) fn show(reply: &Result<Reply>) -> String {
    reply.as_ref().map_or_else(|error| error.to_json().to_string(), Reply::to_string)
}

/// Whether two replies print alike.
fn is_same(a: &Reply, b: &Reply) -> bool {
    a == b || a.to_string() == b.to_string()
}

fn show_rows(schema: &Schema, table: usize, rows: &[Row]) -> String {
    format!(
        "`{}` holds {}",
        schema[table].name,
        Json::from_iter(rows.iter().map(|row| row_object(&schema[table], row)))
    )
}

/// How the rows that a store holds differ from those that `source` says it should.
pub(crate) fn differing_rows(
    schema: &Schema,
    source: &'static str,
    wanted: &Tables,
    step: &Step,
) -> Option<Difference> {
    match step.tables.as_ref()? {
        Ok(held) => {
            let table = (0..wanted.len()).find(|table| wanted[*table] != held[*table])?;
            Some([
                (source, show_rows(schema, table, &wanted[table])),
                ("the store", show_rows(schema, table, &held[table])),
            ])
        }
        Err(error) => Some([(source, "every table can be read".into()), ("the store", error.to_json().to_string())]),
    }
}
