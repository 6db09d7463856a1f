//! What the runs of all HelmReleases share.

use std::sync::Arc;

use weir_api::HelmRelease;
use weir_engine::Claims;

use super::fleet::Releases;
use super::values_watch::ValuesWatch;
use crate::owner::dependencies::Dependencies;
use crate::owner::verdict::Verdict;
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::watch_map::WatchMap;

pub(super) struct ReleaseReconciler {
    pub(super) context: Arc<Context>,
    /// Those of every shard.
    pub(super) releases: Arc<Releases>,
    /// Among those of this shard.
    pub(super) dependencies: Dependencies<HelmRelease>,
    pub(super) claims: Arc<Claims>,
    pub(super) values: ValuesWatch,
    pub(super) verdict: Verdict<HelmRelease>,
}

impl ReleaseReconciler {
    pub(super) fn new(
        releases: &Arc<Releases>,
        claims: &Arc<Claims>,
        own: &WatchMap<Decoded<HelmRelease>>,
    ) -> Self {
        let context = &releases.context;
        Self {
            dependencies: Dependencies {
                context: context.clone(),
                fleet: own.clone(),
            },
            verdict: Verdict::new(context, own),
            values: ValuesWatch::new(context),
            context: context.clone(),
            releases: releases.clone(),
            claims: claims.clone(),
        }
    }
}
