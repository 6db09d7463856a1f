//! Azure Container Registry.

use std::time::Duration;

use reqwest::Method;
use weir_auth::Token;

use super::{Cloud, token};
use crate::text::{self, field};
use crate::{Identity, Provider, Result, call};

/// The user whose password is a refresh token.
pub(crate) const USER: &str = "00000000-0000-0000-0000-000000000000";
/// That of every refresh token.
const LIFE: Duration = Duration::from_hours(3);

pub(crate) async fn password(identity: &Identity, host: &str) -> Result<Token> {
    let scope = Cloud::of(identity.environment())?.registry_scope();
    let url = text::url(&format!("https://{host}/oauth2/exchange"))?;
    let request = |token: &String| {
        let form = [
            ("grant_type", "access_token"),
            ("service", host),
            ("access_token", token),
        ];
        Ok(identity
            .client()?
            .request(Method::POST, url.clone())
            .form(&form))
    };
    let answer = call::ask_with(|| token(identity, &scope), request)
        .await?
        .json();
    let answer = answer.map_err(call::needs(Provider::Azure.right_to_pull()))?;
    Ok(Token::new(field(&answer, "/refresh_token")?, LIFE))
}
