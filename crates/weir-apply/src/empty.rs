//! Leaves out the empty values that Flux's Go types leave out. To send one would claim the field,
//! and wipe what a controller has filled in.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::ObjectRef;

/// Maps of strings, in which a key with no value is an empty string.
const STRING_MAPS: [&str; 9] = [
    "annotations",
    "binaryData",
    "data",
    "labels",
    "matchLabels",
    "nodeSelector",
    "parameters",
    "stringData",
    "volumeAttributes",
];

/// Fields that something else fills in, so that an empty one is not claimed in any type.
const FILLED_IN_LATER: [&str; 5] = [
    "caBundle",
    "clusterIP",
    "nodeName",
    "protocol",
    "volumeName",
];

/// The fields of a Go type that have a rule of their own.
pub(crate) type Type = HashMap<&'static str, Field>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Field {
    /// Whether `""`, `0`, `false` and `{}` mean that it is not set.
    omits_zero: bool,
    sends_empty_list: bool,
    type_name: &'static str,
}

static TYPES: LazyLock<HashMap<&str, Type>> = LazyLock::new(|| {
    let lines = include_str!("../data/empty-values.txt").lines();
    let types = lines
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '));
    types.map(|(name, words)| (name, parse(words))).collect()
});

fn parse(words: &'static str) -> Type {
    let mut fields = Type::new();
    for word in words.split(' ') {
        let (name, type_name) = word.split_once('=').unwrap_or((word, ""));
        let field = fields.entry(name.trim_end_matches(['?', '!'])).or_default();
        field.omits_zero |= name.ends_with('?');
        field.sends_empty_list |= name.ends_with('!');
        field.type_name = type_name;
    }
    fields
}

pub(crate) fn type_of(object: &ObjectRef) -> Option<&'static Type> {
    TYPES.get(format!("{}.{}", object.api_version(), object.kind).as_str())
}

/// Where the type is not known, nulls and empty lists go.
pub(crate) fn drop_unset(value: &mut Value, known: Option<&Type>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| drop_unset(item, known)),
        Value::Object(fields) => fields.retain(|name, value| {
            let field = known.and_then(|fields| fields.get(name.as_str()));
            let field = field.copied().unwrap_or_default();
            match value {
                Value::Null => false,
                _ if field.omits_zero && is_zero(value) => false,
                Value::Array(items) if items.is_empty() => field.sends_empty_list,
                Value::String(text) => !(text.is_empty() && FILLED_IN_LATER.contains(&&**name)),
                Value::Object(entries) if STRING_MAPS.contains(&name.as_str()) => {
                    let unset = entries.values_mut().filter(|entry| entry.is_null());
                    unset.for_each(|entry| *entry = "".into());
                    true
                }
                _ => {
                    drop_unset(value, TYPES.get(field.type_name));
                    true
                }
            }
        }),
        _ => {}
    }
}

fn is_zero(value: &Value) -> bool {
    let is_empty_map = value.as_object().is_some_and(|map| map.is_empty());
    is_empty_map || *value == "" || *value == 0 || *value == false
}
