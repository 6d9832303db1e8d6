//! Judging a double that only matches rows.

use tenantwall::matcher::Json;
use tenantwall::{Driver, Walled};
use tenantwall_fidelity::Store;
use tenantwall_fidelity::conform::{Answer, Sample, judge, known_drifts};

use crate::server;

#[test]
fn the_known_drifts_have_the_answers_of_the_reference_in_memory() {
    assert_eq!(known_drifts().count(), include_str!("../../src/known-drifts.jsonl").lines().count());
    for (rule, sample, matches) in known_drifts() {
        assert_eq!(sample.expected().unwrap(), matches, "{rule}");
    }
}

#[test]
fn the_known_drifts_have_the_answers_of_the_databases() {
    let policy = "tenant_column = 'org'\n[tables]\nsample = 'global'".parse().unwrap();
    for store in [Store::sqlite(), Store::postgres(&server()).unwrap()] {
        for (rule, Sample { columns, rows, tree }, matches) in known_drifts() {
            let columns = columns.iter().map(|(name, ty)| match ty.name() {
                "integer" => format!(", {name} BIGINT"),
                "bytes" => format!(", {name} BYTEA"),
                "timestamp" => format!(", {name} TIMESTAMPTZ"),
                ty => format!(", {name} {ty}"),
            });
            let mut driver = store.open().unwrap();
            let ddl = format!("CREATE TABLE sample (id INTEGER PRIMARY KEY{})", String::from_iter(columns));
            driver.execute_script(&ddl).unwrap();
            let mut db = Walled::new(driver, &policy).unwrap();
            let mut run = |request: String| db.system("test").run(&request.parse().unwrap()).unwrap().to_string();
            for (id, row) in rows.iter().enumerate() {
                let row = row.to_string().replacen('{', &format!(r#"{{"id":{id},"#), 1);
                run(format!(r#"{{"op":"insert","table":"sample","rows":[{row}]}}"#));
            }
            let found = run(format!(r#"{{"op":"find","table":"sample","fields":["id"],"where":{tree}}}"#));
            let ids = matches.iter().map(|id| Json::object([("id", Json::Integer(*id as _))])).collect();
            assert_eq!(found, Json::object([("rows", Json::List(ids))]).to_string(), "{rule}, on {}", store.name());
        }
    }
}

#[test]
fn a_drift_is_reported_although_the_double_then_dies() {
    let double = |sample: &Sample| match sample.tree.get("$or") {
        Some(_) => Err("no such column"),
        None => Ok(Answer::Matches((0..sample.rows.len()).collect())),
    };
    assert_eq!(judge(1, 0, double).unwrap().broken_rules, ["the filter is applied"]);
}

#[test]
fn a_right_double_passes_in_any_order() {
    let report =
        judge(1, 500, |sample| sample.expected().map(|rows| Answer::Matches(rows.into_iter().rev().collect())))
            .unwrap();
    assert!(report.passes());
    assert_eq!((report.right, report.refused), (500 + known_drifts().count() as u64, 0));
}

#[test]
fn a_drift_that_is_not_among_the_known_ones_is_found_and_shrunk() {
    // It reads `$gte` as `$gt`.
    let double = |sample: &Sample| {
        let tree = sample.tree.to_string().replace("$gte", "$gt").parse()?;
        Ok::<_, tenantwall::Error>(Sample { tree, ..sample.clone() }.expected().map_or(Answer::Refuse, Answer::Matches))
    };
    let report = judge(1, 2000, double).unwrap();
    let drift = report.drift.unwrap();
    assert!(report.broken_rules.is_empty());
    assert_eq!((drift.sample.columns.len(), drift.sample.rows.len()), (1, 1));
    assert_eq!(drift.sample.tree.to_string().matches('$').count(), 1, "{}", drift.sample);
}

#[test]
fn a_row_that_is_named_twice_is_drift() {
    let report = judge(1, 0, |sample| sample.expected().map(|rows| Answer::Matches(rows.repeat(2)))).unwrap();
    assert_eq!(report.drift.unwrap().answered, [0, 0]);
}
