//! How a failed fetch shows in conditions, and when it is tried again.

use std::fmt::Display;
use std::time::Duration;

use weir_api::FluxResource;

use super::storage::StorageError;
use crate::runtime::conditions::{Truth, UNSUPPORTED};
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;
use crate::runtime::schedule::Next;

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
        self.ends(reason, message, false)
    }

    /// A failure that is not tried again until the spec changes, if it `stalls`.
    pub(super) fn ends(self, reason: &'static str, message: impl Display, stalls: bool) -> Failure {
        Failure::Failed {
            step: self,
            reason,
            message: message.to_string(),
            stalls,
        }
    }
}

pub(super) enum Failure {
    /// It needs a source that is being fetched for the first time since weir started.
    Postponed,
    /// The spec has this setting, which asks for a workload identity.
    Unsupported(&'static str),
    Failed {
        step: Step,
        reason: &'static str,
        message: String,
        stalls: bool,
    },
}

impl Failure {
    pub(super) fn unstored(error: StorageError) -> Self {
        Step::Store.fails("ArchiveOperationFailed", error)
    }

    pub(super) async fn report<K: FluxResource>(self, run: &mut Run<'_, K>) -> Next {
        let (step, reason, message, stalls) = match self {
            Self::Postponed => return Next::Postponed,
            Self::Unsupported(field) => {
                let message = format!("{field} is not supported: weir has no workload identity");
                return run.stall(UNSUPPORTED, &message).await;
            }
            Self::Failed {
                step,
                reason,
                message,
                stalls,
            } => (step, reason, message, stalls),
        };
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
