//! The token of the process itself, from where sops and Google's SDKs look.
//!
//! These credentials may name files and URLs to read, so none that is in a Secret comes here.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use weir_auth::oauth::{self, https_url};
use weir_auth::{GoogleKey, Token, fault};

use super::{SCOPES, federation, metadata};
use crate::text::{self, document};
use crate::{Environment, Identity, Result, call, environment};

pub(super) async fn token(identity: &Identity) -> Result<Token> {
    let environment = identity.environment();
    let for_sops = match environment.get("GOOGLE_CREDENTIALS") {
        Some(json) if json.starts_with('{') => Some(json.into()),
        _ => environment.file("GOOGLE_CREDENTIALS")?,
    };
    if let (None, Some(token)) = (&for_sops, environment.get("GOOGLE_OAUTH_ACCESS_TOKEN")) {
        return Ok(Token::new(token.into(), Duration::MAX));
    }
    let file = match for_sops {
        None => default_file(environment)?,
        given => given,
    };
    let Some(file) = file else {
        return metadata::token(environment).await;
    };
    let token = async { from_file(identity, &document(&file)?).await };
    token
        .await
        .map_err(|error| error.context("its Google credentials"))
}

fn default_file(environment: &Environment) -> Result<Option<Vec<u8>>> {
    if let Some(file) = environment.file("GOOGLE_APPLICATION_CREDENTIALS")? {
        return Ok(Some(file));
    }
    let folder = environment
        .get("CLOUDSDK_CONFIG")
        .map(|it| Path::new(it).into());
    let folder = folder.or_else(|| environment.in_home(".config/gcloud"));
    Ok(folder.and_then(|it| std::fs::read(it.join("application_default_credentials.json")).ok()))
}

fn setting<'a>(file: &'a Value, name: &str) -> Result<&'a str> {
    let value = file[name].as_str();
    value.ok_or_else(|| fault!(InvalidCredentials, "they have no '{name}'"))
}

async fn from_file(identity: &Identity, file: &Value) -> Result<Token> {
    const IMPERSONATION: &str = "service_account_impersonation_url";
    let (source, role) = match file["type"] == "impersonated_service_account" {
        true => (
            &file["source_credentials"],
            "roles/iam.serviceAccountTokenCreator",
        ),
        false => (file, "roles/iam.workloadIdentityUser"),
    };
    let token = sign_in(identity, source).await?;
    match file[IMPERSONATION].as_str() {
        Some(url) => {
            federation::impersonate(identity, https_url(url, IMPERSONATION)?, &token, role).await
        }
        None => Ok(token),
    }
}

async fn sign_in(identity: &Identity, file: &Value) -> Result<Token> {
    let client = identity.client()?;
    match setting(file, "type")? {
        "service_account" => {
            let key = GoogleKey::parse(file.to_string().as_bytes(), SCOPES)?;
            call::in_time(key.token(&client)).await
        }
        "authorized_user" => {
            let url = setting(file, "token_uri").unwrap_or("https://oauth2.googleapis.com/token");
            let mut form = vec![("grant_type", "refresh_token")];
            for name in ["client_id", "client_secret", "refresh_token"] {
                form.push((name, setting(file, name)?));
            }
            call::in_time(oauth::exchange(
                &client,
                https_url(url, "token_uri")?,
                &form,
            ))
            .await
        }
        "external_account" => {
            let url = setting(file, "token_url").unwrap_or(federation::TOKEN_URL);
            let (audience, kind) = (
                setting(file, "audience")?,
                setting(file, "subject_token_type")?,
            );
            let proof = outside_token(identity, &file["credential_source"]).await?;
            federation::exchange(identity, url, audience, kind, &proof).await
        }
        other => Err(fault!(
            InvalidCredentials,
            "weir cannot use the type '{other:.40}'"
        )),
    }
}

/// The token of another issuer, from a file or a URL.
async fn outside_token(identity: &Identity, source: &Value) -> Result<String> {
    let content = match (source["file"].as_str(), source["url"].as_str()) {
        (Some(path), _) => environment::read(path, "credential_source")?,
        (_, Some(url)) if source["environment_id"].is_null() => {
            let url = text::url(url)?;
            let client = match url.scheme() {
                "https" => identity.client()?,
                _ => weir_auth::http::Client::direct()?,
            };
            let mut request = client.get(url);
            for (name, value) in source["headers"].as_object().into_iter().flatten() {
                request = request.secret_header(name, value.as_str().unwrap_or_default())?;
            }
            call::ask(request).await?.success()?
        }
        _ => {
            return Err(fault!(
                InvalidCredentials,
                "'credential_source' must be a 'file' or a 'url'"
            ));
        }
    };
    match source["format"]["subject_token_field_name"].as_str() {
        Some(name) => setting(&document(&content)?, name).map(Into::into),
        None => Ok(environment::token(&content)),
    }
}
