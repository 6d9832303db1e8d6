//! One column: its values as numbers that sort as they do, or as codes into a dictionary.

use std::cmp::Ordering;

use super::bits::Bits;
use super::dictionary::{Dictionary, push};
use crate::Value;
use crate::pattern::Pattern;
use crate::predicate::Comparison;
use crate::schema::Type;
use crate::value::{Decimal, Uuid};

/// A cell as its column keeps it. Within one column, equal values have equal `Raw`s. `None` is NULL.
pub(super) type Raw = Option<i64>;

#[derive(Clone, Debug)]
pub(super) struct Cells {
    ty: Type,
    pub nulls: Bits,
    data: Data,
}

#[derive(Clone, Debug)]
enum Data {
    Numbers(Vec<i64>),
    Codes(Vec<u32>, Dictionary),
}

impl Cells {
    pub fn new(ty: Type) -> Self {
        let data = match ty {
            Type::Integer | Type::Float | Type::Boolean | Type::Date | Type::Time | Type::Timestamp => {
                Data::Numbers(Vec::new())
            }
            _ => Data::Codes(Vec::new(), Dictionary::default()),
        };
        Self { ty, nulls: Bits::default(), data }
    }

    /// How many values the dictionary holds, in use or not.
    pub fn entries(&self) -> usize {
        if let Data::Codes(_, dictionary) = &self.data { dictionary.len() } else { 0 }
    }

    #[inline]
    pub fn raw(&self, row: usize) -> Raw {
        (!self.nulls.get(row)).then(|| match &self.data {
            Data::Numbers(numbers) => numbers[row],
            Data::Codes(codes, _) => codes[row].into(),
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value {
        self.value(self.raw(row))
    }

    #[inline]
    pub fn value(&self, raw: Raw) -> Value {
        match (raw, &self.data) {
            (None, _) => Value::Null,
            (Some(number), Data::Numbers(_)) => from_number(self.ty, number),
            (Some(code), Data::Codes(_, dictionary)) => from_bytes(self.ty, dictionary.get(code as u32)),
        }
    }

    /// The form of a value, if any cell could hold it now.
    #[inline]
    pub fn find(&self, value: &Value) -> Option<Raw> {
        match &self.data {
            _ if value.is_null() => Some(None),
            Data::Numbers(_) => Some(Some(to_number(value)?)),
            Data::Codes(_, dictionary) => Some(Some(with_bytes(value, |bytes| dictionary.find(bytes))?.into())),
        }
    }

    /// The form of a value that is about to be stored.
    #[inline]
    pub fn intern(&mut self, value: &Value) -> Raw {
        match &mut self.data {
            _ if value.is_null() => None,
            Data::Numbers(_) => to_number(value),
            Data::Codes(_, dictionary) => Some(with_bytes(value, |bytes| dictionary.intern(bytes)).into()),
        }
    }

    /// Writes a cell of an existing row, or of the next one.
    #[inline]
    pub fn set(&mut self, row: usize, raw: Raw) {
        fn put<T>(items: &mut Vec<T>, row: usize, item: T) {
            match items.get_mut(row) {
                Some(slot) => *slot = item,
                None => push(items, item),
            }
        }
        self.nulls.set(row, raw.is_none());
        match &mut self.data {
            Data::Numbers(numbers) => put(numbers, row, raw.unwrap_or(0)),
            Data::Codes(codes, _) => put(codes, row, raw.unwrap_or(0) as u32),
        }
    }

    /// The ascending order of two rows.
    #[inline]
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        match (self.raw(a), self.raw(b), &self.data) {
            (Some(a), Some(b), Data::Numbers(_)) => a.cmp(&b),
            (Some(a), Some(b), Data::Codes(_, dictionary)) if self.ty != Type::Decimal => {
                dictionary.get(a as u32).cmp(dictionary.get(b as u32))
            }
            (a, b, _) => self.value(a).compare(&self.value(b)),
        }
    }

    /// Keeps the rows that compare so with `value`.
    pub fn keep_compared(&self, rows: &mut Bits, comparison: Comparison, value: &Value) {
        match (&self.data, comparison, self.find(value).flatten()) {
            (Data::Numbers(_), _, None) | (Data::Codes(..), Comparison::Eq, None) => rows.clear(),
            (Data::Numbers(numbers), Comparison::Eq, Some(bound)) => {
                rows.retain_items(numbers, |number| number == bound)
            }
            (Data::Numbers(numbers), Comparison::Lt, Some(bound)) => {
                rows.retain_items(numbers, |number| number < bound)
            }
            (Data::Numbers(numbers), Comparison::Lte, Some(bound)) => {
                rows.retain_items(numbers, |number| number <= bound)
            }
            (Data::Numbers(numbers), Comparison::Gt, Some(bound)) => {
                rows.retain_items(numbers, |number| number > bound)
            }
            (Data::Numbers(numbers), Comparison::Gte, Some(bound)) => {
                rows.retain_items(numbers, |number| number >= bound)
            }
            (Data::Codes(codes, _), Comparison::Eq, Some(wanted)) => {
                rows.retain_items(codes, |code| code == wanted as u32)
            }
            (Data::Codes(..), ..) if self.ty == Type::Decimal => {
                self.keep_entries(rows, |bytes| comparison.accepts(from_bytes(self.ty, bytes).compare(value)));
            }
            (Data::Codes(..), ..) => {
                with_bytes(value, |bound| self.keep_entries(rows, |bytes| comparison.accepts(bytes.cmp(bound))))
            }
        }
        rows.remove(&self.nulls);
    }

    /// Keeps the rows that hold one of `values`.
    pub fn keep_among<'a>(&self, rows: &mut Bits, values: impl Iterator<Item = &'a Value>) {
        let wanted: Vec<i64> = values.filter_map(|value| self.find(value).flatten()).collect();
        match &self.data {
            Data::Numbers(numbers) => keep_among(rows, numbers, &wanted),
            Data::Codes(codes, _) => keep_among(rows, codes, &wanted),
        }
        rows.remove(&self.nulls);
    }

    /// Keeps the rows whose text matches.
    pub fn keep_like(&self, rows: &mut Bits, pattern: &Pattern) {
        // One search of the whole dictionary rules most values out far faster than a match of each.
        if let (Data::Codes(codes, dictionary), Some(literal)) = (&self.data, pattern.longest_literal())
            && rows.count() * 16 > dictionary.len()
        {
            let candidates = dictionary.may_contain(literal.as_bytes());
            rows.retain_items(codes, |code| candidates.get(code as usize) == Some(&true));
        }
        self.keep_entries(rows, |bytes| str::from_utf8(bytes).is_ok_and(|text| pattern.matches(text)));
    }

    /// Tests each distinct value once, or each row if there are fewer of those.
    fn keep_entries(&self, rows: &mut Bits, test: impl Fn(&[u8]) -> bool) {
        let Data::Codes(codes, dictionary) = &self.data else { return rows.clear() };
        rows.remove(&self.nulls);
        if dictionary.len() < rows.count() {
            let passes: Vec<_> = (0..dictionary.len() as u32).map(|code| test(dictionary.get(code))).collect();
            rows.retain_items(codes, |code| passes.get(code as usize) == Some(&true));
        } else {
            rows.retain(|row| test(dictionary.get(codes[row])));
        }
    }
}

fn keep_among<T: Copy + Into<i64>>(rows: &mut Bits, items: &[T], wanted: &[i64]) {
    let (Some(&least), Some(&greatest)) = (wanted.iter().min(), wanted.iter().max()) else { return rows.clear() };
    let span = greatest.abs_diff(least);
    if span > (items.len() + wanted.len()) as u64 * 4 {
        let wanted: foldhash::HashSet<_> = wanted.iter().copied().collect();
        return rows.retain(|row| wanted.contains(&items[row].into()));
    }
    // The last flag stays false, and stands for everything outside the span.
    let mut flags = vec![false; span as usize + 2];
    wanted.iter().for_each(|number| flags[number.abs_diff(least) as usize] = true);
    let last = flags.len() as u64 - 1;
    rows.retain_items(items, |item| flags[(item.into().wrapping_sub(least) as u64).min(last) as usize]);
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

#[inline]
fn to_number(value: &Value) -> Option<i64> {
    match value {
        Value::Integer(integer) => Some(*integer),
        Value::Boolean(boolean) => Some((*boolean).into()),
        Value::Float(float) => Some(sortable((float + 0.0).to_bits() as i64)),
        _ => value.microseconds(),
    }
}

#[inline]
fn from_number(ty: Type, number: i64) -> Value {
    match ty {
        Type::Integer => Value::Integer(number),
        Type::Boolean => Value::Boolean(number != 0),
        Type::Float => Value::Float(f64::from_bits(sortable(number) as u64)),
        _ => Value::from_microseconds(ty, number).unwrap_or_default(),
    }
}

#[inline]
fn with_bytes<T>(value: &Value, take: impl FnOnce(&[u8]) -> T) -> T {
    match value {
        Value::Text(text) => take(text.as_bytes()),
        Value::Json(text) => take(text.as_bytes()),
        Value::Bytes(bytes) => take(bytes),
        Value::Uuid(uuid) => take(uuid.as_bytes()),
        Value::Decimal(decimal) => take(&decimal.normalize().serialize()),
        other => take(other.to_string().as_bytes()),
    }
}

#[inline]
fn from_bytes(ty: Type, bytes: &[u8]) -> Value {
    let text = || str::from_utf8(bytes).unwrap_or_default();
    match ty {
        Type::Uuid => Value::Uuid(Uuid::from_bytes(bytes.try_into().unwrap_or_default())),
        Type::Decimal => Value::Decimal(Decimal::deserialize(bytes.try_into().unwrap_or_default())),
        Type::Bytes => Value::Bytes(bytes.into()),
        Type::Json => Value::Json(text().into()),
        _ => Value::Text(text().into()),
    }
}
