//! Reconciles a source of any kind: has it fetched, stores the artifact, and reports.

use std::convert::Infallible;

use futures::FutureExt;
use futures::future::BoxFuture;
use weir_api::{Artifact, FluxResource, FluxStatus, SourceResource};

use super::content::Content;
use super::failure::{ABNORMAL, Failure};
use super::fetch::{Fetch, Fetched, Wording};
use super::location;
use super::means::Means;
use super::storage::{Artifacts, Store};
use crate::runtime::conditions::{SUCCEEDED, Truth};
use crate::runtime::notice::Severity;
use crate::runtime::reconciler::{Reconciler, Spec};
use crate::runtime::run::Run;
use crate::runtime::schedule::Next;
use crate::runtime::supervisor::supervise;
use crate::runtime::watch_map::{Key, WatchMap};

const IN_STORAGE: &str = "ArtifactInStorage";

/// A fetch mostly waits for its server, and a few that hang must not hold up the rest.
const FETCHES_PER_WORKER: usize = 2;

/// Reconciles the sources of one kind, for as long as it is polled.
pub(super) fn reconcile_all<F: Fetch>(means: &Means) -> BoxFuture<'static, Infallible> {
    let (context, all) = (means.context().clone(), WatchMap::default());
    let reconciler = SourceReconciler {
        fetcher: F::new(means.clone(), all.clone()),
        store: means.sources.storage.of(F::Kind::KIND),
        means: means.clone(),
    };
    // Whatever is left is from before another controller had its turn.
    (reconciler.store.keys().iter()).for_each(|key| reconciler.forget(key));
    async move {
        let workers = context.config.workers.saturating_mul(FETCHES_PER_WORKER);
        supervise(context, reconciler, all, workers).await
    }
    .boxed()
}

struct SourceReconciler<F> {
    fetcher: F,
    store: Store,
    means: Means,
}

impl<F: Fetch> Reconciler for SourceReconciler<F> {
    type Kind = F::Kind;
    type Memory = (Artifacts, F::Memory);

    async fn reconcile(
        &self,
        run: &mut Run<'_, F::Kind>,
        spec: &Spec<F::Kind>,
        (artifacts, memory): &mut Self::Memory,
    ) -> Next {
        run.enter_phase(match artifacts.current() {
            Some(_) => "reconciliation in progress",
            None => "building artifact",
        });
        let was_failing = run
            .status
            .ready()
            .is_some_and(|ready| ready.status == "False");
        let result = async {
            let Fetched { content, wording } = self.fetcher.fetch(run, spec, memory).await?;
            let artifact = self.store(run, artifacts, content).await?;
            let previous = mark_stored::<F>(run, &artifact, &wording);
            announce(run, &artifact, previous, wording, was_failing).await;
            Ok(())
        };
        let Err(failure): Result<_, Failure> = result.await else {
            return Next::Around(F::Kind::interval(spec).0);
        };
        if matches!(failure, Failure::Failed { .. }) && artifacts.current().is_none() {
            // Its server answers, and may well have the last artifact that was good.
            let announced = F::Kind::published(&mut run.status).artifact.clone();
            let restored = match announced.filter(|_| failure.is_about_content()) {
                Some(announced) => self.restore(run, spec, artifacts, &announced).await.ok(),
                None => None,
            };
            show::<F>(run, restored.as_ref().map(|(artifact, _)| artifact));
            if restored.is_none() {
                run.conditions().remove(IN_STORAGE);
            }
        }
        failure.report(run).await
    }

    fn rest(&self, run: &mut Run<'_, F::Kind>) {
        run.observe_generation();
    }

    async fn recover(
        &self,
        run: &mut Run<'_, F::Kind>,
        spec: &Spec<F::Kind>,
        (artifacts, _): &mut Self::Memory,
    ) -> Next {
        let is_sound = match artifacts.current() {
            Some(stored) => !stored.payload.is_damaged().await,
            None => false,
        };
        let announced = F::Kind::published(&mut run.status).artifact.clone();
        let Some(announced) = announced.filter(|_| !is_sound) else {
            return Next::Never;
        };
        match self.restore(run, spec, artifacts, &announced).await {
            Ok((artifact, wording)) => {
                mark_stored::<F>(run, &artifact, &wording);
                Next::Never
            }
            // The artifact stays in the status, as the only record of what to fetch.
            Err(failure) => failure.report(run).await,
        }
    }

    /// Even an empty list tells the source's users that there is nothing more to wait for.
    fn conclude(&self, key: &Key, (artifacts, _): &Self::Memory) {
        self.store.publish(key, Some(artifacts.clone()));
    }

    fn forget(&self, key: &Key) {
        self.store.publish(key, None);
        let (cache, entry) = self.means.cache::<F::Kind>(key);
        cache.forget(&entry);
    }
}

impl<F: Fetch> SourceReconciler<F> {
    async fn restore(
        &self,
        run: &mut Run<'_, F::Kind>,
        spec: &Spec<F::Kind>,
        artifacts: &mut Artifacts,
        announced: &Artifact,
    ) -> Result<(Artifact, Wording), Failure> {
        // Boxed, since it is seldom needed.
        let Fetched { content, wording } =
            Box::pin(self.fetcher.restore(run, spec, announced)).await?;
        Ok((self.store(run, artifacts, content).await?, wording))
    }

    async fn store(
        &self,
        run: &mut Run<'_, F::Kind>,
        artifacts: &mut Artifacts,
        content: Content,
    ) -> Result<Artifact, Failure> {
        let announced = F::Kind::published(&mut run.status).artifact.as_ref();
        let stored = self
            .store
            .put(&run.key, artifacts, content, announced)
            .await;
        stored.map_err(|error| {
            // The rest of the status must go on describing the artifact that stays.
            let conditions = std::mem::take(run.status.common().conditions);
            run.status = run.object.status.clone();
            *run.status.common().conditions = conditions;
            Failure::unstored(error)
        })
    }
}

/// Returns the artifact that the status named before.
fn mark_stored<F: Fetch>(
    run: &mut Run<'_, F::Kind>,
    artifact: &Artifact,
    wording: &Wording,
) -> Option<Artifact> {
    let reason = wording.reason.unwrap_or(SUCCEEDED);
    let mut conditions = run.conditions();
    ABNORMAL.iter().for_each(|kind| conditions.remove(kind));
    conditions.set(IN_STORAGE, Truth::True, reason, &wording.ready);
    run.succeed(reason, &wording.ready);
    show::<F>(run, Some(artifact))
}

/// Puts the artifact in the status, and returns the one that was there.
fn show<F: Fetch>(run: &mut Run<'_, F::Kind>, artifact: Option<&Artifact>) -> Option<Artifact> {
    let published = F::Kind::published(&mut run.status);
    if let Some(alias) = published.alias {
        *alias = artifact.and_then(|artifact| location::alias(artifact, F::ALIAS));
    }
    std::mem::replace(published.artifact, artifact.cloned())
}

async fn announce<K: SourceResource>(
    run: &mut Run<'_, K>,
    artifact: &Artifact,
    previous: Option<Artifact>,
    wording: Wording,
    was_failing: bool,
) {
    for (name, value) in [
        ("revision", &artifact.revision),
        ("digest", &artifact.digest),
    ] {
        run.event_metadata
            .insert(format!("{}/{name}", K::KIND.group()), value.clone());
    }
    match previous.filter(|old| old.digest == artifact.digest) {
        None => {
            run.event(
                Severity::Info,
                wording.reason.unwrap_or("NewArtifact"),
                &wording.stored,
            )
            .await
        }
        Some(_) if was_failing => {
            run.event(
                Severity::Info,
                wording.reason.unwrap_or(SUCCEEDED),
                &wording.stored,
            )
            .await
        }
        Some(old) if old.revision == artifact.revision => {
            let (reason, message) = wording.unchanged;
            run.event(Severity::Trace, reason, &message).await;
        }
        Some(_) => {}
    }
}
