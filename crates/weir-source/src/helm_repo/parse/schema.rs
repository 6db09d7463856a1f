//! Values as the JSON that Helm's types are read from.
//!
//! Go refuses a whole index for one field of the wrong type, so such a field is left out.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::value::Value;

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    Flag,
    Time,
    List(&'static Type),
    /// A mapping to texts.
    Texts,
    /// A text, or a mapping to texts.
    Import,
    Record(&'static [(&'static str, Type)]),
}
use Type::{Flag, Import, List, Record, Text, Texts, Time};

/// All of an index but its entries.
pub(super) const HEADER: Type = Record(&[
    ("apiVersion", Text),
    ("generated", Time),
    ("publicKeys", List(&Text)),
    ("annotations", Texts),
]);

pub(super) const VERSION: Type = Record(&[
    ("name", Text),
    ("home", Text),
    ("sources", List(&Text)),
    ("version", Text),
    ("description", Text),
    ("keywords", List(&Text)),
    ("maintainers", List(&MAINTAINER)),
    ("icon", Text),
    ("apiVersion", Text),
    ("condition", Text),
    ("tags", Text),
    ("appVersion", Text),
    ("deprecated", Flag),
    ("annotations", Texts),
    ("kubeVersion", Text),
    ("dependencies", List(&DEPENDENCY)),
    ("type", Text),
    ("urls", List(&Text)),
    ("created", Time),
    ("removed", Flag),
    ("digest", Text),
]);

const MAINTAINER: Type = Record(&[("name", Text), ("email", Text), ("url", Text)]);

const DEPENDENCY: Type = Record(&[
    ("name", Text),
    ("version", Text),
    ("repository", Text),
    ("condition", Text),
    ("tags", List(&Text)),
    ("enabled", Flag),
    ("import-values", List(&Import)),
    ("alias", Text),
]);

/// A value that fits its type.
pub(super) struct Typed<'a>(Type, &'a Value);

impl Type {
    pub(super) fn of(self, value: &Value) -> Option<Typed<'_>> {
        let fits = match (self, value) {
            (Time, _) => time(value).is_some(),
            (Text | Flag | Import, Value::Text(_))
            | (List(_), Value::List(_))
            | (Texts | Import | Record(_), Value::Map(_)) => true,
            _ => false,
        };
        fits.then_some(Typed(self, value))
    }
}

/// A time that Go can read too.
pub(super) fn time(value: &Value) -> Option<Timestamp> {
    const YEAR_ONE: i64 = -62_135_596_800;
    let time: Timestamp = value.text().parse().ok()?;
    (time.as_second() >= YEAR_ONE).then_some(time)
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let Self(kind, value) = *self;
        match (kind, value) {
            (Text, _) | (Import, Value::Text(_)) => output.serialize_str(value.text()),
            (Flag, _) => {
                let is = |word: &&str| value.text().eq_ignore_ascii_case(word);
                output.serialize_bool(["true", "yes", "y", "on"].iter().any(is))
            }
            (Time, _) => output.collect_str(&time(value).unwrap_or_default()),
            (List(kind), _) => {
                output.collect_seq(value.items().iter().filter_map(|item| kind.of(item)))
            }
            (Texts | Import, _) => output.collect_map(
                value
                    .fields()
                    .iter()
                    .map(|(key, value)| (key, value.text())),
            ),
            (Record(fields), _) => {
                let typed =
                    |&(name, kind): &(&'static str, Type)| Some((name, kind.of(value.get(name))?));
                output.collect_map(fields.iter().filter_map(typed))
            }
        }
    }
}
