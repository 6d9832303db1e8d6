//! Judges random SQL for as long as it is told to. See `--help`.

use std::process::ExitCode;

use clap::Parser;
use tenantwall::rewrite::Dialect;
use tenantwall_fidelity::Store;
use tenantwall_fidelity::draw::Dice;
use tenantwall_fidelity::sql::{Case, Tally};

/// Judge random SQL on SQLite or PostgreSQL, and save each statement that fails
#[derive(Parser)]
struct Arguments {
    /// How many statements to judge
    #[arg(long, default_value_t = 100_000)]
    statements: u64,

    /// The seed of the first case
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many statements to draw for each schema and scope
    #[arg(long, default_value_t = 200)]
    length: usize,

    /// Stop after so many statements have failed
    #[arg(long, default_value_t = 1)]
    failures: u32,

    /// Use this PostgreSQL server, as a superuser, in place of SQLite
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
}

fn main() -> Result<ExitCode, tenantwall::Error> {
    let Arguments { statements, seed, length, failures, postgres } = Arguments::parse();
    let (store, dialect) = match postgres {
        Some(url) => (Store::postgres(&url)?, Dialect::Postgres),
        None => (Store::sqlite(), Dialect::Sqlite),
    };
    let (mut tally, mut failed) = (Tally::default(), 0);
    for seed in seed.. {
        if let Err(failure) = Case::draw(&mut Dice::seeded(seed), dialect, length).check(&store, &mut tally) {
            println!("seed {seed}: {failure}\n");
            failed += 1;
        }
        eprint!("\r{} passed, {failed} failed ", tally.statements());
        if tally.statements() >= statements || failed >= failures {
            break;
        }
    }
    println!("{failed} failed\n{tally}");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
