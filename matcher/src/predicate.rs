//! The typed form of a filter: a few primitives, each false on NULL, under two-valued logic.

use std::cmp::Ordering;
use std::ops::Not;
use std::sync::Arc;

use crate::pattern::Pattern;
use crate::schema::{ColumnId, ForeignKey, TableId};
use crate::{Result, Value};

/// A condition on a row, bound to its table so that evaluating it cannot fail.
///
/// `H` stands for a part that is not known yet. A driver takes only `Predicate<!>`, which has none.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate<H = !> {
    /// All of these hold. With none, it is true.
    And(Vec<Self>),
    /// One of these holds. With none, it is false.
    Or(Vec<Self>),
    /// The exact complement.
    Not(Box<Self>),
    /// The column is NULL.
    Null(ColumnId),
    /// The column compares so with a value of its own type.
    Compare(ColumnId, Comparison, Value),
    /// The column is one of these values of its own type, which are distinct and ascending.
    In(ColumnId, Arc<Vec<Value>>),
    /// The column matches a pattern.
    Like(ColumnId, Arc<Pattern>),
    /// Two columns compare so.
    Columns(Box<Columns>),
    /// A related row exists.
    Exists(Box<Exists<H>>),
    /// A part to be filled in.
    Hole(H),
}

/// How two values that are not NULL must compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is the operator of that name")]
pub enum Comparison {
    Eq,
    Lt,
    Lte,
    Gt,
    Gte,
}

/// A comparison of two columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    /// The column on the left.
    pub left: ColumnId,
    /// How they must compare.
    pub comparison: Comparison,
    /// The column on the right.
    pub right: ColumnId,
    /// Days to add to the right one, if both are dates or timestamps.
    pub shift: Option<Days>,
}

/// A number of whole days.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Days {
    /// So many.
    Constant(i64),
    /// As many as a number column holds, cut toward zero. NULL counts as 0.
    Column(ColumnId),
}

/// A test for a related row. Users cannot write one.
#[derive(Clone, Debug, PartialEq)]
pub struct Exists<H = !> {
    /// How the rows are related.
    pub join: Join,
    /// What must hold of the related row.
    pub filter: Predicate<H>,
}

/// A way from one row to related rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    /// The table of the related rows.
    pub table: TableId,
    /// Each column of this row, with the related row's column that must equal it.
    pub on: Vec<(ColumnId, ColumnId)>,
    /// What the relation is.
    pub kind: Relation,
}

/// What related rows are to a row. Along a foreign key, equal means what it means to the parent's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// The row that it refers to.
    Parent,
    /// The rows that refer to it.
    Children,
    /// The rows with exactly the same values, where two NULLs are the same.
    SameKey,
}

impl Join {
    /// From a row to the one that it refers to by `key`.
    pub fn to_parent(key: &ForeignKey) -> Self {
        Self { table: key.parent, on: key.pairs().collect(), kind: Relation::Parent }
    }

    /// From a row to the rows of `table` that refer to it by `key`.
    pub fn to_children(table: TableId, key: &ForeignKey) -> Self {
        Self { table, on: key.pairs().map(|(child, parent)| (parent, child)).collect(), kind: Relation::Children }
    }
}

impl Comparison {
    /// Whether a left side that is `ordering` the right one passes.
    #[inline]
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Eq => ordering.is_eq(),
            Self::Lt => ordering.is_lt(),
            Self::Lte => ordering.is_le(),
            Self::Gt => ordering.is_gt(),
            Self::Gte => ordering.is_ge(),
        }
    }

    /// The comparison that means the same against the storable value next to the comparand, which lies on `side`
    /// of it. `None` if nothing can pass.
    pub fn against_nearest(self, side: Ordering) -> Option<Self> {
        match (self, side) {
            (_, Ordering::Equal) => Some(self),
            (Self::Eq, _) => None,
            (Self::Lt | Self::Lte, Ordering::Less) => Some(Self::Lte),
            (Self::Lt | Self::Lte, Ordering::Greater) => Some(Self::Lt),
            (Self::Gt | Self::Gte, Ordering::Less) => Some(Self::Gt),
            (Self::Gt | Self::Gte, Ordering::Greater) => Some(Self::Gte),
        }
    }
}

impl<H> Predicate<H> {
    /// Holds of every row.
    pub const TRUE: Self = Self::And(Vec::new());
    /// Holds of no row.
    pub const FALSE: Self = Self::Or(Vec::new());

    /// [`Self::TRUE`] or [`Self::FALSE`].
    pub fn constant(truth: bool) -> Self {
        if truth { Self::TRUE } else { Self::FALSE }
    }

    /// Whether this is [`Self::TRUE`].
    pub fn is_true(&self) -> bool {
        matches!(self, Self::And(parts) if parts.is_empty())
    }

    /// Whether this is [`Self::FALSE`].
    pub fn is_false(&self) -> bool {
        matches!(self, Self::Or(parts) if parts.is_empty())
    }

    /// Both, with constants folded away and nested conjunctions flattened.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (first, second) if first.is_true() || second.is_false() => second,
            (first, second) if second.is_true() || first.is_false() => first,
            (Self::And(parts), Self::And(more)) => Self::And(extended(parts, more)),
            (Self::And(parts), other) => Self::And(extended(parts, [other])),
            (first, Self::And(more)) => Self::And(extended(vec![first], more)),
            (first, second) => Self::And(vec![first, second]),
        }
    }

    /// Either, with constants folded away and nested disjunctions flattened.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (first, second) if first.is_false() || second.is_true() => second,
            (first, second) if second.is_false() || first.is_true() => first,
            (Self::Or(parts), Self::Or(more)) => Self::Or(extended(parts, more)),
            (Self::Or(parts), other) => Self::Or(extended(parts, [other])),
            (first, Self::Or(more)) => Self::Or(extended(vec![first], more)),
            (first, second) => Self::Or(vec![first, second]),
        }
    }

    /// All of them.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::TRUE, Self::and)
    }

    /// Any of them.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::FALSE, Self::or)
    }

    /// The column holds `value`, which may be NULL.
    pub fn is(column: ColumnId, value: Value) -> Self {
        if value.is_null() { Self::Null(column) } else { Self::Compare(column, Comparison::Eq, value) }
    }

    /// The column holds one of `values`, none of which is NULL.
    pub fn one_of(column: ColumnId, mut values: Vec<Value>) -> Self {
        values.sort_unstable_by(Value::compare);
        values.dedup();
        match values.len() {
            0 | 1 => values.pop().map_or(Self::FALSE, |value| Self::is(column, value)),
            _ => Self::In(column, Arc::new(values)),
        }
    }

    /// A row related by `join` exists, of which `filter` holds.
    pub fn exists(join: Join, filter: Self) -> Self {
        if filter.is_false() { filter } else { Self::Exists(Box::new(Exists { join, filter })) }
    }

    /// Replaces each hole with what `fill` gives for it.
    pub fn fill<G>(&self, fill: &impl Fn(&H) -> Result<Predicate<G>>) -> Result<Predicate<G>> {
        Ok(match self {
            Self::And(parts) => {
                parts.iter().try_fold(Predicate::TRUE, |all, part| part.fill(fill).map(|part| all.and(part)))?
            }
            Self::Or(parts) => {
                parts.iter().try_fold(Predicate::FALSE, |any, part| part.fill(fill).map(|part| any.or(part)))?
            }
            Self::Not(inner) => !inner.fill(fill)?,
            Self::Null(column) => Predicate::Null(*column),
            Self::Compare(column, comparison, value) => Predicate::Compare(*column, *comparison, value.clone()),
            Self::In(column, values) => Predicate::In(*column, values.clone()),
            Self::Like(column, pattern) => Predicate::Like(*column, pattern.clone()),
            Self::Columns(columns) => Predicate::Columns(columns.clone()),
            Self::Exists(exists) => Predicate::exists(exists.join.clone(), exists.filter.fill(fill)?),
            Self::Hole(hole) => fill(hole)?,
        })
    }

    /// Whether `test` accepts any condition on this row, under whatever `And`, `Or` and `Not`.
    pub fn any_leaf<'a>(&'a self, test: &mut impl FnMut(&'a Self) -> bool) -> bool {
        match self {
            Self::And(parts) | Self::Or(parts) => parts.iter().any(|part| part.any_leaf(test)),
            Self::Not(inner) => inner.any_leaf(test),
            leaf => test(leaf),
        }
    }

    /// Whether it tests for a related row through a join that `test` accepts, at any depth.
    pub fn joins(&self, test: &impl Fn(&Join) -> bool) -> bool {
        self.any_leaf(
            &mut |leaf| matches!(leaf, Self::Exists(exists) if test(&exists.join) || exists.filter.joins(test)),
        )
    }

    /// Whether it looks at other rows of `table`.
    pub fn looks_into(&self, table: TableId) -> bool {
        self.joins(&|join| join.table == table)
    }

    /// The columns of the row itself that it reads, ascending, where `of_hole` gives each hole's.
    pub fn columns_with(&self, of_hole: &impl Fn(&H) -> Vec<ColumnId>) -> Vec<ColumnId> {
        let mut read = Vec::new();
        self.any_leaf(&mut |leaf| {
            match leaf {
                Self::Null(column) | Self::Compare(column, ..) | Self::In(column, _) | Self::Like(column, _) => {
                    read.push(*column);
                }
                Self::Columns(columns) => {
                    read.extend([columns.left, columns.right]);
                    if let Some(Days::Column(days)) = columns.shift {
                        read.push(days);
                    }
                }
                Self::Exists(exists) => read.extend(exists.join.on.iter().map(|(own, _)| *own)),
                Self::Hole(hole) => read.extend(of_hole(hole)),
                Self::And(_) | Self::Or(_) | Self::Not(_) => {}
            }
            false
        });
        read.sort_unstable();
        read.dedup();
        read
    }

    /// The conditions that must all hold: the parts of an `And`, or else this alone.
    pub fn conjuncts(&self) -> &[Self] {
        if let Self::And(parts) = self { parts } else { std::slice::from_ref(self) }
    }
}

impl Predicate {
    /// The same condition, as a part of one that has holes.
    pub fn with_holes<H>(&self) -> Predicate<H> {
        self.fill(&|never| *never).unwrap_or(Predicate::FALSE)
    }

    /// The columns of the row itself that it reads, ascending.
    pub fn columns(&self) -> Vec<ColumnId> {
        self.columns_with(&|never| *never)
    }
}

fn extended<T>(mut items: Vec<T>, more: impl IntoIterator<Item = T>) -> Vec<T> {
    items.extend(more);
    items
}

impl<H> Not for Predicate<H> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            _ if self.is_true() || self.is_false() => Self::constant(self.is_false()),
            _ => Self::Not(Box::new(self)),
        }
    }
}
