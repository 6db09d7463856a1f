//! Shows the engine the Kustomizations of every shard, and their sources.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::api::ApiResource;
use kube::runtime::watcher;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use weir_api::Kustomization;
use weir_apply::Owner;
use weir_engine::{AsKustomization, Files, FleetView, KustomizationRef, News, PATIENCE};

use super::source_ref::source_key;
use crate::lock;
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::reflector::Reflector;
use crate::runtime::run::Triggers;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::{Key, WatchMap};
use crate::source::{Offer, Sources, Unavailable};

/// How long a source is waited for that did not answer the last time.
const SHORT_PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct Watched {
    context: Arc<Context>,
    sources: Arc<Sources>,
    pub(super) map: WatchMap<Decoded<Kustomization>>,
    /// The sources that did not answer in time.
    slow: Mutex<HashSet<(&'static str, Key)>>,
}

impl Watched {
    /// A shard watches the others' Kustomizations too, for as long as the returned tasks are kept.
    pub(super) async fn start(
        context: &Arc<Context>,
        sources: &Arc<Sources>,
        own: &WatchMap<Decoded<Kustomization>>,
    ) -> (Self, JoinSet<()>) {
        let (mut map, mut watch) = (own.clone(), JoinSet::new());
        if context.config.shard.is_some() {
            map = WatchMap::default();
            let api = context.watched::<Undecoded>(&ApiResource::erase::<Kustomization>(&()));
            let mut reflector =
                Reflector::new(api, watcher::Config::default(), &map, Decoded::decode);
            while reflector.next().await.is_err() {}
            watch.spawn(async { reflector.run().await });
        }
        let watched = Self {
            context: context.clone(),
            sources: sources.clone(),
            map,
            slow: Mutex::default(),
        };
        (watched, watch)
    }

    /// `news` learns when the answer would be another.
    async fn files_of(
        &self,
        kustomization: KustomizationRef<'_>,
        key: &Key,
        patience: Duration,
        news: &mut Triggers,
    ) -> Files {
        let (spec, deadline) = (kustomization.spec, Instant::now() + patience);
        loop {
            let offer = self.sources.offer(spec.source_ref.kind.kind(), key, news);
            return match timeout(PATIENCE, offer).await {
                Ok(Ok(offer)) => {
                    self.open(offer, spec.effective_timeout(), deadline, news)
                        .await
                }
                Ok(Err(Unavailable::Fetching | Unavailable::NoArtifact { is_awaited: true })) => {
                    if timeout_at(deadline, news.fired()).await.is_err() {
                        return Files::Pending;
                    }
                    *news = Triggers::default();
                    continue;
                }
                Ok(Err(Unavailable::Unread(error))) if error.code() == Some(404) => Files::Missing,
                Ok(Err(Unavailable::Unread(error))) if error.code() == Some(403) => Files::Absent,
                Ok(Err(Unavailable::NoArtifact { .. })) => Files::Absent,
                Ok(Err(Unavailable::Lost(revision))) => Files::Unavailable(Some(revision)),
                Ok(Err(Unavailable::Unread(_))) | Err(_) => Files::Unavailable(None),
            };
        }
    }

    /// A download that takes too long goes on, so that a later scan has the files at hand.
    async fn open(
        &self,
        offer: Offer,
        limit: Duration,
        deadline: Instant,
        news: &mut Triggers,
    ) -> Files {
        let (sources, revision) = (self.sources.clone(), offer.artifact.revision.clone());
        let mut download = tokio::spawn(async move { sources.open(&offer, limit).await.ok() });
        match timeout_at(deadline, &mut download).await {
            Ok(Ok(Some(snapshot))) => return Files::At(snapshot),
            Ok(_) => {}
            Err(_) => news.add(String::new(), async {
                if !matches!(download.await, Ok(Some(_))) {
                    std::future::pending().await
                }
            }),
        }
        Files::Unavailable(Some(revision))
    }
}

impl AsKustomization for Decoded<Kustomization> {
    fn kustomization(&self) -> Option<KustomizationRef<'_>> {
        self.parts()
    }
}

/// Whether two states of a Kustomization claim the same, given the same source.
fn claim_alike(a: Option<KustomizationRef<'_>>, b: Option<KustomizationRef<'_>>) -> bool {
    let (Some(a), Some(b)) = (a, b) else {
        return a.is_none() && b.is_none();
    };
    // A deletion counts as a generation.
    (&a.metadata.uid, a.metadata.generation, &a.status.inventory)
        == (&b.metadata.uid, b.metadata.generation, &b.status.inventory)
}

impl FleetView for Watched {
    fn members(&self) -> Vec<Arc<dyn AsKustomization>> {
        self.map
            .values()
            .into_iter()
            .map(|member| member as _)
            .collect()
    }

    fn member(&self, name: &Owner) -> Option<Arc<dyn AsKustomization>> {
        Some(self.map.get(&name.into())?)
    }

    fn admits(&self, kustomization: KustomizationRef<'_>) -> bool {
        source_key(&self.context.config, kustomization).is_ok()
    }

    fn files<'a>(
        &'a self,
        kustomization: KustomizationRef<'a>,
    ) -> BoxFuture<'a, (Files, Option<News>)> {
        Box::pin(async move {
            let Ok(key) = source_key(&self.context.config, kustomization) else {
                return (Files::Absent, None);
            };
            let source = (kustomization.spec.source_ref.kind.kind().name, key);
            let patience = if lock(&self.slow).remove(&source) {
                SHORT_PATIENCE
            } else {
                PATIENCE
            };
            let mut news = Triggers::default();
            let files = self
                .files_of(kustomization, &source.1, patience, &mut news)
                .await;
            if matches!(files, Files::Pending | Files::Unavailable(_)) {
                lock(&self.slow).insert(source);
            }
            (
                files,
                Some(async move { drop(news.fired().await) }.boxed().shared()),
            )
        })
    }

    fn until_changed(
        &self,
        name: &Owner,
        seen: Option<Arc<dyn AsKustomization>>,
    ) -> BoxFuture<'static, ()> {
        let mut news = self.map.subscribe(&name.into());
        Box::pin(async move {
            while claim_alike(
                news.current().as_ref().and_then(|now| now.parts()),
                seen.as_ref().and_then(|seen| seen.kustomization()),
            ) {
                news.changed().await;
            }
        })
    }
}
