//! Builds a revision and rolls it out. Status is written ahead of the first change to the cluster,
//! and not at all on the way if nothing changes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use weir_apply::{Action, Change, Cluster, HealthRules, JobOutcomes, ObjectRef, Wait};
use weir_engine::{Build, CHANGE_HELD, Checks, JOBS_FINISHED, KustomizationRef, Rollout};
use weir_source::ErrorKind;

use super::failure::Failure;
use super::memory::Memory;
use super::reconciler::KustomizationReconciler;
use super::resource::{IN_PROGRESS, KsRun, phase, tell};
use crate::owner::health::{HEALTHY, Report, await_health, see_through};
use crate::runtime::conditions::{SUCCEEDED, Truth};
use crate::runtime::notice::Severity;
use crate::source::Offer;

/// How often the absent object of a patch-only manifest is looked for.
const ABSENT_POLL: Duration = Duration::from_secs(2);

impl KustomizationReconciler {
    pub(super) async fn build(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        offer: &Offer,
    ) -> Result<Build, Failure> {
        let (spec, revision) = (kustomization.spec, &offer.artifact.revision);
        run.enter_phase(&phase("Fetching manifests", revision, spec));
        let snapshot = self.sources.open(offer, spec.effective_timeout()).await;
        let snapshot = snapshot.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::ArtifactGone,
            _ => Failure::Download(error),
        })?;
        let build = self.claims.build(kustomization, snapshot).await;
        if !build.as_ref().is_err_and(|error| error.is_missing_path()) {
            run.enter_phase(&phase("Building manifests", revision, spec));
            run.status.last_attempted_revision = Some(revision.clone());
        }
        build.map_err(Failure::Build)
    }

    /// Applies, prunes unless a change is held, and checks health.
    pub(super) async fn deliver(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        build: Build,
        checks: Checks,
        revision: &str,
        memory: &mut Memory,
    ) -> Result<(), Failure> {
        run.enter_phase(&phase("Detecting drift", revision, kustomization.spec));
        let (applier, rivals) = self.connect(kustomization).await?;
        let applier = memory.applied.lend(applier, &build);
        let room = self.engine.room_for(&build).await;
        let mut rollout = Rollout::new(applier, kustomization, build).map_err(Failure::Apply)?;
        let rules = rollout.health_rules(checks);
        let applied = self
            .apply(run, kustomization, &mut rollout, &rules, revision)
            .await;
        drop(room);
        warn(run, kustomization, rollout.warnings(), revision, memory).await;
        let mine = rollout
            .changes()
            .iter()
            .filter(|change| change.action != Action::Shared);
        self.neighbours
            .publish(&run.key, (rollout.build().digest(), mine.count()));
        applied?;
        let changed = rollout.describe_changes();
        tell(run, &changed).await;
        self.report_sharing(run, kustomization, &rollout, &rivals, &mut memory.sharing)
            .await;

        if run.conditions().is_true(CHANGE_HELD) {
            // The diff was planned before this repair. Only once, since another writer may never give in.
            if memory.held_is_new && !changed.is_empty() {
                memory.held_shows_drift = true;
                run.wake_when(std::future::ready(()));
            }
            run.status.inventory = Some(rollout.inventory());
        } else {
            self.prune(run, kustomization, &mut rollout, &mut memory.hold)
                .await?;
        }
        memory.applied.settle(rollout.build());

        if let Some(absent) = rollout
            .changes()
            .iter()
            .find(|change| change.action == Action::Awaited)
        {
            return Err(await_object(run, &rollout, absent));
        }
        let is_news =
            !changed.is_empty() && run.status.last_applied_revision.as_deref() != Some(revision);
        let Some(objects) = rollout.health_checks(kustomization) else {
            run.conditions().remove(HEALTHY);
            return Ok(());
        };
        let timeout = kustomization.spec.effective_timeout();
        let wait =
            Wait::new(rollout.cluster(), &rules, objects, timeout).with_ledger(rollout.ledger());
        let report = Report {
            phase: phase("Running health checks", revision, kustomization.spec),
            mask: &|text| rollout.mask(text),
        };
        Ok(await_health(run, &self.fleet, wait, report, is_news).await?)
    }

    async fn apply(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        rollout: &mut Rollout,
        rules: &HealthRules,
        revision: &str,
    ) -> Result<(), Failure> {
        while let Some(plan) = rollout.plan_next_stage().await.map_err(Failure::Apply)? {
            note_jobs(run, rollout);
            if plan.writes() {
                // If the process dies after a create, the next one must know of the object.
                run.status.inventory = Some(rollout.inventory());
                run.save_progress(IN_PROGRESS)
                    .await
                    .map_err(Failure::Unsaved)?;
            }
            if plan.recreates() {
                if run.is_outdated() {
                    return Err(Failure::Outdated);
                }
                run.worker.release();
            }
            rollout.execute(plan).await.map_err(Failure::Apply)?;
            if let Some((wave, objects)) = rollout.ended_wave() {
                let (spec, label) = (kustomization.spec, format!("wave {wave}: "));
                let wait = Wait::new(rollout.cluster(), rules, objects, spec.effective_timeout());
                let report = Report {
                    phase: phase(&format!("Waiting for wave {wave}"), revision, spec),
                    mask: &|text| rollout.mask(text),
                };
                let jobs = JobOutcomes::default();
                let wait = wait.with_ledger(rollout.ledger()).with_jobs(Some(&jobs));
                let outcome = Box::pin(see_through(run, &self.fleet, wait, report, &label)).await;
                rollout.end_wave(&jobs.completed());
                note_jobs(run, rollout);
                outcome?;
            }
        }
        note_jobs(run, rollout);
        Ok(())
    }
}

fn note_jobs(run: &mut KsRun<'_>, rollout: &Rollout) {
    match rollout.finished_jobs() {
        Some(message) => {
            (run.conditions()).set_whole(JOBS_FINISHED, Truth::True, SUCCEEDED, message)
        }
        None => run.conditions().remove(JOBS_FINISHED),
    }
}

/// One event for each revision, however often it runs.
async fn warn(
    run: &mut KsRun<'_>,
    kustomization: KustomizationRef<'_>,
    warnings: &[String],
    revision: &str,
    memory: &mut Memory,
) {
    let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one((revision, warnings));
    let told = match memory.warned.replace(fingerprint) {
        Some(last) => last == fingerprint,
        None => {
            let status = kustomization.status;
            status.last_applied_revision.as_deref() == Some(revision)
                && status.observed_generation == kustomization.metadata.generation
        }
    };
    if !told && !warnings.is_empty() {
        run.event(Severity::Warning, "ManifestWarning", &warnings.join("\n"))
            .await;
    }
}

fn await_object(run: &mut KsRun<'_>, rollout: &Rollout, absent: &Change) -> Failure {
    let subject = rollout.mask_names(&absent.object.to_string());
    run.triggers.add(
        subject.clone(),
        until_present(rollout.cluster().clone(), absent.object.clone()),
    );
    Failure::AbsentObject(format!(
        "{subject} does not exist yet, and weir.gitops/apply: patch never creates an object"
    ))
}

/// Polled, since its kind may not exist yet either.
async fn until_present(cluster: Cluster, object: ObjectRef) {
    loop {
        tokio::time::sleep(ABSENT_POLL).await;
        if matches!(cluster.get(&object).await, Ok(Some(_))) {
            return;
        }
    }
}
