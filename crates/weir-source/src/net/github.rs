//! Trading a GitHub App's private key for an installation token.

use std::time::SystemTime;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, HeaderValue};
use reqwest::{Client, Method};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;
use url::Url;

use super::smart_http::below;
use super::{entry, http, word};
use crate::error::fault;
use crate::{Error, ErrorKind, Result, SecretData};

pub(crate) const APP_ID: &str = "githubAppID";
const INSTALLATION_ID: &str = "githubAppInstallationID";
const OWNER: &str = "githubAppInstallationOwner";
const PRIVATE_KEY: &str = "githubAppPrivateKey";
const BASE_URL: &str = "githubAppBaseURL";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

struct Api<'a> {
    client: &'a Client,
    base: Url,
    jwt: HeaderValue,
}

/// All that is read of an answer. A whole tree of JSON could take a hundred times its text.
#[derive(serde::Deserialize)]
struct Answer {
    id: Option<u64>,
    token: Option<String>,
}

/// A token that is good for an hour.
pub(super) async fn installation_token(client: &Client, secret: &SecretData) -> Result<String> {
    let base = word(secret, BASE_URL).unwrap_or_else(|| "https://api.github.com".into());
    let api = Api {
        client,
        base: Url::parse(&base)
            .map_err(|_| fault!(InvalidCredentials, "'{BASE_URL}' is not a URL"))?,
        jwt: http::authorization("Bearer", &jwt(secret)?)?,
    };
    let installation = match (number(secret, INSTALLATION_ID)?, word(secret, OWNER)) {
        (Some(id), None) => Ok(id),
        (None, Some(owner)) => api.installation(&owner).await,
        _ => {
            return Err(fault!(
                InvalidCredentials,
                "exactly one of '{INSTALLATION_ID}' and '{OWNER}' is required"
            ));
        }
    };
    let token = async { api.token(installation?).await }.await;
    token.map_err(|cause| Error::new(ErrorKind::InvalidCredentials, cause).context("GitHub App"))
}

impl Api<'_> {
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

    async fn token(&self, installation: u64) -> Result<String> {
        let path = format!("app/installations/{installation}/access_tokens");
        let answer = self.call(Method::POST, &path).await?;
        answer
            .token
            .ok_or_else(|| fault!(InvalidData, "the answer holds no token"))
    }

    async fn call(&self, method: Method, path: &str) -> Result<Answer> {
        let request = (self.client.request(method, below(&self.base, path)))
            .header(ACCEPT, "application/vnd.github+json")
            .header(CONTENT_LENGTH, 0);
        let response = http::send(request, Some(&self.jwt)).await?;
        let mut body = Vec::new();
        let collect = |chunk: &[u8]| {
            body.extend_from_slice(chunk);
            Ok(())
        };
        http::read_body(response, ("API response", 1 << 20), collect).await?;
        serde_json::from_slice(&body).map_err(|_| fault!(InvalidData, "the answer is not JSON"))
    }
}

fn number(secret: &SecretData, key: &str) -> Result<Option<u64>> {
    let parsed = word(secret, key).map(|text| text.parse()).transpose();
    parsed.map_err(|_| fault!(InvalidCredentials, "'{key}' is not a number"))
}

fn jwt(secret: &SecretData) -> Result<String> {
    let required = |key| fault!(InvalidCredentials, "'{key}' is required");
    let app = number(secret, APP_ID)?.ok_or_else(|| required(APP_ID))?;
    let pem = entry(secret, PRIVATE_KEY).ok_or_else(|| required(PRIVATE_KEY))?;
    let unusable = || {
        fault!(
            InvalidCredentials,
            "'{PRIVATE_KEY}' is not a usable RSA key"
        )
    };
    let key = match http::private_key(pem, PRIVATE_KEY)? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        key => RsaKeyPair::from_pkcs8(key.secret_der()),
    };
    let key = key.map_err(|_| unusable())?;

    // GitHub advises dating it a minute back, for clocks that differ.
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    let claims = json!({"iss": app.to_string(), "iat": now.saturating_sub(60), "exp": now + 120});
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
    let message = parts
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    let random = ring::rand::SystemRandom::new();
    key.sign(
        &RSA_PKCS1_SHA256,
        &random,
        message.as_bytes(),
        &mut signature,
    )
    .map_err(|_| unusable())?;
    Ok(format!(
        "{message}.{}",
        BASE64_URL_SAFE_NO_PAD.encode(signature)
    ))
}
