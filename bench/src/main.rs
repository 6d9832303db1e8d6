//! Measures the wall against the same work done by hand, side by side. `scripts/bench [TOPIC…]` runs it.

mod bare;
mod double;
mod growth;
mod insert;
mod measure;
mod read;
mod rewrite;
mod scan;
mod tasks;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Topic = (&'static str, fn() -> Result);

const TOPICS: &[Topic] = &[
    ("scan", scan::run),
    ("double", double::run),
    ("read", read::run),
    ("sql", read::run_sql),
    ("rewrite", rewrite::run),
    ("insert", insert::run),
    ("growth", growth::run),
];

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, job, rows] = &arguments[..]
        && flag == growth::CHILD
    {
        return growth::child(job, rows.parse()?);
    }
    let names: Vec<_> = TOPICS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = arguments.iter().find(|argument| !names.contains(&argument.as_str())) {
        return Err(format!("`{unknown}` is not one of the topics: {}", names.join(", ")).into());
    }
    println!("| case | tenantwall | baseline | ratio | goal |\n|---|--:|--:|--:|---|");
    let is_wanted = |name: &str| arguments.is_empty() || arguments.iter().any(|argument| argument == name);
    TOPICS.iter().filter(|(name, _)| is_wanted(name)).try_for_each(|(_, run)| run())
}
