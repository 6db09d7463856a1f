//! What a scalar without quotes means.

use weir_yaml::Problem;

use super::ReadOptions;
use crate::go::number;
use crate::value::{Text, Value};

/// Anything but a string. Whole numbers are `int64`s, if they fit.
pub(super) fn resolve(text: &str) -> Option<Value> {
    if matches!(
        text.as_bytes().first(),
        Some(b'0'..=b'9' | b'+' | b'-' | b'.')
    ) {
        return numeric(text);
    }
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Nil),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ => None,
    }
}

fn numeric(text: &str) -> Option<Value> {
    match (text, text.strip_prefix(['+', '-']).unwrap_or(text)) {
        (".nan" | ".NaN" | ".NAN", _) => return Some(f64::NAN.into()),
        (_, ".inf" | ".Inf" | ".INF") if text.starts_with('-') => {
            return Some(f64::NEG_INFINITY.into());
        }
        (_, ".inf" | ".Inf" | ".INF") => return Some(f64::INFINITY.into()),
        _ if text.starts_with('.') => return number::parse_float(text).map(Value::Float),
        _ if text.contains('_') => {
            return numeric(&text.replace('_', ""))
                .filter(|it| !matches!(it, Value::Float(it) if !it.is_finite()));
        }
        _ => {}
    }
    Some(match number::parse_int(text) {
        Some(whole) => i64::try_from(whole).map_or(Value::Float(whole as f64), Value::int64),
        None => Value::Float(
            text.parse()
                .ok()
                .filter(|number: &f64| number.is_finite())?,
        ),
    })
}

/// A scalar after its trip through JSON.
pub(super) fn as_data(value: Value, options: ReadOptions) -> Result<Value, Problem> {
    match value {
        Value::Int(whole, _) if !options.keeps_integers => Ok(Value::Float(whole as f64)),
        Value::Float(number) if !number.is_finite() => Err(Problem::Type("a finite number")),
        _ => Ok(value),
    }
}

/// A scalar as JSON's key, or as a field that must be text.
pub(super) fn as_key(value: &Value) -> Option<Text> {
    let text = match value {
        Value::Text(text) => return Some(text.clone()),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(whole, _) => whole.to_string(),
        Value::Float(number) => match *number as f32 {
            short if short.is_nan() => ".nan".to_owned(),
            f32::INFINITY => ".inf".to_owned(),
            f32::NEG_INFINITY => "-.inf".to_owned(),
            short => number::general(short.to_string().parse().ok()?, None),
        },
        _ => return None,
    };
    Some(text.as_str().into())
}
