use weir_apply::{ApiError, BadWave, ObjectRef};

use crate::{ManifestError, RecordError};

/// Why a step of an action failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Helm would refuse the name.
    #[error("release name {0:?} is invalid: it may have a-z, 0-9, - and .")]
    Name(String),
    /// A request for the release's records failed.
    #[error("cannot {0} the release's records: {1}")]
    Storage(&'static str, ApiError),
    /// The record in this Secret cannot be written.
    #[error("{0}: {1}")]
    Record(Box<ObjectRef>, RecordError),
    /// A stored manifest cannot be read.
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    /// An object's wave cannot be read.
    #[error("{0} {1}")]
    Wave(Box<ObjectRef>, BadWave),
    /// A request about one object failed.
    #[error("{0}: {1}")]
    Object(Box<ObjectRef>, ApiError),
    /// It exists, and the release may not adopt it.
    #[error(
        "{0} exists and cannot be imported into the current release: invalid ownership metadata"
    )]
    Foreign(Box<ObjectRef>),
    /// A change to it can only be made by replacing it, which this remedy would allow or not.
    #[error("{0}: {1}; {2}")]
    Immutable(Box<ObjectRef>, ApiError, &'static str),
    /// It was deleted, and has not gone in time.
    #[error("timeout waiting for the deletion of {0}")]
    Lingers(Box<ObjectRef>),
    /// A hook has failed, or a CRD is not established.
    #[error("{0}")]
    Unfinished(String),
}

impl Error {
    pub(crate) fn about(object: &ObjectRef) -> impl Fn(ApiError) -> Self {
        |error| Self::Object(object.clone().into(), error)
    }

    /// Whether the action can go on from where it is, a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Storage(..) => true,
            Self::Object(_, error) => error.is_transient(),
            _ => false,
        }
    }

    /// Whether another object has something that only one can have, such as a node port or a host.
    pub fn is_clash(&self) -> bool {
        let Self::Object(_, error) = self else {
            return false;
        };
        let message = error.to_string();
        ["already allocated", "already defined", "exceeded quota"]
            .iter()
            .any(|words| message.contains(words))
    }
}
