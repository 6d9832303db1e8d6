//! Draws queries. The rows of each, taken in any order, do not depend on its plan.

use tenantwall_matcher::ddl::quoted;
use tenantwall_matcher::schema::Type;

use super::author::{Author, Field, Source, unshadowed};
use super::text::{Sql, sql};

/// Names for a query's columns, which the wall's own conditions use too.
const OUTPUTS: &[&str] = &["id", "org", "Account", "a", "up", "ref2"];
const JOINS: &[&str] = &[",", "CROSS JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"];

/// The type that each column of a query must have, if it matters.
pub(super) type Wanted = [Option<Type>];

impl Author<'_> {
    pub fn query(&mut self, outer: &[Source], wanted: &Wanted) -> (Sql, Vec<Field>) {
        let known = self.ctes.len();
        let with = self.with();
        let (body, fields) = self.body(outer, wanted);
        self.ctes.truncate(known);
        let page = self.maybe(12, |author| {
            let order = Sql::list((1..=wanted.len()).map(|at| format!("{at}{}", author.dice.pick(&["", " DESC"]))));
            let page = sql![" ORDER BY ", order, " LIMIT ", author.value(&3.into()), " OFFSET 1"];
            author.using("LIMIT", page)
        });
        (sql![with, body, page], fields)
    }

    /// Perhaps a `WITH`, whose queries stay in scope.
    pub fn with(&mut self) -> Sql {
        if !self.grows(18) {
            return Sql::NOTHING;
        }
        let (count, is_recursive) = (1 + usize::from(self.grows(30)), self.dice.chance(25));
        let (names, mut parts) = (self.names(count), Vec::new());
        // Only a plain `WITH` on PostgreSQL lets a query read the table whose name it or a later one takes.
        if is_recursive || !self.is_postgres() {
            self.ctes.extend(names.iter().map(|name| Source { alias: name.clone(), fields: Vec::new() }));
        }
        for name in names {
            let width = 1 + self.dice.below(3);
            let (query, fields) =
                if is_recursive { self.recursion(&name) } else { self.query(&[], &vec![None; width]) };
            let materialized = *self.dice.pick(&["", "", "MATERIALIZED ", "NOT MATERIALIZED "]);
            parts.push(sql![quoted(&name), " AS ", Sql::from(materialized).optional(), "(", query, ")"]);
            self.ctes.push(Source { alias: name, fields });
        }
        self.using("WITH", sql![if is_recursive { "WITH RECURSIVE " } else { "WITH " }, Sql::list(parts), " "])
    }

    /// Each step adds the ids of a table that are above one found so far.
    fn recursion(&mut self, name: &str) -> (Sql, Vec<Field>) {
        let table = *self.dice.pick(&self.tables);
        let step = [Source { alias: "step".into(), fields: self.fields(table) }];
        let (id, from) = (step[0].fields[0].clone(), self.table_name(table, true));
        let first = sql!["SELECT step.id FROM ", &from, " AS step", self.filter(&step)];
        let next =
            format!(" UNION SELECT step.id FROM {} AS found JOIN {from} AS step ON step.id > found.id", quoted(name));
        let next = sql![next, self.filter(&step)];
        self.using("RECURSIVE", (sql![first, next.optional()], vec![id]))
    }

    pub fn body(&mut self, outer: &[Source], wanted: &Wanted) -> (Sql, Vec<Field>) {
        let (left, mut fields) = self.select(outer, wanted);
        if !self.grows(15) {
            return (left, fields);
        }
        let types: Vec<_> = fields.iter().map(|field| Some(field.ty)).collect();
        let (right, others) = self.body(outer, &types);
        for (field, other) in fields.iter_mut().zip(others) {
            field.values.extend(other.values);
            field.seen = field.seen.take().zip(other.seen).map(|(own, its)| [own, its].concat());
        }
        let operator = *self.dice.pick(&[" UNION ", " UNION ALL ", " UNION ALL ", " EXCEPT ", " INTERSECT "]);
        self.using("set operation", (sql![left, sql![operator, right].optional()], fields))
    }

    fn select(&mut self, outer: &[Source], wanted: &Wanted) -> (Sql, Vec<Field>) {
        let (from, own, outer) = self.from(outer);
        let reach = [&outer[..], &own].concat();
        let (filter, is_grouped) = (self.filter(&reach), self.dice.chance(18));
        let (mut columns, mut fields, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (ty, name) in wanted.iter().zip(self.dice.some(wanted.len(), OUTPUTS)) {
            let any = self.column(&own, |_| true).map_or(Type::Integer, |(_, field)| field.ty);
            let ty = ty.unwrap_or(if self.dice.chance(25) { Type::Integer } else { any });
            let (sql, field) = match self.column(&own, |field| field.ty == ty) {
                Some((column, field)) if is_grouped && (ty != Type::Integer || self.dice.chance(50)) => {
                    keys.push(Source { alias: column.clone(), fields: vec![field.clone()] });
                    (column.into(), field)
                }
                _ if is_grouped => (self.aggregate(&own, ty), Field::computed(ty)),
                Some((column, _)) if ty == Type::Integer && self.dice.chance(12) => {
                    let window = *self.dice.pick(&["rank() OVER (ORDER BY ", "count(*) OVER (PARTITION BY "]);
                    self.using("window", (sql![window, column, ")"].or("1"), Field::computed(ty)))
                }
                _ => self.expression(&reach, ty),
            };
            columns.push(sql![sql, " AS ", quoted(name)]);
            fields.push(Field { name: (*name).into(), ..field });
        }
        let distinct = self.maybe(10, |_| "DISTINCT ".into());
        let groups = if keys.is_empty() { Sql::NOTHING } else { self.groups(&own, &keys) };
        (sql!["SELECT ", distinct, Sql::list(columns), " FROM ", from, filter, groups], fields)
    }

    fn aggregate(&mut self, own: &[Source], ty: Type) -> Sql {
        let column = self.column(own, |_| true).map_or_else(|| "1".into(), |(column, _)| column);
        match self.trap(own).filter(|_| self.dice.chance(40)) {
            _ if ty != Type::Integer => self.constant(ty, &Default::default()).into(),
            Some(trap) => sql!["max(", trap, ")"].or("count(*)"),
            None => sql!["count(DISTINCT ", column, ")"].or("count(*)"),
        }
    }

    /// `GROUP BY`, and perhaps a `HAVING`. Each key is a field, with its SQL in place of an alias.
    fn groups(&mut self, own: &[Source], keys: &[Source]) -> Sql {
        let mut grouped = own.to_vec();
        for source in &mut grouped {
            let is_key = |field: &&Field| keys.iter().any(|key| key.alias == source.column(field));
            source.fields = source.fields.iter().filter(is_key).cloned().collect();
        }
        let having = self.maybe(55, |author| {
            let test = if author.dice.chance(30) { "count(*) > 1".into() } else { author.condition(&grouped) };
            author.using("HAVING", sql![" HAVING ", test])
        });
        self.using("GROUP BY", sql![" GROUP BY ", Sql::list(keys.iter().map(|key| &key.alias)), having])
    }

    /// What follows `FROM`, its sources, and the outer ones that they leave in reach.
    pub fn from(&mut self, outer: &[Source]) -> (Sql, Vec<Source>, Vec<Source>) {
        let count = 1 + (0..3).take_while(|_| self.grows(45)).count();
        let aliases = self.names(count);
        let outer = unshadowed(outer, &aliases);
        let (sql, own) = self.joins(&outer, &aliases, true);
        (sql, own, outer)
    }

    pub fn joins(&mut self, outer: &[Source], aliases: &[String], has_commas: bool) -> (Sql, Vec<Source>) {
        let (mut sql, first) = self.item(outer, &aliases[0]);
        let (mut own, mut rest, mut comma) = (vec![first], &aliases[1..], 0);
        while !rest.is_empty() {
            let join = *self.dice.pick(&JOINS[usize::from(!has_commas)..]);
            let (right, added) = if rest.len() > 1 && self.dice.chance(35) {
                self.nested(outer, &rest[..2])
            } else {
                self.beside(outer, &own, &rest[0], join)
            };
            rest = &rest[added.len().max(1)..];
            // On PostgreSQL an `ON` cannot look across a comma.
            if join == "," && self.is_postgres() {
                comma = own.len();
            }
            let (natural, on) = self.constraint(outer, &own[comma..], &added, join);
            sql = sql![sql, sql![natural, " ", join, " ", right, on].optional()];
            own.extend(added);
            self.used.insert(if join == "," { "comma join" } else { join });
        }
        (sql, own)
    }

    fn nested(&mut self, outer: &[Source], aliases: &[String]) -> (Sql, Vec<Source>) {
        let (inner, mut own) = self.joins(outer, aliases, false);
        if !self.is_postgres() || self.dice.chance(70) {
            return self.using("nested join", (sql!["(", inner, ")"], own));
        }
        // The alias hides both names, and leaves too few of the columns unambiguous to use.
        own.iter_mut().for_each(|source| source.fields.clear());
        (sql!["(", inner, ") AS ", quoted(&aliases[0])], own)
    }

    /// The right side of a join, which may read the rows on its left.
    fn beside(&mut self, outer: &[Source], left: &[Source], alias: &str, join: &str) -> (Sql, Vec<Source>) {
        let source = |fields| vec![Source { alias: alias.into(), fields }];
        let is_lateral = !matches!(join, "RIGHT JOIN" | "FULL JOIN") && self.dice.chance(20);
        if is_lateral && self.is_postgres() && self.grows(70) {
            let (query, fields) = self.query(&[outer, left].concat(), &[None, None]);
            return self.using("lateral", (sql!["LATERAL (", query, ") AS ", quoted(alias)], source(fields)));
        }
        if is_lateral && let Some(trap) = self.trap(left) {
            // The wall refuses a column of any table that shares its alias with a function.
            let alias = format!("{alias} call");
            let call = match self.is_postgres() {
                true => sql!["unnest(ARRAY[", trap, "]) AS ", quoted(&alias), " (value)"],
                false => sql!["json_each(json_array(", trap, ")) AS ", quoted(&alias)],
            };
            let fields = vec![Field { name: "value".into(), ..Field::computed(Type::Integer) }];
            return self.using("lateral", (call, vec![Source { alias, fields }]));
        }
        let (sql, item) = self.item(outer, alias);
        (sql, vec![item])
    }

    /// What stands before and after a join to say which rows it pairs.
    fn constraint(&mut self, outer: &[Source], left: &[Source], right: &[Source], join: &str) -> (&'static str, Sql) {
        if matches!(join, "," | "CROSS JOIN") {
            return ("", Sql::NOTHING);
        }
        if let ([left], [right]) = (left, right)
            && self.dice.chance(25)
        {
            let twin = |field: &Field| right.fields.iter().find(|other| other.name == field.name).map(|other| other.ty);
            let common: Vec<_> = left.fields.iter().filter(|field| twin(field).is_some()).collect();
            let alike: Vec<_> = common.iter().filter(|field| twin(field) == Some(field.ty)).collect();
            if alike.len() == common.len() && self.dice.chance(30) {
                return self.using("NATURAL", (" NATURAL", Sql::NOTHING));
            }
            if let Some(field) = self.dice.any(alike) {
                return self.using("USING", ("", sql![" USING (", quoted(&field.name), ")"]));
            }
        }
        let reach = [outer, left, right].concat();
        let pair = self
            .column(right, |_| true)
            .and_then(|(its, field)| Some(format!("{} = {its}", self.column(left, |own| own.ty == field.ty)?.0)));
        // PostgreSQL needs an equality for a full join.
        let condition = match (pair, join == "FULL JOIN" && self.is_postgres()) {
            (None, true) => "TRUE".into(),
            (Some(pair), is_needed) if is_needed || self.dice.chance(70) => {
                sql![pair, self.maybe(50, |author| sql![" AND (", author.condition(&reach), ")"])]
            }
            _ => self.condition(&reach),
        };
        ("", sql![" ON ", condition])
    }

    fn item(&mut self, outer: &[Source], alias: &str) -> (Sql, Source) {
        let source = |fields| Source { alias: alias.into(), fields };
        let named = |name: String, dice: &mut crate::draw::Dice| match name.ends_with(&quoted(alias)) {
            true => name,
            false if ["semi", "anti", "a"].contains(&alias) && dice.chance(50) => format!("{name} {alias}"),
            false => format!("{name} AS {}", quoted(alias)),
        };
        let cte = self.dice.any(&self.ctes).and_then(|cte| self.ctes.iter().rfind(|last| last.alias == cte.alias));
        if let Some(cte) = cte.filter(|cte| !cte.fields.is_empty() && self.dice.chance(60)) {
            return (named(quoted(&cte.alias), self.dice).into(), source(cte.fields.clone()));
        }
        if self.grows(20) {
            let (query, fields) = self.query(outer, &[None; 3]);
            return self.using("subquery in FROM", (sql!["(", query, ") AS ", quoted(alias)], source(fields)));
        }
        let table = *self.dice.pick(&self.tables);
        self.used.extend(self.model.rules().kind(table).map(|kind| kind.name()));
        let (name, mut fields) = (self.table_name(table, true), self.fields(table));
        // A list of columns can give the tenant column's name to another.
        if let [first, second, ..] = &mut fields[..]
            && self.world.tables[table].columns[1].name == second.name
            && self.is_postgres()
            && self.dice.chance(8)
        {
            std::mem::swap(&mut first.name, &mut second.name);
            let list = format!("{name} AS {} ({}, {})", quoted(alias), quoted(&first.name), quoted(&second.name));
            return (list.into(), source(fields));
        }
        (named(name, self.dice).into(), source(fields))
    }

    /// A whole statement that reads.
    pub fn read(&mut self) -> Sql {
        if self.dice.chance(85) {
            let width = 1 + self.dice.below(3);
            return self.query(&[], &vec![None; width]).0;
        }
        let (with, (from, own, _)) = (self.with(), self.from(&[]));
        // An engine names a column that has no alias by its text.
        let unnamed = self.maybe(50, |author| sql![", ", author.expression(&own, Type::Integer).0]);
        sql![with, "SELECT *", unnamed, " FROM ", from, self.filter(&own)]
    }
}
