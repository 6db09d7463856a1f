//! Waits for health without a worker, saying what for, until something newer comes along.

use tokio::time::Instant;
use weir_api::FluxResource;
use weir_apply::{ApiError, Progress, Wait};

use crate::runtime::conditions::{PROGRESSING, SUCCEEDED, Truth};
use crate::runtime::decoded::Decoded;
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;
use crate::runtime::watch_map::WatchMap;

pub(crate) const HEALTHY: &str = "Healthy";
pub(crate) const HEALTH_CHECK_FAILED: &str = "HealthCheckFailed";

/// Why a wait ended short of health.
pub(crate) enum NotHealthy {
    /// With the message for Ready.
    Failed(String),
    /// With the object whose change calls for another run.
    Interrupted(String),
    Unsaved(ApiError),
}

/// How a wait is reported.
pub(crate) struct Report<'a> {
    /// What the resource is doing meanwhile.
    pub(crate) phase: String,
    /// Takes the secrets out of a message.
    pub(crate) mask: &'a (dyn Fn(&str) -> String + Sync),
}

/// Sees `wait` through, and keeps the Healthy condition current. Passing `is_news` if a new revision
/// has changed something.
pub(crate) async fn await_health<K: FluxResource>(
    run: &mut Run<'_, K>,
    fleet: &WatchMap<Decoded<K>>,
    wait: Wait<'_>,
    report: Report<'_>,
    is_news: bool,
) -> Result<(), NotHealthy> {
    let (was_healthy, started) = (run.conditions().is_true(HEALTHY), Instant::now());
    see_through(run, fleet, wait, report, "").await?;
    let message = format!(
        "Health check passed in {}",
        weir_api::Duration(started.elapsed())
    );
    run.conditions()
        .set(HEALTHY, Truth::True, SUCCEEDED, &message);
    if is_news || !was_healthy {
        run.event(Severity::Info, PROGRESSING, &message).await;
    }
    Ok(())
}

/// Tells in the Healthy condition while it waits, and if it fails. `label` starts each message.
pub(crate) async fn see_through<K: FluxResource>(
    run: &mut Run<'_, K>,
    fleet: &WatchMap<Decoded<K>>,
    mut wait: Wait<'_>,
    Report { phase, mask }: Report<'_>,
    label: &str,
) -> Result<(), NotHealthy> {
    run.enter_phase(&phase);
    let started = Instant::now();
    let mut progress = wait.next().await;
    while let Ok(Progress::Waiting(first, others)) = progress {
        run.worker.release();
        let others = if others == 0 {
            String::new()
        } else {
            format!(" (and {others} more)")
        };
        let waiting = mask(&format!("{label}waiting for {first}{others}"));
        run.conditions().set(
            HEALTHY,
            Truth::Unknown,
            PROGRESSING,
            &format!("{phase}: {waiting}"),
        );
        run.save_progress(&format!("Reconciliation in progress: {waiting}"))
            .await
            .map_err(NotHealthy::Unsaved)?;
        progress = tokio::select! {
            progress = wait.next() => progress,
            subject = until_superseded(run, fleet) => return Err(NotHealthy::Interrupted(subject)),
        };
    }
    if let Err(error) = progress {
        let message = format!(
            "{label}health check failed after {}: {}",
            weir_api::Duration(started.elapsed()),
            mask(&error.to_string())
        );
        run.conditions()
            .set(HEALTHY, Truth::False, HEALTH_CHECK_FAILED, &message);
        return Err(NotHealthy::Failed(message));
    }
    Ok(())
}

/// Waits until another run is due and may start. A suspension lets this one finish.
pub(crate) async fn until_superseded<K: FluxResource>(
    run: &mut Run<'_, K>,
    fleet: &WatchMap<Decoded<K>>,
) -> String {
    let subject = run.triggers.fired().await;
    let mut itself = fleet.subscribe(&run.key);
    while itself
        .current()
        .is_some_and(|now| !now.is_deleted() && now.spec.as_ref().is_ok_and(K::is_suspended))
    {
        itself.changed().await;
    }
    subject
}
