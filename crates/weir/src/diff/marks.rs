//! The labels and annotations by which an object opts out.

use serde_json::Value;

pub(super) fn is_exempt(object: &Value) -> bool {
    is_unmanaged(object) || has_mark(object, "prune", "disabled")
}

pub(super) fn is_unmanaged(object: &Value) -> bool {
    has_mark(object, "reconcile", "disabled") || has_mark(object, "ssa", "ignore")
}

pub(super) fn has_mark(object: &Value, key: &str, value: &str) -> bool {
    ["labels", "annotations"].iter().any(|carrier| {
        let found =
            object["metadata"][carrier][format!("kustomize.toolkit.fluxcd.io/{key}")].as_str();
        found.is_some_and(|found| found.eq_ignore_ascii_case(value))
    })
}
