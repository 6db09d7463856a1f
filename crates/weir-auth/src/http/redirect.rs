//! One attempt at a request, through its redirects.

use std::net::IpAddr;

use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Method, Request, Response};
use url::{Host, Url};

use crate::Error;
use crate::error::fault;

const MOST_REDIRECTS: usize = 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Rules {
    pub(super) stays_outside: bool,
    pub(super) allows_handover: bool,
}

/// Why an attempt has no answer.
pub(super) enum Unanswered {
    /// A connection was made and then lost, so another attempt may do better.
    BrokeOff(Error),
    Failed(Error),
}

impl From<Unanswered> for Error {
    fn from((Unanswered::BrokeOff(error) | Unanswered::Failed(error)): Unanswered) -> Self {
        error
    }
}

pub(super) async fn follow(
    client: &Client,
    first: &Request,
    rules: Rules,
) -> Result<Response, Unanswered> {
    let refuse = |cause: &str| Unanswered::Failed(fault!(Unreachable, "{cause}"));
    let copy = |request: &Request| {
        request
            .try_clone()
            .ok_or_else(|| refuse("the body is spent"))
    };
    let mut request = copy(first)?;
    for _ in 0..=MOST_REDIRECTS {
        let response = client.execute(copy(&request)?).await;
        let response = response.map_err(|error| match error.is_connect() {
            true => Unanswered::Failed(error.into()),
            false => Unanswered::BrokeOff(error.into()),
        })?;
        let Some(target) = target(&response) else {
            return Ok(response);
        };
        if matches!(response.status().as_u16(), 301..=303) && request.method() != Method::HEAD {
            *request.method_mut() = Method::GET;
            *request.body_mut() = None;
            request.headers_mut().remove(CONTENT_TYPE);
            request.headers_mut().remove(CONTENT_LENGTH);
        }
        let is_handover = rules.allows_handover
            && response.status() == 307
            && (first.url().scheme() == "http" || target.scheme() == "https");
        if !is_handover && rules.stays_outside && leads_inward(first.url(), &target) {
            return Err(refuse(
                "the server redirects to a private address, which is not allowed",
            ));
        }
        if !is_handover && !keeps_credentials(first.url(), &target) {
            if request.body().is_some() {
                return Err(refuse(
                    "the server redirects a request's body to another server",
                ));
            }
            let secrets = first
                .headers()
                .iter()
                .filter(|(_, value)| value.is_sensitive());
            for name in secrets.map(|(name, _)| name).chain([&AUTHORIZATION]) {
                request.headers_mut().remove(name);
            }
        }
        *request.url_mut() = target;
    }
    Err(refuse("too many redirects"))
}

fn target(response: &Response) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    let location = str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?;
    let url = response.url().join(location).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// Whether what is meant for `from` may go to `to`: the same scheme, host and port, or the same
/// host moved from HTTP to HTTPS on the usual ports.
pub fn keeps_credentials(from: &Url, to: &Url) -> bool {
    let ends = [from, to].map(|url| (url.scheme(), url.port()));
    let is_upgrade = ends == [("http", None), ("https", None)];
    from.origin() == to.origin() || (is_upgrade && from.host() == to.host())
}

/// Whether the server at `from`, by naming `to`, points at the client's own machine or network:
/// another host, written as a private, loopback or link-local IP address.
pub fn leads_inward(from: &Url, to: &Url) -> bool {
    let address = match to.host() {
        _ if from.host() == to.host() => return false,
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        _ => return false,
    };
    let is_local = match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    };
    is_local || address.is_loopback() || address.is_unspecified()
}
