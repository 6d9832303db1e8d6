//! JSON to a [`Filter`], in the object form and the list form. Whatever needs a column's type waits for binding.

use std::fmt::{Display, Write};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Filter, Operand, Operator};
use crate::{Code, Error, Json, Result, Text, excerpt, limits};

impl Filter {
    /// Reads a tree from anything that serializes as one, such as a `serde_json::Value`.
    ///
    /// A malformed tree is `INVALID_FILTER`, with the path to the fault.
    pub fn from_json<T: Serialize + ?Sized>(tree: &T) -> Result<Self> {
        Self::parse(Json::from_serde(tree)?, "where")
    }

    /// Reads a tree whose paths in errors start with `root`.
    pub fn parse(tree: Json, root: &str) -> Result<Self> {
        Parser { path: root.into(), conditions: 0 }.tree(tree, 0)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_malformed = |error: &Error| error.code() == Code::InvalidRequest;
        let json =
            text.parse().map_err(|error| if is_malformed(&error) { error.recoded(Code::InvalidFilter) } else { error });
        Self::parse(json?, "where")
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Json::deserialize(deserializer)?, "where").map_err(serde::de::Error::custom)
    }
}

struct Parser {
    path: String,
    conditions: usize,
}

impl Parser {
    fn fault(&self, cause: impl Into<String>) -> Error {
        Code::InvalidFilter.error(cause).at(&self.path)
    }

    fn within<T>(&mut self, step: impl Display, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let length = self.path.len();
        let _ = write!(self.path, "{step}");
        let result = read(self);
        self.path.truncate(length);
        result
    }

    fn tree(&mut self, tree: Json, depth: usize) -> Result<Filter> {
        limits::TREE_DEPTH.check(depth)?;
        let filter = match tree {
            Json::Object(_) => self.each_entry(tree, |parser, key, value| parser.entry(key, value, depth))?,
            Json::List(items) => self.list_form(items, depth)?,
            other => return Err(self.fault(format!("a where tree is an object or a list, not {}", other.kind()))),
        };
        limits::TREE_DEPTH.check(filter.depth)?;
        Ok(filter)
    }

    /// The conjunction of what `read` makes of each entry of an object.
    fn each_entry(
        &mut self,
        object: Json,
        mut read: impl FnMut(&mut Self, Text, Json) -> Result<Filter>,
    ) -> Result<Filter> {
        if let Some(key) = object.repeated_key() {
            return Err(self.fault(format!("the key `{}` is repeated", excerpt(key))).help("put both under `$and`"));
        }
        let Json::Object(entries) = object else { return Ok(Filter::NOTHING) };
        entries.into_iter().try_fold(Filter::EVERYTHING, |all, (key, value)| {
            let step = compact_str::format_compact!(".{}", &key[..key.floor_char_boundary(80)]);
            Ok(all.and(self.within(step, |parser| read(parser, key, value))?))
        })
    }

    fn entry(&mut self, key: Text, value: Json, depth: usize) -> Result<Filter> {
        match (key.as_str(), value) {
            ("$and", Json::List(items)) => self.branches(items, 0, depth).map(Filter::all),
            ("$or", Json::List(items)) => self.branches(items, 0, depth).map(Filter::any),
            ("$and" | "$or", other) => Err(self.fault(format!("`{key}` takes a list of trees, not {}", other.kind()))),
            ("$not", tree) => Ok(!self.tree(tree, depth + 1)?),
            (name, _) if name.starts_with('$') => {
                let fault = self.fault(format!("`{}` is not `$and`, `$or`, `$not` or a column", excerpt(name)));
                Err(fault.suggest(name, ["$and", "$or", "$not"]))
            }
            (_, Json::List(_)) => {
                Err(self.fault("a list is not a value").help("to match any of its values, use `$in`"))
            }
            (_, Json::Object(tests)) if tests.is_empty() => Err(self.fault("the condition has no operator")),
            (_, tests @ Json::Object(_)) if tests.get("$field").is_none() => {
                self.each_entry(tests, |parser, name, operand| {
                    let names = Operator::ALL.iter().map(|operator| operator.name());
                    let operator = Operator::ALL.iter().find(|operator| operator.name() == name);
                    let operator = operator.ok_or_else(|| parser.unknown_operator(&name, names))?;
                    parser.condition(key.clone(), *operator, operand)
                })
            }
            (_, value) => self.condition(key, Operator::Eq, value),
        }
    }

    fn branches(&mut self, items: Vec<Json>, skip: usize, depth: usize) -> Result<Vec<Filter>> {
        limits::CONDITIONS.check(items.len() - skip)?;
        let branch =
            |(position, item)| self.within(format_args!("[{position}]"), |parser| parser.tree(item, depth + 1));
        items.into_iter().enumerate().skip(skip).map(branch).collect()
    }

    fn list_form(&mut self, mut items: Vec<Json>, depth: usize) -> Result<Filter> {
        let is = |word: &str, wanted: &str| word.eq_ignore_ascii_case(wanted);
        match items.as_mut_slice() {
            [] | [Json::List(_) | Json::Object(_), ..] => self.branches(items, 0, depth).map(Filter::all),
            [Json::Text(word), Json::List(_) | Json::Object(_), ..] if is(word, "and") => {
                self.branches(items, 1, depth).map(Filter::all)
            }
            [Json::Text(word), Json::List(_) | Json::Object(_), ..] if is(word, "or") => {
                self.branches(items, 1, depth).map(Filter::any)
            }
            [Json::Text(field), Json::Text(word)] if is(word, "is_null") || is(word, "is_not_null") => {
                self.condition(field.clone(), Operator::Null, Json::Bool(is(word, "is_null")))
            }
            [Json::Text(field), Json::Text(word), operand] => {
                let words = Operator::ALL.iter().flat_map(|operator| operator.words()).copied();
                let operator = Operator::ALL.iter().find(|operator| operator.words().iter().any(|own| is(word, own)));
                let operator = operator.ok_or_else(|| self.unknown_operator(word, words))?;
                self.condition(field.clone(), *operator, std::mem::take(operand))
            }
            _ => Err(self.fault("this list is not a condition").help(
                r#"write [field, op, value], [field, "is_null"], [field, "is_not_null"] or ["and" | "or", a, b, …]"#,
            )),
        }
    }

    fn unknown_operator<'a>(&self, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
        self.fault(format!("`{}` is not an operator", excerpt(name))).suggest(name, known)
    }

    fn condition(&mut self, field: Text, operator: Operator, operand: Json) -> Result<Filter> {
        self.conditions += 1;
        limits::CONDITIONS.check(self.conditions)?;
        let operand = match operand {
            Json::List(items) => {
                limits::LIST_VALUES.check(items.len())?;
                Operand::List(items.into_iter().map(|item| self.operand(item)).collect::<Result<_>>()?)
            }
            other => self.operand(other)?,
        };
        Ok(Filter::condition_at(self.path.as_str().into(), field, operator, operand))
    }

    fn operand(&self, mut json: Json) -> Result<Operand> {
        if !matches!(json, Json::Object(_) | Json::List(_)) {
            return Ok(Operand::Value(json));
        }
        match (json.take("$field"), json.take("addDays"), json) {
            (Some(Json::Text(name)), days, Json::Object(rest)) if rest.is_empty() => {
                Ok(Operand::Field { name, add_days: days.map(|days| self.operand(days).map(Box::new)).transpose()? })
            }
            (.., Json::List(_)) => Err(self.fault("a list is not a value")),
            _ => Err(self
                .fault("this object is neither a value nor a reference")
                .help(r#"a reference is {"$field": "name"}, with at most an "addDays" beside it"#)),
        }
    }
}
