//! Whether objects work: Kubernetes' kstatus conventions, or a user's CEL.

mod jobs;
mod kinds;
mod pods;
mod report;
mod wait;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::reference::{items, text};
use crate::{Expression, Ledger, ObjectRef};

pub use jobs::JobOutcomes;
pub use report::Health;
pub use wait::{Blocker, HealthError, Progress, Wait};

/// kstatus's states, under their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Current,
    InProgress,
    Failed,
    Terminating,
    NotFound,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    state: State,
    message: String,
    /// Of the pods of a workload that is not healthy, so that it need not be read again to ask them.
    selector: Option<String>,
}

impl State {
    fn because(self, message: impl Into<String>) -> Verdict {
        Verdict {
            state: self,
            message: message.into(),
            selector: None,
        }
    }
}

const CURRENT: Verdict = Verdict {
    state: State::Current,
    message: String::new(),
    selector: None,
};

/// What can change a verdict while the object stays as it is.
enum Unwatched {
    /// One of them may crash.
    Pods,
    /// A Pod fails by being unschedulable for long enough.
    Time,
}

/// A user's definition of health for a kind.
#[derive(Debug)]
pub struct CustomRule {
    /// The API group.
    pub group: String,
    /// The kind, or empty for the whole group.
    pub kind: String,
    /// Asked first.
    pub in_progress: Option<Expression>,
    /// Asked second.
    pub failed: Option<Expression>,
    /// Asked last.
    pub current: Expression,
}

impl CustomRule {
    fn judge(&self, object: &Value) -> Verdict {
        let questions = [
            (
                self.in_progress.as_ref(),
                State::InProgress,
                "its inProgress expression is true",
            ),
            (
                self.failed.as_ref(),
                State::Failed,
                "its failed expression is true",
            ),
            (Some(&self.current), State::Current, ""),
        ];
        for (expression, state, message) in questions {
            match expression.map(|expression| expression.holds(object)) {
                Some(Ok(true)) => return state.because(message),
                Some(Err(error)) => return State::Unknown.because(error.to_string()),
                _ => {}
            }
        }
        State::InProgress.because("its current expression is false")
    }
}

/// How health is judged.
#[derive(Debug, Default)]
pub struct HealthRules {
    /// Rules that replace the built-in ones for their kinds.
    pub custom: Vec<CustomRule>,
    /// Whether to go on waiting for the others when one object has failed.
    pub outlast_failures: bool,
    /// Jobs that delete themselves when they finish, so that absence is success.
    pub self_deleting: Vec<ObjectRef>,
    /// Whether a Pod must succeed, as a hook must, and not only run.
    pub pods_finish: bool,
}

impl HealthRules {
    fn custom_for(&self, object: &ObjectRef) -> Option<&CustomRule> {
        let find = |kind: &str| {
            self.custom
                .iter()
                .find(|rule| rule.group == object.group && rule.kind == kind)
        };
        find(&object.kind).or_else(|| find(""))
    }

    /// Whether an object is healthy as it is.
    pub fn pass(&self, live: &Value) -> bool {
        self.judge(live, Timestamp::now()).state == State::Current
    }

    /// Like [`pass`](Self::pass). If it does not, and `ledger` has followed it since before `live`
    /// was sent, a wait by these rules reads it only once it changes.
    pub fn pass_or_record(&self, live: &Value, ledger: &Ledger) -> bool {
        let (object, verdict) = (ObjectRef::of(live), self.judge(live, Timestamp::now()));
        if verdict.state == State::InProgress
            && self.also_rests_on(&object, &verdict).is_none()
            && let Some(seen) = ledger.see(live)
        {
            ledger.record_health(&object, seen, &verdict);
        }
        verdict.state == State::Current
    }

    fn also_rests_on(&self, object: &ObjectRef, verdict: &Verdict) -> Option<Unwatched> {
        match object.group_kind() {
            _ if verdict.state != State::InProgress || self.custom_for(object).is_some() => None,
            ("apps", "StatefulSet" | "ReplicaSet") => Some(Unwatched::Pods),
            ("", "Pod") => Some(Unwatched::Time),
            _ => None,
        }
    }

    fn judge(&self, live: &Value, now: Timestamp) -> Verdict {
        let object = ObjectRef::of(live);
        let mut verdict = match self.custom_for(&object) {
            Some(rule) => unobserved(live).unwrap_or_else(|| rule.judge(live)),
            None if self.pods_finish && object.group_kind() == ("", "Pod") => pods::outcome(live),
            None => built_in(live, now),
        };
        if verdict.state != State::Current && pods::is_workload(&object) {
            verdict.selector = pods::selector(live);
        }
        verdict
    }
}

pub(crate) fn is_current(live: &Value) -> bool {
    built_in(live, Timestamp::now()).state == State::Current
}

fn built_in(live: &Value, now: Timestamp) -> Verdict {
    let by_condition = |kind, statuses: &[&str], state: State| {
        let found =
            condition(live, kind).filter(|found| statuses.contains(&text(found, "/status")))?;
        // A failing controller may keep Reconciling true, and tell the cause in Ready.
        let explaining = condition(live, "Ready").filter(|ready| ready["status"] == "False");
        Some(state.because(text(explaining.unwrap_or(found), "/message")))
    };
    let deleted = live["metadata"].get("deletionTimestamp");
    deleted
        .map(|_| State::Terminating.because("it is being deleted"))
        .or_else(|| unobserved(live))
        .or_else(|| by_condition("Reconciling", &["True"], State::InProgress))
        .or_else(|| by_condition("Stalled", &["True"], State::Failed))
        .or_else(|| kinds::judge(live, now))
        .or_else(|| by_condition("Ready", &["False", "Unknown"], State::InProgress))
        .unwrap_or(CURRENT)
}

fn unobserved(live: &Value) -> Option<Verdict> {
    let generation = live["metadata"]["generation"].as_i64()?;
    let observed = live["status"]["observedGeneration"].as_i64()?;
    let failure = condition(live, "Ready").filter(|ready| ready["status"] == "False");
    (observed != generation).then(|| match failure {
        Some(ready) => State::InProgress.because(text(ready, "/message")),
        None => State::InProgress.because(format!(
            "its controller has not finished generation {generation}"
        )),
    })
}

fn condition<'a>(live: &'a Value, kind: &str) -> Option<&'a Value> {
    items(live, "/status/conditions")
        .iter()
        .find(|condition| condition["type"] == kind)
}

#[cfg(test)]
mod tests;
