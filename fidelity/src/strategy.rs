//! The generators as proptest strategies. What they make shrinks by losing tables, columns, rows and conditions.
//!
//! ```
//! use proptest::prelude::*;
//! use tenantwall::{Memory, Walled};
//! use tenantwall_fidelity::strategy;
//!
//! proptest!(ProptestConfig::with_cases(4), |(world in strategy::worlds())| {
//!     let mut db = Walled::new(Memory::from_ddl(&world.ddl())?, &world.policy().parse()?)?;
//!     for insert in world.seed() {
//!         db.run_trusted(insert.to_string().as_bytes())?;
//!     }
//! });
//! ```

use std::fmt::{self, Debug};

use proptest::prelude::{Rng, Strategy};
use proptest::strategy::NewTree;
use proptest::test_runner::TestRunner;
use tenantwall_matcher::Json;

use crate::conform::Sample;
use crate::draw::{self, Dice};
use crate::shrink::{Search, Shrink};
use crate::world::Table;
use crate::{Case, World};

/// Schemas, each with a policy that fits it, and no rows.
pub fn schemas() -> impl Strategy<Value = World> {
    from_dice(draw::schema)
}

/// Schemas with their policies and rows.
pub fn worlds() -> impl Strategy<Value = World> {
    from_dice(draw::world)
}

/// Rows that have the types of a table's columns. They may break its keys.
pub fn rows(table: &Table) -> impl Strategy<Value = Json> + use<> {
    let columns = table.columns.clone();
    from_dice(move |dice| draw::loose_row(dice, &columns))
}

/// Valid where trees over a table. Shrinking may make one invalid.
pub fn trees(table: &Table) -> impl Strategy<Value = Json> + use<> {
    let columns = table.columns.clone();
    from_dice(move |dice| draw::tree(dice, &columns))
}

/// Scopes for a world's tenants, a few of them malformed.
pub fn scopes(world: &World) -> impl Strategy<Value = Json> + use<> {
    let tenants = world.tenants.clone();
    from_dice(move |dice| draw::scope(dice, &tenants))
}

/// Sequences of up to `length` requests to one world.
pub fn requests(world: &World, length: usize) -> impl Strategy<Value = Vec<Json>> + use<> {
    let world = world.clone();
    from_dice(move |dice| draw::requests(dice, &world, length))
}

/// Worlds, each with up to `length` requests.
pub fn cases(length: usize) -> impl Strategy<Value = Case> {
    from_dice(move |dice| draw::case(dice, length))
}

/// Rows with a valid where tree, for a matcher that has no database.
pub fn samples() -> impl Strategy<Value = Sample> {
    from_dice(Sample::draw)
}

/// The strategy for any generator.
pub fn from_dice<T: Shrink>(draw: impl Fn(&mut Dice) -> T) -> impl Strategy<Value = T> {
    Drawn(draw)
}

struct Drawn<F>(F);

impl<T: Shrink, F: Fn(&mut Dice) -> T> Strategy for Drawn<F> {
    type Tree = Search<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(Search::new(self.0(&mut Dice::seeded(runner.rng().next_u64()))))
    }
}

impl<F> Debug for Drawn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drawn").finish_non_exhaustive()
    }
}
