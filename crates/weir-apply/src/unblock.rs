//! Gets a valid manifest past a live object that makes the server refuse every apply of it.
//!
//! An apply can remove only what it holds, and a dry-run cannot follow another. So the whole change
//! is put as one update, which can remove anything and be tried first. The apply then only claims its fields.

use kube::core::response::StatusCause;
use serde_json::{Value, json};

use crate::applier::despite_conflicts;
use crate::cluster::DryRun;
use crate::error::to_pointer;
use crate::fields::{self, FieldSet};
use crate::merge_patch::{self, between};
use crate::merged::{Merged, Remnant};
use crate::ownership::Mark;
use crate::reference::items;
use crate::{ApiError, Applier, ObjectRef, drift, ignore, recreate};

/// Each costs a dry-run.
const MOST_SUSPECTS: usize = 64;

/// How validation, and the authors of CRDs, say that two fields exclude each other.
const EXCLUSIVE: [&str; 10] = [
    "at most one",
    "be both",
    "exactly one",
    "may not be specified when",
    "may only be",
    "mutually exclusive",
    "not both",
    "only allowed",
    "only one",
    "set both",
];

/// An update that a dry-run has passed.
pub(crate) struct Remedy {
    /// The object that it was worked out for.
    live: Value,
    patch: Value,
    /// What the dry-run made of it.
    pub(crate) result: Value,
}

impl Applier {
    /// There is none if the manifest is at fault, or a field that another writer has a right to.
    pub(crate) async fn remedy(
        &self,
        body: &Value,
        live: &Value,
        refusal: &ApiError,
    ) -> Option<Remedy> {
        let migrates = blames_old_version(body, live, refusal);
        if !migrates && (refusal.code() != Some(422) || recreate::blames_immutable(refusal)) {
            return None;
        }
        let mut start = live.clone();
        if let Some(takeover) = self.takeover_patch(body, live) {
            merge_patch::apply(&mut start, &takeover);
        }
        if migrates {
            let entries = start.pointer_mut("/metadata/managedFields")?;
            for entry in entries.as_array_mut()? {
                entry["apiVersion"] = body["apiVersion"].clone();
            }
        }
        let merged = Merged::new(&start, body, self.manager());
        match self.try_update(live, &merged, &[]).await {
            Ok(remedy) => Some(remedy),
            Err(refusal) => {
                let suspects = self.suspects(body, live, &merged, causes(&refusal));
                self.remove_fewest(live, &merged, suspects).await
            }
        }
    }

    /// The remnants that may be to blame and may go, with those of other writers first.
    fn suspects<'a>(
        &self,
        body: &Value,
        live: &Value,
        merged: &'a Merged,
        causes: &[StatusCause],
    ) -> Vec<&'a Remnant> {
        let keeps_kubectls = self.sees(Mark::Merge, body) || self.sees(Mark::Merge, live);
        let held = items(live, "/metadata/managedFields").iter().filter(|it| {
            !fields::is_applied_by(it, self.manager()) && (keeps_kubectls || !self.overrides(it))
        });
        let held = FieldSet::of(held);
        let rules = self.options.ignore.iter();
        let ignored: Vec<_> = rules
            .filter(|rule| (rule.covers)(body))
            .flat_map(|rule| &rule.paths)
            .collect();
        let is_suspect = |Remnant { pointer, path }: &&Remnant| {
            let overlaps = |other: &str| is_within(pointer, other) || is_within(other, pointer);
            let is_blamed = |cause: &StatusCause| match held.touches(path) {
                true => is_exclusion(cause) && is_within(pointer, &scope(cause)),
                false => overlaps(&scope(cause)),
            };
            causes
                .iter()
                .any(|it| !it.field.is_empty() && is_blamed(it))
                && !["/metadata", "/status"].into_iter().any(overlaps)
                && !ignored.iter().any(|path| overlaps(path))
        };
        let mut suspects: Vec<_> = merged.remnants.iter().filter(is_suspect).collect();
        suspects.sort_by_key(|suspect| !held.touches(&suspect.path));
        suspects
    }

    /// Removes them all, and then puts back each that the server accepts.
    async fn remove_fewest(
        &self,
        live: &Value,
        merged: &Merged,
        suspects: Vec<&Remnant>,
    ) -> Option<Remedy> {
        if !(1..=MOST_SUSPECTS).contains(&suspects.len()) {
            return None;
        }
        let mut removed: Vec<_> = suspects.iter().map(|it| it.pointer.as_str()).collect();
        let mut remedy = self.try_update(live, merged, &removed).await.ok()?;
        for suspect in suspects {
            let mut fewer = removed.clone();
            fewer.retain(|pointer| *pointer != suspect.pointer);
            match self.try_update(live, merged, &fewer).await {
                Ok(gentler) => (remedy, removed) = (gentler, fewer),
                Err(refusal) if refusal.code() == Some(422) => {}
                // That proves nothing against the field.
                Err(_) => return None,
            }
        }
        Some(remedy)
    }

    async fn try_update(
        &self,
        live: &Value,
        merged: &Merged,
        removed: &[&str],
    ) -> Result<Remedy, ApiError> {
        let mut target = merged.object.clone();
        // Removing a list item moves those after it, so the last goes first.
        for Remnant { pointer, .. } in merged.remnants.iter().rev() {
            if removed.contains(&pointer.as_str()) {
                ignore::remove(&mut target, pointer);
            }
        }
        let (object, patch) = (ObjectRef::of(live), between(live, &target));
        let result = self
            .cluster
            .dry_run_merge(&object, patch.clone(), self.manager());
        Ok(Remedy {
            result: result.await?,
            live: live.clone(),
            patch,
        })
    }

    /// Makes the update and the apply, and returns the object as it is afterwards.
    pub(crate) async fn unblock(&self, body: &Value, planned: &Remedy) -> Result<Value, ApiError> {
        let object = &ObjectRef::of(&planned.live);
        despite_conflicts(|| self.update(object, body, planned)).await?;
        let applied = self.cluster.apply(object, body, self.manager(), DryRun::No);
        let applied = applied.await?;
        // As a second holder, the update would keep its fields after they have left Git.
        let released = despite_conflicts(|| async {
            let Some(live) = self.cluster.get(object).await? else {
                return Ok(None);
            };
            let mut entries = items(&live, "/metadata/managedFields").to_vec();
            entries.retain(|entry| {
                entry["manager"] != self.manager() || entry["operation"] != "Update"
            });
            let patch = json!({"metadata": {"managedFields": entries}});
            self.cluster.merge(&live, patch, self.manager()).await?;
            Ok(Some(()))
        });
        released.await.map(|_| applied)
    }

    /// What was proven for another state of the object is worked out again.
    async fn update(
        &self,
        object: &ObjectRef,
        body: &Value,
        planned: &Remedy,
    ) -> Result<(), ApiError> {
        let Some(live) = self.cluster.get(object).await? else {
            return Ok(());
        };
        let is_same = live["metadata"]["uid"] == planned.live["metadata"]["uid"]
            && fields::entries(&live).eq(fields::entries(&planned.live))
            && !drift::differs(&planned.live, &live);
        let patch = if is_same {
            planned.patch.clone()
        } else {
            let Err(refusal) = self
                .cluster
                .apply(object, body, self.manager(), DryRun::Yes)
                .await
            else {
                return Ok(());
            };
            let remedy = self.remedy(body, &live, &refusal).await;
            remedy.ok_or(refusal)?.patch
        };
        self.cluster
            .merge(&live, patch, self.manager())
            .await
            .map(drop)
    }
}

/// An apply converts the object to the version of each `managedFields` entry, which may lack a
/// field that it has by now, or be gone.
fn blames_old_version(body: &Value, live: &Value, refusal: &ApiError) -> bool {
    let Some(status) = refusal.status().filter(|status| status.code == 500) else {
        return false;
    };
    let says = |words| status.message.contains(words);
    let mut entries = items(live, "/metadata/managedFields").iter();
    entries.any(|entry| entry["apiVersion"] != body["apiVersion"])
        && (says("field not declared in schema") || says("convert"))
        && !says("failed to create typed patch object")
}

fn causes(refusal: &ApiError) -> &[StatusCause] {
    match refusal.code() {
        Some(422) => refusal.causes(),
        _ => &[],
    }
}

fn is_duplicate(cause: &StatusCause) -> bool {
    cause.reason == "FieldValueDuplicate" || cause.message.contains("must be unique")
}

/// Whether the manifest's field and another are alternatives, so that to set one is to unset the other.
fn is_exclusion(cause: &StatusCause) -> bool {
    let message = cause.message.to_lowercase();
    is_duplicate(cause)
        || cause.reason == "FieldValueForbidden"
        || EXCLUSIVE.iter().any(|words| message.contains(words))
}

/// Where the other half of a conflict is: beside the blamed field, or for a duplicate, in its list.
fn scope(cause: &StatusCause) -> String {
    let list = cause.field.rsplit_once('[').filter(|_| is_duplicate(cause));
    let enclosing = list.or_else(|| cause.field.rsplit_once(['.', '[']));
    to_pointer(enclosing.map_or("", |(enclosing, _)| enclosing))
}

fn is_within(pointer: &str, outer: &str) -> bool {
    let rest = pointer.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
