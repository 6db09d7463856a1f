//! What the requests to all services have in common.

use reqwest::Response;
use reqwest::header::ETAG;
use url::Url;
use weir_auth::http::{self, Client, Request};
use weir_auth::{Limit, Token};
pub(super) use weir_cloud::aws::encode;
use weir_cloud::aws::query;

use super::parse::{self, Invalid};
use crate::error::fault;
use crate::memory::{Account, Loaded};
use crate::net::Deadline;
use crate::{Error, Result};

/// A thousand of the longest keys, with every byte escaped, take half of it.
pub(super) const PAGE: Limit = Limit("listing page", 8 << 20);
pub(super) const SHORT_ANSWER: Limit = Limit("API response", 64 << 10);
pub(super) const PAGE_OBJECTS: &str = "1000";

/// A download that has begun.
pub(super) struct Opened {
    pub(super) response: Response,
    /// As Flux has it in a revision.
    pub(super) etag: String,
    /// Whether the service's own clients undo a `Content-Encoding: gzip`.
    pub(super) unzips: bool,
}

pub(super) fn encode_path(text: &str) -> String {
    Vec::from_iter(text.split('/').map(encode)).join("/")
}

/// `base`, with an escaped `path` below its own and with this query.
pub(super) fn url<'a>(
    base: &Url,
    path: &str,
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Url {
    let (mut url, query) = (http::below(base, path), query(pairs));
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    url
}

/// An `http` or `https` URL, from the field `name`.
pub(super) fn endpoint(name: &str, text: &str) -> Result<Url> {
    let is_usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
    };
    // The text may hold a token, so no message quotes it.
    let url = Url::parse(text).ok().filter(is_usable);
    url.ok_or_else(|| {
        fault!(
            InvalidUrl,
            "'{name}' must be an http(s):// URL with no user"
        )
    })
}

/// A GET request with these headers, which no redirect takes to another server.
pub(super) fn get(
    client: &Client,
    url: Url,
    headers: &[(&'static str, String)],
    deadline: Deadline,
) -> Result<Request> {
    let mut request = client.get(url).staying_outside().retrying(deadline);
    for (name, value) in headers {
        request = request.secret_header(name, value)?;
    }
    Ok(request)
}

/// The answer. A token that it refuses is not used again, and the request gets one more try.
pub(super) async fn answer_with<
    F: Future<Output = std::result::Result<Token, weir_auth::Error>>,
>(
    request: impl Fn() -> Result<Request>,
    token: impl Fn() -> F,
) -> Result<Response> {
    let mut may_renew = true;
    loop {
        let token = token().await?;
        let bearer = http::bearer(token.secret())?;
        let response = request()?.authorization(Some(&bearer)).answer().await?;
        if response.status() != 401 {
            return Ok(response);
        }
        token.discard();
        if !std::mem::take(&mut may_renew) {
            return Ok(response);
        }
    }
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    let value = response.headers().get(name);
    value.and_then(|it| it.to_str().ok()).unwrap_or_default()
}

pub(super) fn etag(response: &Response) -> Result<&str> {
    match header(response, ETAG.as_str()) {
        "" => Err(fault!(InvalidData, "the server gave no ETag")),
        etag => Ok(etag),
    }
}

/// A whole body, with room for `expansion` times its size.
pub(super) async fn load(
    response: Response,
    limit: Limit,
    expansion: u64,
    account: &Account,
) -> Result<Loaded> {
    let (mut bytes, mut room) = (Vec::new(), account.loan());
    let collect = |chunk: &[u8]| {
        room.grow(expansion * chunk.len() as u64)?;
        bytes.extend_from_slice(chunk);
        Ok::<_, Error>(())
    };
    http::read_body(response, limit, collect).await?;
    Ok(Loaded { bytes, _room: room })
}

pub(super) fn invalid(cause: Invalid) -> Error {
    fault!(InvalidData, "the server's answer is not valid: {cause}")
}

/// An answer other than success.
pub(super) struct Failure {
    pub(super) status: u16,
    /// Such as `NoSuchKey`, or empty.
    pub(super) code: String,
    /// Where S3 says that the bucket is, or empty.
    pub(super) region: String,
    error: Error,
}

/// Tells success from failure.
pub(super) async fn judge(response: Response) -> std::result::Result<Response, Box<Failure>> {
    let Err(error) = http::success(&response, true) else {
        return Ok(response);
    };
    let status = response.status().as_u16();
    let headers = ["x-ms-error-code", "x-amz-bucket-region"];
    let [code, region] = headers.map(|name| header(&response, name).to_owned());
    let body = http::read_to_vec(response, SHORT_ANSWER).await;
    // The rest of the body may repeat the request, with its signature or token.
    let fields = parse::texts(&body.unwrap_or_default(), "Error", ["/Code", "/Region"]);
    let [body_code, body_region] = fields.unwrap_or_default();
    let either = |texts: [String; 2]| texts.into_iter().find(|it| is_word(it)).unwrap_or_default();
    Err(Box::new(Failure {
        status,
        code: either([code, body_code]),
        region: either([region, body_region]),
        error: error.into(),
    }))
}

/// Whether it can be a code or a region, and so is fit for a message and a header.
pub(super) fn is_word(text: &str) -> bool {
    let is_allowed = |c: u8| c.is_ascii_alphanumeric() || b"-_.:".contains(&c);
    (1..64).contains(&text.len()) && text.bytes().all(is_allowed)
}

impl From<Box<Failure>> for Error {
    fn from(failure: Box<Failure>) -> Self {
        match (
            failure.code.as_str(),
            failure.region.as_str(),
            failure.status,
        ) {
            ("NoSuchBucket" | "ContainerNotFound", ..) => no_such_bucket(),
            ("", ..) => failure.error,
            (code, region, 301 | 400) if !region.is_empty() => {
                (failure.error).context(format_args!("{code} (its region is '{region}')"))
            }
            (code, ..) => failure.error.context(code),
        }
    }
}

pub(super) fn no_such_bucket() -> Error {
    fault!(NotFound, "the bucket does not exist")
}
