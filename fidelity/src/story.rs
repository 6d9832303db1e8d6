//! A case as three files, which `tenantwall run` replays.

use std::fmt::{self, Display};
use std::path::Path;
use std::{fs, io};

use tenantwall_matcher::schema::Table;
use tenantwall_matcher::{Json, Value};

const FILES: [&str; 3] = ["schema.sql", "policy.toml", "requests.jsonl"];

/// A schema, a policy, and requests that start from empty tables.
#[derive(Clone, Debug, PartialEq)]
pub struct Story {
    /// The DDL. Each table refers only to itself and to earlier ones.
    pub schema: String,
    /// The policy file.
    pub policy: String,
    /// The requests, in the form that `tenantwall run` reads.
    pub requests: Vec<Json>,
}

impl Story {
    /// Reads the `schema.sql`, `policy.toml` and `requests.jsonl` of a folder.
    pub fn load(folder: impl AsRef<Path>) -> io::Result<Self> {
        let [schema, policy, requests] = FILES.map(|name| {
            let path = folder.as_ref().join(name);
            fs::read_to_string(&path)
                .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))
        });
        let requests = requests?;
        let requests = requests.lines().filter(|line| !line.trim().is_empty()).map(str::parse);
        Ok(Self {
            schema: schema?,
            policy: policy?,
            requests: requests.collect::<Result<_, _>>().map_err(io::Error::other)?,
        })
    }

    /// Writes those files, and creates the folder if it is missing.
    pub fn save(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        FILES.iter().zip(self.texts()).try_for_each(|(name, text)| fs::write(folder.as_ref().join(name), text))
    }

    /// The command that replays a story from its folder.
    pub(crate) fn replay_command(folder: &Path) -> String {
        let [schema, policy, requests] = FILES.map(|name| folder.join(name).display().to_string());
        format!("tenantwall run --schema {schema} --policy {policy} {requests}")
    }

    fn texts(&self) -> [String; 3] {
        [self.schema.clone(), self.policy.clone(), self.requests.iter().map(|request| format!("{request}\n")).collect()]
    }
}

impl Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        FILES.iter().zip(self.texts()).try_for_each(|(name, text)| write!(f, "--- {name}\n{text}"))
    }
}

pub(crate) fn system_scope() -> Json {
    Json::object([("system", "fidelity".into())])
}

/// A request under the system scope.
pub(crate) fn system<const N: usize>(op: &str, table: &str, keys: [(&str, Json); N]) -> Json {
    Json::object([("scope", system_scope()), ("op", op.into()), ("table", table.into())].into_iter().chain(keys))
}

pub(crate) fn system_insert(table: &str, rows: Vec<Json>) -> Json {
    system("insert", table, [("rows", Json::List(rows))])
}

/// A row as a request would write it.
pub(crate) fn row_object(table: &Table, row: &[Value]) -> Json {
    Json::object(table.columns.iter().zip(row).map(|(column, cell)| (&*column.name, cell.to_json())))
}
