//! The where tree as it is written: from JSON, from the list form or from Rust, and back to JSON.

mod bind;
mod build;
mod operator;
mod parse;
mod print;

use std::ops::Not;

pub use build::{Col, Comparand, col};
pub use operator::Operator;

use crate::{Json, Text, limits};

/// A where tree. The default one is true of every row.
///
/// ```
/// use tenantwall_matcher::{Filter, col};
///
/// let built = col("status").eq("open").or(col("points").gt(5));
/// assert_eq!(built, r#"{"$or": [{"status": "open"}, {"points": {"$gt": 5}}]}"#.parse()?);
/// assert_eq!(built, r#"["or", ["status", "=", "open"], ["points", ">", 5]]"#.parse()?);
/// assert_eq!(built.to_string(), r#"{"$or":[{"status":{"$eq":"open"}},{"points":{"$gt":5}}]}"#);
/// # Ok::<(), tenantwall_matcher::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    node: Node,
    depth: usize,
}

/// The top of a [`Filter`].
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// All of these.
    And(Vec<Filter>),
    /// Any of these.
    Or(Vec<Filter>),
    /// The complement.
    Not(Box<Filter>),
    /// A test of one field.
    Condition(Condition),
    /// What is left of a tree that was built past the limit on depth. Binding refuses it.
    TooDeep,
}

/// A test of one field.
#[derive(Clone, Debug)]
pub struct Condition {
    /// The column's name.
    pub field: Text,
    /// The test.
    pub operator: Operator,
    /// What the column is tested against.
    pub operand: Operand,
    /// The path to this condition in the tree as it was written, for errors.
    path: Text,
}

/// What a field is tested against.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A scalar or null.
    Value(Json),
    /// The operands of `$in`, `$nin` or `$between`.
    List(Vec<Operand>),
    /// Another column of the same row.
    Field {
        /// Its name.
        name: Text,
        /// Days to add to it: an integer or a third column.
        add_days: Option<Box<Operand>>,
    },
}

impl Filter {
    /// True of every row. An update or a delete of everything has to say so.
    pub const EVERYTHING: Self = Self { node: Node::And(Vec::new()), depth: 0 };
    /// True of no row.
    pub const NOTHING: Self = Self { node: Node::Or(Vec::new()), depth: 0 };

    /// The top of the tree.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// A test of one field.
    #[inline]
    pub fn condition(field: impl Into<Text>, operator: Operator, operand: Operand) -> Self {
        Self::condition_at(Text::default(), field.into(), operator, operand)
    }

    #[inline]
    fn condition_at(path: Text, field: Text, operator: Operator, operand: Operand) -> Self {
        Self { node: Node::Condition(Condition { field, operator, operand, path }), depth: 0 }
    }

    /// True where all of them are.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::EVERYTHING, Self::and)
    }

    /// True where any of them is.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::NOTHING, Self::or)
    }

    /// True where both are.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        self.combine(other, Node::And, |node| if let Node::And(parts) = node { Some(parts) } else { None })
    }

    /// True where either is.
    pub fn or(self, other: Self) -> Self {
        self.combine(other, Node::Or, |node| if let Node::Or(parts) = node { Some(parts) } else { None })
    }

    /// Joins two trees under one node, which takes over the parts of those that are of its own kind.
    #[inline]
    fn combine(
        mut self,
        mut other: Self,
        node: fn(Vec<Self>) -> Node,
        parts_of: fn(&mut Node) -> Option<&mut Vec<Self>>,
    ) -> Self {
        let is_neutral = |filter: &mut Self| parts_of(&mut filter.node).is_some_and(|parts| parts.is_empty());
        if is_neutral(&mut self) {
            return other;
        }
        if is_neutral(&mut other) {
            return self;
        }
        let open = |mut filter: Self| match parts_of(&mut filter.node) {
            Some(parts) => (std::mem::take(parts), filter.depth),
            None => {
                let depth = filter.depth + 1;
                (vec![filter], depth)
            }
        };
        let ((mut parts, left), (more, right)) = (open(self), open(other));
        parts.extend(more);
        Self::nested(node(parts), left.max(right))
    }

    /// Cuts off a tree that has grown too deep, so that no later step can overflow the stack.
    fn nested(node: Node, depth: usize) -> Self {
        Self { node: if depth > limits::TREE_DEPTH.most { Node::TooDeep } else { node }, depth }
    }
}

impl Default for Filter {
    fn default() -> Self {
        Self::EVERYTHING
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        let depth = self.depth + 1;
        Self::nested(Node::Not(Box::new(self)), depth)
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        (&self.field, self.operator, &self.operand) == (&other.field, other.operator, &other.operand)
    }
}
