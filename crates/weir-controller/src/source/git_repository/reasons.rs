//! Flux's reasons for what can go wrong with a GitRepository.

use weir_source::{Error, ErrorKind};

use crate::source::failure::{Failure, Step};

/// Turns an error of `step` into a failure.
pub(super) fn failed(step: Step) -> impl Fn(Error) -> Failure {
    move |error| {
        let reason = match error.kind() {
            ErrorKind::MissingProviderSecret => {
                return step.stalls("InvalidProviderConfiguration", error);
            }
            ErrorKind::InvalidVerificationMode => {
                return step.stalls("InvalidVerificationMode", error);
            }
            ErrorKind::Include => return Step::Store.fails("CopyFailure", error),
            ErrorKind::InvalidProvider => "InvalidProviderConfiguration",
            ErrorKind::EmptyRepository => "EmptyGitRepository",
            ErrorKind::CommitSignature => "InvalidCommitSignature",
            ErrorKind::TagSignature => "InvalidTagSignature",
            ErrorKind::UnsignedTag => "InvalidGitObject",
            _ => "GitOperationFailed",
        };
        step.failed(reason, &error, &error)
    }
}

#[cfg(test)]
mod tests {
    use weir_source::ErrorKind::*;

    use super::*;
    use crate::source::failure::Retry;

    #[test]
    fn each_cause_has_the_reason_that_flux_gives_and_only_a_wrong_spec_stalls() {
        for (kind, expected, stalls) in [
            (InvalidUrl, "URLInvalid", true),
            (InvalidCredentials, "AuthenticationFailed", false),
            (InvalidProvider, "InvalidProviderConfiguration", false),
            (MissingProviderSecret, "InvalidProviderConfiguration", true),
            (Refused, "GitOperationFailed", false),
            (Unreachable, "GitOperationFailed", false),
            (NotFound, "GitOperationFailed", false),
            (InvalidData, "GitOperationFailed", false),
            (EmptyRepository, "EmptyGitRepository", false),
            (Include, "CopyFailure", false),
            (Storage, "ArchiveOperationFailed", false),
            (CommitSignature, "InvalidCommitSignature", false),
            (UnsignedTag, "InvalidGitObject", false),
            (InvalidVerificationMode, "InvalidVerificationMode", true),
        ] {
            let Failure::Failed { reason, retry, .. } = failed(Step::Fetch)(Error::new(kind, ""))
            else {
                panic!("{kind:?} is no failure");
            };
            assert_eq!((reason, matches!(retry, Retry::Never)), (expected, stalls));
        }
    }
}
