//! One statement to its plan: the rewritten SQL with gaps, and what running it involves.

use std::fmt::Write;

use super::lexer::{Kind, Lexeme};
use super::printer::{Found, Printer};
use super::query::Reader;
use super::session::{self, Effect};
use super::template::{Gap, Template, TenantParam};
use super::{feed, refuse};
use crate::Result;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::{Change, Column, TableId};
use crate::scope::Shape;
use crate::wall::Wall;

/// What a statement becomes for one shape of scope. It holds no tenant, and none of the statement's literals.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(super) template: Template,
    pub effect: Effect,
    /// The highest number among the user's own placeholders.
    pub params: u32,
    /// The values of the scope that it needs, in the order of their placeholders.
    pub tenants: Vec<TenantParam>,
    /// The tenant columns that it fills in, which must be able to hold the tenant as it is.
    pub stamps: Vec<Column>,
    /// Each table that it writes, with what happens to existing rows.
    pub writes: Vec<(TableId, Option<Change>)>,
    pub reads_tables: bool,
    /// A statement to run first, in the same transaction.
    pub prelude: Option<String>,
    /// It serves any statement that differs only in its literals.
    pub(super) is_shared: bool,
}

impl Plan {
    pub(super) fn new(wall: &Wall, shape: Shape, dialect: Dialect, sql: &str, lexemes: &[Lexeme]) -> Result<Self> {
        let effect = session::effect(lexemes, dialect);
        let has_named_params = lexemes.iter().any(|lexeme| {
            matches!(lexeme.kind, Kind::Param(_)) && dialect == Dialect::Sqlite && !lexeme.text.starts_with('?')
        });
        let mut printer = Printer {
            wall,
            shape,
            dialect,
            lexemes,
            out: String::with_capacity(sql.len() * 2),
            sources: Vec::new(),
            ctes: Vec::new(),
            gates: Vec::new(),
            fallible_aliases: Vec::new(),
            insert_alias: None,
            inserted: None,
            found: Found { has_named_params, ..Found::default() },
        };
        if let Some(first) = printer.opening(&effect)? {
            feed::parse(sql, lexemes, first, dialect, |parsed| {
                printer.statement(&parsed.statement, Reader::ByName, parsed.insert_alias)
            })?;
        }
        if printer.found.names_rowid && printer.found.wraps_tables {
            return Err(refuse("`rowid` beside this kind of join", "name the table's primary key instead"));
        }
        let template = Template::new(&printer.out);
        if has_named_params {
            keeps_numbers(&template, lexemes)?;
        }
        let mut tenants = Vec::new();
        for gap in template.gaps() {
            if let Gap::Tenant(param) = gap
                && !tenants.contains(&param)
            {
                tenants.push(param);
            }
        }
        let stamps = printer
            .found
            .stamps
            .iter()
            .filter(|_| shape != Shape::Shared)
            .map(|(table, column)| wall.schema()[*table][*column].clone());
        Ok(Self {
            template,
            effect,
            params: highest_param(lexemes),
            tenants,
            stamps: stamps.collect(),
            prelude: printer.prelude(),
            reads_tables: printer.found.reads_tables,
            is_shared: !printer.found.reads_literals,
            writes: printer.found.writes,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.template.bytes()
            + (self.stamps.len() + self.writes.len()) * 256
            + self.prelude.as_ref().map_or(0, String::len)
    }
}

pub(crate) fn highest_param(lexemes: &[Lexeme]) -> u32 {
    lexemes
        .iter()
        .filter_map(|lexeme| if let Kind::Param(number) = lexeme.kind { Some(number) } else { None })
        .max()
        .unwrap_or(0)
}

/// SQLite numbers a named parameter by where it first stands, so rewriting must not have changed their order.
fn keeps_numbers(template: &Template, lexemes: &[Lexeme]) -> Result<()> {
    let (mut highest, mut seen) = (0, foldhash::HashSet::default());
    for lexeme in
        template.gaps().filter_map(|gap| if let Gap::Value(position) = gap { Some(&lexemes[position]) } else { None })
    {
        let Kind::Param(number) = lexeme.kind else { continue };
        if !lexeme.text.starts_with('?') && seen.insert(number) && number != highest + 1 {
            return Err(refuse(
                format_args!("the named parameter `{}` in this place", lexeme.text),
                "write numbered ones: ?1, ?2, …",
            ));
        }
        highest = highest.max(number);
    }
    Ok(())
}

impl Printer<'_> {
    /// Writes the words that come before a query or a write, and says at which lexeme that starts, if there is one.
    fn opening(&mut self, effect: &Effect) -> Result<Option<usize>> {
        let lexemes = self.lexemes;
        let words = match effect {
            Effect::Query if lexemes[0].is("explain") => return self.explain().map(Some),
            Effect::Query | Effect::Write => return self.verb(0).map(Some),
            Effect::Declare(_) => {
                lexemes.iter().skip(2).position(|word| word.is("for")).map_or(lexemes.len(), |at| at + 3)
            }
            _ => lexemes.len(),
        };
        session::allow(&lexemes[..words], effect, self.dialect)?;
        if matches!(effect, Effect::Declare(_))
            && !lexemes.iter().take(words).skip(2).all(|word| word.kind == Kind::Word)
        {
            return Err(super::unsupported("this form of `DECLARE`"));
        }
        for (position, word) in lexemes[..words].iter().enumerate() {
            if word.is_literal() { self.sql(&Gap::Value(position).mark()) } else { self.sql(word.text) }.sql(" ");
        }
        self.found.reads_literals = true;
        (words < lexemes.len()).then(|| self.verb(words)).transpose()
    }

    /// Refuses a statement at `first` that is not for the parser.
    fn verb(&self, first: usize) -> Result<usize> {
        let rest = self.lexemes.get(first..).unwrap_or_default();
        match session::verb(rest) {
            Some(verb) if verb.is("merge") => Err(session::merge()),
            Some(verb) if verb.is("replace") => Err(session::replace()),
            Some(verb) if verb.is("table") => Err(refuse("`TABLE`", "write `SELECT * FROM …`")),
            Some(verb) if !verb.is_any(&["select", "values", "insert", "update", "delete", "("]) => Err(refuse(
                format_args!("`{}` here", crate::matcher::excerpt(verb.text)),
                "only a query or a write can follow",
            )),
            _ => Ok(first),
        }
    }

    /// A plan's costs and counts of rows come from statistics on all tenants, so they are left out.
    fn explain(&mut self) -> Result<usize> {
        const HARMLESS: &[&str] = &[
            "(", ")", ",", "verbose", "costs", "off", "false", "on", "true", "format", "text", "json", "yaml", "xml",
            "query", "plan",
        ];
        let is_option = |at: &usize| {
            self.lexemes[*at].is_any(HARMLESS)
                && !(self.lexemes[*at].is("(")
                    && self.lexemes.get(at + 1).is_none_or(|next| !next.is_any(&HARMLESS[3..]) && !next.is("analyze")))
        };
        let options = &self.lexemes[1..][..(1..self.lexemes.len()).take_while(is_option).count()];
        if self.lexemes.get(options.len() + 1).is_some_and(|next| next.is_any(&["analyze", "analyse", "buffers"])) {
            return Err(refuse(
                "`EXPLAIN ANALYZE`, which counts the hidden rows that it passes,",
                "write `EXPLAIN`, or use the system scope",
            ));
        }
        if self.is_postgres() {
            let format = ["json", "yaml", "xml"]
                .into_iter()
                .find(|format| options.iter().any(|option| option.is(format)))
                .unwrap_or("text");
            let _ = write!(
                self.out,
                "EXPLAIN (COSTS OFF, VERBOSE {}, FORMAT {format}) ",
                options.iter().any(|option| option.is("verbose"))
            );
        } else {
            self.sql("EXPLAIN QUERY PLAN ");
        }
        self.verb(options.len() + 1)
    }

    /// One statement cannot see the rows that are committed while it waits, but its cascade takes them.
    fn prelude(&mut self) -> Option<String> {
        self.found.locks.sort_unstable();
        self.found.locks.dedup();
        let tables: Vec<_> = self.found.locks.iter().map(|table| self.full_name(*table)).collect();
        (!tables.is_empty()).then(|| format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", tables.join(", ")))
    }
}
