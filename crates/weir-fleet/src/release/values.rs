//! A release's values as far as the repository has them, and the line that sets each.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use weir_api::{HelmRelease, ValuesKind, ValuesReference};
use weir_build::Place;
use weir_chart::Values;
use weir_engine::release::values::{Composed, ConfigData, ValuesError, compose};
use weir_yaml::{Location, Node, Style};

use crate::built::Declared;
use crate::catalog::Catalog;
use crate::key::Key;
use crate::origins::{ValuePath, ValuePlaces, steps};
use crate::values::CIPHERTEXT;

/// A shorter secret is part of too much other text.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Given {
    pub(super) composed: Result<Composed, ValuesError>,
    pub(super) places: ValuePlaces,
    /// Why some are not known.
    pub(super) gap: Option<String>,
    /// The ciphertext that stands for some.
    pub(super) hidden: Vec<String>,
}

impl Given {
    pub(super) fn gather(
        key: &Key,
        resource: &HelmRelease,
        declaration: &Declared,
        catalog: &Catalog,
    ) -> Self {
        let (mut places, mut gap, mut hidden) = (ValuePlaces::default(), None, Vec::new());
        let read = |reference: &ValuesReference| {
            let holders = match reference.kind {
                ValuesKind::Secret => &catalog.secrets,
                ValuesKind::ConfigMap => &catalog.config_maps,
            };
            let (name, entry) = (
                format!("{:?}/{}", reference.kind, reference.name),
                reference.key(),
            );
            let holder = holders.get(&key.beside(None, &reference.name));
            let content = match holder.map(|holder| (holder, content(holder, reference))) {
                // One with no data at all is filled by something in the cluster.
                Some((holder, None)) if has_data(holder) => return Some(ConfigData::new()),
                Some((holder, Some((node, text)))) if !text.contains(CIPHERTEXT) => {
                    places.add_entry(holder, node, &text, reference);
                    text
                }
                unknown => {
                    let why = if matches!(unknown, Some((_, Some(_)))) {
                        "is encrypted"
                    } else {
                        "is not in this repository"
                    };
                    gap.get_or_insert(format!("{name} {why}"));
                    hidden.extend(unknown.and_then(|(_, found)| Some(found?.1)));
                    reference
                        .target_path
                        .as_ref()
                        .map_or(String::new(), |_| "(unknown)".to_owned())
                }
            };
            Some([(entry.to_owned(), content.into_bytes())].into())
        };
        let mut composed = compose(&resource.spec, &key.namespace, read);
        if let Some(inline) = declaration.node().lookup(&["spec", "values"]) {
            places.add(
                inline,
                &mut Vec::new(),
                &|at| declaration.place_of(at),
                true,
            );
        }
        if let Ok(Composed {
            values,
            secret_values,
        }) = &mut composed
        {
            let is_copy = |text: &str| {
                let known = places.secrets.iter().map(String::as_str);
                known
                    .chain(declaration.built().secrets())
                    .any(|it| text.contains(it))
                    || declaration.built().has_copied_secret(text)
            };
            secret_values.merge(Values::from_json(copies(values.as_json(), &is_copy)));
            places.add_secrets(&secret_values.as_json().clone().into());
            let all = Value::from(values.as_json().clone()).to_string();
            let variables = &declaration.built().variables;
            let mut names = all
                .split("${")
                .skip(1)
                .filter_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_').next());
            if all.contains(CIPHERTEXT)
                || names
                    .any(|it| variables.defined.contains_key(it) || !variables.absent.is_empty())
            {
                gap.get_or_insert("a value is encrypted, or has a variable".to_owned());
            }
        }
        Self {
            composed,
            places,
            gap,
            hidden,
        }
    }
}

fn has_data(holder: &Declared) -> bool {
    let mut sections = ["data", "stringData"]
        .into_iter()
        .filter_map(|it| holder.node().get(it));
    sections.any(|it| !it.entries().is_empty())
}

/// The values that hold a copy of a secret. A list is one value.
fn copies(values: &Map<String, Value>, is_copy: &dyn Fn(&str) -> bool) -> Map<String, Value> {
    fn holds(value: &Value, is_copy: &dyn Fn(&str) -> bool) -> bool {
        match value {
            Value::Object(fields) => fields.values().any(|it| holds(it, is_copy)),
            Value::Array(items) => items.iter().any(|it| holds(it, is_copy)),
            Value::String(text) => is_copy(text),
            other => other.is_number() && is_copy(&other.to_string()),
        }
    }
    let kept = values
        .iter()
        .filter(|(_, it)| holds(it, is_copy))
        .map(|(key, value)| match value {
            Value::Object(fields) => (key.clone(), copies(fields, is_copy).into()),
            _ => (key.clone(), value.clone()),
        });
    kept.collect()
}

/// The entry that `reference` names, and its text.
fn content<'d>(holder: &'d Declared, reference: &ValuesReference) -> Option<(&'d Node, String)> {
    let entry = |section| holder.node().lookup(&[section, reference.key()]);
    let plain = |node: &'d Node| (node, node.text().to_string());
    let decoded =
        |node: &'d Node| match BASE64_STANDARD.decode(node.text().replace(['\r', '\n'], "")) {
            Ok(bytes) => (node, String::from_utf8_lossy(&bytes).into_owned()),
            Err(_) => plain(node),
        };
    match reference.kind {
        ValuesKind::Secret => entry("stringData")
            .map(plain)
            .or_else(|| entry("data").map(decoded)),
        ValuesKind::ConfigMap => entry("data").map(plain),
    }
}

impl ValuePlaces {
    pub(super) fn add_derived(&mut self, scalars: HashSet<String>) {
        let long = scalars.iter().filter(|it| it.len() >= 2 * SHORTEST_SECRET);
        self.secrets.extend(long.cloned());
        self.derived = scalars;
    }

    fn add_entry(
        &mut self,
        holder: &Declared,
        entry: &Node,
        text: &str,
        reference: &ValuesReference,
    ) {
        let copied = holder
            .built()
            .secrets()
            .filter(|secret| text.contains(secret));
        self.secrets.extend(copied.map(str::to_owned));
        let Some(start) = holder.place_of(entry.at) else {
            return;
        };
        if let Some(path) = &reference.target_path {
            return drop(self.lines.insert(steps(path), (start, false)));
        }
        // A generator's entry is placed at the start of its file.
        let is_file = holder.place().is_some_and(|own| own.file != start.file) && start.line <= 1;
        let place = |at: Location| {
            let line = match entry.style {
                _ if is_file => at.line,
                Style::Literal => start.line + at.line,
                _ => start.line,
            };
            Some(Place {
                line,
                ..start.clone()
            })
        };
        if let Ok(file) = weir_yaml::parse_first(text, &Default::default()) {
            self.add(&file, &mut Vec::new(), &place, false);
        }
    }

    fn add(
        &mut self,
        node: &Node,
        path: &mut ValuePath,
        place: &dyn Fn(Location) -> Option<Place>,
        is_inline: bool,
    ) {
        // A patch keeps the old key, and a collection starts below its key.
        let fields = node.entries().iter().map(|it| {
            let at = if it.value.text().is_empty() {
                it.key.at
            } else {
                it.value.at
            };
            (it.key.text().to_string(), at, &it.value)
        });
        let items = node
            .items()
            .iter()
            .enumerate()
            .map(|(index, it)| (index.to_string(), it.at, it));
        for (step, at, value) in fields.chain(items) {
            path.push(step);
            self.lines
                .extend(place(at).map(|place| (path.clone(), (place, is_inline))));
            self.add(value, path, place, is_inline);
            path.pop();
        }
    }

    fn add_secrets(&mut self, value: &Value) {
        let text = match value {
            Value::Object(fields) => return fields.values().for_each(|it| self.add_secrets(it)),
            Value::Array(items) => return items.iter().for_each(|it| self.add_secrets(it)),
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
            Value::Null | Value::Bool(_) => return,
        };
        if text.len() >= SHORTEST_SECRET {
            // A template may indent a text, and so break it into its lines.
            let lines = text
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= SHORTEST_SECRET);
            self.secrets.extend(
                lines
                    .map(str::to_owned)
                    .chain([BASE64_STANDARD.encode(&text)]),
            );
        }
    }
}
