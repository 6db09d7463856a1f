//! Has a release's deletes decided and carried out, and keeps its inventory true.

use std::collections::HashSet;

use weir_apply::{Action, Change, Guard, PrunePlan};
use weir_engine::release::{ActionError, Operation, Surplus};
use weir_engine::{PRUNE_HELD, PruneHold, Pruning, Purpose};

use super::failure::Failure;
use super::job::Job;
use crate::owner::held;
use crate::runtime::schedule::sleep;

/// Why an action stops.
pub(super) enum Halt {
    /// One of its steps has failed.
    Action(ActionError),
    /// The run ends, and the next takes it up.
    Run(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Run(failure)
    }
}

impl From<weir_release::Error> for Halt {
    fn from(error: weir_release::Error) -> Self {
        Self::Action(error.into())
    }
}

impl Job<'_, '_> {
    pub(super) async fn plan_removal(
        &mut self,
        surplus: &Surplus,
        kept: &[Change],
        purpose: Purpose,
    ) -> Pruning {
        let (claims, release) = (&self.reconciler.claims, self.release);
        let hold = self
            .memory
            .hold
            .get_or_insert_with(|| Box::new(PruneHold::of(release)));
        // Those who wait share a scan, so the more the better.
        let scan = self.run.worker.stepping_aside(&self.run.key, claims.scan());
        Box::pin(claims.plan_removal(&self.helm, surplus, kept, purpose, hold, scan)).await
    }

    /// Deletes what may go, and returns what became of each object. What is held, could not be
    /// deleted, or is spared and was the HelmRelease's before, stays in the inventory.
    pub(super) async fn remove(
        &mut self,
        surplus: &Surplus,
        kept: &[Change],
        purpose: Purpose,
    ) -> Result<Vec<Change>, Halt> {
        let context = &self.reconciler.context;
        if surplus.is_empty() {
            self.memory.hold = None;
            held::report(context, self.run, &[], None, str::to_owned).await;
            return Ok(Vec::new());
        }
        let Pruning {
            plan,
            unapproved,
            hold,
            news,
            ..
        } = self.plan_removal(surplus, kept, purpose).await;
        self.memory.hold = Some(Box::new(hold));
        if plan.writes() {
            self.run.writer.read().await.map_err(Failure::Unsaved)?;
            if self.run.is_outdated() {
                return Err(Failure::Superseded.into());
            }
        }
        if let Some(news) = news {
            self.run.wake_when(news);
        }
        let outcome = self.helm.applier().prune(plan).await;
        let mask = |text: &str| self.helm.mask.hide(text);

        let handed_down = self.helm.note().map(|note| &note.handed_down);
        let stays = |change: &Change| {
            change.action == Action::Held
                || (change.guard == Some(Guard::Adopted)
                    && handed_down.is_some_and(|it| it.contains(&change.object)))
        };
        let gone = outcome.changes.iter().filter(|change| !stays(change));
        let gone = HashSet::<_>::from_iter(gone.map(|change| change.object.inventory_id()));
        if let Some(inventory) = &mut self.run.status.inventory {
            inventory.entries.retain(|entry| !gone.contains(&entry.id));
        }
        for change in &outcome.changes {
            match (change.action, &change.uid, &change.guard) {
                (Action::Deleted, Some(uid), _) => {
                    tracing::info!(uid, "{}", mask(&change.to_string()))
                }
                (.., Some(Guard::Replaced)) => self.run.wake_when(std::future::ready(())),
                _ => {}
            }
        }
        let held = Vec::from_iter(
            outcome
                .changes
                .iter()
                .filter(|it| it.action == Action::Held)
                .cloned(),
        );
        held::report(context, self.run, &held, unapproved.as_ref(), mask).await;
        // No later run judges these again, so what has become of them is stored before the record is.
        if matches!(purpose, Purpose::Upgrade | Purpose::Remediation) {
            self.save().await?;
        }
        match outcome.errors.into_iter().next() {
            Some(error) => Err(Halt::Action(error.into())),
            None => Ok(outcome.changes),
        }
    }

    /// The plan of an uninstall, unless it is not known yet whether another owner wants an object.
    pub(super) async fn certain_plan(
        &mut self,
        surplus: &Surplus,
        purpose: Purpose,
    ) -> Result<PrunePlan, Failure> {
        let pruning = self.plan_removal(surplus, &[], purpose).await;
        let is_doubt = |it: &&Change| matches!(it.guard, Some(Guard::MaybeClaimed(..)));
        let doubts = Vec::from_iter(pruning.plan.changes().filter(is_doubt).cloned());
        let Some(first) = doubts.first() else {
            return Ok(pruning.plan);
        };
        self.memory.hold = Some(Box::new(pruning.hold));
        if let Some(news) = pruning.news {
            self.run.wake_when(news);
        }
        let (context, mask) = (&self.reconciler.context, |text: &str| {
            self.helm.mask.hide(text)
        });
        held::report(
            context,
            self.run,
            &doubts,
            pruning.unapproved.as_ref(),
            mask,
        )
        .await;
        Err(self.held_up_by(first))
    }

    pub(super) fn held_up_by(&mut self, held: &Change) -> Failure {
        // In case that some news goes missing.
        self.run.wake_when(sleep(
            Some(self.release.spec.interval.0).filter(|it| !it.is_zero()),
        ));
        Failure::Finalizing(self.helm.mask.hide(&held.to_string()))
    }

    /// Removes what the latest revision lacks.
    pub(super) async fn prune(
        &mut self,
        operation: &Operation,
        kept: &[Change],
        purpose: Purpose,
    ) -> Result<(), Halt> {
        let inventory = self.run.status.inventory.take();
        self.run.status.inventory = Some(operation.inventory_after(inventory.as_ref()));
        let surplus = operation.surplus(inventory.as_ref());
        Box::pin(self.remove(&surplus, kept, purpose))
            .await
            .map(drop)
    }

    /// For a release that is in sync: judges again what is held, or what a run that was cut off may have left.
    pub(super) async fn sweep(&mut self, is_swept: bool) -> Result<(), Failure> {
        if is_swept
            && self.run.status.inventory.is_some()
            && self.run.conditions().get(PRUNE_HELD).is_none()
        {
            return Ok(());
        }
        let Some(operation) = self.operation().await? else {
            return Ok(());
        };
        let swept = self
            .prune(&operation, &operation.as_kept(), Purpose::Upgrade)
            .await;
        swept.map_err(|halt| {
            self.failure_of(
                halt,
                "PruneFailed",
                "cannot delete what the release no longer has",
            )
        })
    }

    /// `cleanupOnFail`.
    pub(super) async fn clean_up_after_failure(&mut self) -> Result<(), Failure> {
        let Some(operation) = self.operation().await? else {
            return Ok(());
        };
        let created = self.helm.creations(&operation);
        // With them gone, no health can come.
        self.helm
            .edit_note(|note| note.enter(weir_release::Stage::Objects));
        match self.remove(&created, &[], Purpose::Remediation).await {
            Err(Halt::Run(failure)) => Err(failure),
            Err(Halt::Action(error)) if error.is_transient() => Err(self.hitch(error)),
            // It stays in the inventory, for the next action.
            Err(Halt::Action(error)) => {
                tracing::warn!(
                    error = self.helm.mask.hide(&error.to_string()),
                    "cannot clean up"
                );
                Ok(())
            }
            Ok(_) => Ok(()),
        }
    }

    pub(super) fn failure_of(&self, halt: Halt, reason: &'static str, heading: &str) -> Failure {
        match halt {
            Halt::Run(failure) => failure,
            Halt::Action(error) if error.is_transient() => self.hitch(error),
            Halt::Action(error) => Failure::Step(
                reason,
                format!("{heading}: {}", self.helm.mask.hide(&error.to_string())),
            ),
        }
    }
}
