//! How Jobs end. One that deletes itself may have failed, so its absence proves nothing.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use k8s_openapi::jiff::Timestamp;

use super::{CURRENT, HealthRules, State, Verdict};
use crate::changes::Deletion;
use crate::reference::text;
use crate::{ApiError, Cluster, ObjectRef};

/// What was seen of some Jobs. By default each passes only if it was seen to succeed.
#[derive(Default)]
pub struct JobOutcomes {
    /// The last verdict on each, and the version that it was for.
    seen: Mutex<HashMap<ObjectRef, (Verdict, String)>>,
    is_lenient: bool,
}

impl JobOutcomes {
    /// For a wait that may begin long after its Jobs. One that deletes itself passes if it went unseen.
    pub fn lenient() -> Self {
        Self {
            is_lenient: true,
            ..Self::default()
        }
    }

    /// If the Job is gone at the first look, its end is looked for among the changes since `version`.
    pub fn follow_from(&self, job: &ObjectRef, version: &str) {
        self.lock().insert(
            job.clone(),
            (State::InProgress.because(""), version.to_owned()),
        );
    }

    pub(super) fn judges(&self, rules: &HealthRules, object: &ObjectRef) -> bool {
        object.group_kind() == ("batch", "Job")
            && (!self.is_lenient || rules.self_deleting.contains(object))
    }

    /// Those that were seen to succeed.
    pub fn completed(&self) -> Vec<ObjectRef> {
        let all = self.lock();
        let completed = all
            .iter()
            .filter(|(_, (verdict, _))| verdict.state == State::Current);
        completed.map(|(job, _)| job.clone()).collect()
    }

    pub(super) async fn judge(
        &self,
        cluster: &Cluster,
        rules: &HealthRules,
        job: &ObjectRef,
    ) -> Result<(Verdict, String), ApiError> {
        let known = self.lock().get(job).cloned();
        let live = cluster.get(job).await?;
        let is_gone = live.is_none();
        let last = match (live, known) {
            (Some(live), _) => Some(live),
            (None, Some(ended)) if matches!(ended.0.state, State::Current | State::Failed) => {
                return Ok(ended);
            }
            (None, Some((_, version))) => match cluster.deletion_since(job, &version).await? {
                Deletion::Of(last) => Some(last),
                Deletion::None | Deletion::Forgotten => None,
            },
            (None, None) => None,
        };
        let unknown = || State::Failed.because("it was deleted before it was seen to finish");
        let Some(mut last) = last else {
            return Ok((
                if self.is_lenient { CURRENT } else { unknown() },
                String::new(),
            ));
        };
        // Its time to live ends with a deletion, which says nothing of its work.
        let metadata = last["metadata"].as_object_mut();
        let is_deleted = metadata
            .and_then(|it| it.remove("deletionTimestamp"))
            .is_some();
        let verdict = match rules.judge(&last, Timestamp::now()) {
            verdict if (is_gone || is_deleted) && verdict.state == State::InProgress => unknown(),
            verdict => verdict,
        };
        let outcome = (verdict, text(&last, "/metadata/resourceVersion").to_owned());
        self.lock().insert(job.clone(), outcome.clone());
        Ok(outcome)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<ObjectRef, (Verdict, String)>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
