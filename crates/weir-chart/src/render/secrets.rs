//! Keeps secrets out of errors. Only a template's own words, and the text of a `tpl`, can hold one.

use std::cell::RefCell;
use std::time::SystemTime;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;
use weir_template::{Cause, Error, Host, Query};

use crate::values::Values;

const MASK: &str = "***";
/// A message is cut only after it is masked, so that no secret is cut in two.
const LONGEST_MESSAGE: usize = 16 * 1024;

/// A host that notes the content of each Secret that `lookup` finds.
pub(super) struct Watchful<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) seen: RefCell<Vec<String>>,
}

impl Host for Watchful<'_> {
    fn note_api(&self, name: &str, is_served: bool) {
        self.host.note_api(name, is_served);
    }

    fn lookup(&self, query: Query<'_>) -> Result<Option<Json>, String> {
        let found = self.host.lookup(query)?;
        if let Some(found) = found.as_ref().filter(|_| query.kind == "Secret") {
            let secrets = found["items"]
                .as_array()
                .map_or(std::slice::from_ref(found), |items| items);
            let encoded = secrets
                .iter()
                .filter_map(|it| it["data"].as_object())
                .flat_map(|data| data.values());
            let mut seen = self.seen.borrow_mut();
            for text in encoded.filter_map(Json::as_str) {
                let plain =
                    String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default())
                        .into_owned();
                for text in [text.to_owned(), plain] {
                    if let Err(place) = seen.binary_search(&text) {
                        seen.insert(place, text);
                    }
                }
            }
        }
        Ok(found)
    }

    fn now(&self) -> SystemTime {
        self.host.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), String> {
        self.host.fill_random(bytes)
    }
}

/// Each scalar that is not empty, with its path as a trace writes it, up to the first odd key.
fn leaves(value: &Json, path: &str, is_exact: bool, found: &mut Vec<(String, String)>) {
    let is_plain = |key: &str| {
        !key.is_empty()
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    match value {
        Json::Null => {}
        Json::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, value)| match is_exact && is_plain(key) {
                    true => leaves(value, &format!("{path}.{key}"), true, found),
                    false => leaves(value, path, false, found),
                })
        }
        Json::Array(items) => items
            .iter()
            .for_each(|item| leaves(item, path, false, found)),
        Json::String(text) if text.is_empty() => {}
        Json::String(text) => found.push((path.to_owned(), text.clone())),
        other => found.push((
            path.to_owned(),
            other.to_string().trim_end_matches(".0").to_owned(),
        )),
    }
}

fn overlap(a: &str, b: &str) -> bool {
    let holds = |outer: &str, inner: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    holds(a, b) || holds(b, a)
}

pub(super) fn mask(error: &mut Error, secret_values: &Values, mut texts: Vec<String>) {
    let mut given = Vec::new();
    leaves(
        &secret_values.as_json().clone().into(),
        ".Values",
        true,
        &mut given,
    );
    let reads_secret = error
        .values
        .iter()
        .any(|read| given.iter().any(|(path, _)| overlap(read, path)));
    texts.extend(given.into_iter().map(|(_, text)| text));
    if error.is_in_tpl && !texts.is_empty() {
        // The text may have been put together from parts of a secret.
        let expression = std::mem::replace(&mut error.expression, MASK.to_owned());
        if let Cause::Refused(message) | Cause::NoTemplate(message) = &mut error.cause
            && texts.iter().any(|text| text.contains(&expression))
        {
            MASK.clone_into(message);
        }
    }
    let forms = |text: &String| {
        let quoted = format!("{text:?}");
        let lines = text.lines().map(|line| line.trim().to_owned());
        lines
            .chain([
                text.clone(),
                BASE64_STANDARD.encode(text),
                quoted[1..quoted.len() - 1].to_owned(),
            ])
            .collect::<Vec<_>>()
    };
    let forms: Vec<_> = texts
        .iter()
        .flat_map(forms)
        .filter(|form| !form.is_empty())
        .collect();
    // In one pass, or a secret such as `*` would be found again in each mask.
    let masked = |text: &str| {
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(forms.iter().filter(|form| form.len() <= text.len()))
            .map_or_else(
                |_| MASK.to_owned(),
                |all| all.replace_all(text, &vec![MASK; all.patterns_len()]),
            )
    };
    if let Cause::Refused(message) | Cause::NoTemplate(message) = &mut error.cause {
        *message = match masked(message) {
            // The secret may be there in some other form.
            same if same == *message && reads_secret => {
                format!("{MASK} (a message that was made from a secret)")
            }
            masked => masked,
        };
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    }
    for name in error
        .chain
        .iter_mut()
        .filter_map(|it| it.name.as_mut())
        .filter(|name| texts.contains(name))
    {
        MASK.clone_into(name);
    }
}
