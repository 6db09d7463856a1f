//! Microsoft Azure, where every token is Entra's.

pub(crate) mod acr;
pub(crate) mod aks;
mod chain;
mod cloud;
pub(crate) mod key_vault;

use weir_auth::secret::word;
use weir_auth::{EntraApp, Token, fault};

pub(crate) use self::cloud::{Cloud, is_devops};
use crate::identity::{Purpose, Who};
use crate::{Identity, Provider, Result, call};

pub(crate) const CLIENT_ID: &str = "azure.workload.identity/client-id";
const TENANT_ID: &str = "azure.workload.identity/tenant-id";
pub(crate) const DEVOPS_SCOPE: &str = "499b84ac-1321-427f-aa17-267ca6975798/.default";
pub(crate) const STORAGE_SCOPE: &str = "https://storage.azure.com/.default";

pub(crate) fn alias(identity: &Identity) -> Option<String> {
    let client = match identity.who() {
        Who::Account(account) => account.annotation(CLIENT_ID)?.into(),
        Who::Own => identity.environment().get("AZURE_CLIENT_ID")?.into(),
        Who::Managed(client) => client.clone(),
        Who::EntraApp(secret) => word(secret, "clientId")?,
        _ => return None,
    };
    Some(format!("client {client}"))
}

pub(crate) async fn token(identity: &Identity, scope: &str) -> Result<Token> {
    let environment = identity.environment();
    let issue = async {
        match identity.who() {
            Who::Own => chain::token(identity, scope).await,
            Who::Managed(client) => chain::from_machine(environment, Some(client), scope).await,
            Who::EntraApp(secret) => {
                let app = EntraApp::from_secret(secret, scope)?.ok_or_else(|| {
                    fault!(
                        InvalidCredentials,
                        "it must have 'tenantId' and 'clientId' with 'clientSecret' or 'clientCertificate'"
                    )
                })?;
                sign_in(identity, &app).await
            }
            Who::Account(account) => {
                let client = account.required(CLIENT_ID)?;
                // As with Azure's own webhook, an account need not repeat the cluster's tenant.
                let tenant = account.required(TENANT_ID);
                let tenant =
                    tenant.or_else(|error| environment.get("AZURE_TENANT_ID").ok_or(error))?;
                let proof =
                    (identity.account_token(&["api://AzureADTokenExchange".into()])).await?;
                let token =
                    federated(identity, [tenant, client], proof.secret().into(), scope).await;
                token.map_err(|error| match error.is_outage() {
                    true => error,
                    false => {
                        error.advising("the client needs a federated credential for this account")
                    }
                })
            }
            _ => Err(Provider::Azure.is_unknown()),
        }
    };
    identity
        .cached(
            Purpose::Entra {
                scope: scope.into(),
            },
            issue,
        )
        .await
}

async fn federated(
    identity: &Identity,
    ids: [&str; 2],
    proof: String,
    scope: &str,
) -> Result<Token> {
    let authority = identity.environment().get("AZURE_AUTHORITY_HOST");
    sign_in(
        identity,
        &EntraApp::federated(authority, ids, proof, scope)?,
    )
    .await
}

async fn sign_in(identity: &Identity, app: &EntraApp) -> Result<Token> {
    call::in_time(app.token(&identity.client()?)).await
}
