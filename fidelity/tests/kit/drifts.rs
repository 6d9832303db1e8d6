//! Drifts that have really happened, planted in a driver, to show that the kit can fail.

use tenantwall::Code;
use tenantwall::matcher::Predicate;
use tenantwall::matcher::predicate::Comparison;
use tenantwall::matcher::schema::{ColumnId, Table};
use tenantwall_fidelity::{Battery, Failure, Finding, Oracle, Store, Story};

use crate::tap::{Drift, Tap};

/// Lets `change` replace each node of a filter, from the leaves up.
fn everywhere(filter: Predicate, change: &impl Fn(Predicate) -> Predicate) -> Predicate {
    let each = |parts: Vec<Predicate>| parts.into_iter().map(|part| everywhere(part, change));
    change(match filter {
        Predicate::And(parts) => Predicate::all(each(parts)),
        Predicate::Or(parts) => Predicate::any(each(parts)),
        Predicate::Not(inner) => !everywhere(*inner, change),
        leaf => leaf,
    })
}

fn is_or(filter: &Predicate) -> bool {
    matches!(filter, Predicate::Or(parts) if !parts.is_empty())
}

fn is_tenant(table: &Table, column: ColumnId) -> bool {
    table[column].name == "org"
}

/// No row has a column named `$or`, so none matches.
pub const OR_AS_A_COLUMN: Drift =
    |_, filter| everywhere(filter, &|node| if is_or(&node) { Predicate::FALSE } else { node });

pub const OR_DROPS_ITS_SIBLINGS: Drift =
    |_, filter| everywhere(filter, &|node| node.conjuncts().iter().find(|part| is_or(part)).unwrap_or(&node).clone());

pub const WHERE_IGNORED: Drift = |_, _| Predicate::TRUE;

/// As SQL's `<>` does.
pub const NE_DROPS_NULL: Drift = |_, filter| {
    everywhere(filter, &|node| match &node {
        Predicate::Not(inner) if let Predicate::Compare(column, Comparison::Eq, _) = **inner => {
            node.and(!Predicate::Null(column))
        }
        _ => node,
    })
};

/// `org = ? OR org IS NULL` becomes `org = ?`.
pub const STRICT_ON_A_SHARED_TABLE: Drift = |table, filter| {
    everywhere(filter, &|node| match node {
        Predicate::Or(ref parts)
            if let [own @ Predicate::Compare(..), Predicate::Null(column)] = &parts[..]
                && is_tenant(table, *column) =>
        {
            own.clone()
        }
        other => other,
    })
};

/// A scope with no tenant asks for `org IS NULL`, and that condition is left out.
pub const NO_TENANT_MEANS_ALL: Drift = |table, filter| {
    let is_kept = |part: &&Predicate| !matches!(part, Predicate::Null(column) if is_tenant(table, *column));
    Predicate::all(filter.conjuncts().iter().filter(is_kept).cloned())
};

/// The battery as a user gets it, with its default budget.
fn battery(drift: Drift) -> Battery {
    Battery::on([Store::new("faulty", move || Ok(Tap::drifting(drift)))])
}

/// The story in which a battery catches its drift, after a look at how small and how well saved it is.
fn caught(battery: Battery) -> (Finding, Story) {
    let folder = tempfile::tempdir().unwrap();
    let battery = battery.save_in(folder.path());
    let failure = battery.run().expect_err("the drift went unnoticed");
    let report = failure.to_string();
    println!("{report}");
    let Failure::Found { finding, story, saved: Some(Ok(saved)) } = failure else { panic!("{report}") };
    assert!(
        finding.answers.iter().all(|(_, answer)| report.contains(answer)) && report.contains("tenantwall run --schema")
    );
    assert!(story.requests.len() <= 3 && story.schema.matches("CREATE TABLE").count() <= 2, "not shrunk");
    assert_eq!(Story::load(saved).unwrap(), story);
    assert!(matches!(battery.replay(&story), Err(Failure::Found { .. })));
    Battery::on([Store::memory()]).replay(&story).unwrap();
    (*finding, story)
}

#[test]
fn or_read_as_a_column() {
    caught(battery(OR_AS_A_COLUMN));
}

#[test]
fn or_dropping_its_siblings() {
    caught(battery(OR_DROPS_ITS_SIBLINGS));
}

#[test]
fn where_ignored() {
    let (finding, story) = caught(battery(WHERE_IGNORED));
    assert!(
        include_str!("../../../docs/fidelity.md").contains(&format!("{finding}\n\n{story}")),
        "the manual shows it"
    );
    assert_eq!(story.requests.len(), 2, "one row and one request show it");
}

#[test]
fn ne_dropping_null() {
    caught(battery(NE_DROPS_NULL));
}

#[test]
fn strict_equality_on_a_shared_table() {
    caught(battery(STRICT_ON_A_SHARED_TABLE));
}

#[test]
fn no_tenant_meaning_all_tenants() {
    caught(battery(NO_TENANT_MEANS_ALL));
}

#[test]
fn each_oracle_can_fail_alone() {
    for oracle in Oracle::ALL {
        let drift = if oracle == Oracle::Partition { NE_DROPS_NULL } else { OR_DROPS_ITS_SIBLINGS };
        assert_eq!(caught(battery(drift).only(oracle).probe_every(1)).0.oracle, oracle);
    }
}

#[test]
fn a_panic_is_shrunk_like_any_difference() {
    let (_, story) = caught(battery(|_, filter| {
        if matches!(filter, Predicate::In(..)) { std::panic::resume_unwind(Box::new("no lists")) } else { filter }
    }));
    let failure = battery(|_, _| std::panic::resume_unwind(Box::new("no reads"))).replay(&story).unwrap_err();
    assert!(
        failure.to_string().contains("panicked: no reads")
            && failure.to_string().contains(Code::DatabaseError.as_str())
    );
}
