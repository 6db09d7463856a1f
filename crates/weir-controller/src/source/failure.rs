//! How a failed fetch shows in conditions, and when it is tried again.

use std::fmt::Display;
use std::time::Duration;

use weir_api::FluxResource;
use weir_source::{Error, ErrorKind};

use super::storage::StorageError;
use crate::runtime::conditions::Truth;
use crate::runtime::notice::Severity;
use crate::runtime::run::Run;
use crate::runtime::schedule::Next;

pub(super) const VERIFIED: &str = "SourceVerified";

pub(super) const VERIFICATION_ERROR: &str = "VerificationError";

const STORAGE_FAILED: &str = "StorageOperationFailed";
const FETCH_FAILED: &str = "FetchFailed";
const BUILD_FAILED: &str = "BuildFailed";
const INCLUDE_UNAVAILABLE: &str = "IncludeUnavailable";

/// The conditions that are present only while they are true. Only Flux sets the last.
pub(super) const ABNORMAL: [&str; 5] = [
    BUILD_FAILED,
    STORAGE_FAILED,
    FETCH_FAILED,
    INCLUDE_UNAVAILABLE,
    "ArtifactOutdated",
];

/// A server may ask for any pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// The step that failed, each of which has its own condition.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Include,
    Fetch,
    Verify,
    Build,
    /// Flux reports it as a failed build too.
    VerifyChart,
    Store,
}

impl Step {
    pub(super) fn fails(self, reason: &'static str, message: impl Display) -> Failure {
        self.ends(reason, message, Retry::After(Duration::ZERO))
    }

    /// A failure that is not tried again until the spec or another source changes.
    pub(super) fn stalls(self, reason: &'static str, message: impl Display) -> Failure {
        self.ends(reason, message, Retry::Never)
    }

    /// Gives an error the reason that all kinds have for its cause, or else `otherwise`.
    pub(super) fn failed(
        self,
        otherwise: &'static str,
        error: &Error,
        message: impl Display,
    ) -> Failure {
        match error.kind() {
            ErrorKind::InvalidUrl => self.stalls("URLInvalid", message),
            // Only for a Secret that cannot be used. One that the server refuses is a failed operation.
            ErrorKind::InvalidCredentials => self.fails("AuthenticationFailed", message),
            ErrorKind::Storage => Self::Store.fails("ArchiveOperationFailed", message),
            _ => self.ends(
                otherwise,
                message,
                Retry::After(error.retry_after().unwrap_or_default()),
            ),
        }
    }

    fn ends(self, reason: &'static str, message: impl Display, retry: Retry) -> Failure {
        Failure::Failed {
            step: self,
            reason,
            message: message.to_string(),
            retry,
        }
    }
}

#[derive(Debug)]
pub(super) enum Retry {
    /// With back-off, and after this long at least.
    After(Duration),
    Never,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// It needs a source that is being fetched for the first time since weir started.
    #[error("another source is being fetched")]
    Postponed,
    #[error("{message}")]
    Failed {
        step: Step,
        reason: &'static str,
        message: String,
        retry: Retry,
    },
}

impl Failure {
    /// Whether something was fetched, and then refused.
    pub(super) fn is_about_content(&self) -> bool {
        matches!(
            self,
            Self::Failed {
                step: Step::Verify | Step::VerifyChart | Step::Build,
                ..
            }
        )
    }

    pub(super) fn unstored(error: StorageError) -> Self {
        Step::Store.fails("ArchiveOperationFailed", error)
    }

    pub(super) async fn report<K: FluxResource>(self, run: &mut Run<'_, K>) -> Next {
        let (step, reason, message, retry) = match self {
            Self::Postponed => return Next::Postponed,
            Self::Failed {
                step,
                reason,
                message,
                retry,
            } => (step, reason, message, retry),
        };
        let (kind, truth) = match step {
            Step::Store => (STORAGE_FAILED, Truth::True),
            Step::Fetch => (FETCH_FAILED, Truth::True),
            Step::Build | Step::VerifyChart => (BUILD_FAILED, Truth::True),
            Step::Include => (INCLUDE_UNAVAILABLE, Truth::True),
            Step::Verify => (VERIFIED, Truth::False),
        };
        ABNORMAL
            .iter()
            .filter(|other| **other != kind)
            .for_each(|other| run.conditions().remove(other));
        run.conditions().set(kind, truth, reason, &message);
        if let Step::VerifyChart = step {
            run.conditions()
                .set(VERIFIED, Truth::False, VERIFICATION_ERROR, &message);
        }
        let Retry::After(pause) = retry else {
            return run.stall(reason, &message).await;
        };
        run.fail(reason, &message);
        run.event(Severity::Error, reason, &message).await;
        Next::NotBefore(pause.min(LONGEST_PAUSE))
    }
}
