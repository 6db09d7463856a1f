//! Why a Kustomization has no manifests.

use weir_build::Class;

use crate::{DepositError, ReadError};

/// Why there are no manifests. No variant holds a secret value.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// The files or the spec are at fault.
    #[error("{}", .0.condition_message())]
    Build(weir_build::Error),
    /// A key service could not be asked.
    #[error("{}", .0.condition_message())]
    Outage(Box<weir_build::Error>),
    /// The spec does not fit the build's idea of it.
    #[error("kustomize build failed: spec: {0}")]
    Spec(#[from] serde_json::Error),
    /// An object of `substituteFrom` cannot be read. The last may suggest another.
    #[error("post build failed for 'spec.postBuild': substitute from '{0}' error: {1}{2}")]
    Variables(String, ReadError, String),
    /// The Secret with the keys cannot be read.
    #[error("cannot get sops decryption Secret '{0}': {1}")]
    KeysUnread(String, ReadError),
    /// A key is malformed.
    #[error("failed to import keys from sops decryption Secret '{0}': {1}")]
    Keys(String, weir_sops::Error),
    /// The servers that the Vault token of this Secret has gone to cannot be stored.
    #[error(
        "cannot store which servers the Vault token of Secret '{0}' is for: {1}; name them in its 'sops.vault-address'"
    )]
    TokenUntied(String, DepositError),
    /// The build did not end in time.
    #[error("kustomize build failed: it took longer than the timeout of {0}")]
    Timeout(weir_api::Duration),
}

impl BuildError {
    /// Whether the source has no folder at `spec.path`.
    pub fn is_missing_path(&self) -> bool {
        matches!(self, Self::Build(error) if error.class == Class::PathNotFound)
    }

    /// Whether it may soon succeed as it is: other builds left it no memory, or a server is down.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Outage(_) => true,
            Self::Build(error) => error.class == Class::Interrupted,
            Self::TokenUntied(_, DepositError::Api(error)) => error.is_transient(),
            _ => false,
        }
    }
}
