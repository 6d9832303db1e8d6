//! Counts what the requests reached, so that a generator cannot go quiet unnoticed.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::AddAssign;

use tenantwall_matcher::filter::{Node, Operand, Operator};
use tenantwall_matcher::reference::matches;
use tenantwall_matcher::schema::Table;
use tenantwall_matcher::{Code, Filter, Json};

use crate::Model;
use crate::draw::DOMAINS;
use crate::model::{Expected, Kind, Sight, Viewer};

const OPS: [&str; 12] = [
    "find",
    "findOne",
    "count",
    "distinct",
    "aggregate",
    "insert",
    "upsert",
    "update",
    "delete",
    "begin",
    "commit",
    "rollback",
];
const SCOPES: [&str; 8] =
    ["tenant", "shared: write", "shared: hide", "layers", "alsoRead", "shared", "public", "system"];
/// A policy fails before any request, and a tree request gives the other two only if something is broken.
const OUT_OF_REACH: [Code; 3] = [Code::InvalidPolicy, Code::UnsupportedSql, Code::DatabaseError];

/// How often each op, operator, type, kind, scope and error was reached. Only errors count requests that failed.
#[derive(Clone, Debug)]
pub struct Coverage {
    requests: u64,
    counts: BTreeMap<(&'static str, &'static str), u64>,
}

impl Default for Coverage {
    fn default() -> Self {
        let errors = Code::ALL.iter().filter(|code| !OUT_OF_REACH.contains(code)).map(|code| code.as_str());
        let operators = Operator::ALL.iter().map(|operator| operator.name());
        let groups: [(_, Vec<_>); _] = [
            ("op", OPS.into()),
            ("operator", operators.chain(["$and", "$or", "$not", "$field", "addDays"]).collect()),
            ("type in a filter", DOMAINS.iter().map(|domain| domain.ty.name()).collect()),
            ("kind read", Kind::NAMES.into()),
            ("kind changed", Kind::NAMES.into()),
            ("scope", SCOPES.into()),
            ("error", errors.collect()),
            ("filter matches", vec!["no row", "some rows", "every row"]),
        ];
        let counts =
            groups.into_iter().flat_map(|(group, names)| names.into_iter().map(move |name| ((group, name), 0)));
        Self { requests: 0, counts: counts.collect() }
    }
}

impl Coverage {
    /// How many requests were compared on every store.
    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// One count, by its group and its name as the report prints them.
    pub fn count(&self, group: &str, name: &str) -> u64 {
        self.counts.iter().find(|(key, _)| **key == (group, name)).map_or(0, |(_, count)| *count)
    }

    /// The group and the name of everything that was never reached.
    pub fn missing(&self) -> Vec<(&'static str, &'static str)> {
        self.counts.iter().filter(|(_, count)| **count == 0).map(|(key, _)| *key).collect()
    }

    pub(crate) fn of<'a>(model: &Model, steps: impl Iterator<Item = (&'a Json, &'a Expected)>) -> Self {
        let mut coverage = Self::default();
        for (request, expected) in steps {
            coverage.requests += 1;
            match &expected.reply {
                Ok(_) => drop(coverage.request(model, request, expected)),
                Err(codes) => codes.iter().for_each(|code| coverage.note("error", code.as_str())),
            }
        }
        coverage
    }

    fn note(&mut self, group: &'static str, name: &'static str) {
        *self.counts.entry((group, name)).or_default() += 1;
    }

    fn request(&mut self, model: &Model, request: &Json, expected: &Expected) -> Option<()> {
        let op = OPS.iter().position(|op| request.get("op").and_then(Json::as_str) == Some(op))?;
        self.note("op", OPS[op]);
        let (viewer, table) =
            (Viewer::read(request.get("scope")?)?, model.schema().find(request.get("table")?.as_str()?)?);
        let shape = match &viewer {
            Viewer::Tenant { writes_shared, hides_shared, layers, also_read, .. } => {
                [true, *writes_shared, *hides_shared, *layers, !also_read.is_empty(), false, false, false]
            }
            other => [
                false,
                false,
                false,
                false,
                false,
                *other == Viewer::Shared,
                *other == Viewer::Public,
                *other == Viewer::System,
            ],
        };
        SCOPES.iter().zip(shape).filter(|(_, has)| *has).for_each(|(name, _)| self.note("scope", name));
        if let Some(kind) = model.rules().kind(table).filter(|_| viewer != Viewer::System) {
            match OPS[op] {
                "insert" | "upsert" | "update" | "delete" if expected.before == expected.after => {}
                "insert" | "upsert" | "update" | "delete" => self.note("kind changed", kind.name()),
                _ => self.note("kind read", kind.name()),
            }
        }

        let (filter, sight) = (Filter::parse(request.get("where")?.clone(), "where").ok()?, model.sight(&viewer));
        self.tree(&model.schema()[table], &filter);
        let (predicate, sight) =
            (filter.bind(&model.schema()[table]).ok()?, Sight { tables: &expected.before, ..sight });
        let visible = expected.before[table].iter().filter(|row| sight.sees(table, row));
        let matched: Vec<_> = visible.map(|row| matches(&predicate, row)).collect();
        self.note(
            "filter matches",
            match (matched.contains(&true), matched.contains(&false)) {
                (true, true) => "some rows",
                (true, false) => "every row",
                (false, _) => "no row",
            },
        );
        Some(())
    }

    fn tree(&mut self, table: &Table, filter: &Filter) {
        let (name, parts) = match filter.node() {
            Node::And(parts) => ("$and", &parts[..]),
            Node::Or(parts) => ("$or", &parts[..]),
            Node::Not(inner) => ("$not", std::slice::from_ref(&**inner)),
            Node::Condition(condition) => {
                if let Operand::Field { add_days, .. } = &condition.operand {
                    self.note("operator", if add_days.is_some() { "addDays" } else { "$field" });
                }
                table
                    .find(&condition.field)
                    .into_iter()
                    .for_each(|id| self.note("type in a filter", table[id].ty.name()));
                (condition.operator.name(), &[][..])
            }
            Node::TooDeep => return,
        };
        self.note("operator", name);
        parts.iter().for_each(|part| self.tree(table, part));
    }
}

impl AddAssign for Coverage {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        other.counts.into_iter().for_each(|(key, count)| *self.counts.entry(key).or_default() += count);
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} requests compared", self.requests)?;
        let counts: Vec<_> = self.counts.iter().collect();
        for group in counts.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let cells: Vec<_> = group.iter().map(|((_, name), count)| format!("{name} {count}")).collect();
            write!(f, "\n{}: {}", group[0].0.0, cells.join(", "))?;
        }
        Ok(())
    }
}
