//! Trading another issuer's token for Google's, and that for a service account's.

use serde_json::json;
use url::Url;
use weir_auth::{Token, fault, oauth};

use super::{SCOPES, metadata};
use crate::text::{self, below, field, life_until, values_of};
use crate::{Account, ErrorKind, Identity, Result, call};

pub(super) const SERVICE_ACCOUNT: &str = "iam.gke.io/gcp-service-account";
const PROVIDER: &str = "gcp.auth.fluxcd.io/workload-identity-provider";
pub(super) const TOKEN_URL: &str = "https://sts.googleapis.com/v1/token";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";

pub(super) async fn of_account(identity: &Identity, account: &Account) -> Result<Token> {
    let keys = [
        "projects",
        "locations",
        "workloadIdentityPools",
        "providers",
    ];
    let (own_audience, audience) = match account.annotation(PROVIDER) {
        Some(provider) if values_of(provider, &keys).is_some() => {
            let audience = format!("//iam.googleapis.com/{provider}");
            (audience.clone(), audience)
        }
        Some(_) => {
            return Err(fault!(
                InvalidCredentials,
                "'{PROVIDER}' must be like projects/<number>/locations/global\
                 /workloadIdentityPools/<pool>/providers/<name>"
            ));
        }
        None => {
            let remedy = format!("outside GKE, the account needs the annotation '{PROVIDER}'");
            let (pool, issuer) = metadata::cluster(identity, &remedy).await?;
            (pool.clone(), format!("identitynamespace:{pool}:{issuer}"))
        }
    };
    let proof = identity.account_token(&[own_audience]).await?;
    let token = exchange(identity, TOKEN_URL, &audience, JWT, proof.secret()).await?;
    let Some(email) = account.annotation(SERVICE_ACCOUNT) else {
        return Ok(token);
    };
    let accounts =
        text::url("https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts")?;
    let url = below(&accounts, [&*format!("{email}:generateAccessToken")])?;
    impersonate(identity, url, &token, "roles/iam.workloadIdentityUser").await
}

/// `kind` is the type of `proof`.
pub(super) async fn exchange(
    identity: &Identity,
    url: &str,
    audience: &str,
    kind: &str,
    proof: &str,
) -> Result<Token> {
    let form = [
        (
            "grant_type",
            "urn:ietf:params:oauth:grant-type:token-exchange",
        ),
        ("audience", audience),
        ("scope", SCOPES),
        (
            "requested_token_type",
            "urn:ietf:params:oauth:token-type:access_token",
        ),
        ("subject_token_type", kind),
        ("subject_token", proof),
    ];
    let (client, url) = (identity.client()?, oauth::https_url(url, "token_url")?);
    let token = call::in_time(oauth::exchange(&client, url, &form)).await;
    token.map_err(|error| error.context("Google's STS"))
}

/// `role` is what the holder of `token` needs on the service account.
pub(super) async fn impersonate(
    identity: &Identity,
    url: Url,
    token: &Token,
    role: &str,
) -> Result<Token> {
    let input = json!({"scope": Vec::from_iter(SCOPES.split(' '))});
    let request = call::bearing(call::post(&identity.client()?, url, &input), token.secret())?;
    let answer = call::ask(request).await?.json();
    let answer = answer.map_err(call::needs(format!("{role} on that service account")));
    let answer = answer.map_err(|mut error| {
        if !error.is_outage() {
            error.kind = ErrorKind::InvalidCredentials;
        }
        error
    })?;
    Ok(Token::new(
        field(&answer, "/accessToken")?,
        life_until(&answer["expireTime"]),
    ))
}
