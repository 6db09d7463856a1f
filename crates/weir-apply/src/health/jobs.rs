//! How the Jobs of a wave end. One that deletes itself may have failed, so its absence proves nothing.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use k8s_openapi::jiff::Timestamp;

use super::{HealthRules, State, Verdict};
use crate::reference::text;
use crate::{ApiError, Cluster, ObjectRef};

/// The last verdict on each, and the version that it was for.
#[derive(Default)]
pub struct JobOutcomes(Mutex<HashMap<ObjectRef, (Verdict, String)>>);

impl JobOutcomes {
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
            (None, Some((_, version))) => cluster.last_state(job, &version).await?,
            (None, None) => None,
        };
        let unknown = || State::Failed.because("it was deleted before it was seen to finish");
        let Some(mut last) = last else {
            return Ok((unknown(), String::new()));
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
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
