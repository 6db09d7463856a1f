//! Repairs drift between runs, and decides when a run must compare every object with the server.

use std::time::Duration;

use tokio::time::Instant;
use weir_api::Kustomization;
use weir_engine::{KustomizationRef, Repaired};

use super::{KsRun, KustomizationReconciler, Memory, tag_events};
use crate::decoded::Decoded;
use crate::events::Severity;
use crate::run::Next;

const DRIFT: &str = "weir.gitops/drift";

impl Memory {
    /// Makes this run, or the next that gets that far, a full check if one is due.
    pub(super) fn begin_run(&mut self, object: &Decoded<Kustomization>, interval: Duration) {
        let is_edited = self.generation.replace(object.generation()) != Some(object.generation());
        let is_due =
            self.next_full_check.is_none_or(|due| due <= Instant::now()) && !interval.is_zero();
        let ledger = self.applied.ledger();
        if is_edited {
            // The identity, the cluster or the rules may be others now.
            ledger.inspect(|ledger| ledger.forget());
        } else if is_due || object.awaits_answer() || ledger.is_some_and(|ledger| ledger.has_gap())
        {
            ledger.inspect(|ledger| ledger.distrust());
        } else {
            return;
        }
        self.next_full_check = None;
    }

    /// Counted from the last full check, so that a stream of commits cannot put off the next.
    pub(super) fn next_run(&mut self, interval: Duration) -> Next {
        if interval.is_zero() {
            return Next::Never;
        }
        Next::At(
            *self
                .next_full_check
                .get_or_insert_with(|| Instant::now() + interval),
        )
    }
}

impl KustomizationReconciler {
    pub(super) async fn until_drift(&self, object: &Decoded<Kustomization>, memory: &Memory) {
        let repairs = object.decoded().is_some_and(|kustomization| {
            let waits = kustomization
                .annotation(DRIFT)
                .is_some_and(|value| value.eq_ignore_ascii_case("interval"));
            !waits && !kustomization.spec.suspend
        });
        let is_current = memory.generation == Some(object.generation()) && !object.is_deleted();
        if !(repairs && is_current && self.context.config.watches_drift) {
            std::future::pending::<()>().await;
        }
        memory.applied.alarm().await;
    }

    /// Says whether a run is needed too. It leaves the status alone.
    pub(super) async fn repair(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        memory: &mut Memory,
    ) -> bool {
        let Some(ledger) = memory.applied.ledger() else {
            return false;
        };
        if ledger.has_gap() {
            ledger.distrust();
            return true;
        }
        let applier = self.connect(kustomization).await.ok();
        let Some(applier) = applier.filter(|applier| ledger.is_about(applier.cluster())) else {
            // The run says why.
            ledger.forget();
            return true;
        };
        let Repaired {
            changes,
            errors,
            fights,
            needs_run,
        } = memory.applied.repair(applier).await;
        if !changes.is_empty() {
            self.context
                .metrics
                .kustomizations
                .count_repairs(&run.key, changes.len());
        }
        let status = kustomization.status;
        tag_events(
            run,
            status.last_applied_revision.as_ref(),
            status.last_applied_origin_revision.as_ref(),
        );
        for (severity, reason, lines) in [
            (Severity::Info, "DriftRepaired", changes),
            (Severity::Warning, "DriftConflict", fights),
            (Severity::Warning, "DriftRepairFailed", errors),
        ] {
            if !lines.is_empty() {
                run.event(severity, reason, &lines.join("\n")).await;
            }
        }
        needs_run
    }
}
