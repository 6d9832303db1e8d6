//! Learns from a column's rows how it spells timestamps or UUIDs.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::codec::convert;
use crate::Schema;
use crate::matcher::ddl::quoted;
use crate::matcher::schema::{Spelling, Type};

pub(super) fn learn(connection: &Connection, schema: &mut Schema) -> rusqlite::Result<()> {
    let mut empty = Vec::new();
    for id in 0..schema.tables().len() {
        let table = schema.table_mut(id);
        let is_spelt = |ty| matches!(ty, Type::Timestamp | Type::Uuid) && !table.traits.view;
        for (position, column) in table.columns.iter_mut().enumerate().filter(|(_, column)| is_spelt(column.ty)) {
            let (name, from) = (quoted(&column.name), quoted(&table.local_name));
            let sample =
                format!("SELECT v FROM (SELECT t.{name} AS v FROM main.{from} AS t LIMIT 1000) WHERE v IS NOT NULL");
            match connection.prepare(&sample)?.raw_query().next()? {
                Some(row) => column.spelling = of(column.ty, row.get_ref(0)?),
                None => empty.push((id, position)),
            }
        }
    }
    // A reference must be spelt as the key that it points at.
    for (id, column) in empty {
        let target = |key: &crate::matcher::schema::ForeignKey| {
            Some((key.parent, key.pairs().find(|(own, _)| *own == column)?.1))
        };
        if let Some((parent, key)) = schema[id]
            .foreign_keys
            .iter()
            .find_map(target)
            .filter(|(parent, key)| schema[*parent][*key].ty == schema[id][column].ty)
        {
            schema.table_mut(id).columns[column].spelling = schema[parent][key].spelling;
        }
    }
    Ok(())
}

fn of(ty: Type, stored: ValueRef) -> Spelling {
    let Some(value) = convert(ty, stored) else { return Spelling::Usual };
    match (stored, stored.as_str()) {
        (ValueRef::Blob(_), _) => Spelling::Bytes,
        (ValueRef::Integer(ticks), _) => {
            let unit = [1_000_000, 1000, 1].into_iter().find(|unit| ticks.checked_mul(*unit) == value.microseconds());
            unit.map_or(Spelling::Usual, Spelling::Ticks)
        }
        (_, Ok(text)) if ty == Type::Uuid => {
            match (text.contains(|digit: char| digit.is_ascii_uppercase()), text.contains('-')) {
                (false, true) => Spelling::Usual,
                (upper, hyphens) => Spelling::Hex { upper, hyphens },
            }
        }
        (_, Ok(text)) => {
            let separator = if text.as_bytes().get(10) == Some(&b'T') { 'T' } else { ' ' };
            let fraction =
                text.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
            let zone = ["Z", " +00:00", "+00:00", " +0000 UTC", " UTC"].into_iter().find(|zone| text.ends_with(zone));
            match (
                separator,
                fraction == 3,
                zone.unwrap_or(if text.get(19..).is_some_and(|rest| rest.contains(['+', '-'])) {
                    "+00:00"
                } else {
                    ""
                }),
            ) {
                (' ', false, "") => Spelling::Usual,
                (separator, milliseconds, zone) => Spelling::Instant { separator, milliseconds, zone },
            }
        }
        (_, Err(_)) => Spelling::Usual,
    }
}
