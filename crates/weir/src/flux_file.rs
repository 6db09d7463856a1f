//! A Flux Kustomization in a file.

use std::path::Path;

use serde_json::Value;
use weir_build::{Class, Error, Overlay, Owner, Place};
use weir_yaml::{Dialect, Limits, Node, ParseOptions};

pub(crate) struct FluxKustomization {
    /// `spec.path`.
    pub(crate) path: String,
    pub(crate) overlay: Overlay,
    /// Whether it takes variables from ConfigMaps or Secrets.
    pub(crate) has_cluster_variables: bool,
}

fn text<'a>(node: &'a Node, path: &[&str]) -> &'a str {
    node.lookup(path).and_then(Node::as_str).unwrap_or_default()
}

/// The Kustomization called `name` in `file`, or else its only one.
pub(crate) fn read(
    file: &Path,
    name: Option<&str>,
    limits: Limits,
) -> Result<FluxKustomization, Error> {
    let error = |line, message: String| {
        let file = file.to_string_lossy().into();
        Error::new(Class::Decode, Some(Place { file, line }), message)
    };
    let bytes = std::fs::read(file).map_err(|cause| error(0, cause.to_string()))?;
    let options = ParseOptions {
        dialect: Dialect::Kubectl,
        limits,
        ..ParseOptions::default()
    };
    let documents = weir_yaml::decode(&bytes, options.start.file)
        .and_then(|text| weir_yaml::parse(&text, &options));
    let documents = documents.map_err(|cause| error(cause.at.line, cause.problem.to_string()))?;
    let mut candidates = documents.iter().filter(|node| {
        text(node, &["kind"]) == "Kustomization"
            && text(node, &["apiVersion"]).starts_with("kustomize.toolkit.fluxcd.io/")
            && name.is_none_or(|name| name == text(node, &["metadata", "name"]))
    });
    let called = name
        .map(|name| format!(" called `{name}`"))
        .unwrap_or_default();
    let node = candidates
        .next()
        .ok_or_else(|| error(0, format!("the file has no Flux Kustomization{called}")))?;
    if let Some(second) = candidates.next().filter(|_| name.is_none()) {
        return Err(error(
            second.at.line,
            "the file has several Flux Kustomizations; choose one with --name".into(),
        ));
    }

    let spec = node.get("spec").unwrap_or(node);
    let convert =
        |fields: &Node| serde_json::from_value::<Overlay>(without_nulls(fields.to_json()));
    let mut overlay = convert(spec).map_err(|cause| {
        // JSON has no lines, so look for the field that fails alone.
        let faulty = spec
            .entries()
            .iter()
            .find(|entry| convert(&Node::map(vec![(*entry).clone()])).is_err());
        error(
            faulty.map_or(spec.at.line, |entry| entry.key.at.line),
            cause.to_string(),
        )
    })?;
    let (name, namespace) = (
        text(node, &["metadata", "name"]),
        text(node, &["metadata", "namespace"]),
    );
    overlay.owner = Some(Owner {
        name: name.into(),
        namespace: namespace.into(),
    });
    let crd_schemas = node.lookup(&["metadata", "annotations", weir_build::CRD_SCHEMAS]);
    overlay.crd_schemas = crd_schemas.map(|setting| setting.text().to_string());
    let has_cluster_variables = spec
        .lookup(&["postBuild", "substituteFrom"])
        .is_some_and(|list| !list.is_void());
    Ok(FluxKustomization {
        path: text(spec, &["path"]).into(),
        overlay,
        has_cluster_variables,
    })
}

/// The API server drops null fields before a controller sees them.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
