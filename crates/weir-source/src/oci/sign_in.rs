//! Who a source is to its registry.

use weir_auth::{Lease, Login};

use crate::{Cloud, Error, Identity, Result};

/// It stays the same when a login is renewed, and so does what is kept under it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum SignIn {
    Fixed(Option<Login>),
    Cloud(Cloud, Identity),
    Account(Identity),
}

impl SignIn {
    pub(super) fn is_anonymous(&self) -> bool {
        matches!(self, Self::Fixed(None))
    }

    /// The login for the registry at `host`, with its life if it can be renewed.
    pub(super) async fn login(&self, host: &str) -> Result<(Option<Login>, Option<Lease<()>>)> {
        let lease = match self {
            Self::Fixed(login) => return Ok((login.clone(), None)),
            Self::Cloud(cloud, identity) => Box::pin(identity.registry_login(*cloud, host)).await?,
            Self::Account(identity) => identity.registry_token(host).await?,
        };
        Ok((Some(lease.value().clone()), Some(lease.derive(()))))
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        match self {
            Self::Fixed(_) => error,
            Self::Cloud(cloud, identity) => {
                error.blaming(identity.on(*cloud), cloud.right_to_pull())
            }
            Self::Account(identity) => {
                error.blaming(identity, "the registry's trust, and the right to pull")
            }
        }
    }
}
