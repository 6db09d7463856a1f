//! Which of a release's values may be shown. Nothing lists those that came from Secrets, least of
//! all for an old revision, so a value is hidden unless it is known to be plain.

use std::collections::BTreeSet;

use kube::api::{DynamicObject, ObjectMeta};
use serde_json::Value;
use weir_api::HelmReleaseSpec;
use weir_engine::release::digests::{common_metadata_digest, post_renderers_digest};
use weir_engine::{CHANGE_HELD, PRUNE_HELD};
use weir_status::Id;

use crate::fleet::{Fleet, writers};
use crate::objects::inventory;
use crate::{items, text};

pub(crate) const MASK: &str = "***";

/// With one of these, an owner's objects may be from an earlier spec.
const BEHIND: [&str; 4] = [CHANGE_HELD, PRUNE_HELD, "Observed", "Stalled"];
/// With one of these, an object is not applied again.
const LEFT_ALONE: [(&str, &str); 3] = [
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ignore"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ifnotpresent"),
];

/// Whether an owner that wrote the object, or one above that, may have put a secret into it.
pub(crate) fn may_hold_secrets(fleet: &Fleet, id: &Id, metadata: &ObjectMeta) -> bool {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![(id.clone(), metadata)]);
    while let Some((id, metadata)) = pending.pop() {
        for writer_id in writers(metadata) {
            let Some(writer) = fleet.object(&writer_id) else {
                return true;
            };
            // An earlier spec, which nobody knows any more, may have had secrets.
            let is_current = is_settled(&writer_id, writer) && applies(writer, &id, metadata);
            if !is_current || has_secrets(writer) {
                return true;
            }
            if seen.insert(writer_id.clone()) {
                pending.push((writer_id, &writer.metadata));
            }
        }
    }
    false
}

/// Whether a release may have put a secret into its objects by other means than its values.
pub(crate) fn may_patch_in_secrets(fleet: &Fleet, id: &Id, release: &DynamicObject) -> bool {
    let Ok(spec) = serde_json::from_value::<HelmReleaseSpec>(release.data["spec"].clone()) else {
        return true;
    };
    let wanted = [post_renderers_digest(&spec), common_metadata_digest(&spec)];
    let released = [
        "observedPostRenderersDigest",
        "observedCommonMetadataDigest",
    ]
    .map(|key| release.data["status"][key].as_str().map(str::to_owned));
    // If they differ, its objects have the patches of a spec that is gone.
    wanted != released
        || (wanted.iter().any(Option::is_some) && may_hold_secrets(fleet, id, &release.metadata))
}

/// Whether it has applied all of its present spec.
fn is_settled(id: &Id, writer: &DynamicObject) -> bool {
    let (spec, status) = (&writer.data["spec"], &writer.data["status"]);
    let is_behind = |it: &Value| match text(&it["type"]) {
        // A release counts a generation as observed even if its upgrade has failed.
        "Ready" => id.kind == "HelmRelease" && it["status"] != "True",
        kind => BEHIND.contains(&kind),
    };
    status["observedGeneration"].as_i64() == writer.metadata.generation
        && spec["suspend"] != true
        && items(&spec["ignore"]).is_empty()
        && !items(&status["conditions"]).iter().any(is_behind)
}

/// Whether it still writes the object, which keeps its labels when it is left behind.
fn applies(writer: &DynamicObject, id: &Id, metadata: &ObjectMeta) -> bool {
    let is_marked = LEFT_ALONE.iter().any(|(key, mark)| {
        let carriers = metadata.labels.iter().chain(&metadata.annotations);
        let mut values = carriers.filter_map(|it| it.get(*key));
        values.any(|it| it.eq_ignore_ascii_case(mark))
    });
    let mut objects = inventory(writer).into_iter();
    !is_marked
        && objects
            .any(|it| it.kind == id.kind && it.namespace == id.namespace && it.name == id.name)
}

fn has_secrets(writer: &DynamicObject) -> bool {
    let spec = &writer.data["spec"];
    let mut objects = items(&writer.data["status"]["inventory"]["entries"]).iter();
    !spec["decryption"].is_null()
        || !items(&spec["postBuild"]["substituteFrom"]).is_empty()
        || !items(&spec["valuesFrom"]).is_empty()
        || objects.any(|it| text(&it["id"]).ends_with("__Secret"))
}

/// `values`, with only those that `plain` has at the same place. A key shows if `plain` or `defaults` has it.
pub(crate) fn only_plain(values: &Value, plain: &Value, defaults: &Value) -> Value {
    match values {
        Value::Object(fields) => {
            let mut hidden = 0;
            let field = |(key, value): (&String, &Value)| {
                if plain.get(key).or(defaults.get(key)).is_some() {
                    return (key.clone(), only_plain(value, &plain[key], &defaults[key]));
                }
                hidden += 1;
                (format!("{MASK} (key {hidden})"), MASK.into())
            };
            Value::Object(fields.iter().map(field).collect())
        }
        Value::Array(items) => {
            let item = |(at, it)| only_plain(it, &plain[at], &defaults[at]);
            items.iter().enumerate().map(item).collect()
        }
        // A record has every number as a float.
        Value::Number(number) if number.as_f64() == plain.as_f64() => plain.clone(),
        _ if values == plain => plain.clone(),
        _ => MASK.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_is_known_to_be_plain_is_left() {
        let stored = json!({"replicas": 2.0, "db": {"host": "a", "pin": 1234, "tls": true}, "users": {"ann": "x"}, "args": ["run", "k"]});
        let plain = json!({"replicas": 2, "db": {"host": "a"}, "users": {}, "args": ["run"]});
        let defaults = json!({"db": {"pin": 1234, "tls": false}});
        assert_eq!(
            super::only_plain(&stored, &plain, &defaults),
            json!({"replicas": 2, "db": {"host": "a", "pin": "***", "tls": "***"}, "users": {"*** (key 1)": "***"}, "args": ["run", "***"]})
        );
    }
}
