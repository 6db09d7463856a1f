//! Finds the HelmRelease that has adopted an object. Helm leaves the Kustomization's labels on it,
//! so those alone would let the Kustomization delete what the release now needs.

use std::collections::HashMap;

use serde_json::Value;
use weir_apply::{ApiError, Cluster, Owner, Sighting};

use super::evidence::{Basis, Claim};
use crate::owner_object;

/// Reads each HelmRelease once.
pub(super) struct Adopters<'a> {
    /// Where one may be: with weir, or beside the object.
    clusters: Vec<&'a Cluster>,
    known: HashMap<Owner, Release>,
}

enum Release {
    Absent,
    Unreachable,
    /// With the ids in its inventory, if it shows one.
    Present(Option<Vec<Value>>),
}

impl<'a> Adopters<'a> {
    pub(super) fn new(local: &'a Cluster, target: &'a Cluster) -> Self {
        let remote = Some(target).filter(|target| !target.shares_connections_with(local));
        Self {
            clusters: [local].into_iter().chain(remote).collect(),
            known: HashMap::new(),
        }
    }

    /// The claim of the HelmRelease that the object's labels name, if that one still has it.
    pub(super) async fn claim_on(&mut self, seen: &Sighting) -> Option<Claim> {
        let owner = seen.helm_release.clone()?;
        if !self.known.contains_key(&owner) {
            let release = Box::pin(self.read(&owner)).await;
            self.known.insert(owner.clone(), release);
        }
        let id = seen.object.inventory_id();
        let basis = match self.known.get(&owner)? {
            Release::Absent => return None,
            Release::Present(Some(entries)) if entries.iter().all(|entry| entry["id"] != id) => {
                return None;
            }
            Release::Present(_) => Basis::Inherits,
            Release::Unreachable => Basis::Unreachable,
        };
        Some(Claim { owner, basis })
    }

    async fn read(&self, owner: &Owner) -> Release {
        for cluster in &self.clusters {
            match cluster.get(&owner_object(owner)).await {
                Ok(Some(live)) => {
                    // While an action runs or after it has failed, the inventory is that of the last one.
                    let (status, generation) = (&live["status"], &live["metadata"]["generation"]);
                    let mut conditions = status["conditions"].as_array().into_iter().flatten();
                    let is_settled = status["observedGeneration"] == *generation
                        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
                    let entries = status["inventory"]["entries"].as_array();
                    return Release::Present(entries.filter(|_| is_settled).cloned());
                }
                // A label may hold any text.
                Ok(None) | Err(ApiError::InvalidName(_) | ApiError::NoNamespace) => {}
                Err(error) if error.code() == Some(403) => return Release::Present(None),
                Err(_) => return Release::Unreachable,
            }
        }
        Release::Absent
    }
}
