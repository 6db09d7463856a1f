//! Observe mode: a run that plans everything, publishes the plan, and executes nothing.

use tokio::time::Instant;

use weir_api::Kustomization;
use weir_apply::Expected;
use weir_engine::{KustomizationRef, PRUNE_HELD, PruneHold};

use super::failure::Failure;
use super::memory::Memory;
use super::reconciler::KustomizationReconciler;
use super::resource::{KsRun, SHARED, configs_of, tag_events};
use super::source_ref;
use crate::owner::change_held;
use crate::owner::health::HEALTHY;
use crate::owner::observed::{self, OBSERVED};
use crate::runtime::schedule::Next;

impl KustomizationReconciler {
    /// Does nothing, and returns nothing, if the Kustomization is to be applied.
    pub(super) async fn observe_if_asked(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        memory: &mut Memory,
    ) -> Option<Next> {
        let (config, meters) = (&self.context.config, &self.context.metrics.owners);
        if kustomization.mode().is_none() && !config.observe {
            meters.set_observed_changes::<Kustomization>(&run.key, None);
            run.conditions().remove(OBSERVED);
            return None;
        }
        // With nothing remembered, no drift is repaired, and the next real run is a full check.
        let first_run = memory.first_run.unwrap_or(run.started);
        *memory = Memory {
            first_run: Some(first_run),
            hold: memory
                .hold
                .take()
                .or_else(|| Some(PruneHold::of(kustomization))),
            ..Memory::default()
        };
        change_held::clear(run, &self.engine).await;
        // Nothing keeps these true while nothing is applied.
        for kind in [PRUNE_HELD, SHARED, HEALTHY] {
            run.conditions().remove(kind);
        }
        meters.set_held::<Kustomization>(&run.key, 0);
        let spec = kustomization.spec;
        let (changes, next) = match kustomization.check_mode() {
            Err(error) => (None, run.stall("InvalidSpec", &error.to_string()).await),
            Ok(()) => match self
                .publish_plan(run, kustomization, first_run, memory.hold.as_ref())
                .await
            {
                Ok(changes) => (Some(changes), Next::Around(spec.interval.0)),
                Err(failure) => (
                    None,
                    failure.report(run, spec, config.requeue_dependency).await,
                ),
            },
        };
        meters.set_observed_changes::<Kustomization>(&run.key, changes);
        observed::report_failure(run);
        Some(next)
    }

    /// Returns the number of changes.
    async fn publish_plan(
        &self,
        run: &mut KsRun<'_>,
        kustomization: KustomizationRef<'_>,
        first_run: Instant,
        hold: Option<&PruneHold>,
    ) -> Result<usize, Failure> {
        self.engine.checks(kustomization)?;
        self.configs.wake_for(run, configs_of(kustomization.spec));
        let offer = source_ref::offer(
            &self.sources,
            &self.context.config,
            run,
            kustomization,
            first_run,
        )
        .await?;
        let revision = &offer.artifact.revision;
        tag_events(run, Some(revision), None);
        let build = self.build(run, kustomization, &offer).await?;
        let preview = self
            .claims
            .preview(kustomization, build, &Expected::default(), hold)
            .await;
        let lines = preview.map_err(Failure::Apply)?.describe();
        let count = lines.len();
        observed::report(run, revision, lines).await;
        Ok(count)
    }
}
