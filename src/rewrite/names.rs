//! Names, as each engine reads them. Every name is written back in quotes, so none can turn into a keyword.

use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};

use super::lexer::{Kind, Lexeme};
use super::{refuse, unsupported};
use crate::Result;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::{ColumnId, Table};
use crate::matcher::{Text, excerpt};

/// What the wall's own aliases, CTEs, savepoints and functions start with.
const RESERVED: &str = "tenantwall";

/// The name that the engine keeps for what was written.
fn kept(written: &str, is_quoted: bool, dialect: Dialect) -> Result<Text> {
    let is_reserved = |rest: &str| rest.is_empty() || rest.starts_with('_');
    if written
        .split_at_checked(RESERVED.len())
        .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(RESERVED) && is_reserved(rest))
    {
        return Err(refuse(
            format_args!("the name `{}`", excerpt(written)),
            "names that start with `tenantwall_` are the wall's own",
        ));
    }
    if written.contains('\0') {
        return Err(unsupported("a value in the place of a name"));
    }
    if dialect == Dialect::Sqlite {
        return Ok(written.into());
    }
    let mut name = Text::from(&written[..written.floor_char_boundary(63)]);
    if !is_quoted {
        name.make_ascii_lowercase();
    }
    Ok(name)
}

pub(super) fn name(Ident { value, quote_style, span: _ }: &Ident, dialect: Dialect) -> Result<Text> {
    if *quote_style == Some(super::feed::READY) {
        return Err(unsupported("a clause in the place of a name"));
    }
    kept(value, quote_style.is_some(), dialect)
}

pub(super) fn respell(lexeme: &Lexeme, dialect: Dialect) -> Result<Text> {
    kept(&lexeme.unquoted(), lexeme.kind == Kind::Quoted, dialect)
}

pub(super) fn parts(ObjectName(parts): &ObjectName, dialect: Dialect) -> Result<Vec<Text>> {
    let part = |part: &ObjectNamePart| match part {
        ObjectNamePart::Identifier(ident) => name(ident, dialect),
        ObjectNamePart::Function(_) => Err(unsupported("a computed name")),
    };
    parts.iter().map(part).collect()
}

/// Whether two kept names are one to the engine.
pub(super) fn same(a: &str, b: &str, dialect: Dialect) -> bool {
    if dialect == Dialect::Sqlite { a.eq_ignore_ascii_case(b) } else { a == b }
}

pub(super) fn column(table: &Table, name: &str, dialect: Dialect) -> Option<ColumnId> {
    table.columns.iter().position(|column| same(&column.name, name, dialect))
}

/// Writes a name in quotes. SQLite gets backticks, since it reads an unknown name in double quotes as a string.
pub(super) fn push_quoted(out: &mut String, name: &str, dialect: Dialect) {
    let (quote, doubled) = if dialect == Dialect::Sqlite { ('`', "``") } else { ('"', "\"\"") };
    out.push(quote);
    if name.contains(quote) {
        out.push_str(&name.replace(quote, doubled))
    } else {
        out.push_str(name)
    }
    out.push(quote);
}

pub(super) fn quote(name: &str, dialect: Dialect) -> String {
    let mut quoted = String::with_capacity(name.len() + 2);
    push_quoted(&mut quoted, name, dialect);
    quoted
}
