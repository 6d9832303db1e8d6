//! Time and memory a row, at a million rows against 100,000; and the memory driver's size against its raw data.
//!
//! Each measurement is a process of its own, whose resident memory Linux reports.

use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use tenantwall::{Driver, Memory, Scope, Walled};

use crate::Result;
use crate::bare::{Bare, postgres, sqlite};
use crate::measure::{Goal, report};
use crate::tasks::{TABLE, Task, policy};

/// The flag that makes this program one of those processes.
pub const CHILD: &str = "--child";

/// Linear growth is a ratio of 1, and quadratic one of 10.
const LINEAR: Goal = Goal::Within(1.5);

pub fn run() -> Result {
    for driver in ["memory", "SQLite in memory", "SQLite on file", "PostgreSQL"] {
        let (mut small, mut large) = ([f64::MAX; 2], [f64::MAX; 2]);
        for _ in 0..3 {
            for (best, rows) in [(&mut small, 100_000), (&mut large, 1_000_000)] {
                best.iter_mut().zip(spawn(driver, rows)?).for_each(|(best, figure)| *best = best.min(figure));
            }
        }
        report(&format!("growth: time a row, {driver}"), LINEAR, "ns", large[0], small[0]);
        report(&format!("growth: peak memory a row, {driver}"), LINEAR, "B", large[1], small[1]);
    }
    for (case, rows) in [("100,000", 100_000), ("a million", 1_000_000)] {
        let [held, raw] = spawn("size", rows)?;
        report(&format!("size of a row in memory, among {case}"), Goal::Within(2.0), "B", held, raw);
    }
    Ok(())
}

/// The two figures that a child prints, for each row.
fn spawn(job: &str, rows: u32) -> Result<[f64; 2]> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args([CHILD, job, &rows.to_string()]).stderr(Stdio::inherit()).output()?;
    let figures = String::from_utf8(output.stdout)?;
    let (first, second) = figures.trim().split_once(' ').ok_or_else(|| format!("`{job}` failed"))?;
    Ok([first.parse::<f64>()?, second.parse()?].map(|figure| figure / f64::from(rows)))
}

pub fn child(job: &str, rows: u32) -> Result {
    let (policy, folder) = (policy("isolated")?, TempDir::new()?);
    let memory = || Walled::new(Memory::from_ddl(TABLE)?, &policy);
    let (first, second) = match job {
        "size" => size(memory()?, rows),
        "memory" => round_trip(memory()?, rows),
        "SQLite in memory" => round_trip(sqlite(":memory:")?.walled(&policy)?, rows),
        "SQLite on file" => round_trip(sqlite(folder.path().join("tasks"))?.walled(&policy)?, rows),
        _ => round_trip(postgres("walled")?.walled(&policy)?, rows),
    }?;
    println!("{first} {second}");
    Ok(())
}

/// The nanoseconds and the peak bytes that it takes to insert rows in one request, and stream them back.
fn round_trip(mut db: Walled<impl Driver>, rows: u32) -> Result<(usize, usize)> {
    let (mut acme, tasks) = (db.scope(Scope::tenant("acme")?), Vec::from_iter((0..rows).map(Task::unowned)));
    let (before, start) = (resident("VmRSS")?, Instant::now());
    acme.insert_all("tasks", &tasks)?;
    let stream = acme.find("tasks").stream::<Task>()?;
    if !stream.map(|task| task.ok().map(|task| task.id)).eq(tasks.iter().map(|task| Some(task.id))) {
        return Err("the rows did not come back".into());
    }
    Ok((start.elapsed().as_nanos() as usize, resident("VmHWM")? - before))
}

/// The bytes that the process grows by to hold rows, and their raw size.
fn size(mut db: Walled<Memory>, rows: u32) -> Result<(usize, usize)> {
    let (before, mut raw) = (resident("RssAnon")?, 0);
    for first in (0..rows).step_by(100) {
        let tasks = Vec::from_iter((first..first + 100).map(Task::new));
        db.system("seed").insert_all("tasks", &tasks)?;
        raw += tasks.iter().map(Task::size).sum::<usize>();
    }
    Ok((resident("RssAnon")? - before, raw))
}

fn resident(field: &str) -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.split_whitespace().skip_while(|word| word.strip_suffix(':') != Some(field)).nth(1);
    Ok(kibibytes.ok_or("the system does not report resident memory")?.parse::<usize>()? << 10)
}
