//! From a release's records to history, conditions, counts and events.

use weir_api::{ReleaseAction, ReleaseSnapshot};
use weir_engine::release::{Remedy, Wanted, history};
use weir_release::{Action, Note, Stage, Status};

use super::failure::Failure;
use super::job::Job;
use super::resource::{RELEASED, REMEDIATED, TEST_SUCCESS, described, names, tag_events_with};
use crate::runtime::conditions::{READY, Truth};
use crate::runtime::notice::Severity;

impl Job<'_, '_> {
    /// Brings the status up to a revision that this HelmRelease has made, now or in a run that was
    /// cut off. Says whether an action has ended that the status did not know of.
    pub(super) async fn absorb(&mut self, wanted: &Wanted) -> Result<bool, Failure> {
        let situation = self.situation(wanted, false);
        let (Some(latest), Some(note)) = (situation.latest, situation.own_note().cloned()) else {
            return Ok(false);
        };
        let (status, known) = (
            latest.record.info.status,
            history::latest(&self.run.status.history),
        );
        let is_known = known
            .is_some_and(|it| history::targets(it, &latest.record) && it.status == status.as_str());
        if is_known {
            return Ok(false);
        }
        let (is_as_wanted, description) = (
            situation.is_as_wanted(),
            latest.record.info.description.clone(),
        );
        if status == Status::Deployed {
            self.supersede().await?;
            self.run.status.observed_post_renderers_digest = note.inputs.post_renderers.clone();
            self.run.status.observed_common_metadata_digest = note.inputs.common_metadata.clone();
        }
        let Some(snapshot) = self.note_latest() else {
            return Ok(false);
        };
        tag_events_with(self.run, &snapshot);
        let cause = description
            .split_once(" failed: ")
            .map_or(&*description, |(_, cause)| cause);
        match status {
            Status::Failed if note.stage == Stage::Abandoned => {
                let message = format!(
                    "Helm {} for {} was given up for a newer change",
                    names(note.action).0,
                    described(&snapshot)
                );
                self.run
                    .event(Severity::Info, "HealthCheckCanceled", &message)
                    .await;
            }
            Status::Failed => {
                self.report(&note, &snapshot, Some(cause), is_as_wanted)
                    .await
            }
            Status::Deployed | Status::Uninstalled => {
                self.report(&note, &snapshot, None, is_as_wanted).await
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Enters the latest revision in the history, if it is this HelmRelease's.
    pub(super) fn note_latest(&mut self) -> Option<ReleaseSnapshot> {
        let (latest, status) = (self.helm.storage.latest()?, &mut self.run.status);
        let note = latest
            .note
            .as_ref()
            .filter(|note| note.owner == self.release.owner().to_string())?;
        let record = &latest.record;
        status.history.retain(|it| match note.action {
            Action::Install if !note.is_inherited => history::targets(it, record),
            _ => {
                (&it.name, &it.namespace) == (&record.name, &record.namespace)
                    && it.version <= record.version
            }
        });
        status.storage_namespace = Some(self.helm.storage.address().namespace.clone());
        let snapshot = history::record(&mut status.history, record, note.inputs.oci.clone());
        snapshot.action = match note.action {
            Action::UninstallRemediation => "uninstall-remediation",
            action => names(action).0,
        }
        .to_owned();
        Some(snapshot.clone())
    }

    /// Before an upgrade of another's revision, enters that one, so that it can be rolled back to.
    pub(super) fn keep_way_back(&mut self, action: Action) {
        let history = &mut self.run.status.history;
        if let Some(latest) = self
            .helm
            .storage
            .latest()
            .filter(|_| action == Action::Upgrade)
            && latest.record.info.status == Status::Deployed
            && history::latest(history).is_none_or(|it| {
                it.name == latest.record.name && !history::describes(it, &latest.record)
            })
        {
            history.clear();
            history::record(history, &latest.record, None);
        }
    }

    /// A snapshot whose digest is not renewed then could never be rolled back to.
    async fn supersede(&mut self) -> Result<(), Failure> {
        self.helm
            .storage
            .supersede()
            .await
            .map_err(|error| self.hitch(error))?;
        let deployed = self
            .run
            .status
            .history
            .iter()
            .filter(|it| it.status == Status::Deployed.as_str());
        for known in Vec::from_iter(deployed.cloned()) {
            match self.helm.storage.load(known.version).await {
                Ok(Some(it)) if history::targets(&known, &it.record) => {
                    history::record(&mut self.run.status.history, &it.record, known.oci_digest);
                }
                Ok(_) => {}
                Err(error) => return Err(self.hitch(error)),
            }
        }
        Ok(())
    }

    async fn report(
        &mut self,
        note: &Note,
        snapshot: &ReleaseSnapshot,
        failure: Option<&str>,
        is_as_wanted: bool,
    ) {
        let ((action, title), subject) = (names(note.action), described(snapshot));
        let (condition, message) = match (note.action, failure) {
            (Action::Install | Action::Upgrade, None) => {
                (RELEASED, format!("Helm {action} succeeded for {subject}"))
            }
            (Action::Install | Action::Upgrade, Some(cause)) => {
                let ReleaseSnapshot {
                    namespace,
                    name,
                    chart_name,
                    chart_version,
                    ..
                } = snapshot;
                (
                    RELEASED,
                    format!(
                        "Helm {action} failed for release {namespace}/{name} with chart {chart_name}@{chart_version}: {cause}"
                    ),
                )
            }
            (_, failure) => {
                let outcome =
                    failure.map_or("succeeded".to_owned(), |cause| format!("failed: {cause}"));
                // A revision whose tests failed is superseded too.
                let is_target = |it: &&ReleaseSnapshot| {
                    matches!(&*it.status, "superseded" | "deployed")
                        && it.version < snapshot.version
                        && it.config_digest == snapshot.config_digest
                };
                let mut known = self.run.status.history.iter();
                let target = known.find(is_target).unwrap_or(snapshot);
                match note.action {
                    Action::Rollback => (
                        REMEDIATED,
                        format!("Helm rollback to previous {} {outcome}", described(target)),
                    ),
                    _ => (
                        REMEDIATED,
                        format!("Helm uninstall remediation for {subject} {outcome}"),
                    ),
                }
            }
        };
        if condition == RELEASED {
            self.count(note.action, snapshot, failure.is_none(), is_as_wanted);
        }
        self.conclude(condition, (action, title), failure.is_none(), &message)
            .await;
    }

    fn count(
        &mut self,
        action: Action,
        snapshot: &ReleaseSnapshot,
        has_succeeded: bool,
        is_as_wanted: bool,
    ) {
        let (action, took) = (
            if action == Action::Install {
                ReleaseAction::Install
            } else {
                ReleaseAction::Upgrade
            },
            self.run.elapsed(),
        );
        self.run.status.last_attempted_release_action = Some(action);
        self.run.status.last_attempted_release_action_duration = Some(took.to_string());
        self.run.conditions().remove(REMEDIATED);
        self.run.conditions().remove(TEST_SUCCESS);
        if !has_succeeded && is_as_wanted {
            self.count_against_retries();
        }
        if has_succeeded
            && self
                .remedy()
                .is_some_and(|remedy| remedy.retry_after.is_some())
        {
            self.forget_failures();
        }
        if has_succeeded && self.release.spec.test.enable {
            let message = format!("Helm {} is awaiting tests", described(snapshot));
            self.run
                .conditions()
                .set(TEST_SUCCESS, Truth::Unknown, "AwaitingTests", &message);
        }
    }

    pub(super) fn forget_failures(&mut self) {
        let status = &mut self.run.status;
        (
            status.failures,
            status.install_failures,
            status.upgrade_failures,
        ) = (0, 0, 0);
    }

    fn count_against_retries(&mut self) {
        let status = &mut self.run.status;
        match status.last_attempted_release_action {
            Some(ReleaseAction::Install) => status.install_failures += 1,
            Some(ReleaseAction::Upgrade) => status.upgrade_failures += 1,
            None => {}
        }
    }

    /// Sets the condition of an action that has ended, and records its event.
    async fn conclude(
        &mut self,
        condition: &str,
        (action, title): (&'static str, &str),
        has_succeeded: bool,
        message: &str,
    ) {
        let (truth, severity, outcome) = match has_succeeded {
            true => (Truth::True, Severity::Info, "Succeeded"),
            false => (Truth::False, Severity::Error, "Failed"),
        };
        let reason = format!("{title}{outcome}");
        self.run.status.failures += i64::from(!has_succeeded);
        self.run
            .conditions()
            .set(condition, truth, &reason, message);
        self.summarize();
        self.reconciler
            .context
            .metrics
            .owners
            .count_action(action, has_succeeded);
        self.run.closing_event(severity, &reason, message).await;
    }

    /// For a rollback or an uninstall whose failure no record tells. The run reports `failure`.
    pub(super) fn note_failure(
        &mut self,
        condition: &str,
        action: &'static str,
        failure: Failure,
    ) -> Failure {
        if let Failure::Step(reason, message) = &failure {
            self.run.status.failures += 1;
            self.run
                .conditions()
                .set(condition, Truth::False, reason, message);
            self.reconciler
                .context
                .metrics
                .owners
                .count_action(action, false);
        }
        failure
    }

    /// For an install or an upgrade that has stored nothing, and so counts against no retries.
    pub(super) async fn report_refusal(&mut self, action: Action, wanted: &Wanted, cause: &str) {
        let (release, chart, cause) = (
            self.release.name_in_helm(),
            &wanted.chart,
            self.helm.mask.hide(cause),
        );
        let subject = format!(
            "release {}/{} with chart {}@{}",
            release.namespace, release.name, chart.name, chart.version
        );
        let message = format!("Helm {} failed for {subject}: {cause}", names(action).0);
        self.run.status.last_attempted_release_action_duration =
            Some(self.run.elapsed().to_string());
        self.conclude(RELEASED, names(action), false, &message)
            .await;
    }

    pub(super) async fn report_tests(&mut self, failure: Option<String>) -> Result<(), Failure> {
        let (Some(latest), Some(snapshot)) = (
            self.helm.storage.latest(),
            self.run
                .status
                .history
                .iter_mut()
                .max_by_key(|it| it.version),
        ) else {
            return Ok(());
        };
        let results = history::test_results(&self.release.spec.test, &latest.record);
        let outcome = match results.len() {
            0 => "no test hooks".to_owned(),
            1 => "1 test hook completed successfully".to_owned(),
            count => format!("{count} test hooks completed successfully"),
        };
        snapshot.test_hooks = Some(results);
        // A hook that is both a test and another has changed the record's digest.
        let oci_digest = snapshot.oci_digest.clone();
        let snapshot =
            history::record(&mut self.run.status.history, &latest.record, oci_digest).clone();
        let (subject, is_tested) = (described(&snapshot), history::is_tested(&snapshot));
        let message = match &failure {
            None => format!("Helm test succeeded for {subject}: {outcome}"),
            Some(cause) => format!(
                "Helm test failed for {subject}: {}",
                self.helm.mask.hide(cause)
            ),
        };
        if !is_tested {
            // The filters have changed since the tests began, so they begin again.
            self.helm.edit_note(|note| note.enter(Stage::PostHooks));
            self.helm
                .storage
                .save()
                .await
                .map_err(|error| self.hitch(error))?;
            return Err(Failure::Hitch(format!(
                "the tests of {subject} have not all run"
            )));
        }
        if failure.is_some() && self.remedy().is_some_and(|remedy| !remedy.ignores_tests) {
            self.count_against_retries();
        }
        tag_events_with(self.run, &snapshot);
        self.conclude(TEST_SUCCESS, ("test", "Test"), failure.is_none(), &message)
            .await;
        Ok(())
    }

    pub(super) async fn report_unlocked(&mut self, was: Status) {
        let Some(latest) = self.helm.storage.latest() else {
            return;
        };
        let mut alone = Vec::new();
        let subject = described(history::record(&mut alone, &latest.record, None));
        let message = format!("Unlocked Helm {subject} in {was} state");
        self.run
            .conditions()
            .set(RELEASED, Truth::False, "PendingRelease", &message);
        self.run
            .event(Severity::Info, "PendingRelease", &message)
            .await;
    }

    /// Enters another's revision as the wanted one.
    pub(super) async fn report_adopted(&mut self, wanted: &Wanted) {
        let (Some(latest), status) = (self.helm.storage.latest(), &mut self.run.status) else {
            return;
        };
        status
            .history
            .retain(|it| history::targets(it, &latest.record));
        let snapshot = history::record(
            &mut status.history,
            &latest.record,
            wanted.chart.oci_digest.clone(),
        )
        .clone();
        status.observed_post_renderers_digest = wanted.inputs.post_renderers.clone();
        status.observed_common_metadata_digest = wanted.inputs.common_metadata.clone();
        self.run.conditions().remove(RELEASED);
        tag_events_with(self.run, &snapshot);
        let message = format!(
            "Helm {} is as wanted, and is taken over as it is",
            described(&snapshot)
        );
        self.run
            .closing_event(Severity::Info, "ReleaseAdopted", &message)
            .await;
    }

    /// Forgets the revisions before the one that a rollback would go to.
    pub(super) fn trim_history(&mut self) {
        let remedy = self.remedy();
        let ignores_tests = remedy.map_or(Some(self.release.spec.test.ignore_failures), |it| {
            it.retry_after.is_none().then_some(it.ignores_tests)
        });
        history::truncate(&mut self.run.status.history, ignores_tests);
    }

    /// For a deployed revision that is the wanted one, whatever has failed since.
    pub(super) fn report_in_sync(&mut self) {
        self.trim_history();
        // After a recovery or a forced upgrade. Otherwise it could never be installed again.
        let is_exhausted =
            |action| Remedy::of(action, self.current(), self.settings()).is_exhausted();
        if is_exhausted(ReleaseAction::Install) || is_exhausted(ReleaseAction::Upgrade) {
            self.forget_failures();
        }
        let Some(snapshot) = self.run.status.history.first().cloned() else {
            return;
        };
        let mut conditions = self.run.conditions();
        if !conditions.is_true(RELEASED) || conditions.get(REMEDIATED).is_some() {
            let (action, title) = names(if snapshot.version > 1 {
                Action::Upgrade
            } else {
                Action::Install
            });
            let message = format!("Helm {action} succeeded for {}", described(&snapshot));
            conditions.set(
                RELEASED,
                Truth::True,
                &format!("{title}Succeeded"),
                &message,
            );
            conditions.remove(REMEDIATED);
        }
    }

    /// Ready is the first there is of Remediated, TestSuccess and Released. After an uninstall it
    /// keeps the cause, which no record has any more.
    pub(super) fn summarize(&mut self) {
        let (test, mut conditions) = (&self.release.spec.test, self.run.conditions());
        if !test.enable {
            conditions.remove(TEST_SUCCESS);
        }
        let tests = conditions
            .get(TEST_SUCCESS)
            .filter(|_| !test.ignore_failures);
        let Some(first) = conditions
            .get(REMEDIATED)
            .filter(|it| it.reason != "UninstallSucceeded")
            .or(tests)
            .or(conditions.get(RELEASED))
            .cloned()
        else {
            return;
        };
        let truth = match &*first.status {
            "True" if first.type_ != REMEDIATED => Truth::True,
            "Unknown" => Truth::Unknown,
            _ => Truth::False,
        };
        conditions.set(READY, truth, &first.reason, &first.message);
    }
}
