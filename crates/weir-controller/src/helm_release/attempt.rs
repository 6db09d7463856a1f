//! One run: finds what is wanted, and takes one step after another toward it.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use weir_api::{FORCE_REQUEST, RESET_REQUEST, ReleaseAction};
use weir_apply::ObjectRef;
use weir_engine::ReleaseRef;
use weir_engine::release::{ActionError, Helm, Remedy, Stall, Step, Wanted, history};
use weir_release::{Action, Address};

use super::action::Goal;
use super::chart_source::NoChart;
use super::failure::Failure;
use super::job::Job;
use super::memory::Memory;
use super::reconciler::ReleaseReconciler;
use super::resource::{HrRun, tag_events};
use crate::owner::dependencies::QUICK_RUN;
use crate::owner::wait_for;
use crate::runtime::conditions::{READY, RECONCILING, STALLED, Truth};
use crate::runtime::run::subject;
use crate::runtime::schedule::Next;

impl ReleaseReconciler {
    pub(super) async fn attempt(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        memory: &mut Memory,
    ) -> Result<Next, Failure> {
        // It counts only while each run ends in that wait.
        let upcoming_since = memory.upcoming_since.take();
        let checks = self.releases.engine.release_checks(release)?;
        let least = self.publish_chart(run, release, memory).await?;
        let (required, quiet_since) = (&checks.dependencies, &mut memory.quiet_since);
        self.dependencies
            .require(run, release, required, |_| false, quiet_since)
            .await?;
        wait_for::require(
            run,
            &self.releases.engine,
            (release, release.identity()),
            &checks,
        )
        .await?;
        let mut goal = self.goal(run, release, least, memory).await?;
        goal.upcoming_since = upcoming_since;
        let mut job = self.job(run, release, memory, &goal.wanted).await?;
        goal.replaces = job.follow_target().await?;
        if let Some(old) = goal.replaces.clone() {
            goal.outdated = job
                .helm
                .outdated_by(old)
                .await
                .map_err(|error| job.hitch(error))?;
        }
        job.note_attempt(&goal.wanted);
        job.converge(&goal).await
    }

    /// Its chart and its values.
    pub(super) async fn goal(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        least: Option<i64>,
        memory: &mut Memory,
    ) -> Result<Goal, Failure> {
        let (charts, waited_since) = (&self.releases.charts, memory.source_since.take());
        let found = match charts.find(release, least, run.triggers).await {
            Err(cause @ (NoChart::Awaited(_) | NoChart::Unread(_))) => {
                // A new source, or a new spec of one, is most often about to be fetched.
                let since = *memory
                    .source_since
                    .insert(waited_since.unwrap_or_else(Instant::now));
                let Some(left) = QUICK_RUN.checked_sub(since.elapsed()) else {
                    return Err(cause.into());
                };
                run.wake_when(sleep(left));
                return Err(Failure::Superseded);
            }
            found => found?,
        };
        let chart = match memory
            .chart
            .as_deref()
            .filter(|(package, _)| *package == found.package)
        {
            Some((_, chart)) => chart.clone(),
            None => {
                let loaded = charts
                    .load(&found, release.spec.effective_timeout(None))
                    .await;
                let chart = loaded.map_err(Failure::Chart)?.info().clone();
                memory.chart = Some(Box::new((found.package.clone(), chart.clone())));
                chart
            }
        };
        let kubeconfig = release.spec.kube_config.as_ref().and_then(|it| it.source());
        let kubeconfig = kubeconfig
            .map(|(kind, name)| ObjectRef::new("v1", kind.as_str(), &run.key.namespace, name));
        let watched = Vec::from_iter(release.values_objects().chain(kubeconfig));
        self.values.wake_for(run, &watched).await;
        let mut makers = self.values.makers_of(watched);
        makers.extend(found.maker());
        let wanted = self
            .releases
            .engine
            .wanted(release, chart, &HashMap::new())
            .await;
        Ok(Goal {
            wanted: wanted.map_err(Failure::Values)?,
            found,
            makers,
            replaces: None,
            outdated: None,
            upcoming_since: None,
        })
    }

    /// Opens the release, with the secrets in `wanted` masked.
    pub(super) async fn job<'j, 'r>(
        &'j self,
        run: &'j mut HrRun<'r>,
        release: ReleaseRef<'j>,
        memory: &'j mut Memory,
        wanted: &Wanted,
    ) -> Result<Job<'j, 'r>, Failure> {
        let mut helm = self.open(release, release.address()).await?;
        helm.learn_secrets(wanted);
        Ok(Job {
            reconciler: self,
            run,
            release,
            memory,
            helm,
        })
    }

    pub(super) async fn open<'a>(
        &'a self,
        release: ReleaseRef<'a>,
        address: Address,
    ) -> Result<Helm<'a>, Failure> {
        (self.releases.engine.helm(release, address).await).map_err(|error| match error {
            ActionError::Connect(error) => Failure::Step("RESTClientError", error.to_string()),
            error => Failure::Step(
                "StateError",
                format!("Could not determine release state: {error}"),
            ),
        })
    }
}

impl Job<'_, '_> {
    /// Moves the records if only their namespace has changed. Otherwise returns where the old ones are.
    async fn follow_target(&mut self) -> Result<Option<Address>, Failure> {
        let (release, new) = (self.release, self.release.address());
        if let Some(latest) = history::latest(&release.status.history)
            && let Some(old) = release.stored_address().filter(|old| *old != new)
        {
            let is_same =
                old.name == new.name && latest.namespace == release.name_in_helm().namespace;
            if !is_same
                || !self
                    .helm
                    .move_from(old.clone())
                    .await
                    .map_err(|error| self.hitch(error))?
            {
                return Ok(Some(old));
            }
        }
        self.run.status.storage_namespace = Some(new.namespace);
        Ok(None)
    }

    /// Sets the counts of failures back if anything has changed, or if someone asks.
    pub(super) fn note_attempt(&mut self, wanted: &Wanted) {
        let (generation, reset) = (
            Some(self.run.object.generation()),
            self.request(RESET_REQUEST),
        );
        let (status, chart) = (&self.run.status, &wanted.chart);
        let is_reset = reset.is_some() && status.last_handled_reset_at != reset;
        let has_other_values = (status.last_attempted_config_digest.as_deref())
            .is_some_and(|it| !wanted.has_values_of(it));
        if is_reset
            || has_other_values
            || status.last_attempted_generation != generation
            || status.last_attempted_revision.as_ref() != Some(&chart.version)
        {
            self.forget_failures();
        }
        let status = &mut self.run.status;
        status.last_handled_reset_at = reset.or(status.last_handled_reset_at.take());
        status.last_attempted_generation = generation;
        status.last_attempted_revision = Some(chart.version.clone());
        status
            .last_attempted_revision_digest
            .clone_from(&chart.oci_digest);
        status.last_attempted_config_digest = Some(wanted.config_digest.clone());
        (
            status.last_attempted_values_checksum,
            status.last_release_revision,
        ) = (None, None);
    }

    /// The value of an annotation that counts only beside an equal reconcile request.
    fn request(&self, annotation: &str) -> Option<String> {
        let value = self.release.annotation(annotation)?;
        self.run
            .object
            .request()
            .filter(|request| *request == value)
            .cloned()
    }

    async fn converge(&mut self, goal: &Goal) -> Result<Next, Failure> {
        let (wanted, mut has_acted, mut is_swept) = (&goal.wanted, false, true);
        loop {
            let latest = self.helm.storage.latest();
            let is_outdated = latest.is_some_and(|it| Some(it.uid()) == goal.outdated.as_deref());
            is_swept &= is_outdated || !self.absorb(wanted).await? || has_acted;
            let force = self
                .request(FORCE_REQUEST)
                .filter(|it| self.run.status.last_handled_force_at.as_ref() != Some(it));
            let step = match self
                .situation(wanted, force.is_some() || is_outdated)
                .next()
            {
                // What is under way does not yield to a change that waits.
                Step::Abandon if self.closed(wanted).is_some() => match self.helm.note() {
                    Some(note) if note.action == Action::UninstallRemediation => Step::Uninstall,
                    _ => Step::Resume,
                },
                // Nor does a failed upgrade stay in place for it.
                step @ Step::Upgrade(_) if self.closed(wanted).is_some() => self
                    .situation(wanted, false)
                    .overtaken_rollback()
                    .unwrap_or(step),
                step => step,
            };
            let may_recover =
                force.is_none() && !is_outdated && self.situation(wanted, false).may_recover();
            let is_timed = self.remedy().is_some_and(|it| it.retry_after.is_some());
            tracing::debug!(?step, "the next step");
            if step != Step::Rest {
                self.refuse_rival()?;
                let (chart, digest) = (&wanted.chart, &*wanted.config_digest);
                tag_events(
                    self.run,
                    [
                        Some(&chart.version),
                        Some(digest),
                        Some(&chart.app_version),
                        chart.oci_digest.as_deref(),
                    ],
                );
            }
            match step {
                Step::Rollback(target) => self.run.status.history.retain(|it| it.version >= target),
                Step::Uninstall => self.trim_history(),
                _ => {}
            }
            let action = match step {
                Step::Upgrade(_) if may_recover && is_timed && self.recover().await? => continue,
                Step::Install | Step::Upgrade(_)
                    if has_acted && force.is_none() && self.closed(wanted).is_none() =>
                {
                    return self.retry_later(wanted).await;
                }
                Step::Install => Action::Install,
                Step::Upgrade(cause) => {
                    tracing::info!("upgrading, since {cause}");
                    Action::Upgrade
                }
                Step::Adopt { needs_proof } if self.adopt(goal, needs_proof).await? => continue,
                Step::Adopt { .. } => Action::Upgrade,
                Step::Resume => {
                    has_acted = true;
                    self.resume().await?;
                    continue;
                }
                Step::Abandon | Step::Unlock => {
                    self.unlock(step == Step::Unlock).await?;
                    continue;
                }
                Step::Yield(left) => return Err(self.yield_to_other(left)),
                Step::Test => {
                    self.test().await?;
                    continue;
                }
                Step::Rollback(version) if self.roll_back(version).await? => {
                    return self.after_remediation(wanted).await;
                }
                Step::Rollback(_) if self.remedy().is_some_and(Remedy::is_exhausted) => {
                    return Ok(self.stall(Stall::MissingRollbackTarget));
                }
                Step::Rollback(_) if has_acted => return self.retry_later(wanted).await,
                Step::Rollback(_) => Action::Upgrade,
                Step::Uninstall => {
                    self.undo_install(wanted).await?;
                    // One that it has only finished for another is no reason to pause.
                    if self.remedy().is_none_or(|it| it.failures == 0) {
                        continue;
                    }
                    return self.after_remediation(wanted).await;
                }
                Step::Stall(_) if may_recover && self.recover().await? => continue,
                Step::Stall(cause) => {
                    self.release_hold().await;
                    if may_recover {
                        self.wake_when_healthy().await?;
                    }
                    return Ok(self.stall(cause));
                }
                Step::Rest => return self.rest(goal, is_swept).await,
            };
            self.await_upcoming(goal).await?;
            if let Some(next) = Box::pin(self.hold(goal)).await? {
                return Ok(next);
            }
            self.release_hold().await;
            self.run.status.last_handled_force_at =
                force.or(self.run.status.last_handled_force_at.take());
            has_acted = true;
            if let Some(next) = self.release_anew(action, goal).await? {
                return Ok(next);
            }
        }
    }

    /// Two HelmReleases of one release would upgrade it in turns.
    fn refuse_rival(&mut self) -> Result<(), Failure> {
        let Some(maker) = self
            .helm
            .maker()
            .filter(|maker| *maker != self.release.owner())
        else {
            return Ok(());
        };
        let key = (&maker).into();
        let mut news = self.reconciler.releases.map.subscribe(&key);
        let is_rival = news.current().is_some_and(|other| {
            other.parts().is_some_and(|it| {
                it.shares_release_with(self.release)
                    && !other.is_deleted()
                    && it.uninstalls_on_deletion()
            })
        });
        if !is_rival {
            return Ok(());
        }
        self.run
            .triggers
            .add(subject::<weir_api::HelmRelease>(&key), news.until(|_| true));
        let Address { namespace, name } = self.helm.storage.address();
        let message = format!(
            "release {namespace}/{name} is that of {}: delete or suspend that one, or set another releaseName",
            maker.titled()
        );
        Err(Failure::Taken("ReleaseConflict", message))
    }

    async fn rest(&mut self, goal: &Goal, is_swept: bool) -> Result<Next, Failure> {
        self.release_hold().await;
        self.sweep(is_swept).await?;
        self.report_in_sync();
        self.report_unreleased(goal).await;
        self.summarize();
        self.run.conditions().remove(RECONCILING);
        self.run.conditions().remove(STALLED);
        self.run.observe_generation();
        Ok(match self.check_drift().await {
            true => Next::Around(self.release.spec.interval.0),
            false => Next::BackOff(self.release.spec.interval.0),
        })
    }

    /// After an action that has failed in this run, and is to be tried again.
    pub(super) async fn retry_later(&mut self, wanted: &Wanted) -> Result<Next, Failure> {
        self.summarize();
        let Some(pause) = self.remedy().and_then(|remedy| remedy.retry_after) else {
            let cause = self
                .run
                .conditions()
                .get(READY)
                .map(|ready| ready.message.clone());
            self.run.conditions().set(
                RECONCILING,
                Truth::True,
                "ProgressingWithRetry",
                &cause.unwrap_or_default(),
            );
            return Ok(Next::BackOff(Duration::MAX));
        };
        let message = format!("retrying after {}", weir_api::Duration(pause));
        self.run
            .conditions()
            .set(RECONCILING, Truth::True, "ProgressingWithRetry", &message);
        self.run.observe_generation();
        if self.situation(wanted, false).may_recover() {
            self.wake_when_healthy().await?;
        }
        Ok(Next::Around(pause))
    }

    async fn after_remediation(&mut self, wanted: &Wanted) -> Result<Next, Failure> {
        self.absorb(wanted).await?;
        match self.remedy().filter(|remedy| remedy.is_exhausted()) {
            // What an upgrade's uninstall leaves is for an install, which has tries of its own.
            Some(remedy) if !remedy.uninstalls || remedy.action == ReleaseAction::Install => {
                Ok(self.stall(Stall::RetriesExceeded))
            }
            _ => self.retry_later(wanted).await,
        }
    }

    fn stall(&mut self, cause: Stall) -> Next {
        let (reason, message) = match (cause, self.remedy()) {
            (Stall::RetriesExceeded, remedy) => {
                let (action, failures) = remedy.map_or((ReleaseAction::Install, 0), |it| (it.action, it.failures));
                let action = format!("{action:?}").to_lowercase();
                ("RetriesExceeded", format!("Failed to {action} after {failures} attempt(s)"))
            }
            (Stall::MissingRollbackTarget, _) => (
                "MissingRollbackTarget",
                "Failed to perform remediation: missing target release for rollback: cannot remediate failed release".to_owned(),
            ),
        };
        self.summarize();
        self.run
            .conditions()
            .set(STALLED, Truth::True, reason, &message);
        self.run.observe_generation();
        Next::Never
    }
}
