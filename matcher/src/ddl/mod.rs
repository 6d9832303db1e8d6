//! Reads SQL's data definitions: whole scripts for [`Memory`](crate::Memory), and the pieces that a database's
//! catalog gives as text.

mod expression;
mod keys;
mod script;
mod types;

pub(crate) use script::Catalog;
use sqlparser::ast::{Ident, ObjectName, Statement};
use sqlparser::dialect::{PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
pub use types::column;

use crate::schema::{Column, Fill, Table, UniqueKey};
use crate::{Code, Error, Result, Schema, Text, excerpt, limits};

/// Whose SQL a text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// SQLite's.
    Sqlite,
    /// PostgreSQL's.
    Postgres,
}

impl Schema {
    /// Reads a script as PostgreSQL would, except that a lone `INTEGER PRIMARY KEY` is generated.
    ///
    /// Whatever [`Memory`](crate::Memory) could not honour is `UNSUPPORTED_SQL`, with its name and its line.
    pub fn from_ddl(script: &str) -> Result<Self> {
        let mut catalog = Catalog::default();
        catalog.apply(script)?;
        Ok(catalog.schema)
    }
}

/// A name as both engines read it literally.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// What the text of a column's default amounts to.
pub fn default(column: &Column, sql: &str, dialect: Dialect) -> Fill {
    let read = |parser: &mut Parser| expression::default(column, &parser.parse_expr().map_err(syntax)?);
    dialect.tokens(sql).and_then(|tokens| dialect.parse(tokens, read)).unwrap_or(Fill::Unknown)
}

/// The key that a `CREATE UNIQUE INDEX` statement makes, if a where tree can say it.
pub fn unique_index(table: &Table, sql: &str, dialect: Dialect) -> Option<UniqueKey> {
    let read = |parser: &mut Parser| match parser.parse_statement().map_err(syntax)? {
        Statement::CreateIndex(index) => keys::unique_index(table, &index, dialect),
        other => Err(unsupported(other)),
    };
    dialect.tokens(sql).and_then(|tokens| dialect.parse(tokens, read)).ok()
}

/// Whether a statement has this keyword, outside its strings, quoted names and comments. If in doubt, it has.
pub fn has_keyword(sql: &str, keyword: &str, dialect: Dialect) -> bool {
    let is_it = |token: &TokenWithSpan| matches!(&token.token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword));
    sql.to_ascii_uppercase().contains(keyword) && dialect.tokens(sql).map_or(true, |tokens| tokens.iter().any(is_it))
}

impl Dialect {
    fn grammar(self) -> &'static dyn sqlparser::dialect::Dialect {
        match self {
            Self::Sqlite => &SQLiteDialect {},
            Self::Postgres => &PostgreSqlDialect {},
        }
    }

    fn tokens(self, sql: &str) -> Result<Vec<TokenWithSpan>> {
        let mut tokens =
            Tokenizer::new(self.grammar(), sql).tokenize_with_location().map_err(|error| syntax(error.into()))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        Ok(tokens)
    }

    /// Lets `read` parse all of `tokens`. The tree must not outlive it: even dropping a long chain recurses.
    fn parse<T>(self, tokens: Vec<TokenWithSpan>, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
        limits::DDL_TOKENS.check(tokens.len())?;
        let stack = (128 << 10) + tokens.len() * 4096;
        stacker::maybe_grow(stack, stack, || {
            let mut parser = Parser::new(self.grammar()).with_tokens_with_locations(tokens);
            let done = read(&mut parser)?;
            parser.expect_token(&Token::EOF).map_err(syntax)?;
            Ok(done)
        })
    }
}

/// A name as PostgreSQL keeps it.
fn name(ident: &Ident) -> Text {
    let name = Text::from(&ident.value[..ident.value.floor_char_boundary(63)]);
    if ident.quote_style.is_some() { name } else { name.to_ascii_lowercase() }
}

/// The last part of a name, such as a function's or a collation's.
fn last_name(object: &ObjectName) -> Text {
    object.0.last().and_then(|part| part.as_ident()).map(name).unwrap_or_default()
}

fn column_id(table: &Table, ident: &Ident, dialect: Dialect) -> Result<usize> {
    let folded = || table.columns.iter().position(|column| column.name.eq_ignore_ascii_case(&ident.value));
    match (dialect == Dialect::Sqlite).then(folded).flatten() {
        Some(column) => Ok(column),
        None => table.id(&name(ident), Code::InvalidRequest),
    }
}

fn syntax(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => Code::LimitExceeded.error("an expression is nested too deeply"),
        ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => {
            Code::UnsupportedSql.error(format!("cannot read the SQL: {cause}"))
        }
    }
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Code::UnsupportedSql.error(format!("the in-memory driver cannot honour `{}`", excerpt(what)))
}

fn invalid(cause: String) -> Error {
    Code::InvalidRequest.error(cause)
}
