//! Plays the stories in `tests/cases`, whose README gives their form.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tenantwall::Policy;

use crate::support::{Engine, Scratch, ask};

on_every_driver!(every_story_gets_its_replies);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    note: String,
    request: Value,
    reply: Value,
}

fn every_story_gets_its_replies(engine: Engine) {
    let own_schema = format!("schema.{engine:?}.sql").to_lowercase();
    let (mut played, mut failures) = (0, Vec::new());
    for folder in entries(Path::new("tests/cases")).filter(|path| path.is_dir()) {
        let read = |name: &str| fs::read_to_string(folder.join(name));
        let Ok(schema) = read(&own_schema).or_else(|_| read("schema.sql")) else { continue };
        let (policy, seed) =
            (Policy::load(folder.join("policy.toml")).unwrap(), read("seed.ndjson").unwrap_or_default());
        for story in entries(&folder).filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")) {
            let (_scratch, mut db) = Scratch::walled(engine, &schema, &policy);
            let mut last = Value::Null;
            for line in seed.lines().chain(fs::read_to_string(&story).unwrap().lines()) {
                let Step { note, request, reply: wanted } = serde_json::from_str(line).unwrap();
                let reply = ask(&mut db, &request.as_str().map_or_else(|| request.to_string(), str::to_owned));
                if !agrees(&wanted, &reply, &last) {
                    failures.push(format!("{}: {note}\n  wanted {wanted}\n  got    {reply}", story.display()));
                }
                (last, played) = (reply, played + 1);
            }
        }
    }
    assert!(played > 0 && failures.is_empty(), "{} of {played} steps failed:\n{}", failures.len(), failures.join("\n"));
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn agrees(wanted: &Value, reply: &Value, last: &Value) -> bool {
    match (wanted.get("error"), reply.get("error")) {
        _ if wanted == "as before" => reply == last,
        (Some(wanted), Some(error)) => {
            let part = wanted["message"].as_str().unwrap_or_default();
            error["code"] == wanted["code"] && error["message"].as_str().unwrap().contains(part)
        }
        (None, None) => {
            wanted.as_object().unwrap().iter().all(|(key, value)| reply.get(key).is_some_and(|got| same(got, value)))
        }
        _ => false,
    }
}

/// Equality, except that `3.0` is `3`.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
        }
        _ => a == b,
    }
}
