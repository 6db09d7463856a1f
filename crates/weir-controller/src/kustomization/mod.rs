//! Reconciles a Kustomization: from its source's files to objects in a cluster, and back to status.

mod configs;
mod delivery;
mod drift;
mod failure;
mod finalize;
mod fleet;
mod health;
mod history;
mod meters;
mod neighbours;
mod notice;
mod observe;
mod preconditions;
mod pruning;
mod sharing;
mod stand_in;
mod teardown;
mod triage;
mod verdict;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use weir_api::{Kustomization, KustomizationSpec, KustomizationStatus};
use weir_apply::{Applier, OwnerKind};
use weir_engine::{Applied, Build, Claims, ConnectError, KustomizationRef, PruneHold};

use self::configs::Configs;
use self::failure::Failure;
use self::fleet::Watched;
pub(crate) use self::meters::Meters;
use self::neighbours::Neighbours;
use self::sharing::Sharing;
pub(crate) use self::verdict::Observations;
use self::verdict::Verdict;
use crate::conditions::READY;
use crate::context::Context;
use crate::decoded::Decoded;
use crate::events::Severity;
use crate::queue::Urgency;
use crate::run::{Next, Run, Triggers};
use crate::sources::Sources;
use crate::task::{self, Reconciler, Wake};
use crate::watch_map::{Key, WatchMap};

const APPLIED: &str = "ReconciliationSucceeded";

impl Decoded<Kustomization> {
    fn with<'a>(&'a self, spec: &'a KustomizationSpec) -> KustomizationRef<'a> {
        KustomizationRef {
            metadata: &self.metadata,
            spec,
            status: &self.status,
        }
    }

    fn decoded(&self) -> Option<KustomizationRef<'_>> {
        self.spec.as_ref().ok().map(|spec| self.with(spec))
    }
}

pub(crate) async fn supervise(context: &Arc<Context>, sources: &Arc<Sources>) -> Infallible {
    let fleet = WatchMap::default();
    let (watched, _other_shards) = Watched::start(context, sources, &fleet).await;
    let everyone = watched.map.clone();
    let reconciler = KustomizationReconciler {
        claims: Arc::new(Claims::new(context.engine.clone(), Box::new(watched))),
        neighbours: Neighbours::default(),
        verdict: Verdict::default(),
        configs: Configs::watch(context).await,
        context: context.clone(),
        sources: sources.clone(),
        fleet: fleet.clone(),
        everyone,
    };
    task::supervise(context.clone(), reconciler, fleet, context.config.workers).await
}

struct KustomizationReconciler {
    context: Arc<Context>,
    sources: Arc<Sources>,
    configs: Configs,
    fleet: WatchMap<Decoded<Kustomization>>,
    /// With those of the other shards.
    everyone: WatchMap<Decoded<Kustomization>>,
    claims: Arc<Claims>,
    neighbours: Neighbours,
    verdict: Verdict,
}

#[derive(Default)]
struct Memory {
    first_run: Option<Instant>,
    /// The generation of the last run.
    generation: Option<i64>,
    /// The last build that a run set out to apply.
    build: Option<Build>,
    applied: Applied,
    next_full_check: Option<tokio::time::Instant>,
    sharing: Sharing,
    hold: Option<PruneHold>,
    /// Since when it has waited for a dependency without saying so.
    quiet_since: Option<Instant>,
    is_finalizing: bool,
    /// The parent that is to make another of its name, once this one has gone.
    successor_of: Option<Key>,
    /// Stands for the last warnings and their revision, which are told once.
    warned: Option<u64>,
}

type KsRun<'a> = Run<'a, Kustomization>;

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
                memory.next_run(self.context.config.jittered(spec.interval.0))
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
        self.give_verdict_when_due();
    }

    fn review(&self, run: &mut KsRun<'_>) {
        self.note(run);
    }

    fn conclude(&self, _key: &Key, memory: &Memory) {
        if let Some(parent) = &memory.successor_of {
            self.notify(parent);
        }
    }

    fn forget(&self, key: &Key) {
        self.forget_observation(key);
        self.claims
            .forget(&OwnerKind::Kustomization.named(&key.namespace, &key.name));
        self.neighbours.forget(key);
        self.context.metrics.kustomizations.forget(key);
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
    /// What applies for it, and leaves to others what they still write.
    async fn connect(&self, kustomization: KustomizationRef<'_>) -> Result<Applier, ConnectError> {
        let applier = self.context.engine.applier(kustomization).await?;
        let rivals = self.claims.rivals(kustomization, applier.cluster());
        Ok(applier.with_rivals(rivals))
    }

    async fn attempt(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        memory: &mut Memory,
    ) -> Result<(), Failure> {
        if kustomization.spec.kube_config.is_some() {
            run.worker.mark_remote();
        }
        let checks = self.context.engine.checks(kustomization)?;
        self.configs.wake_for(run, kustomization.spec);
        let first_run = *memory.first_run.get_or_insert(run.started);
        let offer = self.offer(run, kustomization, first_run).await?;
        let artifact = &offer.artifact;
        let origin = artifact.metadata.get("org.opencontainers.image.revision");
        tag_events(run, Some(&artifact.revision), origin);
        self.require_dependencies(
            run,
            kustomization,
            &checks,
            &artifact.revision,
            &mut memory.quiet_since,
        )
        .await?;

        let build = self.build(run, kustomization, &offer).await?;
        let is_reused = memory
            .build
            .replace(build.clone())
            .is_some_and(|last| last.is(&build));
        let meters = &self.context.metrics.kustomizations;
        meters.count_build(is_reused);
        // A series that begins at 1 hides its first increase.
        meters.count_repairs(&run.key, 0);
        let digest = build.digest().to_owned();
        let delivered = self
            .deliver(
                run,
                kustomization,
                build,
                checks,
                &artifact.revision,
                memory,
            )
            .await;
        if let Some(reason) = delivered
            .as_ref()
            .map_or_else(Failure::history_reason, |()| Some(APPLIED))
        {
            history::record(run, digest, reason, &artifact.revision, origin);
        }
        delivered?;
        run.status.last_applied_revision = Some(artifact.revision.clone());
        run.status.last_applied_origin_revision = origin.cloned();
        run.succeed(APPLIED, &format!("Applied revision: {}", artifact.revision));
        Ok(())
    }
}

fn tag_events(run: &mut KsRun<'_>, revision: Option<&String>, origin: Option<&String>) {
    for (key, value) in [("revision", revision), ("originRevision", origin)] {
        run.event_metadata.extend(
            value.map(|value| (format!("kustomize.toolkit.fluxcd.io/{key}"), value.clone())),
        );
    }
}

fn phase(name: &str, revision: &str, spec: &KustomizationSpec) -> String {
    format!(
        "{name} for revision {revision} with a timeout of {}",
        weir_api::Duration(spec.effective_timeout())
    )
}
