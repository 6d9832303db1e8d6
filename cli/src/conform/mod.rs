//! `tenantwall conform`: judges a test double that is written in any language.

mod double;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use double::Double;
use tenantwall_fidelity::conform::{Drift, Report, judge};

use crate::Failure;

const PROTOCOL: &str = r#"Example:
  tenantwall conform -- node double.ts

The command reads one case a line, and answers each with one line, flushed at once:
  in:   {"columns": {"points": "integer"}, "rows": [{"points": 3}, {"points": null}], "where": {"points": {"$ne": 3}}}
  out:  {"matches": [1]}, or {"refuse": true} for a tree that it does not support

The exit status is 0 if no answer was wrong; 1 if one was, or the double refused everything, hung, died or
printed anything else; and 2 if it could not be started."#;

/// Check that a test double matches rows as the real databases do
#[derive(clap::Args)]
#[command(after_help = PROTOCOL)]
pub struct Conform {
    /// The seed of the random cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// How many random cases follow the known drifts
    #[arg(long, value_name = "N", default_value_t = 2000)]
    cases: usize,

    /// How long the double may take over one answer, its start included
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,

    /// The double, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Conform {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let mut double = Double::start(&self.command, Duration::from_secs(self.timeout.into()))?;
        let report = match judge(self.seed, self.cases, |sample| double.ask(sample)) {
            Ok(report) => report,
            Err(fault) => {
                eprintln!("error: {fault}");
                return Ok(ExitCode::FAILURE);
            }
        };
        // Whoever has closed the pipe still gets the exit status.
        let _ = writeln!(std::io::stdout(), "{}", describe(&report, self.seed));
        Ok(if report.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn describe(Report { right, refused, broken_rules, drift }: &Report, seed: u64) -> String {
    let counts = format!("{right} right, {refused} refused (seed {seed})");
    let Some(Drift { sample, expected, answered }) = drift else {
        return if *right > 0 {
            format!("no drift: {counts}")
        } else {
            format!("the double refused every case: {counts}")
        };
    };
    let mut lines = vec![
        "drift: the smallest case that shows it is".into(),
        format!("  {sample}"),
        format!("  the databases match {expected:?}"),
        format!("  the double matched  {answered:?}"),
    ];
    lines.extend((!broken_rules.is_empty()).then(|| "it breaks these rules:".into()));
    lines.extend(broken_rules.iter().map(|rule| format!("  - {rule}")));
    lines.push(format!("{} wrong, {counts}", broken_rules.len().max(1)));
    lines.join("\n")
}
