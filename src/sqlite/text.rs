//! A statement from a `sql` request, with JSON for its parameters.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::codec::{Encoded, decode};
use super::failure;
use crate::Result;
use crate::matcher::ddl::Dialect;
use crate::matcher::schema::Type;
use crate::matcher::{Json, SqlReply, Value};
use crate::rewrite::count_params;

pub(super) fn query(connection: &Connection, sql: &str, params: &[Json]) -> Result<SqlReply> {
    let mut statement = connection.prepare_cached(sql).map_err(failure)?;
    count_params(statement.parameter_count(), params.len())?;
    for (position, param) in params.iter().enumerate() {
        let value = match param {
            Json::Null => Value::Null,
            Json::Bool(boolean) => Value::Boolean(*boolean),
            Json::Integer(integer) => Value::Integer(*integer),
            Json::Float(float) => Value::Float(*float),
            Json::Digits(digits) => Value::float(digits.parse().unwrap_or(f64::NAN)),
            Json::Text(text) => Value::Text(text.clone()),
            Json::List(_) | Json::Object(_) => Value::Text(param.to_string().into()),
        };
        statement.raw_bind_parameter(position + 1, Encoded(value)).map_err(failure)?;
    }
    let mut reply = SqlReply::default();
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next().map_err(failure)? {
        let cell = |position| match row.get_ref(position)? {
            ValueRef::Blob(bytes) => Ok(Value::Text(
                crate::emit::literal(Dialect::Sqlite, &Value::Bytes(bytes.into())).to_uppercase().into(),
            )),
            stored => Ok(decode(Type::Other, stored)),
        };
        reply.rows.push((0..row.as_ref().column_count()).map(cell).collect::<rusqlite::Result<_>>().map_err(failure)?);
    }
    drop(rows);
    // Only now, since running it may have prepared it again on a newer schema.
    reply.columns = statement.column_names().map(Into::into).collect();
    reply.affected = connection.changes();
    Ok(reply)
}
