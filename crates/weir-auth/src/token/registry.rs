//! Trading a login for a registry's bearer token.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use url::{Url, form_urlencoded};

use super::Token;
use crate::error::fault;
use crate::http::{self, Client, Request};
use crate::{Deadline, ErrorKind, Limit, Result};

/// No retry begins later than this.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a user signs in with. It has no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Login {
    /// Basic credentials.
    Password {
        /// The user.
        username: Vec<u8>,
        /// Its password, or a token that stands for one.
        password: Vec<u8>,
    },
    /// Docker's `identitytoken`, which only a registry's token service takes.
    RefreshToken(String),
    /// Docker's `registrytoken`, which is sent as it is.
    Bearer(String),
}

impl Login {
    /// The value for `Authorization`, if it can be sent as one.
    pub fn header(&self) -> Result<Option<HeaderValue>> {
        match self {
            Self::Password { username, password } => http::basic(username, password).map(Some),
            Self::RefreshToken(_) => Ok(None),
            Self::Bearer(token) => http::bearer(token).map(Some),
        }
    }
}

/// The answer to a registry's bearer challenge.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RegistryGrant {
    /// The token service.
    pub realm: Url,
    /// The registry's name there.
    pub service: Option<String>,
    /// Such as `repository:<path>:pull`.
    pub scopes: Vec<String>,
    /// Without one, the token is anonymous.
    pub login: Option<Login>,
}

#[derive(serde::Deserialize)]
struct Answer {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<Seconds>,
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Seconds {
    Number(u64),
    Other(serde::de::IgnoredAny),
}

impl RegistryGrant {
    pub(super) async fn token(&self, client: &Client) -> Result<Token> {
        let request = match &self.login {
            Some(Login::RefreshToken(token)) => self.refresh(client, token),
            _ => self.sign_in(client)?,
        };
        let request = request
            .staying_outside()
            .retrying(Deadline::after(PATIENCE));
        let body =
            async { http::read_to_vec(request.send().await?, Limit("token", 64 << 10)).await };
        let token = body.await.and_then(|body| read(&body));
        token.map_err(|mut error| {
            // What is missing is the service, and not what the caller asked the registry for.
            if error.kind == ErrorKind::NotFound {
                error.kind = ErrorKind::Unreachable;
            }
            let host = self.realm.host_str().unwrap_or_default();
            error.context(format_args!("no token from '{host}'"))
        })
    }

    fn sign_in(&self, client: &Client) -> Result<Request> {
        let mut url = self.realm.clone();
        let scopes = self.scopes.iter().map(|scope| ("scope", scope));
        let service = self.service.iter().map(|service| ("service", service));
        url.query_pairs_mut().extend_pairs(scopes.chain(service));
        let header = self.login.as_ref().map(Login::header).transpose()?;
        Ok(client.get(url).authorization(header.flatten().as_ref()))
    }

    fn refresh(&self, client: &Client, token: &str) -> Request {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "refresh_token")
            .append_pair("refresh_token", token)
            .append_pair("client_id", "weir")
            .append_pair("scope", &self.scopes.join(" "))
            .extend_pairs(self.service.iter().map(|service| ("service", service)))
            .finish();
        (client.request(Method::POST, self.realm.clone()))
            .fixed_header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.into())
    }
}

fn read(body: &[u8]) -> Result<Token> {
    let answer: Answer =
        serde_json::from_slice(body).map_err(|_| fault!(InvalidData, "the answer is not JSON"))?;
    let mut secrets = [answer.access_token, answer.token].into_iter().flatten();
    let secret = secrets.find(|secret| !secret.is_empty());
    let secret = secret.ok_or_else(|| fault!(InvalidData, "the answer holds no token"))?;
    let life = match answer.expires_in {
        Some(Seconds::Number(seconds @ 1..)) => Duration::from_secs(seconds),
        // Most such tokens outlive the minute that the protocol gives them, and one that is
        // refused is renewed.
        _ => Duration::from_hours(1),
    };
    Ok(Token::new(secret, life))
}
