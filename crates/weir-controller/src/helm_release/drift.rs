//! `driftDetection`: tells of objects that are not as the release has them, and puts them back.

use std::sync::Arc;

use weir_api::{DriftDetectionMode, HelmRelease};
use weir_apply::{Drift, Ledger, OwnerKind};
use weir_engine::release::history;

use super::job::Job;
use super::resource::{DRIFTED, revision_name, tag_events_with};
use crate::runtime::conditions::Truth;
use crate::runtime::notice::Severity;

impl Job<'_, '_> {
    /// Says whether all went well.
    pub(super) async fn check_drift(&mut self) -> bool {
        let mode = self.release.spec.drift_detection.mode;
        let latest = history::latest(&self.run.status.history).cloned();
        let Some(latest) = latest.filter(|_| mode != DriftDetectionMode::Disabled) else {
            self.memory.ledger = None;
            self.run.conditions().remove(DRIFTED);
            return true;
        };
        let (context, name) = (&self.reconciler.context, revision_name(&latest));
        // A series that begins at 1 hides its first increase.
        let meters = &context.metrics.owners;
        meters.count_repairs::<HelmRelease>(&self.run.key, 0);
        if context.config.watches_drift {
            self.memory
                .ledger
                .take_if(|ledger| !ledger.is_about(self.helm.cluster()));
            let new = || Arc::new(Ledger::new(self.helm.cluster(), OwnerKind::HelmRelease));
            let ledger = self.memory.ledger.get_or_insert_with(new).clone();
            self.helm.lend_ledger(ledger);
        }
        tag_events_with(self.run, &latest);
        let drifts = match Box::pin(self.helm.find_drift()).await {
            Ok(drifts) => drifts,
            Err(error) => {
                let message = format!(
                    "cannot compare release {name} with the cluster: {}",
                    self.helm.mask.hide(&error.to_string())
                );
                self.run
                    .conditions()
                    .set(DRIFTED, Truth::Unknown, "StateError", &message);
                self.run
                    .event(Severity::Error, "StateError", &message)
                    .await;
                return false;
            }
        };
        self.memory.is_armed = true;
        if !drifts.is_empty() {
            let lines = self.lines(drifts.iter().map(Drift::to_string));
            let message = format!(
                "Cluster state of release {name} has drifted from the desired state:\n{lines}"
            );
            let is_news = self
                .run
                .conditions()
                .get(DRIFTED)
                .is_none_or(|old| old.message != message);
            self.run
                .conditions()
                .set(DRIFTED, Truth::True, "DriftDetected", &message);
            let corrected = match mode {
                DriftDetectionMode::Enabled => Some(self.correct(&drifts).await),
                _ => None,
            };
            if is_news {
                self.run
                    .event(Severity::Error, "DriftDetected", &message)
                    .await;
            }
            match corrected {
                None => return true,
                Some(Ok(lines)) => {
                    meters.count_repairs::<HelmRelease>(&self.run.key, drifts.len());
                    let message =
                        format!("Cluster state of release {name} has been corrected:\n{lines}");
                    self.run
                        .closing_event(Severity::Info, "DriftCorrected", &message)
                        .await;
                }
                Some(Err(lines)) => {
                    let message =
                        format!("Failed to correct cluster state of release {name}:\n{lines}");
                    self.run
                        .event(Severity::Error, "DriftCorrectionFailed", &message)
                        .await;
                    return false;
                }
            }
        }
        let message = "No drift detected against the cluster state";
        self.run
            .conditions()
            .set(DRIFTED, Truth::False, "NoDriftDetected", message);
        true
    }

    /// Gives what it did, or else what it could not.
    async fn correct(&mut self, drifts: &[Drift]) -> Result<String, String> {
        let mut errors = Vec::new();
        for drift in drifts {
            errors.extend(self.helm.applier().correct(drift).await.err());
        }
        match errors.is_empty() {
            true => Ok(self.lines(
                drifts
                    .iter()
                    .map(|drift| format!("{} configured", drift.object())),
            )),
            false => Err(self.lines(errors.iter().map(ToString::to_string))),
        }
    }

    fn lines(&self, lines: impl Iterator<Item = String>) -> String {
        self.helm.mask.hide(&Vec::from_iter(lines).join("\n"))
    }
}
