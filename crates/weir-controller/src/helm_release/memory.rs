//! What a HelmRelease's task keeps from one run to the next. A restart loses nothing but time.

use std::sync::Arc;

use tokio::time::Instant;
use weir_apply::Ledger;
use weir_engine::PruneHold;
use weir_engine::release::{ChartInfo, Package};
use weir_release::Stage;

use super::unreleased::Comparison;
use crate::owner::change_held::Published;

#[derive(Default)]
pub(super) struct Memory {
    /// So that a run with nothing to do loads no chart.
    pub(super) chart: Option<Box<(Package, ChartInfo)>>,
    /// A hash of the HelmChart that it has applied, and the generation that this gave.
    pub(super) template: Option<(u64, Option<i64>)>,
    /// The UID of the record whose objects are written, and the end of the wait for them.
    pub(super) awaited: Option<(String, Instant)>,
    pub(super) hold: Option<Box<PruneHold>>,
    /// The change that waits.
    pub(super) held: Option<Box<Published>>,
    pub(super) comparison: Option<Box<Comparison>>,
    /// Only with drift detection.
    pub(super) ledger: Option<Arc<Ledger>>,
    /// Whether the last run has compared every object, so that the ledger's alarm means drift.
    pub(super) is_armed: bool,
    /// Whether that alarm is the cause of this run.
    pub(super) is_alarmed: bool,
    /// Since when it has waited for its source, a dependency, or a Kustomization, without saying so.
    pub(super) source_since: Option<Instant>,
    pub(super) quiet_since: Option<Instant>,
    pub(super) upcoming_since: Option<Instant>,
    /// Since when a stage of an action has met only errors that may pass.
    pub(super) troubled_since: Option<(Stage, Instant)>,
    pub(super) is_finalizing: bool,
}

impl Memory {
    pub(super) fn begin_run(&mut self) {
        let is_alarmed = std::mem::take(&mut self.is_alarmed);
        self.is_armed = false;
        if let Some(ledger) = self
            .ledger
            .as_ref()
            .filter(|it| !is_alarmed || it.has_gap())
        {
            ledger.distrust();
        }
    }

    pub(super) async fn until_drift(&self) {
        match self.ledger.as_ref().filter(|_| self.is_armed) {
            Some(ledger) => ledger.alarm().await,
            None => std::future::pending().await,
        }
    }
}
