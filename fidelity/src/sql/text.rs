//! SQL in pieces, each of which knows what simpler thing could stand in its place.

use std::fmt::Write;

use tenantwall_matcher::Json;
use tenantwall_matcher::ddl::Dialect;

use crate::shrink::{Shrink, Smaller, each};

/// Part of a statement.
#[derive(Clone, Debug)]
pub(super) enum Sql {
    Text(String),
    Param(Json),
    All(Vec<Sql>),
    /// The first, which may shrink to any of the others.
    Or(Box<Sql>, Vec<Sql>),
    /// What is written behind the wall, and what is written with no wall, where nothing fills in the tenant.
    Stamp(String, String),
}

/// Pieces one after another.
macro_rules! sql {
    ($($part:expr),* $(,)?) => { $crate::sql::text::Sql::All(vec![$($crate::sql::text::Sql::from($part)),*]) };
}
pub(super) use sql;

/// How parameters are spelt.
#[derive(Clone, Copy, Debug)]
pub(super) enum Placeholders {
    Numbered(&'static str),
    Bare,
}

impl Placeholders {
    pub fn of(dialect: Dialect) -> &'static [Self] {
        match dialect {
            Dialect::Postgres => &[Self::Numbered("$")],
            Dialect::Sqlite => &[Self::Bare, Self::Bare, Self::Numbered("?"), Self::Numbered(":p")],
        }
    }
}

impl Sql {
    pub const NOTHING: Self = Self::All(Vec::new());

    pub fn or(self, simpler: impl Into<Self>) -> Self {
        match self {
            Self::Or(full, others) => Self::Or(full, [simpler.into()].into_iter().chain(others).collect()),
            full => Self::Or(full.into(), vec![simpler.into()]),
        }
    }

    pub fn optional(self) -> Self {
        self.or(Self::NOTHING)
    }

    pub fn list(parts: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::All(parts.into_iter().flat_map(|part| [", ".into(), part.into()]).skip(1).collect())
    }

    /// The text, and its parameters.
    pub fn spelt(&self, placeholders: Placeholders, is_walled: bool) -> (String, Vec<Json>) {
        let (mut text, mut params, mut rest) = (String::new(), Vec::new(), vec![self]);
        while let Some(part) = rest.pop() {
            match part {
                Self::Text(own) => text.push_str(own),
                Self::Stamp(walled, bare) => text.push_str(if is_walled { walled } else { bare }),
                Self::All(parts) => rest.extend(parts.iter().rev()),
                Self::Or(full, _) => rest.push(full),
                Self::Param(value) => {
                    params.push(value.clone());
                    match placeholders {
                        Placeholders::Numbered(sign) => _ = write!(text, "{sign}{}", params.len()),
                        Placeholders::Bare => text.push('?'),
                    }
                }
            }
        }
        (text, params)
    }
}

impl Shrink for Sql {
    fn smaller(&self) -> Smaller<'_, Self> {
        match self {
            Self::All(parts) => Box::new(each(parts).map(Self::All)),
            Self::Or(full, others) => {
                Box::new(others.iter().cloned().chain(full.smaller().map(|full| Self::Or(full.into(), others.clone()))))
            }
            Self::Text(_) | Self::Param(_) | Self::Stamp(..) => Box::new(std::iter::empty()),
        }
    }
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&String> for Sql {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}
