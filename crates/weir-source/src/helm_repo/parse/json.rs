//! The events of an index that is written in JSON.

use std::fmt;
use std::io::Write;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::tree::Builder;
use super::value::Value;
use super::{ParseError, Result};

pub(super) fn is_valid(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub(super) fn feed<W: Write>(text: &str, builder: Builder<W>) -> Result<Builder<W>> {
    let mut feeder = Feeder {
        builder,
        failure: None,
    };
    let outcome = (&mut feeder).deserialize(&mut serde_json::Deserializer::from_str(text));
    match outcome {
        Ok(()) => Ok(feeder.builder),
        Err(error) => Err(feeder
            .failure
            .unwrap_or_else(|| ParseError::Invalid(error.to_string()))),
    }
}

struct Feeder<W> {
    builder: Builder<W>,
    /// serde carries only the text of an error.
    failure: Option<ParseError>,
}

type Step<E> = std::result::Result<(), E>;

impl<W: Write> Feeder<W> {
    fn step<E: Error>(&mut self, step: impl FnOnce(&mut Builder<W>) -> Result<()>) -> Step<E> {
        step(&mut self.builder).map_err(|error| E::custom(self.failure.insert(error)))
    }

    fn text<E: Error>(&mut self, value: impl ToString) -> Step<E> {
        self.step(|builder| builder.scalar(Value::Text(value.to_string()), None))
    }
}

impl<'de, W: Write> DeserializeSeed<'de> for &mut Feeder<W> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Step<D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, W: Write> Visitor<'de> for &mut Feeder<W> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: Error>(self) -> Step<E> {
        self.step(|builder| builder.scalar(Value::Null, None))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Step<E> {
        self.text(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Step<E> {
        self.text(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Step<E> {
        self.text(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Step<E> {
        self.text(format_args!("{value:?}"))
    }

    fn visit_str<E: Error>(self, value: &str) -> Step<E> {
        self.text(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Step<A::Error> {
        self.step(|builder| builder.open(Value::List(Vec::new()), None))?;
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.step(Builder::close)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Step<A::Error> {
        self.step(|builder| builder.open(Value::Map(Vec::new()), None))?;
        while fields.next_key_seed(&mut *self)?.is_some() {
            fields.next_value_seed(&mut *self)?;
        }
        self.step(Builder::close)
    }
}
