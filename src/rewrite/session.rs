//! Statements that hold no expression: transactions, settings, cursors and the like. They are judged by their words.

use super::lexer::{Kind, Lexeme};
use super::names::respell;
use super::refuse;
use crate::matcher::ddl::Dialect;
use crate::matcher::{Text, excerpt};
use crate::{Error, Result};

/// What a statement does, as far as whoever holds the connection must know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It holds nothing to run.
    Nothing,
    /// It is a query, which may still write in a `WITH`.
    Query,
    /// It is an `INSERT`, an `UPDATE` or a `DELETE`.
    Write,
    /// It starts a transaction.
    Begin,
    /// It commits one.
    Commit,
    /// It undoes one.
    Rollback,
    /// It sets or releases a savepoint.
    Savepoint,
    /// It undoes the work since a savepoint, and with it any failure.
    RollbackTo,
    /// It opens this cursor, which no other scope may then be allowed to use.
    Declare(Text),
    /// It reads or moves this cursor.
    Fetch(Text),
    /// It closes this cursor, or all of them.
    Close(Option<Text>),
    /// It drops the session's prepared statements.
    Discard,
    /// It reads or changes a setting.
    Setting,
    /// Anything else, which only the system scope may run.
    Other,
}

/// Settings that change neither how SQL is read nor what it reaches.
const SETTINGS: &str = "application_name bytea_output client_min_messages datestyle default_text_search_config \
    default_transaction_deferrable default_transaction_isolation default_transaction_read_only extra_float_digits \
    idle_in_transaction_session_timeout idle_session_timeout intervalstyle jit lc_monetary lc_numeric lc_time \
    lock_timeout maintenance_work_mem max_parallel_workers_per_gather plan_cache_mode random_page_cost \
    statement_timeout synchronous_commit tcp_keepalives_count tcp_keepalives_idle tcp_keepalives_interval timezone \
    transaction_isolation transaction_read_only transaction_timeout work_mem";

const PRAGMAS_TO_SET: &[&str] = &[
    "analysis_limit",
    "busy_timeout",
    "cache_size",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "journal_mode",
    "journal_size_limit",
    "mmap_size",
    "query_only",
    "read_uncommitted",
    "synchronous",
    "table_info",
    "table_list",
    "table_xinfo",
    "temp_store",
    "wal_autocheckpoint",
];
const PRAGMAS_TO_READ: &[&str] = &[
    "application_id",
    "case_sensitive_like",
    "collation_list",
    "compile_options",
    "database_list",
    "encoding",
    "foreign_keys",
    "legacy_alter_table",
    "optimize",
    "page_size",
    "recursive_triggers",
    "schema_version",
    "user_version",
];

/// The word that says what a statement is: its first, or after a `WITH` one that starts a query or a write.
///
/// A statement with `WITH` must never pass for one of words alone, which is not parsed.
pub(super) fn verb<'a>(lexemes: &'a [Lexeme<'a>]) -> Option<&'a Lexeme<'a>> {
    const VERBS: &[&str] = &["select", "values", "insert", "update", "delete", "merge", "replace", "table"];
    if !lexemes.first()?.is("with") {
        return lexemes.first();
    }
    let mut depth = 0;
    let is_verb = |[before, word]: &&[Lexeme; 2]| {
        depth += before.nesting();
        depth == 0 && before.is(")") && word.is_any(VERBS)
    };
    lexemes.array_windows().find(is_verb).map(|[_, verb]| verb)
}

pub(crate) fn effect(lexemes: &[Lexeme], dialect: Dialect) -> Effect {
    let has = |word| lexemes.iter().any(|lexeme| lexeme.is(word));
    let name = |lexeme: Option<&Lexeme>| lexeme.and_then(|name| respell(name, dialect).ok()).unwrap_or_default();
    let Some(verb) = verb(lexemes) else { return if lexemes.is_empty() { Effect::Nothing } else { Effect::Query } };
    match Text::from(verb.text).to_ascii_lowercase().as_str() {
        "select" | "values" | "table" | "explain" | "(" => Effect::Query,
        "insert" | "update" | "delete" | "merge" | "replace" => Effect::Write,
        "commit" | "end" | "rollback" | "abort" if has("prepared") || has("chain") => Effect::Other,
        "begin" | "start" => Effect::Begin,
        "commit" | "end" => Effect::Commit,
        "rollback" if has("to") => Effect::RollbackTo,
        "rollback" | "abort" => Effect::Rollback,
        "savepoint" | "release" => Effect::Savepoint,
        "declare" => Effect::Declare(name(lexemes.get(1))),
        "fetch" | "move" => Effect::Fetch(name(lexemes.last())),
        "close" => Effect::Close((!has("all")).then(|| name(lexemes.last()))),
        "discard" | "deallocate" => Effect::Discard,
        "set" | "reset" | "show" | "unlisten" | "pragma" => Effect::Setting,
        _ => Effect::Other,
    }
}

/// Refuses a statement of words that a scope may not run.
pub(super) fn allow(lexemes: &[Lexeme], effect: &Effect, dialect: Dialect) -> Result<()> {
    let Some((first, rest)) = lexemes.split_first() else { return Ok(()) };
    if *effect == Effect::Other {
        return Err(other(first));
    }
    for lexeme in lexemes {
        match lexeme.kind {
            Kind::Word | Kind::Quoted if *effect != Effect::Setting => drop(respell(lexeme, dialect)?),
            Kind::Word | Kind::Quoted | Kind::String | Kind::Number => {}
            Kind::Sign if lexeme.is_any(&[",", "=", ".", "-", "+", "*", "(", ")"]) => {}
            Kind::Sign | Kind::Param(_) => {
                return Err(refuse(
                    format_args!("`{}` in `{}`", lexeme.text, first.text),
                    "this statement takes only names and literals",
                ));
            }
        }
    }
    match () {
        () if first.is("pragma") => pragma(rest),
        () if first.is("set") => set(rest),
        () if first.is("reset") && !rest.iter().all(|word| word.is_any(&["all", "time", "zone"])) => {
            allow_setting(&joined(rest), Some("default"))
        }
        () => Ok(()),
    }
}

fn joined(lexemes: &[Lexeme]) -> String {
    lexemes.iter().map(Lexeme::unquoted).collect()
}

fn set(words: &[Lexeme]) -> Result<()> {
    let words =
        if words.first().is_some_and(|first| first.is_any(&["local", "session"])) { &words[1..] } else { words };
    match words {
        [first, second, ..]
            if first.is_any(&["transaction", "characteristics", "constraints", "time"])
                && !second.is_any(&["snapshot", "."]) =>
        {
            Ok(())
        }
        [first, encoding] if first.is("names") => allow_setting("client_encoding", Some(&encoding.unquoted())),
        _ => match words.iter().position(|word| word.is_any(&["=", "to"])) {
            Some(at) => allow_setting(&joined(&words[..at]), Some(&joined(&words[at + 1..]))),
            None => allow_setting(&words.first().map_or_default(Lexeme::unquoted), None),
        },
    }
}

/// Refuses to give a setting a value that could change how SQL is read or what it reaches. `None` is any value.
pub(super) fn allow_setting(name: &str, value: Option<&str>) -> Result<()> {
    let (name, value) = (name.to_ascii_lowercase(), value.map(str::to_ascii_lowercase));
    let is_allowed = match (name.as_str(), value.as_deref()) {
        ("client_encoding", Some("utf8" | "utf-8" | "unicode" | "default"))
        | ("standard_conforming_strings", Some("on" | "default")) => true,
        ("search_path", Some(path)) => path
            .split(',')
            .all(|schema| ["public", "$user", "pg_catalog", "default"].contains(&schema.trim().trim_matches('"'))),
        // An application's own settings, and those of extensions, have a dot.
        (name, _) => {
            SETTINGS.split_whitespace().any(|known| known == name)
                || name.starts_with("enable_")
                || name.contains('.') && !name.starts_with("tenantwall.")
        }
    };
    is_allowed.ok_or_else(|| {
        refuse(
            format_args!("setting `{}`", excerpt(&name)),
            "set it under the system scope, or in the connection's options",
        )
    })
}

fn pragma(words: &[Lexeme]) -> Result<()> {
    let words = if words.get(1).is_some_and(|dot| dot.is(".")) { &words[2..] } else { words };
    let (name, value) = (
        words.first().map_or_default(Lexeme::unquoted).to_ascii_lowercase(),
        words.get(2).map(|value| value.unquoted().to_ascii_lowercase()),
    );
    let is_allowed = match (name.as_str(), value.as_deref()) {
        ("foreign_keys", Some("on" | "1" | "true" | "yes"))
        | ("trusted_schema", Some("off" | "0" | "false" | "no"))
        | ("legacy_alter_table" | "case_sensitive_like", Some(_)) => true,
        // With no journal a refused statement could not be undone.
        ("journal_mode", Some(mode)) => ["wal", "delete", "truncate", "persist", "memory"].contains(&mode),
        (name, value) => PRAGMAS_TO_SET.contains(&name) || value.is_none() && PRAGMAS_TO_READ.contains(&name),
    };
    is_allowed.ok_or_else(|| refuse(format_args!("this `PRAGMA {}`", excerpt(&name)), "run it under the system scope"))
}

fn other(first: &Lexeme) -> Error {
    let word = excerpt(first.text).to_ascii_uppercase();
    let help = match word.as_str() {
        "TRUNCATE" => "write `DELETE FROM …`, which removes only the scope's rows",
        "COPY" => "write `SELECT` or `INSERT`",
        "PREPARE" | "EXECUTE" => "prepare statements through the driver",
        "DO" | "CALL" => "write its statements one by one, or run it under the system scope",
        "LOCK" => "lock rows with `SELECT … FOR UPDATE`, or take an advisory lock",
        "CREATE" | "ALTER" | "DROP" | "COMMENT" | "GRANT" | "REVOKE" => "run migrations under the system scope",
        _ => "if it is SQL, run it under the system scope",
    };
    refuse(format_args!("`{word}`"), help)
}

pub(super) fn merge() -> Error {
    refuse("`MERGE`", "write `INSERT … ON CONFLICT`, or an `UPDATE` and an `INSERT`")
}

pub(super) fn replace() -> Error {
    refuse(
        "`REPLACE`, which would delete a hidden row that holds the key,",
        "write `INSERT … ON CONFLICT (…) DO UPDATE`",
    )
}
