//! A [`Filter`] back to JSON, in the object form.

use std::fmt::{self, Display};

use super::{Filter, Node, Operand};
use crate::Json;

impl Filter {
    /// The tree in the object form. Reading that gives an equal tree.
    pub fn to_json(&self) -> Json {
        let (key, value) = match &self.node {
            Node::And(parts) if parts.is_empty() => return Json::Object(Vec::new()),
            Node::And(parts) => ("$and", parts.iter().map(Self::to_json).collect()),
            Node::Or(parts) => ("$or", parts.iter().map(Self::to_json).collect()),
            Node::Not(inner) => ("$not", inner.to_json()),
            Node::Condition(condition) => {
                (condition.field.as_str(), Json::object([(condition.operator.name(), condition.operand.to_json())]))
            }
            Node::TooDeep => return "a tree past the limit on depth".into(),
        };
        Json::object([(key, value)])
    }
}

impl Operand {
    fn to_json(&self) -> Json {
        match self {
            Self::Value(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Field { name, add_days } => {
                let days = add_days.iter().map(|days| ("addDays", days.to_json()));
                Json::object([("$field", name.into())].into_iter().chain(days))
            }
        }
    }
}

impl Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_json().fmt(f)
    }
}
