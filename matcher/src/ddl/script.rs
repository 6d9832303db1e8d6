//! Applies a script of definitions to a schema, refusing by name whatever the in-memory driver could not honour.

use std::sync::Arc;

use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{
    AlterTableOperation, CheckConstraint, ColumnDef, ColumnOption, CreateIndex, CreateTable, DataType, Expr,
    ForeignKeyConstraint, GeneratedAs, Ident, NullsDistinctOption, ObjectName, Statement, TableConstraint,
    UserDefinedTypeRepresentation,
};
use sqlparser::tokenizer::Token;

use super::expression::{Conditions, default};
use super::{Dialect, column_id, invalid, keys, last_name, name, syntax, types, unsupported};
use crate::schema::{Bounds, Column, ColumnId, Constraint, Fill, Table, TableId, Type, UniqueKey};
use crate::{Result, Schema, Text, excerpt};

const DIALECT: Dialect = Dialect::Postgres;

/// A schema, with the enums that later definitions may use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    pub schema: Schema,
    pub enums: Vec<(Text, Arc<[Text]>)>,
    pub is_uncommitted: bool,
}

/// A rule on some columns, whether it was written beside one of them or for the table.
enum Rule<'a> {
    Primary,
    Unique(NullsDistinctOption),
    References(&'a ForeignKeyConstraint),
    Check(&'a CheckConstraint),
}

type Rules<'a> = Vec<(Option<&'a Ident>, Vec<ColumnId>, Rule<'a>)>;

impl Catalog {
    pub fn apply(&mut self, script: &str) -> Result<()> {
        let mut tokens = DIALECT.tokens(script)?.into_iter();
        while tokens.len() > 0 {
            let statement: Vec<_> = tokens.by_ref().take_while(|token| token.token != Token::SemiColon).collect();
            let Some(line) = statement.first().map(|token| token.span.start.line) else { continue };
            let applied = DIALECT.parse(statement, |parser| self.statement(parser.parse_statement().map_err(syntax)?));
            applied.map_err(|error| error.at(format_args!("line {line}")))?;
        }
        (!self.is_uncommitted).ok_or_else(|| unsupported("BEGIN").help("end the script with COMMIT"))
    }

    fn statement(&mut self, statement: Statement) -> Result<()> {
        match statement {
            Statement::CreateTable(create) => self.create_table(create),
            Statement::CreateIndex(index) => self.create_index(&index),
            Statement::AlterTable(alter) => {
                let id = self.table_id(&alter.name)?;
                alter.operations.iter().try_for_each(|operation| match operation {
                    AlterTableOperation::AddColumn { column_def, if_not_exists, .. } => {
                        let is_there = *if_not_exists && self.schema[id].find(&name(&column_def.name)).is_some();
                        if is_there { Ok(()) } else { self.extend(id, std::slice::from_ref(column_def), &[]) }
                    }
                    AlterTableOperation::AddConstraint { constraint, not_valid: false } => {
                        self.extend(id, &[], std::slice::from_ref(constraint))
                    }
                    other => Err(unsupported(format_args!("ALTER TABLE … {other}"))),
                })
            }
            Statement::CreateType { name, representation: Some(UserDefinedTypeRepresentation::Enum { labels }) } => {
                self.enums.push((last_name(&name), labels.iter().map(|label| label.value.as_str().into()).collect()));
                Ok(())
            }
            // Neither changes what a request does.
            Statement::CreateSchema { .. } | Statement::Comment { .. } => Ok(()),
            // A script is one transaction anyway.
            Statement::StartTransaction { .. } | Statement::Commit { .. } => {
                self.is_uncommitted = !matches!(statement, Statement::Commit { .. });
                Ok(())
            }
            Statement::CreateExtension(extension)
                if ["pgcrypto", "uuid-ossp"].contains(&extension.name.value.as_str()) =>
            {
                Ok(())
            }
            other => Err(unsupported(other)),
        }
    }

    fn table_id(&self, object: &ObjectName) -> Result<TableId> {
        self.schema.id(&named(object)?.name)
    }

    fn create_table(&mut self, mut create: CreateTable) -> Result<()> {
        let (columns, constraints) = (std::mem::take(&mut create.columns), std::mem::take(&mut create.constraints));
        if create != CreateTableBuilder::new(create.name.clone()).if_not_exists(create.if_not_exists).build() {
            return Err(unsupported(create.to_string().replace(" ()", " (…)")));
        }
        let table = named(&create.name)?;
        match self.schema.find(&table.name) {
            Some(_) if create.if_not_exists => Ok(()),
            Some(_) => Err(invalid(format!("the table `{}` already exists", table.name))),
            None if columns.is_empty() => Err(unsupported(create).help("give the table a column")),
            None => {
                let id = self.schema.add(table);
                self.extend(id, &columns, &constraints)?;
                // As on SQLite, so that one script serves all three drivers.
                let table = self.schema.table_mut(id);
                if let [key] = table.primary_key[..]
                    && matches!(columns[key].data_type, DataType::Integer(_))
                    && table[key].fill == Fill::default()
                {
                    table.columns[key].fill = Fill::Sequence;
                }
                Ok(())
            }
        }
    }

    fn extend(&mut self, id: TableId, columns: &[ColumnDef], constraints: &[TableConstraint]) -> Result<()> {
        let mut rules = Rules::new();
        for definition in columns {
            let column = self.column(definition, self.schema[id].columns.len(), &mut rules)?;
            if self.schema[id].find(&column.name).is_some() {
                return Err(invalid(format!("`{}` has the column `{}` twice", self.schema[id].name, column.name)));
            }
            self.schema.table_mut(id).columns.push(column);
        }
        for constraint in constraints {
            rules.push(table_rule(&self.schema[id], constraint)?);
        }
        // A table may refer to a key of its own that it defines further down.
        rules.sort_by_key(|(.., rule)| matches!(rule, Rule::References(_)));
        rules.into_iter().try_for_each(|(label, columns, rule)| self.add_rule(id, label.map(name), columns, rule))
    }

    fn column<'a>(&self, definition: &'a ColumnDef, id: ColumnId, rules: &mut Rules<'a>) -> Result<Column> {
        let mut column = types::column(&name(&definition.name), &definition.data_type.to_string(), DIALECT);
        if let DataType::Custom(ty, _) = &definition.data_type
            && let Some((_, labels)) = self.enums.iter().find(|(known, _)| *known == last_name(ty))
        {
            (column.ty, column.bounds) = (Type::Text, Bounds::Labels(labels.clone()));
        }
        if column.ty == Type::Other && !types::is_opaque(&column.declared) {
            return Err(unsupported(format_args!("{} {}", definition.name, definition.data_type)));
        }
        for option in &definition.options {
            let mut rule = |rule| rules.push((option.name.as_ref(), vec![id], rule));
            match &option.option {
                ColumnOption::Null | ColumnOption::Comment(_) => {}
                ColumnOption::NotNull => column.required = true,
                ColumnOption::Default(expression) => {
                    column.fill = default(&column, expression)
                        .map_err(|error| error.at(format_args!("default of `{}`", column.name)))?;
                }
                ColumnOption::PrimaryKey(key) if key.characteristics.is_none() => rule(Rule::Primary),
                ColumnOption::Unique(key) if key.characteristics.is_none() => rule(Rule::Unique(key.nulls_distinct)),
                ColumnOption::ForeignKey(key) => rule(Rule::References(key)),
                ColumnOption::Check(check) => rule(Rule::Check(check)),
                ColumnOption::Collation(collation)
                    if ["C", "POSIX", "default", "ucs_basic"].contains(&&*last_name(collation)) => {}
                ColumnOption::Generated { generated_as, sequence_options, generation_expr: None, .. }
                    if column.ty == Type::Integer && sequence_options.iter().flatten().all(is_usual) =>
                {
                    (column.fill, column.required) = (Fill::Sequence, true);
                    column.read_only = *generated_as == GeneratedAs::Always;
                }
                other => return Err(unsupported(format_args!("{} … {other}", definition.name))),
            }
        }
        Ok(column)
    }

    fn add_rule(&mut self, id: TableId, label: Option<Text>, columns: Vec<ColumnId>, rule: Rule) -> Result<()> {
        let table = &self.schema[id];
        let key = |suffix: String| {
            UniqueKey::on(label.clone().unwrap_or_else(|| table.local_name.clone() + &suffix), table, &columns)
        };
        match rule {
            Rule::Primary if !table.primary_key.is_empty() => {
                Err(invalid(format!("`{}` has two primary keys", table.name)))
            }
            Rule::Primary => {
                self.add_key(id, key("_pkey".into()))?;
                let table = self.schema.table_mut(id);
                columns.iter().for_each(|column| table.columns[*column].required = true);
                table.primary_key = columns;
                Ok(())
            }
            Rule::Unique(nulls) => {
                let key = key(format!("_{}_key", table.names(&columns).replace(", ", "_")));
                self.add_key(id, UniqueKey { nulls_equal: nulls == NullsDistinctOption::NotDistinct, ..key })
            }
            Rule::References(key) => {
                let key = keys::foreign_key(&self.schema, table, columns, self.table_id(&key.foreign_table)?, key)?;
                self.schema.table_mut(id).foreign_keys.push(key);
                Ok(())
            }
            Rule::Check(check) if check.enforced == Some(false) => Err(unsupported(check)),
            Rule::Check(check) => {
                let broken = Conditions { table, dialect: DIALECT }.rows_where(&check.expr, false);
                let broken = broken.map_err(|error| error.at(format_args!("`CHECK ({})`", excerpt(&check.expr))))?;
                let name = label.unwrap_or_else(|| excerpt(&check.expr));
                self.schema.table_mut(id).checks.push(Constraint { name, broken });
                Ok(())
            }
        }
    }

    fn add_key(&mut self, id: TableId, key: UniqueKey) -> Result<()> {
        let table = self.schema.table_mut(id);
        if let Some(opaque) = key.columns().map(|column| &table[column]).find(|column| !column.ty.is_comparable()) {
            return Err(unsupported(format_args!("UNIQUE ({} {})", opaque.name, opaque.declared)));
        }
        table.unique_keys.push(key);
        Ok(())
    }

    fn create_index(&mut self, index: &CreateIndex) -> Result<()> {
        let id = self.table_id(&index.table_name)?;
        let table = &self.schema[id];
        if !index.unique {
            // It changes no answer, but a misspelt column should fail here as it would on a database.
            let mut names = index.columns.iter().map(|part| &part.column.expr);
            return names.try_for_each(|part| {
                if let Expr::Identifier(name) = part { column_id(table, name, DIALECT).map(drop) } else { Ok(()) }
            });
        }
        let key = keys::unique_index(table, index, DIALECT)?;
        let is_there = index.if_not_exists && table.unique_keys.iter().any(|known| known.name == key.name);
        if is_there { Ok(()) } else { self.add_key(id, key) }
    }
}

fn table_rule<'a>(
    table: &Table,
    constraint: &'a TableConstraint,
) -> Result<(Option<&'a Ident>, Vec<ColumnId>, Rule<'a>)> {
    Ok(match constraint {
        TableConstraint::PrimaryKey(key) => {
            (key.name.as_ref(), keys::key_columns(table, &key.columns, key.characteristics)?, Rule::Primary)
        }
        TableConstraint::Unique(key) => (
            key.name.as_ref(),
            keys::key_columns(table, &key.columns, key.characteristics)?,
            Rule::Unique(key.nulls_distinct),
        ),
        TableConstraint::ForeignKey(key) => {
            let columns = key.columns.iter().map(|ident| column_id(table, ident, DIALECT)).collect::<Result<_>>()?;
            (key.name.as_ref(), columns, Rule::References(key))
        }
        TableConstraint::Check(check) => (check.name.as_ref(), Vec::new(), Rule::Check(check)),
        other => return Err(unsupported(other)),
    })
}

/// An empty table of this name.
fn named(object: &ObjectName) -> Result<Table> {
    let parts: Option<Vec<_>> = object.0.iter().map(|part| part.as_ident().map(name)).collect();
    let (namespace, local_name) = match parts.as_deref() {
        Some([table]) => ("public".into(), table.clone()),
        Some([namespace, table]) => (namespace.clone(), table.clone()),
        _ => return Err(unsupported(object)),
    };
    let name = if namespace == "public" { local_name.clone() } else { format!("{namespace}.{local_name}").into() };
    Ok(Table { name, namespace, local_name, ..Table::default() })
}

/// Whether an identity's option leaves it counting 1, 2, 3.
fn is_usual(option: &sqlparser::ast::SequenceOptions) -> bool {
    let option = option.to_string();
    option.ends_with(" 1") || option.trim_start().starts_with("NO ") || option.contains("CACHE")
}
