//! Carries out an install, an upgrade, a rollback or a test, from wherever its record says it is.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use weir_api::ReleaseAction;
use weir_apply::{
    HealthRules, JobOutcomes, Ledger, ObjectRef, Owner, OwnerKind, Progress, Wait, apply_order,
};
use weir_engine::Purpose;
use weir_engine::release::{ActionError, Draft, LoadedChart, Operation, Wanted, history};
use weir_release::{Action, Address, Error, Stage, Status};

use super::chart_source::Found;
use super::failure::Failure;
use super::job::Job;
use super::removal::Halt;
use super::resource::{REMEDIATED, TEST_SUCCESS, names};
use super::waiting::Unmet;
use crate::runtime::conditions::RECONCILING;
use crate::runtime::notice::Severity;
use crate::runtime::schedule::Next;

/// What a run works toward.
pub(super) struct Goal {
    pub(super) wanted: Wanted,
    pub(super) found: Found,
    /// The Kustomizations that apply its values and its source.
    pub(super) makers: Vec<Owner>,
    /// The records of the release that it had under another name.
    pub(super) replaces: Option<Address>,
    /// The UID of a revision under its present name that is older than those, as after a revert.
    pub(super) outdated: Option<String>,
    /// Since when the runs before this one have waited for the rest of a commit.
    pub(super) upcoming_since: Option<Instant>,
}

impl Job<'_, '_> {
    pub(super) async fn chart(&mut self, goal: &Goal) -> Result<Arc<LoadedChart>, Failure> {
        let (charts, timeout) = (
            &self.reconciler.releases.charts,
            self.release.spec.effective_timeout(None),
        );
        charts
            .load(&goal.found, timeout)
            .await
            .map_err(Failure::Chart)
    }

    /// Installs or upgrades. It returns when to try again if it has not come as far as a revision.
    pub(super) async fn release_anew(
        &mut self,
        action: Action,
        goal: &Goal,
    ) -> Result<Option<Next>, Failure> {
        let is_install = action == Action::Install;
        self.run.status.last_attempted_release_action = Some(if is_install {
            ReleaseAction::Install
        } else {
            ReleaseAction::Upgrade
        });
        self.announce(names(action).0, self.helm.policy(action).timeout, true);
        self.run.conditions().remove(TEST_SUCCESS);
        self.run.conditions().remove(REMEDIATED);
        let chart = self.chart(goal).await?;
        let (helm, mut watcher) = self.split();
        let draft = Box::pin(helm.draft(
            action,
            (&chart, &goal.wanted),
            goal.replaces.clone(),
            &mut watcher,
        ))
        .await;
        drop(chart);
        let begun = match draft {
            Ok(draft) => self.begin(draft).await?,
            Err(error) => Err(error),
        };
        match begun {
            Ok(operation) => Box::pin(self.carry_out(operation)).await.map(|()| None),
            Err(error) if error.is_transient() => Err(self.hitch(error)),
            Err(error) => {
                self.report_refusal(action, &goal.wanted, &error.to_string())
                    .await;
                self.retry_later(&goal.wanted).await.map(Some)
            }
        }
    }

    /// Says whether the revision is there to be rolled back to, as the history has it.
    pub(super) async fn roll_back(&mut self, version: i64) -> Result<bool, Failure> {
        let known = self
            .run
            .status
            .history
            .iter()
            .find(|it| it.version == version)
            .cloned();
        let is_intact = match self.helm.storage.load(version).await {
            Ok(stored) => stored
                .zip(known)
                .is_some_and(|(it, known)| history::describes(&known, &it.record)),
            Err(error) => return Err(self.hitch(error)),
        };
        if !is_intact {
            return Ok(false);
        }
        self.announce(
            "rollback",
            self.helm.policy(Action::Rollback).timeout,
            false,
        );
        let begun = match Box::pin(self.helm.draft_rollback(version)).await {
            Ok(None) => return Ok(false),
            Ok(Some(draft)) => self.begin(draft).await?,
            Err(error) => Err(error),
        };
        let operation = begun.map_err(|error| {
            let heading = format!("Helm rollback to revision {version} failed");
            let failure = self.failure_of(Halt::Action(error), "RollbackFailed", &heading);
            self.note_failure(REMEDIATED, "rollback", failure)
        })?;
        Box::pin(self.carry_out(operation)).await.map(|()| true)
    }

    /// The objects enter the inventory before the revision is stored, and that before any is written.
    async fn begin(&mut self, draft: Draft) -> Result<Result<Operation, ActionError>, Failure> {
        for warning in &draft.warnings {
            self.run
                .event(
                    Severity::Warning,
                    "ChartWarning",
                    &self.helm.mask.hide(warning),
                )
                .await;
        }
        let before = self.run.status.inventory.take();
        self.run.status.inventory = Some(draft.operation.inventory_after(before.as_ref()));
        self.keep_way_back(draft.operation.action);
        self.save().await?;
        if self.run.is_outdated() {
            return Err(Failure::Superseded);
        }
        self.memory.ledger = None;
        let begun = self.helm.begin(draft).await;
        self.note_latest();
        Ok(begun)
    }

    pub(super) async fn resume(&mut self) -> Result<(), Failure> {
        let Some(operation) = self.operation().await? else {
            return Ok(());
        };
        let action = operation.action;
        self.announce(
            names(action).0,
            self.helm.policy(action).timeout,
            action != Action::Rollback,
        );
        if self.deadline().is_some() && self.stage() < Stage::Wait {
            self.helm.edit_note(|note| note.enter(Stage::Wait));
        }
        Box::pin(self.carry_out(operation)).await
    }

    fn stage(&self) -> Stage {
        self.helm.note().map_or(Stage::PreHooks, |note| note.stage)
    }

    /// The end of the wait for the latest revision's objects, if this process has written them.
    fn deadline(&self) -> Option<Instant> {
        let (uid, deadline) = self.memory.awaited.as_ref()?;
        (self.helm.storage.latest()?.uid() == uid).then_some(*deadline)
    }

    /// Ends with the latest revision deployed or failed, unless it is to be taken up again.
    async fn carry_out(&mut self, operation: Operation) -> Result<(), Failure> {
        let (action, policy) = (operation.action, self.helm.policy(operation.action));
        let troubled = self.memory.troubled_since.take();
        let outcome = self.advance(operation).await;
        let troubled = troubled.filter(|(stage, _)| *stage == self.stage());
        let troubled = troubled.unwrap_or_else(|| (self.stage(), Instant::now()));
        let outcome = match outcome {
            Ok(()) => Ok(()),
            Err(Halt::Run(failure)) => return Err(failure),
            Err(Halt::Action(error))
                if error.is_of_storage()
                    || (error.is_transient() && troubled.1.elapsed() < policy.timeout) =>
            {
                self.memory.troubled_since = Some(troubled);
                return Err(self.hitch(error));
            }
            Err(Halt::Action(error)) => Err(error.to_string()),
        };
        self.memory.awaited = None;
        let (name, earlier) = (self.release.name_in_helm().name, self.helm.storage.latest());
        let (status, description) = match (&outcome, action) {
            (Ok(()), Action::Rollback) => (
                Status::Deployed,
                earlier
                    .map(|it| it.record.info.description.clone())
                    .unwrap_or_default(),
            ),
            (Ok(()), _) => (Status::Deployed, format!("{} complete", names(action).1)),
            (Err(cause), Action::Install) => {
                (Status::Failed, format!("Release {name:?} failed: {cause}"))
            }
            (Err(cause), _) => (
                Status::Failed,
                format!("{} {name:?} failed: {cause}", names(action).1),
            ),
        };
        if outcome.is_err() && policy.cleans_up {
            Box::pin(self.clean_up_after_failure()).await?;
        }
        self.helm
            .mark(status, &description)
            .await
            .map_err(|error| self.hitch(error))
    }

    async fn advance(&mut self, operation: Operation) -> Result<(), Halt> {
        if self.stage() == Stage::PreHooks {
            self.hooks_then(Stage::Objects).await?;
        }
        if self.stage() <= Stage::Wait {
            let (mut awaited, rules) = self.health_checks(&operation)?;
            let timeout = self.helm.policy(operation.action).timeout;
            let ledger = Ledger::new(self.helm.cluster(), OwnerKind::HelmRelease);
            if self.stage() == Stage::Objects {
                let unhealthy = Box::pin(self.write_objects(&operation, &rules, &ledger)).await?;
                awaited.retain(|object| unhealthy.contains(object));
                self.helm.edit_note(|note| note.enter(Stage::Wait));
            }
            drop(operation);
            let deadline = self.deadline().unwrap_or_else(|| Instant::now() + timeout);
            self.memory.awaited = self
                .helm
                .storage
                .latest()
                .map(|it| (it.uid().to_owned(), deadline));
            self.await_health(awaited, &rules, &ledger, deadline, &JobOutcomes::lenient())
                .await?;
            self.helm
                .edit_note(|note| match std::mem::take(&mut note.owes_install_hooks) {
                    true => note.enter(Stage::OwedHooks),
                    false => note.enter(Stage::PostHooks),
                });
        }
        if self.stage() == Stage::OwedHooks {
            self.hooks_then(Stage::PostHooks).await?;
        }
        let (helm, mut watcher) = self.split();
        Box::pin(helm.run_hooks(false, &mut watcher)).await?;
        Ok(())
    }

    /// Runs the hooks of the stage, and goes on to the next.
    pub(super) async fn hooks_then(&mut self, next: Stage) -> Result<(), Error> {
        let (helm, mut watcher) = self.split();
        let has_hooks = Box::pin(helm.run_hooks(false, &mut watcher)).await?;
        helm.edit_note(|note| note.enter(next));
        match has_hooks {
            true => helm.storage.save().await,
            false => Ok(()),
        }
    }

    pub(super) fn health_checks(
        &self,
        operation: &Operation,
    ) -> Result<(Vec<ObjectRef>, HealthRules), Failure> {
        let checks = self
            .reconciler
            .releases
            .engine
            .release_checks(self.release)?;
        Ok(self.helm.health_checks(operation, checks))
    }

    /// Writes and prunes. Returns the objects that are not healthy at once.
    async fn write_objects(
        &mut self,
        operation: &Operation,
        rules: &HealthRules,
        ledger: &Ledger,
    ) -> Result<HashSet<ObjectRef>, Halt> {
        let purpose = if operation.action == Action::Rollback {
            Purpose::Remediation
        } else {
            Purpose::Upgrade
        };
        let (mut kept, mut unhealthy) = (Vec::new(), HashSet::new());
        self.helm.edit_note(|note| note.unhealthy_wave = None);
        for (wave, objects) in operation.waves() {
            if wave.is_some() && wave <= self.helm.note().and_then(|note| note.wave) {
                continue;
            }
            let delivered = match self.helm.deliver(operation, &objects, rules, ledger).await {
                // What the release had under its old name may have a port or a host that only one can have.
                Err(error) if error.is_clash() && operation.action == Action::Install => {
                    self.prune(operation, &operation.as_kept(), purpose).await?;
                    self.helm.deliver(operation, &objects, rules, ledger).await
                }
                delivered => delivered,
            };
            let (written, pending) = delivered?;
            kept.extend(written);
            match wave {
                Some(wave) => Box::pin(self.await_wave(wave, pending, rules, ledger)).await?,
                None => unhealthy = pending,
            }
        }
        // A wave that an earlier run has written is still wanted.
        if self.helm.note().is_some_and(|note| note.wave.is_some()) {
            kept.extend(operation.as_kept());
        }
        self.prune(operation, &kept, purpose).await?;
        self.helm.forget_replaced().await?;
        Ok(unhealthy)
    }

    async fn await_wave(
        &mut self,
        wave: i32,
        objects: HashSet<ObjectRef>,
        rules: &HealthRules,
        ledger: &Ledger,
    ) -> Result<(), Halt> {
        let action = self.helm.note().map(|note| note.action).unwrap_or_default();
        let timeout = self.helm.policy(action).timeout;
        let phase = self
            .run
            .conditions()
            .get(RECONCILING)
            .map(|it| it.message.clone());
        let phase = phase.unwrap_or_default();
        self.run.enter_phase(&format!("{phase}: wave {wave}"));
        let mut objects = Vec::from_iter(objects);
        objects.sort_by(apply_order);
        match self
            .await_health(
                objects,
                rules,
                ledger,
                Instant::now() + timeout,
                &JobOutcomes::default(),
            )
            .await
        {
            Err(Halt::Action(error)) => {
                self.helm.edit_note(|note| note.unhealthy_wave = Some(wave));
                return Err(Error::Unfinished(format!("wave {wave}: {error}")).into());
            }
            outcome => outcome?,
        }
        self.run.enter_phase(&phase);
        self.helm.edit_note(|note| note.wave = Some(wave));
        Ok(self.helm.storage.save().await?)
    }

    async fn await_health(
        &mut self,
        objects: Vec<ObjectRef>,
        rules: &HealthRules,
        ledger: &Ledger,
        deadline: Instant,
        jobs: &JobOutcomes,
    ) -> Result<(), Halt> {
        let (cluster, fleet) = (
            self.helm.cluster().clone(),
            &self.reconciler.dependencies.fleet,
        );
        let wait = Wait::new(
            &cluster,
            rules,
            objects,
            deadline.saturating_duration_since(Instant::now()),
        );
        match self
            .split()
            .1
            .see_through(
                wait.with_ledger(Some(ledger)).with_jobs(Some(jobs)),
                Some(fleet),
            )
            .await
        {
            Ok(()) => Ok(()),
            Err(Unmet::Failed(cause)) => {
                let are_done = self
                    .are_healthy(rules.self_deleting.clone(), rules, Some(jobs))
                    .await;
                self.helm
                    .edit_note(|note| note.has_unfinished_job = !are_done);
                Err(Error::Unfinished(cause).into())
            }
            Err(Unmet::Interrupted) => Err(Failure::Superseded.into()),
        }
    }

    pub(super) async fn are_healthy(
        &mut self,
        objects: Vec<ObjectRef>,
        rules: &HealthRules,
        jobs: Option<&JobOutcomes>,
    ) -> bool {
        let mut check =
            Wait::new(self.helm.cluster(), rules, objects, Duration::ZERO).with_jobs(jobs);
        matches!(check.next().await, Ok(Progress::Healthy))
    }

    pub(super) async fn test(&mut self) -> Result<(), Failure> {
        let spec = self.release.spec;
        self.announce("test", spec.effective_timeout(spec.test.timeout), false);
        self.report_in_sync();
        self.summarize();
        self.save().await?;
        self.helm.edit_note(|note| note.enter(Stage::Tests));
        let (helm, mut watcher) = self.split();
        let outcome = match Box::pin(helm.run_hooks(false, &mut watcher)).await {
            Err(error) if error.is_transient() => return Err(self.hitch(error)),
            outcome => outcome,
        };
        if !matches!(outcome, Ok(false)) {
            self.helm
                .storage
                .save()
                .await
                .map_err(|error| self.hitch(error))?;
        }
        self.report_tests(outcome.err().map(|error| error.to_string()))
            .await
    }
}
