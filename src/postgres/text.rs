//! A statement from a `sql` request, with JSON for its parameters and the server's own text for its results.
//!
//! The client asks for text only in a simple query, which takes no parameters. So the statement is described first,
//! and its parameters then go in as literals of the types that the server wants.

use postgres::SimpleQueryMessage;
use postgres::types::{Kind, Type};

use super::{Link, failure};
use crate::emit::literal;
use crate::matcher::ddl::{Dialect, quoted};
use crate::matcher::{Json, SqlReply, Value};
use crate::rewrite::count_params;
use crate::rewrite::lexer::{self, lex};
use crate::{Code, Result};

pub(super) fn query(client: &mut impl Link, sql: &str, params: &[Json]) -> Result<SqlReply> {
    let described = client.prepare(sql, &[]).map_err(failure)?;
    count_params(described.params().len(), params.len())?;
    let values = params.iter().zip(described.params()).map(|(param, ty)| {
        let text = spelt(param, ty).map_or(Value::Null, |text| Value::Text(text.into()));
        let has_nul = matches!(&text, Value::Text(text) if text.contains('\0'));
        (!has_nul).ok_or_else(|| Code::InvalidValue.error("text cannot hold a NUL character"))?;
        Ok(format!("(CAST({} AS {}.{}))", literal(Dialect::Postgres, &text), quoted(ty.schema()), quoted(ty.name())))
    });
    let (values, mut text, mut done) = (values.collect::<Result<Vec<_>>>()?, String::new(), 0);
    for lexeme in if values.is_empty() { Vec::new() } else { lex(sql, Dialect::Postgres)? } {
        if let lexer::Kind::Param(number) = lexeme.kind {
            text.extend([
                &sql[done..lexeme.start],
                values.get(number as usize - 1).map_or(lexeme.text, String::as_str),
            ]);
            done = lexeme.start + lexeme.text.len();
        }
    }
    let mut reply = SqlReply {
        columns: described.columns().iter().map(|column| column.name().into()).collect(),
        ..SqlReply::default()
    };
    for message in client.simple(&(text + &sql[done..])).map_err(failure)? {
        match message {
            SimpleQueryMessage::Row(row) => {
                let cells = described
                    .columns()
                    .iter()
                    .enumerate()
                    .map(|(at, column)| Ok(cell(column.type_(), row.try_get(at)?)));
                reply.rows.push(cells.collect::<Result<_, postgres::Error>>().map_err(failure)?);
            }
            SimpleQueryMessage::CommandComplete(count) => reply.affected = count,
            _ => {}
        }
    }
    Ok(reply)
}

/// The server's text for a parameter, or `None` for NULL.
fn spelt(param: &Json, ty: &Type) -> Option<String> {
    match (param, ty.kind()) {
        (Json::Null, _) => None,
        (Json::Text(text), _) => Some(text.to_string()),
        (Json::List(items), Kind::Array(element)) => {
            let item = |item: &Json| match item {
                Json::List(_) if !matches!(*element, Type::JSON | Type::JSONB) => spelt(item, ty),
                _ => {
                    spelt(item, element).map(|text| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
                }
            };
            Some(format!(
                "{{{}}}",
                items.iter().map(|one| item(one).unwrap_or_else(|| "NULL".into())).collect::<Vec<_>>().join(",")
            ))
        }
        _ => Some(param.to_string()),
    }
}

fn cell(ty: &Type, text: Option<&str>) -> Value {
    let Some(text) = text else { return Value::Null };
    match *ty {
        Type::BOOL => Value::Boolean(text == "t"),
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID if let Ok(integer) = text.parse() => Value::Integer(integer),
        Type::FLOAT4 | Type::FLOAT8 if let Ok(float) = text.parse() => Value::float(float),
        _ => Value::Text(text.into()),
    }
}
