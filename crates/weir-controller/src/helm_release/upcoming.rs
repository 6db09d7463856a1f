//! Holds an action back until the rest of its commit has arrived, and its dependencies have had their turn.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use weir_api::HelmRelease;
use weir_apply::Owner;
use weir_engine::ReleaseRef;
use weir_engine::release::Wanted;

use super::action::Goal;
use super::chart_source::{Found, NoChart};
use super::failure::Failure;
use super::job::Job;
use super::reconciler::ReleaseReconciler;
use crate::runtime::run::{Triggers, subject};
use crate::runtime::watch_map::Key;

/// How long an action waits for another owner to get to the rest of a commit.
const LONGEST_UPCOMING: Duration = Duration::from_secs(60);
/// The same, where that one seems to have finished, and only the watch may be behind.
const WATCH_LAG: Duration = Duration::from_secs(1);

impl Job<'_, '_> {
    /// One commit reaches the spec, the values and the source one after another, and those of a
    /// dependency at yet other times.
    pub(super) async fn await_upcoming(&mut self, goal: &Goal) -> Result<(), Failure> {
        let own = (self.reconciler).patience_for_inputs(
            self.release,
            (&goal.found, &goal.wanted),
            goal.makers.clone(),
            self.run.triggers,
        );
        let mut patience = Box::pin(own).await;
        if !self.release.spec.depends_on.is_empty() {
            patience = patience.max(Box::pin(self.patience_for_dependencies()).await?);
        }
        let since = goal.upcoming_since.unwrap_or_else(Instant::now);
        if since.elapsed() >= patience {
            return Ok(());
        }
        self.memory.upcoming_since = Some(since);
        self.run.wake_when(sleep(WATCH_LAG));
        Err(Failure::Superseded)
    }

    /// A dependency is still Ready while it has yet to begin its own upgrade.
    async fn patience_for_dependencies(&mut self) -> Result<Duration, Failure> {
        let releases = &self.reconciler.releases;
        let required = releases.engine.release_checks(self.release)?.dependencies;
        let mut longest = Duration::ZERO;
        for requirement in required.iter().filter(|it| it.has_built_in_check()) {
            let key = Key::new(&requirement.namespace, &requirement.name);
            let mut news = releases.map.subscribe(&key);
            let current = news.current();
            let Some(dependency) = current.as_ref().and_then(|it| it.parts()) else {
                continue;
            };
            let patience = self.reconciler.patience_for_dependency(dependency).await;
            if patience.is_zero() {
                continue;
            }
            self.run.worker.lend_urgency(&key);
            (self.run.triggers).add(subject::<HelmRelease>(&key), news.until(|_| true));
            if dependency.has_held_change() {
                let message = format!("dependency '{key}' has a change that is held");
                return Err(Failure::Dependency(message));
            }
            longest = longest.max(patience);
        }
        Ok(longest)
    }
}

impl ReleaseReconciler {
    /// How long it may take until the cluster has all that Git says of a release.
    async fn patience_for_inputs(
        &self,
        release: ReleaseRef<'_>,
        (found, wanted): (&Found, &Wanted),
        makers: Vec<Owner>,
        triggers: &mut Triggers,
    ) -> Duration {
        match self.claims.upcoming(release, wanted, makers).await {
            _ if self.releases.charts.is_behind(found, triggers).await => LONGEST_UPCOMING,
            Some(upcoming) if upcoming.is_under_way => LONGEST_UPCOMING,
            Some(_) => WATCH_LAG,
            None => Duration::ZERO,
        }
    }

    /// How long it may take until a dependency acts on a change. What it cannot read, it reports itself.
    async fn patience_for_dependency(&self, dependency: ReleaseRef<'_>) -> Duration {
        let (spec, charts) = (dependency.spec, &self.releases.charts);
        if spec.suspend || dependency.mode().is_some() {
            return Duration::ZERO;
        }
        if !dependency.is_settled() {
            return LONGEST_UPCOMING;
        }
        let unheard = &mut Triggers::default();
        let found = match charts.find(dependency, None, unheard).await {
            Ok(found) => found,
            Err(NoChart::Awaited(_) | NoChart::Fetching) => return LONGEST_UPCOMING,
            Err(_) => return Duration::ZERO,
        };
        let Ok(chart) = charts.load(&found, spec.effective_timeout(None)).await else {
            return Duration::ZERO;
        };
        let (engine, none) = (&self.releases.engine, HashMap::new());
        let Ok(wanted) = engine.wanted(dependency, chart.info().clone(), &none).await else {
            return Duration::ZERO;
        };
        if !dependency.has_attempted(&wanted) {
            return LONGEST_UPCOMING;
        }
        let mut makers = self.values.makers_of(dependency.values_objects());
        makers.extend(found.maker());
        self.patience_for_inputs(dependency, (&found, &wanted), makers, unheard)
            .await
    }
}
