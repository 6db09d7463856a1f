//! How a failed fetch shows in conditions, and when it is tried again.

use std::fmt::Display;
use std::time::Duration;

use weir_source::ErrorKind;

use super::GitRun;
use super::storage::StorageError;
use crate::conditions::Truth;
use crate::events::Severity;
use crate::run::Next;

pub(super) const VERIFIED: &str = "SourceVerified";

const STORAGE_FAILED: &str = "StorageOperationFailed";
const FETCH_FAILED: &str = "FetchFailed";
const INCLUDE_UNAVAILABLE: &str = "IncludeUnavailable";

/// The conditions that are present only while they are true. Only Flux sets the last.
pub(super) const ABNORMAL: [&str; 4] = [
    STORAGE_FAILED,
    FETCH_FAILED,
    INCLUDE_UNAVAILABLE,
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
    pub(super) fn unstored(error: StorageError) -> Self {
        Step::Store.fails("ArchiveOperationFailed", error)
    }

    pub(super) async fn report(self, run: &mut GitRun<'_>) -> Next {
        let Self {
            step,
            reason,
            message,
            stalls,
        } = self;
        let (kind, truth) = match step {
            Step::Store => (STORAGE_FAILED, Truth::True),
            Step::Fetch => (FETCH_FAILED, Truth::True),
            Step::Include => (INCLUDE_UNAVAILABLE, Truth::True),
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
        Next::BackOff(Duration::MAX)
    }
}
