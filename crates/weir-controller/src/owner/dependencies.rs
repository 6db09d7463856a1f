//! `dependsOn`: waits for other resources of the same kind, and says which one blocks.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use weir_api::{Dependency, FluxResource, FluxStatus};
use weir_engine::{Requirement, ResourceRef};

use crate::runtime::conditions::READY;
use crate::runtime::context::Context;
use crate::runtime::decoded::Decoded;
use crate::runtime::run::{Run, subject};
use crate::runtime::watch_map::{Key, WatchMap};

/// How long a wait for a dependency that is only queued goes unreported.
const LONGEST_QUIET: Duration = Duration::from_secs(30);
/// A source or dependency that is busy for longer is waiting for something.
pub(crate) const QUICK_RUN: Duration = Duration::from_secs(3);

/// A kind with `dependsOn`.
pub(crate) trait Dependent: FluxResource {
    fn depends_on(spec: &Self::Spec) -> &[Dependency];
}

/// Why a run cannot begin.
pub(crate) enum Unmet {
    /// A dependency is about to be ready, which is not worth a write.
    CatchingUp,
    /// With the message for Ready.
    Blocked(String),
}

/// The dependencies among the resources of one kind.
pub(crate) struct Dependencies<K: Dependent> {
    pub(crate) context: Arc<Context>,
    pub(crate) fleet: WatchMap<Decoded<K>>,
}

/// Those that `object`, whose key is `key`, names.
pub(super) fn named_by<K: Dependent>(key: &Key, object: &Decoded<K>) -> impl Iterator<Item = Key> {
    let written = object.spec.iter().flat_map(K::depends_on);
    written.map(|on| key.resolve(on.namespace.as_deref(), &on.name))
}

impl<K: Dependent> Dependencies<K> {
    /// Fails on the first that is not ready, or that `is_behind`, and arranges for a run when that
    /// one changes. `quiet_since` is since when it has waited without saying so.
    pub(crate) async fn require(
        &self,
        run: &mut Run<'_, K>,
        dependent: ResourceRef<'_, K>,
        requirements: &[Requirement],
        is_behind: impl Fn(ResourceRef<'_, K>) -> bool,
        quiet_since: &mut Option<Instant>,
    ) -> Result<(), Unmet> {
        let was_quiet_since = quiet_since.take();
        for requirement in requirements {
            let key = Key::new(&requirement.namespace, &requirement.name);
            let mut news = self.fleet.subscribe(&key);
            // One in another shard is not watched.
            let watched = news.current();
            let dependency = match watched.clone() {
                Some(dependency) => Ok(dependency),
                None => self.context.read(&key).await.map(Arc::new),
            };
            let obstacle = match dependency.as_deref().map(Decoded::parts) {
                Ok(it) => requirement.obstacle(dependent, it, it.is_some_and(&is_behind)),
                // The names in another namespace may be another tenant's.
                Err(error) if key.namespace == run.key.namespace => Some(format!(
                    "not found: {error}{}",
                    key.suggestion_among(&self.fleet.keys())
                )),
                Err(error) => Some(format!("not found: {error}")),
            };
            let Some(obstacle) = obstacle else { continue };
            // Its own status writes would wake a resource that depends on itself.
            if key != run.key {
                run.triggers.add(subject::<K>(&key), news.until(|_| true));
            }
            if let Some(dependency) = watched.as_ref().and_then(|watched| watched.parts()) {
                run.worker.lend_urgency(&key);
                run.worker.lend_urgency(&run.key);
                let since = *quiet_since.insert(was_quiet_since.unwrap_or_else(Instant::now));
                let is_settled = run.conditions().is_true(READY)
                    && run.status.observed_generation() == Some(run.object.generation())
                    && !run.object.awaits_answer();
                if is_settled
                    && let Some(grace) = grace(dependency, is_behind(dependency))
                    && let Some(left) = LONGEST_QUIET
                        .checked_sub(since.elapsed())
                        .filter(|left| !left.is_zero())
                {
                    run.triggers
                        .add(subject::<K>(&key), tokio::time::sleep(grace.min(left)));
                    return Err(Unmet::CatchingUp);
                }
            }
            let cycle =
                (self.fleet).cycle_through(&run.key, |key, object| named_by(key, object).collect());
            let cycle = cycle.map(|cycle| format!(", because of a cycle: {cycle}"));
            return Err(Unmet::Blocked(format!(
                "dependency '{key}' {obstacle}{}",
                cycle.unwrap_or_default()
            )));
        }
        Ok(())
    }
}

/// For how long a Ready resource may stay so, while it waits for this dependency.
fn grace<K: Dependent>(dependency: ResourceRef<'_, K>, is_behind: bool) -> Option<Duration> {
    let ready = dependency.status.ready()?;
    match ready.status.as_str() {
        "True" if is_behind && !K::is_suspended(dependency.spec) => Some(LONGEST_QUIET),
        "Unknown" => {
            let busy_for = SystemTime::from(ready.last_transition_time.0).elapsed();
            QUICK_RUN.checked_sub(busy_for.unwrap_or_default())
        }
        _ => None,
    }
}
