//! Finds the HelmRelease that has adopted an object. Helm leaves a Kustomization's labels on it,
//! so those alone would let that one delete what the release now needs.

use std::collections::HashMap;

use serde_json::Value;
use weir_apply::{ApiError, Cluster, ObjectRef, Owner};

use super::evidence::{Basis, Claim};
use crate::owner_object;

/// Reads each HelmRelease once.
pub(super) struct Adopters<'a> {
    /// Where one may be: with weir, or beside the object. Both may have one of a name.
    clusters: Vec<&'a Cluster>,
    known: HashMap<Owner, Vec<Result<Value, ApiError>>>,
}

impl<'a> Adopters<'a> {
    pub(super) fn new(local: &'a Cluster, target: &'a Cluster) -> Self {
        let remote = Some(target).filter(|target| !target.shares_connections_with(local));
        Self {
            clusters: [local].into_iter().chain(remote).collect(),
            known: HashMap::new(),
        }
    }

    /// The claims of the HelmReleases of this name, which the object's labels give.
    pub(super) async fn claims_on(&mut self, owner: &Owner, object: &ObjectRef) -> Vec<Claim> {
        if !self.known.contains_key(owner) {
            let releases = Box::pin(self.read(owner)).await;
            self.known.insert(owner.clone(), releases);
        }
        let id = object.inventory_id();
        let bases = self.known[owner]
            .iter()
            .filter_map(|release| match release {
                Ok(release) => basis(release, &id),
                Err(_) => Some(Basis::Unreachable),
            });
        let claim = |basis| Claim {
            owner: owner.clone(),
            basis,
        };
        bases.map(claim).collect()
    }

    async fn read(&self, owner: &Owner) -> Vec<Result<Value, ApiError>> {
        let mut releases = Vec::new();
        for cluster in &self.clusters {
            match cluster.get(&owner_object(owner)).await {
                // A label may hold any text.
                Err(ApiError::InvalidName(_) | ApiError::NoNamespace) => {}
                found => releases.extend(found.transpose()),
            }
        }
        releases
    }
}

/// What a live HelmRelease has to do with the object of this inventory id.
fn basis(release: &Value, id: &str) -> Option<Basis> {
    let status = &release["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    // While an action runs or after it has failed, the inventory is that of the last one.
    let is_settled = status["observedGeneration"] == release["metadata"]["generation"]
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
    let entries = status["inventory"]["entries"].as_array();
    match entries.map(|entries| entries.iter().any(|entry| entry["id"] == id)) {
        Some(true) => Some(Basis::Inherits),
        _ if !is_settled => Some(Basis::Unsettled),
        Some(false) => None,
        // An older helm-controller shows no inventory.
        None => Some(Basis::Inherits),
    }
}
