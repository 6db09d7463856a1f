//! A whole rollout, planned with reads and dry-runs alone.

use std::collections::HashMap;
use std::sync::Arc;

use weir_apply::{Expected, Forecast};

use crate::{Build, Claims, KustomizationRef, Preview, Rollout, RolloutError};

impl Claims {
    /// Plans every stage and the prune, or for a deleted Kustomization its clean-up, and writes
    /// nothing. `expected` is what other Kustomizations will have made by then.
    pub async fn preview(
        self: &Arc<Self>,
        kustomization: KustomizationRef<'_>,
        build: Build,
        expected: &Expected,
    ) -> Result<Preview, RolloutError> {
        let applier = self.engine.connect(kustomization).await?;
        let rivals = self.rivals(applier.cluster());
        let mut rollout = Rollout::new(applier.with_rivals(rivals), kustomization, build.clone())?;
        let mut forecasts = rollout.forecast(expected.clone()).await?;
        let is_deleted = kustomization.is_deleted();
        let mut plan = rollout
            .plan_prune(is_deleted || kustomization.spec.prune)
            .await?;
        if !plan.errors().is_empty() && (is_deleted || kustomization.spec.prune) {
            return Err(rollout.refuse(plan.errors()));
        }
        self.hold(kustomization, &rollout, &mut plan, &mut None)
            .await;
        let unapproved =
            (!is_deleted).then(|| rollout.guard(&self.engine, kustomization, &mut plan));
        // One that is gone already only leaves the inventory.
        let existing = plan.changes().filter(|change| change.uid.is_some());
        let definitions = plan
            .deletions()
            .filter(|(change, _)| change.object.kind == "CustomResourceDefinition");
        let definitions: HashMap<_, _> = definitions
            .map(|(change, live)| (&change.object, live))
            .collect();
        forecasts.extend(existing.map(|change| Forecast {
            before: definitions.get(&change.object).copied().cloned(),
            ..change.clone().into()
        }));
        let warnings = rollout.warnings().to_vec();
        Ok(Preview::new(
            build,
            forecasts,
            unapproved.flatten(),
            warnings,
        ))
    }
}
