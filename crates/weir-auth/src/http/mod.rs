//! Requests that keep credentials with their origin, and answers that are read within a limit.

mod redirect;
mod response;
mod retry;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{ClientBuilder, Method, RequestBuilder, Response};
use url::Url;

pub use redirect::{keeps_credentials, leads_inward};
pub use response::{read_body, read_to_vec, success};

use crate::error::fault;
use crate::{Deadline, Result};

const USER_AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"));

/// A pool of connections, from [`Transport::client`](crate::Transport::client). Clones share it.
#[derive(Clone)]
pub struct Client(reqwest::Client);

/// A request that is not yet sent.
#[must_use]
pub struct Request {
    builder: RequestBuilder,
    is_authorized: bool,
    redirects: redirect::Rules,
    retries_until: Option<Deadline>,
}

impl Client {
    pub(crate) fn new(builder: ClientBuilder) -> Result<Self> {
        let builder = builder.redirect(reqwest::redirect::Policy::none());
        Ok(Self(builder.user_agent(USER_AGENT).build()?))
    }

    /// One that takes no proxy, for a service of the machine itself. It does not wait long for a
    /// connection, since a machine that lacks the service may never answer.
    pub fn direct() -> Result<Self> {
        let tls = weir_net::tls_config(weir_net::Trust::System, None);
        let builder = weir_net::http_client(tls, None).no_proxy();
        Self::new(builder.connect_timeout(std::time::Duration::from_secs(3)))
    }

    /// A user and a password in `url` become basic credentials.
    pub fn request(&self, method: Method, url: Url) -> Request {
        Request {
            builder: self.0.request(method, url),
            is_authorized: false,
            redirects: redirect::Rules::default(),
            retries_until: None,
        }
    }

    /// A `GET` request.
    pub fn get(&self, url: Url) -> Request {
        self.request(Method::GET, url)
    }
}

impl Request {
    /// Adds a header. One whose value is marked as sensitive is a credential.
    pub fn header(mut self, name: reqwest::header::HeaderName, value: HeaderValue) -> Self {
        self.builder = self.builder.header(name, value);
        self
    }

    /// Adds a header whose value is fixed, printable ASCII.
    pub fn fixed_header(self, name: reqwest::header::HeaderName, value: &'static str) -> Self {
        self.header(name, HeaderValue::from_static(value))
    }

    /// Sets `Authorization`, if there is a value for it.
    pub fn authorization(mut self, value: Option<&HeaderValue>) -> Self {
        self.is_authorized = value.is_some();
        match value {
            Some(value) => self.header(AUTHORIZATION, value.clone()),
            None => self,
        }
    }

    /// Sets the body. It may hold a credential, so no redirect takes it to another origin.
    pub fn body(mut self, body: Vec<u8>) -> Self {
        self.builder = self.builder.body(body);
        self
    }

    /// Sets a form as the [`body`](Self::body).
    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        self.fixed_header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.extend_pairs(fields).finish().into())
    }

    /// Adds a header that is a credential, so that no redirect takes it to another origin.
    pub fn secret_header(self, name: &str, value: &str) -> Result<Self> {
        let invalid = || fault!(InvalidCredentials, "a credential holds a control character");
        let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        Ok(self.header(name.parse().map_err(|_| invalid())?, value))
    }

    /// Refuses a redirect that [`leads_inward`].
    pub fn staying_outside(mut self) -> Self {
        self.redirects.stays_outside = true;
        self
    }

    /// Lets the server hand the whole request to another by a 307, as a standby does to its leader.
    /// It has the credentials by then. They are never taken from HTTPS to HTTP.
    pub fn allowing_handover(mut self) -> Self {
        self.redirects.allows_handover = true;
        self
    }

    /// Gives a busy or failing server, or a broken connection, three tries. They are 1 s and then
    /// 3 s apart, or as far as `Retry-After` says. No wait is begun that would pass the deadline.
    pub fn retrying(mut self, deadline: Deadline) -> Self {
        self.retries_until = Some(deadline);
        self
    }

    /// The answer, whatever its status. Redirects are followed, and only one that
    /// [`keeps_credentials`] takes them along.
    pub async fn answer(self) -> Result<Response> {
        let (client, request) = self.builder.build_split();
        let request = request?;
        let attempt = || redirect::follow(&client, &request, self.redirects);
        match self.retries_until {
            Some(deadline) => retry::persist(attempt, deadline).await,
            None => attempt().await.map_err(Into::into),
        }
    }

    /// The [`answer`](Self::answer), with any status but success as an error.
    pub async fn send(self) -> Result<Response> {
        let is_authorized = self.is_authorized;
        let response = self.answer().await?;
        success(&response, is_authorized).map(|()| response)
    }
}

/// A value for `Authorization`.
pub fn basic(username: &[u8], password: &[u8]) -> Result<HeaderValue> {
    let encoded = BASE64_STANDARD.encode([username, b":", password].concat());
    credential("Basic", &encoded)
}

/// A value for `Authorization`.
pub fn bearer(token: &str) -> Result<HeaderValue> {
    credential("Bearer", token)
}

fn credential(scheme: &str, token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {token}")).map_err(|_| {
        fault!(
            InvalidCredentials,
            "the token holds a line break or a control character"
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// `base` with `path` added to its own. The query stays.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}
