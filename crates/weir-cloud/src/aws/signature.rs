//! Access keys, and the signatures (version 4) that they make.

use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use ring::digest::{SHA256, digest};
use ring::hmac;
use url::{Position, Url};
use weir_auth::Lease;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// An access key. It has no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys {
    /// The public half.
    pub id: String,
    /// What signs.
    pub secret: String,
    /// Set for keys that expire.
    pub session_token: Option<String>,
}

/// A request that is to be signed.
pub struct Unsigned<'a> {
    /// Its method.
    pub method: Method,
    /// With its path and its query in their canonical form, as [`encode`] and [`query`] give it.
    pub url: &'a Url,
    /// By their lower-case names, and without `host`.
    pub headers: &'a [(&'static str, &'a str)],
    /// Its body.
    pub body: &'a [u8],
    /// Such as `s3`.
    pub service: &'a str,
    /// The service's region.
    pub region: &'a str,
}

/// Escapes all that a signature does.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Sorted and escaped in the one way that signatures accept.
pub fn query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter();
    let mut pairs = Vec::from_iter(pairs.map(|(name, value)| [encode(name), encode(value)]));
    pairs.sort();
    Vec::from_iter(pairs.iter().map(|pair| pair.join("="))).join("&")
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

fn stamp(now: Timestamp) -> String {
    now.strftime("%Y%m%dT%H%M%SZ").to_string()
}

impl<'a> Unsigned<'a> {
    /// A `GET` with no headers.
    pub fn get(url: &'a Url, service: &'a str, region: &'a str) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: &[],
            body: &[],
            service,
            region,
        }
    }

    fn scope(&self, time: &str) -> String {
        format!(
            "{}/{}/{}/aws4_request",
            &time[..8],
            self.region,
            self.service
        )
    }

    /// Its own headers with `host` and these, in order.
    fn headers_with(&self, more: Vec<(&'static str, String)>) -> Vec<(&'static str, String)> {
        let host = ("host", &self.url[Position::BeforeHost..Position::AfterPort]);
        let own = self.headers.iter().chain([&host]);
        let mut headers =
            Vec::from_iter(own.map(|&(name, value)| (name, value.into())).chain(more));
        headers.sort();
        headers
    }

    fn canonical(&self, query: &str, headers: &[(&str, String)], body: &str) -> String {
        let lines = headers
            .iter()
            .map(|(name, value)| format!("{name}:{value}\n"));
        let (method, path, lines) = (&self.method, self.url.path(), String::from_iter(lines));
        format!(
            "{method}\n{path}\n{query}\n{lines}\n{}\n{body}",
            names(headers)
        )
    }
}

fn names(headers: &[(&str, String)]) -> String {
    Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";")
}

impl Keys {
    /// For keys whose end is not known.
    pub fn lasting(self) -> Lease<Self> {
        Lease::new(self, Duration::MAX)
    }

    /// All the headers to send, but for `host`, which the client sets itself.
    pub fn sign(&self, request: &Unsigned<'_>, now: Timestamp) -> Vec<(&'static str, String)> {
        let (time, body) = (stamp(now), hash(request.body));
        let mut more = vec![("x-amz-date", time.clone())];
        more.extend((request.service == "s3").then(|| ("x-amz-content-sha256", body.clone())));
        more.extend((self.session_token.clone()).map(|it| ("x-amz-security-token", it)));
        let mut headers = request.headers_with(more);
        let canonical = request.canonical(request.url.query().unwrap_or_default(), &headers, &body);
        let authorization = format!(
            "{ALGORITHM} Credential={}/{}, SignedHeaders={}, Signature={}",
            self.id,
            request.scope(&time),
            names(&headers),
            self.signature(request, &time, &canonical)
        );
        headers.retain(|(name, _)| *name != "host");
        headers.push(("authorization", authorization));
        headers
    }

    /// The URL with its signature in the query. Whoever sends it must add the request's headers.
    pub(super) fn presign(&self, request: &Unsigned<'_>, seconds: &str, now: Timestamp) -> Url {
        let (time, headers) = (stamp(now), request.headers_with(Vec::new()));
        let (credential, names) = (
            format!("{}/{}", self.id, request.scope(&time)),
            names(&headers),
        );
        let own = Vec::from_iter(request.url.query_pairs());
        let pairs = [
            ("X-Amz-Algorithm", ALGORITHM),
            ("X-Amz-Credential", &credential),
            ("X-Amz-Date", &time),
            ("X-Amz-Expires", seconds),
            ("X-Amz-SignedHeaders", &names),
        ];
        let token = self
            .session_token
            .as_deref()
            .map(|it| ("X-Amz-Security-Token", it));
        let own = own.iter().map(|(name, value)| (&**name, &**value));
        let query = query(own.chain(pairs).chain(token));
        let canonical = request.canonical(&query, &headers, &hash(request.body));
        let signature = self.signature(request, &time, &canonical);
        let mut url = request.url.clone();
        url.set_query(Some(&format!("{query}&X-Amz-Signature={signature}")));
        url
    }

    /// CodeCommit's kind of signature, whose time has no zone, and which has no hash of a body.
    pub(super) fn git_password(&self, request: &Unsigned<'_>, now: Timestamp) -> String {
        let (time, headers) = (stamp(now), request.headers_with(Vec::new()));
        let canonical = request
            .canonical("", &headers, "")
            .replacen("GET", "GIT", 1);
        let signature = self.signature(request, time.trim_end_matches('Z'), &canonical);
        format!("{time}{signature}")
    }

    fn signature(&self, request: &Unsigned<'_>, time: &str, canonical: &str) -> String {
        let scope = request.scope(time);
        let message = format!(
            "{ALGORITHM}\n{time}\n{scope}\n{}",
            hash(canonical.as_bytes())
        );
        // Each part of the scope derives the next key, and the last key signs the message.
        let first = format!("AWS4{}", self.secret).into_bytes();
        hex::encode(
            scope
                .split('/')
                .chain([&*message])
                .fold(first, |key, part| {
                    let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
                    hmac::sign(&key, part.as_bytes()).as_ref().to_vec()
                }),
        )
    }
}
