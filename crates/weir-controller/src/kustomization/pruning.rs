//! Has a prune decided and carried out, and reports what it holds.

use weir_apply::{Action, Change, Guard};
use weir_engine::{KustomizationRef, PruneHold, Pruning, Rollout, RolloutError, Unapproved};

use super::failure::Failure;
use super::reconciler::KustomizationReconciler;
use super::resource::{IN_PROGRESS, KsRun, tell};
use crate::owner::held;

/// What came of a prune.
pub(super) struct Pruned {
    pub(super) done: Vec<Change>,
    pub(super) held: Vec<Change>,
    pub(super) unapproved: Option<Unapproved>,
    pub(super) has_successor: bool,
    pub(super) result: Result<(), RolloutError>,
}

impl KustomizationReconciler {
    /// Prunes what has left the build.
    pub(super) async fn prune(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        rollout: &mut Rollout,
        hold: &mut Option<PruneHold>,
    ) -> Result<(), Failure> {
        let pruned = self.remove_stale(run, kustomization, rollout, hold).await?;
        run.status.inventory = Some(rollout.inventory());
        log_deletions(rollout, &pruned.done, "it is no longer in the build");
        tell(run, &rollout.describe(&pruned.done)).await;
        self.report_held(run, rollout, &pruned).await;
        match pruned.result {
            // Without pruning, only the release of a patch was at stake, and the next run tries again.
            Err(error) if !kustomization.spec.prune => {
                tracing::warn!(%error, "cannot let go of an object")
            }
            result => result.map_err(Failure::Prune)?,
        }
        Ok(())
    }

    /// Deletes what may go of the inventory's surplus, and arranges for a run when more may.
    pub(super) async fn remove_stale(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        rollout: &mut Rollout,
        hold: &mut Option<PruneHold>,
    ) -> Result<Pruned, Failure> {
        let before = hold.get_or_insert_with(|| PruneHold::of(kustomization));
        // Those who wait share a scan, so the more the better.
        let scan = run.worker.stepping_aside(&run.key, self.claims.scan());
        let pruning = self
            .claims
            .plan_prune(kustomization, rollout, before, scan)
            .await;
        let Pruning {
            plan,
            unapproved,
            hold,
            news,
            has_successor,
        } = pruning.map_err(Failure::Prune)?;
        *before = hold;
        if let Some(news) = news {
            run.wake_when(news);
        }
        if plan.writes() {
            // Either reply shows whether the spec has changed. A deleted one has no progress to tell.
            let asked = match run.object.is_deleted() {
                true => run.writer.read().await.map(drop),
                false => run.save_progress(IN_PROGRESS).await,
            };
            asked.map_err(Failure::Unsaved)?;
            run.writer.newest(self.fleet.get(&run.key));
            if run.is_outdated() {
                return Err(Failure::Outdated);
            }
        }
        let (changes, result) = rollout.prune(plan).await;
        if changes
            .iter()
            .any(|change| change.guard == Some(Guard::Replaced))
        {
            run.wake_when(std::future::ready(()));
        }
        let (held, done) = changes
            .into_iter()
            .partition(|change| change.action == Action::Held);
        Ok(Pruned {
            done,
            held,
            unapproved,
            has_successor,
            result,
        })
    }

    pub(super) async fn report_held(
        &self,
        run: &mut KsRun<'_>,
        rollout: &Rollout,
        pruned: &Pruned,
    ) {
        let (held, unapproved) = (&pruned.held, pruned.unapproved.as_ref());
        held::report(&self.context, run, held, unapproved, |text| {
            rollout.mask_names(text)
        })
        .await;
    }
}

/// The event has Flux's words. The log adds which object it was, and why it went.
pub(super) fn log_deletions(rollout: &Rollout, changes: &[Change], why: &str) {
    for change in changes
        .iter()
        .filter(|change| change.action == Action::Deleted)
    {
        if let Some(uid) = &change.uid {
            let object = rollout.mask_names(&change.object.to_string());
            tracing::info!(
                uid,
                "{object} was deleted: {why}, its labels named this Kustomization, and no mark, claim or guard kept it"
            );
        }
    }
}
