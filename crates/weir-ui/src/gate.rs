//! Whose requests are answered, and what the browser may do with the answers.
//!
//! There is no cookie, since a browser would send that to every other port on loopback too, such as
//! one that is forwarded to a pod. The page keeps the token in its origin's storage, and adds it to each request.

use std::net::SocketAddr;
use std::sync::{LazyLock, Mutex};

use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use ring::error::Unspecified;
use ring::rand::SystemRandom;

use crate::lock;

/// The parameter that has the token.
pub(crate) const TOKEN: &str = "token";
/// The one script that is in a page, since the page that has it has no token to fetch it with.
pub(crate) const ENTRY_SCRIPT: &str = include_str!("../assets/enter.js");
/// Likewise.
pub(crate) const ENTRY_STYLE: &str = include_str!("../assets/enter.css");

pub(crate) struct Gate {
    hosts: [String; 2],
    token: String,
    /// Stands for the token once. It is for a browser's command line, which other users can read.
    ticket: Mutex<Option<String>>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    /// It is from another site, or for another name that leads here.
    Foreign,
    NoToken,
}

impl Gate {
    pub(crate) fn new(address: SocketAddr) -> Result<Self, Unspecified> {
        let random = || {
            ring::rand::generate::<[u8; 24]>(&SystemRandom::new())
                .map(|it| hex::encode(it.expose()))
        };
        let hosts = [address.to_string(), format!("localhost:{}", address.port())];
        Ok(Self {
            // A browser leaves the default port out.
            hosts: hosts.map(|it| it.strip_suffix(":80").unwrap_or(&it).to_owned()),
            token: random()?,
            ticket: Mutex::new(Some(random()?)),
        })
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    pub(crate) fn ticket(&self) -> Option<String> {
        lock(&self.ticket).clone()
    }

    pub(crate) fn admit(&self, headers: &HeaderMap, token: Option<&str>) -> Result<(), Refusal> {
        let mut hosts = self.hosts.iter();
        let host = hosts.find(|it| headers.get(header::HOST).is_some_and(|host| host == *it));
        let origin = format!("http://{}", host.ok_or(Refusal::Foreign)?);
        if headers
            .get_all(header::ORIGIN)
            .iter()
            .any(|it| *it != origin)
        {
            return Err(Refusal::Foreign);
        }
        // How long it takes to compare two digests tells nothing of the token.
        let offered = digest(&SHA256, token.ok_or(Refusal::NoToken)?.as_bytes());
        let is_offered = |own: &str| digest(&SHA256, own.as_bytes()).as_ref() == offered.as_ref();
        match is_offered(&self.token) || lock(&self.ticket).take_if(|it| is_offered(it)).is_some() {
            true => Ok(()),
            false => Err(Refusal::NoToken),
        }
    }
}

/// Adds the headers that every answer has.
pub(crate) fn protect(headers: &mut HeaderMap) {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let [script, style] = [ENTRY_SCRIPT, ENTRY_STYLE]
            .map(|it| BASE64_STANDARD.encode(digest(&SHA256, it.as_bytes())));
        format!(
            "default-src 'none'; script-src 'self' 'sha256-{script}'; style-src 'self' 'sha256-{style}'; \
             img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        )
    });
    for (name, value) in [
        ("content-security-policy", POLICY.as_str()),
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        // `no-referrer` would make the Origin of the page's own requests `null`.
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        headers.insert(
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
    }
}
