//! Waits for a set of objects to be healthy.

use std::fmt;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::{CURRENT, HealthRules, JobOutcomes, State, Unwatched, Verdict, kinds};
use crate::reference::text;
use crate::{ApiError, Cluster, Ledger, ObjectRef, OwnerKind};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// In case a watch has broken since it was relied on.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// Each takes a connection.
const MOST_WATCHED_BY_NAME: usize = 4;
const CONCURRENT_READS: usize = 8;
/// Enough to show the pattern, and keep a condition short.
const MOST_NAMED: usize = 8;

/// An object that is not healthy.
#[derive(Clone, Debug)]
pub struct Blocker {
    object: ObjectRef,
    verdict: Verdict,
    news: News,
}

/// How a change of a verdict is learnt.
#[derive(Clone, Debug)]
enum News {
    /// From the ledger's watch.
    Followed,
    /// From a watch of this object alone, after this version, which is empty if there is none.
    ByName(String),
    /// The verdict can change while the object does not.
    Polled,
}

impl Blocker {
    /// The object.
    pub fn object(&self) -> &ObjectRef {
        &self.object
    }

    /// The first trouble that any of its pods has now.
    pub async fn trouble(&self, cluster: &Cluster) -> Option<String> {
        cluster.trouble_of(&self.object, &self.verdict).await
    }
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
    /// The first object that it blames.
    pub fn first(&self) -> &Blocker {
        &self.first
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

impl Cluster {
    /// The first of the objects that is not healthy now.
    pub async fn first_unhealthy(
        &self,
        objects: Vec<ObjectRef>,
        rules: &HealthRules,
    ) -> Option<Blocker> {
        let wait = Wait::new(self, rules, Vec::new(), Duration::ZERO);
        wait.check(objects).await.into_iter().next()
    }

    /// Returns when the verdict on one that [`first_unhealthy`](Self::first_unhealthy) gave may be another.
    pub async fn until_news_of(&self, blocker: &Blocker) {
        // One change seldom comes alone.
        tokio::time::sleep(FIRST_PAUSE).await;
        if let News::ByName(version) = &blocker.news
            && self.until_changed(&blocker.object, version).await.is_ok()
        {
            return;
        }
        tokio::time::sleep(LONGEST_PAUSE).await;
    }

    /// Returns once all are healthy, however long that takes, and whatever fails meanwhile.
    pub async fn until_healthy(
        &self,
        objects: Vec<ObjectRef>,
        rules: &HealthRules,
        owner: OwnerKind,
    ) {
        let (ledger, mut pause) = (Ledger::new(self, owner), LONGEST_PAUSE);
        let wait = Wait::new(self, rules, objects, Duration::ZERO).with_ledger(Some(&ledger));
        while !wait.check(wait.objects.clone()).await.is_empty() {
            let _ = tokio::time::timeout(pause, ledger.changed()).await;
            tokio::time::sleep(FIRST_PAUSE).await;
            pause = LONGEST_SLEEP.min(pause * 2);
        }
    }
}

/// A wait in progress. Dropping it ends the wait.
pub struct Wait<'a> {
    cluster: &'a Cluster,
    rules: &'a HealthRules,
    ledger: Option<&'a Ledger>,
    jobs: Option<&'a JobOutcomes>,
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
            ledger: None,
            jobs: None,
            objects,
            blockers: Vec::new(),
            deadline: Instant::now() + timeout,
            pause: FIRST_PAUSE,
        }
    }

    /// The cluster that it reads.
    pub fn cluster(&self) -> &'a Cluster {
        self.cluster
    }

    /// Reads only the objects that have changed since `ledger` had them judged, by the same rules.
    #[must_use]
    pub fn with_ledger(self, ledger: Option<&'a Ledger>) -> Self {
        Self { ledger, ..self }
    }

    /// Has `jobs` judge the Jobs, so that one which fails and is removed does not pass.
    #[must_use]
    pub fn with_jobs(self, jobs: Option<&'a JobOutcomes>) -> Self {
        Self { jobs, ..self }
    }

    /// Returns when all are healthy, when one fails, when time is up, or when the blockers change.
    pub async fn next(&mut self) -> Result<Progress, HealthError> {
        loop {
            let (mut blockers, has_waited) = (Vec::new(), !self.blockers.is_empty());
            if has_waited {
                let latest = self.deadline.min(Instant::now() + LONGEST_SLEEP);
                let _ = tokio::time::timeout_at(latest, self.until_news()).await;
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
            let timed_out = Instant::now() >= self.deadline;
            // A watch can fall silent unnoticed, so a wait does not fail on its word alone.
            if timed_out && has_waited && !blockers.is_empty() && self.ledger.take().is_some() {
                continue;
            }
            if let Some(error) = self.failure(&blockers, timed_out) {
                return Err(error);
            }
            let earlier = std::mem::replace(&mut self.blockers, blockers);
            let Some((first, others)) = self.blockers.split_first() else {
                return Ok(Progress::Healthy);
            };
            let is_same =
                |old: &Blocker| (&old.object, &old.verdict) == (&first.object, &first.verdict);
            if earlier.len() != self.blockers.len() || !earlier.first().is_some_and(is_same) {
                return Ok(Progress::Waiting(Box::new(first.clone()), others.len()));
            }
        }
    }

    /// Waits until the verdict on a blocker may have changed.
    async fn until_news(&self) {
        // One change seldom comes alone.
        tokio::time::sleep(FIRST_PAUSE).await;
        let (mut by_name, mut polls) = (FuturesUnordered::new(), false);
        for Blocker { object, news, .. } in &self.blockers {
            match news {
                News::Followed => {}
                News::ByName(version) if by_name.len() < MOST_WATCHED_BY_NAME => {
                    by_name.push(async move {
                        if self.cluster.until_changed(object, version).await.is_err() {
                            tokio::time::sleep(self.pause).await;
                        }
                    })
                }
                _ => polls = true,
            }
        }
        tokio::select! {
            Some(()) = async { self.ledger?.changed().await; Some(()) } => {}
            Some(()) = by_name.next() => {}
            () = tokio::time::sleep(if polls { self.pause } else { LONGEST_SLEEP }) => {}
        }
    }

    fn failure(&self, blockers: &[Blocker], timed_out: bool) -> Option<HealthError> {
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
            let ledger = self.ledger.filter(|_| self.jobs_for(&object).is_none());
            let (verdict, news) = match ledger.and_then(|ledger| ledger.recall_health(&object)) {
                Some(verdict) => (verdict, News::Followed),
                None => Box::pin(self.read_and_judge(&object))
                    .await
                    .unwrap_or_else(|error| {
                        (State::Unknown.because(error.to_string()), News::Polled)
                    }),
            };
            Blocker {
                object,
                verdict,
                news,
            }
        });
        let mut all: Vec<Blocker> = verdicts.buffered(CONCURRENT_READS).collect().await;
        all.retain(|blocker| blocker.verdict.state != State::Current);
        all
    }

    fn jobs_for(&self, object: &ObjectRef) -> Option<&'a JobOutcomes> {
        self.jobs.filter(|jobs| jobs.judges(self.rules, object))
    }

    async fn read_and_judge(&self, object: &ObjectRef) -> Result<(Verdict, News), ApiError> {
        if let Some(jobs) = self.jobs_for(object) {
            let (verdict, version) = jobs.judge(self.cluster, self.rules, object).await?;
            return Ok((verdict, News::ByName(version)));
        }
        // A check may name a version that is long gone. Only its group and kind count.
        let served = self.cluster.discovery.at_served_version(object).await?;
        if let Some(ledger) = self.ledger.filter(|_| served.as_ref() == Some(object)) {
            ledger.follow(object).await;
        }
        let Some(live) = self.cluster.get(served.as_ref().unwrap_or(object)).await? else {
            let verdict = match self.rules.self_deleting.contains(object) {
                true => CURRENT,
                false => State::NotFound.because("it does not exist"),
            };
            return Ok((verdict, News::ByName(String::new())));
        };
        let verdict = self.rules.judge(&live, Timestamp::now());
        match self.rules.also_rests_on(object, &verdict) {
            Some(Unwatched::Pods) => {
                let pods = self.cluster.pods_of(object, &verdict).await;
                let crash = pods.iter().flatten().find_map(kinds::crash_loop);
                let selector = verdict.selector.clone();
                return Ok((
                    Verdict {
                        selector,
                        ..crash.unwrap_or(verdict)
                    },
                    News::Polled,
                ));
            }
            Some(Unwatched::Time) => return Ok((verdict, News::Polled)),
            None => {}
        }
        let news = match self
            .ledger
            .and_then(|ledger| Some((ledger, ledger.see(&live)?)))
        {
            Some((ledger, seen)) if ledger.record_health(object, seen, &verdict) => News::Followed,
            _ => News::ByName(text(&live, "/metadata/resourceVersion").to_owned()),
        };
        Ok((verdict, news))
    }
}
