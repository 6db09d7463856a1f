//! Values, with the types that they have in Go, since templates can tell them apart.

mod collections;
mod object;
mod text;

use std::rc::Rc;

use serde_json::Value as Json;

pub(crate) use self::collections::Cycles;
pub use self::collections::{List, ListKind, Map, MapKind};
pub(crate) use self::object::{CERTIFICATE, KUBE_VERSION, Record, Shape};
pub use self::object::{Capabilities, Object};
pub use self::text::Text;
use crate::error::{Cause, Fault, Result};
use crate::meter;

/// What a template works on.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// A null or a missing key. To read a field of it is an error.
    #[default]
    Nil,
    /// What nil becomes at the end of a pipeline. Any field of it is absent too.
    Absent,
    /// `bool`
    Bool(bool),
    /// A whole number of any type.
    Int(i64, IntKind),
    /// `float64`, which is what every number in YAML and JSON becomes.
    Float(f64),
    /// `string`
    Text(Text),
    /// `[]byte`
    Bytes(Text),
    /// A slice.
    List(List),
    /// A map.
    Map(Map),
    /// A struct.
    Object(Rc<Object>),
}

/// A whole number's type in Go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntKind {
    /// `int`
    Int,
    /// `int64`
    Int64,
    /// `uint8`
    Byte,
    /// `uint64`, which only the parts of a version have.
    Uint64,
    /// `time.Duration`
    Duration,
    /// `time.Month`
    Month,
    /// `time.Weekday`
    Weekday,
}

impl Value {
    /// An `int`.
    pub fn int(number: i64) -> Self {
        Self::Int(number, IntKind::Int)
    }

    /// An `int64`.
    pub fn int64(number: i64) -> Self {
        Self::Int(number, IntKind::Int64)
    }

    /// A list of any values.
    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        List::new(ListKind::Any, items.into_iter().collect()).into()
    }

    /// A `[]string`.
    pub fn strings(items: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        let items = items.into_iter().map(|item| Self::Text(item.into()));
        List::new(ListKind::Strings, items.collect()).into()
    }

    /// JSON's data. An integer becomes an `int64`, and any other number a `float64`.
    pub fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Self::int64(whole),
                None => Self::Float(number.as_f64().unwrap_or_default()),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from_json)),
            Json::Object(fields) => {
                let entries = fields
                    .iter()
                    .map(|(key, value)| (&**key, Self::from_json(value)));
                Self::Map(entries.collect())
            }
        }
    }

    /// The inverse of [`from_json`](Self::from_json), for plain data that no template has changed.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Nil | Self::Absent | Self::Object(_) => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number, _) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Text(text) | Self::Bytes(text) => text.to_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => {
                let field =
                    |(key, value): (&Text, &Self)| (key.to_str().into_owned(), value.to_json());
                Json::Object(map.entries().iter().map(field).collect())
            }
        }
    }

    /// Whether it is either kind of nil.
    #[inline]
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil | Self::Absent)
    }

    /// What `if` makes of it. Sprig's `empty` is the opposite.
    #[inline]
    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil | Self::Absent => false,
            Self::Bool(flag) => *flag,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(_) => true,
        }
    }

    pub(crate) fn shape(&self) -> Option<&Shape> {
        match self {
            Self::Object(object) => Some(&object.0),
            _ => None,
        }
    }

    /// The items, if it is a slice of any kind.
    pub(crate) fn items(&self) -> Result<List> {
        match self {
            Self::List(items) => Ok(items.clone()),
            Self::Bytes(bytes) => Ok(collections::bytes_as_list(bytes)?),
            _ => Err(self.is_not("a list")),
        }
    }

    #[cold]
    pub(crate) fn is_not(&self, expected: &'static str) -> Fault {
        Box::new(Cause::Type {
            expected,
            found: self.describe(),
        })
    }

    /// Its type, for a message.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Nil | Self::Absent => "nil",
            Self::Bool(_) => "a boolean",
            Self::Int(_, IntKind::Int) => "an int",
            Self::Int(_, IntKind::Int64) => "an int64",
            Self::Float(_) => "a float64",
            Self::Text(_) => "a string",
            Self::List(list) if list.kind == ListKind::Any => "a list",
            Self::Map(map) if map.kind == MapKind::Any => "a map",
            other => other.type_name(),
        }
    }

    /// What `%T` prints.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil | Self::Absent => "<nil>",
            Self::Int(_, IntKind::Duration) => "time.Duration",
            Self::Int(_, IntKind::Month) => "time.Month",
            Self::Int(_, IntKind::Weekday) => "time.Weekday",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => match list.kind {
                ListKind::Any => "[]interface {}",
                ListKind::Strings => "[]string",
                ListKind::Ints => "[]int",
                ListKind::Lists => "[][]interface {}",
                ListKind::Maps => "[]map[string]interface {}",
                ListKind::ApiVersions => "common.VersionSet",
            },
            Self::Map(map) => match map.kind {
                MapKind::Any => "map[string]interface {}",
                MapKind::Values => "common.Values",
                MapKind::Strings => "map[string]string",
                MapKind::Files => "engine.files",
            },
            Self::Object(object) => object.0.type_name(),
            Self::Bool(_) | Self::Int(..) | Self::Float(_) | Self::Text(_) => self.kind_name(),
        }
    }

    /// What `kindOf` gives.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::Nil | Self::Absent => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, IntKind::Int | IntKind::Month | IntKind::Weekday) => "int",
            Self::Int(_, IntKind::Int64 | IntKind::Duration) => "int64",
            Self::Int(_, IntKind::Byte) => "uint8",
            Self::Int(_, IntKind::Uint64) => "uint64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.0.type_name().starts_with('*') => "ptr",
            Self::Object(_) => "struct",
        }
    }

    /// Equal in type and content, as `reflect.DeepEqual` has it.
    pub(crate) fn deep_equals(&self, other: &Self, depth: usize) -> Result<bool> {
        meter::visit(depth, 0)?;
        let all = |pairs: &mut dyn Iterator<Item = (&Self, &Self)>| {
            for (a, b) in pairs {
                if !a.deep_equals(b, depth + 1)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Ok(a == b),
            (Self::Int(a, a_kind), Self::Int(b, b_kind)) => Ok(a == b && a_kind == b_kind),
            (Self::Float(a), Self::Float(b)) => Ok(a == b),
            (Self::Text(a), Self::Text(b)) | (Self::Bytes(a), Self::Bytes(b)) => {
                meter::spend(a.len().min(b.len()) / 256)?;
                Ok(a == b)
            }
            (Self::List(a), Self::List(b)) => {
                let is_alike = (a.kind, a.is_nil(), a.len()) == (b.kind, b.is_nil(), b.len());
                Ok(is_alike && (a.identity() == b.identity() || all(&mut a.iter().zip(b.iter()))?))
            }
            (Self::Map(a), Self::Map(b)) if (a.kind, a.is_nil()) == (b.kind, b.is_nil()) => {
                let (left, right) = (a.entries(), b.entries());
                meter::spend(left.len().min(right.len()))?;
                Ok(a.identity() == b.identity()
                    || left.keys().eq(right.keys()) && all(&mut left.values().zip(right.values()))?)
            }
            (Self::Object(a), Self::Object(b)) => match (&a.0, &b.0) {
                (Shape::Record(a), Shape::Record(b)) if a.type_name == b.type_name => all(&mut a
                    .fields
                    .iter()
                    .zip(&b.fields)
                    .map(|(a, b)| (&a.value, &b.value))),
                (Shape::Time(a), Shape::Time(b)) => Ok(a == b),
                (Shape::Version { original: a, .. }, Shape::Version { original: b, .. }) => {
                    Ok(a == b)
                }
                _ => Ok(false),
            },
            _ => Ok(self.is_nil() && other.is_nil()),
        }
    }

    /// A copy that shares no map with this value.
    pub fn deep_copy(&self) -> std::result::Result<Self, meter::Limit> {
        self.copy_at(0)
    }

    pub(crate) fn copy_at(&self, depth: usize) -> std::result::Result<Self, meter::Limit> {
        let is_collection = |value: &Self| matches!(value, Self::Map(_) | Self::List(_));
        meter::visit(depth, 0)?;
        Ok(match self {
            Self::List(list) => {
                meter::spend(list.len() / 4)?;
                if !list.iter().any(is_collection) {
                    return Ok(self.clone());
                }
                let mut items = list.to_vec();
                for item in items.iter_mut().filter(|item| is_collection(item)) {
                    *item = item.copy_at(depth + 1)?;
                }
                List::new(list.kind, items).into()
            }
            Self::Map(map) if !map.is_nil() => {
                meter::spend(map.len() / 2)?;
                let mut entries = map.entries().clone();
                for value in entries.values_mut().filter(|value| is_collection(value)) {
                    *value = value.copy_at(depth + 1)?;
                }
                Map::of(map.kind, entries).into()
            }
            _ => self.clone(),
        })
    }
}

macro_rules! value_from {
    ($($source:ty => |$it:ident| $value:expr;)*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from($it: $source) -> Self {
                $value
            }
        }
    )*};
}

value_from! {
    bool => |it| Self::Bool(it);
    f64 => |it| Self::Float(it);
    Text => |it| Self::Text(it);
    &str => |it| Self::Text(it.into());
    String => |it| Self::Text(it.as_str().into());
    &[u8] => |it| Self::Text(Text::new(it));
    Vec<u8> => |it| Self::Text(Text::new(&it));
    List => |it| Self::List(it);
    Map => |it| Self::Map(it);
}
