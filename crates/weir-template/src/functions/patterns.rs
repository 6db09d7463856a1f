//! Regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};

use super::Param::{Int, Str};
use super::{Call, Function, fixed};
use crate::error::{Result, invalid};
use crate::go::regex::{regex_size, translate_regex};
use crate::meter;
use crate::value::{List, ListKind, Text, Value};

const MOST_CACHED: usize = 32;
const LONGEST_PATTERN: usize = 64 * 1024;
/// Of a compiled pattern that is cached beside others. A class such as `\pL` takes 50 KiB.
const SMALL_BYTES: usize = 1 << 20;
/// Of one that takes the place of all others.
const LARGE_BYTES: usize = 16 << 20;
/// A search notes each group for each part of the pattern, so past this many the limits shrink.
const FREE_GROUPS: usize = 4;

pub(super) const TABLE: &[Function] = &[
    fixed("regexMatch", &[Str, Str], |it| {
        Ok(try_compile(it)?
            .is_some_and(|regex| regex.is_match(&it.str(1)))
            .into())
    }),
    fixed("mustRegexMatch", &[Str, Str], |it| {
        Ok(compile(it)?.is_match(&it.str(1)).into())
    }),
    fixed("regexFind mustRegexFind", &[Str, Str], |it| {
        Ok(compile(it)?
            .find(&it.str(1))
            .map_or("", |it| it.as_str())
            .into())
    }),
    fixed("regexFindAll mustRegexFindAll", &[Str, Str, Int], |it| {
        let mut found = Vec::new();
        for one in compile(it)?.find_iter(&it.str(1)).take(it.int(2) as usize) {
            count_match(size_of_val(&*found))?;
            found.push(Text::from(one.as_str()));
        }
        Ok(if found.is_empty() {
            List::nil(ListKind::Strings).into()
        } else {
            Value::strings(found)
        })
    }),
    fixed(
        "regexReplaceAll mustRegexReplaceAll",
        &[Str, Str, Str],
        |it| replace(it, true),
    ),
    fixed(
        "regexReplaceAllLiteral mustRegexReplaceAllLiteral",
        &[Str, Str, Str],
        |it| replace(it, false),
    ),
    fixed("regexSplit mustRegexSplit", &[Str, Str, Int], split),
    fixed("regexQuoteMeta", &[Str], |it| {
        let escaped = |byte: &u8| {
            b"\\.+*?()|[]{}^$"
                .contains(byte)
                .then_some(b'\\')
                .into_iter()
                .chain([*byte])
        };
        Ok(it
            .text(0)
            .iter()
            .flat_map(escaped)
            .collect::<Vec<_>>()
            .into())
    }),
];

/// Compiled patterns, by their text in Rust's syntax.
#[derive(Default)]
pub(super) struct Cache(RefCell<HashMap<String, Option<Rc<Regex>>>>);

impl Cache {
    pub(super) fn get(&self, pattern: String) -> Result<Option<Rc<Regex>>> {
        let mut cache = self.0.borrow_mut();
        if let Some(known) = cache.get(&pattern) {
            return Ok(known.clone());
        } else if pattern.len() > LONGEST_PATTERN {
            return Err(invalid("the pattern is longer than the limit of 64 KiB"));
        } else if cache.len() == MOST_CACHED {
            cache.clear();
        }
        meter::spend(1000 + 20 * pattern.len())?;
        meter::lap()?;
        let groups = pattern.matches('(').count() - pattern.matches("(?:").count();
        let build = |most: usize| {
            RegexBuilder::new(&pattern)
                .size_limit(most * FREE_GROUPS / groups.max(FREE_GROUPS))
                .dfa_size_limit(SMALL_BYTES / 2)
                .build()
        };
        let mut built = build(SMALL_BYTES);
        if let Err(regex::Error::CompiledTooBig(_)) = built {
            meter::spend(LARGE_BYTES / 128)?;
            cache.clear();
            built = build(LARGE_BYTES);
        }
        let regex = match built {
            Err(regex::Error::CompiledTooBig(_)) => {
                return Err(invalid("the pattern is too large once it is compiled"));
            }
            built => built.ok().map(Rc::new),
        };
        Ok(cache.entry(pattern).or_insert(regex).clone())
    }
}

fn try_compile(call: Call<'_>) -> Result<Option<Rc<Regex>>> {
    // At worst, a search tries each part of the pattern at each byte.
    let pattern = call.str(0);
    meter::spend(
        pattern.len() / 4 + regex_size(&pattern).saturating_mul(call.text(1).len()) / 256,
    )?;
    translate_regex(&pattern).map_or(Ok(None), |pattern| call.context.regexes.get(pattern))
}

fn compile(call: Call<'_>) -> Result<Rc<Regex>> {
    try_compile(call)?.ok_or_else(|| invalid("the pattern is not a regular expression"))
}

/// The search for each match may read to the end of the text, so this asks the clock too.
fn count_match(written: usize) -> Result<()> {
    meter::visit(0, written)?;
    Ok(meter::lap()?)
}

fn replace(call: Call<'_>, expands: bool) -> Result<Value> {
    let (regex, text, replacement) = (compile(call)?, call.str(1), call.str(2));
    let (mut out, mut copied) = (String::new(), 0);
    for groups in regex.captures_iter(&text) {
        count_match(out.len() + replacement.len())?;
        let whole = groups.get_match();
        out.push_str(&text[std::mem::replace(&mut copied, whole.end())..whole.start()]);
        if expands {
            expand(&mut out, &replacement, &groups)?
        } else {
            out.push_str(&replacement)
        }
    }
    Ok((out + &text[copied..]).into())
}

/// `$1x` names the group `1x`, and a group that does not exist is empty.
fn expand(out: &mut String, mut template: &str, groups: &Captures<'_>) -> Result<()> {
    while let Some((before, after)) = template.split_once('$') {
        meter::visit(0, out.len())?;
        out.push_str(before);
        let inner = after.strip_prefix('{').unwrap_or(after);
        let (name, rest) = inner.split_at(
            inner
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(inner.len()),
        );
        let rest = if after.starts_with('{') {
            rest.strip_prefix('}')
        } else {
            Some(rest)
        };
        let Some(rest) = rest.filter(|_| !name.is_empty()) else {
            out.push('$');
            template = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let group = match name.parse() {
            Ok(number) if name == "0" || !name.starts_with('0') => groups.get(number),
            _ => groups.name(&format!("_{name}")),
        };
        out.push_str(group.map_or("", |group| group.as_str()));
        template = rest;
    }
    out.push_str(template);
    Ok(())
}

/// An empty match at either end makes no empty part.
fn split(call: Call<'_>) -> Result<Value> {
    let (regex, text, most) = (compile(call)?, call.str(1), call.int(2) as usize);
    if most == 0 {
        return Ok(List::nil(ListKind::Strings).into());
    } else if text.is_empty() && !call.text(0).is_empty() {
        return Ok(Value::strings([""]));
    }
    let (mut parts, mut start, mut last_match) = (Vec::new(), 0, 0);
    for found in regex.find_iter(&text).take(most) {
        count_match(2 * size_of_val(&*parts))?;
        if parts.len() == most - 1 {
            break;
        } else if found.end() > 0 {
            parts.push(&text[start..found.start()]);
        }
        (start, last_match) = (found.end(), found.start());
    }
    parts.extend((last_match != text.len()).then(|| &text[start..]));
    Ok(Value::strings(parts))
}
