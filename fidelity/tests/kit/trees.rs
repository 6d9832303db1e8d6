//! How trees are read. The model shares the parser and the binder, so no random case could object to either.

use tenantwall::matcher::Predicate;
use tenantwall::{Code, Filter, Result, Schema, col};

fn bound(tree: &str) -> Result<Predicate> {
    tree.parse::<Filter>()?.bind(&Schema::from_ddl("CREATE TABLE t (n INTEGER, name TEXT, day DATE)")?[0])
}

#[test]
fn a_malformed_tree_is_refused_for_its_own_cause() {
    for (tree, cause) in [
        ("{", "not JSON"),
        (r#"{"$nor": []}"#, "is not `$and`, `$or`, `$not` or a column"),
        (r#"["xor", ["n", "=", 1], ["n", "=", 2]]"#, "this list is not a condition"),
        (r#"{"n": {"$between": 1}}"#, "takes a list of two"),
        (r#"{"n": {"$in": 1}}"#, "takes a list of values"),
        (r#"{"n": {"$in": [[1]]}}"#, "a list is not a value"),
        (r#"{"n": {"$null": 1}}"#, "takes true or false"),
        (r#"{"n": {"$eq": {"$field": "n", "plus": 1}}}"#, "neither a value nor a reference"),
    ] {
        let error = bound(tree).unwrap_err();
        assert!(error.code() == Code::InvalidFilter && error.to_string().contains(cause), "{tree}: {error}");
    }
    assert!(bound(r#"{"name": {"$contains": "\u0000"}}"#).unwrap_err().to_string().contains("NUL"));
}

#[test]
fn other_spellings_mean_the_same() {
    let shifted = |days| bound(&format!(r#"{{"day": {{"$lt": {{"$field": "day", "addDays": {days}}}}}}}"#)).unwrap();
    assert_eq!(shifted("2.0"), shifted("2"));
    assert_eq!(bound(r#"{"n": {"$field": "n"}}"#).unwrap(), bound(r#"{"n": {"$eq": {"$field": "n"}}}"#).unwrap());
    assert_eq!(serde_json::from_str::<Filter>(r#"{"n": 1}"#).unwrap(), col("n").eq(1));
}
