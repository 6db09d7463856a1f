//! A file's data with its comments, in the order of its text.

use std::borrow::Cow;

use weir_yaml::{Kind, Node, Tag};

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// In the form of RFC 3339.
    Time(String),
    Text(Vec<u8>),
    List(Vec<Item>),
    Map(Vec<Item>),
}

#[derive(Clone)]
pub(crate) enum Item {
    Entry(Entry),
    /// A line of its own, without its `#`.
    Comment(String),
    /// A comment at the end of the next entry's line.
    Remark(String),
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// Empty in a list.
    pub(crate) key: String,
    pub(crate) value: Value,
    pub(crate) line: u32,
}

impl Item {
    pub(crate) fn new(key: impl Into<String>, value: Value, line: u32) -> Self {
        let key = key.into();
        Self::Entry(Entry { key, value, line })
    }

    pub(crate) fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Entry(entry) => Some(entry),
            _ => None,
        }
    }

    pub(crate) fn comment(&self) -> Option<&str> {
        match self {
            Self::Entry(_) => None,
            Self::Comment(text) | Self::Remark(text) => Some(text),
        }
    }
}

impl Value {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into().into_bytes())
    }

    pub(crate) fn from_node(node: &Node) -> Self {
        let item = |key: &str, node: &Node| Item::new(key, Self::from_node(node), node.at.line);
        match node.kind() {
            Kind::List => Self::List(node.items().iter().map(|node| item("", node)).collect()),
            Kind::Map => {
                let entries = node.entries().iter();
                Self::Map(
                    entries
                        .map(|entry| item(entry.key.text(), &entry.value))
                        .collect(),
                )
            }
            Kind::Scalar => match node.to_json() {
                serde_json::Value::Null => Self::Null,
                serde_json::Value::Bool(flag) => Self::Bool(flag),
                serde_json::Value::Number(number) => match number.as_i128() {
                    Some(integer) if node.tag != Tag::Float => Self::Int(integer),
                    _ => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
                },
                // Infinity, which JSON has no number for.
                _ if node.tag == Tag::Float => {
                    Self::Float(node.text().replace('.', "").parse().unwrap_or(f64::NAN))
                }
                serde_json::Value::String(text) if node.tag == Tag::Timestamp => Self::Time(text),
                _ => Self::text(node.text().as_str()),
            },
        }
    }

    pub(crate) fn is_collection(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    /// A scalar, for the formats that have only strings.
    pub(crate) fn to_text(&self) -> Cow<'_, [u8]> {
        Cow::Owned(Vec::from(match self {
            Self::Text(bytes) => return Cow::Borrowed(bytes),
            Self::Time(text) => text.clone(),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => match short_float(*number).to_uppercase() {
                whole if !whole.contains(['.', 'E']) => whole + ".0",
                other => other,
            },
            Self::Null | Self::List(_) | Self::Map(_) => "<nil>".into(),
        }))
    }
}

/// A finite number as Go's `%g` prints it.
pub(crate) fn short_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}
