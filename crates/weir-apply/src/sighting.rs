//! What an object's metadata says of who needs it.

use serde_json::Value;

use crate::OwnerKind::{HelmRelease, Kustomization};
use crate::ownership::{Mark, RELEASE_NAME};
use crate::reference::{items, text};
use crate::{ObjectRef, Owner};

/// A live object, as far as it bears on whether it may go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// Where it is.
    pub object: ObjectRef,
    /// Its UID.
    pub uid: String,
    /// The Kustomization that its labels name.
    pub owner: Option<Owner>,
    /// The mark by which it asks to stay, as a user writes it.
    pub mark: Option<&'static str>,
    /// The Helm release that it belongs to, or is the record of.
    pub release: Option<String>,
    /// The HelmRelease that its labels name.
    pub helm_release: Option<Owner>,
    /// Whether a controller made it from another object, whose labels or annotations it may repeat.
    pub is_derived: bool,
    /// Whether it has been deleted, and waits for its finalizers.
    pub is_terminating: bool,
}

impl Sighting {
    /// `live` need only have `metadata`.
    pub fn new(object: ObjectRef, live: &Value) -> Self {
        let metadata = &live["metadata"];
        let label = |key: &str| metadata["labels"][key].as_str();
        let marks = [
            (Kustomization, Mark::NoPrune, "prune: disabled"),
            (
                Kustomization,
                Mark::Unmanaged,
                "reconcile: disabled or ssa: ignore",
            ),
            (HelmRelease, Mark::NoPrune, "helm.sh/resource-policy: keep"),
        ];
        let is_record = matches!(object.group_kind(), ("", "Secret" | "ConfigMap"))
            && label("owner") == Some("helm");
        let release = match is_record {
            true => label("name"),
            false => metadata["annotations"][RELEASE_NAME].as_str(),
        };
        Self {
            uid: text(live, "/metadata/uid").to_owned(),
            owner: Kustomization.owner_of(live),
            mark: marks
                .into_iter()
                .find_map(|(owner, mark, words)| owner.sees(mark, live).then_some(words)),
            release: release.map(str::to_owned),
            helm_release: HelmRelease.owner_of(live),
            // An Endpoints object has its Service's labels, and no reference to it.
            is_derived: !items(live, "/metadata/ownerReferences").is_empty()
                || object.group_kind() == ("", "Endpoints"),
            is_terminating: metadata.get("deletionTimestamp").is_some(),
            object,
        }
    }
}
