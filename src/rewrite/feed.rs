//! Lexemes to the tokens that sqlparser reads, and on to its tree.
//!
//! The parser is shown no literal, no type and only the keywords that the engines share with it, so it cannot read
//! `tasks semi JOIN` as a kind of join. Ordinary SQL that it lacks is respelt here in forms that it has.

use sqlparser::ast::Statement;
use sqlparser::dialect::{PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use super::lexer::{Kind, Lexeme, syntax_error};
use super::names::{quote, respell};
use super::template::Gap;
use crate::Result;
use crate::matcher::ddl::Dialect;
use crate::matcher::excerpt;
use crate::matcher::limits::Limit;

const NESTING: Limit = Limit::new(100, "levels of subqueries, calls, `CASE` and signs in a statement");
/// Query builders put each `OR` in parentheses of its own.
const PARENTHESES: Limit = Limit::new(1_000, "levels of parentheses in a statement");
const CHAIN: Limit = Limit::new(100_000, "words and signs in one expression");
const LINKS: Limit = Limit::new(2_000, "joins and set operations in a statement");

/// The quote style of a word that stands for SQL which is already checked and written: a type, a locking clause and their like.
pub(super) const READY: char = '[';

/// Words that make a type's name longer.
const TYPE_WORDS: &[&str] = &["precision", "varying", "with", "without", "time", "zone", "array"];
const INTERVAL_FIELDS: &[&str] = &["year", "month", "day", "hour", "minute", "second", "to"];
const LITERAL_TYPES: &[&str] = &[
    "bool",
    "boolean",
    "date",
    "inet",
    "interval",
    "json",
    "jsonb",
    "numeric",
    "text",
    "time",
    "timestamp",
    "timestamptz",
    "uuid",
];

/// A parsed statement, with what had to be kept from the parser.
pub(super) struct Parsed {
    pub statement: Statement,
    /// The alias in SQLite's `INSERT INTO t AS x`.
    pub insert_alias: Option<usize>,
}

/// Parses the lexemes from `first` on, and lets `read` have the tree, which even to drop takes a deep stack.
pub(super) fn parse<T>(
    sql: &str,
    lexemes: &[Lexeme],
    first: usize,
    dialect: Dialect,
    read: impl FnOnce(&Parsed) -> Result<T>,
) -> Result<T> {
    let stack = stack_needed(lexemes)?;
    let mut feed = Feed {
        lexemes,
        at: first,
        dialect,
        tokens: Vec::with_capacity(lexemes.len()),
        open: Vec::new(),
        record_end: None,
        insert_alias: None,
    };
    while feed.at < lexemes.len() {
        feed.next()?;
    }
    stacker::maybe_grow(stack, stack, || {
        let grammar: &dyn sqlparser::dialect::Dialect =
            if dialect == Dialect::Postgres { &PostgreSqlDialect {} } else { &SQLiteDialect {} };
        let mut parser =
            Parser::new(grammar).with_recursion_limit(PARENTHESES.most * 4).with_tokens_with_locations(feed.tokens);
        let statement =
            parser.parse_statement().and_then(|statement| parser.expect_token(&Token::EOF).map(|_| statement));
        match statement {
            Ok(statement) => read(&Parsed { statement, insert_alias: feed.insert_alias }),
            Err(ParserError::RecursionLimitExceeded) => Err(NESTING.exceeded()),
            Err(ParserError::ParserError(cause) | ParserError::TokenizerError(cause)) => {
                let place =
                    cause.rsplit_once("Line: ").and_then(|(_, place)| place.split(',').next()?.parse::<usize>().ok());
                let expected = cause.strip_prefix("Expected: ").and_then(|cause| cause.split(", found").next());
                let expected = expected.map_or_default(|what| format!("expected {}, ", what.replace("EOF", "the end")));
                Err(match place.and_then(|line| lexemes.get(line - 1)) {
                    Some(found) => {
                        syntax_error(sql, found.start, format_args!("{expected}found `{}`", excerpt(found.text)))
                    }
                    None => syntax_error(sql, sql.len(), format_args!("{expected}found the end")),
                })
            }
        }
    })
}

/// The position among the lexemes of the token that has this span.
pub(super) fn position(span: Span) -> usize {
    (span.start.line as usize).saturating_sub(1)
}

/// Refuses a statement whose tree would be too deep, and otherwise says how much stack that tree may take.
fn stack_needed(lexemes: &[Lexeme]) -> Result<usize> {
    // For each open level: the length of the chain that it is in, and how many levels up to it are more than parentheses.
    let mut open = Vec::<(usize, usize)>::new();
    let (mut chain, mut prefixes, mut links, mut deepest, mut longest) = (0, 0, 0, 0, 0);
    for (at, lexeme) in lexemes.iter().enumerate() {
        chain += 1;
        let (outer_chain, nesting) = open.last().copied().unwrap_or_default();
        match lexeme.nesting() {
            _ if lexeme.nesting() > 0 || lexeme.is("case") => {
                let is_plain = lexeme.is("(")
                    && at > 0
                    && lexemes[at - 1].is_any(&["(", "or", "and"])
                    && lexemes.get(at + 1).is_some_and(|next| !next.is_any(&["select", "with", "values"]));
                open.push((chain, nesting + usize::from(!is_plain)));
            }
            _ if lexeme.nesting() < 0 || lexeme.is("end") => chain = open.pop().map_or(chain, |(chain, _)| chain),
            _ if lexeme.is_any(&[",", "when"]) => chain = outer_chain,
            _ => links += usize::from(lexeme.is_any(&["join", "union", "except", "intersect"])),
        }
        prefixes = if lexeme.is_any(&["not", "-", "+", "~"]) { prefixes + 1 } else { 0 };
        NESTING.check(nesting + prefixes)?;
        (deepest, longest) = (deepest.max(open.len() + prefixes), longest.max(chain));
    }
    PARENTHESES.check(deepest)?;
    CHAIN.check(longest)?;
    LINKS.check(links)?;
    // As measured in a debug build, with room to spare. Only the pages that are touched cost memory.
    let scale = if cfg!(debug_assertions) { 4 } else { 1 };
    Ok(scale * ((deepest + 2) * (96 << 10) + links * (48 << 10) + longest * 512))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    Cast,
    RecordCall,
    /// The columns of such a call's records, each with its type.
    Definitions,
    Other,
}

struct Feed<'a> {
    lexemes: &'a [Lexeme<'a>],
    at: usize,
    dialect: Dialect,
    tokens: Vec<TokenWithSpan>,
    /// What each open bracket holds.
    open: Vec<Bracket>,
    /// Where the call of a function that returns records last ended.
    record_end: Option<usize>,
    insert_alias: Option<usize>,
}

impl Feed<'_> {
    fn is(&self, offset: isize, words: &[&str]) -> bool {
        self.at
            .checked_add_signed(offset)
            .and_then(|at| self.lexemes.get(at))
            .is_some_and(|lexeme| lexeme.is_any(words))
    }

    fn kind(&self, offset: usize) -> Option<Kind> {
        self.lexemes.get(self.at + offset).map(|lexeme| lexeme.kind)
    }

    fn push(&mut self, tokens: impl IntoIterator<Item = Token>) {
        let place = Location::new(self.at as u64 + 1, 1);
        self.tokens.extend(tokens.into_iter().map(|token| TokenWithSpan::at(token, place, place)));
    }

    fn next(&mut self) -> Result<()> {
        let lexeme = self.lexemes[self.at];
        let token = match lexeme.kind {
            Kind::Word | Kind::Quoted
                if self.open.last() == Some(&Bracket::Definitions) && self.is(-1, &["(", ","]) =>
            {
                return self.cast_to(word(lexeme.unquoted(), (lexeme.kind == Kind::Quoted).then_some('"')));
            }
            Kind::String if self.is(-1, &["("]) && self.is(-2, &["extract"]) => {
                word(Gap::Value(self.at).mark(), Some(READY))
            }
            Kind::String | Kind::Number | Kind::Param(_) => Token::Placeholder(Gap::Value(self.at).mark()),
            Kind::Quoted => word(lexeme.unquoted(), Some(if lexeme.text.starts_with('"') { '"' } else { '`' })),
            Kind::Sign if lexeme.is("::") => return self.cast_to(Token::DoubleColon),
            Kind::Sign => self.sign(lexeme.text),
            Kind::Word if self.is(-1, &["."]) || self.is(1, &["."]) => word(lexeme.text.into(), None),
            Kind::Word if self.respelt()? => return Ok(()),
            Kind::Word => self.keyword(lexeme.text),
        };
        self.push([token]);
        self.at += 1;
        Ok(())
    }

    fn bracket(&self) -> Bracket {
        const RECORDS: &[&str] = &["json_to_record", "json_to_recordset", "jsonb_to_record", "jsonb_to_recordset"];
        match self.record_end.map(|end| self.at - end) {
            _ if self.is(-1, &["cast"]) => Bracket::Cast,
            _ if self.is(-1, RECORDS) => Bracket::RecordCall,
            Some(2) => Bracket::Definitions,
            Some(3) if self.is(-2, &["as"]) => Bracket::Definitions,
            _ => Bracket::Other,
        }
    }

    fn sign(&mut self, sign: &str) -> Token {
        match sign {
            "(" | "[" => self.open.push(self.bracket()),
            ")" | "]" if self.open.pop() == Some(Bracket::RecordCall) => self.record_end = Some(self.at),
            _ => {}
        }
        match sign {
            "(" => Token::LParen,
            ")" => Token::RParen,
            "[" => Token::LBracket,
            "]" => Token::RBracket,
            "," => Token::Comma,
            "." => Token::Period,
            ":" => Token::Colon,
            ";" => Token::SemiColon,
            "+" => Token::Plus,
            "-" => Token::Minus,
            "*" => Token::Mul,
            "/" => Token::Div,
            "%" => Token::Mod,
            "~" => Token::Tilde,
            "=" => Token::Eq,
            "==" if self.dialect == Dialect::Sqlite => Token::Eq,
            "<>" | "!=" => Token::Neq,
            "<" => Token::Lt,
            "<=" => Token::LtEq,
            ">" => Token::Gt,
            ">=" => Token::GtEq,
            // The parser would bind a sign that it does not know too loosely for SQLite.
            "||" | "->" | "->>" | "&" | "|" | "<<" | ">>" if self.dialect == Dialect::Sqlite => match sign {
                "||" => Token::StringConcat,
                "->" => Token::Arrow,
                "->>" => Token::LongArrow,
                "&" => Token::Ampersand,
                "|" => Token::Pipe,
                "<<" => Token::ShiftLeft,
                _ => Token::ShiftRight,
            },
            "=>" | ":=" => Token::RArrow,
            // Operators are printed as they stand, so the engine's own precedence holds.
            _ => Token::CustomBinaryOperator(sign.into()),
        }
    }

    fn keyword(&self, text: &str) -> Token {
        use Keyword as K;
        let Token::Word(mut word) = Token::make_word(text, None) else { return Token::EOF };
        let (is_postgres, is_call) = (self.dialect == Dialect::Postgres, self.is(1, &["("]));
        #[rustfmt::skip]
        let is_kept = match word.keyword {
            K::ALL | K::AND | K::AS | K::ASC | K::BETWEEN | K::BY | K::CASE | K::COLLATE | K::CONFLICT | K::CROSS
            | K::CURRENT | K::DEFAULT | K::DELETE | K::DESC | K::DISTINCT | K::DO | K::ELSE | K::END | K::ESCAPE
            | K::EXCEPT | K::EXISTS | K::FALSE | K::FIRST | K::FOLLOWING | K::FROM | K::FULL | K::GROUP | K::GROUPS
            | K::HAVING | K::IN | K::INNER | K::INSERT | K::INTERSECT | K::INTO | K::IS | K::JOIN | K::LAST | K::LEFT
            | K::LIKE | K::LIMIT | K::NATURAL | K::NOT | K::NOTHING | K::NULL | K::NULLS | K::OFFSET | K::ON | K::OR
            | K::ORDER | K::OUTER | K::OVER | K::PARTITION | K::PRECEDING | K::RANGE | K::RECURSIVE | K::RETURNING
            | K::RIGHT | K::ROW | K::ROWS | K::SELECT | K::SET | K::TABLE | K::THEN | K::TRUE | K::UNBOUNDED | K::UNION
            | K::UPDATE | K::USING | K::VALUES | K::WHEN | K::WHERE | K::WINDOW | K::WITH => true,
            K::CAST | K::FILTER => is_call,
            K::ANY | K::CUBE | K::EXTRACT | K::OPERATOR | K::OVERLAY | K::POSITION | K::ROLLUP | K::SETS | K::SOME
            | K::SUBSTRING | K::TRIM => is_postgres && is_call,
            K::ARRAY | K::BOTH | K::CONSTRAINT | K::FETCH | K::FOR | K::ILIKE | K::LATERAL | K::LEADING
            | K::MATERIALIZED | K::NEXT | K::ONLY | K::ORDINALITY | K::OVERLAPS | K::OVERRIDING | K::PLACING
            | K::SIMILAR | K::TIES | K::TO | K::TRAILING | K::UNKNOWN | K::WITHIN => is_postgres,
            K::GROUPING => is_postgres && self.is(1, &["sets"]),
            K::AT | K::TIME | K::ZONE => is_postgres && (-2..=0).any(|at| self.is(at, &["at"]) && self.is(at + 1, &["time"])),
            K::SYSTEM | K::USER | K::VALUE => self.is(-1, &["overriding"]) || self.is(-2, &["overriding"]),
            K::ABORT | K::FAIL | K::IGNORE | K::REPLACE | K::ROLLBACK => self.is(-1, &["or"]) && self.is(-2, &["insert", "update"]),
            K::INDEXED => !is_postgres,
            K::REGEXP => !is_postgres && !is_call,
            _ => false,
        };
        word.keyword = match word.keyword {
            keyword if is_kept => keyword,
            // It stands where SQLite has no ILIKE.
            K::GLOB if !is_postgres && !is_call => K::ILIKE,
            K::MATCH if !is_postgres && matches!(self.kind(1), Some(Kind::String | Kind::Param(_))) => {
                return Token::CustomBinaryOperator("MATCH".into());
            }
            _ => K::NoKeyword,
        };
        Token::Word(word)
    }

    /// Feeds a construct that starts with a word and that the parser would not read as it stands.
    fn respelt(&mut self) -> Result<bool> {
        let is_postgres = self.dialect == Dialect::Postgres;
        let keywords = |words: &'static [&str]| words.iter().map(|word| Token::make_keyword(word));
        if self.is(0, &["as"]) && self.open.last() == Some(&Bracket::Cast) {
            self.cast_to(Token::make_keyword("AS"))?;
        } else if self.is(0, &["exclude"])
            && self.is(1, &["current", "group", "ties", "no"])
            && self.is(-1, &["row", "preceding", "following"])
        {
            return Ok(self.frame_exclusion());
        } else if is_postgres && self.is(0, &["variadic"]) {
            self.push([word("VARIADIC ".into(), Some(READY)), Token::RArrow]);
            self.at += 1;
        } else if self.is(0, &["conflict"]) && self.is(-1, &["on"]) && self.is(1, &["("]) {
            return Ok(self.conflict_expressions());
        } else if is_postgres && self.is(0, &["like", "ilike"]) && self.is(1, &["all"]) {
            let is_negated = self.is(-1, &["not"]) && self.tokens.pop().is_some();
            self.push([match (self.is(0, &["like"]), is_negated) {
                (true, false) => Token::DoubleTilde,
                (true, true) => Token::ExclamationMarkDoubleTilde,
                (false, false) => Token::DoubleTildeAsterisk,
                (false, true) => Token::ExclamationMarkDoubleTildeAsterisk,
            }]);
            self.at += 1;
        } else if self.is(0, &["isnull", "notnull"]) {
            self.push(keywords(if self.is(0, &["isnull"]) { &["IS", "NULL"] } else { &["IS", "NOT", "NULL"] }));
            self.at += 1;
        } else if is_postgres && self.is(0, &["for"]) && self.is(1, &["update", "share", "no", "key"]) {
            self.push(keywords(&["FOR", "UPDATE", "OF"]));
            let clause = self.locking_clause()?;
            self.push([word(clause, Some(READY))]);
        } else if is_postgres && self.is(-1, &["fetch"]) && self.is(1, &["("]) && self.is(3, &[")", "::"]) {
            self.push([Token::make_keyword("FIRST"), Token::Placeholder(Gap::Value(self.at + 2).mark())]);
            self.at += if self.is(3, &[")"]) { 4 } else { 6 };
        } else if is_postgres && self.is(0, LITERAL_TYPES) && !self.is(-1, &["at"]) {
            return self.typed_literal();
        } else if !is_postgres
            && self.is(-1, &["as"])
            && (self.is(0, &["materialized"]) && self.is(1, &["("])
                || self.is(0, &["not"]) && self.is(1, &["materialized"]))
        {
            // Only a hint.
            self.at += if self.is(0, &["not"]) { 2 } else { 1 };
        } else if !is_postgres
            && self.is(0, &["as"])
            && (self.is(-2, &["into"]) || self.is(-4, &["into"]) && self.is(-2, &["."]))
        {
            self.insert_alias = self.lexemes.get(self.at + 1).filter(|alias| alias.is_name()).map(|_| self.at + 1);
            self.at += if self.insert_alias.is_some() { 2 } else { return Ok(false) };
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn cast_to(&mut self, sign: Token) -> Result<()> {
        self.push([sign]);
        self.at += 1;
        let ty = self.data_type()?;
        self.push(ty.map(|ty| word(ty, Some(READY))));
        Ok(())
    }

    /// `DATE '2027-03-01'` and `INTERVAL '1' DAY`, as casts.
    fn typed_literal(&mut self) -> Result<bool> {
        let start = self.at;
        let Some(mut ty) = self.data_type()?.filter(|_| self.kind(0) == Some(Kind::String)) else {
            self.at = start;
            return Ok(false);
        };
        let value = Token::Placeholder(Gap::Value(self.at).mark());
        self.at += 1;
        while ty.starts_with("interval") && self.is(0, INTERVAL_FIELDS) {
            self.take_word(&mut ty);
        }
        self.push([
            Token::make_keyword("CAST"),
            Token::LParen,
            value,
            Token::make_keyword("AS"),
            word(ty, Some(READY)),
            Token::RParen,
        ]);
        Ok(true)
    }

    fn take_word(&mut self, out: &mut String) {
        out.extend([" ", &self.lexemes[self.at].text.to_ascii_lowercase()]);
        self.at += 1;
    }

    /// The name of a type. Nothing in it can be an expression.
    fn data_type(&mut self) -> Result<Option<String>> {
        let Some(first) = self.lexemes.get(self.at).filter(|first| first.is_name()) else { return Ok(None) };
        // SQL's own names for types mean something else in quotes.
        const OWN: &[&str] = &[
            "bigint",
            "bit",
            "boolean",
            "char",
            "character",
            "dec",
            "decimal",
            "double",
            "float",
            "int",
            "integer",
            "real",
            "smallint",
        ];
        let is_bare = first.kind == Kind::Word
            && (first.is_any(OWN)
                || first.is_any(LITERAL_TYPES)
                || self.dialect == Dialect::Sqlite && !first.is_any(&["select", "values"]));
        let mut ty =
            if is_bare { first.text.to_ascii_lowercase() } else { quote(&respell(first, self.dialect)?, self.dialect) };
        self.at += 1;
        loop {
            let is_number = |offset| self.kind(offset) == Some(Kind::Number);
            let length = match () {
                () if self.is(0, &["."]) && self.lexemes.get(self.at + 1).is_some_and(Lexeme::is_name) => {
                    ty.extend([".", &quote(&respell(&self.lexemes[self.at + 1], self.dialect)?, self.dialect)]);
                    self.at += 2;
                    continue;
                }
                () if self.is(0, &["with", "without"]) && !self.is(1, &["time"]) => return Ok(Some(ty)),
                () if self.is(0, TYPE_WORDS) || ty.starts_with("interval") && self.is(0, INTERVAL_FIELDS) => {
                    self.take_word(&mut ty);
                    continue;
                }
                () if self.is(0, &["["]) && self.is(1, &["]"]) => 2,
                () if self.is(0, &["("]) && is_number(1) && self.is(2, &[")"])
                    || self.is(0, &["["]) && is_number(1) && self.is(2, &["]"]) =>
                {
                    3
                }
                () if self.is(0, &["("])
                    && is_number(1)
                    && self.is(2, &[","])
                    && is_number(3)
                    && self.is(4, &[")"]) =>
                {
                    5
                }
                () => return Ok(Some(ty)),
            };
            for (position, lexeme) in self.lexemes.iter().enumerate().skip(self.at).take(length) {
                if lexeme.is_literal() { ty.push_str(&Gap::Value(position).mark()) } else { ty.push_str(lexeme.text) }
            }
            self.at += length;
        }
    }

    /// `ON CONFLICT (lower(email))`. The engine only compares these with an index's definition, and never runs them.
    fn conflict_expressions(&mut self) -> bool {
        let mut depth = 0;
        let is_open = |lexeme: &&Lexeme| {
            depth += lexeme.nesting();
            depth > 0
        };
        let inside = &self.lexemes[self.at + 2..][..self.lexemes[self.at + 1..].iter().take_while(is_open).count() - 1];
        let is_simple = |lexeme: &Lexeme| !lexeme.is_any(&["select", "table", "values", "with", "in", "[", "]"]);
        if !inside.iter().any(|lexeme| lexeme.is_any(&["(", "collate"])) || !inside.iter().all(is_simple) {
            return false;
        }
        let spelt = |(at, lexeme): (usize, &Lexeme)| match lexeme.kind {
            Kind::String | Kind::Number | Kind::Param(_) => Gap::Value(self.at + 2 + at).mark(),
            Kind::Word | Kind::Quoted | Kind::Sign => lexeme.text.into(),
        };
        let target = inside.iter().enumerate().map(spelt).collect::<Vec<_>>().join(" ");
        self.push([Token::make_keyword("CONFLICT"), Token::LParen, word(target, Some(READY))]);
        self.open.push(Bracket::Other);
        self.at += 2 + inside.len();
        true
    }

    /// `EXCLUDE TIES`. It travels at the start of its window, where the name of another window could stand.
    fn frame_exclusion(&mut self) -> bool {
        let mut depth = 0;
        let opens = |token: &TokenWithSpan| {
            depth += i32::from(token.token == Token::RParen) - i32::from(token.token == Token::LParen);
            depth < 0
        };
        let Some(start) = self.tokens.iter().rposition(opens) else { return false };
        let mut clause = String::new();
        while self.is(0, &["exclude", "current", "row", "group", "ties", "no", "others"]) {
            self.take_word(&mut clause);
        }
        self.tokens.insert(start + 1, TokenWithSpan::new(word(clause, Some(READY)), self.tokens[start].span));
        true
    }

    fn locking_clause(&mut self) -> Result<String> {
        let mut clause = String::new();
        self.take_word(&mut clause);
        while self.is(0, &["update", "share", "no", "key"]) {
            self.take_word(&mut clause);
        }
        let mut separator = "of";
        while self.is(0, &[separator]) && self.lexemes.get(self.at + 1).is_some_and(Lexeme::is_name) {
            clause.extend([
                " ",
                separator,
                " ",
                &quote(&respell(&self.lexemes[self.at + 1], self.dialect)?, self.dialect),
            ]);
            (self.at, separator) = (self.at + 2, ",");
        }
        while self.is(0, &["nowait", "skip", "locked"]) {
            self.take_word(&mut clause);
        }
        Ok(clause)
    }
}

fn word(value: String, quote_style: Option<char>) -> Token {
    Token::Word(Word { value, quote_style, keyword: Keyword::NoKeyword })
}
