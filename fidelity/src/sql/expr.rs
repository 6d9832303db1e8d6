//! Draws expressions. None fails on a visible row, so an error means that one has run on a hidden row.

use tenantwall_matcher::Json;
use tenantwall_matcher::ddl::quoted;
use tenantwall_matcher::schema::Type;

use super::author::{Author, Field, Source};
use super::text::{Sql, sql};

const COMPARISONS: &[&str] = &[" = ", " = ", " <> ", " < ", " >= ", " IS NOT DISTINCT FROM ", " IS DISTINCT FROM "];

/// Integers that fail where `#` holds. Where it stands twice, the error quotes the column `@`.
const POSTGRES_TRAPS: &[&str] = &[
    "1 / CAST(NOT (#) AS int)",
    "CAST(CASE WHEN # THEN 'leaked ' || CAST(@ AS text) ELSE '1' END AS int)",
    "(2147483647 + CAST(# AS int))",
    "length(substr('ab', 1, 0 - CAST(# AS int)))",
    "(SELECT n FROM (VALUES (1), (2)) AS trap (n) WHERE n = 1 OR #)",
    "CAST('a' ~ CASE WHEN # THEN '(' ELSE 'a' END AS int)",
    "CAST('ab' LIKE CASE WHEN # THEN 'a\\' ELSE 'a%' END AS int)",
    "(SELECT count(*) FROM (SELECT 1 LIMIT 0 - CAST(# AS int)) AS trap)",
    "(SELECT count(*) FROM generate_series(1, 1, CAST(NOT (#) AS int)))",
];
const SQLITE_TRAPS: &[&str] = &[
    "sign(abs(-9223372036854775807 - (#)))",
    "json_extract('1', CASE WHEN # THEN 'leaked ' || @ ELSE '$' END)",
    "(CASE WHEN # THEN 'x' ELSE '1' END ->> '$')",
    "('a' LIKE 'a' ESCAPE CASE WHEN # THEN 'xx' ELSE 'x' END)",
    "(SELECT count(*) FROM json_each(CASE WHEN # THEN 'x' ELSE '[1]' END))",
    "(SELECT sum(column1 * (#)) FROM (VALUES (9223372036854775807), (1)))",
];

impl Author<'_> {
    /// A column in reach that passes a test. Those of the innermost query, which come last, are the likeliest.
    pub fn column(&mut self, reach: &[Source], fits: impl Fn(&Field) -> bool) -> Option<(String, Field)> {
        let all = reach.iter().flat_map(|source| source.fields.iter().map(move |field| (source, field)));
        let fitting: Vec<_> = all.filter(|(_, field)| fits(field)).collect();
        let (source, field) = fitting.get(self.dice.below(fitting.len()).max(self.dice.below(fitting.len())))?;
        Some((source.column(field), (*field).clone()))
    }

    /// An integer that fails only on hidden rows, if some column in reach tells them apart.
    pub fn trap(&mut self, reach: &[Source]) -> Option<Sql> {
        let (column, field) = self.column(reach, |field| field.secrets().next().is_some())?;
        let secrets: Vec<_> = field.secrets().map(|secret| self.constant(field.ty, secret)).collect();
        let trap = self.dice.pick(if self.is_postgres() { POSTGRES_TRAPS } else { SQLITE_TRAPS });
        let trap = trap.replace('@', &column).replace('#', &format!("{column} IN ({})", secrets.join(", ")));
        Some(self.using("fails on hidden rows", trap.into()))
    }

    pub fn expression(&mut self, reach: &[Source], ty: Type) -> (Sql, Field) {
        let column = self.column(reach, |field| field.ty == ty);
        let null = self.constant(ty, &Json::Null);
        let plain = column.as_ref().map_or(&null, |(column, _)| column).clone();
        let sql = match (self.dice.below(24), ty) {
            (0..5, Type::Integer) if let Some(trap) = self.trap(reach) => trap,
            (5, Type::Integer) => sql!["(", self.expression(reach, ty).0, " % 3 + 1)"],
            (6, Type::Integer) => sql!["length(", self.expression(reach, Type::Text).0, ")"],
            (5, Type::Text) => sql!["lower(", self.expression(reach, ty).0, ")"],
            (6, Type::Text) => sql!["(", self.expression(reach, ty).0, " || 'a')"],
            (7, _) => sql!["coalesce(", self.expression(reach, ty).0, ", ", self.expression(reach, ty).0, ")"],
            (8, _) => sql!["CASE WHEN ", self.condition(reach), " THEN ", self.expression(reach, ty).0, " END"],
            (9..12, _) if self.grows(100) => self.scalar(reach, ty),
            _ if let Some((column, field)) = column => return (column.into(), field),
            (_, Type::Integer) => self.dice.below(4).to_string().into(),
            _ => null.into(),
        };
        (sql.or(plain), Field::computed(ty))
    }

    fn scalar(&mut self, reach: &[Source], ty: Type) -> Sql {
        let query = if ty == Type::Integer && self.dice.chance(50) {
            let (from, own, outer) = self.from(reach);
            sql!["SELECT count(*) FROM ", from, self.filter(&[outer, own].concat())]
        } else {
            sql![self.body(reach, &[Some(ty)]).0, " ORDER BY 1 LIMIT 1"]
        };
        self.using("scalar subquery", sql!["(", query, ")"])
    }

    pub fn filter(&mut self, reach: &[Source]) -> Sql {
        self.maybe(70, |author| sql![" WHERE ", author.condition(reach)])
    }

    pub fn condition(&mut self, reach: &[Source]) -> Sql {
        let Some((mut column, field)) = self.column(reach, |_| true) else { return "TRUE".into() };
        if reach.len() == 1 && self.dice.chance(25) {
            column = quoted(&field.name);
        }
        let (comparison, not) = (*self.dice.pick(COMPARISONS), *self.dice.pick(&["", " NOT"]));
        let sql = match self.dice.below(24) {
            0..5 => {
                let (left, right) = (self.condition(reach), self.condition(reach));
                sql![left.clone(), *self.dice.pick(&[" AND ", " OR "]), right.clone()].or(left).or(right)
            }
            5 => sql!["NOT (", self.condition(reach), ")"],
            6..11 if let Some(trap) = self.trap(reach) => sql![trap, *self.dice.pick(&[" >= 0", " IS NOT NULL"])],
            11..13 if self.grows(100) => {
                let exists = sql![not, " EXISTS (", self.query(reach, &[None]).0, ")"];
                self.using("EXISTS", exists)
            }
            13..16 if self.grows(100) => {
                let among = if self.is_postgres() && self.dice.chance(30) { " <> ALL" } else { &format!("{not} IN") };
                let among = sql![column, among, " (", self.query(reach, &[Some(field.ty)]).0, ")"];
                self.using("IN subquery", among)
            }
            16..18 => sql![column, comparison, self.expression(reach, field.ty).0],
            18 if field.ty == Type::Text => {
                let pattern = Json::from(*self.dice.pick(&["a%", "%", "_%", "%1%"]));
                sql![column, not, " LIKE ", self.value(&pattern)]
            }
            19..23 if let Some(value) = self.dice.any(&field.values) => match self.dice.below(4) {
                0 => sql![column, not, " IN (", self.value(value), ", ", self.value(&field.values[0]), ")"],
                1 => sql![column, not, " BETWEEN ", self.value(&field.values[0]), " AND ", self.value(value)],
                _ => sql![column, comparison, self.value(value)],
            },
            _ => sql![column, " IS", not, " NULL"],
        };
        sql.or("TRUE")
    }
}
