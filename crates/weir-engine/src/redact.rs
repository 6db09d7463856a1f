//! Keeps secret values out of messages. The API server quotes what it refuses, so the values
//! cannot be kept from reaching an error; they are taken out of it.

use std::collections::{BTreeSet, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use weir_yaml::Node;

pub(crate) const MASK: &str = "***";
/// kubectl keeps a whole copy of the object in this annotation.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// A shorter value, such as `1`, is part of too much other text.
const SHORTEST_WORD: usize = 4;
/// A shorter value, such as `valid`, is part of too many other words.
const SHORTEST_FRAGMENT: usize = 8;

/// Values that must not be shown.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Also in the forms that a message may give it.
    pub(crate) fn add(&mut self, value: &str) {
        let quoted = Value::from(value).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let escaped_by_go = ['&', '<', '>', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(escaped.to_owned(), |text, special| {
                text.replace(special, &format!("\\u{:04x}", u32::from(special)))
            });
        let forms = [
            value,
            value.trim(),
            escaped,
            &escaped_by_go,
            &value.replace('\n', ""),
            &BASE64_STANDARD.encode(value),
        ];
        self.0.extend(
            forms
                .into_iter()
                .filter(|form| !form.is_empty())
                .map(str::to_owned),
        );
    }

    /// Adds every value at any depth of `node`.
    pub(crate) fn add_all(&mut self, node: &Node) {
        values(node).into_iter().for_each(|value| self.add(value));
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(String::len).sum()
    }

    pub(crate) fn extend(&mut self, more: &Self) {
        self.0.extend(more.0.iter().cloned());
    }

    pub(crate) fn mask(&self, message: &str) -> String {
        // Marked first and replaced after, because two values may overlap.
        let mut hidden = vec![false; message.len()];
        for value in &self.0 {
            for (start, _) in message.match_indices(value.as_str()) {
                let (before, after) = (&message[..start], &message[start + value.len()..]);
                let is_quoted = (before.ends_with('"') && after.starts_with('"'))
                    || (before.ends_with("value: ") && after.starts_with(':'));
                let is_word = !before.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric);
                if is_quoted
                    || (is_word && value.len() >= SHORTEST_WORD)
                    || value.len() >= SHORTEST_FRAGMENT
                {
                    hidden[start..start + value.len()].fill(true);
                }
            }
        }
        let mut masked = String::with_capacity(message.len());
        for (index, character) in message.char_indices() {
            match (hidden[index], index > 0 && hidden[index - 1]) {
                (false, _) => masked.push(character),
                (true, false) => masked.push_str(MASK),
                (true, true) => {}
            }
        }
        masked
    }

    /// Masks the keys and values at any depth of an object.
    pub(crate) fn mask_values(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.mask_values(&mut field);
                    fields.insert(self.mask(&key), field);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_values(item)),
            scalar => {
                let text = text_of(scalar);
                // Between quotes, a value is masked however short it is.
                let masked = self.mask(&format!("\"{text}\""));
                let masked = masked.get(1..masked.len() - 1).unwrap_or_default();
                if masked != text {
                    *scalar = masked.into();
                }
            }
        }
    }

    /// Whether [`mask_values`](Self::mask_values) would hide anything.
    pub(crate) fn are_in(&self, value: &Value) -> bool {
        let mut masked = value.clone();
        self.mask_values(&mut masked);
        masked != *value
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, value: &str) -> bool {
        self.0.contains(value)
    }

    /// Those that are part of `text`, and too long to be so by chance.
    pub(crate) fn found_in(&self, text: &str) -> Self {
        let is_found = |value: &&String| value.len() >= SHORTEST_WORD && text.contains(*value);
        Self(self.0.iter().filter(is_found).cloned().collect())
    }
}

/// Whether it is what [`mask_secret_values`] leaves of a value.
pub(crate) fn is_mask(value: &Value) -> bool {
    let rest = value.as_str().and_then(|text| text.strip_prefix(MASK));
    matches!(rest, Some("" | " (before)" | " (after)"))
}

pub(crate) fn text_of(scalar: &Value) -> String {
    scalar
        .as_str()
        .map_or_else(|| scalar.to_string(), str::to_owned)
}

/// The texts of all scalars but keys.
pub(crate) fn values(root: &Node) -> HashSet<&str> {
    let (mut found, mut unvisited) = (HashSet::new(), vec![root]);
    while let Some(node) = unvisited.pop() {
        found.insert(node.text().as_str());
        unvisited.extend(
            node.items()
                .iter()
                .chain(node.entries().iter().map(|entry| &entry.value)),
        );
    }
    found
}

/// Hides a Secret's values, all ciphertext and each text that `is_copy` of a secret in two states of
/// an object, but not which of them differ.
pub fn mask_secret_values(
    mut before: Option<&mut Value>,
    after: &mut Value,
    is_copy: &dyn Fn(&str) -> bool,
) {
    let copy = format!("/metadata/annotations/{}", LAST_APPLIED.replace('/', "~1"));
    let is_secret = after["kind"] == "Secret";
    let sections = ["/data", "/stringData"].into_iter().filter(|_| is_secret);
    for pointer in sections.chain([copy.as_str()]) {
        hide(
            before
                .as_mut()
                .and_then(|before| before.pointer_mut(pointer)),
            after.pointer_mut(pointer),
            &|_| true,
        );
    }
    hide(before, Some(after), &|value| {
        let text = text_of(value);
        text.starts_with("ENC[") || is_copy(&text)
    });
}

fn hide(
    mut before: Option<&mut Value>,
    mut after: Option<&mut Value>,
    is_hidden: &dyn Fn(&Value) -> bool,
) {
    let differs = before.is_some() && after.is_some() && before != after;
    let sides = || before.iter().chain(&after);
    let mut keys: Vec<String> = sides()
        .filter_map(|side| side.as_object())
        .flat_map(|map| map.keys().cloned())
        .collect();
    let length = sides()
        .filter_map(|side| Some(side.as_array()?.len()))
        .max()
        .unwrap_or_default();
    keys.sort();
    keys.dedup();
    for key in &keys {
        hide(
            before.as_mut().and_then(|side| side.get_mut(key)),
            after.as_mut().and_then(|side| side.get_mut(key)),
            is_hidden,
        );
    }
    for index in 0..length {
        hide(
            before.as_mut().and_then(|side| side.get_mut(index)),
            after.as_mut().and_then(|side| side.get_mut(index)),
            is_hidden,
        );
    }
    for (side, when) in [(before, "before"), (after, "after")] {
        if let Some(value) =
            side.filter(|value| !value.is_object() && !value.is_array() && is_hidden(value))
        {
            *value = if differs {
                format!("{MASK} ({when})").into()
            } else {
                MASK.into()
            };
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_masked_however_they_are_quoted() {
        let mut secrets = super::Secrets::default();
        for value in [
            "pass\"word\n",
            "abcdefgh",
            "efghijkl",
            "7",
            "é",
            "a&b<c>",
            "valid",
        ] {
            secrets.add(value);
        }
        for (message, masked) in [
            (
                r#"Invalid value: "pass\"word\n": no"#,
                r#"Invalid value: "***": no"#,
            ),
            ("xabcdefghijklx YWJjZGVmZ2g=", "x***x ***"),
            (
                r#"Invalid: {"Value":"a\u0026b\u003cc\u003e"} x-valid"#,
                r#"Invalid: {"Value":"***"} x-***"#,
            ),
            (
                "a.yaml:7 Invalid value: 7: \"é\" é",
                "a.yaml:7 Invalid value: ***: \"***\" é",
            ),
        ] {
            assert_eq!(secrets.mask(message), masked);
        }
    }
}
