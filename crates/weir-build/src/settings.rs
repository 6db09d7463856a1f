//! Reads settings from nodes as Go's decoders do: field names in any letter case, and null for
//! any type's zero value. Errors have a line, and a misspelt field gets a suggestion.

use std::fmt::Display;
use std::ops::Deref;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use weir_yaml::{FileId, Kind, Location, Node, Style, Tag};

use crate::fault::{self, Cause};

pub(crate) type Text = Located<String>;

/// Declares structs whose every field may be left out.
macro_rules! settings {
    ($($(#[$attribute:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Debug, Clone, Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$attribute])*
        pub(crate) struct $name { $($(#[$note])* pub(crate) $field: $type,)* }
    )*};
}
pub(crate) use settings;

/// How much to forgive.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mode {
    pub(crate) ignores_unknown_fields: bool,
    /// Whether a number or a boolean may stand for a string.
    coerces: bool,
}

impl Mode {
    /// For a kustomization file.
    pub(crate) const STRICT: Self = Self {
        ignores_unknown_fields: false,
        coerces: false,
    };
    /// For a file under `configurations`.
    pub(crate) const KNOWN_FIELDS: Self = Self {
        ignores_unknown_fields: false,
        coerces: true,
    };
    /// For a plugin's settings, and for the kustomization file that Flux starts from.
    pub(crate) const LENIENT: Self = Self {
        ignores_unknown_fields: true,
        coerces: true,
    };
}

pub(crate) fn read<T: DeserializeOwned>(node: &Node, mode: Mode) -> fault::Result<T> {
    let value = T::deserialize(Reader {
        node,
        mode,
        field: "",
    });
    value.map_err(|error| Cause::Field(error.message).at(error.at.unwrap_or(node.at)))
}

/// A setting and the line that it is on.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "WithLocation<T>")]
pub(crate) struct Located<T> {
    pub(crate) value: T,
    pub(crate) at: Location,
    is_block: bool,
}

/// A mapping of anything. [`Reader`] hands it over as JSON text.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Data(String);

impl Data {
    pub(crate) fn fields(&self) -> serde_json::Map<String, serde_json::Value> {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// What [`Reader`] hands over when asked for a type of this name.
#[derive(Deserialize)]
struct WithLocation<T>(T, u32, u32, bool);

impl<T> From<WithLocation<T>> for Located<T> {
    fn from(WithLocation(value, file, line, is_block): WithLocation<T>) -> Self {
        Self {
            value,
            at: Location {
                file: FileId(file),
                line,
            },
            is_block,
        }
    }
}

impl<T> Located<T> {
    pub(crate) fn new(value: T, at: Location) -> Self {
        Self {
            value,
            at,
            is_block: false,
        }
    }

    /// The line on which a string's own text starts.
    pub(crate) fn text_start(&self) -> Location {
        Location {
            line: self.at.line.max(1) + u32::from(self.is_block),
            ..self.at
        }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Mismatch {
    message: String,
    at: Option<Location>,
}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self {
            message: message.to_string(),
            at: None,
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    mode: Mode,
    /// The nearest key, for messages.
    field: &'a str,
}

impl Reader<'_> {
    fn expected<T>(self, what: impl Display) -> Result<T, Mismatch> {
        let message = match self.field {
            "" => format!("expected {what}"),
            field => format!("expected {what} for `{field}`"),
        };
        Err(Mismatch {
            message,
            at: Some(self.node.at),
        })
    }

    fn collection(self, kind: Kind) -> Result<Self, Mismatch> {
        if self.node.is_null() || self.node.kind() == kind {
            Ok(self)
        } else {
            self.expected(kind)
        }
    }

    fn items<'de, V: Visitor<'de>>(self, items: &[Node], visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_seq(de::value::SeqDeserializer::new(
            items.iter().map(|node| Reader { node, ..self }),
        ))
    }
}

impl<'de> IntoDeserializer<'de, Mismatch> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Mismatch;

    /// The settings have no untyped values, so this is reached only for integers.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self
            .node
            .to_json()
            .as_i64()
            .or(self.node.is_null().then_some(0))
        {
            Some(number) => visitor.visit_i64(number),
            None => self.expected("an integer"),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self
            .node
            .to_json()
            .as_bool()
            .or(self.node.is_null().then_some(false))
        {
            Some(flag) => visitor.visit_bool(flag),
            None => self.expected("true or false"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.node.as_str() {
            Some(text) => visitor.visit_str(text),
            None if self.node.is_null() => visitor.visit_str(""),
            None if self.node.kind() != Kind::Scalar => self.expected("a string"),
            None if self.mode.coerces => visitor.visit_string(self.node.to_json().to_string()),
            None => self.expected("a string, in quotes,"),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.collection(Kind::List)?
            .items(self.node.items(), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let number = |number: u32| Node::scalar(number.to_string(), Tag::Int);
        let is_block = matches!(self.node.style, Style::Literal | Style::Folded);
        let at = self.node.at;
        self.items(
            &[
                self.node.clone(),
                number(at.file.0),
                number(at.line),
                Node::scalar(is_block.to_string(), Tag::Bool),
            ],
            visitor,
        )
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let entries = self.collection(Kind::Map)?.node.entries().iter();
        let fields = entries.map(|entry| (entry.key.text().as_str(), &entry.value));
        visitor.visit_map(Fields {
            rest: fields.collect::<Vec<_>>().into_iter(),
            value: self,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let mut fields: Vec<(&str, &Node)> = Vec::new();
        for entry in self.collection(Kind::Map)?.node.entries() {
            let key = entry.key.text();
            match known.iter().find(|name| name.eq_ignore_ascii_case(key)) {
                Some(name) => {
                    fields.retain(|(earlier, _)| earlier != name);
                    fields.push((name, &entry.value));
                }
                None if self.mode.ignores_unknown_fields => {}
                None => {
                    return Err(Mismatch {
                        message: unknown_field(key, known),
                        at: Some(entry.key.at),
                    });
                }
            }
        }
        visitor.visit_map(Fields {
            rest: fields.into_iter(),
            value: self,
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let text = self.collection(Kind::Map)?.node.to_json().to_string();
        // Text that is nested too deeply could not be read back.
        if serde_json::from_str::<serde_json::Value>(&text).is_err() {
            return self.expected("a mapping of fewer than 128 levels");
        }
        visitor.visit_newtype_struct(text.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple enum identifier
    }
}

fn unknown_field(key: &str, known: &[&str]) -> String {
    let typed: String = key.chars().take(64).flat_map(char::to_lowercase).collect();
    let distances = known
        .iter()
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    match distances
        .min()
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
    {
        Some((_, nearest)) => format!("unknown field `{key}`; did you mean `{nearest}`?"),
        None => format!("unknown field `{key}`"),
    }
}

struct Fields<'a> {
    rest: std::vec::IntoIter<(&'a str, &'a Node)>,
    value: Reader<'a>,
}

impl<'de> de::MapAccess<'de> for Fields<'_> {
    type Error = Mismatch;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Mismatch> {
        let Some((field, node)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Reader {
            node,
            field,
            ..self.value
        };
        seed.deserialize(field.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mismatch> {
        seed.deserialize(self.value)
    }
}
