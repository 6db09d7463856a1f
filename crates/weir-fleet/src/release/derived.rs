//! What a chart makes of secrets: all that it prints otherwise when they are others.

use std::collections::HashSet;

use serde_json::{Map, Value};
use weir_chart::{RenderOptions, Rendered, Renderer};
use weir_engine::release::alter;
use weir_yaml::Node;

use super::chance::Seeded;

/// The scalars and keys of `rendered` that hang on a secret value.
pub(super) fn from_secrets(
    renderer: &Renderer,
    options: &RenderOptions,
    rendered: &Rendered,
) -> HashSet<String> {
    let mut paths = Vec::new();
    leaves(options.secret_values.as_json(), "", &mut paths);
    if paths.is_empty() {
        return HashSet::new();
    }
    let with_others = |paths: &[String]| {
        let mut values = Value::from(options.values.as_json().clone());
        for path in paths {
            values.pointer_mut(path).into_iter().for_each(alter);
        }
        let mut options = RenderOptions {
            with_origins: false,
            skip_schema_validation: true,
            ..options.clone()
        };
        *options.values.as_json_mut() = std::mem::take(values.as_object_mut()?);
        Some(texts(&renderer.render(&options, &Seeded::new(0)).ok()?))
    };
    let (own, mut derived, mut pending) = (texts(rendered), HashSet::new(), vec![&paths[..]]);
    while let Some(paths) = pending.pop() {
        match with_others(paths) {
            Some(other) => derived.extend(own.difference(&other).cloned()),
            // The chart insists on one of them, as on a word from a list.
            None if paths.len() > 1 => pending.extend(paths.chunks(paths.len().div_ceil(2))),
            None => derived.extend(paths.iter().flat_map(|path| readers(rendered, path))),
        }
    }
    derived
}

/// As JSON pointers. A list is replaced whole, so it is one.
fn leaves(fields: &Map<String, Value>, above: &str, found: &mut Vec<String>) {
    for (key, value) in fields {
        let path = format!("{above}/{}", key.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Object(fields) => leaves(fields, &path, found),
            _ => found.push(path),
        }
    }
}

fn each_scalar(rendered: &Rendered, mut visit: impl FnMut(&weir_chart::Manifest, &Node)) {
    for manifest in super::render::documents(rendered, true) {
        let text = String::from_utf8_lossy(&manifest.text);
        let root = weir_yaml::parse_first(&text, &Default::default());
        let mut pending = Vec::from_iter(&root);
        while let Some(node) = pending.pop() {
            pending.extend(node.items());
            pending.extend(node.entries().iter().flat_map(|it| [&it.key, &it.value]));
            if !node.text().is_empty() {
                visit(manifest, node);
            }
        }
    }
}

fn texts(rendered: &Rendered) -> HashSet<String> {
    let mut texts = HashSet::new();
    each_scalar(rendered, |_, node| {
        texts.insert(node.text().to_string());
    });
    texts
}

/// The values on the lines that were made from the one at `pointer`.
fn readers(rendered: &Rendered, pointer: &str) -> Vec<String> {
    let (path, mut found) = (
        crate::origins::steps(&pointer.replace('/', ".")),
        Vec::new(),
    );
    each_scalar(rendered, |manifest, node| {
        let lines = manifest
            .origins
            .iter()
            .skip((node.at.line as usize).saturating_sub(1));
        let mut read = lines
            .take(node.text().matches('\n').count() + 1)
            .flat_map(|it| &it.values);
        let is_key =
            String::from_utf8_lossy(&manifest.text).contains(&format!("{}: ", node.text()));
        if !is_key && read.any(|it| crate::origins::steps(it).starts_with(&path)) {
            found.push(node.text().to_string());
        }
    });
    found
}
