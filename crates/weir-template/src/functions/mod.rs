//! Every function that a chart can call: Go's own, Sprig's less `env` and `expandenv`, and Helm's.
//!
//! Each module has a table of its functions, with the types that Go would demand of the arguments.

mod casing;
mod certificates;
mod crypto;
mod dates;
mod encodings;
mod keys;
mod lists;
mod logic;
mod maps;
mod methods;
mod numbers;
mod patterns;
mod text;

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

pub(crate) use self::methods::find_method;
use crate::error::{Result, invalid};
use crate::host::Host;
use crate::meter;
use crate::value::{
    CERTIFICATE, Cycles, IntKind, List, ListKind, Map, MapKind, Shape, Text, Value,
};

const TABLES: [&[Function]; 11] = [
    casing::TABLE,
    certificates::TABLE,
    crypto::TABLE,
    dates::TABLE,
    encodings::TABLE,
    lists::TABLE,
    logic::TABLE,
    maps::TABLE,
    numbers::TABLE,
    patterns::TABLE,
    text::TABLE,
];

pub(crate) fn find(name: &[u8]) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&[u8], &Function>> = LazyLock::new(|| {
        let named =
            |it: &'static Function| it.names.split(' ').map(move |name| (name.as_bytes(), it));
        TABLES.into_iter().flatten().flat_map(named).collect()
    });
    BY_NAME.get(name).copied()
}

pub(crate) struct Function {
    /// With spaces between them.
    pub(crate) names: &'static str,
    params: &'static [Param],
    /// Whether the last parameter takes any number of arguments, or none.
    is_variadic: bool,
    pub(crate) action: Action,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Plain(fn(Call<'_>) -> Result<Value>),
    /// Evaluates arguments only until one has this truth.
    StopsAt(bool),
    Include,
    Tpl,
}

const fn fixed(
    names: &'static str,
    params: &'static [Param],
    run: fn(Call<'_>) -> Result<Value>,
) -> Function {
    Function {
        names,
        params,
        is_variadic: false,
        action: Action::Plain(run),
    }
}

const fn variadic(
    names: &'static str,
    params: &'static [Param],
    run: fn(Call<'_>) -> Result<Value>,
) -> Function {
    Function {
        is_variadic: true,
        ..fixed(names, params, run)
    }
}

impl Function {
    #[inline]
    pub(crate) fn check_count(&self, given: usize) -> Result<()> {
        let least = self.params.len() - usize::from(self.is_variadic);
        if given == least || given > least && self.is_variadic {
            return Ok(());
        }
        let (bound, plural) = (
            if self.is_variadic { "at least " } else { "" },
            if least == 1 { "" } else { "s" },
        );
        Err(invalid(format!(
            "expected {bound}{least} argument{plural}, but got {given}"
        )))
    }

    #[inline]
    pub(crate) fn param(&self, index: usize) -> Param {
        *self
            .params
            .get(index)
            .or(self.params.last())
            .unwrap_or(&Param::Any)
    }
}

/// A parameter's type in Go. Arguments are never converted.
#[derive(Clone, Copy)]
pub(crate) enum Param {
    Any,
    Str,
    Int,
    Float,
    Bool,
    Dict,
    AnyList,
    Time,
    Certificate,
    Version,
}

impl Param {
    #[inline]
    pub(crate) fn admit(self, value: Value) -> Result<Value> {
        match (self, value) {
            (Self::Any, Value::Absent) => Ok(Value::Nil),
            (Self::Str, Value::Text(text)) => {
                Ok(meter::spend(text.len() / 64).map(|()| text.into())?)
            }
            (Self::Dict, Value::Absent) => Ok(Map::nil(MapKind::Any).into()),
            (Self::Dict, Value::Map(mut map))
                if matches!(map.kind, MapKind::Any | MapKind::Values) =>
            {
                map.kind = MapKind::Any;
                Ok(map.into())
            }
            (Self::AnyList, Value::Absent) => Ok(List::nil(ListKind::Any).into()),
            (Self::Any, value)
            | (Self::Int, value @ Value::Int(_, IntKind::Int))
            | (Self::Float, value @ Value::Float(_))
            | (Self::Bool, value @ Value::Bool(_))
            | (
                Self::AnyList,
                value @ Value::List(List {
                    kind: ListKind::Any,
                    ..
                }),
            ) => Ok(value),
            (Self::Time, value) if matches!(value.shape(), Some(Shape::Time(_))) => Ok(value),
            (Self::Version, value) if matches!(value.shape(), Some(Shape::Version { .. })) => {
                Ok(value)
            }
            (Self::Certificate, value) if value.type_name() == CERTIFICATE => Ok(value),
            (_, value) => Err(value.is_not(match self {
                Self::Any | Self::Str => "a string",
                Self::Int => "an int",
                Self::Float => "a float64",
                Self::Bool => "a boolean",
                Self::Dict => "a map",
                Self::AnyList => "a list",
                Self::Time => "a time",
                Self::Certificate => "a certificate",
                Self::Version => "a version",
            })),
        }
    }
}

/// What the functions of one run share.
pub(crate) struct Context<'a> {
    host: &'a dyn Host,
    cycles: Cycles,
    regexes: patterns::Cache,
}

impl<'a> Context<'a> {
    pub(crate) fn new(host: &'a dyn Host) -> Self {
        Self {
            host,
            cycles: Cycles::default(),
            regexes: patterns::Cache::default(),
        }
    }
}

/// The arguments of a call, which have been checked. A method's receiver is the first.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) values: &'a [Value],
}

impl<'a> Call<'a> {
    fn any(self, index: usize) -> &'a Value {
        &self.values[index]
    }

    fn from(self, index: usize) -> &'a [Value] {
        &self.values[index..]
    }

    fn text(self, index: usize) -> &'a Text {
        static EMPTY: LazyLock<Text> = LazyLock::new(Text::default);
        match self.any(index) {
            Value::Text(text) => text,
            _ => &EMPTY,
        }
    }

    fn str(self, index: usize) -> Cow<'a, str> {
        self.text(index).to_str()
    }

    fn int(self, index: usize) -> i64 {
        numbers::to_int(self.any(index))
    }

    fn map(self, index: usize) -> Map {
        match self.any(index) {
            Value::Map(map) => map.clone(),
            _ => Map::nil(MapKind::Any),
        }
    }

    /// The items of a list that the function goes through.
    fn items(self, index: usize) -> Result<List> {
        let items = self.any(index).items()?;
        meter::spend(items.len() / 8)?;
        Ok(items)
    }
}

/// Counts a list of `length` values that is about to be made.
fn room_for_items(length: usize) -> Result<()> {
    Ok(meter::room_for(length.saturating_mul(size_of::<Value>()))?)
}
