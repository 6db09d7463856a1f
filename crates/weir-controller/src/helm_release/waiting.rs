//! Waits for objects and hooks without a worker, and says what for, in the pods' own words.

use std::pin::pin;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::time::{Instant, sleep_until};
use weir_api::HelmRelease;
use weir_apply::{Blocker, HealthError, Progress, Wait};
use weir_engine::release::Mask;
use weir_release::Waiter;

use super::resource::HrRun;
use crate::owner::health::until_superseded;
use crate::runtime::conditions::{PROGRESSING, READY, RECONCILING, Truth};
use crate::runtime::decoded::Decoded;
use crate::runtime::watch_map::WatchMap;

/// Most waits are over before anyone could read of them.
const FIRST_LOOK: Duration = Duration::from_secs(2);
/// No watch shows the pods.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub(super) enum Unmet {
    /// With the cause.
    Failed(String),
    /// Another run is due.
    Interrupted,
}

pub(super) struct Watcher<'w, 'r> {
    run: &'w mut HrRun<'r>,
    mask: Mask,
}

impl<'w, 'r> Watcher<'w, 'r> {
    pub(super) fn new(run: &'w mut HrRun<'r>, mask: Mask) -> Self {
        Self { run, mask }
    }

    /// With `fleet`, the run's triggers end the wait.
    pub(super) async fn see_through(
        &mut self,
        mut wait: Wait<'_>,
        fleet: Option<&WatchMap<Decoded<HelmRelease>>>,
    ) -> Result<(), Unmet> {
        let cluster = wait.cluster();
        let mut outcome = wait.next().await;
        if let Ok(Progress::Waiting(first, others)) = outcome {
            let (worker, key) = (self.run.worker.clone(), self.run.key.clone());
            let rest = Box::pin(self.outlast(wait, (first, others), fleet));
            outcome = worker
                .stepping_aside(&key, rest)
                .await
                .ok_or(Unmet::Interrupted)?;
        }
        match outcome {
            Ok(_) => Ok(()),
            Err(error) => {
                let cause = error.first().trouble(cluster).await;
                let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
                Err(Unmet::Failed(self.mask.hide(&format!("{error}{cause}"))))
            }
        }
    }

    async fn outlast(
        &mut self,
        mut wait: Wait<'_>,
        (mut first, mut others): (Box<Blocker>, usize),
        fleet: Option<&WatchMap<Decoded<HelmRelease>>>,
    ) -> Option<Result<Progress, HealthError>> {
        let phase = self
            .run
            .conditions()
            .get(RECONCILING)
            .map(|it| it.message.clone());
        let (cluster, phase) = (wait.cluster(), phase.unwrap_or_default());
        let (mut pause, mut look) = (FIRST_LOOK, Instant::now() + FIRST_LOOK);
        loop {
            let mut next = pin!(wait.next());
            let progress = loop {
                let superseded = async { Some(until_superseded(self.run, fleet?).await) };
                tokio::select! {
                    progress = &mut next => break progress,
                    Some(_) = superseded => return None,
                    () = sleep_until(look) => {}
                }
                let cause = Box::pin(first.trouble(cluster)).await;
                Box::pin(self.tell(&phase, &first, others, cause)).await;
                pause = LONGEST_PAUSE.min(pause.mul_f32(1.5));
                look = Instant::now() + pause;
            };
            let Ok(Progress::Waiting(blocker, count)) = progress else {
                self.run.enter_phase(&phase);
                return Some(progress);
            };
            (first, others) = (blocker, count);
        }
    }

    async fn tell(&mut self, phase: &str, first: &Blocker, others: usize, cause: Option<String>) {
        let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
        let others = if others > 0 {
            format!(" (and {others} more)")
        } else {
            String::new()
        };
        let message = format!(
            "{phase}: waiting for {}",
            self.mask.hide(&format!("{first}{others}{cause}"))
        );
        self.run.enter_phase(&message);
        let mut conditions = self.run.conditions();
        if conditions
            .get(READY)
            .is_some_and(|ready| ready.status == "Unknown")
        {
            conditions.set(READY, Truth::Unknown, PROGRESSING, &message);
        }
        if let Err(error) = self.run.save().await {
            tracing::debug!(%error, "cannot tell what the release waits for");
        }
    }
}

impl Waiter for Watcher<'_, '_> {
    fn wait<'a>(&'a mut self, wait: Wait<'a>) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            match self.see_through(wait, None).await {
                Err(Unmet::Failed(cause)) => Err(cause),
                _ => Ok(()),
            }
        })
    }

    fn mask(&self, message: &str) -> String {
        self.mask.hide(message)
    }
}
