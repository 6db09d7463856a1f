//! Drops the fields of a built-in kind that the server does not know, as Flux's Go types do.
//! The server's own schema decides, so a field of a newer Kubernetes is never lost.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use crate::reference::pointer_step;
use crate::{ApiError, Cluster, ObjectRef};

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Schema>,
    properties: HashMap<String, Schema>,
    additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<kube::core::GroupVersionKind>,
}

/// Whether dropping unknown fields may cure `refusal`. In a role a misspelt field, such as
/// `resourceName`, would widen the grant, so Flux refuses it too.
pub(crate) fn may_cure(object: &ObjectRef, refusal: &ApiError) -> bool {
    object.is_built_in()
        && !object.is_role()
        && refusal
            .status()
            .is_some_and(|status| status.message.contains("field not declared in schema"))
}

/// Removes the unknown fields of `body`, and returns pointers to where they were.
pub(crate) async fn drop_from(
    cluster: &Cluster,
    object: &ObjectRef,
    body: &mut Value,
) -> Result<Vec<String>, ApiError> {
    let mut dropped = Vec::new();
    if let Some(Document { components }) = cluster.discovery.open_api(object).await? {
        let is_root = |schema: &&Schema| {
            schema
                .kinds
                .iter()
                .any(|gvk| (&*gvk.group, &*gvk.kind) == object.group_kind())
        };
        if let Some(root) = components.schemas.values().find(is_root) {
            components.trim(root, body, "", &mut dropped);
        }
    }
    Ok(dropped)
}

impl Components {
    fn trim(&self, schema: &Schema, value: &mut Value, pointer: &str, dropped: &mut Vec<String>) {
        // The server wraps a reference in `allOf` to give it a description.
        let wrapped = schema.all_of.first().unwrap_or(schema);
        let name = wrapped
            .reference
            .as_deref()
            .and_then(|path| path.rsplit('/').next());
        let schema = name
            .and_then(|name| self.schemas.get(name))
            .unwrap_or(schema);
        match (value, &schema.items) {
            (Value::Array(items), Some(item_schema)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.trim(item_schema, item, &format!("{pointer}/{index}"), dropped);
                }
            }
            (Value::Object(fields), _) => fields.retain(|name, field| {
                let pointer = format!("{pointer}{}", pointer_step(name));
                match schema
                    .properties
                    .get(name)
                    .or(schema.additional_properties.as_deref())
                {
                    Some(known) => self.trim(known, field, &pointer, dropped),
                    None if schema.properties.is_empty() => {}
                    None => {
                        dropped.push(pointer);
                        return false;
                    }
                }
                true
            }),
            _ => {}
        }
    }
}
