//! Shrinks by taking parts away, which keeps a case readable where shrinking its random choices would not.

use std::fmt::Debug;

use proptest::strategy::ValueTree;
use tenantwall_matcher::Json;

/// Values that are each one step smaller than another.
pub type Smaller<'a, T> = Box<dyn Iterator<Item = T> + 'a>;

/// Something from which parts can be taken away.
pub trait Shrink: Clone + Debug {
    /// What is left after each such step, the boldest first.
    fn smaller(&self) -> Smaller<'_, Self>;

    /// Whether what is left still makes sense.
    fn is_sound(&self) -> bool {
        true
    }
}

/// A value that `fails`, as `failing` does, and from which nothing more can be taken.
pub fn smallest<T: Shrink>(failing: T, mut fails: impl FnMut(&T) -> bool) -> T {
    let mut search = Search::new(failing);
    let mut goes_on = search.simplify();
    while goes_on {
        goes_on = if fails(search.candidate()) { search.simplify() } else { search.complicate() };
    }
    search.failing
}

/// Goes round the smaller values of the smallest one that has failed, until a whole round passes.
#[derive(Debug)]
pub struct Search<T> {
    failing: T,
    trying: Option<T>,
    position: usize,
    has_shrunk: bool,
}

impl<T: Shrink> Search<T> {
    pub fn new(value: T) -> Self {
        Self { failing: value, trying: None, position: 0, has_shrunk: false }
    }

    fn candidate(&self) -> &T {
        self.trying.as_ref().unwrap_or(&self.failing)
    }

    fn advance(&mut self) -> bool {
        let next = self.failing.smaller().enumerate().skip(self.position).find(|(_, value)| value.is_sound());
        (self.position, self.trying) = next.map_or((0, None), |(position, value)| (position, Some(value)));
        self.trying.is_some() || std::mem::take(&mut self.has_shrunk) && self.advance()
    }
}

impl<T: Shrink> ValueTree for Search<T> {
    type Value = T;

    fn current(&self) -> T {
        self.candidate().clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.trying.take() {
            (self.failing, self.has_shrunk) = (failed, true);
        }
        self.advance()
    }

    fn complicate(&mut self) -> bool {
        self.position += 1;
        self.trying.is_some() && self.advance()
    }
}

/// The list without each of its items in turn, from the last.
pub(crate) fn without<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..items.len()).rev().map(|gone| [&items[..gone], &items[gone + 1..]].concat())
}

/// The list without all of it, then without each half, each quarter, and so on down to each item.
pub(crate) fn shorter<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let sizes = std::iter::successors(Some(items.len()), |size| Some(size / 2)).take_while(|size| *size > 0);
    let cuts = sizes.flat_map(|size| (0..items.len()).step_by(size).map(move |start| (start, start + size)));
    cuts.map(|(start, end)| [&items[..start], &items[end.min(items.len())..]].concat())
}

/// The list with one of its items smaller.
pub(crate) fn each<T: Shrink>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let with = |position: usize, item| [&items[..position], &[item], &items[position + 1..]].concat();
    items.iter().enumerate().flat_map(move |(position, item)| item.smaller().map(move |item| with(position, item)))
}

impl<T: Shrink> Shrink for Vec<T> {
    fn smaller(&self) -> Smaller<'_, Self> {
        Box::new(shorter(self).chain(each(self)))
    }
}

impl Shrink for (tenantwall_matcher::Text, Json) {
    fn smaller(&self) -> Smaller<'_, Self> {
        Box::new(self.1.smaller().map(|value| (self.0.clone(), value)))
    }
}

impl Shrink for Json {
    fn smaller(&self) -> Smaller<'_, Self> {
        let subtrees = |items: &[Self]| -> Vec<_> {
            items.iter().filter(|item| matches!(item, Self::List(_) | Self::Object(_))).cloned().collect()
        };
        match self {
            Self::List(items) => Box::new(subtrees(items).into_iter().chain(items.smaller().map(Self::List))),
            Self::Object(entries) => {
                let branches = entries.iter().flat_map(move |(key, value)| match (key.as_str(), value) {
                    ("$and" | "$or", Self::List(items)) => subtrees(items),
                    ("$not", tree) => vec![tree.clone()],
                    _ => Vec::new(),
                });
                Box::new(branches.chain(without(entries).chain(each(entries)).map(Self::Object)))
            }
            _ => Box::new(std::iter::empty()),
        }
    }
}
