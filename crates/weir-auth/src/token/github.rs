//! Trading a GitHub App's private key for an installation token.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, HeaderValue};
use serde_json::json;
use url::Url;

use super::Token;
use super::jwt::{self, Signer};
use crate::error::fault;
use crate::http::{self, Client};
use crate::secret::{entry, word};
use crate::{Limit, Result, SecretData};

const APP_ID: &str = "githubAppID";
const INSTALLATION_ID: &str = "githubAppInstallationID";
const OWNER: &str = "githubAppInstallationOwner";
const PRIVATE_KEY: &str = "githubAppPrivateKey";
const BASE_URL: &str = "githubAppBaseURL";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const TOKEN_LIFE: Duration = Duration::from_hours(1);

/// A GitHub App with its private key, and one installation of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitHubApp {
    base: Url,
    id: u64,
    private_key: Vec<u8>,
    installation: Installation,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Installation {
    Id(u64),
    Owner(String),
}

impl GitHubApp {
    /// Whether a Secret is meant to describe one.
    pub fn is_in(secret: &SecretData) -> bool {
        entry(secret, APP_ID).is_some()
    }

    /// Reads Flux's `githubApp…` entries.
    pub fn from_secret(secret: &SecretData) -> Result<Self> {
        let required = |key| fault!(InvalidCredentials, "'{key}' is required");
        let base = word(secret, BASE_URL).unwrap_or_else(|| "https://api.github.com".into());
        Ok(Self {
            base: Url::parse(&base)
                .map_err(|_| fault!(InvalidCredentials, "'{BASE_URL}' is not a URL"))?,
            id: number(secret, APP_ID)?.ok_or_else(|| required(APP_ID))?,
            private_key: entry(secret, PRIVATE_KEY)
                .ok_or_else(|| required(PRIVATE_KEY))?
                .into(),
            installation: match (number(secret, INSTALLATION_ID)?, word(secret, OWNER)) {
                (Some(id), None) => Installation::Id(id),
                (None, Some(owner)) => Installation::Owner(owner),
                _ => {
                    return Err(fault!(
                        InvalidCredentials,
                        "exactly one of '{INSTALLATION_ID}' and '{OWNER}' is required"
                    ));
                }
            },
        })
    }

    pub(super) async fn token(&self, client: &Client) -> Result<Token> {
        let api = Api {
            client,
            base: &self.base,
            jwt: http::bearer(&self.jwt()?)?,
        };
        match api.token(&self.installation).await {
            Ok(secret) => Ok(Token::new(secret, TOKEN_LIFE)),
            Err(cause) => Err(fault!(InvalidCredentials, "GitHub App: {cause}")),
        }
    }

    fn jwt(&self) -> Result<String> {
        // GitHub advises dating it a minute back, for clocks that differ.
        let (issuer, now) = (self.id.to_string(), jwt::now());
        let claims = json!({"iss": issuer, "iat": now.saturating_sub(60), "exp": now + 120});
        let signer = Signer::from_pem(&self.private_key, PRIVATE_KEY)?;
        signer.sign(&json!({"alg": "RS256", "typ": "JWT"}), &claims)
    }
}

fn number(secret: &SecretData, key: &str) -> Result<Option<u64>> {
    let parsed = word(secret, key).map(|text| text.parse()).transpose();
    parsed.map_err(|_| fault!(InvalidCredentials, "'{key}' is not a number"))
}

struct Api<'a> {
    client: &'a Client,
    base: &'a Url,
    jwt: HeaderValue,
}

/// All that is read of an answer. A whole tree of JSON could take a hundred times its text.
#[derive(serde::Deserialize)]
struct Answer {
    id: Option<u64>,
    token: Option<String>,
}

impl Api<'_> {
    async fn token(&self, installation: &Installation) -> Result<String> {
        let id = match installation {
            Installation::Id(id) => *id,
            Installation::Owner(owner) => self.installation(owner).await?,
        };
        let path = format!("app/installations/{id}/access_tokens");
        let answer = self.call(Method::POST, &path).await?;
        answer
            .token
            .ok_or_else(|| fault!(InvalidData, "the answer holds no token"))
    }

    async fn installation(&self, owner: &str) -> Result<u64> {
        let name = utf8_percent_encode(owner, ESCAPED).to_string();
        let mut found = self
            .call(Method::GET, &format!("orgs/{name}/installation"))
            .await;
        if found.is_err() {
            found = self
                .call(Method::GET, &format!("users/{name}/installation"))
                .await;
        }
        let found =
            found.map_err(|error| error.context(format_args!("installation for '{owner}'")))?;
        found
            .id
            .ok_or_else(|| fault!(InvalidData, "the installation has no id"))
    }

    async fn call(&self, method: Method, path: &str) -> Result<Answer> {
        let request = (self.client.request(method, http::below(self.base, path)))
            .fixed_header(ACCEPT, "application/vnd.github+json")
            .fixed_header(CONTENT_LENGTH, "0")
            .authorization(Some(&self.jwt));
        let body = http::read_to_vec(request.send().await?, Limit("API response", 1 << 20)).await?;
        serde_json::from_slice(&body).map_err(|_| fault!(InvalidData, "the answer is not JSON"))
    }
}
