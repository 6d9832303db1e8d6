//! What a declared type means.

use super::Dialect;
use crate::Text;
use crate::schema::{Bounds, Column, Fill, Type};

/// PostgreSQL's own types that a where tree can only test for NULL.
const OPAQUE: &[&str] = &[
    "bit",
    "bit varying",
    "box",
    "cidr",
    "circle",
    "daterange",
    "inet",
    "int4range",
    "int8range",
    "interval",
    "line",
    "lseg",
    "macaddr",
    "macaddr8",
    "money",
    "numrange",
    "path",
    "point",
    "polygon",
    "time with time zone",
    "timetz",
    "tsquery",
    "tsrange",
    "tstzrange",
    "tsvector",
    "varbit",
    "xml",
];

/// A column of a declared type, such as `character varying(40)` or `DATETIME`.
pub fn column(name: &str, declared: &str, dialect: Dialect) -> Column {
    let (base, arguments) = split(declared);
    let (ty, bounds) = match (class(&base, &arguments), dialect) {
        (Some(class), Dialect::Postgres) => class,
        // SQLite's integers and floats are always eight bytes, whatever they are called.
        (Some((ty, Bounds::Bits(32) | Bounds::Single)), Dialect::Sqlite) => (ty, Bounds::None),
        // Its `char` pads nothing.
        (Some((ty, Bounds::Padded(_))), Dialect::Sqlite) => {
            (ty, arguments.first().map_or(Bounds::None, |most| Bounds::Length(*most)))
        }
        (Some(class), Dialect::Sqlite) => class,
        (None, Dialect::Postgres) => (Type::Other, Bounds::None),
        (None, Dialect::Sqlite) => (by_affinity(&base), Bounds::None),
    };
    let is_serial = dialect == Dialect::Postgres && ty == Type::Integer && base.contains("serial");
    Column {
        name: name.into(),
        ty,
        declared: declared.into(),
        required: is_serial,
        fill: if is_serial { Fill::Sequence } else { Fill::default() },
        read_only: false,
        loose: matches!(bounds, Bounds::Padded(_)),
        bounds,
        ..Column::default()
    }
}

/// Whether PostgreSQL has a type of this name that has no class.
pub(super) fn is_opaque(declared: &str) -> bool {
    let (base, _) = split(declared);
    OPAQUE.contains(&base.as_str()) || base.ends_with(']') || base.starts_with("interval ")
}

/// `TIMESTAMP(3) WITH TIME ZONE` as `timestamp with time zone` and `[3]`.
fn split(declared: &str) -> (Text, Vec<u32>) {
    let (before, rest) = declared.split_once('(').unwrap_or((declared, ""));
    let (inside, after) = rest.split_once(')').unwrap_or((rest, ""));
    let mut base = Text::default();
    for word in before.split_whitespace().chain(after.split_whitespace()) {
        base.extend((!base.is_empty()).then_some(' '));
        base.push_str(word);
    }
    base.make_ascii_lowercase();
    (base, inside.split(',').map_while(|argument| argument.trim().parse().ok()).collect())
}

fn class(base: &str, arguments: &[u32]) -> Option<(Type, Bounds)> {
    let first = arguments.first().copied();
    Some(match base {
        "smallint" | "int2" | "smallserial" | "serial2" => (Type::Integer, Bounds::Bits(16)),
        "integer" | "int" | "int4" | "serial" | "serial4" => (Type::Integer, Bounds::Bits(32)),
        "bigint" | "int8" | "bigserial" | "serial8" => (Type::Integer, Bounds::None),
        "real" | "float4" => (Type::Float, Bounds::Single),
        "float" if first.is_some_and(|bits| bits <= 24) => (Type::Float, Bounds::Single),
        "double precision" | "float8" | "float" => (Type::Float, Bounds::None),
        "numeric" | "decimal" | "dec" => {
            let scale = arguments.get(1).copied().unwrap_or(0);
            (Type::Decimal, first.map_or(Bounds::None, |precision| Bounds::Digits { precision, scale }))
        }
        "text" => (Type::Text, Bounds::None),
        "varchar" | "character varying" | "char varying" => (Type::Text, first.map_or(Bounds::None, Bounds::Length)),
        "char" | "character" => (Type::Text, Bounds::Padded(first.unwrap_or(1))),
        "bpchar" => (Type::Text, Bounds::Padded(first.unwrap_or(u32::MAX))),
        "boolean" | "bool" => (Type::Boolean, Bounds::None),
        "date" => (Type::Date, Bounds::None),
        "time" | "time without time zone" => (Type::Time, first.map_or(Bounds::None, Bounds::Fraction)),
        "timestamp" | "timestamptz" | "datetime" | "timestamp with time zone" | "timestamp without time zone" => {
            (Type::Timestamp, first.map_or(Bounds::None, Bounds::Fraction))
        }
        "uuid" => (Type::Uuid, Bounds::None),
        "bytea" | "blob" => (Type::Bytes, Bounds::None),
        "json" | "jsonb" => (Type::Json, Bounds::None),
        _ => return None,
    })
}

/// SQLite's own reading of a type that it has never heard of.
fn by_affinity(base: &str) -> Type {
    let has = |words: &[&str]| words.iter().any(|word| base.contains(word));
    match () {
        () if base == "money" => Type::Decimal,
        () if is_opaque(base) => Type::Other,
        () if has(&["int", "serial"]) => Type::Integer,
        () if has(&["char", "clob", "text"]) => Type::Text,
        () if has(&["blob", "binary"]) => Type::Bytes,
        () if has(&["real", "floa", "doub"]) => Type::Float,
        () => Type::Other,
    }
}
