//! Reconciles a Kustomization: from its source's files to objects in a cluster, and back to status.

mod delivery;
mod drift;
mod failure;
mod finalize;
mod fleet;
mod history;
mod memory;
mod neighbours;
mod observe;
mod pruning;
mod reconciler;
mod resource;
mod sharing;
mod source_ref;
mod stand_in;
mod timing;
mod triage;

use std::convert::Infallible;
use std::sync::Arc;

use weir_api::{Kustomization, KustomizationSpec, KustomizationStatus};
use weir_apply::OwnerKind;
use weir_engine::{CHANGE_HELD, Claims, Engine, KustomizationRef, ReleaseView};

use self::failure::Failure;
use self::fleet::Watched;
use self::history::Edition;
use self::memory::Memory;
use self::neighbours::Neighbours;
use self::reconciler::KustomizationReconciler;
use self::resource::{APPLIED, KsRun, configs_of, tag_events};
use crate::owner::configs::ConfigWatches;
use crate::owner::dependencies::Dependencies;
use crate::owner::verdict::Verdict;
use crate::owner::{change_held, wait_for};
use crate::runtime::conditions::READY;
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::notice::Severity;
use crate::runtime::queue::Urgency;
use crate::runtime::reconciler::{Reconciler, Wake};
use crate::runtime::run::Triggers;
use crate::runtime::schedule::{Next, jittered};
use crate::runtime::supervisor;
use crate::runtime::watch_map::{Key, WatchMap};
use crate::source::Sources;

/// Returns the claims of the whole fleet, and the work of reconciling its Kustomizations.
pub(crate) async fn start(
    context: &Arc<Context>,
    engine: &Arc<Engine>,
    sources: &Arc<Sources>,
    releases: Arc<dyn ReleaseView>,
) -> (Arc<Claims>, impl Future<Output = Infallible> + use<>) {
    let fleet = WatchMap::default();
    let (watched, other_shards) = Watched::start(context, sources, &fleet).await;
    let neighbours = Neighbours::new(&fleet, &watched.map);
    let claims = Arc::new(Claims::new(engine.clone(), Box::new(watched)).with_releases(releases));
    let reconciler = KustomizationReconciler {
        neighbours,
        claims: claims.clone(),
        verdict: Verdict::new(context, &fleet),
        configs: ConfigWatches::watch(context).await,
        dependencies: Dependencies {
            context: context.clone(),
            fleet: fleet.clone(),
        },
        context: context.clone(),
        engine: engine.clone(),
        sources: sources.clone(),
        fleet: fleet.clone(),
    };
    let (context, workers) = (context.clone(), context.config.workers);
    (claims, async move {
        let _other_shards = other_shards;
        supervisor::supervise(context, reconciler, fleet, workers).await
    })
}

impl Reconciler for KustomizationReconciler {
    type Kind = Kustomization;
    type Memory = Memory;

    const YIELDS_WHEN_STALLED: bool = true;

    fn manages_objects(status: &KustomizationStatus) -> bool {
        (status.inventory.iter()).any(|inventory| !inventory.entries.is_empty())
    }

    async fn triage(
        &self,
        object: &Decoded<Kustomization>,
        memory: &Memory,
        wake: Wake,
        triggers: &mut Triggers,
    ) -> Urgency {
        self.urgency(object, memory, wake, triggers).await
    }

    async fn reconcile(
        &self,
        run: &mut KsRun<'_>,
        spec: &KustomizationSpec,
        memory: &mut Memory,
    ) -> Next {
        let object = run.object.clone();
        // The one that it stands in for is about to give it an inventory, and to delete it.
        if object.with(spec).stands_in_for().is_some() {
            return Next::Postponed;
        }
        if let Some(next) = self.observe_if_asked(run, object.with(spec), memory).await {
            return next;
        }
        memory.begin_run(&object, spec.interval.0);
        match self.attempt(run, object.with(spec), memory).await {
            // Saved first, since the event turns a commit's status green.
            Ok(()) if run.finish().await.is_err() => Next::BackOff(spec.interval.0),
            Ok(()) if run.conditions().is_true(CHANGE_HELD) => memory.next_run(spec.interval.0),
            Ok(()) => {
                let message = format!(
                    "Reconciliation finished in {}, next run in {}",
                    run.elapsed(),
                    spec.interval
                );
                run.event_metadata.insert(
                    "kustomize.toolkit.fluxcd.io/commit_status".into(),
                    "update".into(),
                );
                run.closing_event(Severity::Info, APPLIED, &message).await;
                memory.next_run(jittered(
                    spec.interval.0,
                    self.context.config.interval_jitter_percentage,
                ))
            }
            Err(failure) => {
                failure
                    .report(run, spec, self.context.config.requeue_dependency)
                    .await
            }
        }
    }

    async fn until_chore(&self, object: &Decoded<Kustomization>, memory: &Memory) {
        self.until_drift(object, memory).await;
    }

    async fn do_chore(
        &self,
        run: &mut KsRun<'_>,
        spec: &KustomizationSpec,
        memory: &mut Memory,
    ) -> bool {
        let object = run.object.clone();
        self.repair(run, object.with(spec), memory).await
    }

    fn synced(&self) {
        self.verdict.give_when_due();
    }

    fn review(&self, run: &mut KsRun<'_>) {
        self.verdict.note(run);
    }

    fn conclude(&self, _key: &Key, memory: &Memory) {
        if let Some(parent) = &memory.successor_of {
            self.neighbours.notify(parent);
        }
    }

    fn forget(&self, key: &Key) {
        self.verdict.forget(key);
        self.claims
            .forget(&OwnerKind::Kustomization.named(&key.namespace, &key.name));
        self.neighbours.forget(key);
        self.context.metrics.owners.forget::<Kustomization>(key);
    }

    /// Suspending is a new generation, which must not hold up dependents of what is Ready.
    fn rest(&self, run: &mut KsRun<'_>) {
        if run.conditions().is_true(READY) {
            run.observe_generation();
        }
    }

    async fn finalize(
        &self,
        run: &mut KsRun<'_>,
        spec: &KustomizationSpec,
        memory: &mut Memory,
    ) -> Result<(), Next> {
        if self.context.config.observe {
            return Ok(());
        }
        let object = run.object.clone();
        if let Err(failure) = self.clean_up(run, object.with(spec), memory).await {
            let only_waits = matches!(failure, Failure::Finalizing(_) | Failure::Outdated);
            let next = failure
                .report(run, spec, self.context.config.requeue_dependency)
                .await;
            return Err(if only_waits {
                next
            } else {
                Next::BackOff(spec.effective_timeout())
            });
        }
        Ok(())
    }
}

impl KustomizationReconciler {
    async fn attempt(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        memory: &mut Memory,
    ) -> Result<(), Failure> {
        if kustomization.spec.kube_config.is_some() {
            run.worker.mark_remote();
        }
        let checks = self.engine.checks(kustomization)?;
        self.configs.wake_for(run, configs_of(kustomization.spec));
        let first_run = *memory.first_run.get_or_insert(run.started);
        let offer = source_ref::offer(
            &self.sources,
            &self.context.config,
            run,
            kustomization,
            first_run,
        )
        .await?;
        let artifact = &offer.artifact;
        let origin = artifact.metadata.get("org.opencontainers.image.revision");
        tag_events(run, Some(&artifact.revision), origin);
        let is_behind =
            |other: KustomizationRef<'_>| kustomization.is_ahead_of(other, &artifact.revision);
        let (required, quiet_since) = (&checks.dependencies, &mut memory.quiet_since);
        (self.dependencies)
            .require(run, kustomization, required, is_behind, quiet_since)
            .await?;

        let owner = (kustomization, kustomization.identity());
        wait_for::require(run, &self.engine, owner, &checks).await?;

        let build = self.build(run, kustomization, &offer).await;
        if build.is_err() {
            change_held::clear(run, &self.engine).await;
            memory.held = None;
        }
        let latest = Edition {
            build: build?,
            revision: artifact.revision.clone(),
            origin: origin.cloned(),
        };
        let earlier = memory.build.replace(latest.build.clone());
        let meters = &self.context.metrics.owners;
        meters.count_build(earlier.as_ref().is_some_and(|it| it.is(&latest.build)));
        // A series that begins at 1 hides its first increase.
        meters.count_repairs::<Kustomization>(&run.key, 0);
        let Some(edition) =
            Box::pin(self.admit(run, kustomization, latest, earlier, memory)).await?
        else {
            let last = run.status.history.first();
            let has_succeeded = last.is_none_or(|it| it.last_reconciled_status == APPLIED);
            match run
                .status
                .last_applied_revision
                .clone()
                .filter(|_| has_succeeded)
            {
                Some(revision) => run.succeed(APPLIED, &format!("Applied revision: {revision}")),
                None => change_held::report_nothing_applied(run),
            }
            return Ok(());
        };
        let (build, revision) = (edition.build.clone(), &edition.revision);
        tag_events(run, Some(revision), edition.origin.as_ref());
        let delivered = self
            .deliver(run, kustomization, build, checks, revision, memory)
            .await;
        if let Some(reason) = delivered
            .as_ref()
            .map_or_else(Failure::history_reason, |()| Some(APPLIED))
        {
            let is_kept = kustomization.timing().may_hold() || memory.has_needless_copy;
            history::record(run, &edition, reason, is_kept);
        }
        delivered?;
        run.succeed(APPLIED, &format!("Applied revision: {revision}"));
        run.status.last_applied_revision = Some(edition.revision);
        run.status.last_applied_origin_revision = edition.origin;
        Ok(())
    }
}
