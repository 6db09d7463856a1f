//! Trading the key of a Google service account for an access token.

use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::jwt::{self, Signer};
use super::{Token, oauth};
use crate::Result;
use crate::error::fault;
use crate::http::Client;
use crate::secret::text;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

/// A service account's key, and the scope that is asked for with it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GoogleKey {
    email: String,
    key_id: String,
    private_key: String,
    token_url: Url,
    scope: &'static str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    r#type: String,
    client_email: String,
    private_key_id: String,
    private_key: String,
    token_uri: Option<String>,
}

impl GoogleKey {
    /// Reads a key file. Other kinds of credentials are refused, since they name files to read and
    /// programs to run.
    pub fn parse(json: &[u8], scope: &'static str) -> Result<Self> {
        let invalid = |cause: &str| fault!(InvalidCredentials, "the Google credentials {cause}");
        let file: File = serde_json::from_str(&text(json)).map_err(|error| {
            // The library's own message may quote the key.
            let (line, column) = (error.line(), error.column());
            invalid(&format!(
                "are not a JSON key file, at line {line} column {column}"
            ))
        })?;
        if file.r#type != "service_account" {
            return Err(invalid("must have the type 'service_account'"));
        } else if file.client_email.is_empty() {
            return Err(invalid("have no 'client_email'"));
        }
        Ok(Self {
            token_url: oauth::https_url(
                file.token_uri.as_deref().unwrap_or(TOKEN_URL),
                "token_uri",
            )?,
            email: file.client_email,
            key_id: file.private_key_id,
            private_key: file.private_key,
            scope,
        })
    }

    /// The service account.
    pub fn email(&self) -> &str {
        &self.email
    }

    /// A new token.
    pub async fn token(&self, client: &Client) -> Result<Token> {
        // Dated back a little, for clocks that differ.
        let issued = jwt::now().saturating_sub(10);
        let header = json!({"alg": "RS256", "typ": "JWT", "kid": self.key_id});
        let claims = json!({
            "iss": self.email,
            "scope": self.scope,
            "aud": self.token_url.as_str(),
            "iat": issued,
            "exp": issued + 3600,
        });
        let signer = Signer::from_pem(self.private_key.as_bytes(), "private_key")?;
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", &signer.sign(&header, &claims)?),
        ];
        let token = oauth::exchange(client, self.token_url.clone(), &form).await;
        token.map_err(|error| error.context("Google's token service"))
    }
}
