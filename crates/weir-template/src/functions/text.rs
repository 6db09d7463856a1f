//! Strings, and paths as strings.

use memchr::memmem;

use super::Param::{Any, Int, Str};
use super::{Call, Function, fixed, room_for_items, variadic};
use crate::error::{Result, invalid};
use crate::go::{fmt, path, strings};
use crate::meter;
use crate::value::{ListKind, Map, MapKind, Text, Value};

pub(super) const TABLE: &[Function] = &[
    variadic("print", &[Any], |it| {
        Ok(fmt::print(it.values, false)?.into())
    }),
    variadic("println", &[Any], |it| {
        Ok([&fmt::print(it.values, true)?[..], b"\n"].concat().into())
    }),
    variadic("printf", &[Str, Any], |it| {
        Ok(fmt::printf(it.text(0), it.from(1))?.into())
    }),
    fixed("toString", &[Any], |it| Ok(fmt::to_text(it.any(0))?.into())),
    fixed("toStrings", &[Any], |it| match it.any(0) {
        Value::List(list) if list.kind == ListKind::Strings => Ok(list.clone().into()),
        value => Ok(Value::strings(to_texts(value)?)),
    }),
    variadic("cat", &[Any], |it| each_given(it, fmt::write)),
    variadic("quote", &[Any], |it| {
        each_given(it, |out, value| {
            let text = fmt::to_text(value)?;
            meter::room_for(text.len().saturating_mul(5))?;
            strings::quote(out, &text, b'"', false);
            Ok(())
        })
    }),
    variadic("squote", &[Any], |it| {
        each_given(it, |out, value| {
            out.push(b'\'');
            fmt::write(out, value).map(|()| out.push(b'\''))
        })
    }),
    fixed("indent", &[Int, Str], |it| indent(it, b"")),
    fixed("nindent", &[Int, Str], |it| indent(it, b"\n")),
    fixed("trim", &[Str], |it| {
        Ok(it.text(0).part(strings::trim_space(it.text(0))).into())
    }),
    fixed("trimAll trimall", &[Str, Str], |it| {
        let cut = it.str(0);
        meter::spend(cut.len() / 64 * it.text(1).len())?;
        Ok(it
            .text(1)
            .part(strings::trim(it.text(1), |c| cut.contains(c)))
            .into())
    }),
    fixed("trimPrefix", &[Str, Str], |it| {
        Ok(it
            .text(1)
            .strip_prefix(&**it.text(0))
            .map_or_else(|| it.any(1).clone(), Value::from))
    }),
    fixed("trimSuffix", &[Str, Str], |it| {
        Ok(it
            .text(1)
            .strip_suffix(&**it.text(0))
            .map_or_else(|| it.any(1).clone(), Value::from))
    }),
    fixed("contains", &[Str, Str], |it| {
        Ok(memmem::find(it.text(1), it.text(0)).is_some().into())
    }),
    fixed("hasPrefix", &[Str, Str], |it| {
        Ok(it.text(1).starts_with(it.text(0)).into())
    }),
    fixed("hasSuffix", &[Str, Str], |it| {
        Ok(it.text(1).ends_with(it.text(0)).into())
    }),
    fixed("trunc", &[Int, Str], |it| {
        let (text, count) = (
            it.text(1),
            it.text(1).len().min(it.int(0).unsigned_abs() as usize),
        );
        Ok(text
            .part(if it.int(0) < 0 {
                &text[text.len() - count..]
            } else {
                &text[..count]
            })
            .into())
    }),
    fixed("substr", &[Int, Int, Str], |it| {
        let (text, end) = (it.text(2), it.int(1) as usize);
        let range = usize::try_from(it.int(0)).map_or(0..end, |start| start..end.min(text.len()));
        text.get(range)
            .map(Value::from)
            .ok_or_else(|| invalid("the bounds lie outside the string"))
    }),
    fixed("repeat", &[Int, Str], |it| {
        let count = usize::try_from(it.int(0)).map_err(|_| invalid("the count is negative"))?;
        meter::room_for(count.saturating_mul(it.text(1).len()).saturating_mul(2))?;
        Ok(it.text(1).repeat(count).into())
    }),
    fixed("replace", &[Str, Str, Str], |it| {
        let (old, text) = (it.text(0), it.text(2));
        let ends = old.is_empty().then_some(&b""[..]);
        join(
            ends.into_iter()
                .chain(strings::split(text, old, usize::MAX))
                .chain(ends),
            it.text(1),
        )
    }),
    fixed("plural", &[Str, Str, Int], |it| {
        Ok(it.any(usize::from(it.int(2) != 1)).clone())
    }),
    fixed("join", &[Str, Any], |it| {
        join(to_texts(it.any(1))?.iter().map(|text| &**text), it.text(0))
    }),
    fixed("splitList", &[Str, Str], |it| {
        room_for_items(2 * strings::split(it.text(1), it.text(0), usize::MAX).count())?;
        Ok(Value::strings(strings::split(
            it.text(1),
            it.text(0),
            usize::MAX,
        )))
    }),
    fixed("split", &[Str, Str], |it| {
        split(it.text(1), it.text(0), usize::MAX)
    }),
    fixed("splitn", &[Str, Int, Str], |it| {
        split(it.text(2), it.text(0), it.int(1) as usize)
    }),
    fixed("abbrev", &[Int, Str], |it| {
        Ok(abbreviate(it.text(1), 0, it.int(0)).into())
    }),
    fixed("abbrevboth", &[Int, Int, Str], |it| {
        match (it.int(0), it.int(1)) {
            (1.., ..7) => Ok(it.any(2).clone()),
            (offset, width) => Ok(abbreviate(it.text(2), offset.max(0) as usize, width).into()),
        }
    }),
    fixed("wrap", &[Int, Str], |it| {
        wrap(it.text(1), it.int(0), b"\n", false)
    }),
    fixed("wrapWith", &[Int, Str, Str], |it| {
        wrap(
            it.text(2),
            it.int(0),
            if it.text(1).is_empty() {
                b"\n"
            } else {
                it.text(1)
            },
            true,
        )
    }),
    fixed(
        "base osBase",
        &[Str],
        |it| Ok(path::base(&it.str(0)).into()),
    ),
    fixed("dir osDir", &[Str], |it| {
        room_for_items(it.text(0).len()).map(|()| path::dir(&it.str(0)).into())
    }),
    fixed("clean osClean", &[Str], |it| {
        room_for_items(it.text(0).len()).map(|()| path::clean(&it.str(0)).into())
    }),
    fixed("ext osExt", &[Str], |it| {
        Ok(path::extension(&it.str(0)).into())
    }),
    fixed("isAbs osIsAbs", &[Str], |it| {
        Ok(it.text(0).starts_with(b"/").into())
    }),
];

/// The items of a list as strings, less the nil ones. Any other value is a list of one.
pub(super) fn to_texts(value: &Value) -> Result<Vec<Text>> {
    let items = value.items();
    let items = items.as_deref().unwrap_or(std::slice::from_ref(value));
    meter::spend(items.len() / 4)?;
    items
        .iter()
        .filter(|item| !item.is_nil())
        .map(fmt::to_text)
        .collect()
}

/// Each argument that is not nil, with spaces between them.
fn each_given(call: Call<'_>, write: fn(&mut Vec<u8>, &Value) -> Result<()>) -> Result<Value> {
    let mut out = Vec::with_capacity(64);
    for value in call.values.iter().filter(|value| !value.is_nil()) {
        write(&mut out, value)?;
        out.push(b' ');
        meter::room_for(2 * out.len())?;
    }
    out.pop();
    Ok(out.into())
}

fn join<'a>(parts: impl Iterator<Item = &'a [u8]>, separator: &[u8]) -> Result<Value> {
    let mut out = Vec::with_capacity(64);
    for (index, part) in parts.enumerate() {
        meter::visit(0, out.len() + separator.len() + part.len())?;
        out.extend_from_slice(if index > 0 { separator } else { b"" });
        out.extend_from_slice(part);
    }
    Ok(out.into())
}

fn indent(call: Call<'_>, prefix: &[u8]) -> Result<Value> {
    let width = usize::try_from(call.int(0)).map_err(|_| invalid("the indent is negative"))?;
    let text = call.text(1);
    let lines = 1 + memchr::memchr_iter(b'\n', text).count();
    let length = lines
        .saturating_mul(width)
        .saturating_add(prefix.len() + text.len());
    meter::room_for(length.saturating_mul(2))?;
    let mut out = Vec::with_capacity(length);
    out.extend_from_slice(prefix);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text)
        .map(|at| at + 1)
        .chain([text.len()])
    {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[std::mem::replace(&mut start, end)..end]);
    }
    Ok(out.into())
}

/// A map from `_0`, `_1` and so on.
fn split(text: &[u8], separator: &[u8], most: usize) -> Result<Value> {
    let map = Map::default().as_kind(MapKind::Strings);
    for (index, part) in strings::split(text, separator, most).enumerate() {
        meter::visit(0, 0)?;
        map.insert(&*format!("_{index}"), part);
    }
    Ok(map.into())
}

/// At most `width` bytes that show the one at `offset`, with dots for what is left out.
fn abbreviate(text: &[u8], offset: usize, width: i64) -> Vec<u8> {
    let Some(kept) = usize::try_from(width)
        .ok()
        .filter(|width| (4..text.len()).contains(width))
        .map(|width| width - 3)
    else {
        return text.to_vec();
    };
    match offset.min(text.len() - kept) {
        ..=4 => [&text[..kept], b"..."].concat(),
        offset => [b"...", &abbreviate(&text[offset..], 0, kept as i64)[..]].concat(),
    }
}

fn wrap(text: &[u8], width: i64, line_break: &[u8], breaks_words: bool) -> Result<Value> {
    let (width, mut rest) = (width.max(1) as usize, Some(text));
    let lines = std::iter::from_fn(|| {
        let mut text = rest.take()?;
        while text.len() > width && text[0] == b' ' {
            text = &text[1..];
        }
        let Some(window) = text.get(..=width) else {
            return Some(text);
        };
        let (end, gap) = match memchr::memrchr(b' ', window) {
            Some(space) => (space, 1),
            None if breaks_words => (width, 0),
            None => (memchr::memchr(b' ', text).unwrap_or(text.len()), 1),
        };
        rest = text.get(end + gap..);
        Some(&text[..end])
    });
    join(lines, line_break)
}
