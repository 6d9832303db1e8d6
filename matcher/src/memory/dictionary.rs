//! The distinct values of a column, each kept once and known by a small code.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

#[derive(Clone, Debug, Default)]
pub(super) struct Dictionary {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    codes: HashTable<u32>,
    hasher: RandomState,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, code: u32) -> &[u8] {
        entry(&self.bytes, &self.ends, code)
    }

    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<u32> {
        self.codes.find(self.hasher.hash_one(bytes), |code| self.get(*code) == bytes).copied()
    }

    /// For each code, whether `part`, which is not empty, starts within its value.
    pub fn may_contain(&self, part: &[u8]) -> Vec<bool> {
        let (finder, mut flags) = (memchr::memmem::Finder::new(part), vec![false; self.len()]);
        let (mut code, mut start) = (0, 0);
        while let Some(offset) = finder.find(&self.bytes[start..]) {
            code += self.ends[code..].iter().take_while(|end| **end <= start + offset).count();
            (flags[code], start) = (true, self.ends[code]);
        }
        flags
    }

    /// The code of `bytes`, which are added if they are new.
    #[inline]
    pub fn intern(&mut self, new: &[u8]) -> u32 {
        let Self { bytes, ends, codes, hasher } = self;
        let is_it = |code: &u32| entry(bytes, ends, *code) == new;
        let slot = codes.entry(hasher.hash_one(new), is_it, |code| hasher.hash_one(entry(bytes, ends, *code)));
        let add = || {
            // Growing by a quarter, not by double, keeps a table near the size of its data.
            if bytes.capacity() - bytes.len() < new.len() {
                bytes.reserve_exact(new.len() + bytes.len() / 4 + 256);
            }
            bytes.extend_from_slice(new);
            push(ends, bytes.len());
            ends.len() as u32 - 1
        };
        *slot.or_insert_with(add).get()
    }
}

#[inline]
fn entry<'a>(bytes: &'a [u8], ends: &[usize], code: u32) -> &'a [u8] {
    let code = code as usize;
    &bytes[code.checked_sub(1).map_or(0, |previous| ends[previous])..ends[code]]
}

/// Appends to a column, which grows by a quarter when it is full.
#[inline]
pub(super) fn push<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        items.reserve_exact(items.len() / 4 + 32);
    }
    items.push(item);
}
