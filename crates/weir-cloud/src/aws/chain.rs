//! The keys of the process itself, from where Amazon's SDKs look, and in their order.

use reqwest::Method;
use serde_json::Value;
use url::Url;
use weir_auth::http::Client;
use weir_auth::{Lease, fault};

use super::{Keys, profile, sts};
use crate::environment::token;
use crate::text::{self, below, field, life_until};
use crate::{Environment, ErrorKind, Identity, Result, call};

const REMEDY: &str = "set AWS_PROFILE or keys, or give the pod a role";

pub(super) async fn keys(identity: &Identity, region: &str) -> Result<Lease<Keys>> {
    let environment = identity.environment();
    if let Some(keys) = from_variables(environment) {
        return Ok(keys);
    }
    if let Some(role) = environment.get("AWS_ROLE_ARN")
        && let Some(file) = environment.file("AWS_WEB_IDENTITY_TOKEN_FILE")?
    {
        let session = environment.get("AWS_ROLE_SESSION_NAME").unwrap_or("weir");
        return sts::web_identity(identity, region, role, session, &token(&file)).await;
    }
    if let Some(name) = environment.get("AWS_PROFILE") {
        return profile::required(identity, region, name).await;
    }
    match profile::keys(identity, region, "default").await? {
        Some(keys) => Ok(keys),
        None => from_machine(environment).await,
    }
}

pub(super) fn from_variables(environment: &Environment) -> Option<Lease<Keys>> {
    let keys = Keys {
        id: environment.get("AWS_ACCESS_KEY_ID")?.into(),
        secret: environment.get("AWS_SECRET_ACCESS_KEY")?.into(),
        session_token: environment.get("AWS_SESSION_TOKEN").map(Into::into),
    };
    Some(keys.lasting())
}

/// From the agent of EKS Pod Identity or ECS, or else from the instance.
pub(super) async fn from_machine(environment: &Environment) -> Result<Lease<Keys>> {
    let client = Client::direct()?;
    let agent = match environment.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        Some(path) => Some(text::url(&format!(
            "http://169.254.170.2/{}",
            path.trim_start_matches('/')
        ))?),
        None => environment.url(&["AWS_CONTAINER_CREDENTIALS_FULL_URI"], "http")?,
    };
    let answer = match agent {
        Some(url) => (from_agent(environment, &client, url).await)
            .map_err(|error| error.context("the container's credentials"))?,
        None if environment.is_on("AWS_EC2_METADATA_DISABLED") => {
            return Err(fault!(
                InvalidCredentials,
                "it has no login for AWS; {REMEDY}"
            ));
        }
        None => (from_instance(environment, &client).await)
            .map_err(|error| error.context("it has no login for AWS"))?,
    };
    read(&answer, "Token")
}

async fn from_agent(environment: &Environment, client: &Client, url: Url) -> Result<Value> {
    let in_file = environment.file("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")?;
    let in_variable = environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    let request = match in_file.as_deref().map(token).as_deref().or(in_variable) {
        Some(proof) => client.get(url).secret_header("authorization", proof)?,
        None => client.get(url),
    };
    call::ask(request).await?.json()
}

async fn from_instance(environment: &Environment, client: &Client) -> Result<Value> {
    let base = environment.url(&["AWS_EC2_METADATA_SERVICE_ENDPOINT"], "http")?;
    let base = base.map_or_else(|| text::url("http://169.254.169.254"), Ok)?;
    let open = (client.request(Method::PUT, below(&base, ["latest", "api", "token"])?))
        .secret_header("x-aws-ec2-metadata-token-ttl-seconds", "60")?
        .secret_header("content-length", "0")?;
    // A pod may be too many hops away for this answer, on an instance that still serves version 1.
    let session = match call::ask_machine(environment, open, REMEDY).await {
        Err(absent) if absent.kind != ErrorKind::TimedOut => return Err(absent),
        answer => answer.and_then(call::Answer::success).ok(),
    };
    let session = session.as_deref().map(token);
    let get = |url| match &session {
        Some(session) => client
            .get(url)
            .secret_header("x-aws-ec2-metadata-token", session),
        None => Ok(client.get(url)),
    };
    let roles = weir_auth::http::below(&base, "latest/meta-data/iam/security-credentials/");
    let listed = token(
        &call::ask_machine(environment, get(roles.clone())?, REMEDY)
            .await?
            .success()?,
    );
    let role = below(&roles, [listed.lines().next().unwrap_or_default()])?;
    call::ask_machine(environment, get(role)?, REMEDY)
        .await?
        .json()
}

/// The JSON of an agent, an instance or a program, which differ in the name of the token.
pub(super) fn read(answer: &Value, token_field: &str) -> Result<Lease<Keys>> {
    let keys = Keys {
        id: field(answer, "/AccessKeyId")?,
        secret: field(answer, "/SecretAccessKey")?,
        session_token: field(answer, &format!("/{token_field}")).ok(),
    };
    Ok(match &answer["Expiration"] {
        Value::Null => keys.lasting(),
        end => Lease::new(keys, life_until(end)),
    })
}
