//! Uninstalls a release: to undo a failure, or because its HelmRelease is deleted.

use tokio::time::sleep;
use weir_api::HelmRelease;
use weir_apply::{Change, Guard, Owner};
use weir_engine::release::{Wanted, history};
use weir_engine::{Purpose, ReleaseRef, Successor};
use weir_release::{Action, Error, Stage, Status};

use super::failure::Failure;
use super::job::Job;
use super::memory::Memory;
use super::reconciler::ReleaseReconciler;
use super::removal::Halt;
use super::resource::{HrRun, RELEASED, REMEDIATED, described, tag_events_with};
use crate::runtime::notice::Severity;
use crate::runtime::run::subject;

const FAILED: &str = "UninstallFailed";

impl ReleaseReconciler {
    pub(super) async fn clean_up(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        memory: &mut Memory,
    ) -> Result<(), Failure> {
        if release.spec.suspend || release.mode().is_some() {
            return Ok(());
        }
        let is_first_try = !std::mem::replace(&mut memory.is_finalizing, true);
        let timeout = release
            .spec
            .effective_timeout(release.spec.uninstall.timeout);
        (self
            .dependencies
            .outlast_dependents(run, timeout, is_first_try)
            .await)
            .map_err(Failure::Finalizing)?;
        if let Some(address) = release.stored_address() {
            let reason = self.releases.engine.reason_to_keep(release).await;
            match reason.map_err(|error| Failure::Step(FAILED, error.to_string()))? {
                Some(why) => {
                    let message =
                        format!("unable to uninstall the release: {why}, so it is left in place");
                    run.event(Severity::Error, FAILED, &message).await;
                }
                None => {
                    let helm = self.open(release, address).await?;
                    Job {
                        reconciler: self,
                        run,
                        release,
                        memory,
                        helm,
                    }
                    .uninstall_for_good()
                    .await?;
                }
            }
        }
        let source = release.source();
        let described = release
            .helm_chart()
            .map(|_| format!("{}/{}", source.namespace, source.name));
        match run.status.helm_chart.clone().or(described) {
            Some(chart) => self.delete_chart(run, release, &chart).await,
            None => Ok(()),
        }
    }
}

impl Job<'_, '_> {
    async fn uninstall_for_good(&mut self) -> Result<(), Failure> {
        let (known, claims) = (
            history::latest(&self.release.status.history),
            &self.reconciler.claims,
        );
        let mut purpose = Purpose::Deletion;
        if let Some(latest) = self.helm.storage.latest() {
            let (secret, uid) = (
                self.helm.storage.secret(latest.record.version),
                latest.uid().to_owned(),
            );
            // A release that it has never had is not its to remove.
            if known.is_none() && self.helm.maker() != Some(self.release.owner()) {
                return Ok(());
            }
            if let Some(left) = self
                .helm
                .time_left_for_other(k8s_openapi::jiff::Timestamp::now())
            {
                return Err(self.yield_to_other(left));
            }
            let scan = self
                .run
                .worker
                .stepping_aside(&self.run.key, claims.scan())
                .await;
            match claims.successor(&self.helm, (&secret, &uid), &scan).await {
                Some(Successor::SameRelease(other)) => return self.leave_to(&other).await,
                Some(Successor::Renamed) => purpose = Purpose::Rename,
                None => {}
            }
        }
        let subject = known.map_or_else(
            || format!("release {}", self.helm.storage.address().name),
            described,
        );
        known.inspect(|known| tag_events_with(self.run, known));
        let had_release = self.helm.storage.latest().is_some();
        let heading = format!("Helm uninstall failed for {subject}");
        let outcome = Box::pin(self.uninstall(Action::Uninstall, purpose)).await;
        outcome.map_err(|halt| self.fail_uninstall(RELEASED, halt, &heading))?;
        self.drop_records().await?;
        if had_release {
            self.reconciler
                .context
                .metrics
                .owners
                .count_action("uninstall", true);
            let message = format!("Helm uninstall succeeded for {subject}");
            self.run
                .event(Severity::Info, "UninstallSucceeded", &message)
                .await;
        }
        Ok(())
    }

    /// Stays until `successor` has the release, so that one of the two always answers for it.
    async fn leave_to(&mut self, successor: &Owner) -> Result<(), Failure> {
        let key = successor.into();
        let mut news = self.reconciler.releases.map.subscribe(&key);
        let current = news.current();
        let address = Some(self.helm.storage.address().clone());
        let is_settled = current
            .as_ref()
            .and_then(|it| it.parts())
            .is_some_and(|it| {
                let has_it = !it.status.history.is_empty() && it.stored_address() == address;
                has_it || !it.uninstalls_on_deletion()
            });
        if !is_settled {
            (self.run.triggers).add(subject::<HelmRelease>(&key), news.until(|_| true));
            // One that is only in Git yet may leave it again.
            let config = &self.reconciler.context.config;
            self.run.wake_when(sleep(config.requeue_dependency));
            let message = format!(
                "waiting for {} to take the release over; suspend this one to have it go at once",
                successor.titled()
            );
            return Err(Failure::Finalizing(message));
        }
        let inventory = self.run.status.inventory.clone();
        let surplus = self.helm.held_over(inventory.as_ref()).await;
        let surplus = surplus.map_err(|error| self.hitch(error))?;
        let changes = Box::pin(self.remove(&surplus, &[], Purpose::Rename)).await;
        let heading = "cannot delete what the release no longer has";
        let changes = changes.map_err(|halt| self.failure_of(halt, FAILED, heading))?;
        if let Some(first) = changes
            .iter()
            .find(|it| it.action == weir_apply::Action::Held)
        {
            return Err(self.held_up_by(first));
        }
        let message = format!("the release is left to {}", successor.titled());
        self.run.event(Severity::Info, "Moving", &message).await;
        Ok(())
    }

    /// Remediates by an uninstall, or finishes one that was cut off.
    pub(super) async fn undo_install(&mut self, wanted: &Wanted) -> Result<(), Failure> {
        let subject = history::latest(&self.run.status.history)
            .map(described)
            .unwrap_or_else(|| "the release".to_owned());
        let heading = format!("Helm uninstall remediation for {subject} failed");
        let outcome =
            Box::pin(self.uninstall(Action::UninstallRemediation, Purpose::Remediation)).await;
        outcome.map_err(|halt| self.fail_uninstall(REMEDIATED, halt, &heading))?;
        // Status follows from the record, so that goes last.
        self.absorb(wanted).await?;
        self.save().await?;
        match self.helm.note().is_some_and(|it| it.leaves_predecessor) {
            // They lead the next try, or a revert, to the release that still runs.
            true => Ok(()),
            false => self.drop_records().await,
        }
    }

    fn fail_uninstall(&mut self, condition: &str, halt: Halt, heading: &str) -> Failure {
        let failure = self.failure_of(halt, FAILED, heading);
        self.note_failure(condition, "uninstall", failure)
    }

    async fn drop_records(&mut self) -> Result<(), Failure> {
        match self.release.spec.uninstall.keep_history {
            true => Ok(()),
            false => self
                .helm
                .storage
                .purge()
                .await
                .map_err(|error| self.hitch(error)),
        }
    }

    async fn uninstall(&mut self, action: Action, purpose: Purpose) -> Result<(), Halt> {
        let (policy, is_for_good) = (self.helm.policy(action), action == Action::Uninstall);
        self.announce("uninstall", policy.timeout, is_for_good);
        let inventory = self.run.status.inventory.clone();
        let surplus = self
            .helm
            .everything(is_for_good.then_some(inventory.as_ref()))
            .await?;
        let latest = self.helm.storage.latest().map(|latest| &latest.record);
        let has_hooks = latest.is_some_and(|it| it.hooks.iter().any(|hook| !hook.is_test()));
        let status = latest
            .map(|it| it.info.status)
            .filter(|it| *it != Status::Uninstalled);
        if status.is_none() && !is_for_good {
            return Ok(());
        }
        if status.is_some() && (status != Some(Status::Uninstalling) || self.helm.note().is_none())
        {
            self.outlast_hooks(false).await?;
            if !is_for_good {
                // Until the status has counted the failure, only this record tells of it.
                self.save().await?;
            }
            let leaves_predecessor = !is_for_good && self.helm.has_predecessor().await?;
            let is_move = match is_for_good {
                true => {
                    has_hooks
                        && is_move(
                            self.certain_plan(&surplus, purpose).await?.changes(),
                            purpose,
                        )
                }
                // A hook that cleans up would find what was there before the release.
                false => {
                    leaves_predecessor || self.helm.note().is_some_and(|it| !it.adopted.is_empty())
                }
            };
            self.helm.edit_note(|note| {
                note.begin(action);
                (note.is_move, note.leaves_predecessor) = (is_move, leaves_predecessor);
            });
            self.helm
                .mark(
                    Status::Uninstalling,
                    "Deletion in progress (or silently failed)",
                )
                .await?;
        }
        let stage = |job: &Self| status.and(job.helm.note()).map(|note| note.stage);
        if status.is_some() {
            self.helm.edit_note(|note| note.forgive_hook());
        }
        if stage(self) == Some(Stage::PreHooks) {
            self.hooks_then(Stage::Objects).await.map_err(advise)?;
        }
        if stage(self) != Some(Stage::PostHooks) {
            let changes = Box::pin(self.remove(&surplus, &[], purpose)).await?;
            if let Some(first) = changes
                .iter()
                .find(|it| is_for_good && it.action == weir_apply::Action::Held)
            {
                return Err(self.held_up_by(first).into());
            }
            if policy.waits {
                self.await_deletion(&changes, policy.timeout).await;
            }
        }
        if is_for_good {
            self.helm.forget_replaced().await?;
        }
        if status.is_none() {
            return Ok(());
        }
        self.helm.edit_note(|note| note.enter(Stage::PostHooks));
        let (helm, mut watcher) = self.split();
        let has_hooks = Box::pin(helm.run_hooks(false, &mut watcher))
            .await
            .map_err(advise)?;
        if has_hooks || !is_for_good || self.release.spec.uninstall.keep_history {
            match self
                .helm
                .mark(Status::Uninstalled, "Uninstallation complete")
                .await
            {
                // The records have gone with a Namespace of the release's own.
                Err(Error::Storage(_, error)) if error.code() == Some(404) => {}
                marked => marked?,
            }
        }
        Ok(())
    }

    async fn await_deletion(&mut self, changes: &[Change], timeout: std::time::Duration) {
        let cluster = self.helm.cluster();
        let deleted = changes
            .iter()
            .filter(|it| it.action == weir_apply::Action::Deleted && it.uid.is_some());
        let deadline = tokio::time::Instant::now() + timeout;
        for change in deleted {
            if !matches!(
                tokio::time::timeout_at(deadline, cluster.until_gone(change)).await,
                Ok(Ok(()))
            ) {
                let message = self.helm.mask.hide(&format!(
                    "{} is deleted, and has not gone in time",
                    change.object
                ));
                return self
                    .run
                    .event(Severity::Warning, "UninstallIncomplete", &message)
                    .await;
            }
        }
    }
}

fn advise(error: Error) -> Error {
    match error {
        Error::Unfinished(cause) => Error::Unfinished(format!(
            "{cause}; to go on without hooks, set spec.uninstall.disableHooks"
        )),
        error => error,
    }
}

/// Whether the objects live on, so that a hook which cleans up after them would do harm.
fn is_move<'a>(changes: impl Iterator<Item = &'a Change>, purpose: Purpose) -> bool {
    let lives_on = |change: &&Change| {
        matches!(
            change.guard,
            Some(Guard::LeftTo(_) | Guard::Claimed(_) | Guard::Unapproved)
        )
    };
    let (moving, others): (Vec<_>, Vec<_>) =
        changes.filter(|it| it.uid.is_some()).partition(lives_on);
    !moving.is_empty()
        && (purpose == Purpose::Rename
            || others
                .iter()
                .all(|it| it.action != weir_apply::Action::Deleted))
}
