//! The requests that go elsewhere than to the registry.

use std::sync::Arc;
use std::time::Duration;

use crate::Unavailable;

/// Sends a request with no credentials, through the source's proxy and within its deadline, and
/// follows redirects. It gives the body of a success, `None` for status 404, and else an error.
///
/// It is called for public Sigstore's trusted root, for the log entry of an old keyless signature
/// that carries none, and for the revocation of a certificate whose issuer the policy trusts.
pub type Web = Arc<dyn Fn(&WebRequest<'_>) -> Result<Option<Vec<u8>>, Unavailable> + Send + Sync>;

/// A GET, or a POST if there is a body.
#[derive(Debug, Clone, Copy)]
pub struct WebRequest<'a> {
    /// An `http` or `https` URL.
    pub url: &'a str,
    /// The content type and the body.
    pub post: Option<(&'a str, &'a [u8])>,
    /// A longer answer is an error.
    pub limit: u64,
    /// After this long, give up, even if the source's deadline is later.
    pub timeout: Duration,
}

impl WebRequest<'_> {
    /// The answer, where a 404 is a failure like any other.
    pub(crate) fn send(&self, web: &Web) -> Result<Vec<u8>, Unavailable> {
        web(self)?.ok_or_else(|| Unavailable(format!("{:?} was not found", self.url)))
    }
}
