//! Reaching servers: addresses, credentials, HTTP and SSH.

mod address;
mod deadline;
mod endpoint;
mod github;
mod http;
mod known_hosts;
mod smart_http;
mod ssh;
mod ssh_algorithms;
mod ssh_login;

pub(crate) use address::Address;
pub(crate) use deadline::Deadline;
pub(crate) use endpoint::{Credentials, Endpoint, Wire};
pub(crate) use github::APP_ID;
pub(crate) use http::Download;
pub use ssh_login::LocalUser;

use crate::SecretData;

/// A Secret's entry, unless it is absent or empty.
fn entry<'a>(secret: &'a SecretData, key: &str) -> Option<&'a [u8]> {
    let value = secret.get(key)?;
    (!value.is_empty()).then_some(value)
}

/// An entry that cannot hold white space, without the line end that `echo` and editors add.
fn word(secret: &SecretData, key: &str) -> Option<String> {
    Some(crate::text(entry(secret, key)?).trim().to_owned())
}
