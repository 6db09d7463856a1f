//! Merge schemas from CustomResourceDefinitions.

use std::collections::HashMap;
use std::sync::Arc;

use weir_yaml::{Node, Str};

use super::{Document, Schema, Schemas, Shape};
use crate::Identity;

const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

impl Schemas {
    /// The group and kind that `object` defines, if it is a CustomResourceDefinition.
    pub fn defined_by(object: &Node) -> Option<(&str, &str)> {
        let id = Identity::of(object);
        if (id.group, id.kind) != ("apiextensions.k8s.io", "CustomResourceDefinition") {
            return None;
        }
        let text = |path: &[&str]| object.lookup(path)?.as_str();
        text(&["spec", "group"]).zip(text(&["spec", "names", "kind"]))
    }

    /// How the lists of custom resources merge, by the CustomResourceDefinitions among `objects`.
    /// The first to define a version of a kind wins. They say nothing of scope.
    pub fn from_crds<'a>(objects: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut document = Document::default();
        for crd in objects {
            let Some((group, kind)) = Self::defined_by(crd) else {
                continue;
            };
            let versions = crd.lookup(&["spec", "versions"]);
            for served in versions.map_or(&[][..], Node::items) {
                let version = served.get("name").map_or("", |name| name.text());
                let id = Identity {
                    group,
                    version,
                    kind,
                    ..Default::default()
                };
                let Some(schema) = served.lookup(&["schema", "openAPIV3Schema"]) else {
                    continue;
                };
                if document.kinds.get(&id).is_none() {
                    let name = Str::from(format!("{group}/{version}/{kind}"));
                    document.definitions.insert(name.clone(), resource(schema));
                    document.kinds.insert(&id, name);
                }
            }
        }
        Self {
            layers: vec![Some(Arc::new(document))],
        }
    }
}

impl Schema<'_> {
    /// Whether it comes from a CustomResourceDefinition, which kustomize would not have read.
    pub fn is_from_crd(self) -> bool {
        self.shape.from_crd
    }
}

/// A CRD may not describe `metadata`, which merges as it does in every kind.
fn resource(schema: &Node) -> Shape {
    let metadata = Shape {
        reference: Some(OBJECT_META.into()),
        ..Shape::default()
    };
    let mut shape = keyed_parts(schema).unwrap_or_default();
    shape.fields.insert("metadata".into(), metadata);
    shape
}

/// The parts of a schema that lead to a list that merges, which are few even in a large CRD.
fn keyed_parts(schema: &Node) -> Option<Shape> {
    let child = |key| schema.get(key).and_then(keyed_parts).map(Box::new);
    let properties = schema.get("properties").map_or(&[][..], Node::entries);
    let fields: HashMap<_, _> = properties
        .iter()
        .filter_map(|field| Some((field.key.text().clone(), keyed_parts(&field.value)?)))
        .collect();
    let (other_fields, items) = (child("additionalProperties"), child("items"));
    let merge_keys = merge_keys(schema);
    let matters =
        !fields.is_empty() || other_fields.is_some() || items.is_some() || merge_keys.is_some();
    matters.then(|| Shape {
        fields,
        other_fields,
        items,
        merge_keys,
        from_crd: true,
        ..Shape::default()
    })
}

fn merge_keys(list: &Node) -> Option<Vec<Str>> {
    let text = |key| list.get(key).and_then(Node::as_str);
    // The API server drops the patch strategy, but CRDs written for kpt rely on it.
    let strategies = text("x-kubernetes-patch-strategy").unwrap_or_default();
    let merges = matches!(text("x-kubernetes-list-type"), Some("map" | "set"))
        || strategies.split(',').any(|strategy| strategy == "merge");
    merges.then(|| super::declared_keys(list))
}
