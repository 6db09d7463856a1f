//! Reading the objects that kubectl prints.

use serde_json::Value;

pub(crate) fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub(crate) fn inventory(kustomization: &Value) -> Vec<&str> {
    let entries = kustomization["status"]["inventory"]["entries"].as_array();
    entries
        .into_iter()
        .flatten()
        .map(|entry| text(&entry["id"]))
        .collect()
}

pub(crate) fn managers(object: &Value) -> Vec<&str> {
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry["subresource"].is_null())
        .map(|entry| text(&entry["manager"]))
        .collect()
}

/// Each condition as `<type>=<status>/<reason>`, sorted.
pub(crate) fn conditions(object: &Value) -> String {
    let all = object["status"]["conditions"].as_array().into_iter();
    let mut all = Vec::from_iter(all.flatten().map(|it| {
        let [kind, status, reason] = ["type", "status", "reason"].map(|field| text(&it[field]));
        format!("{kind}={status}/{reason}")
    }));
    all.sort();
    all.join(" ")
}
