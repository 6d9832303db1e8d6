//! What users can rely on, on real databases. `scripts/test` starts the PostgreSQL server that these need.
#![cfg(test)]

/// Makes each function of a [`support::Engine`] three tests, one for each driver.
macro_rules! on_every_driver {
    ($($test:ident),+ $(,)?) => {
        on_every_driver!(@on memory Memory: $($test)+);
        on_every_driver!(@on sqlite Sqlite: $($test)+);
        on_every_driver!(@on postgres Postgres: $($test)+);
    };
    (@on $module:ident $engine:ident: $($test:ident)+) => {
        mod $module {
            $(#[test] fn $test() { super::$test(crate::support::Engine::$engine) })+
        }
    };
}

mod api;
mod concurrency;
mod connections;
#[path = "../../examples/four_faults.rs"]
mod four_faults;
mod limits;
mod memory;
mod migrations;
mod notices;
mod policies;
mod stories;
mod support;
mod tls;
