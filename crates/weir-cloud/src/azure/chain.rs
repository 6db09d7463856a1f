//! The tokens of the process itself, from where Azure's SDKs look.

use weir_auth::http::Client;
use weir_auth::{EntraApp, SecretData, Token, fault};

use super::{federated, sign_in};
use crate::text::{self, below, field, life_of, life_until};
use crate::{Environment, Identity, Result, call, environment};

/// Each variable, and the entry of a Secret that means the same.
const VARIABLES: [(&str, &str); 6] = [
    ("AZURE_TENANT_ID", "tenantId"),
    ("AZURE_CLIENT_ID", "clientId"),
    ("AZURE_CLIENT_SECRET", "clientSecret"),
    (
        "AZURE_CLIENT_CERTIFICATE_PASSWORD",
        "clientCertificatePassword",
    ),
    (
        "AZURE_CLIENT_SEND_CERTIFICATE_CHAIN",
        "clientCertificateSendChain",
    ),
    ("AZURE_AUTHORITY_HOST", "authorityHost"),
];

pub(super) async fn token(identity: &Identity, scope: &str) -> Result<Token> {
    let environment = identity.environment();
    let entry = |(variable, key): (_, &str)| Some((key.into(), environment.get(variable)?.into()));
    let mut secret = SecretData::from_iter(VARIABLES.into_iter().filter_map(entry));
    let certificate = environment.file("AZURE_CLIENT_CERTIFICATE_PATH")?;
    secret.extend(certificate.map(|file| ("clientCertificate".into(), file)));
    if let Some(app) = EntraApp::from_secret(&secret, scope)? {
        return sign_in(identity, &app).await;
    }
    let client = environment.get("AZURE_CLIENT_ID");
    if let Some(ids) = environment.get("AZURE_TENANT_ID").zip(client)
        && let Some(file) = environment.file("AZURE_FEDERATED_TOKEN_FILE")?
    {
        return federated(identity, ids.into(), environment::token(&file), scope).await;
    }
    let arguments = [
        "account",
        "get-access-token",
        "--output",
        "json",
        "--scope",
        scope,
    ];
    match environment.run("az", &arguments).await {
        Ok(Some(printed)) => Ok(Token::new(
            field(&printed, "/accessToken")?,
            life_until(&printed["expires_on"]),
        )),
        Ok(None) => from_machine(environment, client, scope).await,
        // A machine may have both an identity and a program that nobody has signed in to.
        Err(error) => from_machine(environment, client, scope)
            .await
            .or(Err(error)),
    }
}

/// From a managed identity: that of `client`, or the machine's only one.
pub(super) async fn from_machine(
    environment: &Environment,
    client: Option<&str>,
    scope: &str,
) -> Result<Token> {
    let variables = ["AZURE_POD_IDENTITY_AUTHORITY_HOST", "AZURE_IMDS_ENDPOINT"];
    let base = environment.url(&variables, "http")?;
    let mut base = base.map_or_else(|| text::url("http://169.254.169.254"), Ok)?;
    base.set_path("");
    let mut url = below(&base, ["metadata", "identity", "oauth2", "token"])?;
    url.query_pairs_mut()
        .append_pair("api-version", "2018-02-01")
        .append_pair("resource", scope.trim_end_matches("/.default"))
        .extend_pairs(client.map(|client| ("client_id", client)));
    let request = Client::direct()?
        .get(url)
        .secret_header("metadata", "true")?;
    let answer = call::ask_machine(
        environment,
        request,
        "run `az login`, or give the pod a workload identity",
    );
    let answer = answer.await.and_then(|answer| match answer.status {
        // These are its answers while it is being updated.
        status @ (404 | 410) => Err(fault!(Unreachable, "the metadata service answers {status}")),
        _ => answer.json(),
    });
    let answer = answer.map_err(|error| error.context("it has no login for Azure"))?;
    Ok(Token::new(
        field(&answer, "/access_token")?,
        life_of(&answer["expires_in"]),
    ))
}
