//! Text patterns: the one form that `$like`, `$contains` and their kin all bind to.

use crate::{Code, Result, limits};

/// A pattern for a whole text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// What must follow one another. No two literals and no two `Any`s are adjacent.
    pub parts: Vec<Part>,
    /// The text's A–Z are lowered first, as the literals' already are.
    pub folds: bool,
}

/// A piece of a [`Pattern`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// This text.
    Literal(String),
    /// Any one character.
    One,
    /// Any characters, or none.
    Any,
}

impl Pattern {
    /// Reads `%`, `_` and `\` as `$like` does.
    pub fn like(text: &str, folds: bool) -> Result<Self> {
        limits::PATTERN_BYTES.check(text.len())?;
        let mut pattern = Self { parts: Vec::new(), folds };
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            match character {
                '%' => pattern.push_any(),
                '_' => pattern.parts.push(Part::One),
                '\\' => pattern.push(characters.next().ok_or_else(|| {
                    Code::InvalidFilter
                        .error("the pattern ends in a lone `\\`")
                        .help("write `\\\\` to match a backslash")
                })?),
                _ => pattern.push(character),
            }
        }
        Ok(pattern)
    }

    /// Literal text, with anything allowed `before` or `after` it.
    pub fn around(before: bool, text: &str, after: bool, folds: bool) -> Result<Self> {
        limits::PATTERN_BYTES.check(text.len())?;
        let mut pattern = Self { parts: Vec::new(), folds };
        if before {
            pattern.push_any();
        }
        text.chars().for_each(|character| pattern.push(character));
        if after {
            pattern.push_any();
        }
        Ok(pattern)
    }

    fn push(&mut self, character: char) {
        let character = if self.folds { character.to_ascii_lowercase() } else { character };
        match self.parts.last_mut() {
            Some(Part::Literal(literal)) => literal.push(character),
            _ => self.parts.push(Part::Literal(character.into())),
        }
    }

    fn push_any(&mut self) {
        if self.parts.last() != Some(&Part::Any) {
            self.parts.push(Part::Any);
        }
    }

    /// Whether the whole of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        if self.folds && text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return self.matches(&compact_str::CompactString::from(text).to_ascii_lowercase());
        }
        // The first run holds to the start and the last to the end. Each one between takes its earliest place.
        let mut runs = self.parts.split(|part| *part == Part::Any);
        let Some(rest) = strip_start(runs.next().unwrap_or_default(), text) else { return false };
        let Some(last) = runs.next_back() else { return rest.is_empty() };
        strip_end(last, rest).and_then(|rest| runs.try_fold(rest, after_first)).is_some()
    }

    /// The most text that every match is known to hold as it is.
    pub(crate) fn longest_literal(&self) -> Option<&str> {
        let literals =
            self.parts.iter().filter_map(|part| if let Part::Literal(text) = part { Some(text) } else { None });
        literals.map(String::as_str).filter(|text| !self.folds && !text.is_empty()).max_by_key(|text| text.len())
    }

    /// The pattern in a database's notation, where `literal` writes one character that must match itself.
    pub fn spell(&self, one: char, any: char, literal: impl Fn(&mut String, char)) -> String {
        let mut text = String::new();
        for part in &self.parts {
            match part {
                Part::Literal(characters) => characters.chars().for_each(|character| literal(&mut text, character)),
                Part::One => text.push(one),
                Part::Any => text.push(any),
            }
        }
        text
    }
}

fn strip_start<'a>(run: &[Part], text: &'a str) -> Option<&'a str> {
    run.iter().try_fold(text, |text, part| match part {
        Part::Literal(literal) => text.strip_prefix(literal.as_str()),
        Part::One | Part::Any => text.strip_prefix(|_| true),
    })
}

fn strip_end<'a>(run: &[Part], text: &'a str) -> Option<&'a str> {
    run.iter().try_rfold(text, |text, part| match part {
        Part::Literal(literal) => text.strip_suffix(literal.as_str()),
        Part::One | Part::Any => text.strip_suffix(|_| true),
    })
}

/// What follows the first place where `run` matches.
fn after_first<'a>(text: &'a str, run: &[Part]) -> Option<&'a str> {
    match run {
        [Part::Literal(literal)] => {
            memchr::memmem::find(text.as_bytes(), literal.as_bytes()).map(|start| &text[start + literal.len()..])
        }
        _ => text.char_indices().find_map(|(start, _)| strip_start(run, &text[start..])),
    }
}
