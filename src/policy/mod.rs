//! The policy: which kind each table is.

mod bind;
mod parse;

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use bind::{Bound, Kind, Sharing};

use crate::matcher::Text;
use crate::matcher::limits::Limit;
use crate::wall::Wall;
use crate::{Code, Error, Filter, Result, Schema};

const POLICY_BYTES: Limit = Limit::new(16 << 20, "bytes in a policy");

/// Says how each table is divided among tenants. Clones are cheap, and share the rules that they have worked out.
///
/// ```
/// let policy: tenantwall::Policy = r#"
///     tenant_column = "org_id"
///
///     [tables]
///     projects = "isolated"
///     settings = { kind = "overlay", key = ["name"] }
/// "#
/// .parse()?;
/// # Ok::<(), tenantwall::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Policy(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    source: Source,
    entries: Vec<Entry>,
    sql: SqlOptions,
    /// The wall for the last schema, which the connections of a pool all have.
    last_wall: Mutex<Option<Arc<Wall>>>,
}

/// What a policy says about raw SQL.
#[derive(Clone, Debug)]
pub(crate) struct SqlOptions {
    /// The functions that it may call, besides the engine's harmless ones.
    pub functions: Vec<Text>,
    pub cache_bytes: usize,
}

/// The text of a policy, for errors to point into.
#[derive(Debug)]
struct Source {
    name: String,
    text: String,
}

/// One table's line, as written.
#[derive(Debug)]
struct Entry {
    table: Name,
    kind: Written,
    pending: bool,
}

#[derive(Debug)]
enum Written {
    Owned { column: Name, sharing: Sharing<Name>, shared_when: Option<(Filter, Range<usize>)> },
    Child { parent: Name, via: Vec<Name> },
    Linked { through: Name, via: Vec<Name> },
    Global,
    Open,
}

/// A name, and where the policy has it.
#[derive(Clone, Debug)]
struct Name {
    text: Text,
    span: Range<usize>,
}

impl Policy {
    /// Reads a policy file. A fault in it is `INVALID_POLICY`, with the file, the line and the nearest valid name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let text = std::fs::read_to_string(path);
        let text = text.map_err(|cause| Code::InvalidPolicy.error(format!("cannot read {name}: {cause}")))?;
        Self::read(Source { name, text })
    }

    fn read(source: Source) -> Result<Self> {
        POLICY_BYTES.check(source.text.len())?;
        let (entries, sql) = source.parse()?;
        Ok(Self(Arc::new(Inner { entries, sql, source, last_wall: Mutex::default() })))
    }

    /// The wall that this policy makes on a schema. Tables whose entries do not fit are closed.
    pub(crate) fn wall(&self, schema: Arc<Schema>) -> Arc<Wall> {
        let mut last = self.0.last_wall.lock().unwrap_or_else(PoisonError::into_inner);
        match &*last {
            Some(wall) if wall.is_on(&schema) => wall.clone(),
            _ => last
                .insert(Arc::new(Wall::new(Bound::new(&self.0.source, &self.0.entries, self.0.sql.clone(), schema))))
                .clone(),
        }
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(Source { name: "policy".into(), text: text.into() })
    }
}

impl Source {
    /// `error` as a fault of the policy, with the line that `span` starts in.
    fn fault(&self, span: &Range<usize>, error: &Error) -> Error {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let number = before.matches('\n').count() + 1;
        let (start, end) = (before.rsplit('\n').next().unwrap_or_default(), after.lines().next().unwrap_or_default());
        let start = start[start.ceil_char_boundary(start.len().saturating_sub(100))..].trim_start();
        let end = &end[..end.floor_char_boundary(100)];
        let marked = end[..end.floor_char_boundary(span.len())].chars().count().max(1);
        let margin = " ".repeat(number.to_string().len());
        let marks = " ".repeat(start.chars().count()) + &"^".repeat(marked);
        let cause = error.detail().cause();
        let fault = Code::InvalidPolicy
            .error(format!("{}:{number}: {cause}\n {number} | {start}{end}\n {margin} | {marks}", self.name));
        error.detail().help().into_iter().fold(fault, Error::help)
    }
}

fn invalid(cause: impl Into<String>) -> Error {
    Code::InvalidPolicy.error(cause)
}
