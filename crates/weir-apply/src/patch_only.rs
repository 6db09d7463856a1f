//! `weir.gitops/apply: patch`: edits an object that something else owns.
//!
//! When a manager stops applying a field that it alone owns, the server removes the field, even
//! one that was there before. So a second manager co-owns what the patch overwrote. That is also
//! the only record of which fields those are.

use serde_json::{Value, json};

use crate::applier::despite_conflicts;
use crate::cluster::DryRun;
use crate::error::Cause;
use crate::fields::{self, FieldSet};
use crate::plan::{Decision, Write};
use crate::reference::{items, text};
use crate::{Action, ApiError, Applier, ObjectRef, Owner, drift};

const PATCH_PREFIX: &str = "weir-patch/";
const KEEP_PREFIX: &str = "weir-keep/";
const LONGEST_MANAGER: usize = 128;

/// The field managers of one Kustomization's patches. Two that shared a name would erase each
/// other's fields.
pub(crate) struct PatchManagers {
    patch: String,
    keep: String,
}

impl PatchManagers {
    pub(crate) fn of(owner: &Owner) -> Self {
        let mut id = owner.to_string();
        let room = LONGEST_MANAGER - PATCH_PREFIX.len();
        if id.len() > room {
            let digest = ring::digest::digest(&ring::digest::SHA256, id.as_bytes());
            let digest = hex::encode(&digest.as_ref()[..8]);
            id.truncate(id.floor_char_boundary(room - digest.len()));
            id += &digest;
        }
        Self {
            patch: format!("{PATCH_PREFIX}{id}"),
            keep: format!("{KEEP_PREFIX}{id}"),
        }
    }

    pub(crate) fn wrote(&self, entry: &Value) -> bool {
        entry["manager"] == *self.patch || entry["manager"] == *self.keep
    }

    pub(crate) fn have_patched(&self, live: &Value) -> bool {
        fields::entries(live).any(|entry| self.wrote(entry))
    }
}

/// Applies, in order, each as a manager's name and a body.
pub(crate) struct PatchWrite(Vec<(String, Value)>);

impl PatchWrite {
    /// The apply of the manifest itself.
    pub(crate) fn own(&self) -> Option<(&str, &Value)> {
        let mut applies = self
            .0
            .iter()
            .map(|(manager, body)| (manager.as_str(), body));
        applies.find(|(manager, _)| manager.starts_with(PATCH_PREFIX))
    }
}

impl Applier {
    pub(crate) async fn decide_patch(
        &self,
        object: &ObjectRef,
        mut body: Value,
        live: &Value,
    ) -> Result<Decision, Cause> {
        let managers = PatchManagers::of(&self.owner);
        // With a UID, an apply cannot create the object if it has gone meanwhile.
        body["metadata"]["uid"] = live["metadata"]["uid"].clone();
        let result = self
            .cluster
            .apply(object, &body, &managers.patch, DryRun::Yes)
            .await;
        let result = result.map_err(Cause::DryRun)?;
        let patched = FieldSet::applied_by(&result, &managers.patch);
        self.refuse_declared_fields(&patched, live, &managers)?;

        let patched_before = FieldSet::applied_by(live, &managers.patch);
        if !drift::differs(live, &result) && patched == patched_before {
            return Ok(Decision::leave(Action::Unchanged));
        }
        let kept_before = FieldSet::applied_by(live, &managers.keep);
        let others = FieldSet::of(fields::entries(&result).filter(|entry| !managers.wrote(entry)));
        let newly_overwritten = patched.values().filter(|path| {
            fields::pointer(live, path).is_some()
                && !patched_before.touches(path)
                && !others.touches(path)
        });
        let mut kept = identity(live);
        for path in kept_before.values().chain(newly_overwritten) {
            fields::copy(&result, path, &mut kept);
        }

        let mut writes = vec![(managers.patch, body)];
        if kept != identity(live) {
            // Recording first survives a crash between the two, but half a patch may be invalid.
            let valid_alone = self
                .cluster
                .apply(object, &kept, &managers.keep, DryRun::Yes)
                .await
                .is_ok();
            writes.insert(usize::from(!valid_alone), (managers.keep, kept));
        }
        Ok(Decision {
            raced: drift::raced(live, &result),
            ..Decision::write(Action::Configured, Write::Patch(PatchWrite(writes)))
        })
    }

    /// Two Kustomizations that set one field would undo each other at every run.
    fn refuse_declared_fields(
        &self,
        patched: &FieldSet,
        live: &Value,
        ours: &PatchManagers,
    ) -> Result<(), Cause> {
        for entry in fields::entries(live).filter(|entry| !ours.wrote(entry)) {
            let owner = match text(entry, "/manager") {
                manager if manager == self.manager() => self
                    .owner_of(live)
                    .filter(|owner| *owner != self.owner)
                    .map(|owner| owner.to_string()),
                manager => manager.strip_prefix(PATCH_PREFIX).map(str::to_owned),
            };
            let Some(owner) = owner else { continue };
            let declared = FieldSet::of([entry]);
            if let Some(path) = patched.values().find(|path| declared.touches(path)) {
                let field = fields::pointer(live, path).unwrap_or_default();
                return Err(Cause::Declared { field, owner });
            }
        }
        Ok(())
    }

    pub(crate) async fn write_patch(
        &self,
        object: &ObjectRef,
        write: &PatchWrite,
    ) -> Result<Value, ApiError> {
        let mut written = Value::Null;
        for (manager, body) in &write.0 {
            written = self
                .cluster
                .apply(object, body, manager, DryRun::No)
                .await?;
        }
        Ok(written)
    }

    /// Removes the fields that the patch added, and gives up the others with their values in place.
    pub(crate) async fn release(&self, live: &Value) -> Result<(), ApiError> {
        let (object, managers) = (ObjectRef::of(live), PatchManagers::of(&self.owner));
        if !FieldSet::applied_by(live, &managers.patch).is_empty() {
            self.cluster
                .apply(&object, &identity(live), &managers.patch, DryRun::No)
                .await?;
        }
        despite_conflicts(|| async {
            if let Some(live) = self.cluster.get(&object).await?
                && managers.have_patched(&live)
            {
                let all = items(&live, "/metadata/managedFields").iter();
                let mut rest: Vec<Value> = all
                    .filter(|entry| !managers.wrote(entry))
                    .cloned()
                    .collect();
                if rest.is_empty() {
                    // An empty list means "no change" to the server, and one empty entry "none".
                    rest.push(json!({}));
                }
                self.cluster
                    .merge(
                        &live,
                        json!({"metadata": {"managedFields": rest}}),
                        &managers.keep,
                    )
                    .await?;
            }
            Ok(())
        })
        .await
    }
}

/// A body that names exactly this object, and declares nothing.
fn identity(live: &Value) -> Value {
    let metadata = &live["metadata"];
    json!({
        "apiVersion": live["apiVersion"],
        "kind": live["kind"],
        "metadata": {"name": metadata["name"], "uid": metadata["uid"]},
    })
}
