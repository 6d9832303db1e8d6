//! Unique and foreign keys, from their definitions.

use sqlparser::ast::{
    ConstraintCharacteristics, ConstraintReferenceMatchKind, CreateIndex, DeferrableInitial, Expr,
    ForeignKeyConstraint, IndexColumn, ReferentialAction,
};

use super::expression::{Conditions, arguments, bare, constant};
use super::{Dialect, column_id, invalid, last_name, unsupported};
use crate::schema::{Action, ColumnId, Enforcement, ForeignKey, KeyPart, Table, TableId, UniqueKey};
use crate::{Predicate, Result, Schema, Value};

pub(super) fn unique_index(table: &Table, index: &CreateIndex, dialect: Dialect) -> Result<UniqueKey> {
    let conditions = Conditions { table, dialect };
    let parts =
        index.columns.iter().map(|part| key_part(&conditions, &part.column.expr)).collect::<Result<Vec<_>>>()?;
    let spelt: Vec<_> = index.columns.iter().map(|part| part.column.expr.to_string()).collect();
    let partial = index.predicate.as_ref().map_or_default(|condition| format!(" WHERE {condition}"));
    Ok(UniqueKey {
        name: index.name.as_ref().map_or_else(|| format!("{}_idx", table.local_name).into(), last_name),
        parts,
        nulls_equal: index.nulls_distinct == Some(false),
        covers: index
            .predicate
            .as_ref()
            .map_or(Ok(Predicate::TRUE), |condition| conditions.rows_where(condition, true))?,
        target: format!("({}){partial}", spelt.join(", ")),
    })
}

fn key_part(conditions: &Conditions, expression: &Expr) -> Result<KeyPart> {
    if let Expr::Function(function) = bare(expression)
        && matches!(last_name(&function.name).as_str(), "coalesce" | "ifnull")
        && let Some([column, or_else]) = arguments(function).as_deref()
    {
        let column = conditions.column(column)?;
        return Ok(KeyPart { column, or_else: constant(&conditions.table[column], or_else)? });
    }
    Ok(KeyPart { column: conditions.column(expression)?, or_else: Value::Null })
}

/// The columns of a `PRIMARY KEY` or `UNIQUE` constraint.
pub(super) fn key_columns(
    table: &Table,
    listed: &[IndexColumn],
    timing: Option<ConstraintCharacteristics>,
) -> Result<Vec<ColumnId>> {
    if let Some(timing) = timing.filter(|timing| timing.deferrable == Some(true) || is_deferred(*timing)) {
        return Err(unsupported(format_args!("UNIQUE {timing}")));
    }
    let conditions = Conditions { table, dialect: Dialect::Postgres };
    listed.iter().map(|part| conditions.column(&part.column.expr)).collect()
}

fn is_deferred(timing: ConstraintCharacteristics) -> bool {
    timing.initially == Some(DeferrableInitial::Deferred)
}

pub(super) fn foreign_key(
    schema: &Schema,
    table: &Table,
    columns: Vec<ColumnId>,
    parent: TableId,
    key: &ForeignKeyConstraint,
) -> Result<ForeignKey> {
    let target = &schema[parent];
    let listed = key.referred_columns.iter().map(|ident| column_id(target, ident, Dialect::Postgres));
    let listed = listed.collect::<Result<Vec<_>>>()?;
    let parent_columns = if listed.is_empty() { target.primary_key.clone() } else { listed };
    let serves = |unique: &UniqueKey| unique.is_plain() && unique.is_on(&parent_columns);
    if parent_columns.len() != columns.len() || !target.unique_keys.iter().any(serves) {
        return Err(invalid(format!("({}) refers to no unique key of `{}`", table.names(&columns), target.name)));
    }
    let differs = columns.iter().zip(&parent_columns).any(|(ours, theirs)| table[*ours].ty != target[*theirs].ty);
    let is_simple = matches!(key.match_kind, None | Some(ConstraintReferenceMatchKind::Simple)) || columns.len() == 1;
    if differs || !is_simple || key.characteristics.is_some_and(|timing| timing.enforced == Some(false)) {
        let error = unsupported(key);
        return Err(if differs { error.help("give the columns the types of those that they refer to") } else { error });
    }
    Ok(ForeignKey {
        reset: columns.clone(),
        columns,
        parent,
        parent_columns,
        on_delete: action(key.on_delete),
        on_update: action(key.on_update),
        enforcement: if key.characteristics.is_some_and(is_deferred) {
            Enforcement::Deferred
        } else {
            Enforcement::Immediate
        },
    })
}

fn action(action: Option<ReferentialAction>) -> Action {
    match action {
        None | Some(ReferentialAction::NoAction) => Action::NoAction,
        Some(ReferentialAction::Restrict) => Action::Restrict,
        Some(ReferentialAction::Cascade) => Action::Cascade,
        Some(ReferentialAction::SetNull) => Action::SetNull,
        Some(ReferentialAction::SetDefault) => Action::SetDefault,
    }
}
