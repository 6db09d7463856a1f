//! TOML, in the layout of Helm's encoder.

use std::fmt::Write;

use toml::de::{DeTable, DeValue};

use crate::error::{Result, invalid};
use crate::go::{number, time};
use crate::meter;
use crate::value::{IntKind, List, ListKind, Map, Shape, Text, Value};

pub(crate) fn read(text: &str) -> Result<Value> {
    // The parser's tokens and tree are not counted as they are made.
    meter::room_for(text.len().saturating_mul(200))?;
    meter::spend(text.len())?;
    let table =
        DeTable::parse(text).map_err(|error| invalid(format!("toml: {}", error.message())))?;
    convert(&DeValue::Table(table.into_inner()), 0)
}

fn convert(value: &DeValue<'_>, depth: usize) -> Result<Value> {
    meter::visit(depth, 0)?;
    let out_of_range = || invalid("toml: a value is out of range");
    Ok(match value {
        DeValue::String(text) => (**text).into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Integer(it) => {
            Value::int64(i64::from_str_radix(it.as_str(), it.radix()).map_err(|_| out_of_range())?)
        }
        DeValue::Float(it) => Value::Float(it.as_str().parse().map_err(|_| out_of_range())?),
        DeValue::Datetime(it) => {
            let layouts = [
                time::RFC_3339,
                "2006-01-02T15:04:05",
                "2006-01-02",
                "15:04:05",
            ];
            let found = layouts
                .into_iter()
                .find_map(|layout| time::parse(layout, &it.to_string()));
            Shape::Time(found.ok_or_else(out_of_range)?).into()
        }
        DeValue::Array(items) => {
            let items: Result<Vec<_>> = items
                .iter()
                .map(|item| convert(item.get_ref(), depth + 1))
                .collect();
            let items = items?;
            let is_tables = !items.is_empty() && items.iter().all(is_table);
            List::new(
                if is_tables {
                    ListKind::Maps
                } else {
                    ListKind::Any
                },
                items,
            )
            .into()
        }
        DeValue::Table(table) => {
            let map = Map::default();
            for (key, value) in table {
                map.insert(&**key.get_ref(), convert(value.get_ref(), depth + 1)?);
            }
            map.into()
        }
    })
}

pub(crate) fn write(value: &Value) -> Result<String> {
    let mut out = String::new();
    match value {
        Value::Map(_) => table(&mut out, value, "", 0)?,
        _ if is_table(value) => table(&mut out, value, "", 0)?,
        _ if is_table_list(value) => {
            return Err(invalid("toml: top-level values must be Go maps or structs"));
        }
        _ => inline(&mut out, value, 0)?,
    }
    Ok(out)
}

fn is_table(value: &Value) -> bool {
    matches!(value, Value::Map(_)) || matches!(value.shape(), Some(Shape::Record(_)))
}

fn is_table_list(value: &Value) -> bool {
    matches!(value, Value::List(items) if !items.is_empty() && items.iter().all(is_table))
}

fn is_any_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    }
}

/// The entries that are not nil, with tables last.
fn entries(value: &Value) -> Vec<(Text, Value)> {
    let mut entries = match (value, value.shape()) {
        (Value::Map(map), _) => map.snapshot(),
        (_, Some(Shape::Record(record))) => record
            .public_fields()
            .map(|it| (it.name.into(), it.value.clone()))
            .collect(),
        _ => Vec::new(),
    };
    entries.retain(|(_, value)| !is_any_nil(value));
    entries.sort_by_key(|(_, value)| is_table(value) || is_table_list(value));
    entries
}

fn table(out: &mut String, value: &Value, prefix: &str, depth: usize) -> Result<()> {
    let indent = "  ".repeat(depth);
    for (name, value) in entries(value) {
        meter::visit(depth, out.len() + depth * prefix.len())?;
        let name = key(&name)?;
        let (brackets, tables) = match &value {
            Value::List(items) if is_table_list(&value) => (("[[", "]]"), &items[..]),
            _ if is_table(&value) => (("[", "]"), std::slice::from_ref(&value)),
            _ => {
                let _ = write!(out, "{indent}{name} = ");
                inline(out, &value, depth)?;
                out.push('\n');
                continue;
            }
        };
        for inner in tables {
            meter::visit(depth, out.len())?;
            if !out.is_empty() && (depth == 0 || brackets.0 == "[[") {
                out.push('\n');
            }
            let _ = writeln!(out, "{indent}{}{prefix}{name}{}", brackets.0, brackets.1);
            table(out, inner, &format!("{prefix}{name}."), depth + 1)?;
        }
    }
    Ok(())
}

fn key(name: &Text) -> Result<String> {
    let is_bare = !name.is_empty()
        && name
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    if is_bare {
        Ok(name.to_str().into_owned())
    } else {
        quoted(&name.to_str())
    }
}

fn quoted(text: &str) -> Result<String> {
    meter::room_for(text.len().saturating_mul(12))?;
    let mut out = String::from('"');
    for c in text.chars() {
        let _ = match "\"\\\x08\t\n\x0c\r".find(c) {
            Some(index) => write!(out, "\\{}", &"\"\\btnfr"[index..=index]),
            None if c.is_ascii_control() => write!(out, "\\u{:04x}", u32::from(c)),
            None => out.write_char(c),
        };
    }
    Ok(out + "\"")
}

fn inline(out: &mut String, value: &Value, depth: usize) -> Result<()> {
    meter::visit(depth, out.len())?;
    let text = match (value, value.shape()) {
        _ if is_any_nil(value) => {
            return Err(invalid("toml: cannot encode array with nil element"));
        }
        (Value::Bool(flag), _) => flag.to_string(),
        (Value::Int(nanoseconds, IntKind::Duration), _) => {
            quoted(&time::format_duration(*nanoseconds))?
        }
        (Value::Int(number, _), _) => number.to_string(),
        (Value::Float(it), _) if !it.is_finite() => it.to_string().to_ascii_lowercase(),
        (Value::Float(it), _) => match number::general(*it, None) {
            text if text.contains(['.', 'e']) => text,
            text => text + ".0",
        },
        (Value::Text(text), _) => quoted(&text.to_str())?,
        (_, Some(Shape::Time(moment))) => time::format(moment, time::RFC_3339),
        (_, Some(Shape::Version { version, .. })) => quoted(&version.to_string())?,
        (Value::List(_) | Value::Bytes(_), _) => {
            out.push('[');
            for (index, item) in value.items()?.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                inline(out, item, depth + 1)?;
            }
            "]".to_owned()
        }
        _ => {
            out.push('{');
            for (index, (name, value)) in entries(value).iter().enumerate() {
                let _ = write!(
                    out,
                    "{}{} = ",
                    if index > 0 { ", " } else { "" },
                    key(name)?
                );
                inline(out, value, depth + 1)?;
            }
            "}".to_owned()
        }
    };
    out.push_str(&text);
    Ok(())
}
