//! Servers on loopback that run inside the test: HTTP, HTTPS, files and proxies.

mod files;
mod front;
mod http;
mod listener;
mod openssl;
mod port;
mod proxy;
#[cfg(feature = "tls")]
mod tls;

pub use files::FileServer;
pub use front::{Front, Gate};
pub use http::{Request, Response, http_handler};
pub use listener::{Handler, Listener};
pub use openssl::Pki;
pub(crate) use port::bind_port;
pub use port::reserve_port;
pub use proxy::Proxy;
#[cfg(feature = "tls")]
pub use tls::{Certificates, ClientCertificate};
