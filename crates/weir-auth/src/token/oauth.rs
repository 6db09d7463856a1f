//! A token endpoint of OAuth 2.0 (RFC 6749).

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use url::Url;

use super::Token;
use crate::error::fault;
use crate::http::{self, Client};
use crate::{Limit, Result};

/// For an answer that does not say.
const SHORTEST_LIFE: u64 = 60;

#[derive(Default, Deserialize)]
struct Answer {
    access_token: Option<String>,
    expires_in: Option<u64>,
    error: Option<String>,
    /// Entra's, which people search for as `AADSTS<number>`.
    #[serde(default)]
    error_codes: Vec<u64>,
}

/// An `https` URL, from the Secret's `entry`.
pub fn https_url(text: &str, entry: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
    url.ok_or_else(|| fault!(InvalidCredentials, "'{entry}' must be an https:// URL"))
}

/// Posts `form`, and reads the token. An error has the server's code, and none of its prose.
pub async fn exchange(client: &Client, url: Url, form: &[(&str, &str)]) -> Result<Token> {
    let request = client.request(Method::POST, url).staying_outside();
    let response = request.form(form).answer().await?;
    let (status, outcome) = (response.status(), http::success(&response, true));
    let body = http::read_to_vec(response, Limit("token", 64 << 10)).await?;
    let answer: Answer = serde_json::from_slice(&body).unwrap_or_default();
    // The description is left out, since it may repeat what was sent.
    let is_code = |code: &String| {
        code.len() < 64 && code.bytes().all(|c| c.is_ascii_lowercase() || c == b'_')
    };
    if let Some(code) = answer
        .error
        .filter(|code| status.is_client_error() && status != 429 && is_code(code))
    {
        let number = answer
            .error_codes
            .first()
            .map(|it| format!(" (AADSTS{it})"));
        let number = number.unwrap_or_default();
        return Err(fault!(
            InvalidCredentials,
            "the credential was refused: {code}{number}"
        ));
    }
    outcome?;
    let secret = answer.access_token.filter(|token| !token.is_empty());
    let secret = secret.ok_or_else(|| fault!(InvalidData, "the answer holds no token"))?;
    let life = Duration::from_secs(answer.expires_in.unwrap_or(SHORTEST_LIFE));
    Ok(Token::new(secret, life))
}
