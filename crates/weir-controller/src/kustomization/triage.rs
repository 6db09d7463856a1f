//! Tells how urgent a run is, with no request and no build.

use weir_api::Kustomization;

use super::memory::Memory;
use super::reconciler::KustomizationReconciler;
use super::source_ref::source_key;
use crate::runtime::decoded::Decoded;
use crate::runtime::queue::Urgency;
use crate::runtime::reconciler::Wake;
use crate::runtime::run::Triggers;

impl KustomizationReconciler {
    /// Only the order of runs depends on it. `triggers` learn what would change the answer.
    pub(super) async fn urgency(
        &self,
        object: &Decoded<Kustomization>,
        memory: &Memory,
        wake: Wake,
        triggers: &mut Triggers,
    ) -> Urgency {
        let config = &self.context.config;
        let is_as_before = memory.generation == Some(object.generation())
            && !object.is_deleted()
            && !object.awaits_answer();
        let (Some(kustomization), true) = (object.parts(), is_as_before) else {
            return Urgency::Changed;
        };
        let (spec, status) = (kustomization.spec, kustomization.status);
        let otherwise = match wake {
            Wake::Timer => Urgency::Routine,
            Wake::Change => Urgency::Changed,
        };
        let Some(key) = source_key(config, kustomization)
            .ok()
            .filter(|_| !config.direct_source_fetch)
        else {
            return otherwise;
        };
        let Ok(offer) = self
            .sources
            .offer(spec.source_ref.kind.kind(), &key, triggers)
            .await
        else {
            return otherwise;
        };
        let is_tried = status.last_attempted_revision.as_ref() == Some(&offer.artifact.revision);
        let Some(build) = memory.build.as_ref().filter(|_| !is_tried) else {
            return otherwise;
        };
        match self.sources.open(&offer, spec.effective_timeout()).await {
            Ok(snapshot) if build.is_affected_by(&snapshot) => Urgency::Changed,
            _ => Urgency::Unaffected,
        }
    }
}
