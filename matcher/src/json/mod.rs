//! Input as the user wrote it, before any column gives it a type.

mod parse;
mod serde_in;

use std::fmt::{self, Display};
use std::io;

use crate::Text;

/// A JSON value that loses nothing: objects keep their order and their repeated keys, and numbers their digits.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number that fits 64 bits.
    Integer(i64),
    /// A number that is the shortest spelling of this float.
    Float(f64),
    /// Any other number, as written.
    Digits(Box<str>),
    /// A string.
    Text(Text),
    /// A list.
    List(Vec<Json>),
    /// An object.
    Object(Vec<(Text, Json)>),
}

impl Json {
    /// An object of these entries.
    pub fn object<K: Into<Text>>(entries: impl IntoIterator<Item = (K, Json)>) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    /// The value of an object's key.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let Self::Object(entries) = self else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Removes an object's key, and returns its value.
    pub fn take(&mut self, key: &str) -> Option<Json> {
        let Self::Object(entries) = self else { return None };
        let position = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(position).1)
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A key that this object has more than once.
    pub fn repeated_key(&self) -> Option<&str> {
        let Self::Object(entries) = self else { return None };
        let mut seen = foldhash::HashSet::default();
        entries.iter().map(|(key, _)| key.as_str()).find(|key| entries.len() > 1 && !seen.insert(*key))
    }

    /// What kind of value this is, for a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Integer(_) | Self::Float(_) | Self::Digits(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
        }
    }

    /// Writes the value as compact JSON text.
    pub fn write(&self, out: &mut impl io::Write) -> io::Result<()> {
        match self {
            Self::Null => out.write_all(b"null"),
            Self::Bool(value) => Ok(serde_json::to_writer(out, value)?),
            Self::Integer(value) => Ok(serde_json::to_writer(out, value)?),
            Self::Float(value) => Ok(serde_json::to_writer(out, value)?),
            Self::Digits(digits) => out.write_all(digits.as_bytes()),
            Self::Text(text) => Ok(serde_json::to_writer(out, text.as_str())?),
            Self::List(items) => write_between(out, b"[]", items, |out, item| item.write(out)),
            Self::Object(entries) => write_between(out, b"{}", entries, |out, (key, value)| {
                serde_json::to_writer(&mut *out, key.as_str())?;
                out.write_all(b":")?;
                value.write(out)
            }),
        }
    }
}

/// Writes items with commas between them and brackets around them.
pub(crate) fn write_between<W: io::Write, T>(
    out: &mut W,
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(&brackets[..1])?;
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.write_all(b",")?;
        }
        write(out, item)?;
    }
    out.write_all(&brackets[1..])
}

/// Shows what `write` writes.
pub(crate) fn show(f: &mut fmt::Formatter<'_>, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> fmt::Result {
    let mut bytes = Vec::new();
    write(&mut bytes).map_err(|_| fmt::Error)?;
    f.write_str(&String::from_utf8_lossy(&bytes))
}

impl Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |out| self.write(out))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&Text> for Json {
    fn from(text: &Text) -> Self {
        Self::Text(text.clone())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or_else(|_| Self::number(&number.to_string()), Self::Integer)
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
