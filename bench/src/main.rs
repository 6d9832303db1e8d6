//! Measures the wall beside its baselines.

fn main() {}
