//! How a failed fetch shows in conditions, and when it is tried again.

use std::fmt::Display;
use std::time::Duration;

use weir_api::GitRepositorySpec;
use weir_source::ErrorKind;

use super::GitRun;
use crate::conditions::Truth;
use crate::events::Severity;
use crate::run::Next;

pub(super) const VERIFIED: &str = "SourceVerified";

/// The conditions that are present only while they are true. weir never sets the last.
pub(super) const ABNORMAL: [&str; 4] = [
    "StorageOperationFailed",
    "FetchFailed",
    "IncludeUnavailable",
    "ArtifactOutdated",
];

/// The step that failed, each of which has its own condition.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Include,
    Fetch,
    Verify,
    Store,
}

impl Step {
    pub(super) fn fails(self, reason: &'static str, message: impl Display) -> Failure {
        Failure {
            step: self,
            reason,
            message: message.to_string(),
            stalls: false,
        }
    }

    pub(super) fn failed(self) -> impl Fn(weir_source::Error) -> Failure {
        move |error| {
            let is_local = matches!(error.kind(), ErrorKind::Storage | ErrorKind::Include);
            let step = if is_local { Self::Store } else { self };
            Failure {
                stalls: error.is_stalling(),
                ..step.fails(error.reason(), &error)
            }
        }
    }
}

pub(super) struct Failure {
    step: Step,
    reason: &'static str,
    message: String,
    stalls: bool,
}

impl Failure {
    pub(super) async fn report(self, run: &mut GitRun<'_>, spec: &GitRepositorySpec) -> Next {
        let Self {
            step,
            reason,
            message,
            stalls,
        } = self;
        let (kind, truth) = match step {
            Step::Store => (ABNORMAL[0], Truth::True),
            Step::Fetch => (ABNORMAL[1], Truth::True),
            Step::Include => (ABNORMAL[2], Truth::True),
            Step::Verify => (VERIFIED, Truth::False),
        };
        ABNORMAL
            .iter()
            .filter(|other| **other != kind)
            .for_each(|other| run.conditions().remove(other));
        run.conditions().set(kind, truth, reason, &message);
        if stalls {
            return run.stall(reason, &message).await;
        }
        run.fail(reason, &message);
        run.event(Severity::Error, reason, &message).await;
        // A failing source is never asked less often than a working one.
        Next::BackOff(
            Some(spec.interval.0)
                .filter(|interval| !interval.is_zero())
                .unwrap_or(Duration::MAX),
        )
    }
}
