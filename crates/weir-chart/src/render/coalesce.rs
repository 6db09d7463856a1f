//! Lays the defaults of a chart and its subcharts beneath the user's values.

use weir_template::{Map, Value, check_limits};

use super::RenderError;
use super::scope::Scope;

const GLOBAL: &str = "global";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// A null takes a default away, and a default that is null is none.
    Delete,
    Keep,
}

pub(super) fn copy(map: &Map) -> Result<Map, RenderError> {
    match Value::from(map.clone()).deep_copy()? {
        Value::Map(copy) => Ok(copy),
        _ => Ok(Map::default()),
    }
}

/// `prefix` is the path of `values`, for an error.
pub(super) fn add_defaults(
    scope: &Scope<'_>,
    values: &Map,
    nulls: Nulls,
    prefix: &str,
) -> Result<(), RenderError> {
    for (key, default) in scope.defaults()?.snapshot() {
        match (values.get(&key), default) {
            (Some(Value::Nil), _) if nulls == Nulls::Delete => values.remove(&key),
            (Some(Value::Map(given)), Value::Map(default)) => {
                // The nulls for a subchart must last until its own defaults are met.
                let is_subchart = scope.subcharts.iter().any(|it| it.name.as_bytes() == &*key);
                let nulls = if is_subchart { Nulls::Keep } else { nulls };
                drop_nulls(&default, nulls);
                fill(&given, &default, nulls);
            }
            (Some(_), _) => {}
            (None, Value::Nil) if nulls == Nulls::Delete => {}
            (None, default) => {
                if let Value::Map(default) = &default {
                    drop_nulls(default, nulls);
                }
                values.insert(key, default);
            }
        }
    }
    for subchart in &scope.subcharts {
        let path = [prefix, subchart.name].concat();
        let Value::Map(own) = values
            .get(subchart.name)
            .unwrap_or_else(|| Map::default().into())
        else {
            return Err(RenderError::SubchartValues(path));
        };
        values.insert(subchart.name, own.clone());
        pass_globals(values, &own);
        // Many aliases of one large chart could outgrow the limits.
        check_limits()?;
        add_defaults(subchart, &own, nulls, &(path + "."))?;
    }
    Ok(())
}

fn drop_nulls(map: &Map, nulls: Nulls) {
    let is_affected =
        |value: &Value| nulls == Nulls::Delete && matches!(value, Value::Nil | Value::Map(_));
    let affected: Vec<_> = map
        .entries()
        .iter()
        .filter(|(_, value)| is_affected(value))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    for (key, value) in affected {
        match value {
            Value::Map(inner) => drop_nulls(&inner, nulls),
            _ => map.remove(&key),
        }
    }
}

/// Adds what `target` lacks of `source`.
pub(super) fn fill(target: &Map, source: &Map, nulls: Nulls) {
    for (key, value) in source.snapshot() {
        match (target.get(&key), value) {
            (None, value) => target.insert(key, value),
            (Some(Value::Nil), value) if nulls == Nulls::Delete && !value.is_nil() => {
                target.remove(&key)
            }
            (Some(Value::Map(inner)), Value::Map(value)) => fill(&inner, &value, nulls),
            _ => {}
        }
    }
}

/// The parent's globals win, but a map and a scalar never replace each other.
fn pass_globals(parent: &Map, child: &Map) {
    let globals = |values: &Map| values.get(GLOBAL).unwrap_or_else(|| Map::default().into());
    let (Value::Map(outer), Value::Map(inner)) = (globals(parent), globals(child)) else {
        return;
    };
    for (key, value) in outer.snapshot() {
        match (value, inner.get(&key)) {
            (Value::Map(table), None) => inner.insert(key, table.shallow_copy()),
            // Only its first level is copied, so Helm lets deeper maps flow up too.
            (Value::Map(table), Some(Value::Map(own))) => {
                let table = table.shallow_copy();
                fill(&table, &own, Nulls::Keep);
                inner.insert(key, table);
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            (value, _) => inner.insert(key, value),
        }
    }
    child.insert(GLOBAL, inner);
}
