//! What the builds and rollouts of one process share.

use std::sync::{Arc, Mutex};

use kube::Client;
use tokio::sync::{Semaphore, SemaphorePermit};
use weir_source::Cache;

use crate::lanes::Lanes;
use crate::redact::Secrets;
use crate::release::{Charts, ServedApis};
use crate::{Access, Settings};

/// The secrets of builds that write the specs or the variables of others.
#[derive(Default)]
pub(crate) struct Upstream {
    pub(crate) substituted: Secrets,
    pub(crate) all: Secrets,
}

/// Builds and applies the Kustomizations and HelmReleases that live in one cluster.
pub struct Engine {
    pub(crate) access: Arc<Access>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) settings: Settings,
    pub(crate) shared: Arc<weir_build::Shared>,
    pub(crate) lanes: Lanes,
    pub(crate) charts: Charts,
    pub(crate) served_apis: ServedApis,
    /// A permit for each MiB that rollouts may unpack together.
    room: Semaphore,
    /// See [`assume_secret`](Self::assume_secret).
    pub(crate) upstream: Mutex<Upstream>,
}

impl Engine {
    /// `cache` serves remote bases.
    pub fn new(client: Client, cache: Arc<Cache>, settings: Settings) -> Self {
        Self {
            access: Arc::new(Access::new(client, settings.clone())),
            shared: Arc::new(weir_build::Shared::default().counting_in(cache.held_memory())),
            cache,
            lanes: Lanes::default(),
            charts: Charts::default(),
            served_apis: ServedApis::default(),
            room: Semaphore::new(room_in_mib(&settings)),
            settings,
            upstream: Mutex::default(),
        }
    }

    /// What the flags decide.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The clusters that it reaches.
    pub fn access(&self) -> &Arc<Access> {
        &self.access
    }

    /// Waits until there is memory for rollouts to unpack this much more. A little does not wait.
    pub(crate) async fn room_for_bytes(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let mib = (bytes >> 20).min(room_in_mib(&self.settings));
        let permits = u32::try_from(mib).ok().filter(|permits| *permits > 0)?;
        self.room.acquire_many(permits).await.ok()
    }
}

/// The estimate counts a tree and a text besides, so half of the builds' limit goes as far.
fn room_in_mib(settings: &Settings) -> usize {
    settings.limits.memory_bytes >> 21
}
