//! Waits for health without a worker, saying what for, until something newer comes along.

use std::time::Instant;

use weir_apply::{Progress, Wait};
use weir_engine::{Checks, KustomizationRef, Rollout};

use super::failure::HEALTH_CHECK_FAILED;
use super::{Failure, KsRun, KustomizationReconciler, phase};
use crate::conditions::{PROGRESSING, SUCCEEDED, Truth};
use crate::events::Severity;

pub(super) const HEALTHY: &str = "Healthy";

impl KustomizationReconciler {
    /// `is_news` if a new revision changed something, so that passing is worth an event.
    pub(super) async fn check_health(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        rollout: &Rollout,
        checks: Checks,
        revision: &str,
        is_news: bool,
    ) -> Result<(), Failure> {
        let Some((objects, rules)) = rollout.health_checks(kustomization, checks) else {
            run.conditions().remove(HEALTHY);
            return Ok(());
        };
        let was_healthy = run.conditions().is_true(HEALTHY);
        let phase = phase("Running health checks", revision, kustomization.spec);
        run.enter_phase(&phase);

        let started = Instant::now();
        let took = || weir_api::Duration(started.elapsed());
        let mut wait = Wait::new(
            rollout.cluster(),
            &rules,
            objects,
            kustomization.spec.effective_timeout(),
        )
        .with_ledger(rollout.ledger());
        let mut progress = wait.next().await;
        while let Ok(Progress::Waiting(first, others)) = progress {
            run.worker.release();
            let others = if others == 0 {
                String::new()
            } else {
                format!(" (and {others} more)")
            };
            let waiting = rollout.mask(&format!("waiting for {first}{others}"));
            run.conditions().set(
                HEALTHY,
                Truth::Unknown,
                PROGRESSING,
                &format!("{phase}: {waiting}"),
            );
            run.save_progress(&format!("Reconciliation in progress: {waiting}"))
                .await
                .map_err(Failure::Unsaved)?;
            progress = tokio::select! {
                progress = wait.next() => progress,
                subject = self.until_superseded(run) => return Err(Failure::Interrupted(subject)),
            };
        }
        if let Err(error) = progress {
            let message = format!(
                "health check failed after {}: {}",
                took(),
                rollout.mask(&error.to_string())
            );
            run.conditions()
                .set(HEALTHY, Truth::False, HEALTH_CHECK_FAILED, &message);
            return Err(Failure::Unhealthy(message));
        }
        let message = format!("Health check passed in {}", took());
        run.conditions()
            .set(HEALTHY, Truth::True, SUCCEEDED, &message);
        if is_news || !was_healthy {
            run.event(Severity::Info, PROGRESSING, &message).await;
        }
        Ok(())
    }

    /// Waits until another run is due and may start. A suspension lets this one finish.
    async fn until_superseded(&self, run: &mut KsRun<'_>) -> String {
        let subject = run.triggers.fired().await;
        let mut itself = self.fleet.subscribe(&run.key);
        while itself.current().is_some_and(|now| {
            !now.is_deleted() && now.spec.as_ref().is_ok_and(|spec| spec.suspend)
        }) {
            itself.changed().await;
        }
        subject
    }
}
