//! Judging a double that only matches rows.

use tenantwall_fidelity::conform::{Answer, Sample, judge, known_drifts};

#[test]
fn the_known_drifts_have_the_answers_of_the_reference_in_memory() {
    assert_eq!(known_drifts().count(), include_str!("../../src/known-drifts.jsonl").lines().count());
    for (rule, sample, matches) in known_drifts() {
        assert_eq!(sample.expected().unwrap(), matches, "{rule}");
    }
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
    // It reads `$endsWith` as `$startsWith`.
    let double = |sample: &Sample| {
        let tree = sample.tree.to_string().replace("$endsWith", "$startsWith").parse()?;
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
