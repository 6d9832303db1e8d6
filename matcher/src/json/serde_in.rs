//! Users' serde types to [`Json`]. Unlike `serde_json::to_value`, this keeps a NaN from becoming NULL.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, ser};

use super::Json;
use crate::value::widen;
use crate::{Code, Error, Result, Text, limits};

impl Json {
    /// Converts any serializable value, as `serde_json` would print it. Bytes become base64.
    pub fn from_serde<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        value.serialize(Builder { depth: 0 })
    }
}

#[derive(Clone, Copy)]
struct Builder {
    depth: usize,
}

/// A list or an object under construction, and the enum variant that will wrap it.
struct Open<T> {
    inner: Builder,
    items: Vec<T>,
    variant: Option<&'static str>,
}

type List = Open<Json>;
type Object = Open<(Text, Json)>;

impl Builder {
    #[inline]
    fn open<T>(self, capacity: usize, variant: Option<&'static str>) -> Result<Open<T>> {
        limits::JSON_DEPTH.check(self.depth)?;
        Ok(Open { inner: Self { depth: self.depth + 1 }, items: Vec::with_capacity(capacity), variant })
    }
}

impl<T> Open<T> {
    #[inline]
    fn close(self, collect: fn(Vec<T>) -> Json) -> Result<Json> {
        let json = collect(self.items);
        Ok(match self.variant {
            Some(variant) => Json::object([(variant, json)]),
            None => json,
        })
    }
}

macro_rules! scalars {
    ($($method:ident($($argument:tt: $ty:ty),*) => $json:expr,)*) => {
        $(#[inline] fn $method(self, $($argument: $ty),*) -> Result<Json> { Ok($json) })*
    };
}

impl ser::Serializer for Builder {
    type Ok = Json;
    type Error = Error;
    type SerializeSeq = List;
    type SerializeTuple = List;
    type SerializeTupleStruct = List;
    type SerializeTupleVariant = List;
    type SerializeMap = Object;
    type SerializeStruct = Object;
    type SerializeStructVariant = Object;

    scalars! {
        serialize_bool(value: bool) => Json::Bool(value),
        serialize_i8(value: i8) => Json::Integer(value.into()),
        serialize_i16(value: i16) => Json::Integer(value.into()),
        serialize_i32(value: i32) => Json::Integer(value.into()),
        serialize_i64(value: i64) => Json::Integer(value),
        serialize_i128(value: i128) => Json::number(&value.to_string()),
        serialize_u8(value: u8) => Json::Integer(value.into()),
        serialize_u16(value: u16) => Json::Integer(value.into()),
        serialize_u32(value: u32) => Json::Integer(value.into()),
        serialize_u64(value: u64) => Json::from(value),
        serialize_u128(value: u128) => Json::number(&value.to_string()),
        serialize_f32(value: f32) => Json::Float(widen(value)),
        serialize_f64(value: f64) => Json::Float(value),
        serialize_char(value: char) => Json::Text([value].iter().collect()),
        serialize_str(value: &str) => Json::from(value),
        serialize_bytes(value: &[u8]) => Json::Text(BASE64_STANDARD.encode(value).into()),
        serialize_none() => Json::Null,
        serialize_unit() => Json::Null,
        serialize_unit_struct(_: &'static str) => Json::Null,
        serialize_unit_variant(_: &'static str, _: u32, variant: &'static str) => Json::from(variant),
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Json> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Json> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Json> {
        let mut object: Object = self.open(1, None)?;
        ser::SerializeStruct::serialize_field(&mut object, variant, value)?;
        object.close(Json::Object)
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<List> {
        self.open(length.unwrap_or(0), None)
    }

    fn serialize_tuple(self, length: usize) -> Result<List> {
        self.open(length, None)
    }

    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<List> {
        self.open(length, None)
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, variant: &'static str, length: usize) -> Result<List> {
        self.open(length, Some(variant))
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Object> {
        self.open(length.unwrap_or(0), None)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, length: usize) -> Result<Object> {
        self.open(length, None)
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, variant: &'static str, length: usize) -> Result<Object> {
        self.open(length, Some(variant))
    }
}

macro_rules! compounds {
    ($($open:ident: $kind:ident::$add:ident($($key:ident)?),)*) => {
        $(impl ser::$kind for $open {
            type Ok = Json;
            type Error = Error;

            #[inline]
            fn $add<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<()> {
                let item = value.serialize(self.inner)?;
                $(let item = (Text::const_new($key), item);)?
                self.items.push(item);
                Ok(())
            }

            #[inline]
            fn end(self) -> Result<Json> {
                self.close(Json::$open)
            }
        })*
    };
}

compounds! {
    List: SerializeSeq::serialize_element(),
    List: SerializeTuple::serialize_element(),
    List: SerializeTupleStruct::serialize_field(),
    List: SerializeTupleVariant::serialize_field(),
    Object: SerializeStruct::serialize_field(key),
    Object: SerializeStructVariant::serialize_field(key),
}

impl ser::SerializeMap for Object {
    type Ok = Json;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let key = match key.serialize(self.inner)? {
            Json::Text(key) => key,
            Json::Integer(key) => key.to_string().into(),
            other => return Err(Code::InvalidValue.error(format!("a map's key is {}, not a string", other.kind()))),
        };
        self.items.push((key, Json::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        if let Some((_, slot)) = self.items.last_mut() {
            *slot = value.serialize(self.inner)?;
        }
        Ok(())
    }

    fn end(self) -> Result<Json> {
        self.close(Json::Object)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyJson)
    }
}

struct AnyJson;

macro_rules! visits {
    ($($method:ident($($argument:ident: $ty:ty)?) => $json:expr,)*) => {
        $(fn $method<E>(self, $($argument: $ty)?) -> Result<Json, E> { Ok($json) })*
    };
}

impl<'de> Visitor<'de> for AnyJson {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visits! {
        visit_unit() => Json::Null,
        visit_none() => Json::Null,
        visit_bool(value: bool) => Json::Bool(value),
        visit_i64(value: i64) => Json::Integer(value),
        visit_u64(value: u64) => Json::from(value),
        visit_f64(value: f64) => Json::Float(value),
        visit_str(value: &str) => Json::from(value),
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element::<Json>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Json::Object)
    }
}
