//! A whole rollout, planned with reads and dry-runs alone.

use std::sync::Arc;

use weir_apply::{Expected, Forecast};

use crate::{Build, Claims, KustomizationRef, Preview, PruneHold, Pruning, Rollout, RolloutError};

impl Claims {
    /// Plans every stage and the prune, or for a deleted Kustomization its clean-up, and writes
    /// nothing. `expected` is what other Kustomizations will have made by then. Without
    /// the `hold` of its last real prune, its status stands for that.
    pub async fn preview(
        self: &Arc<Self>,
        kustomization: KustomizationRef<'_>,
        build: Build,
        expected: &Expected,
        hold: Option<&PruneHold>,
    ) -> Result<Preview, RolloutError> {
        let applier = self.engine.applier(kustomization).await?;
        let rivals = self.rivals(kustomization, applier.cluster());
        let mut rollout = Rollout::new(applier.with_rivals(rivals), kustomization, build.clone())?;
        let mut forecasts = rollout.forecast(expected.clone()).await?;
        let hold = hold
            .cloned()
            .unwrap_or_else(|| PruneHold::of(kustomization));
        let Pruning {
            plan, unapproved, ..
        } = self
            .plan_prune(kustomization, &mut rollout, &hold, self.scan())
            .await?;
        if !plan.errors().is_empty() && (kustomization.is_deleted() || kustomization.spec.prune) {
            return Err(rollout.refuse(plan.errors()));
        }
        // One that is gone already only leaves the inventory.
        let existing = plan.changes().filter(|change| change.uid.is_some());
        forecasts.extend(existing.cloned().map(Forecast::from));
        let warnings = rollout.warnings().to_vec();
        Ok(Preview::new(build, forecasts, unapproved, warnings))
    }
}
