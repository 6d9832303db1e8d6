//! Times two sides fairly on a machine that has other work, and prints the ratio.

use std::fmt::Debug;
use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::Result;

/// What the wall must reach against its baseline.
#[derive(Clone, Copy)]
pub enum Goal {
    /// At least so many times as fast.
    Faster(f64),
    /// At most so many times as much.
    Within(f64),
}

/// One round of one side: its answer, and how long one operation took.
pub type Round<T> = Result<(T, Duration)>;

/// Runs `operation` on each of `0..count`, and keeps the answers.
pub fn timed<T>(count: u32, mut operation: impl FnMut(u32) -> Result<T>) -> Round<Vec<T>> {
    let (mut answers, start) = (Vec::with_capacity(count as usize), Instant::now());
    for position in 0..count {
        answers.push(operation(black_box(position))?);
    }
    Ok((answers, start.elapsed() / count))
}

/// Runs the sides in turn, and reports the best round of each. Other work can only make a round slower.
///
/// A round counts only if the two answers are equal.
pub fn compare<T: PartialEq + Debug>(
    case: &str,
    goal: Goal,
    rounds: u32,
    mut ours: impl FnMut() -> Round<T>,
    mut theirs: impl FnMut() -> Round<T>,
) -> Result {
    let (mut our_best, mut their_best) = (Duration::MAX, Duration::MAX);
    for _ in 0..rounds {
        let ((our_answer, our_time), (their_answer, their_time)) = (ours()?, theirs()?);
        if our_answer != their_answer {
            let [ours, theirs] = [our_answer, their_answer].map(|answer| format!("{answer:?}"));
            return Err(format!("{case}: the answers differ: {ours:.300} and {theirs:.300}").into());
        }
        (our_best, their_best) = (our_best.min(our_time), their_best.min(their_time));
    }
    report(case, goal, "µs", our_best.as_secs_f64() * 1e6, their_best.as_secs_f64() * 1e6);
    Ok(())
}

/// Prints one line of the table.
pub fn report(case: &str, goal: Goal, unit: &str, ours: f64, theirs: f64) {
    let (ratio, goal, is_met) = match goal {
        Goal::Faster(least) => {
            (format!("{:.1}× as fast", theirs / ours), format!("≥ {least}×"), theirs / ours >= least)
        }
        Goal::Within(most) => (format!("{:.2}×", ours / theirs), format!("≤ {most}×"), ours / theirs <= most),
    };
    let [ours, theirs] = [ours, theirs].map(|amount| format!("{amount:.*} {unit}", if amount < 100.0 { 2 } else { 0 }));
    println!("| {case} | {ours} | {theirs} | {ratio} | {goal}{} |", if is_met { "" } else { ", **missed**" });
}
