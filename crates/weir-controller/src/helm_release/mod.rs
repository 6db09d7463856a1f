//! Reconciles a HelmRelease: from its chart and values to a release in a cluster, and back to status.
//!
//! An action only changes the release's records. Status follows from those, in [`outcome`], and so
//! comes out the same wherever a run is cut off.

mod action;
mod attempt;
mod chart_source;
mod chart_template;
mod drift;
mod failure;
mod fleet;
mod job;
mod memory;
mod observe;
mod outcome;
mod reconciler;
mod removal;
mod resource;
mod takeover;
mod timing;
mod uninstall;
mod unreleased;
mod upcoming;
mod values_watch;
mod waiting;

use std::convert::Infallible;
use std::sync::Arc;

use weir_api::{HelmRelease, HelmReleaseSpec, HelmReleaseStatus};
use weir_engine::Claims;

pub(crate) use self::fleet::Releases;
use self::memory::Memory;
use self::reconciler::ReleaseReconciler;
use self::resource::HrRun;
use crate::runtime::decoded::Decoded;
use crate::runtime::reconciler::Reconciler;
use crate::runtime::schedule::Next;
use crate::runtime::supervisor;
use crate::runtime::watch_map::Key;

impl Releases {
    /// Reconciles those of this shard if the role is weir's, and otherwise only follows them.
    pub(crate) async fn work(self: &Arc<Self>, claims: &Arc<Claims>, is_ours: bool) -> Infallible {
        if !is_ours {
            // What was last said of them would keep an alert firing.
            let metrics = &self.context.metrics;
            for key in self.map.keys() {
                metrics.forget::<HelmRelease>(&key);
                metrics.owners.forget::<HelmRelease>(&key);
            }
            return self.follow().await;
        }
        let (context, own) = (&self.context, self.own_map());
        let reconciler = ReleaseReconciler::new(self, claims, &own);
        supervisor::supervise(context.clone(), reconciler, own, context.config.workers).await
    }
}

impl Reconciler for ReleaseReconciler {
    type Kind = HelmRelease;
    type Memory = Memory;

    const YIELDS_WHEN_STALLED: bool = true;

    fn manages_objects(status: &HelmReleaseStatus) -> bool {
        !status.history.is_empty() || status.inventory.is_some()
    }

    async fn reconcile(
        &self,
        run: &mut HrRun<'_>,
        spec: &HelmReleaseSpec,
        memory: &mut Memory,
    ) -> Next {
        let object = run.object.clone();
        let release = object.with(spec);
        memory.begin_run();
        if spec.kube_config.is_some() {
            run.worker.mark_remote();
        }
        if let Some(next) = self.observe_if_asked(run, release, memory).await {
            return next;
        }
        match self.attempt(run, release, memory).await {
            Ok(next) => next,
            Err(failure) => failure.report(run, &self.context.config).await,
        }
    }

    async fn until_chore(&self, _object: &Decoded<HelmRelease>, memory: &Memory) {
        memory.until_drift().await;
    }

    /// Drift is corrected by a run, which reads only what the watch has shown to be changed.
    async fn do_chore(
        &self,
        _run: &mut HrRun<'_>,
        _spec: &HelmReleaseSpec,
        memory: &mut Memory,
    ) -> bool {
        memory.is_alarmed = true;
        true
    }

    fn synced(&self) {
        self.verdict.give_when_due();
    }

    fn review(&self, run: &mut HrRun<'_>) {
        self.verdict.note(run);
    }

    fn forget(&self, key: &Key) {
        self.verdict.forget(key);
        self.context.metrics.owners.forget::<HelmRelease>(key);
    }

    fn rest(&self, run: &mut HrRun<'_>) {
        run.observe_generation();
    }

    async fn recover(
        &self,
        _run: &mut HrRun<'_>,
        _spec: &HelmReleaseSpec,
        memory: &mut Memory,
    ) -> Next {
        memory.ledger = None;
        Next::Never
    }

    async fn finalize(
        &self,
        run: &mut HrRun<'_>,
        spec: &HelmReleaseSpec,
        memory: &mut Memory,
    ) -> Result<(), Next> {
        let object = run.object.clone();
        memory.ledger = None;
        if self.context.config.observe {
            return Ok(());
        }
        match self.clean_up(run, object.with(spec), memory).await {
            Ok(()) => Ok(()),
            Err(failure) => Err(failure.report(run, &self.context.config).await),
        }
    }
}
