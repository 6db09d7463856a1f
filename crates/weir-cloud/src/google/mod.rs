//! Google Cloud, where one access token serves every API.

mod chain;
mod federation;
pub(crate) mod gke;
pub(crate) mod kms;
mod metadata;

use weir_auth::Token;

use crate::identity::{Purpose, Who};
use crate::text::is_below;
use crate::{Identity, Provider, Result, call};

/// By the second, a cluster knows a caller's name and not only its number.
pub(crate) const SCOPES: &str =
    "https://www.googleapis.com/auth/cloud-platform https://www.googleapis.com/auth/userinfo.email";

pub(crate) fn alias(identity: &Identity) -> Option<String> {
    match identity.who() {
        Who::Account(account) => account
            .annotation(federation::SERVICE_ACCOUNT)
            .map(Into::into),
        Who::GoogleKey(key) => Some(key.email().into()),
        _ => None,
    }
}

pub(crate) fn is_registry(host: &str) -> bool {
    matches!(host, "gcr.io" | "docker.s3nsregistry.fr")
        || is_below(host, "gcr.io")
        || host.ends_with("-docker.pkg.dev")
}

pub(crate) async fn token(identity: &Identity) -> Result<Token> {
    let issue = async {
        match identity.who() {
            Who::Own => chain::token(identity).await,
            Who::Account(account) => federation::of_account(identity, account).await,
            Who::GoogleKey(key) => call::in_time(key.token(&identity.client()?)).await,
            _ => Err(Provider::Gcp.is_unknown()),
        }
    };
    identity.cached(Purpose::Google, issue).await
}
