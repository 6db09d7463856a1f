//! One error type, which a status condition can hold as it is.

use std::fmt::Display;
use std::time::Duration;

/// Servers and repositories supply parts of a message, and may make them any length.
const MESSAGE_BYTES: usize = 600;

/// A failure, as one short line that holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The URL cannot be parsed, or has a scheme that is not allowed.
    InvalidUrl,
    /// A Secret is incomplete or unreadable, or no token could be had for it.
    InvalidCredentials,
    /// The provider and the Secret do not fit each other.
    InvalidProvider,
    /// The provider needs a Secret, and the source names none.
    MissingProviderSecret,
    /// A commit hash, a tag, a digest, a bucket's name, a semver range or its filter cannot be parsed.
    InvalidReference,
    /// No tag of a registry is in the range, or an index lacks the chart or the version.
    NoMatchingVersion,
    /// The server could not be reached, or broke off.
    Unreachable,
    /// The timeout passed.
    TimedOut,
    /// The server refused the credential, or its host key was refused.
    Refused,
    /// No such repository, ref, artifact (HTTP 404) or path in a snapshot.
    NotFound,
    /// The repository has no ref at all.
    EmptyRepository,
    /// The server's answer, or what it sent, is not valid.
    InvalidData,
    /// An OCI manifest cannot be read or lacks the layer, or the layer is no gzipped tarball.
    InvalidLayer,
    /// A Helm repository's index was downloaded, and cannot be read.
    InvalidIndex,
    /// A download does not have the expected digest.
    DigestMismatch,
    /// A size limit was passed.
    TooLarge,
    /// Other sources and builds hold the memory that it needs.
    Crowded,
    /// A path or link leaves the snapshot or loops, or names the wrong kind of entry.
    InvalidPath,
    /// An include cannot be placed.
    Include,
    /// The cache's folder cannot be read or written.
    Storage,
    /// No trusted key made the commit's signature.
    CommitSignature,
    /// No trusted key made the tag's signature.
    TagSignature,
    /// The tag has no signature.
    UnsignedTag,
    /// A tag is to be verified, and the reference is not a tag.
    InvalidVerificationMode,
}

impl Error {
    /// The message is cut short, and put on one line.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let mut message = message.to_string().trim().replace(char::is_control, " ");
        if message.len() > MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
            message.push('…');
        }
        Self {
            kind,
            message,
            retry_after: None,
        }
    }

    pub(crate) fn too_large(what: impl Display, limit: &'static str, bytes: u64) -> Self {
        weir_auth::Limit(limit, bytes).passed_by(what).into()
    }

    pub(crate) fn storage(cause: impl Display) -> Self {
        Self::new(ErrorKind::Storage, cause).context("source cache")
    }

    pub(crate) fn context(self, context: impl Display) -> Self {
        self.reworded(format_args!("{context}: {self}"))
    }

    /// Adds to a refusal who was refused, and what that one must be granted.
    pub(crate) fn blaming(self, who: impl Display, right: &str) -> Self {
        match self.kind {
            ErrorKind::Refused => self.reworded(format_args!("{self}; {who} needs {right}")),
            _ => self,
        }
    }

    /// The same failure, under another message.
    pub(crate) fn reworded(&self, message: impl Display) -> Self {
        Self {
            retry_after: self.retry_after,
            ..Self::new(self.kind, message)
        }
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// How long the server asked to be left alone, by `Retry-After`. It is an hour at most.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

impl From<weir_auth::Error> for Error {
    fn from(error: weir_auth::Error) -> Self {
        use weir_auth::ErrorKind as Cause;
        let kind = match error.kind {
            Cause::InvalidCredentials => ErrorKind::InvalidCredentials,
            Cause::Unreachable => ErrorKind::Unreachable,
            Cause::TimedOut => ErrorKind::TimedOut,
            Cause::Refused => ErrorKind::Refused,
            Cause::NotFound => ErrorKind::NotFound,
            Cause::InvalidData => ErrorKind::InvalidData,
            Cause::TooLarge => ErrorKind::TooLarge,
        };
        Self {
            retry_after: error.retry_after,
            ..Self::new(kind, error)
        }
    }
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        use git2::ErrorClass::{Filesystem, Os, Repository};
        match error.class() {
            Os | Filesystem | Repository => Self::storage(error.message()),
            _ => Self::new(ErrorKind::InvalidData, error.message()),
        }
    }
}

/// An [`Error`] of the named kind, with a formatted message.
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use fault;
