//! A HelmRelease's `valuesFrom` and `values`, merged as helm-controller merges them.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};
use weir_api::{HelmReleaseSpec, ValuesKind, ValuesReference};
use weir_chart::{SetError, SetKind, Values};

/// The `data` of a ConfigMap, or of a Secret once decoded.
pub type ConfigData = BTreeMap<String, Vec<u8>>;

/// The values of a release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Composed {
    /// All of them, without the chart's defaults.
    pub values: Values,
    /// Those that Secrets gave, to be masked in messages.
    pub secret_values: Values,
}

/// Why an entry of `valuesFrom` cannot be used. It quotes nothing of a Secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "could not resolve {}{:?} chart values reference '{namespace}/{}' with key '{}': {cause}",
    if .reference.optional { "optional " } else { "" },
    .reference.kind,
    .reference.name,
    .reference.key()
)]
pub struct ValuesError {
    /// The entry.
    pub reference: Box<ValuesReference>,
    /// The namespace of its object.
    pub namespace: String,
    /// What is wrong.
    pub cause: ValuesCause,
}

/// The cause of a [`ValuesError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValuesCause {
    /// There is no such object. It is worded as the server would.
    #[error("{resource} {name:?} not found")]
    NotFound {
        /// `secrets` or `configmaps`.
        resource: &'static str,
        /// The name.
        name: String,
    },
    /// The object lacks the key.
    #[error("key not found")]
    KeyNotFound,
    /// The entry is not a values file, or not a value for its `targetPath`.
    #[error("{0}")]
    Invalid(String),
}

/// Merges each of `valuesFrom` in order, and then `values`. `read` gives the data of an object in
/// `namespace`, or `None` if there is no such object.
pub fn compose(
    spec: &HelmReleaseSpec,
    namespace: &str,
    mut read: impl FnMut(&ValuesReference) -> Option<ConfigData>,
) -> Result<Composed, ValuesError> {
    // helm-controller passes over inline values that are no mapping.
    let inline = spec.values.as_ref().and_then(Json::as_object);
    let mut inline = Values::from_json(inline.cloned().unwrap_or_default());
    let mut composed = Composed::default();
    for reference in &spec.values_from {
        let outcome = match read(reference).map(|mut data| data.remove(reference.key())) {
            None | Some(None) if reference.optional => Ok(()),
            None => Err(ValuesCause::NotFound {
                resource: match reference.kind {
                    ValuesKind::Secret => "secrets",
                    ValuesKind::ConfigMap => "configmaps",
                },
                name: reference.name.clone(),
            }),
            Some(None) => Err(ValuesCause::KeyNotFound),
            Some(Some(content)) => {
                (composed.add(reference, &content, &mut inline)).map_err(ValuesCause::Invalid)
            }
        };
        outcome.map_err(|cause| ValuesError {
            reference: Box::new(reference.clone()),
            namespace: namespace.to_owned(),
            cause,
        })?;
    }
    composed.values.merge(inline);
    Ok(composed)
}

impl Composed {
    fn add(
        &mut self,
        reference: &ValuesReference,
        content: &[u8],
        inline: &mut Values,
    ) -> Result<(), String> {
        let is_secret = reference.kind == ValuesKind::Secret;
        let Some(path) = reference
            .target_path
            .as_deref()
            .filter(|path| !path.is_empty())
        else {
            let file = Values::parse_first(content).map_err(|error| match error {
                // The cause may name a key, and any text before a colon is one.
                weir_chart::ValuesError::Yaml(error) if is_secret => {
                    format!("line {}: invalid YAML", error.at.line)
                }
                error => error.to_string(),
            })?;
            if is_secret {
                self.secret_values.merge(file.clone());
            }
            self.values.merge(file);
            return Ok(());
        };
        let assignment = Assignment::new(path, content, reference.literal);
        let earlier = self.values.clone();
        self.values.merge(inline.clone());
        assignment.apply(&mut self.values).map_err(|error| match error {
            SetError::NoValue(_) | SetError::Conflict(_) if is_secret => format!(
                "the value cannot be set at {path}: a comma in it starts another assignment unless `literal` is true, and the path must lead through mappings and lists"
            ),
            error => error.to_string(),
        })?;
        let (earlier, now) = (earlier.as_json(), self.values.as_json());
        assignment.reach_inline(inline.as_json_mut(), earlier, now, &mut Vec::new());
        if is_secret && assignment.apply(&mut self.secret_values).is_err() {
            // An earlier Secret had another type there, which a ConfigMap has since replaced.
            let mut alone = Values::default();
            assignment.apply(&mut alone).ok();
            self.secret_values.merge(alone);
        }
        Ok(())
    }
}

/// What a `targetPath` and its content come to as a flag of Helm.
struct Assignment {
    text: String,
    kind: SetKind<'static>,
}

impl Assignment {
    fn new(path: &str, content: &[u8], is_literal: bool) -> Self {
        const QUOTES: [char; 2] = ['\'', '"'];
        // Go replaces each byte that is not UTF-8.
        let content: String = (content.utf8_chunks())
            .flat_map(|chunk| {
                let replaced = chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER);
                chunk.valid().chars().chain(replaced)
            })
            .collect();
        let is_within = |quote: &char| content.starts_with(*quote) && content.ends_with(*quote);
        let (value, kind) = if is_literal {
            let escaped = content
                .replace('\\', r"\\")
                .replace(',', r"\,")
                .replace('{', r"\{");
            (escaped, SetKind::Text)
        } else if QUOTES.iter().any(is_within) {
            (content.trim_matches(QUOTES).to_owned(), SetKind::Text)
        } else {
            (content, SetKind::Typed)
        };
        Self {
            text: format!("{path}={value}"),
            kind,
        }
    }

    fn apply(&self, values: &mut Values) -> Result<(), SetError> {
        values.set(&self.text, self.kind)
    }

    /// helm-controller assigns to a merge that shares some containers with the inline values: each
    /// list, and each mapping that met no other. What it writes inside those changes the inline
    /// values too, and so outlasts their last merge. Releases depend on that.
    ///
    /// `earlier` is what the inline values were merged with, and `now` the result of the assignment.
    fn reach_inline(
        &self,
        inline: &mut Map<String, Json>,
        earlier: &Map<String, Json>,
        now: &Map<String, Json>,
        path: &mut Vec<String>,
    ) {
        for (key, own) in inline {
            let Some(now) = now.get(key).filter(|now| *now != own) else {
                continue;
            };
            path.push(key.clone());
            match (own, earlier.get(key), now) {
                (Json::Object(own), Some(Json::Object(earlier)), Json::Object(now)) => {
                    self.reach_inline(own, earlier, now, path);
                }
                (Json::Object(own), _, Json::Object(now)) => own.clone_from(now),
                // A list that grows is copied, so only the items that it had are shared.
                (Json::Array(own), _, Json::Array(now)) if !self.replaces_list(path, now.len()) => {
                    own.iter_mut()
                        .zip(now)
                        .for_each(|(own, now)| own.clone_from(now));
                }
                _ => {}
            }
            path.pop();
        }
    }

    /// Whether it gives the list at `path`, which it left with `len` items, a new value as a whole.
    /// Only that can make a longer list shorter.
    fn replaces_list(&self, path: &[String], len: usize) -> bool {
        let wrap = |inner, key: &String| Json::Object(Map::from_iter([(key.clone(), inner)]));
        let Json::Object(probe) = path.iter().rfold(vec![Json::Null; len + 1].into(), wrap) else {
            return false;
        };
        let mut probe = Values::from_json(probe);
        self.apply(&mut probe).ok();
        let probe = Json::Object(std::mem::take(probe.as_json_mut()));
        let list = path.iter().fold(&probe, |value, key| &value[key]);
        list.as_array().is_none_or(|items| items.len() <= len)
    }
}
