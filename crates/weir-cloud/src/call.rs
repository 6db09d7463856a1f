//! One request to a cloud's API, and what its answer means.

use std::time::Duration;

use quick_xml::Reader;
use quick_xml::events::Event;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use url::Url;
use weir_auth::http::{self, Client, Request};
use weir_auth::{Deadline, Lease, Limit, fault};

use crate::text::is_code;
use crate::{Environment, Error, ErrorKind, Result};

const PATIENCE: Duration = Duration::from_secs(10);

/// Amazon gives all of these the status 400 or 403.
const STALE: [&str; 4] = [
    "ExpiredToken",
    "InvalidClientTokenId",
    "InvalidToken",
    "UnrecognizedClient",
];
const BUSY: [&str; 7] = [
    "DependencyTimeout",
    "IDPCommunicationError",
    // STS also says this while it cannot fetch the keys of the token's issuer.
    "InvalidIdentityToken",
    "KMSInternal",
    "KeyUnavailable",
    "LimitExceeded",
    "Throttling",
];

/// An answer of any status.
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) body: Vec<u8>,
    /// The service's own name for a failure, or nothing.
    code: String,
    outcome: Result<()>,
}

impl Answer {
    async fn to(request: Request) -> Result<Self> {
        let response = request.staying_outside().answer().await?;
        let (status, outcome) = (response.status().as_u16(), http::success(&response, true));
        let header = response.headers().get("x-amzn-errortype");
        let header = header.and_then(|it| Some(it.to_str().ok()?.to_owned()));
        let body = http::read_to_vec(response, Limit("API response", 1 << 20)).await?;
        let code = outcome.is_err().then(|| code(header, &body)).flatten();
        Ok(Self {
            status,
            body,
            code: code.unwrap_or_default(),
            outcome,
        })
    }

    fn has_code(&self, codes: &[&str]) -> bool {
        codes.contains(&self.code.trim_end_matches("Exception"))
    }

    /// Whether the server does not know the credential, so that a new one may do.
    fn is_stale(&self) -> bool {
        self.status == 401 || self.has_code(&STALE)
    }

    /// The body of a success. An error has the service's code, and none of its prose.
    pub(crate) fn success(self) -> Result<Vec<u8>> {
        let Err(mut error) = self.outcome.clone() else {
            return Ok(self.body);
        };
        error.kind = match self.status {
            _ if self.has_code(&BUSY) => ErrorKind::Unreachable,
            _ if self.has_code(&["AccessDenied"]) || self.is_stale() => ErrorKind::Refused,
            405 | 409 | 413..=422 => ErrorKind::InvalidData,
            _ => error.kind,
        };
        Err(match self.code.as_str() {
            "" => error,
            code => error.context(code),
        })
    }

    pub(crate) fn json(self) -> Result<Value> {
        serde_json::from_slice(&self.success()?)
            .map_err(|_| fault!(InvalidData, "the answer is not JSON"))
    }
}

fn code(header: Option<String>, body: &[u8]) -> Option<String> {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = ["/__type", "/error/status", "/error/code", "/errors/0/code"];
    let in_json = (places.iter()).find_map(|place| Some(json.pointer(place)?.as_str()?.to_owned()));
    let code = header.or(in_json).or_else(|| element(body, "Code"))?;
    // Amazon's may have a namespace before it, and an address after it.
    let code = code.split(':').next()?.rsplit('#').next()?;
    is_code(code).then(|| code.to_owned())
}

/// The text of the first XML element of this name.
pub(crate) fn element(body: &[u8], name: &str) -> Option<String> {
    let mut reader = Reader::from_str(str::from_utf8(body).ok()?);
    let mut text = None;
    loop {
        match (reader.read_event().ok()?, &mut text) {
            (Event::Start(start), None) if start.local_name().as_ref() == name => {
                text = Some(String::new());
            }
            (Event::Text(part), Some(text)) => *text += &part.xml10_content(),
            (Event::GeneralRef(part), Some(text)) => text.push(part.resolve_char_ref().ok()??),
            (Event::End(_), Some(text)) => return Some(text.trim().to_owned()),
            (Event::Eof, _) => return None,
            _ => {}
        }
    }
}

/// Bounds an exchange.
pub(crate) async fn in_time<T>(exchange: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(PATIENCE, exchange).await;
    outcome.map_err(|_| fault!(TimedOut, "timed out after {PATIENCE:?}"))?
}

/// Sends a request, and again if the server is busy.
pub(crate) async fn ask(request: Request) -> Result<Answer> {
    in_time(Answer::to(request.retrying(Deadline::after(PATIENCE)))).await
}

/// Asks with a credential, and once more with a new one if the server does not know that.
pub(crate) async fn ask_with<T, F: Future<Output = Result<Lease<T>>>>(
    credential: impl Fn() -> F,
    request: impl Fn(&T) -> Result<Request>,
) -> Result<Answer> {
    let lease = credential().await?;
    let answer = ask(request(lease.value())?).await?;
    if !answer.is_stale() {
        return Ok(answer);
    }
    lease.discard();
    ask(request(credential().await?.value())?).await
}

/// Asks the machine's own metadata service. If there is none, `remedy` says how else to sign in.
pub(crate) async fn ask_machine(
    environment: &Environment,
    request: Request,
    remedy: &str,
) -> Result<Answer> {
    // A person's machine has none as a rule. A node's may be starting, or be down for a while.
    let kind = match environment.is_user {
        true => ErrorKind::InvalidCredentials,
        false => ErrorKind::Unreachable,
    };
    let absent = |_| Error::new(kind, format_args!("no metadata service answers; {remedy}"));
    let request = request.retrying(Deadline::after(PATIENCE));
    in_time(async { Answer::to(request).await.map_err(absent) }).await
}

pub(crate) fn post(client: &Client, url: Url, body: &Value) -> Request {
    (client.request(Method::POST, url))
        .fixed_header(CONTENT_TYPE, "application/json")
        .body(body.to_string().into())
}

pub(crate) fn bearing(request: Request, token: &str) -> Result<Request> {
    Ok(request.authorization(Some(&http::bearer(token)?)))
}

/// Adds to a refusal what the caller must be granted.
pub(crate) fn needs(permission: impl std::fmt::Display) -> impl FnOnce(Error) -> Error {
    move |error| match error.kind {
        ErrorKind::Refused => error.advising(format_args!("it needs {permission}")),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_has_its_code_and_no_prose() {
        let xml = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>";
        for (header, body, expected) in [
            (
                Some("NotFoundException:http://a/#b"),
                "",
                Some("NotFoundException"),
            ),
            (
                None,
                r#"{"__type": "com.amazon#ThrottlingException"}"#,
                Some("ThrottlingException"),
            ),
            (
                None,
                r#"{"error": {"code": 403, "status": "PERMISSION_DENIED"}}"#,
                Some("PERMISSION_DENIED"),
            ),
            (
                None,
                r#"{"error": {"code": "Forbidden"}}"#,
                Some("Forbidden"),
            ),
            (None, xml, Some("AccessDenied")),
            (None, r#"{"error": {"code": "Bearer ya29.token"}}"#, None),
        ] {
            let code = code(header.map(Into::into), body.as_bytes());
            assert_eq!(code.as_deref(), expected);
        }
    }
}
