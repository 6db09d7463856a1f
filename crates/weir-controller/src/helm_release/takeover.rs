//! Deals with a revision that this run has not made: a failed one, a pending one, or another's.

use std::time::Duration;

use tokio::time::sleep;
use weir_apply::{HealthRules, ObjectRef, OwnerKind};
use weir_release::{Action, Stage, Status};

use super::action::Goal;
use super::failure::Failure;
use super::job::Job;

impl Job<'_, '_> {
    /// Takes up a revision that failed for want of health, if that has come.
    pub(super) async fn recover(&mut self) -> Result<bool, Failure> {
        let (objects, rules) = self.missing_health().await?;
        if !self.are_healthy(objects, &rules, None).await {
            return Ok(false);
        }
        let (status, description) = match self.helm.note().map(|note| note.action) {
            Some(Action::Install) => (Status::PendingInstall, "Initial install underway"),
            Some(Action::Upgrade) => (Status::PendingUpgrade, "Preparing upgrade"),
            _ => (Status::PendingRollback, "Rollback"),
        };
        let marked = self.helm.mark(status, description).await;
        marked.map(|()| true).map_err(|error| self.hitch(error))
    }

    pub(super) async fn wake_when_healthy(&mut self) -> Result<(), Failure> {
        let ((objects, rules), cluster) =
            (self.missing_health().await?, self.helm.cluster().clone());
        self.run.wake_when(async move {
            cluster
                .until_healthy(objects, &rules, OwnerKind::HelmRelease)
                .await
        });
        Ok(())
    }

    async fn missing_health(&mut self) -> Result<(Vec<ObjectRef>, HealthRules), Failure> {
        let operation = self.operation().await?.ok_or(Failure::Superseded)?;
        let (objects, mut rules) = self.health_checks(&operation)?;
        if let Some(wave) = self.helm.note().and_then(|note| note.unhealthy_wave) {
            let waves = operation.waves();
            let own = waves
                .iter()
                .filter(|it| it.0 == Some(wave))
                .flat_map(|it| &*it.1);
            rules.self_deleting.clear();
            return Ok((own.map(|it| it.at.clone()).collect(), rules));
        }
        // A Job that has failed goes just as one that has succeeded.
        if self.helm.note().is_some_and(|note| note.has_unfinished_job) {
            rules.self_deleting.clear();
        }
        Ok((objects, rules))
    }

    /// Lets a hook that is running end, since nothing else would wait for it, and with `all` those after it.
    pub(super) async fn outlast_hooks(&mut self, all: bool) -> Result<(), Failure> {
        if all || self.helm.note().is_some_and(|note| note.has_running_hook()) {
            let (helm, mut watcher) = self.split();
            if let Err(error) = Box::pin(helm.run_hooks(!all, &mut watcher)).await
                && error.is_transient()
            {
                return Err(self.hitch(error));
            }
        }
        Ok(())
    }

    /// Fails a pending revision: another's whose time is up, or one of weir's that is no longer wanted.
    pub(super) async fn unlock(&mut self, is_foreign: bool) -> Result<(), Failure> {
        // An upgrade comes next, which has none of an install's hooks.
        let is_install = self
            .helm
            .note()
            .is_some_and(|note| note.action == Action::Install);
        self.outlast_hooks(is_install).await?;
        let status = self
            .helm
            .storage
            .latest()
            .map_or(Status::Unknown, |it| it.record.info.status);
        let description = match is_foreign {
            true => format!("Release unlocked from stale '{status}' state"),
            false => "Given up for a newer change".to_owned(),
        };
        if !is_foreign {
            self.helm.edit_note(|note| {
                note.owes_install_hooks |= is_install && note.stage <= Stage::Wait;
                note.enter(Stage::Abandoned);
            });
        }
        self.helm
            .mark(Status::Failed, &description)
            .await
            .map_err(|error| self.hitch(error))?;
        if is_foreign {
            self.report_unlocked(status).await;
        }
        Ok(())
    }

    pub(super) fn yield_to_other(&mut self, left: Duration) -> Failure {
        self.run.wake_when(self.helm.storage.until_rewritten());
        self.run.wake_when(sleep(left));
        let record = self.helm.storage.latest().map(|latest| &latest.record);
        let state = record.map(|it| {
            format!(
                "{}/{}.v{} is {}",
                it.namespace, it.name, it.version, it.info.status
            )
        });
        let message = format!(
            "release {}: another operation is in progress, and is left alone until the timeout",
            state.unwrap_or_default()
        );
        Failure::Taken("PendingRelease", message)
    }

    /// Says whether another's revision is the wanted one, and has entered the history.
    pub(super) async fn adopt(&mut self, goal: &Goal, needs_proof: bool) -> Result<bool, Failure> {
        if goal.replaces.is_some() || (needs_proof && !self.is_provably_equal(goal).await?) {
            return Ok(false);
        }
        self.report_adopted(&goal.wanted).await;
        Ok(true)
    }

    /// A render that fails proves nothing, and the upgrade will say why.
    pub(super) async fn is_provably_equal(&mut self, goal: &Goal) -> Result<bool, Failure> {
        let chart = self.chart(goal).await?;
        Ok(Box::pin(self.helm.proves_equal(&chart, &goal.wanted))
            .await
            .unwrap_or(false))
    }
}
