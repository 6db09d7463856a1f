//! Whom a connection trusts and which proxy it takes.
//!
//! Servers, certificates and environments were set up for Flux and kubectl, so the rules are those
//! of Go's clients wherever the defaults of Rust's differ.

mod no_proxy;
mod proxy;
mod tls;

pub use proxy::{Proxy, http_client};
pub use tls::{Authorities, Identity, TlsError, Trust, certificates, tls_config};
