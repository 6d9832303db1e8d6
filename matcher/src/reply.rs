//! What a request answers, and its JSON.

use std::fmt::{self, Display};
use std::io::{self, Write};

use serde::de::DeserializeOwned;

use crate::json::{show, write_between};
use crate::value::deserialize_row;
use crate::{Error, Json, Result, Text, Value};

/// The answer to a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// From `find` and `aggregate`.
    Rows(Records),
    /// From `findOne`: one row or none.
    Row(Records),
    /// From `count`.
    Count(u64),
    /// From `distinct`.
    Values(Vec<Value>),
    /// From `insert` and `upsert`: the rows as stored.
    Stored(Records),
    /// From `update` and `delete`, and from an insert whose rows are not wanted back.
    Affected(u64),
    /// From `begin`, `commit` and `rollback`.
    Done,
    /// From `sql`.
    Sql(SqlReply),
}

/// What a SQL statement gave.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SqlReply {
    /// The names of its columns, which may repeat.
    pub columns: Vec<Text>,
    /// Its rows.
    pub rows: Vec<Vec<Value>>,
    /// How many rows it wrote.
    pub affected: u64,
}

/// Rows with the names of their columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    /// The names.
    pub columns: Vec<Text>,
    /// The cells, row after row.
    pub cells: Vec<Value>,
}

impl Records {
    /// Each row.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, Value> {
        self.cells.chunks_exact(self.columns.len().max(1))
    }

    /// Reads each row into a user's type.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.rows().map(|row| deserialize_row(|position| &self.columns[position], row)).collect()
    }

    fn write(&self, out: &mut impl Write, brackets: bool) -> io::Result<()> {
        let keys: Vec<_> = self.columns.iter().map(|name| format!("{}:", Json::from(name))).collect();
        let object = |out: &mut _, row: &[Value]| {
            write_between(out, b"{}", keys.iter().zip(row), |out, (key, cell)| {
                Write::write_all(out, key.as_bytes())?;
                cell.write_json(out)
            })
        };
        match self.rows().next() {
            _ if brackets => write_between(out, b"[]", self.rows(), object),
            Some(row) => object(out, row),
            None => out.write_all(b"null"),
        }
    }
}

impl Reply {
    /// Writes the reply as compact JSON.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Rows(records) => out.write_all(b"{\"rows\":").and_then(|()| records.write(out, true))?,
            Self::Row(records) => out.write_all(b"{\"row\":").and_then(|()| records.write(out, false))?,
            Self::Count(count) => write!(out, "{{\"count\":{count}")?,
            Self::Values(values) => {
                out.write_all(b"{\"values\":")?;
                write_between(out, b"[]", values, |out, value| value.write_json(out))?;
            }
            Self::Stored(records) => {
                write!(out, "{{\"affected\":{},\"rows\":", records.rows().len())?;
                records.write(out, true)?;
            }
            Self::Affected(count) => write!(out, "{{\"affected\":{count}")?,
            Self::Done => out.write_all(b"{")?,
            Self::Sql(SqlReply { columns, rows, affected }) => {
                write!(out, "{{\"columns\":{},\"rows\":", columns.iter().collect::<Json>())?;
                write_between(out, b"[]", rows, |out, row| {
                    write_between(out, b"[]", row, |out, cell| cell.write_json(out))
                })?;
                write!(out, ",\"affected\":{affected}")?;
            }
        }
        out.write_all(b"}")
    }

    /// The number of rows that were counted or written.
    pub fn count(&self) -> u64 {
        match self {
            Self::Rows(records) | Self::Row(records) | Self::Stored(records) => records.rows().len() as u64,
            Self::Count(count) | Self::Affected(count) => *count,
            Self::Values(values) => values.len() as u64,
            Self::Sql(reply) => reply.affected,
            Self::Done => 0,
        }
    }

    /// Reads its rows or its values into a user's type.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        match self {
            Self::Rows(records) | Self::Row(records) | Self::Stored(records) => records.deserialize(),
            Self::Values(values) => values.iter().map(Value::deserialize).collect(),
            Self::Sql(reply) => reply.rows.iter().map(|row| deserialize_row(|at| &reply.columns[at], row)).collect(),
            Self::Count(_) | Self::Affected(_) | Self::Done => Ok(Vec::new()),
        }
    }
}

impl Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |out| self.write(out))
    }
}

impl Error {
    /// The error as a reply: `{"error": {"code": …, "message": …}}`.
    pub fn to_json(&self) -> Json {
        let message = Json::Text(self.detail().to_string().into());
        Json::object([("error", Json::object([("code", self.code().as_str().into()), ("message", message)]))])
    }
}
