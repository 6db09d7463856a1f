//! Who else wants an object. A Kustomization *claims* what its latest build holds, or its
//! inventory where that build cannot be had, if its account may patch that object.

mod declared;
mod fleet;
mod grants;
mod inputs;
mod latest;
mod rights;
mod round;
mod scan;
mod writers;

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use weir_api::Kustomization;
use weir_apply::{ApiError, Cluster, Owner};
use weir_source::Snapshot;

pub use self::fleet::{AsKustomization, Files, FleetView, News};
pub(crate) use self::grants::{accounts_bound_by, role_of};
use self::latest::Latest;
pub(crate) use self::latest::{Moment, Onset};
pub(crate) use self::rights::{Right, Target};
use self::round::Rounds;
pub use self::scan::ClaimScan;
pub(crate) use self::scan::{Claimant, Rights, Sight, keys_of};
use crate::{Build, BuildError, Engine, KustomizationRef, lock, owner_object};

/// How long a prune waits for another's source, build or cluster. It then holds what that one may
/// declare, and deletes the rest.
pub const PATIENCE: Duration = Duration::from_secs(5);

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Keeps the latest build of each Kustomization, and answers for the fleet from them.
pub struct Claims {
    pub(crate) engine: Arc<Engine>,
    fleet: Box<dyn FleetView>,
    live: Mutex<HashMap<Owner, Arc<Latest>>>,
    rounds: Rounds,
}

impl Claims {
    /// Builds nothing until it is asked.
    pub fn new(engine: Arc<Engine>, fleet: Box<dyn FleetView>) -> Self {
        Self {
            engine,
            fleet,
            live: Mutex::default(),
            rounds: Rounds::default(),
        }
    }

    /// Builds a Kustomization of the fleet, unless its latest build is still right.
    pub async fn build(
        &self,
        kustomization: KustomizationRef<'_>,
        snapshot: Snapshot,
    ) -> Result<Build, BuildError> {
        let latest = self.latest(kustomization.owner());
        latest.begin_run(&snapshot);
        latest
            .build(&self.engine, kustomization, snapshot, None)
            .await
    }

    /// Frees the build of a Kustomization that has left the fleet.
    pub fn forget(&self, name: &Owner) {
        lock(&self.live).remove(name);
    }

    fn latest(&self, name: Owner) -> Arc<Latest> {
        lock(&self.live).entry(name).or_default().clone()
    }

    /// What its own last run set out from.
    pub(crate) fn last_run(&self, name: &Owner) -> Option<Moment> {
        lock(&self.live).get(name)?.last_run()
    }

    /// The Kustomization that an object's labels name. It may be in a namespace that is not watched.
    pub(crate) async fn find(
        &self,
        name: &Owner,
    ) -> Result<Option<Arc<dyn AsKustomization>>, ApiError> {
        match self.fleet.member(name) {
            Some(member) => Ok(Some(member)),
            None => read(&self.engine.local, name).await,
        }
    }
}

pub(crate) async fn read(
    cluster: &Cluster,
    name: &Owner,
) -> Result<Option<Arc<dyn AsKustomization>>, ApiError> {
    match cluster.get(&owner_object(name)).await {
        Ok(found) => {
            let decoded = found.and_then(|found| Kustomization::deserialize(found).ok());
            Ok(decoded.map(|member| Arc::new(member) as _))
        }
        // weir may be confined to a namespace, and a label may hold any text.
        Err(ApiError::InvalidName(_) | ApiError::NoNamespace) => Ok(None),
        Err(error) if error.code() == Some(403) => Ok(None),
        Err(error) => Err(error),
    }
}
