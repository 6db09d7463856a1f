//! Observe mode: a run that tells its next step, and takes none.

use weir_api::{DriftDetectionMode, HelmRelease};
use weir_engine::release::Step;
use weir_engine::{PRUNE_HELD, ReleaseRef};

use super::action::Goal;
use super::chart_source::NoChart;
use super::failure::Failure;
use super::job::Job;
use super::memory::Memory;
use super::reconciler::ReleaseReconciler;
use super::resource::{CHART_EDITED, CLUSTER_CHANGED, DRIFTED, HrRun};
use crate::owner::change_held;
use crate::owner::observed::{self, OBSERVED};
use crate::runtime::conditions::READY;
use crate::runtime::schedule::Next;

impl ReleaseReconciler {
    /// Does nothing, and returns nothing, if the HelmRelease is to be acted on.
    pub(super) async fn observe_if_asked(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        memory: &mut Memory,
    ) -> Option<Next> {
        let (config, meters) = (&self.context.config, &self.context.metrics.owners);
        if release.mode().is_none() && !config.observe {
            meters.set_observed_changes::<HelmRelease>(&run.key, None);
            if run.conditions().get(OBSERVED).is_some() {
                // That Ready said nothing of the release.
                run.conditions().remove(OBSERVED);
                run.conditions().remove(READY);
            }
            return None;
        }
        (memory.ledger, memory.held) = (None, None);
        change_held::clear(run, &self.releases.engine).await;
        // Nothing keeps these true while nothing is done.
        for kind in [PRUNE_HELD, DRIFTED, CHART_EDITED, CLUSTER_CHANGED] {
            run.conditions().remove(kind);
        }
        meters.set_held::<HelmRelease>(&run.key, 0);
        let (changes, next) = match release.check_mode() {
            Err(error) => (None, run.stall("InvalidSpec", &error.to_string()).await),
            Ok(()) => match self.plan(run, release, memory).await {
                Ok((version, lines)) => {
                    let count = lines.len();
                    observed::report(run, &version, lines).await;
                    (Some(count), Next::Around(release.spec.interval.0))
                }
                Err(failure) => (None, failure.report(run, config).await),
            },
        };
        meters.set_observed_changes::<HelmRelease>(&run.key, changes);
        observed::report_failure(run);
        Some(next)
    }

    /// The chart's version, and a line for each thing that a run would do first.
    async fn plan(
        &self,
        run: &mut HrRun<'_>,
        release: ReleaseRef<'_>,
        memory: &mut Memory,
    ) -> Result<(String, Vec<String>), Failure> {
        self.releases.engine.release_checks(release)?;
        let goal = match (
            self.goal(run, release, None, memory).await,
            &release.spec.chart,
        ) {
            (Err(Failure::Source(NoChart::Awaited(_) | NoChart::Unread(_))), Some(template)) => {
                let line = format!(
                    "{} would be written, and its chart released",
                    release.source()
                );
                return Ok((template.spec.version.clone(), vec![line]));
            }
            (goal, _) => goal?,
        };
        let mut job = self.job(run, release, memory, &goal.wanted).await?;
        // The counts are set back as in a real run, and none of that is kept.
        let kept = job.run.status.clone();
        job.note_attempt(&goal.wanted);
        if job.situation(&goal.wanted, false).own_note().is_some() {
            job.note_latest();
        }
        let lines = job.describe_step(&goal).await;
        job.run.status = kept;
        Ok((goal.wanted.chart.version.clone(), lines?))
    }
}

impl Job<'_, '_> {
    async fn describe_step(&mut self, goal: &Goal) -> Result<Vec<String>, Failure> {
        let what = match self.situation(&goal.wanted, false).next() {
            Step::Adopt { needs_proof: true } if !self.is_provably_equal(goal).await? => {
                "upgraded, since the post-rendering has changed".to_owned()
            }
            Step::Rest if self.release.spec.drift_detection.mode == DriftDetectionMode::Enabled => {
                let drifts = Box::pin(self.helm.find_drift())
                    .await
                    .map_err(|error| self.hitch(error))?;
                let line = |drift| {
                    self.helm
                        .mask
                        .hide(&format!("drift would be corrected: {drift}"))
                };
                return Ok(drifts.iter().map(line).collect());
            }
            Step::Rest | Step::Stall(_) | Step::Adopt { .. } => return Ok(Vec::new()),
            Step::Install => "installed".to_owned(),
            Step::Upgrade(cause) => format!("upgraded, since {cause}"),
            Step::Resume => "taken up where its action stopped".to_owned(),
            Step::Abandon | Step::Unlock | Step::Yield(_) => {
                "upgraded, unless the action that is under way ends first".to_owned()
            }
            Step::Test => "tested".to_owned(),
            Step::Rollback(version) => format!("rolled back to revision {version}"),
            Step::Uninstall => "uninstalled".to_owned(),
        };
        let name = self.release.name_in_helm();
        Ok(vec![format!(
            "release {}/{} would be {what}",
            name.namespace, name.name
        )])
    }
}
