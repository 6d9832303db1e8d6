//! JSON text to [`Json`].

use std::str::FromStr;

use jiter::{Jiter, JiterError, Peek};

use super::Json;
use crate::{Code, Error, Result, Text, limits};

impl Json {
    /// Reads one JSON text. Anything else is `INVALID_REQUEST`, with the position.
    pub fn parse(text: &[u8]) -> Result<Self> {
        limits::JSON_BYTES.check(text.len())?;
        let mut reader = Reader { tokens: Jiter::new(text), values: 0 };
        let first = reader.tokens.peek().map_err(malformed)?;
        let json = reader.value(first, 0)?;
        reader.tokens.finish().map_err(malformed)?;
        Ok(json)
    }

    /// The number that `digits` spells, in the narrowest form that loses none of them.
    pub fn number(digits: &str) -> Self {
        if let Ok(integer) = digits.parse() {
            return Self::Integer(integer);
        }
        let is_whole = !digits.contains(['.', 'e', 'E']);
        let is_exact = |float: f64| {
            // Up to 15 digits always survive a normal float, which spares most numbers the printing.
            (digits.len() <= 15 && float.is_normal())
                || significant(digits).eq(significant(&compact_str::format_compact!("{float:e}")))
        };
        match digits.parse::<f64>() {
            // A whole number near the ends of the integers keeps its digits: its float may lie within them.
            Ok(float) if float.is_finite() && !(is_whole && float.abs() < 1e28) && is_exact(float) => {
                Self::Float(float)
            }
            _ => Self::Digits(digits.into()),
        }
    }
}

/// The digits of a number, from its first nonzero one to its last.
fn significant(number: &str) -> impl Iterator<Item = char> {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.trim_matches(['-', '+', '0', '.']).chars().filter(|digit| *digit != '.')
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text.as_bytes())
    }
}

struct Reader<'a> {
    tokens: Jiter<'a>,
    values: usize,
}

impl Reader<'_> {
    fn value(&mut self, peek: Peek, depth: usize) -> Result<Json> {
        self.values += 1;
        limits::JSON_VALUES.check(self.values)?;
        limits::JSON_DEPTH.check(depth)?;
        let scalar = match peek {
            Peek::Array => return self.list(depth + 1),
            Peek::Object => return self.object(depth + 1),
            Peek::Null => self.tokens.known_null().map(|()| Json::Null),
            Peek::True | Peek::False => self.tokens.known_bool(peek).map(Json::Bool),
            Peek::String => self.tokens.known_str().map(Json::from),
            _ => self.tokens.known_number_bytes(peek).map(|digits| Json::number(&String::from_utf8_lossy(digits))),
        };
        scalar.map_err(malformed)
    }

    fn list(&mut self, depth: usize) -> Result<Json> {
        let mut items = Vec::new();
        let mut next = self.tokens.known_array().map_err(malformed)?;
        while let Some(peek) = next {
            items.push(self.value(peek, depth)?);
            next = self.tokens.array_step().map_err(malformed)?;
        }
        // The limit on values bounds memory only if each value is small.
        items.shrink_to_fit();
        Ok(Json::List(items))
    }

    fn object(&mut self, depth: usize) -> Result<Json> {
        let mut entries = Vec::new();
        let mut next = self.tokens.known_object().map_err(malformed)?.map(Text::from);
        while let Some(key) = next {
            let peek = self.tokens.peek().map_err(malformed)?;
            entries.push((key, self.value(peek, depth)?));
            next = self.tokens.next_key().map_err(malformed)?.map(Text::from);
        }
        if entries.len() <= entries.capacity() / 2 {
            entries.shrink_to_fit();
        }
        Ok(Json::Object(entries))
    }
}

fn malformed(error: JiterError) -> Error {
    Code::InvalidRequest.error(format!("not JSON: {} at byte {}", error.error_type, error.index + 1))
}
