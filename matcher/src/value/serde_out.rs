//! Rows to users' serde types.

use serde::de::value::{SeqDeserializer, StrDeserializer, StringDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::number::whole;
use super::{Value, decimal_to_float};
use crate::{Error, Result};

/// Reads a row into a struct or a map by its column names, or into a tuple by position.
///
/// `name` gives the name of the cell at a position. A cell that does not fit its field is `INVALID_VALUE`.
pub fn deserialize_row<'a, T: DeserializeOwned>(name: impl Fn(usize) -> &'a str, cells: &'a [Value]) -> Result<T> {
    T::deserialize(Row { name, cells, next: 0 })
}

impl Value {
    /// Reads the value into a user's type.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Cell(self))
    }
}

struct Row<'a, N> {
    name: N,
    cells: &'a [Value],
    next: usize,
}

impl<'a, N: Fn(usize) -> &'a str> Deserializer<'a> for Row<'a, N> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        option unit unit_struct map struct enum identifier ignored_any
    }
}

impl<'a, N: Fn(usize) -> &'a str> MapAccess<'a> for Row<'a, N> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        (self.next < self.cells.len())
            .then(|| seed.deserialize(StrDeserializer::new((self.name)(self.next))))
            .transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        let position = self.next;
        self.next += 1;
        let cell = self.cells.get(position).ok_or_else(|| Error::custom("the row has no more columns"))?;
        seed.deserialize(Cell(cell)).map_err(|error| error.at(format_args!("column `{}`", (self.name)(position))))
    }
}

impl<'a, N: Fn(usize) -> &'a str> SeqAccess<'a> for Row<'a, N> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        (self.next < self.cells.len()).then(|| self.next_value_seed(seed)).transpose()
    }
}

struct Cell<'a>(&'a Value);

impl<'a> Cell<'a> {
    fn document(text: &'a str) -> serde_json::Deserializer<serde_json::de::StrRead<'a>> {
        serde_json::Deserializer::from_str(text)
    }
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Boolean(value) => visitor.visit_bool(*value),
            Value::Integer(value) => visitor.visit_i64(*value),
            Value::Float(value) => visitor.visit_f64(*value),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::Json(text) => Self::document(text).deserialize_any(visitor).map_err(Error::custom),
            Value::Decimal(decimal) if let Some(integer) = whole(*decimal) => visitor.visit_i64(integer),
            other => visitor.visit_string(other.to_string()),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Decimal(decimal) => visitor.visit_f64(decimal_to_float(*decimal)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_f64(visitor)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Decimal(decimal) => visitor.visit_string(decimal.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Bytes(bytes) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.0 {
            Value::Json(text) => Self::document(text).deserialize_enum(name, variants, visitor).map_err(Error::custom),
            other => visitor.visit_enum(StringDeserializer::new(other.to_string())),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char unit unit_struct tuple_struct map struct identifier
    }
}
