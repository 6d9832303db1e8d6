//! Cuts SQL into lexemes exactly where the engine does.
//!
//! A tokenizer that ends a string or a comment in another place than the engine's is a way round the wall, so this
//! one follows each engine's own rules, and refuses what it does not know.

use crate::matcher::ddl::Dialect;
use crate::matcher::limits::Limit;
use crate::{Code, Error, Result};

const SQL_BYTES: Limit = Limit::new(16 << 20, "bytes in a SQL text");
const LEXEMES: Limit = Limit::new(2_000_000, "words, values and signs in a SQL text");
const PARAMETERS: Limit = Limit::new(65_000, "parameters in a statement");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A name in quotes.
    Quoted,
    /// A string of any sort, or a blob.
    String,
    Number,
    /// A placeholder, with the number that the engine gives it.
    Param(u32),
    /// An operator, or punctuation.
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lexeme<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Its byte offset.
    pub start: usize,
}

impl Lexeme<'_> {
    /// Whether this is the keyword or the sign `word`, which is given in lower case.
    #[inline]
    pub fn is(&self, word: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign) && self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::String | Kind::Number)
    }

    /// The name or the plain string that it spells, without its quotes.
    pub fn unquoted(&self) -> String {
        match self.text.as_bytes() {
            [b'[', ..] if self.kind == Kind::Quoted => self.text[1..self.text.len() - 1].into(),
            [quote @ (b'"' | b'`' | b'\''), ..] => {
                let quote = char::from(*quote).to_string();
                self.text[1..self.text.len() - 1].replace(&quote.repeat(2), &quote)
            }
            _ => self.text.into(),
        }
    }

    /// How far it opens or closes a level of nesting.
    pub fn nesting(&self) -> isize {
        match (self.kind, self.text) {
            (Kind::Sign, "(" | "[") => 1,
            (Kind::Sign, ")" | "]") => -1,
            _ => 0,
        }
    }
}

/// A syntax error at a byte offset.
pub(super) fn syntax_error(sql: &str, offset: usize, cause: impl std::fmt::Display) -> Error {
    let before = &sql[..sql.floor_char_boundary(offset)];
    let (line, column) =
        (before.matches('\n').count() + 1, before.chars().rev().take_while(|c| *c != '\n').count() + 1);
    Code::UnsupportedSql.error(format!("syntax error at line {line}, column {column}: {cause}"))
}

/// The lexemes of a text, without its spaces and comments.
pub(crate) fn lex(sql: &str, dialect: Dialect) -> Result<Vec<Lexeme<'_>>> {
    SQL_BYTES.check(sql.len())?;
    if let Some(offset) = sql.find('\0') {
        return Err(syntax_error(sql, offset, "a NUL character"));
    }
    let mut lexer =
        Lexer { sql, at: 0, is_postgres: dialect == Dialect::Postgres, params: 0, names: Default::default() };
    let mut lexemes = Vec::with_capacity((sql.len() / 4).min(4096));
    while lexer.skip_blanks()? {
        let start = lexer.at;
        let kind = lexer.lexeme().map_err(|cause| syntax_error(sql, start, cause))?;
        lexemes.push(Lexeme { kind, text: &sql[start..lexer.at], start });
        LEXEMES.check(lexemes.len())?;
        PARAMETERS.check(lexer.params as usize)?;
    }
    Ok(lexemes)
}

struct Lexer<'a> {
    sql: &'a str,
    at: usize,
    is_postgres: bool,
    /// The highest number of a placeholder so far.
    params: u32,
    names: foldhash::HashMap<&'a str, u32>,
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte >= 0x80
}

fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}

type Lexed = Result<Kind, &'static str>;

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.sql.as_bytes()[self.at..]
    }

    fn skip_while(&mut self, test: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|byte| test(**byte)).count();
    }

    /// Moves to the next lexeme, if there is one.
    fn skip_blanks(&mut self) -> Result<bool> {
        loop {
            match self.rest() {
                [] => return Ok(false),
                [b' ' | b'\t' | b'\n' | b'\r' | b'\x0c', ..] => self.at += 1,
                [0xef, 0xbb, 0xbf, ..] if !self.is_postgres => self.at += 3,
                [b'-', b'-', ..] if self.is_postgres => self.skip_while(|byte| byte != b'\n' && byte != b'\r'),
                [b'-', b'-', ..] => self.skip_while(|byte| byte != b'\n'),
                [b'/', b'*', ..] => self.comment()?,
                _ => return Ok(true),
            }
        }
    }

    /// PostgreSQL's comments nest. SQLite's do not, and need no end.
    fn comment(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at, 1);
        self.at += 2;
        while depth > 0 {
            match self.rest() {
                [] if self.is_postgres => return Err(syntax_error(self.sql, start, "the comment has no end")),
                [] => break,
                [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                [b'/', b'*', ..] if self.is_postgres => (depth, self.at) = (depth + 1, self.at + 2),
                _ => self.at += 1,
            }
        }
        Ok(())
    }

    fn lexeme(&mut self) -> Lexed {
        match (self.rest(), self.is_postgres) {
            ([b'\'', ..], _) => self.quoted(1, b'\'', false, Kind::String),
            ([b'e' | b'E', b'\'', ..], true) => self.quoted(2, b'\'', true, Kind::String),
            ([b'x' | b'X', b'\'', ..], _) | ([b'b' | b'B', b'\'', ..], true) => {
                self.at += 2;
                self.skip_while(|byte| byte.is_ascii_hexdigit());
                (self.rest().first() == Some(&b'\'')).ok_or("a malformed blob")?;
                self.at += 1;
                Ok(Kind::String)
            }
            ([b'u' | b'U', b'&', b'\'' | b'"', ..], true) => {
                Err("`U&` escapes are not supported; write the characters themselves")
            }
            ([quote @ b'"', ..], _) | ([quote @ b'`', ..], false) => self.quoted(1, *quote, false, Kind::Quoted),
            ([b'[', rest @ ..], false) => {
                self.at += rest.iter().position(|byte| *byte == b']').ok_or("the name has no end")? + 2;
                Ok(Kind::Quoted)
            }
            ([first, ..], _) if starts_word(*first) => {
                self.skip_while(continues_word);
                Ok(Kind::Word)
            }
            ([b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..], _) => self.number(),
            ([b'$', b'0'..=b'9', ..], true) | ([b'?', ..], false) => self.numbered(),
            ([b'$', ..], true) => self.dollar_quoted(),
            ([b':' | b'@' | b'$', next, ..], false) if continues_word(*next) => self.named(),
            (_, true) => self.postgres_sign(),
            (rest, false) => {
                const SIGNS: &[&str] = &["->>", "->", "||", "<<", ">>", "<=", ">=", "<>", "!=", "=="];
                let long = SIGNS.iter().find(|sign| rest.starts_with(sign.as_bytes())).map(|sign| sign.len());
                self.at += long.or(b"(),;.+-*/%=<>&|~".contains(&rest[0]).then_some(1)).ok_or("an unknown sign")?;
                Ok(Kind::Sign)
            }
        }
    }

    fn quoted(&mut self, opening: usize, quote: u8, has_escapes: bool, kind: Kind) -> Lexed {
        self.at += opening;
        loop {
            self.skip_while(|byte| byte != quote && !(has_escapes && byte == b'\\'));
            match self.rest() {
                [b'\\', _, ..] => self.at += 2,
                [] | [b'\\'] => return Err("the quote has no end"),
                [_, next, ..] if *next == quote => self.at += 2,
                _ => {
                    self.at += 1;
                    return Ok(kind);
                }
            }
        }
    }

    fn number(&mut self) -> Lexed {
        let digits = |byte: u8| byte.is_ascii_digit() || byte == b'_';
        if let [b'0', b'x' | b'X', next, ..] = self.rest()
            && next.is_ascii_hexdigit()
        {
            self.at += 2;
            self.skip_while(|byte| byte.is_ascii_hexdigit() || byte == b'_');
        } else {
            self.skip_while(digits);
            if let [b'.', ..] = self.rest() {
                self.at += 1;
                self.skip_while(digits);
            }
            match self.rest() {
                [b'e' | b'E', b'0'..=b'9', ..] => self.at += 1,
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => self.at += 2,
                _ => {}
            }
            self.skip_while(digits);
        }
        if self.rest().first().is_some_and(|next| continues_word(*next)) {
            Err("a malformed number")
        } else {
            Ok(Kind::Number)
        }
    }

    fn numbered(&mut self) -> Lexed {
        self.at += 1;
        let start = self.at;
        self.skip_while(|byte| byte.is_ascii_digit());
        let number = match &self.sql[start..self.at] {
            "" => self.params + 1,
            digits => digits.parse().ok().filter(|number| *number > 0).ok_or("a malformed placeholder")?,
        };
        self.params = self.params.max(number);
        Ok(Kind::Param(number))
    }

    fn named(&mut self) -> Lexed {
        let start = self.at;
        self.at += 1;
        self.skip_while(continues_word);
        // SQLite would take these as a part of the name, as Tcl does.
        if let [b'(' | b':', ..] = self.rest() {
            return Err("a malformed placeholder");
        }
        let number = *self.names.entry(&self.sql[start..self.at]).or_insert(self.params + 1);
        self.params = self.params.max(number);
        Ok(Kind::Param(number))
    }

    fn dollar_quoted(&mut self) -> Lexed {
        let start = self.at;
        self.at += 1;
        self.skip_while(|byte| byte != b'$' && continues_word(byte));
        (self.rest().first() == Some(&b'$')).ok_or("a stray `$`")?;
        let tag = &self.sql[start..=self.at];
        self.at += 1 + self.sql[self.at + 1..].find(tag).ok_or("the quote has no end")? + tag.len();
        Ok(Kind::String)
    }

    fn postgres_sign(&mut self) -> Lexed {
        let rest = self.rest();
        self.at += match rest {
            [b':', b':' | b'=', ..] => 2,
            [b'(' | b')' | b'[' | b']' | b',' | b';' | b'.' | b':', ..] => 1,
            _ => {
                let is_part = |at: &usize| {
                    let is_comment = matches!(rest[*at..], [b'-', b'-', ..] | [b'/', b'*', ..]);
                    b"+-*/<>=~!@#%^&|`?".contains(&rest[*at]) && !is_comment
                };
                let operator = &rest[..(0..rest.len().min(64)).take_while(is_part).count()];
                // In `a=-1` the minus belongs to the number, unless the operator has a sign that SQL's own lack.
                match operator.iter().rposition(|byte| !b"+-".contains(byte)) {
                    _ if operator.is_empty() || operator.len() == 64 => return Err("an unknown sign"),
                    _ if operator.iter().any(|byte| b"~!@#%^&|`?".contains(byte)) => operator.len(),
                    last => last.unwrap_or(0) + 1,
                }
            }
        };
        Ok(Kind::Sign)
    }
}
