//! Identities on AWS, Azure, Google Cloud and Vault, and the logins and keys that they get.
//!
//! [`Clouds`] gives an [`Identity`]: the process's own, or that of an [`Account`]. Neither ever falls
//! back on the other, and all that one gets is cached under it. Each method that gives a credential
//! takes the address that it is for, and refuses one that is not its cloud's.
//!
//! Nothing here knows Kubernetes: an account is a name with annotations, and an [`Issuer`] makes its
//! tokens.

mod account;
pub mod aws;
mod azure;
mod call;
mod cluster;
mod environment;
mod fingerprint;
mod google;
mod identity;
mod keys;
mod logins;
mod text;
mod vault;

pub use account::{Account, Issuer};
pub use cluster::{RemoteCluster, Server};
pub use environment::Environment;
pub use identity::{Clouds, Identity, Provider};
pub use keys::{KeyRing, WrappedKey};
pub use logins::ACCOUNT_TOKEN;
pub use vault::VaultLogins;
pub use weir_auth::{Error, ErrorKind, Keeping, Token};

type Result<T> = std::result::Result<T, Error>;
