//! The HelmReleases of every shard, which are followed whoever reconciles them: a prune must know what they want.

use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::runtime::watcher;
use tokio::task::JoinSet;
use weir_api::{FluxStatus, HelmRelease, Inventory, kinds};
use weir_apply::Owner;
use weir_engine::release::LoadedChart;
use weir_engine::{AsRelease, ChartState, Engine, News, PATIENCE, ReleaseRef, ReleaseView};

use super::chart_source::{Charts, NoChart};
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::reflector::Reflector;
use crate::runtime::run::Triggers;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::WatchMap;
use crate::source::Sources;

type Map = WatchMap<Decoded<HelmRelease>>;

pub(crate) struct Releases {
    pub(super) context: Arc<Context>,
    pub(super) engine: Arc<Engine>,
    pub(super) charts: Charts,
    pub(super) map: Map,
    /// A shard's own watch selects too few.
    _all_shards: JoinSet<()>,
}

impl Releases {
    /// Returns after the first list.
    pub(crate) async fn start(
        context: &Arc<Context>,
        engine: &Arc<Engine>,
        sources: &Arc<Sources>,
    ) -> Arc<Self> {
        let (map, mut watch) = (Map::default(), JoinSet::new());
        let mut all = reflector(context, &map);
        all.fill().await;
        if context.config.shard.is_some() {
            watch.spawn(async { all.run().await });
        }
        Arc::new(Self {
            charts: Charts::new(context, engine, sources),
            context: context.clone(),
            engine: engine.clone(),
            map,
            _all_shards: watch,
        })
    }

    /// What the supervisor is to fill.
    pub(super) fn own_map(&self) -> Map {
        match self.context.config.shard {
            Some(_) => Map::default(),
            None => self.map.clone(),
        }
    }

    /// Keeps the map current while no supervisor does.
    pub(super) async fn follow(&self) -> Infallible {
        match self.context.config.shard {
            Some(_) => std::future::pending().await,
            None => reflector(&self.context, &self.map).run().await,
        }
    }
}

fn reflector(context: &Context, map: &Map) -> Reflector<Undecoded, Decoded<HelmRelease>> {
    let api = context.watched(&kinds::HELM_RELEASE.resource());
    Reflector::new(api, watcher::Config::default(), map, Decoded::decode)
}

impl AsRelease for Decoded<HelmRelease> {
    fn release(&self) -> Option<ReleaseRef<'_>> {
        self.parts()
    }
}

/// All of a HelmRelease that bears on its claims.
#[derive(PartialEq)]
struct Claim<'a> {
    uid: &'a Option<String>,
    generation: Option<i64>,
    inventory: &'a Option<Inventory>,
    values: &'a Option<String>,
    ready: Option<(&'a String, Option<i64>)>,
}

fn claim(release: ReleaseRef<'_>) -> Claim<'_> {
    let (metadata, status) = (release.metadata, release.status);
    let ready = status
        .ready()
        .map(|ready| (&ready.status, status.observed_generation));
    Claim {
        uid: &metadata.uid,
        generation: metadata.generation,
        inventory: &status.inventory,
        values: &status.last_attempted_config_digest,
        ready,
    }
}

impl ReleaseView for Releases {
    fn members(&self) -> Vec<Arc<dyn AsRelease>> {
        self.map
            .values()
            .into_iter()
            .map(|member| member as _)
            .collect()
    }

    fn chart<'a>(&'a self, release: ReleaseRef<'a>) -> BoxFuture<'a, (ChartState, News)> {
        Box::pin(async move {
            let mut news = Triggers::default();
            let state = match self.charts.find(release, None, &mut news).await {
                Ok(found) if self.charts.is_behind(&found, &mut news).await => ChartState::Pending,
                Ok(found) => ChartState::At(found.package),
                Err(NoChart::Awaited(_) | NoChart::Fetching) => ChartState::Pending,
                Err(_) => ChartState::Absent,
            };
            (
                state,
                async move { drop(news.fired().await) }.boxed().shared(),
            )
        })
    }

    fn load<'a>(&'a self, release: ReleaseRef<'a>) -> BoxFuture<'a, Option<Arc<LoadedChart>>> {
        Box::pin(async move {
            let found = self
                .charts
                .find(release, None, &mut Triggers::default())
                .await
                .ok()?;
            self.charts.load(&found, PATIENCE).await.ok()
        })
    }

    fn until_changed(
        &self,
        name: &Owner,
        seen: Option<Arc<dyn AsRelease>>,
    ) -> BoxFuture<'static, ()> {
        let mut news = self.map.subscribe(&name.into());
        Box::pin(async move {
            let seen = || seen.as_ref().and_then(|seen| seen.release()).map(claim);
            while news
                .current()
                .as_ref()
                .and_then(|now| now.parts())
                .map(claim)
                == seen()
            {
                news.changed().await;
            }
        })
    }
}
