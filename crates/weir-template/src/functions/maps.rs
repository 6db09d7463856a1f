//! Maps. `set`, `unset` and the merges change their first argument.

use super::Param::{Any, Dict, Str};
use super::{Call, Function, fixed, room_for_items, variadic};
use crate::error::{Result, invalid};
use crate::go::fmt;
use crate::meter;
use crate::value::{Cycles, Map, MapKind, Value};

pub(super) const TABLE: &[Function] = &[
    variadic("dict", &[Any], |it| {
        let map = Map::default();
        for pair in it.values.chunks(2) {
            map.insert(
                fmt::to_text(&pair[0])?,
                pair.get(1).cloned().unwrap_or_else(|| "".into()),
            );
        }
        Ok(map.into())
    }),
    fixed("get", &[Dict, Str], |it| {
        Ok(it.map(0).get(it.text(1)).unwrap_or_else(|| "".into()))
    }),
    fixed("hasKey", &[Dict, Str], |it| {
        Ok(it.map(0).entries().contains_key(it.text(1)).into())
    }),
    fixed("set", &[Dict, Str, Any], |it| {
        if it.map(0).is_nil() {
            return Err(Value::Nil.is_not("a map"));
        }
        it.context
            .cycles
            .insert(&it.map(0), it.text(1).clone(), it.any(2).clone());
        Ok(it.any(0).clone())
    }),
    fixed("unset", &[Dict, Str], |it| {
        it.map(0).remove(it.text(1));
        Ok(it.any(0).clone())
    }),
    variadic("pluck", &[Str, Dict], |it| {
        Ok(Value::list(
            (1..it.values.len()).filter_map(|index| it.map(index).get(it.text(0))),
        ))
    }),
    // Go gives these in a random order, so any order is right.
    variadic("keys", &[Dict], |it| {
        let maps = (0..it.values.len()).map(|index| it.map(index));
        room_for_items(maps.clone().map(|map| 2 * map.len()).sum())?;
        Ok(Value::strings(
            maps.flat_map(|map| map.snapshot()).map(|(key, _)| key),
        ))
    }),
    fixed("values", &[Dict], |it| {
        Ok(Value::list(it.map(0).entries().values().cloned()))
    }),
    variadic("pick", &[Dict, Str], |it| {
        let keys = (1..it.values.len()).map(|index| it.text(index));
        Ok(Value::Map(
            keys.filter_map(|key| Some((key.clone(), it.map(0).get(key)?)))
                .collect(),
        ))
    }),
    variadic("omit", &[Dict, Str], |it| {
        let map = it.map(0).shallow_copy();
        (1..it.values.len()).for_each(|index| map.remove(it.text(index)));
        Ok(map.into())
    }),
    variadic("dig", &[Any, Any, Any, Any], dig),
    variadic("merge mustMerge", &[Dict, Dict], |it| merge_all(it, false)),
    variadic("mergeOverwrite mustMergeOverwrite", &[Dict, Dict], |it| {
        merge_all(it, true)
    }),
];

fn dig(call: Call<'_>) -> Result<Value> {
    let [keys @ .., otherwise, start] = call.values else {
        return Ok(Value::Nil);
    };
    if let Some(key) = keys.iter().find(|key| !matches!(key, Value::Text(_))) {
        return Err(key.is_not("a string as a key"));
    }
    let mut value = start.clone();
    for index in 0..keys.len() {
        let Value::Map(
            map @ Map {
                kind: MapKind::Any, ..
            },
        ) = &value
        else {
            return Err(value.is_not("a plain map (of `.Values`, take `.Values.AsMap`)"));
        };
        match map.get(call.text(index)) {
            Some(inner) => value = inner,
            None => return Ok(otherwise.clone()),
        }
    }
    Ok(value)
}

fn merge_all(call: Call<'_>, overwrites: bool) -> Result<Value> {
    let (mut target, merger) = (
        call.map(0),
        Merger {
            cycles: &call.context.cycles,
            overwrites,
        },
    );
    for source in (1..call.values.len())
        .map(|index| call.map(index))
        .filter(|source| !source.is_nil())
    {
        if target.is_nil() {
            target = Map::default();
        }
        merger.merge(&target, &source, 0)?;
    }
    Ok(target.into())
}

struct Merger<'a> {
    cycles: &'a Cycles,
    overwrites: bool,
}

impl Merger<'_> {
    /// A map that the target lacks is shared with it, not copied.
    fn merge(&self, target: &Map, source: &Map, depth: usize) -> Result<()> {
        if target.identity() == source.identity() || target.is_nil() {
            return Ok(());
        }
        let is_typed = matches!(target.kind, MapKind::Strings | MapKind::Files);
        for (key, given) in source.snapshot() {
            meter::visit(depth, 0)?;
            let takes = match (target.get(&key), &given) {
                (_, Value::Nil) => self.overwrites,
                (Some(Value::Map(inner)), Value::Map(given)) => {
                    self.merge(&inner, given, depth + 1)?;
                    inner.is_empty()
                }
                (present, _) => self.overwrites || !present.is_some_and(|it| it.is_true()),
            };
            if takes && is_typed && source.kind != target.kind {
                return Err(invalid(
                    "a map of strings cannot take the entries of another kind of map",
                ));
            } else if takes {
                self.cycles.insert(target, key, given);
            }
        }
        Ok(())
    }
}
