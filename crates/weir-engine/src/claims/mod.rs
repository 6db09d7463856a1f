//! Who else wants an object. An owner *claims* what its latest build or render holds, or its
//! inventory where that cannot be had, if its account may patch that object.

mod declared;
mod fleet;
mod grants;
mod inputs;
mod latest;
mod paced;
mod release_claims;
mod release_scan;
mod rights;
mod round;
mod scan;
mod upcoming;
mod whole_fleet;
mod writers;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use weir_api::Kustomization;
use weir_apply::{ApiError, Cluster, Owner};
use weir_source::Snapshot;

pub use self::fleet::{AsKustomization, Files, FleetView, News, PATIENCE};
pub(crate) use self::grants::{accounts_bound_by, role_of};
use self::latest::Latest;
pub(crate) use self::latest::{Moment, Onset};
use self::paced::Paced;
use self::release_claims::Memo;
pub use self::release_claims::{AsRelease, ChartState, ReleaseView};
pub(crate) use self::release_claims::{Intent, ReleaseClaimant};
pub(crate) use self::rights::{Target, right};
use self::round::{Round, Variant};
pub use self::scan::ClaimScan;
pub(crate) use self::scan::{Claimant, Right, Rights, Sight};
pub use self::upcoming::Upcoming;
pub use self::writers::Asker;
use crate::{Build, BuildError, Engine, KustomizationRef, lock, owner_object};

/// Keeps the latest build of each Kustomization, and answers for the fleet from them.
pub struct Claims {
    pub(crate) engine: Arc<Engine>,
    pub(crate) fleet: Box<dyn FleetView>,
    live: Mutex<HashMap<Owner, Arc<Latest>>>,
    /// The builds of the specs and variables that the cluster does not have yet.
    declared: Mutex<HashMap<Variant, Arc<Latest>>>,
    scans: Paced<ClaimScan>,
    releases: Option<Arc<dyn ReleaseView>>,
    /// What each release was last found to want.
    intents: Mutex<HashMap<Owner, Memo>>,
}

impl Claims {
    /// Builds nothing until it is asked.
    pub fn new(engine: Arc<Engine>, fleet: Box<dyn FleetView>) -> Self {
        Self {
            engine,
            fleet,
            live: Mutex::default(),
            declared: Mutex::default(),
            scans: Paced::default(),
            releases: None,
            intents: Mutex::default(),
        }
    }

    /// Counts the claims of HelmReleases on objects that they have not labelled yet.
    #[must_use]
    pub fn with_releases(mut self, releases: Arc<dyn ReleaseView>) -> Self {
        self.releases = Some(releases);
        self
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

    /// One member as it is now, or as it last was if it cannot be built soon.
    async fn catch_up(&self, name: Owner, member: Arc<dyn AsKustomization>) -> Claimant {
        let round = Round::new(&self.engine, &*self.fleet);
        round.only(self.latest(name), member).await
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
            None => read(&self.engine.access.local, name).await,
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
