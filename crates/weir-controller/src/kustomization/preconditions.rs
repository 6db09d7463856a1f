//! What must be there before a build: a source with an artifact, and ready dependencies.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kube::Api;
use kube::api::ApiResource;
use weir_api::{Kustomization, SourceKind};
use weir_apply::{ApiError, with_deadline};
use weir_engine::{Checks, KustomizationRef};

use super::teardown::dependencies;
use super::{Failure, KsRun, KustomizationReconciler};
use crate::Config;
use crate::conditions::READY;
use crate::context::Context;
use crate::decoded::Decoded;
use crate::sources::{Offer, Unavailable};
use crate::undecoded::Undecoded;
use crate::watch_map::Key;

/// How long a wait for a dependency that is only queued goes unreported.
const LONGEST_QUIET: Duration = Duration::from_secs(30);
/// A source or dependency that is busy for longer is waiting for something.
const QUICK_RUN: Duration = Duration::from_secs(3);

impl KustomizationReconciler {
    pub(super) async fn offer(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        first_run: Instant,
    ) -> Result<Offer, Failure> {
        let source = &kustomization.spec.source_ref;
        let key = source_key(&self.context.config, kustomization)?;
        let offer = self.sources.offer(source.kind, &key, run.triggers).await;
        offer.map_err(|cause| match cause {
            Unavailable::Unread(error) if error.code() == Some(404) => Failure::NoSource(format!(
                "{}.source.toolkit.fluxcd.io {:?} not found",
                source.kind.kind().name,
                key.name
            )),
            Unavailable::Unread(error) => Failure::SourceUnread(error),
            // A new source is most often about to be fetched.
            Unavailable::NoArtifact { .. }
                if kustomization.status.conditions.is_empty()
                    && first_run.elapsed() < QUICK_RUN =>
            {
                let subject = format!("{}/{key}", source.kind.kind().name);
                run.triggers.add(subject, tokio::time::sleep(QUICK_RUN));
                Failure::CatchingUp
            }
            Unavailable::NoArtifact { .. } => Failure::NoArtifact,
            Unavailable::Lost(_) => Failure::ArtifactGone,
            Unavailable::Fetching => Failure::SourceFetching,
        })
    }

    /// Fails on the first that is not ready, and arranges for a run when that one changes.
    pub(super) async fn require_dependencies(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        checks: &Checks,
        revision: &str,
        quiet_since: &mut Option<Instant>,
    ) -> Result<(), Failure> {
        let was_quiet_since = quiet_since.take();
        for requirement in &checks.dependencies {
            let key = Key::new(&requirement.namespace, &requirement.name);
            let mut news = self.fleet.subscribe(&key);
            // One in another shard is not watched.
            let watched = news.current();
            let dependency = match watched.clone() {
                Some(dependency) => Ok(dependency),
                None => read(&self.context, &key).await,
            };
            let obstacle = match &dependency {
                Ok(dependency) => {
                    let dependency = dependency.decoded();
                    requirement.obstacle(
                        kustomization,
                        dependency,
                        dependency.is_some_and(|it| kustomization.is_ahead_of(it, revision)),
                    )
                }
                Err(error) => Some(format!("not found: {error}")),
            };
            let Some(obstacle) = obstacle else { continue };
            // Its own status writes would wake a Kustomization that depends on itself.
            if key != run.key {
                run.triggers
                    .add(format!("Kustomization/{key}"), news.until(|_| true));
            }
            if let Some(dependency) = watched.as_ref().and_then(|watched| watched.decoded()) {
                run.worker.lend_urgency(&key);
                run.worker.lend_urgency(&run.key);
                let since = *quiet_since.insert(was_quiet_since.unwrap_or_else(Instant::now));
                let is_settled = run.conditions().is_true(READY)
                    && run.status.observed_generation == Some(run.object.generation())
                    && !run.object.awaits_answer();
                if is_settled
                    && let Some(grace) = grace(kustomization, dependency, revision)
                    && let Some(left) = LONGEST_QUIET.checked_sub(since.elapsed())
                {
                    run.triggers.add(
                        format!("Kustomization/{key}"),
                        tokio::time::sleep(grace.min(left)),
                    );
                    return Err(Failure::CatchingUp);
                }
            }
            let cycle = self
                .cycle_through(&run.key)
                .map(|cycle| format!(", because of a cycle: {cycle}"));
            return Err(Failure::Dependency(format!(
                "dependency '{key}' {obstacle}{}",
                cycle.unwrap_or_default()
            )));
        }
        Ok(())
    }

    fn cycle_through(&self, start: &Key) -> Option<String> {
        self.fleet
            .cycle_through(start, |key, object| dependencies(key, object).collect())
    }
}

/// The source that a Kustomization names, unless the flags forbid it.
pub(super) fn source_key(
    config: &Config,
    kustomization: KustomizationRef<'_>,
) -> Result<Key, Failure> {
    let (own, source) = (
        Key::of(kustomization.metadata),
        &kustomization.spec.source_ref,
    );
    let key = own.resolve(source.namespace.as_deref(), &source.name);
    let denied = |why: &str| {
        Failure::AccessDenied(format!(
            "can't access '{}/{key}', {why}",
            source.kind.kind().name
        ))
    };
    if !config.cross_namespace_refs && key.namespace != own.namespace {
        return Err(denied("cross-namespace references have been blocked"));
    }
    if !config.external_artifacts && source.kind == SourceKind::ExternalArtifact {
        return Err(denied("ExternalArtifact feature gate is disabled"));
    }
    Ok(key)
}

pub(super) async fn read(
    context: &Context,
    key: &Key,
) -> Result<Arc<Decoded<Kustomization>>, ApiError> {
    let kind = ApiResource::erase::<Kustomization>(&());
    let api = Api::<Undecoded>::namespaced_with(context.client.clone(), &key.namespace, &kind);
    Ok(Arc::new(Decoded::decode(
        with_deadline(api.get(&key.name)).await?,
    )))
}

/// For how long a Ready Kustomization may stay so, while it waits for this dependency.
fn grace(
    dependent: KustomizationRef<'_>,
    dependency: KustomizationRef<'_>,
    revision: &str,
) -> Option<Duration> {
    let ready = dependency
        .status
        .conditions
        .iter()
        .find(|condition| condition.type_ == READY)?;
    match ready.status.as_str() {
        "True" if !dependency.spec.suspend && dependent.is_ahead_of(dependency, revision) => {
            Some(LONGEST_QUIET)
        }
        "Unknown" => {
            let busy_for = SystemTime::from(ready.last_transition_time.0).elapsed();
            QUICK_RUN.checked_sub(busy_for.unwrap_or_default())
        }
        _ => None,
    }
}
