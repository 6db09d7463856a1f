//! Lists, and `len` and `index`. Each function makes a new list.

use std::collections::HashSet;

use super::Param::{Any, Int};
use super::{Call, Function, fixed, room_for_items, text, variadic};
use crate::error::{Result, invalid};
use crate::go::fmt;
use crate::meter;
use crate::value::{IntKind, List, ListKind, Value};

pub(super) const TABLE: &[Function] = &[
    variadic("list tuple", &[Any], |it| {
        Ok(Value::list(it.values.iter().cloned()))
    }),
    fixed("len", &[Any], |it| match it.any(0) {
        Value::Text(text) | Value::Bytes(text) => Ok(Value::int(text.len() as i64)),
        Value::List(items) => Ok(Value::int(items.len() as i64)),
        Value::Map(map) => Ok(Value::int(map.len() as i64)),
        other => Err(other.is_not("a string, a list or a map")),
    }),
    variadic("index", &[Any, Any], |it| match it.any(0) {
        Value::Nil => Err(Value::Nil.is_not("a list or a map")),
        first => it
            .from(1)
            .iter()
            .try_fold(first.clone(), |collection, key| index(&collection, key)),
    }),
    fixed("append push mustAppend mustPush", &[Any, Any], |it| {
        concat(&[&it.items(0)?, it.from(1)])
    }),
    fixed("prepend mustPrepend", &[Any, Any], |it| {
        concat(&[it.from(1), &it.items(0)?])
    }),
    variadic("concat", &[Any], |it| {
        let lists: Vec<_> = (0..it.values.len())
            .map(|index| it.items(index))
            .collect::<Result<_>>()?;
        match lists.iter().all(|list| list.is_empty()) {
            true => Ok(List::nil(ListKind::Any).into()),
            false => concat(&lists.iter().map(|list| &**list).collect::<Vec<_>>()),
        }
    }),
    fixed("first mustFirst", &[Any], |it| {
        Ok(it.any(0).items()?.first().cloned().unwrap_or_default())
    }),
    fixed("last mustLast", &[Any], |it| {
        Ok(it.any(0).items()?.last().cloned().unwrap_or_default())
    }),
    fixed("rest mustRest", &[Any], |it| {
        Ok(remainder(it.items(0)?.split_first()))
    }),
    fixed("initial mustInitial", &[Any], |it| {
        Ok(remainder(it.items(0)?.split_last()))
    }),
    fixed("reverse mustReverse", &[Any], |it| {
        Ok(Value::list(it.items(0)?.iter().rev().cloned()))
    }),
    fixed("compact mustCompact", &[Any], |it| {
        filter(it, |item| Ok(item.is_true()))
    }),
    variadic("without mustWithout", &[Any, Any], |it| {
        filter(it, |item| Ok(!holds(it.from(1), item)?))
    }),
    fixed("uniq mustUniq", &[Any], |it| {
        let (mut texts, mut others) = (HashSet::new(), Vec::new());
        filter(it, |item| match item {
            Value::Text(text) => {
                Ok(meter::spend(1 + text.len() / 64).map(|()| texts.insert(text.clone()))?)
            }
            _ if holds(&others, item)? => Ok(false),
            _ => {
                others.push(item.clone());
                Ok(true)
            }
        })
    }),
    fixed("has mustHas", &[Any, Any], |it| {
        Ok((!it.any(1).is_nil() && holds(&it.any(1).items()?, it.any(0))?).into())
    }),
    variadic("slice mustSlice", &[Any, Any], slice),
    fixed("chunk mustChunk", &[Int, Any], |it| {
        let size = usize::try_from(it.int(0)).ok().filter(|size| *size > 0);
        let (size, items) = (
            size.ok_or_else(|| invalid("the size must be above 0"))?,
            it.items(1)?,
        );
        room_for_items(items.len().saturating_mul(5))?;
        Ok(List::new(
            ListKind::Lists,
            items
                .chunks(size)
                .map(|chunk| Value::list(chunk.iter().cloned()))
                .collect(),
        )
        .into())
    }),
    fixed("sortAlpha", &[Any], |it| {
        let mut texts = match it.any(0) {
            Value::List(_) | Value::Bytes(_) => text::to_texts(it.any(0))?,
            other => vec![fmt::to_text(other)?],
        };
        meter::spend(texts.iter().map(|text| 4 + text.len() / 64).sum())?;
        texts.sort_unstable();
        Ok(Value::strings(texts))
    }),
];

fn index(collection: &Value, key: &Value) -> Result<Value> {
    let found = match (collection, key) {
        (Value::Map(map), Value::Text(key)) => Some(map.get(key).unwrap_or_else(|| map.zero())),
        (Value::Map(_), _) => return Err(key.is_not("a string as the key of a map")),
        (Value::List(items), Value::Int(at, _)) => items.get(*at as usize).cloned(),
        (Value::Text(text) | Value::Bytes(text), Value::Int(at, _)) => text
            .get(*at as usize)
            .map(|byte| Value::Int((*byte).into(), IntKind::Byte)),
        (Value::List(_) | Value::Text(_) | Value::Bytes(_), _) => {
            return Err(key.is_not("an int as the index"));
        }
        _ => return Err(collection.is_not("a list or a map")),
    };
    found.ok_or_else(|| invalid("the index is out of range"))
}

fn concat(parts: &[&[Value]]) -> Result<Value> {
    room_for_items(parts.iter().map(|part| part.len()).sum())?;
    Ok(List::new(ListKind::Any, parts.concat()).into())
}

fn remainder(split: Option<(&Value, &[Value])>) -> Value {
    split.map_or(List::nil(ListKind::Any).into(), |(_, others)| {
        Value::list(others.iter().cloned())
    })
}

fn filter(call: Call<'_>, mut keeps: impl FnMut(&Value) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in call.items(0)?.iter() {
        if keeps(item)? {
            kept.push(item.clone());
        }
    }
    Ok(Value::list(kept))
}

fn holds(items: &[Value], wanted: &Value) -> Result<bool> {
    for item in items {
        if item.deep_equals(wanted, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Sprig's, which hides Go's and so takes no string.
fn slice(call: Call<'_>) -> Result<Value> {
    let items = call.any(0).items()?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index: usize, otherwise| {
        if index < call.values.len() {
            call.int(index) as usize
        } else {
            otherwise
        }
    };
    let range = bound(1, 0)..bound(2, items.len());
    let part = items
        .get(range.clone())
        .ok_or_else(|| invalid("the bounds lie outside the list"))?;
    Ok(match call.any(0) {
        Value::Bytes(bytes) => Value::Bytes(bytes[range].into()),
        _ => List::new(items.kind, part.to_vec()).into(),
    })
}
