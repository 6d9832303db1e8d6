//! Sets of rows, one bit each.

/// A set of positions below some length.
#[derive(Clone, Debug, Default)]
pub(super) struct Bits(Vec<u64>);

impl Bits {
    #[inline]
    pub fn get(&self, position: usize) -> bool {
        self.0.get(position / 64).is_some_and(|word| word >> (position % 64) & 1 == 1)
    }

    /// Sets a position, which is at most one past the last that was set.
    #[inline]
    pub fn set(&mut self, position: usize, value: bool) {
        if position / 64 == self.0.len() {
            self.0.push(0);
        }
        let word = &mut self.0[position / 64];
        *word = *word & !(1 << (position % 64)) | u64::from(value) << (position % 64);
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The positions, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, word)| ones(*word).map(move |bit| index * 64 + bit))
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    /// Keeps the positions that pass a test which is too slow to run on the others.
    pub fn retain(&mut self, mut test: impl FnMut(usize) -> bool) {
        for (index, word) in self.0.iter_mut().enumerate() {
            *word = ones(*word).filter(|bit| test(index * 64 + bit)).fold(0, |kept, bit| kept | 1 << bit);
        }
    }

    /// Keeps the positions whose item passes a test which is cheap enough to run on 64 neighbours at once.
    #[inline]
    pub fn retain_items<T: Copy>(&mut self, items: &[T], test: impl Fn(T) -> bool) {
        for (word, items) in self.0.iter_mut().zip(items.chunks(64)).filter(|(word, _)| **word != 0) {
            *word &= match <&[T; 64]>::try_from(items) {
                Ok(items) if !is_sparse(*word) => pack(items.map(|item| u8::from(test(item)))),
                _ => ones(*word).fold(0, |passed, bit| passed | u64::from(test(items[bit])) << bit),
            };
        }
    }
}

fn ones(word: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// Whether at most four bits are set.
#[inline]
fn is_sparse(word: u64) -> bool {
    (0..4).fold(word, |rest, _| rest & rest.wrapping_sub(1)) == 0
}

/// Sixty-four bytes of 0 or 1 as bits. Testing into bytes first lets the compiler use vector instructions.
#[inline]
fn pack(flags: [u8; 64]) -> u64 {
    // The product gathers the lowest bit of each byte in the top byte.
    let byte = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |word, (index, eight)| word | byte(eight) << (index * 8))
}
