//! What the runs of all Kustomizations share. Each step adds its methods in a file of its own.

use std::sync::Arc;

use weir_api::Kustomization;
use weir_apply::Applier;
use weir_engine::{Asker, Claims, ConnectError, Engine, KustomizationRef};

use super::neighbours::Neighbours;
use crate::owner::configs::ConfigWatches;
use crate::owner::dependencies::Dependencies;
use crate::owner::verdict::Verdict;
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::watch_map::WatchMap;
use crate::source::Sources;

pub(super) struct KustomizationReconciler {
    pub(super) context: Arc<Context>,
    pub(super) engine: Arc<Engine>,
    pub(super) sources: Arc<Sources>,
    pub(super) configs: ConfigWatches,
    /// Those of this shard.
    pub(super) fleet: WatchMap<Decoded<Kustomization>>,
    pub(super) dependencies: Dependencies<Kustomization>,
    pub(super) claims: Arc<Claims>,
    pub(super) neighbours: Neighbours,
    pub(super) verdict: Verdict<Kustomization>,
}

impl KustomizationReconciler {
    /// What applies for it, and leaves to others what they still write.
    pub(super) async fn connect(
        &self,
        kustomization: KustomizationRef<'_>,
    ) -> Result<(Applier, Arc<Asker>), ConnectError> {
        let applier = self.engine.applier(kustomization).await?;
        let rivals = self.claims.rivals(kustomization, applier.cluster());
        Ok((applier.with_rivals(rivals.clone()), rivals))
    }
}
