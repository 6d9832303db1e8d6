//! Draws tables, with their keys, their references and their entries in the policy.

use tenantwall_matcher::schema::Type;
use tenantwall_matcher::{Json, Text};

use super::domain::list;
use super::{DOMAINS, Dice, Domain};
use crate::World;
use crate::world::{Column, Constraint, Table, literal, names};

const TABLES: &[&str] = &["tasks", "Projects", "order", "line items", "t"];
const COLUMNS: &[&str] = &["a", "b", "Title", "select", "größe", "say \"x\"", "value", "new"];

/// Tenants that a careless comparison would merge, for each type of tenant column.
const TENANTS: &[(&str, &str)] = &[
    ("TEXT", r#"["acme", "Acme", "acme "]"#),
    ("TEXT", r#"["10", "1e1", "o'b%\\"]"#),
    ("BIGINT", "[0, 9007199254740992, 9007199254740993]"),
    (
        "UUID",
        r#"["00000000-0000-0000-0000-000000000010", "00000000-0000-0000-0000-0000000001e1",
            "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]"#,
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Isolated,
    Shared,
    Overlay,
    Child(usize),
    /// Through the next table.
    Linked,
    Global,
    Open,
    Unnamed,
}

/// A world with no rows.
pub fn schema(dice: &mut Dice) -> World {
    let (declared, tenants) = dice.pick(TENANTS);
    let (mut world, mut kinds) = (World { tenants: list(tenants), tables: Vec::new() }, Vec::new());
    let count = 1 + dice.below(TABLES.len()).max(dice.below(TABLES.len()));
    for name in &TABLES[..count] {
        let kind = kind(dice, &world, &kinds, count);
        let table = Table { name: (*name).into(), ..Table::default() };
        let mut draft = Draft { dice, world: &mut world, table, tenant: None };
        draft.fill(kind, kinds.last() == Some(&Kind::Linked), Domain::declared(declared));
        let table = draft.table;
        world.tables.push(table);
        kinds.push(kind);
    }
    world
}

/// A few columns of any type. They often share one, so that a tree can compare them.
pub fn columns(dice: &mut Dice) -> Vec<Column> {
    let (count, mut columns) = (1 + dice.below(5), Vec::<Column>::new());
    for name in dice.some(count, COLUMNS) {
        let (domain, mut pool) = match columns.last().filter(|_| dice.chance(25)) {
            Some(twin) => (twin.domain, twin.pool.clone()),
            None if dice.chance(25) => (Domain::declared("TEXT"), Vec::new()),
            None => (dice.pick(&DOMAINS), Vec::new()),
        };
        // Neighbours in a domain's list are the values that are most easily confused.
        pool.extend(domain.stored.iter().cycle().skip(dice.below(domain.stored.len())).take(3).cloned());
        pool.push(dice.pick(&domain.stored).clone());
        columns.push(Column::new(name, domain, pool));
    }
    columns
}

fn kind(dice: &mut Dice, world: &World, kinds: &[Kind], count: usize) -> Kind {
    let is_through = kinds.last() == Some(&Kind::Linked);
    // A chain of parents and links has to end, at a table that the policy names.
    let ends = |mut table: usize| loop {
        match kinds.get(table) {
            Some(Kind::Child(parent)) => table = *parent,
            Some(Kind::Linked) => table += 1,
            end => return end.is_some_and(|kind| *kind != Kind::Unnamed),
        }
    };
    let parents = (0..kinds.len()).filter(|table| ends(*table) && !world.tables[*table].primary_key.is_empty());
    match dice.below(20) {
        0..3 => Kind::Isolated,
        3..6 => Kind::Shared,
        6..9 => Kind::Overlay,
        9..14 if let Some(parent) = dice.any(parents) => Kind::Child(parent),
        14..16 if kinds.len() + 1 < count => Kind::Linked,
        16 => Kind::Global,
        17 => Kind::Open,
        18 if !is_through && !kinds.is_empty() => Kind::Unnamed,
        _ => *dice.pick(&[Kind::Isolated, Kind::Shared, Kind::Open]),
    }
}

struct Draft<'a> {
    dice: &'a mut Dice,
    world: &'a mut World,
    table: Table,
    tenant: Option<Text>,
}

impl Draft<'_> {
    fn fill(&mut self, kind: Kind, is_through: bool, tenants: &'static Domain) {
        self.add_id();
        if matches!(kind, Kind::Isolated | Kind::Shared | Kind::Overlay) {
            self.add_tenant(tenants, kind == Kind::Isolated);
        }
        let via = if let Kind::Child(parent) = kind { self.refer(parent) } else { Vec::new() };
        if is_through {
            let linked = self.world.tables.len() - 1;
            let (via, through) = (self.refer(linked), Json::from(&self.table.name));
            self.world.tables[linked].policy = vec![r#"kind = "linked""#.into(), format!("through = {through}")];
            self.world.tables[linked].policy.push(format!("via = {}", Json::from_iter(&via)));
        }
        for _ in 0..self.dice.below(3) {
            let tables = self.world.tables.iter().enumerate();
            if let Some((parent, _)) = self.dice.any(tables.filter(|(_, table)| !table.primary_key.is_empty())) {
                self.refer(parent);
            }
        }
        self.add_primary_key(kind == Kind::Linked);
        self.add_payload();
        self.table.policy = self.entry(kind, &via);
    }

    fn add_id(&mut self) {
        // The order of ties on a text key follows the collation, so these are in the same order under any.
        let (declared, spell): (_, fn(u64) -> Json) = match self.dice.below(6) {
            0..3 => ("INTEGER", Json::from),
            3 => ("BIGINT", |id| (9_007_199_254_740_985 + id).into()),
            4 => ("TEXT", |id| format!("k{id:x}").as_str().into()),
            _ => ("UUID", |id| format!("{id:x}0000000-0000-4000-8000-000000000000").as_str().into()),
        };
        let id = Column::new("id", Domain::declared(declared), (1..=14).map(spell).collect());
        self.table.columns.push(Column { required: true, ..id });
    }

    fn add_tenant(&mut self, domain: &'static Domain, may_be_required: bool) {
        let name = if self.dice.chance(20) { "Account" } else { World::TENANT_COLUMN };
        let as_text = |tenant: &Json| tenant.as_str().map_or_else(|| tenant.to_string().as_str().into(), Json::from);
        let mut column = match self.dice.chance(20) {
            true => Column::new(name, Domain::declared("TEXT"), self.world.tenants.iter().map(as_text).collect()),
            false => Column::new(name, domain, self.world.tenants.clone()),
        };
        column.required = may_be_required && self.dice.chance(40);
        column.default = (column.domain.ty != Type::Uuid && self.dice.chance(10)).then(|| column.pool[0].clone());
        self.table.columns.push(column);
        self.tenant = Some(name.into());
    }

    fn add_primary_key(&mut self, is_needed: bool) {
        // Text that differs in case or by a space is where collations disagree.
        let leads = |column: &&mut Column| column.name != "id" && column.domain.ty != Type::Text && column.required;
        let leader = self.dice.any(self.table.columns.iter_mut().filter(leads)).map(|column| column.name.clone());
        self.table.primary_key = match (self.dice.below(10), leader) {
            (5..9, Some(leader)) => vec![leader, "id".into()],
            (9, _) if !is_needed => return,
            _ => vec!["id".into()],
        };
        if self.table.primary_key.len() == 1 && self.dice.chance(25) {
            let own = Column::new("up", self.table.columns[0].domain, self.table.columns[0].pool.clone());
            self.table.columns.push(own);
            let actions = &["NO ACTION", "CASCADE", "SET NULL"];
            let parent = self.table.name.clone();
            self.add_reference(vec!["up".into()], &parent, &["id".into()], actions);
        }
    }

    /// Adds a foreign key to an earlier table, and returns its columns.
    fn refer(&mut self, parent: usize) -> Vec<Text> {
        let parent = &mut self.world.tables[parent];
        let mut targets = parent.primary_key.clone();
        // A key that includes the tenant column is the usual way to have the database keep tenants apart.
        let tenant = self.tenant.as_ref().and_then(|name| Some((self.table.column(name)?, parent.column(name)?)));
        let tenant =
            tenant.filter(|(own, its)| own.domain.declared == its.domain.declared).map(|(own, _)| own.name.clone());
        if let Some(tenant) = tenant.clone().filter(|tenant| !targets.contains(tenant) && self.dice.chance(25)) {
            targets.insert(0, tenant);
            let sql = format!("UNIQUE ({})", names(&targets));
            if parent.constraints.iter().all(|known| known.sql != sql) {
                parent.constraints.push(Constraint { columns: targets.clone(), sql, is_index: false });
            }
        }
        let (required, has_default) = (self.dice.chance(35), self.dice.chance(40));
        let (earlier, mut columns) = (self.table.columns.clone(), Vec::new());
        for target in targets.iter().filter_map(|name| parent.column(name)) {
            let fits = |own: &&Column| {
                own.name != "id"
                    && Some(&own.name) != self.tenant.as_ref()
                    && !columns.contains(&own.name)
                    && own.pool == target.pool
                    && own.domain.declared == target.domain.declared
            };
            if Some(&target.name) == tenant.as_ref() {
                columns.push(target.name.clone());
            } else if let Some(shared) = earlier.iter().find(fits).filter(|_| self.dice.chance(12)) {
                columns.push(shared.name.clone());
            } else {
                let name = format!("ref{}", self.table.columns.len());
                let default = (has_default && target.domain.ty != Type::Uuid).then(|| target.pool[0].clone());
                self.table.columns.push(Column { name: name.as_str().into(), required, default, ..target.clone() });
                columns.push(name.into());
            }
        }
        let (parent, actions) =
            (parent.name.clone(), &["NO ACTION", "CASCADE", "CASCADE", "RESTRICT", "SET NULL", "SET DEFAULT"]);
        self.add_reference(columns.clone(), &parent, &targets, actions);
        columns
    }

    fn add_reference(&mut self, columns: Vec<Text>, parent: &Text, targets: &[Text], actions: &[&str]) {
        let is_deferred = self.dice.chance(15);
        let actions = if is_deferred { &actions[..2] } else { actions };
        let sql = format!(
            "FOREIGN KEY ({}) REFERENCES {} ({}) ON DELETE {} ON UPDATE {}{}",
            names(&columns),
            names([parent]),
            names(targets),
            self.dice.pick(actions),
            self.dice.pick(actions),
            if is_deferred { " DEFERRABLE INITIALLY DEFERRED" } else { "" }
        );
        self.table.constraints.push(Constraint { columns, sql, is_index: false });
    }

    fn add_payload(&mut self) {
        let mut columns = columns(self.dice);
        // With no key, only the comparable cells order the rows.
        columns.retain(|column| column.domain.ty.is_comparable() || !self.table.primary_key.is_empty());
        for mut column in columns {
            column.required = self.dice.chance(12);
            if has_literals(&column) {
                column.default = self.dice.chance(25).then(|| self.dice.pick(&column.pool).clone());
                if self.dice.chance(15) {
                    let test =
                        if column.domain.ty == Type::Integer { *self.dice.pick(&["<>", ">=", "<="]) } else { "<>" };
                    let sql =
                        format!("CHECK ({} {test} {})", names([&column.name]), literal(self.dice.pick(&column.pool)));
                    self.table.constraints.push(Constraint {
                        columns: vec![column.name.clone()],
                        sql,
                        is_index: false,
                    });
                }
            }
            if column.domain.ty.is_comparable() && self.dice.chance(16) {
                self.add_unique_key(&column.name);
            }
            self.table.columns.push(column);
        }
    }

    /// Makes a column unique, in one of the ways in which a schema with tenants does.
    fn add_unique_key(&mut self, name: &Text) {
        let (own, columns) = (names([name]), [name.clone()].into_iter().chain(self.tenant.clone()).collect::<Vec<_>>());
        let mut add =
            |sql, is_index| self.table.constraints.push(Constraint { columns: columns.clone(), sql, is_index });
        let Some(tenant) = self.tenant.as_ref().filter(|_| self.dice.chance(85)) else {
            return add(format!("UNIQUE ({own})"), false);
        };
        let ty = self.table.columns.iter().find(|column| column.name == *tenant).map(|column| column.domain.ty);
        let tenant = names([tenant]);
        match (self.dice.below(4), ty) {
            (0, _) => add(format!("UNIQUE ({tenant}, {own})"), false),
            (1, Some(Type::Text)) => add(format!("(COALESCE({tenant}, ''), {own})"), true),
            _ => {
                add(format!("UNIQUE ({own}, {tenant})"), false);
                add(format!("({own}) WHERE {tenant} IS NULL"), true);
            }
        }
    }

    fn entry(&mut self, kind: Kind, via: &[Text]) -> Vec<String> {
        let others = self.table.columns.iter().filter(|column| Some(&column.name) != self.tenant.as_ref());
        let others: Vec<_> = others.filter(|column| column.domain.ty.is_comparable()).collect();
        let mut entry: Vec<String> = match kind {
            Kind::Isolated => vec![r#"kind = "isolated""#.into()],
            Kind::Shared => vec![r#"kind = "shared""#.into()],
            Kind::Overlay => {
                let (count, skipped) = (1 + usize::from(self.dice.chance(25)), usize::from(others.len() > 1));
                let key = self.dice.some(count, others[skipped..].iter().map(|column| &column.name));
                vec![r#"kind = "overlay""#.into(), format!("key = {}", Json::from_iter(key))]
            }
            Kind::Child(parent) => {
                let (parent, via) = (Json::from(&self.world.tables[parent].name), Json::from_iter(via));
                vec![r#"kind = "child""#.into(), format!("parent = {parent}"), format!("via = {via}")]
            }
            Kind::Global => vec![r#"kind = "global""#.into()],
            Kind::Open => vec![r#"kind = "open""#.into(), r#"reason = "anyone may queue work""#.into()],
            // The next table writes a linked one's entry.
            Kind::Linked | Kind::Unnamed => Vec::new(),
        };
        let Some(tenant) = &self.tenant else { return entry };
        entry.extend((tenant != World::TENANT_COLUMN).then(|| format!("tenant_column = {}", Json::from(tenant))));
        if let Some(column) = self.dice.any(others).filter(|_| self.dice.chance(35)) {
            let test = match self.dice.below(4) {
                1 if has_literals(column) => format!(r#""$in" = {}"#, Json::List(column.pool[..2].to_vec())),
                2 if has_literals(column) => format!(r#""$ne" = {}"#, column.pool[0]),
                3 if has_literals(column) => format!(r#""$gt" = {}"#, self.dice.pick(&column.pool)),
                _ => r#""$null" = true"#.into(),
            };
            entry.push(format!("shared_when = {{ {} = {{ {test} }} }}", Json::from(&column.name)));
        }
        entry
    }
}

/// Whether TOML and both dialects of SQL spell its values alike.
fn has_literals(column: &Column) -> bool {
    matches!(column.domain.ty, Type::Text | Type::Integer | Type::Boolean)
}
