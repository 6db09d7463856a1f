//! The one way to a delete. A prune, a finalizer, a release's actions and a preview all
//! gather evidence, and ask [`decide`](decide::decide) what may go.

mod adoption;
mod contents;
mod decide;
mod doubts;
mod equipment;
mod evidence;
mod gather;
mod hold;
mod leads;
mod pruner;
mod releases;
mod removal;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod timing_tests;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use weir_apply::PrunePlan;

use self::decide::decide;
pub use self::decide::{APPROVE_PRUNE, Unapproved};
use self::evidence::{Evidence, Occasion, Remainder};
pub use self::hold::{PRUNE_HELD, PruneHold};
use self::leads::Leads;
use self::pruner::{Kind, Pruner};
pub use self::removal::{Purpose, Successor};
use crate::{ClaimScan, Claims, KustomizationRef, Rollout, RolloutError};

/// A prune that has been decided, and is yet to be [executed](Rollout::prune).
pub struct Pruning {
    /// What becomes of each object that left the build.
    pub plan: PrunePlan,
    /// The approval that would release some of what is held.
    pub unapproved: Option<Unapproved>,
    /// What the next prune must know. Only a real run keeps it.
    pub hold: PruneHold,
    /// Ends when what is held may be judged otherwise.
    pub news: Option<BoxFuture<'static, ()>>,
    /// Whether the Kustomization is being deleted, and Git declares another of its name.
    pub has_successor: bool,
}

impl Claims {
    /// Decides about all that the inventory of `rollout` has and its build has not, once every stage
    /// is applied. `scan` is only awaited if something may be deleted, and should be that of
    /// [`scan`](Self::scan).
    pub async fn plan_prune(
        &self,
        kustomization: KustomizationRef<'_>,
        rollout: &mut Rollout,
        hold: &PruneHold,
        scan: impl Future<Output = Arc<ClaimScan>>,
    ) -> Result<Pruning, RolloutError> {
        let deletes = kustomization.is_deleted() || kustomization.spec.prune;
        let asked = tokio::time::Instant::now();
        // Before the objects are read, so that those who wait for it hold little memory.
        let scan = match rollout.has_stale_objects() && deletes {
            true => scan.await,
            false => Default::default(),
        };
        let plan = rollout.plan_prune(deletes).await?;
        let pruner = Pruner {
            owner: kustomization.owner(),
            label: kustomization.label(),
            parent: kustomization.parent(),
            metadata: kustomization.metadata,
            identity: kustomization.identity(),
            cluster: rollout.cluster(),
            kind: Kind::Kustomization(kustomization),
            kept: rollout.changes(),
            occasion: self.occasion(kustomization, rollout),
            since: (kustomization.status.history.first()).map(|run| run.last_reconciled.0),
            mask: &|message| rollout.mask(message),
        };
        let gathering = Box::pin(self.gather(&pruner, &plan, &scan, hold, asked));
        let gathered = rollout.bounded("pruning", gathering).await?;
        Ok(self.conclude(&pruner, plan, gathered, &scan, hold))
    }

    fn occasion(&self, pruner: KustomizationRef<'_>, rollout: &Rollout) -> Occasion {
        if pruner.is_deleted() {
            let has_parent = pruner.parent().is_some() || pruner.stands_in_for().is_some();
            return Occasion::Deleted { has_parent };
        }
        Occasion::Dropped {
            moment: self.last_run(&pruner.owner()),
            build: match rollout.changes() {
                _ if rollout.build().is_accidentally_empty() => Remainder::NothingByAccident,
                [] => Remainder::Nothing,
                _ => Remainder::Something,
            },
            is_guarded: self.engine.settings.prune_guard || pruner.asks_for_prune_guard(),
        }
    }

    fn conclude(
        &self,
        pruner: &Pruner<'_>,
        mut plan: PrunePlan,
        (evidence, leads): (Evidence, Leads),
        scan: &ClaimScan,
        hold: &PruneHold,
    ) -> Pruning {
        let decision = decide(&evidence, hold);
        let mut news = leads.news(&*self.fleet, scan, pruner.cluster, &decision.guards);
        news.extend(
            decision
                .retry
                .map(|pause| tokio::time::sleep(pause).boxed()),
        );
        plan.spare(decision.guards);
        Pruning {
            plan,
            unapproved: decision.unapproved,
            hold: decision.hold,
            news: (!news.is_empty()).then(|| select_all(news).map(drop).boxed()),
            has_successor: leads.has_successor,
        }
    }
}
