//! Decides whether an apply would change an object.

use serde_json::Value;

use crate::fields::FieldSet;

/// Of `metadata`, only these are the manifest's to say.
const DECLARED_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// Compares a live object with the result of a dry-run on it.
pub(crate) fn differs(live: &Value, dry_run: &Value) -> bool {
    let fields = [live, dry_run].into_iter().filter_map(Value::as_object);
    let mut content = fields
        .flat_map(|fields| fields.keys())
        .filter(|name| *name != "metadata" && *name != "status");
    content.any(|name| live[name] != dry_run[name])
        || DECLARED_METADATA
            .iter()
            .any(|name| live["metadata"][name] != dry_run["metadata"][name])
}

/// Whether the apply would own fields that it does not own yet.
pub(crate) fn gains_fields(live: &Value, dry_run: &Value, manager: &str) -> bool {
    let [owned, declared] = [live, dry_run].map(|object| FieldSet::applied_by(object, manager));
    declared.paths().any(|path| !owned.touches(path))
}

/// Whether another writer got between the read and the dry-run, so that they cannot be compared.
pub(crate) fn raced(live: &Value, dry_run: &Value) -> bool {
    live["metadata"]["resourceVersion"] != dry_run["metadata"]["resourceVersion"]
}
