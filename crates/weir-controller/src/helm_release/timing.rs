//! Holds an install or an upgrade back while its HelmRelease's annotations say so.

use std::collections::HashMap;
use std::time::SystemTime;

use weir_engine::release::{Premises, Wanted};
use weir_engine::{Closed, HeldChange, change_digest};
use weir_release::Status;

use super::action::Goal;
use super::failure::Failure;
use super::job::Job;
use super::resource::RELEASED;
use crate::owner::change_held;
use crate::runtime::conditions::{RECONCILING, STALLED};
use crate::runtime::schedule::Next;

impl Job<'_, '_> {
    /// What holds the change toward `wanted`, with that one's digest. A retry is no change.
    pub(super) fn closed(&self, wanted: &Wanted) -> Option<(Closed, String)> {
        let timing = self.release.timing();
        let situation = self.situation(wanted, false);
        if !timing.may_hold() || (situation.is_as_wanted() && !situation.has_unreleased_edits()) {
            return None;
        }
        // A rollback leads to these again, so an approval also covers the retries.
        let mut history = self.run.status.history.iter();
        let deployed = history.find(|it| it.status == Status::Deployed.as_str());
        let from = deployed.map(|it| [&*it.chart_version, &it.config_digest]);
        let (name, address) = (self.release.name_in_helm(), self.release.address());
        let inputs = serde_json::json!(wanted.inputs).to_string();
        let to = [
            &name.name,
            &name.namespace,
            &address.namespace,
            &wanted.chart.version,
            &wanted.config_digest,
            &inputs,
        ];
        let digest = change_digest(&from.unwrap_or_default(), &to.map(String::as_str));
        Some((timing.holds(&digest, SystemTime::now())?, digest))
    }

    /// Ends the run, unless the action may start.
    pub(super) async fn hold(&mut self, goal: &Goal) -> Result<Option<Next>, Failure> {
        let (wanted, engine) = (&goal.wanted, &self.reconciler.releases.engine);
        let Some((closed, digest)) = self.closed(wanted) else {
            return Ok(None);
        };
        // First, so that the diff does not show what is about to be repaired.
        let latest = self.helm.storage.latest();
        let is_deployed = latest.is_some_and(|it| it.record.info.status == Status::Deployed);
        let is_repaired = !is_deployed || self.check_drift().await;
        if self
            .memory
            .held
            .as_ref()
            .is_none_or(|it| it.digest != digest)
        {
            let change = self.plan(goal, digest).await?;
            let latest = self.run.status.history.first();
            // Other values are a change even if no object shows them.
            if change.is_empty() && latest.is_some_and(|it| wanted.has_values_of(&it.config_digest))
            {
                return Ok(None);
            }
            self.memory.held = Some(change_held::publish(self.run, engine, change).await);
        }
        if let Some(change) = &self.memory.held {
            let subject = format!(
                "The release of {}@{}",
                wanted.chart.name, wanted.chart.version
            );
            change_held::report(self.run, &subject, &closed, change).await;
        }
        match self.run.conditions().get(RELEASED) {
            Some(_) => self.summarize(),
            None => change_held::report_nothing_applied(self.run),
        }
        self.run.conditions().remove(RECONCILING);
        self.run.conditions().remove(STALLED);
        self.run.observe_generation();
        let interval = self.release.spec.interval.0;
        Ok(Some(match is_repaired {
            true => Next::Around(interval),
            false => Next::BackOff(interval),
        }))
    }

    /// Notes that no change waits.
    pub(super) async fn release_hold(&mut self) {
        self.memory.held = None;
        change_held::clear(self.run, &self.reconciler.releases.engine).await;
    }

    async fn plan(&mut self, goal: &Goal, digest: String) -> Result<HeldChange, Failure> {
        let (chart, spec) = (self.chart(goal).await?, self.release.spec);
        let premises = Premises {
            written: &HashMap::new(),
            expected: Default::default(),
            mask: Default::default(),
            former_values: self
                .release
                .reads_secrets()
                .then(|| spec.values.clone().unwrap_or_default()),
            is_forced: true,
            is_unpackaged: false,
        };
        let preview = self
            .reconciler
            .claims
            .preview_release(self.current(), chart, premises);
        Ok(HeldChange::of_release(digest, preview.await))
    }
}
