//! Flux's reasons for what can go wrong with a GitRepository.

use weir_source::{Error, ErrorKind};

use crate::source::failure::{Failure, Step};

/// Turns an error of `step` into a failure.
pub(super) fn failed(step: Step) -> impl Fn(Error) -> Failure {
    move |error| {
        let (step, reason, stalls) = match error.kind() {
            ErrorKind::InvalidUrl => (step, "URLInvalid", true),
            // Only for a Secret that cannot be used. One that the server refuses is a failed operation.
            ErrorKind::InvalidCredentials => (step, "AuthenticationFailed", false),
            ErrorKind::InvalidProvider => (step, "InvalidProviderConfiguration", false),
            ErrorKind::MissingProviderSecret => (step, "InvalidProviderConfiguration", true),
            ErrorKind::EmptyRepository => (step, "EmptyGitRepository", false),
            ErrorKind::Include => (Step::Store, "CopyFailure", false),
            ErrorKind::Storage => (Step::Store, "ArchiveOperationFailed", false),
            ErrorKind::CommitSignature => (step, "InvalidCommitSignature", false),
            ErrorKind::TagSignature => (step, "InvalidTagSignature", false),
            ErrorKind::UnsignedTag => (step, "InvalidGitObject", false),
            ErrorKind::InvalidVerificationMode => (step, "InvalidVerificationMode", true),
            _ => (step, "GitOperationFailed", false),
        };
        step.ends(reason, error, stalls)
    }
}
