//! The next step for a release, from its spec, its status and its latest revision alone.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use weir_api::{ChartNameChangeStrategy, ReleaseAction, ReleaseSnapshot};
use weir_release::{Action, Note, Record, Revision, Stage, Status};

use super::post_render::ORIGIN_NAME;
use super::{Policy, ReleaseRef, Remedy, Wanted, history};
use crate::Settings;

/// All that decides the next step.
pub struct Situation<'a> {
    /// The HelmRelease, with its status as of now.
    pub release: ReleaseRef<'a>,
    /// The highest revision at its address.
    pub latest: Option<&'a Revision>,
    /// What it asks for.
    pub wanted: &'a Wanted,
    /// Whether someone asks for an upgrade in any case.
    pub is_forced: bool,
    /// The flags.
    pub settings: &'a Settings,
    /// The time.
    pub now: Timestamp,
}

/// What is to be done next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing: it is in sync.
    Rest,
    /// An install, over whatever another chart or namespace has left under its name.
    Install,
    /// An upgrade, for this reason.
    Upgrade(&'static str),
    /// Entering another's revision in the history, since it has the wanted chart and values.
    Adopt {
        /// Whether only a render can show that its objects are the wanted ones.
        needs_proof: bool,
    },
    /// Going on with its own action, which was cut off.
    Resume,
    /// Giving up its own action, which is no longer wanted.
    Abandon,
    /// Leaving another's action alone, for at most this long.
    Yield(Duration),
    /// Failing another's action, whose time is up.
    Unlock,
    /// Its tests.
    Test,
    /// A rollback to this revision.
    Rollback(i64),
    /// An uninstall, to undo a failure or to finish one that was cut off.
    Uninstall,
    /// Nothing, until something changes.
    Stall(Stall),
}

/// Why nothing more is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// No try is left.
    RetriesExceeded,
    /// No earlier revision was good.
    MissingRollbackTarget,
}

impl<'a> Situation<'a> {
    /// The next step.
    pub fn next(&self) -> Step {
        let Some(Revision { record, .. }) = self.latest else {
            return self.try_to(ReleaseAction::Install, Step::Install);
        };
        let snapshot = history::latest(&self.release.status.history);
        let known = snapshot.filter(|it| history::describes(it, record));
        match (record.info.status, known) {
            (status, _) if is_under_way(status) => self.while_under_way(record),
            (Status::Uninstalled, _) if self.has_records_to_drop() => Step::Uninstall,
            (Status::Uninstalled, _) => self.try_to(ReleaseAction::Install, Step::Install),
            _ if self.is_another_app(record) => self.try_to(ReleaseAction::Install, Step::Install),
            (Status::Deployed, Some(known)) => self.once_deployed(record, known),
            (Status::Deployed, None) => self.take_over(record, snapshot),
            (Status::Failed, Some(_)) => self.once_failed(),
            _ => Step::Upgrade("its latest revision is neither deployed nor its own"),
        }
    }

    /// The note of the latest revision, if this HelmRelease wrote it.
    pub fn own_note(&self) -> Option<&'a Note> {
        let note = self.latest?.note.as_ref()?;
        (note.owner == self.release.owner().to_string()).then_some(note)
    }

    /// Whether the latest revision is one that it made from what is wanted now.
    pub fn is_as_wanted(&self) -> bool {
        let wanted = &self.wanted.inputs;
        self.latest
            .zip(self.own_note())
            .is_some_and(|(Revision { record, .. }, note)| {
                !self.is_another_app(record)
                    && self.has_chart(record, note.inputs.oci.as_ref())
                    && self.has_values(record)
                    && note.inputs.post_renderers == wanted.post_renderers
                    && note.inputs.common_metadata == wanted.common_metadata
            })
    }

    /// The rollback of an upgrade that has failed after other inputs came, if the spec asks for one.
    pub fn overtaken_rollback(&self) -> Option<Step> {
        let has_failed = self.latest?.record.info.status == Status::Failed;
        let note = self
            .own_note()
            .filter(|it| has_failed && it.stage != Stage::Abandoned)?;
        let remedy = Remedy::of(ReleaseAction::Upgrade, self.release, self.settings);
        let rolls_back = remedy.retry_after.is_none()
            && !remedy.uninstalls
            && (remedy.undoes_last || remedy.retries != 0);
        let good = history::previous(&self.release.status.history, remedy.ignores_tests)?;
        (note.action == Action::Upgrade && rolls_back).then_some(Step::Rollback(good.version))
    }

    /// Whether the latest revision lacks only the health of its objects.
    pub fn may_recover(&self) -> bool {
        self.latest
            .is_some_and(|it| it.record.info.status == Status::Failed)
            && self.own_note().is_some_and(|note| {
                note.stage == Stage::Wait
                    || (note.stage == Stage::Objects && note.unhealthy_wave.is_some())
            })
            && self.is_as_wanted()
    }

    /// Whether the chart's files are not those that were released under its version.
    pub fn has_unreleased_edits(&self) -> bool {
        let released = self.own_note().map(|note| &note.inputs.chart);
        released.is_some_and(|it| !it.is_empty() && *it != self.wanted.inputs.chart)
    }

    fn while_under_way(&self, record: &Record) -> Step {
        let left = self
            .latest
            .and_then(|it| time_left(it, self.release, self.settings, self.now));
        match (left, self.own_note()) {
            (Some(left), _) => Step::Yield(left),
            // A fix may be for the very hook that holds up the remediation, and nothing is deleted yet.
            (_, Some(note))
                if (note.action, note.stage) == (Action::UninstallRemediation, Stage::PreHooks)
                    && !note.is_inherited
                    && !self.is_as_wanted() =>
            {
                Step::Abandon
            }
            _ if record.info.status == Status::Uninstalling => Step::Uninstall,
            // Only hooks are left, and those are never cut short.
            (_, Some(note)) if note.stage > Stage::Wait => Step::Resume,
            (_, Some(note)) if note.action == Action::Rollback && self.has_failures() => {
                Step::Resume
            }
            (_, Some(_)) if self.is_as_wanted() && !self.is_forced => Step::Resume,
            _ if self.latest.is_some_and(|it| it.note.is_some()) => Step::Abandon,
            _ => Step::Unlock,
        }
    }

    fn once_deployed(&self, record: &Record, known: &ReleaseSnapshot) -> Step {
        // An older helm-controller may have left a digest unrecorded, and looks only at a new generation.
        let is_own = self.own_note().is_some_and(|note| !note.is_inherited);
        let trusts_post_rendering = !is_own && self.release.is_settled();
        let cause = if !self.has_chart(record, known.oci_digest.as_ref()) {
            "the chart has changed"
        } else if !self.has_values(record) {
            "the values have changed"
        } else if !trusts_post_rendering && !self.wanted.is_post_rendered_as(self.release.status) {
            "the post-rendering has changed"
        } else if self.is_forced {
            "that is asked for"
        } else {
            return self.once_in_sync(known);
        };
        self.try_to(ReleaseAction::Upgrade, Step::Upgrade(cause))
    }

    fn once_in_sync(&self, known: &ReleaseSnapshot) -> Step {
        let heeds_tests = self.remedy().is_some_and(|remedy| !remedy.ignores_tests);
        match self.release.spec.test.enable {
            true if !history::is_tested(known) => Step::Test,
            true if heeds_tests && history::has_failed_test(known) => self.once_failed(),
            _ => Step::Rest,
        }
    }

    fn once_failed(&self) -> Step {
        let is_abandoned = self
            .own_note()
            .is_some_and(|note| note.stage == Stage::Abandoned);
        let is_due = |remedy: &Remedy| remedy.retry_after.is_none() && remedy.failures > 0;
        let Some(remedy) = self
            .remedy()
            .filter(is_due)
            .filter(|_| !is_abandoned && !self.is_forced)
        else {
            return Step::Upgrade("its latest revision has failed");
        };
        if remedy.is_exhausted() && !remedy.undoes_last {
            return Step::Stall(Stall::RetriesExceeded);
        }
        match history::previous(&self.release.status.history, remedy.ignores_tests) {
            _ if remedy.uninstalls => Step::Uninstall,
            Some(good) => Step::Rollback(good.version),
            None => Step::Stall(Stall::MissingRollbackTarget),
        }
    }

    /// For a deployed revision that the history does not have as it is.
    fn take_over(&self, record: &Record, snapshot: Option<&ReleaseSnapshot>) -> Step {
        let (chart, stored) = (&self.wanted.chart, record.chart.metadata());
        let has_chart = stored.name == chart.name
            && [&chart.version, &chart.own_version].contains(&&stored.version);
        if !has_chart || !self.has_values(record) || self.is_forced {
            return Step::Upgrade("its latest revision is another's");
        }
        let is_vouched_for = snapshot.is_some_and(|it| history::targets(it, record))
            && self.wanted.is_post_rendered_as(self.release.status);
        let spec = self.release.spec;
        let is_plain = !record.manifest.contains(ORIGIN_NAME)
            && spec.post_renderers.as_ref().is_none_or(Vec::is_empty)
            && spec.common_metadata.is_none();
        Step::Adopt {
            needs_proof: !is_vouched_for && !is_plain,
        }
    }

    fn try_to(&self, action: ReleaseAction, step: Step) -> Step {
        match Remedy::of(action, self.release, self.settings).is_exhausted() {
            true if !self.is_forced => Step::Stall(Stall::RetriesExceeded),
            _ => step,
        }
    }

    fn remedy(&self) -> Option<Remedy> {
        Remedy::active(self.release, self.settings)
    }

    fn has_records_to_drop(&self) -> bool {
        !self.release.spec.uninstall.keep_history
            && self.own_note().is_some_and(|note| {
                note.action == Action::UninstallRemediation && !note.leaves_predecessor
            })
    }

    /// The counts are set back by any change.
    fn has_failures(&self) -> bool {
        self.remedy().is_some_and(|remedy| remedy.failures > 0)
    }

    /// Whether the revision is of something that the wanted release replaces, and does not continue.
    fn is_another_app(&self, record: &Record) -> bool {
        let strategy = self.release.spec.upgrade.chart_name_change_strategy;
        record.namespace != self.release.name_in_helm().namespace
            || (strategy == ChartNameChangeStrategy::Reinstall
                && record.chart.metadata().name != self.wanted.chart.name)
    }

    /// A revision that `helm` made has no digest in its version, and is adopted with the wanted one.
    fn has_chart(&self, record: &Record, oci_digest: Option<&String>) -> bool {
        let (chart, stored) = (&self.wanted.chart, record.chart.metadata());
        stored.name == chart.name
            && (stored.version == chart.version
                || (stored.version == chart.own_version && oci_digest == chart.oci_digest.as_ref()))
    }

    fn has_values(&self, record: &Record) -> bool {
        self.wanted
            .values_after(self.release, &record.config)
            .as_stored()
            == record.config.as_stored()
    }
}

fn is_under_way(status: Status) -> bool {
    status.is_pending() || status == Status::Uninstalling
}

/// How much longer an action that is not weir's may take.
pub(super) fn time_left(
    latest: &Revision,
    release: ReleaseRef<'_>,
    settings: &Settings,
    now: Timestamp,
) -> Option<Duration> {
    let action = match latest.record.info.status {
        status if latest.note.is_some() || !is_under_way(status) => return None,
        Status::PendingInstall => Action::Install,
        Status::PendingRollback => Action::Rollback,
        Status::Uninstalling => Action::Uninstall,
        _ => Action::Upgrade,
    };
    let age = Duration::try_from(now.duration_since(latest.written()?)).unwrap_or_default();
    let timeout = Policy::of(action, release.spec, settings).timeout;
    timeout.checked_sub(age).filter(|left| !left.is_zero())
}

#[cfg(test)]
mod tests;
