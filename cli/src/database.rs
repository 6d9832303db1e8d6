//! Opens the database that a URL names.

use std::path::Path;

use tenantwall::{Driver, Memory, Postgres, Sqlite};

use crate::Failure;

/// `creates` lets a SQLite file be new. Otherwise a misspelt path would leave an empty database behind.
pub fn open(url: &str, creates: bool) -> Result<Box<dyn Driver>, Failure> {
    Ok(match url.split_once(':') {
        Some(("memory", "")) => Box::new(Memory::default()),
        Some(("sqlite", path)) if !path.is_empty() => {
            let path = path.strip_prefix("//").unwrap_or(path);
            if !creates && path != ":memory:" && !Path::new(path).exists() {
                return Err(format!("there is no SQLite file at {path}\nhelp: to create it, give `--schema`").into());
            }
            Box::new(Sqlite::open(path)?)
        }
        Some(("postgres" | "postgresql", _)) => Box::new(Postgres::connect(url)?),
        // The URL is not quoted: it may hold a password.
        _ => return Err("`--db` takes memory:, sqlite:PATH, sqlite::memory: or postgres://…".into()),
    })
}
