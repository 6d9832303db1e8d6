//! The `tenantwall` command.

mod conform;
mod database;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::Level;

/// The exit status of a command that could not start. clap gives it for bad arguments too.
const NOT_STARTED: u8 = 2;

/// Puts a wall between the tenants of a database, so that no query can forget its tenant.
#[derive(Parser)]
#[command(name = "tenantwall", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Log each use of the system scope on standard error; twice, each request too
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Conform(conform::Conform),
}

/// Why a command could not start, or go on.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| {
        // clap quotes a stray argument, which may be a URL with its password.
        if error.use_stderr() && error.to_string().contains("://") {
            clap::Error::raw(error.kind(), "a URL goes after `--db`; try `--help`\n").exit();
        }
        error.exit()
    });
    let level = [Level::WARN, Level::INFO, Level::DEBUG][usize::from(arguments.verbose.min(2))];
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level);
    log.with_span_events(tracing_subscriber::fmt::format::FmtSpan::CLOSE).init();
    let outcome = match arguments.command {
        Command::Run(run) => run.run(),
        Command::Conform(conform) => conform.run(),
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        ExitCode::from(NOT_STARTED)
    })
}
