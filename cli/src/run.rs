//! `tenantwall run`: requests in, replies out, one line each.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tenantwall::matcher::limits::JSON_BYTES;
use tenantwall::{Driver, Policy, Walled};

use crate::{Failure, database};

const EXAMPLES: &str = r#"Examples:
  Try it on a database that lasts for one run:
    tenantwall run --db sqlite::memory: --policy policy.toml --schema schema.sql requests.jsonl

  Ask an existing database one question:
    echo '{"scope": {"tenant": "acme"}, "op": "find", "table": "tasks", "where": {"points": {"$gt": 5}}}' |
      tenantwall run --db postgres://app@localhost/app --policy policy.toml

Each request has a "scope", an "op" and a "table". The ops are find, findOne, count, distinct,
aggregate, insert, upsert, update and delete; sql, which takes "sql" and "params" and no table;
and begin, commit and rollback, which take nothing else.

The exit status is 0 if every request succeeded, 1 if any failed, and 2 if the run could not start."#;

/// Run requests through the wall: one JSON object a line in, one reply a line out
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// The database: memory:, sqlite:PATH, sqlite::memory: or a PostgreSQL URL
    #[arg(long, value_name = "URL", default_value = "memory:")]
    db: String,

    /// The policy, which says how each table is divided among tenants
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,

    /// CREATE TABLE and CREATE INDEX statements to apply first
    #[arg(long, value_name = "FILE.sql")]
    schema: Option<PathBuf>,

    /// The requests [default: standard input]
    #[arg(value_name = "REQUESTS.jsonl")]
    requests: Option<PathBuf>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let policy = Policy::load(&self.policy)?;
        let input: Box<dyn Read> = match self.requests.as_deref().filter(|path| *path != "-") {
            Some(path) => Box::new(File::open(path).map_err(|cause| unreadable(path, &cause))?),
            None => Box::new(io::stdin()),
        };
        let mut db = self.open(&policy)?;
        let mut all_succeeded = true;
        match answer(&mut db, BufReader::with_capacity(1 << 16, input), &mut all_succeeded) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(format!("cannot go on: {error}").into()),
            Ok(()) if db.in_transaction() => {
                eprintln!("error: the requests ended inside a transaction, which was rolled back");
                all_succeeded = false;
            }
            _ => {}
        }
        Ok(if all_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn open(&self, policy: &Policy) -> Result<Walled<Box<dyn Driver>>, Failure> {
        let Some(path) = &self.schema else {
            if self.db == "memory:" {
                return Err(
                    "a database in memory starts with no tables\nhelp: give `--schema`, or name another with `--db`"
                        .into(),
                );
            }
            return Ok(Walled::new(database::open(&self.db, false)?, policy)?);
        };
        let script = std::fs::read_to_string(path).map_err(|cause| unreadable(path, &cause))?;
        let mut db = Walled::migrating(database::open(&self.db, true)?, policy)?;
        // If the policy does not fit, the tables go again, so that the same command can be tried once it does.
        db.transaction(|db| {
            let applied = db.system("apply --schema").migrate(script.trim_prefix('\u{feff}'));
            applied.map_err(|error| error.at(path.display())).and_then(|()| db.check_policy())
        })?;
        Ok(db)
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> String {
    match path.display().to_string() {
        // It may hold a password.
        url if url.contains("://") => "a URL goes after `--db`".into(),
        path => format!("cannot read {path}: {cause}"),
    }
}

fn answer(db: &mut Walled<impl Driver>, mut input: BufReader<impl Read>, all_succeeded: &mut bool) -> io::Result<()> {
    let (mut output, mut line) = (BufWriter::with_capacity(1 << 16, io::stdout().lock()), Vec::new());
    loop {
        // The next read would wait, perhaps for someone who is waiting for these replies.
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line.clear();
        line.shrink_to(1 << 20);
        if input.by_ref().take(JSON_BYTES.most as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return output.flush();
        }
        let is_too_long = line.len() > JSON_BYTES.most && !line.ends_with(b"\n");
        if is_too_long {
            input.skip_until(b'\n')?;
        }
        let request = if is_too_long { &line[..] } else { line.trim_prefix("\u{feff}".as_bytes()).trim_ascii() };
        if request.is_empty() {
            continue;
        }
        match db.run_trusted(request) {
            Ok(reply) => reply.write(&mut output)?,
            Err(error) => {
                *all_succeeded = false;
                error.to_json().write(&mut output)?;
            }
        }
        output.write_all(b"\n")?;
    }
}
