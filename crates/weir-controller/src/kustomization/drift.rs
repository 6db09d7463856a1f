//! Repairs drift between runs.

use weir_api::Kustomization;
use weir_engine::{KustomizationRef, Repaired};

use super::memory::Memory;
use super::reconciler::KustomizationReconciler;
use super::resource::{KsRun, tag_events};
use crate::runtime::decoded::Decoded;
use crate::runtime::notice::Severity;

const DRIFT: &str = "weir.gitops/drift";

impl KustomizationReconciler {
    pub(super) async fn until_drift(&self, object: &Decoded<Kustomization>, memory: &Memory) {
        let repairs = object.parts().is_some_and(|kustomization| {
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
        let Some((applier, _)) = applier.filter(|(applier, _)| ledger.is_about(applier.cluster()))
        else {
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
                .owners
                .count_repairs::<Kustomization>(&run.key, changes.len());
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
