//! JSON to a [`Request`].

use std::str::FromStr;

use super::{Aggregate, Aggregation, Function, GroupBy, Op, Page, Query, Request};
use crate::operation::Granularity;
use crate::{Code, Error, Filter, Json, Result, Text, excerpt, limits};

/// Each `op`, with the keys that it takes besides `op` and `table`.
const OPS: &[(&str, &[&str])] = &[
    ("find", &["where", "fields", "orderBy", "limit", "offset"]),
    ("findOne", &["where", "fields", "orderBy"]),
    ("count", &["where"]),
    ("distinct", &["field", "where"]),
    ("aggregate", &["where", "groupBy", "aggregations", "having", "orderBy", "limit", "offset"]),
    ("insert", &["rows"]),
    ("upsert", &["rows", "key"]),
    ("update", &["where", "set"]),
    ("delete", &["where"]),
];

impl Request {
    /// Reads a request from an object with `op`, `table` and the keys of that `op`.
    ///
    /// Any other key is `INVALID_REQUEST`, so that a misspelt `where` never means every row.
    pub fn from_json(json: Json) -> Result<Self> {
        let mut keys = Keys::of(json, "a request")?;
        let &(name, known) = keys.need("op", |json| choice(json, OPS, |(name, _)| name))?;
        let table = keys.need("table", text)?;
        keys.only(known)?;
        let op = match name {
            "find" => Op::Find(keys.query()?),
            "findOne" => Op::FindOne(keys.query()?),
            "count" => Op::Count(keys.filter("where")?),
            "distinct" => Op::Distinct(keys.need("field", text)?, keys.filter("where")?),
            "aggregate" => Op::Aggregate(Box::new(keys.aggregate()?)),
            "insert" => Op::Insert(keys.need("rows", items)?),
            "upsert" => Op::Upsert(keys.need("rows", items)?, keys.need("key", |json| list(json, text))?),
            "update" => Op::Update(keys.required_filter()?, keys.need("set", Ok)?),
            _ => Op::Delete(keys.required_filter()?),
        };
        Ok(Self { table, op })
    }
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_json(text.parse()?)
    }
}

/// An object whose keys are taken one by one. Each fault in it is `INVALID_REQUEST`.
#[derive(Debug)]
pub struct Keys {
    object: Json,
    what: &'static str,
}

fn fault(cause: impl Into<String>) -> Error {
    Code::InvalidRequest.error(cause)
}

impl Keys {
    /// Opens an object with no repeated key. `what` names it in errors.
    pub fn of(object: Json, what: &'static str) -> Result<Self> {
        if !matches!(object, Json::Object(_)) {
            return Err(fault(format!("{what} is an object, not {}", object.kind())));
        }
        match object.repeated_key() {
            Some(key) => Err(fault(format!("{what} has the key `{}` twice", excerpt(key)))),
            None => Ok(Self { object, what }),
        }
    }

    /// Refuses any key that is left and is not `known`.
    pub fn only(&self, known: &[&str]) -> Result<()> {
        let Json::Object(entries) = &self.object else { return Ok(()) };
        let Some((key, _)) = entries.iter().find(|(key, _)| !known.contains(&key.as_str())) else { return Ok(()) };
        let error = fault(format!("{} has the unknown key `{}`", self.what, excerpt(key)));
        let error = if known.is_empty() { error } else { error.help(format!("its keys may be: {}", known.join(", "))) };
        Err(error.suggest(key, known.iter().copied()))
    }

    /// Takes a key that may be missing.
    pub fn take<T>(&mut self, key: &str, read: impl FnOnce(Json) -> Result<T>) -> Result<Option<T>> {
        self.object.take(key).map(read).transpose().map_err(|error| error.at(key))
    }

    /// Takes a key that must be there.
    pub fn need<T>(&mut self, key: &str, read: impl FnOnce(Json) -> Result<T>) -> Result<T> {
        self.take(key, read)?.ok_or_else(|| fault(format!("{} needs the key `{key}`", self.what)))
    }

    /// Reads a string.
    pub fn text(json: Json) -> Result<Text> {
        text(json)
    }

    /// Reads a list.
    pub fn items(json: Json) -> Result<Vec<Json>> {
        items(json)
    }

    fn filter(&mut self, key: &str) -> Result<Filter> {
        self.object.take(key).map_or(Ok(Filter::EVERYTHING), |tree| Filter::parse(tree, key))
    }

    fn required_filter(&mut self) -> Result<Filter> {
        let tree = self.need("where", Ok).map_err(|error| error.help(r#"to reach every row, say "where": {}"#))?;
        Filter::parse(tree, "where")
    }

    fn query(&mut self) -> Result<Query> {
        let fields = self.take("fields", |json| list(json, text))?;
        Ok(Query { fields, page: self.page()?, filter: self.filter("where")? })
    }

    fn page(&mut self) -> Result<Page> {
        Ok(Page {
            order: self.take("orderBy", |json| list(json, sort))?.unwrap_or_default(),
            offset: self.take("offset", count)?.unwrap_or(0),
            limit: self.take("limit", count)?,
        })
    }

    fn aggregate(&mut self) -> Result<Aggregate> {
        Ok(Aggregate {
            group_by: self.take("groupBy", |json| list(json, group_by))?.unwrap_or_default(),
            aggregations: self.take("aggregations", |json| list(json, aggregation))?.unwrap_or_default(),
            page: self.page()?,
            filter: self.filter("where")?,
            having: self.filter("having")?,
        })
    }
}

fn sort(json: Json) -> Result<(Text, bool)> {
    let mut keys = Keys::of(json, "an order")?;
    keys.only(&["field", "order"])?;
    let order = keys.take("order", |json| choice(json, &["asc", "desc"], |name| name))?;
    Ok((keys.need("field", text)?, order == Some(&"desc")))
}

fn group_by(json: Json) -> Result<GroupBy> {
    if let Json::Text(field) = json {
        return Ok(GroupBy { alias: field.clone(), field, granularity: None });
    }
    let mut keys = Keys::of(json, "a group")?;
    keys.only(&["field", "dateGranularity", "alias"])?;
    let field = keys.need("field", text)?;
    let granularity = keys.take("dateGranularity", |json| choice(json, Granularity::ALL, |period| period.name()))?;
    Ok(GroupBy {
        alias: keys.take("alias", text)?.unwrap_or_else(|| field.clone()),
        field,
        granularity: granularity.copied(),
    })
}

fn aggregation(json: Json) -> Result<Aggregation> {
    let mut keys = Keys::of(json, "an aggregation")?;
    keys.only(&["function", "field", "alias"])?;
    let function = *keys.need("function", |json| choice(json, Function::ALL, |function| function.name()))?;
    Ok(Aggregation { function, field: keys.take("field", text)?, alias: keys.need("alias", text)? })
}

fn expected(what: &str, json: &Json) -> Error {
    fault(format!("expected {what}, found `{}`", excerpt(json)))
}

fn text(json: Json) -> Result<Text> {
    if let Json::Text(text) = json { Ok(text) } else { Err(expected("a string", &json)) }
}

fn count(json: Json) -> Result<u64> {
    if let Json::Integer(count @ 0..) = json { Ok(count as u64) } else { Err(expected("a whole number from 0", &json)) }
}

fn items(json: Json) -> Result<Vec<Json>> {
    if let Json::List(items) = json { Ok(items) } else { Err(expected("a list", &json)) }
}

fn list<T>(json: Json, read: fn(Json) -> Result<T>) -> Result<Vec<T>> {
    let items = items(json)?;
    limits::NAMES.check(items.len())?;
    items.into_iter().map(read).collect()
}

fn choice<T>(json: Json, choices: &'static [T], name: fn(&'static T) -> &'static str) -> Result<&'static T> {
    choices.iter().find(|choice| json.as_str() == Some(name(choice))).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(name).collect();
        expected(&format!("one of {}", names.join(", ")), &json).suggest(json.as_str().unwrap_or_default(), names)
    })
}
