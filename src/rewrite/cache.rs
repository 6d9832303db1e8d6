//! The plans that connections and threads share, bounded in bytes.

use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{Equivalent, Weighter};

use super::Rewritten;
use super::lexer::{Kind, Lexeme};
use super::plan::Plan;

/// What the cache itself spends on an entry, and the allocator on its parts.
const OVERHEAD: usize = 320;

#[derive(Debug)]
pub(crate) struct Plans(Cache<(u16, Box<str>), Entry, Bytes, foldhash::fast::RandomState>);

#[derive(Clone, Debug)]
pub(super) enum Entry {
    /// For exactly this text.
    Statement(Arc<Rewritten>),
    /// For any text of this shape.
    Shape(Arc<Plan>),
}

#[derive(Clone, Debug)]
struct Bytes;

impl Weighter<(u16, Box<str>), Entry> for Bytes {
    fn weight(&self, (_, text): &(u16, Box<str>), entry: &Entry) -> u64 {
        // A statement may be the last to hold its plan, so it answers for that too.
        let bytes = match entry {
            Entry::Statement(statement) => size_of::<Rewritten>() + statement.sql.capacity() + statement.plan.bytes(),
            Entry::Shape(plan) => plan.bytes(),
        };
        (OVERHEAD + text.len() + bytes) as u64
    }
}

#[derive(Hash)]
struct Key<'a>(u16, &'a str);

impl Equivalent<(u16, Box<str>)> for Key<'_> {
    #[inline]
    fn equivalent(&self, (variant, text): &(u16, Box<str>)) -> bool {
        self.0 == *variant && self.1 == &**text
    }
}

impl Plans {
    pub fn new(bytes: usize) -> Self {
        // Few enough entries are expected that there are few shards, each with room for a large statement.
        Self(Cache::with(bytes / 4096 + 1, bytes as u64, Bytes, Default::default(), Default::default()))
    }

    /// `variant` is all that an entry depends on besides its text.
    #[inline]
    pub(super) fn get(&self, variant: u16, text: &str) -> Option<Entry> {
        self.0.get(&Key(variant, text))
    }

    pub(super) fn insert(&self, variant: u16, text: &str, entry: Entry) {
        self.0.insert((variant, text.into()), entry);
    }

    pub fn bytes(&self) -> usize {
        self.0.weight() as usize
    }
}

/// A statement without its literals, comments and spacing. No statement has a NUL, so none is another's shape.
pub(super) fn shape(lexemes: &[Lexeme], length: usize) -> String {
    let mut shape = String::with_capacity(length + lexemes.len());
    for lexeme in lexemes {
        shape.push_str(match lexeme.kind {
            Kind::String => "'",
            Kind::Number => "0",
            Kind::Word | Kind::Quoted | Kind::Param(_) | Kind::Sign => lexeme.text,
        });
        shape.push('\0');
    }
    shape
}
