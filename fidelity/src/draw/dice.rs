//! The one source of every choice, so that a seed and a fuzzer drive the same generators.

/// Makes choices, from a seed or from a fuzzer's bytes.
#[derive(Debug)]
pub struct Dice(Source);

#[derive(Debug)]
enum Source {
    Seeded(fastrand::Rng),
    Bytes(std::vec::IntoIter<u8>),
}

impl Dice {
    /// Choices that the seed determines.
    pub fn seeded(seed: u64) -> Self {
        Self(Source::Seeded(fastrand::Rng::with_seed(seed)))
    }

    /// One choice for each byte, and after the last byte always the plainest choice.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(Source::Bytes(Vec::from(bytes).into_iter()))
    }

    /// Whether its bytes are used up.
    pub fn is_spent(&self) -> bool {
        matches!(&self.0, Source::Bytes(bytes) if bytes.len() == 0)
    }

    /// A number from 0 to just under `bound`, which is at most 256.
    pub fn below(&mut self, bound: usize) -> usize {
        match &mut self.0 {
            Source::Seeded(rng) => rng.usize(..bound.max(1)),
            Source::Bytes(bytes) => usize::from(bytes.next().unwrap_or(0)) % bound.max(1),
        }
    }

    /// True so many times in a hundred.
    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    /// One of `items`, which must not be empty.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// One of `items`, if there are any.
    pub fn any<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<_> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// Up to `count` of `items`, each at most once, in any order.
    pub fn some<T>(&mut self, count: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<_> = items.into_iter().collect();
        (0..count.min(items.len())).map(|_| items.swap_remove(self.below(items.len()))).collect()
    }

    /// From `least` to `most` of what `draw` makes.
    pub fn several<T>(&mut self, least: usize, most: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..least + self.below(most - least + 1)).map(|_| draw(self)).collect()
    }
}
