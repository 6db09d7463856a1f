//! HTTP clients, and plain downloads.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, RequestBuilder, Response};
use rustls::ClientConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use weir_net::{Authorities, Identity, Proxy, Trust};

use super::{Address, Deadline, entry};
use crate::error::fault;
use crate::{Error, Result, SecretData};

/// Some hosts speak Git's protocol only to an agent whose name starts with `git/`.
const USER_AGENT: &str = concat!("git/2.0 (weir ", env!("CARGO_PKG_VERSION"), ")");

/// Serves all who need no TLS or proxy setting. Credentials go with a request, never with it.
static SHARED: LazyLock<Result<Client>> = LazyLock::new(|| build(&Tls::default(), None));

/// A Secret's TLS entries.
#[derive(Default, PartialEq)]
pub(super) struct Tls<'a> {
    pub(super) authority: Option<&'a [u8]>,
    pub(super) certificate: Option<&'a [u8]>,
    pub(super) key: Option<&'a [u8]>,
}

impl<'a> Tls<'a> {
    pub(super) fn from_secret(secret: &'a SecretData) -> Self {
        Self {
            authority: entry(secret, "ca.crt").or_else(|| entry(secret, "caFile")),
            certificate: entry(secret, "tls.crt"),
            key: entry(secret, "tls.key"),
        }
    }

    fn config(&self) -> Result<ClientConfig> {
        Ok(weir_net::tls_config(self.trust()?, self.identity()?))
    }

    fn trust(&self) -> Result<Trust> {
        let Some(pem) = self.authority.map(crate::text) else {
            return Ok(Trust::System);
        };
        let authorities = Authorities::new(weir_net::certificates(pem.as_bytes()));
        match authorities.is_empty() {
            true => Err(fault!(
                InvalidCredentials,
                "'ca.crt' holds no PEM certificate"
            )),
            false => Ok(Trust::Also(authorities)),
        }
    }

    fn identity(&self) -> Result<Option<Identity>> {
        match (self.certificate.map(crate::text), self.key.map(crate::text)) {
            (None, None) => Ok(None),
            (Some(chain), Some(key)) => Identity::from_pem(chain.as_bytes(), key.as_bytes())
                .map(Some)
                .map_err(|error| {
                    fault!(
                        InvalidCredentials,
                        "'tls.crt' and 'tls.key' cannot be used: {error}"
                    )
                }),
            _ => Err(fault!(
                InvalidCredentials,
                "'tls.crt' and 'tls.key' are needed together"
            )),
        }
    }
}

pub(super) fn private_key(pem: &[u8], name: &str) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(crate::text(pem).as_bytes())
        .map_err(|_| fault!(InvalidCredentials, "'{name}' holds no PEM private key"))
}

/// Without a `proxy`, the client follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
pub(super) fn client(tls: &Tls, proxy: Option<&Proxy>) -> Result<Client> {
    if *tls == Tls::default() && proxy.is_none() {
        return SHARED.clone();
    }
    build(tls, proxy)
}

fn build(tls: &Tls, proxy: Option<&Proxy>) -> Result<Client> {
    let builder = weir_net::http_client(tls.config()?, proxy.cloned());
    Ok(builder.user_agent(USER_AGENT).referer(false).build()?)
}

pub(super) fn basic(username: &[u8], password: &[u8]) -> Result<HeaderValue> {
    let encoded = BASE64_STANDARD.encode([username, b":", password].concat());
    authorization("Basic", &encoded)
}

pub(super) fn authorization(scheme: &str, token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {token}")).map_err(|_| {
        fault!(
            InvalidCredentials,
            "the token holds a line break or a control character"
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// Sends a request, and turns any status but success into an error.
pub(super) async fn send(
    mut request: RequestBuilder,
    authorization: Option<&HeaderValue>,
) -> Result<Response> {
    if let Some(value) = authorization {
        request = request.header(AUTHORIZATION, value);
    }
    let response = request.send().await?;
    let status = response.status();
    Err(match status.as_u16() {
        200..300 => return Ok(response),
        401 if authorization.is_none() => fault!(Refused, "authentication required ({status})"),
        401 | 403 => fault!(Refused, "authorization failed ({status})"),
        407 => fault!(Refused, "the proxy refused its credentials ({status})"),
        404 => fault!(NotFound, "not found ({status})"),
        400 => fault!(InvalidData, "the server answered {status}"),
        _ => fault!(Unreachable, "the server answered {status}"),
    })
}

impl From<reqwest::Error> for Error {
    /// The innermost cause says the most, and does not quote the URL.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn std::error::Error = &error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        fault!(Unreachable, "{cause}")
    }
}

/// Passes on a body's chunks, up to the limit that has the name `limit` and allows `most` bytes.
pub(super) async fn read_body(
    mut response: Response,
    (limit, most): (&str, u64),
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let too_large = || Error::too_large("the response", limit, most);
    if response
        .content_length()
        .is_some_and(|length| length > most)
    {
        return Err(too_large());
    }
    let mut left = most;
    while let Some(chunk) = response.chunk().await? {
        left = left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        sink(&chunk)?;
    }
    Ok(())
}

/// A GET with no credentials but those in its URL.
pub(crate) struct Download {
    address: Address,
    /// What an error calls it.
    name: String,
    deadline: Deadline,
}

impl Download {
    pub(crate) fn new(url: &str, deadline: Deadline) -> Result<Self> {
        let address = Address::parse(url, &["http", "https"])?;
        Ok(Self {
            name: format!("'{address}'"),
            address,
            deadline,
        })
    }

    /// An artifact's path may be all that guards it, so an error names only the server.
    pub(crate) fn of_artifact(url: &str, deadline: Deadline) -> Result<Self> {
        let download = Self::new(url, deadline)?;
        let server = download.address.url.origin().ascii_serialization();
        Ok(Self {
            name: format!("the artifact from '{server}'"),
            ..download
        })
    }

    pub(crate) fn run(
        &self,
        limit: &str,
        most: u64,
        sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let download = async {
            let request = SHARED.clone()?.get(self.address.url.clone());
            read_body(send(request, None).await?, (limit, most), sink).await
        };
        let outcome = self.deadline.run(download);
        outcome.map_err(|error| error.context(format_args!("unable to download {}", self.name)))
    }
}
