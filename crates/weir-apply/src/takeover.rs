//! Takes over the fields that kubectl set, so that the next apply removes those that Git lacks.

use serde_json::{Value, json};

use crate::applier::despite_conflicts;
use crate::fields::{self, FieldSet, is_applied_by};
use crate::ownership::Mark;
use crate::patch_only::PatchManagers;
use crate::reference::{items, pointer_step, text};
use crate::{ApiError, Applier, ObjectRef, OwnerKind, ignore};

/// Marks of earlier tools, which would be stale from now on.
const LEFTOVERS: [(&str, &str); 4] = [
    (
        "annotations",
        "kubectl.kubernetes.io/last-applied-configuration",
    ),
    ("annotations", "kustomize.toolkit.fluxcd.io/checksum"),
    ("annotations", "fluxcd.io/sync-checksum"),
    ("labels", "fluxcd.io/sync-gc-mark"),
];

/// Whether it is an annotation by which someone steers weir. To remove it could apply what is only
/// observed, or take a guard off a prune.
fn is_switch(path: &[String]) -> bool {
    matches!(path, [metadata, annotations, key]
        if metadata == "f:metadata" && annotations == "f:annotations" && key.starts_with("f:weir.gitops/"))
}

/// An entry of `managedFields`, as one with its switches and one with the rest. Either may be none.
fn split(entry: &Value) -> [Option<Value>; 2] {
    let fields = FieldSet::of([entry]);
    if !fields.paths().any(|path| is_switch(path)) {
        return [None, Some(entry.clone())];
    }
    [true, false].map(|wanted| {
        let (mut part, mut entry) = (fields.clone(), entry.clone());
        part.retain(|path| is_switch(path) == wanted);
        entry["fieldsV1"] = part.to_fields_v1();
        (!part.is_empty()).then_some(entry)
    })
}

impl Applier {
    /// The merge patch that must precede applying `body`, if any.
    pub(crate) fn takeover_patch(&self, body: &Value, live: &Value) -> Option<Value> {
        if !self.takes_over {
            return None;
        }
        let stored = items(live, "/metadata/managedFields");
        let mut entries = stored.to_vec();
        let mut patch = Value::Null;
        if self.options.migrate_api_version {
            for entry in &mut entries {
                entry["apiVersion"] = body["apiVersion"].clone();
            }
        }
        if !self.sees(Mark::Merge, body) && !self.sees(Mark::Merge, live) {
            entries = self.merge_entries(entries);
            for (carrier, key) in LEFTOVERS {
                // One that Git declares would come back, and be removed again, on every run.
                if live["metadata"][carrier].get(key).is_some()
                    && body["metadata"][carrier].get(key).is_none()
                {
                    patch["metadata"][carrier][key] = Value::Null;
                }
            }
        }
        if entries != stored {
            patch["metadata"]["managedFields"] = entries.into();
        }
        (!patch.is_null()).then_some(patch)
    }

    /// Takes from `applied`, the dry-run of `body`, what would be gone had the takeover come first.
    pub(crate) fn without_taken_fields(&self, body: &Value, mut applied: Value) -> Value {
        if self.sees(Mark::Merge, &applied) {
            return applied;
        }
        let (taken, kept) = self.partition(items(&applied, "/metadata/managedFields"));
        let (taken, kept) = (FieldSet::of(&taken), FieldSet::of(&kept));
        for path in taken.paths() {
            // A field goes whole, with its defaults, once nobody holds anything in it.
            let mut enclosing = (1..=path.len()).map(|length| path[..length].to_vec());
            let unheld = enclosing.find(|part| !kept.touches(part));
            if let Some(pointer) = unheld.and_then(|part| fields::pointer(&applied, &part)) {
                ignore::remove(&mut applied, &pointer);
            }
        }
        for (carrier, key) in LEFTOVERS {
            if body["metadata"][carrier].get(key).is_none() {
                ignore::remove(
                    &mut applied,
                    &format!("/metadata/{carrier}{}", pointer_step(key)),
                );
            }
        }
        applied
    }

    fn merge_entries(&self, entries: Vec<Value>) -> Vec<Value> {
        let (mut taken, mut kept) = self.partition(&entries);
        if taken.is_empty() {
            return entries;
        }
        taken.extend(kept.extract_if(.., |entry| is_applied_by(entry, self.manager())));
        let ours = taken
            .iter()
            .find(|entry| is_applied_by(entry, self.manager()));
        let mut merged = ours.or(taken.first()).cloned().unwrap_or_else(|| json!({}));
        merged["manager"] = self.manager().into();
        merged["operation"] = "Apply".into();
        merged["fieldsV1"] = FieldSet::of(&taken).to_fields_v1();
        kept.push(merged);
        kept
    }

    /// What is taken over, and what stays with its manager. The server removes what nobody holds.
    fn partition(&self, entries: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let (mut taken, mut kept) = (Vec::new(), Vec::new());
        for entry in entries {
            let [switches, rest] = match self.overrides(entry) {
                true => split(entry),
                false => [Some(entry.clone()), None],
            };
            kept.extend(switches);
            taken.extend(rest);
        }
        (taken, kept)
    }

    pub(crate) fn overrides(&self, entry: &Value) -> bool {
        if entry.get("subresource").is_some() || is_applied_by(entry, self.manager()) {
            return false;
        }
        let manager = text(entry, "/manager");
        let is_update = entry["operation"] == "Update";
        let mut prefixes = self.options.override_managers.iter();
        let is_named = prefixes.any(|prefix| manager.starts_with(prefix));
        if self.owner.kind == OwnerKind::HelmRelease {
            return is_named;
        }
        is_named
            || manager.starts_with("kubectl")
            || (is_update
                && (manager.starts_with("before-first-apply")
                    || manager.starts_with(self.manager())))
            || PatchManagers::of(&self.owner).wrote(entry)
    }

    pub(crate) async fn take_over(&self, object: &ObjectRef, body: &Value) -> Result<(), ApiError> {
        despite_conflicts(|| async {
            if let Some(live) = self.cluster.get(object).await?
                && let Some(patch) = self.takeover_patch(body, &live)
            {
                self.cluster.merge(&live, patch, self.manager()).await?;
            }
            Ok(())
        })
        .await
    }
}
