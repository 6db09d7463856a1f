//! Waits for a set of objects to be healthy.

use std::fmt;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::{CURRENT, HealthRules, State, Verdict, kinds};
use crate::reference::items;
use crate::{ApiError, Cluster, ObjectRef};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const CONCURRENT_READS: usize = 8;
/// Enough to show the pattern, and keep a condition short.
const MOST_NAMED: usize = 8;

/// An object that is not healthy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    object: ObjectRef,
    verdict: Verdict,
}

/// The object, and its own account of the trouble.
impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdict.message.as_str() {
            "" => write!(f, "{}: {:?}", self.object, self.verdict.state),
            message => write!(f, "{}: {message}", self.object),
        }
    }
}

/// Why a wait ended without health.
#[derive(Debug, thiserror::Error)]
pub struct HealthError {
    timed_out: bool,
    first: Box<Blocker>,
    others: Vec<Blocker>,
}

impl HealthError {
    pub(crate) fn first(&self) -> &ObjectRef {
        &self.first.object
    }
}

impl fmt::Display for HealthError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = if self.timed_out {
            "timeout waiting for"
        } else {
            "failed early due to stalled resources"
        };
        let all = std::iter::once(&*self.first).chain(&self.others);
        let describe =
            |blocker: &Blocker| format!("{} status: '{:?}'", blocker.object, blocker.verdict.state);
        let mut named: Vec<_> = all.take(MOST_NAMED).map(describe).collect();
        if let unnamed @ 1.. = self.others.len() + 1 - named.len() {
            named.push(format!("and {unnamed} more"));
        }
        write!(f, "{heading}: [{}]; {}", named.join(", "), self.first)
    }
}

/// Where a wait stands.
#[derive(Debug)]
pub enum Progress {
    /// Every object is healthy.
    Healthy,
    /// The first object that is not healthy yet, and how many more are not.
    Waiting(Box<Blocker>, usize),
}

/// A wait in progress. Dropping it ends the wait.
pub struct Wait<'a> {
    cluster: &'a Cluster,
    rules: &'a HealthRules,
    objects: Vec<ObjectRef>,
    blockers: Vec<Blocker>,
    deadline: Instant,
    pause: Duration,
}

impl<'a> Wait<'a> {
    /// Starts the clock.
    pub fn new(
        cluster: &'a Cluster,
        rules: &'a HealthRules,
        objects: Vec<ObjectRef>,
        timeout: Duration,
    ) -> Self {
        Self {
            cluster,
            rules,
            objects,
            blockers: Vec::new(),
            deadline: Instant::now() + timeout,
            pause: FIRST_PAUSE,
        }
    }

    /// Returns when all are healthy, when one fails, when time is up, or when the blockers change.
    pub async fn next(&mut self) -> Result<Progress, HealthError> {
        loop {
            let mut blockers = Vec::new();
            if !self.blockers.is_empty() {
                tokio::time::sleep_until(self.deadline.min(Instant::now() + self.pause)).await;
                self.pause = LONGEST_PAUSE.min(self.pause * 2);
                blockers = self
                    .check(
                        self.blockers
                            .iter()
                            .map(|blocker| blocker.object.clone())
                            .collect(),
                    )
                    .await;
            }
            if blockers.is_empty() {
                // All must be healthy together, so those that passed earlier are read again.
                blockers = self.check(self.objects.clone()).await;
            }
            if let Some(error) = self.failure(&blockers) {
                return Err(error);
            }
            let earlier = std::mem::replace(&mut self.blockers, blockers);
            let Some((first, others)) = self.blockers.split_first() else {
                return Ok(Progress::Healthy);
            };
            if (earlier.first(), earlier.len()) != (Some(first), self.blockers.len()) {
                return Ok(Progress::Waiting(Box::new(first.clone()), others.len()));
            }
        }
    }

    fn failure(&self, blockers: &[Blocker]) -> Option<HealthError> {
        let timed_out = Instant::now() >= self.deadline;
        let has_failed = |blocker: &Blocker| blocker.verdict.state == State::Failed;
        if !timed_out && self.rules.outlast_failures && !blockers.iter().all(has_failed) {
            return None;
        }
        let mut culprits = blockers
            .iter()
            .filter(|blocker| timed_out || has_failed(blocker))
            .cloned();
        Some(HealthError {
            timed_out,
            first: Box::new(culprits.next()?),
            others: culprits.collect(),
        })
    }

    async fn check(&self, objects: Vec<ObjectRef>) -> Vec<Blocker> {
        let verdicts = stream::iter(objects).map(|object| async {
            let verdict = self.read_and_judge(&object).await;
            let verdict = verdict.unwrap_or_else(|error| State::Unknown.because(error.to_string()));
            Blocker { object, verdict }
        });
        let mut all: Vec<Blocker> = verdicts.buffered(CONCURRENT_READS).collect().await;
        all.retain(|blocker| blocker.verdict.state != State::Current);
        all
    }

    async fn read_and_judge(&self, object: &ObjectRef) -> Result<Verdict, ApiError> {
        // A check may name a version that is long gone. Only its group and kind count.
        let served = self.cluster.discovery.at_served_version(object).await?;
        let Some(live) = self.cluster.get(served.as_ref().unwrap_or(object)).await? else {
            let expected = self.rules.self_deleting.contains(object);
            return Ok(if expected {
                CURRENT
            } else {
                State::NotFound.because("it does not exist")
            });
        };
        let verdict = self.rules.judge(&live, Timestamp::now());
        let fails_with_its_pods =
            matches!(object.group_kind(), ("apps", "StatefulSet" | "ReplicaSet"))
                && self.rules.custom_for(object).is_none();
        if fails_with_its_pods && verdict.state == State::InProgress {
            return Ok(self.crashing_pod(object, &live).await.unwrap_or(verdict));
        }
        Ok(verdict)
    }

    /// An account that may not list pods just waits for the counts.
    async fn crashing_pod(&self, workload: &ObjectRef, live: &Value) -> Option<Verdict> {
        let selector = LabelSelector::deserialize(&live["spec"]["selector"]).ok()?;
        let selector = kube::core::Selector::try_from(selector).ok()?.to_string();
        let like = ObjectRef::new("v1", "Pod", &workload.namespace, "");
        let pods = self.cluster.list(&like, &selector).await.ok()?;
        let staying = items(&pods, "/items")
            .iter()
            .filter(|pod| pod["metadata"].get("deletionTimestamp").is_none());
        staying.filter_map(kinds::crash_loop).next()
    }
}
