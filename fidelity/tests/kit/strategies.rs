//! The strategies, as proptest runs them.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, TestCaseError, TestError, TestRng, TestRunner};
use tenantwall::{Filter, Memory, Schema, Walled};
use tenantwall_fidelity::draw::{self, Dice};
use tenantwall_fidelity::{Battery, Store, strategy};

fn runner() -> TestRunner {
    let config = Config { cases: 24, max_shrink_iters: 5000, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config.clone(), TestRng::deterministic_rng(config.rng_algorithm))
}

#[test]
fn policies_fit_their_schemas_and_rows_and_trees_their_tables() {
    let drawn = strategy::schemas().prop_flat_map(|world| {
        let (row, tree) = (strategy::rows(&world.tables[0]), strategy::trees(&world.tables[0]));
        (proptest::strategy::Just(world), row, tree)
    });
    let outcome = runner().run(&drawn, |(world, row, tree)| {
        Walled::new(Memory::from_ddl(&world.ddl())?, &world.policy().parse()?)?;
        let table = &Schema::from_ddl(&world.ddl())?[0];
        Filter::parse(tree, "where")?.bind(table)?;
        Ok(table.columns.iter().try_for_each(|column| column.store(row.get(&column.name).unwrap()).map(drop))?)
    });
    outcome.unwrap();
}

#[test]
fn requests_and_scopes_suit_their_world() {
    let (world, battery) = (draw::world(&mut Dice::seeded(7)), Battery::on([Store::memory()]));
    let outcome = runner().run(&(strategy::requests(&world, 5), strategy::scopes(&world)), |(requests, scope)| {
        let model = tenantwall_fidelity::model::Viewer::read(&scope);
        let is_system = model == Some(tenantwall_fidelity::model::Viewer::System);
        assert_eq!(
            tenantwall::Scope::from_json(&scope.to_string().parse::<serde_json::Value>()?).is_ok(),
            model.is_some() && !is_system
        );
        Ok(battery.check(&tenantwall_fidelity::Case { world: world.clone(), requests }).map(drop)?)
    });
    outcome.unwrap();
}

#[test]
fn a_failing_case_shrinks_to_what_fails() {
    let outcome =
        runner().run(&strategy::cases(20), |case| match case.world.tables.iter().any(|table| table.rows.len() > 1) {
            true => Err(TestCaseError::fail("two rows")),
            false => Ok(()),
        });
    let Err(TestError::Fail(_, case)) = outcome else { panic!("{outcome:?}") };
    let [table] = &case.world.tables[..] else { panic!("{case:?}") };
    assert_eq!((case.requests.len(), table.rows.len()), (0, 2));
    assert!(table.columns.len() <= 2 && table.constraints.is_empty(), "{case:?}");
}

#[test]
fn a_seed_always_gives_the_same_case() {
    let story = |seed| draw::case(&mut Dice::seeded(seed), 30).story();
    assert_eq!(story(1), story(1));
    assert_ne!(story(1), story(2));
}
