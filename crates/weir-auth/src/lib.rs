//! Getting into a server: HTTP clients, deadlines, and the tokens that credentials are traded for.
//!
//! A [`Transport`] says whom to trust and which proxy to take, and gives a shared [`http::Client`].
//! [`Tokens`] trades credentials for tokens, and keeps those. Both are async, and a [`Deadline`]
//! runs them for a caller that blocks. Nothing here knows Kubernetes: a Secret is only its entries.

mod deadline;
mod error;
pub mod http;
mod lease;
pub mod secret;
mod token;
mod transport;

pub use deadline::Deadline;
pub use error::{Error, ErrorKind, Limit};
pub use lease::{Keeping, Lease, Leases};
pub use secret::SecretData;
pub use token::{
    EntraApp, GitHubApp, GoogleKey, Grant, Login, RegistryGrant, Token, TokenRequest, Tokens, oauth,
};
pub use transport::{Tls, Transport};

type Result<T> = std::result::Result<T, Error>;

/// Locks a cache's state. That stays usable after a panic, since it is only ever replaced whole.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
