//! The `headers` object.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{Object, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

use super::strict::only_if_empty;
use crate::model::header::{HeaderError, Headers};
use crate::model::spec::MAX_HEADERS;

/// Read entry by entry: a map would hide a repeated name, and take up memory before it is refused.
#[derive(Default)]
pub struct HeaderObject(pub Headers);

impl<'de> Deserialize<'de> for HeaderObject {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for HeaderObject {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of header names and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key()? {
            map.next_value_seed(Entry { headers: &mut self.0, name })?
                .map_err(de::Error::custom)?;
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        only_if_empty(items, &self).map(|()| self)
    }
}

/// Adds one header. A fault of its own is raised here, so that the pointer names the header.
struct Entry<'a> {
    headers: &'a mut Headers,
    name: String,
}

impl<'de> DeserializeSeed<'de> for Entry<'_> {
    type Value = Result<(), HeaderError>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        let value = Option::<String>::deserialize(from)?;
        match self.headers.add(&self.name, value.as_deref()) {
            added @ (Ok(()) | Err(HeaderError::TooMany)) => Ok(added),
            Err(own) => Err(de::Error::custom(own)),
        }
    }
}

impl PartialSchema for HeaderObject {
    fn schema() -> RefOr<Schema> {
        let value = Object::with_type(SchemaType::from_iter([Type::String, Type::Null]));
        Object::builder()
            .description(Some(
                "Request headers, of up to 16 KiB in all. Framing, `Host`, `webhook-*` and \
                 `duehook-*` headers are refused. A change removes those whose value is null.",
            ))
            .additional_properties(Some(RefOr::T(Schema::Object(value))))
            .max_properties(Some(MAX_HEADERS))
            .examples([serde_json::json!({"x-shop": "north"})])
            .into()
    }
}

impl ToSchema for HeaderObject {
    fn name() -> Cow<'static, str> {
        "Headers".into()
    }
}
