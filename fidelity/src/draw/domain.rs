//! The column types that SQLite, PostgreSQL and memory all have, each with its awkward values.

use std::sync::LazyLock;

use tenantwall_matcher::Json;
use tenantwall_matcher::schema::Type;

/// A declared type and the values that are drawn for it.
#[derive(Debug)]
pub struct Domain {
    /// The type in DDL.
    pub declared: &'static str,
    /// Its class.
    pub ty: Type,
    /// Values that every driver stores exactly.
    pub stored: Vec<Json>,
    /// Valid comparands that lie between or beyond those. No driver can store them in this type.
    pub beside: Vec<Json>,
    /// Any sum of its values is exact, so that the order of the rows cannot show in it.
    pub summable: bool,
}

const TEXTS: &str = r#"["a", "A", "", "ab", "aB", "Ab", "b", "B", "a ", " a", "abab", "z", "Z", "10", "9", "1e1", "%", "a%",
    "_", "a_b", "aXb", "\\", "a\\b", "\\%", "*", "a*", "?", "[", "[a]", "^", ".", "'", "a''b", "\"", "{a,b}", "NULL", "a\nb",
    "é", "É", "e\u0301", "ß", "ẞ", "ı", "İ", "i", "I", "k", "\u212a", "\uff5e", "😀", "a😀b", "𐐀", "𐐨"]"#;
const INTEGERS: &str = "[0, 1, -1, 2, 9, 10, 2147483648, 9007199254740991, 9007199254740992, 9007199254740993,
    -9007199254740993, 9223372036854775806, 9223372036854775807, -9223372036854775808]";
const NOT_INTEGERS: &str = "[0.5, -0.5, 1.5, 1e30, -1e30, 9223372036854775808, -9223372036854775809]";
const FLOATS: &str = "[0, -0.0, 1, 0.1, 0.3, 0.30000000000000004, 1e-300, 5e-324, 9007199254740992, 9007199254740994,
    -9007199254740992, 9223372036854775808, -9223372036854775808, 1e300, 1.7976931348623157e308, -1e300]";
const NOT_FLOATS: &str = "[9007199254740993, -9007199254740993, 9223372036854775807]";
const DECIMALS: &str =
    "[0, 1, 1.0, 1.5, 1.50, 0.1, 0.10, 0.2, 0.3, -2.5, 2, 10, 0.000001, 12345.678, 9007199254740992, 9007199254740993]";
const DAYS: &str = r#"["2027-03-01", "2027-02-28", "2027-03-02", "2027-03-14", "2027-03-15", "2027-03-31", "2027-04-01",
    "2026-12-31", "2027-01-01", "2027-01-03", "2027-01-04", "2028-02-29", "1969-12-31", "0001-01-01", "9999-12-31"]"#;
const TIMES: &str =
    r#"["09:30:00", "09:30", "09:30:00.5", "09:30:00.000001", "00:00:00", "23:59:59.999999", "12:00:00"]"#;
const INSTANTS: &str = r#"["2027-03-01T00:00:00Z", "2027-03-01", "2027-03-01T09:00:00Z", "2027-03-01T09:00:00.5Z",
    "2027-03-01T11:00:00+02:00", "2027-03-01 09:00:00", "2027-02-28T23:59:59.999999Z", "2027-02-28T19:00:00-05:00",
    "2027-03-01T23:59:59.999999Z", "2027-03-02", "2027-03-13T07:00:00Z", "2027-03-14T07:00:00Z", "2027-03-15T07:00:00Z",
    "2027-04-01T02:00:00Z", "2027-01-01T00:30:00+01:00", "2027-01-04T03:00:00Z", "1969-12-31T23:59:59.5Z",
    "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"]"#;
const NOT_INSTANTS: &str = r#"["2027-03-01T09:00:00.0000001Z", "2027-02-28T23:59:59.9999999Z"]"#;
const UUIDS: &str = r#"["00000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-0000000001e1",
    "7fffffff-ffff-4fff-8fff-ffffffffffff", "80000000-0000-4000-8000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "ffffffff-ffff-ffff-ffff-ffffffffffff"]"#;
const DOCUMENTS: &str = r#"[{}, [], {"b": 1, "a": [null, "é"]}, [1.50, 1e2], "text", "1", 1, 2.5, true, {"$gt": 1}]"#;

/// Every domain.
pub static DOMAINS: LazyLock<Vec<Domain>> = LazyLock::new(|| {
    let domain = |declared, ty, stored, beside| Domain {
        declared,
        ty,
        stored: list(stored),
        beside: list(beside),
        summable: (ty.is_number() || ty == Type::Boolean) && stored != FLOATS,
    };
    vec![
        domain("TEXT", Type::Text, TEXTS, "[]"),
        domain("BIGINT", Type::Integer, INTEGERS, NOT_INTEGERS),
        // SQLite's INTEGER has eight bytes and PostgreSQL's four, so its values stay small.
        domain("INTEGER", Type::Integer, "[0, 1, 2, 3, -1, 7, 31]", NOT_INTEGERS),
        domain("UUID", Type::Uuid, UUIDS, "[]"),
        domain("SMALLINT", Type::Integer, "[0, 1, 2, -1, 32767, -32768]", "[32768, 0.5, 4294967297]"),
        domain("VARCHAR(3)", Type::Text, r#"["a", "A", "", "a ", "abc", "é", "😀😀😀", "%"]"#, r#"["abcd", "abc "]"#),
        domain("DOUBLE PRECISION", Type::Float, FLOATS, NOT_FLOATS),
        domain("DOUBLE PRECISION", Type::Float, "[0, -0.0, 1, 2, 0.5, 1.5, -1.5, -2.25, 1024]", NOT_FLOATS),
        domain("NUMERIC", Type::Decimal, DECIMALS, "[1e30, -1e30, 1e-30]"),
        domain(
            "NUMERIC(6, 2)",
            Type::Decimal,
            "[0, 1, 1.5, 1.50, 0.1, 0.3, -0.01, 9999.99]",
            "[1.505, 10000, 0.10000000000000000001, 0.29999999999999999999]",
        ),
        domain("BOOLEAN", Type::Boolean, "[true, false]", "[]"),
        domain("DATE", Type::Date, DAYS, "[]"),
        domain("TIME", Type::Time, TIMES, r#"["09:30:00.0000001"]"#),
        domain("TIMESTAMPTZ", Type::Timestamp, INSTANTS, NOT_INSTANTS),
        domain("TIMESTAMP", Type::Timestamp, INSTANTS, NOT_INSTANTS),
        domain("BYTEA", Type::Bytes, r#"["", "AA==", "AAA=", "AQ==", "MQ==", "YQ==", "gA==", "/w==", "XCc="]"#, "[]"),
        domain("JSONB", Type::Json, DOCUMENTS, "[]"),
    ]
});

impl Domain {
    /// The first domain that is declared so, or else text.
    pub fn declared(name: &str) -> &'static Self {
        DOMAINS.iter().find(|domain| domain.declared == name).unwrap_or(&DOMAINS[0])
    }
}

/// The items of a JSON list in this crate's own source.
pub(crate) fn list(text: &str) -> Vec<Json> {
    if let Json::List(items) = literal(text) { items } else { Vec::new() }
}

/// JSON in this crate's own source.
#[expect(clippy::expect_used, reason = "the text is a constant, and the tests read every one")]
pub(crate) fn literal(text: &str) -> Json {
    text.parse().expect("a JSON constant")
}
