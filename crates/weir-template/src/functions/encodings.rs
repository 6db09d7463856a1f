//! Values to and from text: JSON, YAML, TOML, base64 and URLs.

use std::fmt::Write;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use base64::{DecodeError, Engine};

use super::Param::{Any, Dict, Str};
use super::{Call, Function, fixed, variadic};
use crate::codec::json::{self, JsonError, Style};
use crate::codec::{toml, yaml};
use crate::error::{Cause, Result, invalid};
use crate::go::url::{self, Url};
use crate::go::{fmt, strings};
use crate::meter;
use crate::value::{List, ListKind, Map, MapKind, Value};

const COMPACT: Style = Style {
    escapes_html: true,
    is_indented: false,
};
const PRETTY: Style = Style {
    is_indented: true,
    ..COMPACT
};
const RAW: Style = Style {
    escapes_html: false,
    ..COMPACT
};
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) const TABLE: &[Function] = &[
    fixed("toYaml", &[Any], |it| or_empty(yaml::write(it.any(0)))),
    fixed(
        "mustToYaml",
        &[Any],
        |it| Ok(yaml::write(it.any(0))?.into()),
    ),
    fixed("toYamlPretty", &[Any], |it| {
        or_empty(yaml::write_pretty(it.any(0)))
    }),
    fixed("fromYaml", &[Str], |it| as_map(read_yaml(it)?, true)),
    fixed("fromYamlArray", &[Str], |it| as_list(read_yaml(it)?, true)),
    fixed("toJson", &[Any], |it| {
        or_empty(json::write(it.any(0), COMPACT))
    }),
    fixed("mustToJson", &[Any], |it| {
        Ok(json::write(it.any(0), COMPACT)?.into())
    }),
    fixed("toPrettyJson", &[Any], |it| {
        or_empty(json::write(it.any(0), PRETTY))
    }),
    fixed("mustToPrettyJson", &[Any], |it| {
        Ok(json::write(it.any(0), PRETTY)?.into())
    }),
    fixed("toRawJson mustToRawJson", &[Any], |it| {
        Ok(json::write(it.any(0), RAW)?.into())
    }),
    fixed("fromJson", &[Str], |it| as_map(read_json(it)?, false)),
    fixed("fromJsonArray", &[Str], |it| as_list(read_json(it)?, false)),
    fixed("mustFromJson", &[Str], |it| {
        read_json(it)?.map_err(|_| invalid("the text is not JSON"))
    }),
    fixed("toToml", &[Any], |it| match it.any(0) {
        Value::Nil => Err(Value::Nil.is_not("a map")),
        value => Ok(unless_limit(toml::write(value))?
            .unwrap_or_else(|problem| problem)
            .into()),
    }),
    fixed(
        "mustToToml",
        &[Any],
        |it| Ok(toml::write(it.any(0))?.into()),
    ),
    fixed("fromToml", &[Str], |it| {
        as_map(unless_limit(toml::read(&it.str(0)))?, false)
    }),
    fixed("b64enc", &[Str], |it| {
        Ok(BASE64_STANDARD.encode(it.text(0)).into())
    }),
    fixed("b64dec", &[Str], |it| {
        Ok(decode_base64(it.text(0))
            .unwrap_or_else(|at| format!("illegal base64 data at input byte {at}").into())
            .into())
    }),
    fixed("b32enc", &[Str], |it| {
        Ok(data_encoding::BASE32.encode(it.text(0)).into())
    }),
    fixed("b32dec", &[Str], |it| {
        let decoded = data_encoding::BASE32.decode(&without_breaks(it.text(0)));
        Ok(decoded
            .unwrap_or_else(|it| {
                format!("illegal base32 data at input byte {}", it.position).into()
            })
            .into())
    }),
    variadic("urlquery", &[Any], |it| {
        Ok(url::escape_query(&escapable(it)?).into())
    }),
    variadic("html", &[Any], |it| {
        escape(it, |out, c| match "\0\"'&<>".find(c) {
            Some(index) => {
                out.write_str(["\u{fffd}", "&#34;", "&#39;", "&amp;", "&lt;", "&gt;"][index])
            }
            None => out.write_char(c),
        })
    }),
    variadic("js", &[Any], |it| {
        escape(it, |out, c| match c {
            '\\' | '\'' | '"' => write!(out, "\\{c}"),
            _ if !"<>&=".contains(c) && (strings::is_printable(c) || c == '\x7f') => {
                out.write_char(c)
            }
            _ => write!(out, "\\u{:04X}", u32::from(c)),
        })
    }),
    fixed("urlParse", &[Str], url_parse),
    fixed("urlJoin", &[Dict], url_join),
];

/// A failure as the text that the template gets, unless it must end the run.
type Attempt<T> = std::result::Result<T, String>;

fn unless_limit<T>(result: Result<T>) -> Result<Attempt<T>> {
    match result {
        Err(fault) if matches!(*fault, Cause::Limit(_)) => Err(fault),
        other => Ok(other.map_err(|fault| fault.to_string())),
    }
}

pub(super) fn or_empty(result: Result<impl Into<Value>>) -> Result<Value> {
    Ok(unless_limit(result)?.map_or_else(|_| "".into(), Into::into))
}

fn read_yaml(call: Call<'_>) -> Result<Attempt<Value>> {
    meter::spend(call.text(0).len() / 16)?;
    let read = match str::from_utf8(call.text(0)) {
        Ok(text) => yaml::read_yaml(text, yaml::ReadOptions::default()),
        Err(_) => {
            return Ok(Err(
                "error converting YAML to JSON: yaml: invalid UTF-8".to_owned()
            ));
        }
    };
    match read {
        Err(error) if let Some(limit) = yaml::limit_behind(&error) => Err(limit.into()),
        _ => Ok(read.map_err(|error| {
            format!(
                "error converting YAML to JSON: yaml: {}",
                error.to_string().replace("invalid YAML: ", "")
            )
        })),
    }
}

fn read_json(call: Call<'_>) -> Result<Attempt<Value>> {
    match json::read(call.text(0)) {
        Err(JsonError::Limit(limit)) => Err(limit.into()),
        read => Ok(read.map_err(|error| error.to_string())),
    }
}

fn misfit(found: &Value, wanted: &Value, is_yaml: bool) -> String {
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.kind_name(),
    };
    let prefix = if is_yaml {
        "error unmarshaling JSON: while decoding JSON: "
    } else {
        ""
    };
    format!(
        "{prefix}json: cannot unmarshal {found} into Go value of type {}",
        wanted.type_name()
    )
}

/// A failure is a map with the key `Error`.
fn as_map(read: Attempt<Value>, is_yaml: bool) -> Result<Value> {
    let problem = match read {
        Ok(map @ Value::Map(_)) => return Ok(map),
        Ok(Value::Nil) if is_yaml => return Ok(Map::default().into()),
        Ok(Value::Nil) => return Ok(Map::nil(MapKind::Any).into()),
        Ok(other) => misfit(&other, &Map::default().into(), is_yaml),
        Err(problem) => problem,
    };
    Ok(Map::from_iter([("Error", problem.into())]).into())
}

/// A failure is a list of its message.
fn as_list(read: Attempt<Value>, is_yaml: bool) -> Result<Value> {
    let problem = match read {
        Ok(list @ Value::List(_)) => return Ok(list),
        Ok(Value::Nil) if is_yaml => return Ok(Value::list([])),
        Ok(Value::Nil) => return Ok(List::nil(ListKind::Any).into()),
        Ok(other) => misfit(&other, &Value::list([]), is_yaml),
        Err(problem) => problem,
    };
    Ok(Value::list([problem.into()]))
}

fn without_breaks(text: &[u8]) -> Vec<u8> {
    text.iter()
        .copied()
        .filter(|byte| !matches!(byte, b'\r' | b'\n'))
        .collect()
}

/// The error is the offset that Go would name.
pub(super) fn decode_base64(text: &[u8]) -> std::result::Result<Vec<u8>, usize> {
    let text = without_breaks(text);
    LENIENT_BASE64.decode(&text).map_err(|_: DecodeError| {
        let stop = text
            .iter()
            .position(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
        match stop.map(|stop| (stop, stop % 4, &text[stop..])) {
            None => text.len() - text.len() % 4,
            Some((stop, 2, [b'=', b'=', ..])) => stop + 2,
            Some((stop, 2, [b'=']) | (stop, 3, [b'=', ..])) => stop + 1,
            Some((stop, ..)) => stop,
        }
    })
}

/// The arguments of Go's escapers, as one text.
fn escapable(call: Call<'_>) -> Result<Vec<u8>> {
    let shown = |value: &Value| {
        if value.is_nil() {
            "<no value>".into()
        } else {
            value.clone()
        }
    };
    let text = fmt::print(&call.values.iter().map(shown).collect::<Vec<_>>(), false)?;
    meter::spend(text.len() / 4)?;
    meter::room_for(text.len().saturating_mul(12))?;
    Ok(text)
}

fn escape(call: Call<'_>, write: fn(&mut String, char) -> std::fmt::Result) -> Result<Value> {
    let mut out = String::new();
    // Writing to a String cannot fail.
    let _ = strings::chars(&escapable(call)?).try_for_each(|c| write(&mut out, c));
    Ok(out.into())
}

fn url_parse(call: Call<'_>) -> Result<Value> {
    meter::spend(call.text(0).len())?;
    let url = Url::parse(&call.str(0)).ok_or_else(|| invalid("the text is not a URL"))?;
    let parts = [
        ("hostname", url.hostname().into()),
        ("scheme", url.scheme.into()),
        ("host", url.host.into()),
        ("path", url.path.into()),
        ("query", url.query.into()),
        ("opaque", url.opaque.into()),
        ("fragment", url.fragment.into()),
        ("userinfo", url.userinfo.into()),
    ];
    Ok(Map::from_iter(parts).into())
}

fn url_join(call: Call<'_>) -> Result<Value> {
    let part = |name: &str| match call.map(0).get(name) {
        None => Ok(String::new()),
        Some(Value::Text(text)) => {
            Ok(meter::spend(text.len()).map(|()| text.to_str().into_owned())?)
        }
        Some(other) => Err(other.is_not("a string for each part of a URL")),
    };
    let url = Url {
        scheme: part("scheme")?,
        opaque: part("opaque")?,
        userinfo: url::userinfo(&part("userinfo")?)
            .ok_or_else(|| invalid("the userinfo is malformed"))?,
        host: part("host")?.into(),
        path: part("path")?.into(),
        query: part("query")?,
        fragment: part("fragment")?.into(),
    };
    Ok(url.join().into())
}
