//! Reaching servers: addresses, credentials, HTTP and SSH.

mod address;
mod download;
mod endpoint;
mod known_hosts;
pub(crate) mod secrets;
mod smart_http;
mod ssh;
mod ssh_algorithms;
mod ssh_login;

pub(crate) use address::Address;
pub(crate) use download::Download;
pub(crate) use endpoint::{Credentials, Endpoint, Wire};
pub use ssh_login::LocalUser;
pub(crate) use weir_auth::Deadline;

use weir_auth::secret::{entry, line, word};
