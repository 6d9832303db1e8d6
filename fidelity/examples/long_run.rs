//! Runs the battery for as long as it is told to. See `--help`.

use std::process::ExitCode;

use clap::Parser;
use tenantwall_fidelity::draw::{self, Dice};
use tenantwall_fidelity::{Battery, Coverage, Store};

/// Compare memory, SQLite and perhaps PostgreSQL on random requests, and save each case that fails
#[derive(Parser)]
struct Arguments {
    /// How many requests to compare
    #[arg(long, default_value_t = 1_000_000)]
    requests: u64,

    /// The seed of the first case
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// How many requests to draw for each schema
    #[arg(long, default_value_t = 250)]
    length: usize,

    /// Send one request in so many again, among other hidden rows and with its tree negated
    #[arg(long, default_value_t = 50)]
    probe_every: usize,

    /// Stop after so many cases have failed
    #[arg(long, default_value_t = 1)]
    failures: u32,

    /// A PostgreSQL server on which a database may be created
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
}

fn main() -> Result<ExitCode, tenantwall::Error> {
    let arguments = Arguments::parse();
    let postgres = arguments.postgres.as_deref().map(Store::postgres).transpose()?;
    let stores = [Store::memory(), Store::sqlite()].into_iter().chain(postgres);
    let battery = Battery::on(stores).probe_every(arguments.probe_every);
    let (mut coverage, mut seed, mut failures) = (Coverage::default(), arguments.seed, 0);
    while coverage.requests() < arguments.requests && failures < arguments.failures {
        match battery.check(&draw::case(&mut Dice::seeded(seed), arguments.length)) {
            Ok(reached) => coverage += reached,
            Err(failure) => {
                println!("seed {seed}: {failure}\n");
                failures += 1;
            }
        }
        seed += 1;
    }
    println!("{} cases, of which {failures} failed\n{coverage}", seed - arguments.seed);
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
