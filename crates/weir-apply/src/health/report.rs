//! Health as a person wants it told.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{HealthRules, State, pods};
use crate::ObjectRef;
use crate::reference::text;

/// How one object does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It works, or has done its work.
    Good,
    /// It may yet, for this cause.
    Pending(String),
    /// Someone must act, for this cause.
    Bad(String),
}

impl HealthRules {
    /// As a wait judges it, but for a Pod: one whose container is in trouble, or that has failed, is bad at once.
    pub fn report(&self, live: &Value) -> Health {
        if ObjectRef::of(live).group_kind() == ("", "Pod")
            && live["metadata"].get("deletionTimestamp").is_none()
        {
            let has_failed = text(live, "/status/phase") == "Failed";
            let failure = has_failed.then(|| match text(live, "/status/message") {
                "" => "it has failed".to_owned(),
                message => message.to_owned(),
            });
            if let Some(cause) = pods::trouble(live).or(failure) {
                return Health::Bad(cause);
            }
        }
        let verdict = self.judge(live, Timestamp::now());
        match verdict.state {
            State::Current => Health::Good,
            State::InProgress | State::Terminating => Health::Pending(verdict.message),
            State::Failed | State::NotFound | State::Unknown => Health::Bad(verdict.message),
        }
    }
}
