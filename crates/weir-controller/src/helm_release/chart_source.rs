//! Finds the chart that a HelmRelease asks for, and says why there may be none.

use std::sync::Arc;
use std::time::Duration;

use weir_api::kinds::{self, Kind};
use weir_apply::{Owner, OwnerKind};
use weir_engine::release::{ChartError, LoadedChart, Package};
use weir_engine::{Engine, ReleaseRef};

use crate::Config;
use crate::owner::refusal;
use crate::runtime::context::Context;
use crate::runtime::run::Triggers;
use crate::runtime::watch_map::Key;
use crate::source::{Announcement, Obstacle, Offer, Sources, Unavailable, chart_request};

/// Why there is no chart.
pub(super) enum NoChart {
    /// The flags forbid the source.
    Denied(String),
    Unread(String),
    /// The source is at work. With the message for Ready.
    Awaited(String),
    Failed(String),
    /// Its artifact went with an earlier process.
    Lost,
    /// weir has just started, and will have it in a moment.
    Fetching,
}

pub(super) struct Found {
    pub(super) package: Package,
    offer: Offer,
    key: Key,
    source: Arc<Announcement>,
}

impl Found {
    /// The Kustomization that applies the source.
    pub(super) fn maker(&self) -> Option<Owner> {
        OwnerKind::Kustomization.owner_in(|key| self.source.labels.get(key).map(String::as_str))
    }
}

pub(super) struct Charts {
    context: Arc<Context>,
    engine: Arc<Engine>,
    pub(super) sources: Arc<Sources>,
}

/// The source that a HelmRelease names, unless the flags forbid it.
pub(super) fn source_of(
    config: &Config,
    release: ReleaseRef<'_>,
) -> Result<(&'static Kind, Key), NoChart> {
    let source = release.source();
    let kind = kinds::find(&source.group, &source.kind).unwrap_or(&kinds::HELM_CHART);
    let key = Key::new(&source.namespace, &source.name);
    match refusal::of_source(config, &Key::of(release.metadata), kind, &key) {
        Some(message) => Err(NoChart::Denied(message)),
        None => Ok((kind, key)),
    }
}

impl Charts {
    pub(super) fn new(
        context: &Arc<Context>,
        engine: &Arc<Engine>,
        sources: &Arc<Sources>,
    ) -> Self {
        Self {
            context: context.clone(),
            engine: engine.clone(),
            sources: sources.clone(),
        }
    }

    /// `least` is a generation that the source is known to have. `triggers` learns of any other answer.
    pub(super) async fn find(
        &self,
        release: ReleaseRef<'_>,
        least: Option<i64>,
        triggers: &mut Triggers,
    ) -> Result<Found, NoChart> {
        let (kind, key) = source_of(&self.context.config, release)?;
        let source = self.sources.announcement(kind, &key, least, triggers).await;
        let source = match source {
            Ok(source) => source,
            Err(error) => {
                return Err(NoChart::Unread(
                    self.sources.unread(kind, &key, &error).await,
                ));
            }
        };
        let not_ready = |cause: &str| format!("{} '{key}' is not ready: {cause}", kind.name);
        let unobserved = || {
            NoChart::Awaited(not_ready(
                "latest generation of object has not been reconciled",
            ))
        };
        let template = release.helm_chart();
        if template.is_some_and(|it| chart_request(&it["spec"]) != source.standing.request) {
            return Err(unobserved());
        }
        // An observer writes no status for the sources that it fetches.
        let config = &self.context.config;
        match source
            .standing
            .obstacle
            .as_ref()
            .filter(|_| kind.is_served())
        {
            Some(Obstacle::Unobserved) if !config.observe => return Err(unobserved()),
            Some(Obstacle::Failed(message)) => return Err(NoChart::Failed(not_ready(message))),
            _ => {}
        }
        let offer = self.sources.offer(kind, &key, triggers).await;
        let offer = offer.map_err(|cause| match cause {
            Unavailable::Unread(error) => NoChart::Unread(error.to_string()),
            Unavailable::NoArtifact { is_awaited: true } => {
                NoChart::Awaited(not_ready("does not have an artifact"))
            }
            Unavailable::NoArtifact { .. } => {
                NoChart::Failed(not_ready("does not have an artifact"))
            }
            Unavailable::Lost(_) => NoChart::Lost,
            Unavailable::Fetching => NoChart::Fetching,
        })?;
        let revision = &offer.artifact.revision;
        let package = Package {
            digest: offer.artifact.digest.clone(),
            oci_revision: (*kind != kinds::HELM_CHART && revision.contains(':'))
                .then(|| revision.clone()),
        };
        Ok(Found {
            package,
            offer,
            key,
            source,
        })
    }

    /// Whether it is a HelmChart that has yet to see the latest revision of its Git repository or bucket.
    pub(super) async fn is_behind(&self, found: &Found, triggers: &mut Triggers) -> bool {
        let Some((kind, name, seen)) = found.source.standing.upstream.as_deref() else {
            return false;
        };
        let key = found.key.resolve(None, name);
        let upstream = self
            .sources
            .offer(kind.kind(), &key, &mut Triggers::default())
            .await;
        let is_behind = upstream.is_ok_and(|upstream| upstream.artifact.revision != *seen);
        if is_behind {
            // It may see the revision, and keep its artifact.
            triggers.add(
                format!("HelmChart/{}", found.key),
                tokio::time::sleep(Duration::from_millis(250)),
            );
        }
        is_behind
    }

    pub(super) async fn load(
        &self,
        found: &Found,
        timeout: Duration,
    ) -> Result<Arc<LoadedChart>, ChartError> {
        // Only a download shows that another controller's artifact has the digest that it claims.
        if !found.offer.is_fetched() {
            self.sources.open(&found.offer, timeout).await?;
        }
        if let Some(chart) = self.engine.chart_at_hand(&found.package) {
            return Ok(chart);
        }
        let file = self.sources.package(&found.offer, timeout).await?;
        self.engine.load_chart(&found.package, file).await
    }
}
