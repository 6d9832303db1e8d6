//! Rewritten SQL with gaps, which serves every tenant and every statement that differs only in its literals.
//!
//! While SQL is being written, a gap is a mark between two NULs, which no statement can hold.

use std::fmt::Write;

use super::lexer::{Kind, Lexeme};
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::Type;

/// A value that the scope supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TenantParam {
    /// The type of the tenant columns that it is compared with.
    pub ty: Type,
    /// It is the list of tenants that the scope also reads, rather than its own tenant.
    pub is_list: bool,
}

impl TenantParam {
    const TYPES: [Type; 3] = [Type::Text, Type::Integer, Type::Uuid];

    /// A small number that stands for it.
    pub(crate) fn code(self) -> usize {
        Self::TYPES.iter().position(|ty| *ty == self.ty).unwrap_or(0) * 2 + usize::from(self.is_list)
    }

    pub(crate) fn from_code(code: usize) -> Self {
        Self { ty: Self::TYPES[code / 2 % 3], is_list: code % 2 == 1 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Gap {
    /// The literal or the placeholder at this position among the lexemes.
    Value(usize),
    /// The text from one lexeme to another, inside a quoted name.
    Name(usize, usize),
    Tenant(TenantParam),
}

impl Gap {
    pub fn mark(self) -> String {
        match self {
            Self::Value(position) => ["\0v", position.format_into(&mut core::fmt::NumBuffer::new()), "\0"].concat(),
            Self::Name(first, last) => format!("\0n{first}-{last}\0"),
            Self::Tenant(param) => ["\0t", param.code().format_into(&mut core::fmt::NumBuffer::new()), "\0"].concat(),
        }
    }

    pub fn of(mark: &str) -> Option<Self> {
        match mark.trim_matches('\0').split_at_checked(1)? {
            ("v", position) => position.parse().ok().map(Self::Value),
            ("t", code) => code.parse().ok().map(TenantParam::from_code).map(Self::Tenant),
            (_, span) => {
                span.split_once('-').and_then(|(first, last)| Some(Self::Name(first.parse().ok()?, last.parse().ok()?)))
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Template {
    text: String,
    /// Each gap, after so many bytes of the text.
    gaps: Vec<(usize, Gap)>,
}

impl Template {
    pub fn new(marked: &str) -> Self {
        let (mut template, mut pieces) =
            (Self { text: String::with_capacity(marked.len()), gaps: Vec::new() }, marked.split('\0'));
        while let Some(text) = pieces.next() {
            template.text.push_str(text);
            template.gaps.extend(pieces.next().and_then(Gap::of).map(|gap| (template.text.len(), gap)));
        }
        template
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.gaps.iter().map(|(_, gap)| *gap)
    }

    pub fn bytes(&self) -> usize {
        self.text.capacity() + self.gaps.capacity() * size_of::<(usize, Gap)>()
    }

    /// The SQL for one statement. `param` writes each of its placeholders, and `tenant` each value of the scope.
    pub fn fill(
        &self,
        sql: &str,
        lexemes: &[Lexeme],
        dialect: Dialect,
        mut param: impl FnMut(&mut String, &Lexeme),
        mut tenant: impl FnMut(&mut String, TenantParam),
    ) -> String {
        let (mut out, mut done) = (String::with_capacity(self.text.len() + self.gaps.len() * 8), 0);
        for &(at, gap) in &self.gaps {
            out.push_str(&self.text[std::mem::replace(&mut done, at)..at]);
            match gap {
                Gap::Value(position) if lexemes[position].is_literal() => {
                    literal(&mut out, lexemes[position].text, dialect)
                }
                Gap::Value(position) => param(&mut out, &lexemes[position]),
                Gap::Name(first, last) => {
                    // SQLite's name runs on over a comment, up to whatever comes next.
                    let text = &sql[lexemes[first].start..lexemes.get(last + 1).map_or(sql.len(), |next| next.start)];
                    out.push_str(
                        &text.trim_end_matches(|end: char| end.is_ascii_whitespace() || end == ';').replace('`', "``"),
                    );
                }
                Gap::Tenant(which) => tenant(&mut out, which),
            }
        }
        out + &self.text[done..]
    }
}

/// A literal as it was written, except that it no longer depends on `standard_conforming_strings`.
pub(super) fn literal(out: &mut String, text: &str, dialect: Dialect) {
    if dialect == Dialect::Postgres && text.starts_with('\'') && text.contains('\\') {
        out.extend(["E", &text.replace('\\', "\\\\")]);
    } else {
        out.push_str(text);
    }
}

/// A placeholder that keeps its number wherever it now stands, and however often.
pub(super) fn placeholder(out: &mut String, lexeme: &Lexeme) {
    match lexeme.kind {
        Kind::Param(number) if lexeme.text == "?" => _ = write!(out, "?{number}"),
        _ => out.push_str(lexeme.text),
    }
}
