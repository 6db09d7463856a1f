//! Entra, and the services that take its tokens. A client's id is the name of its identity.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{Call, Iam, hosts, reply, unwrap, wrap};
use crate::bucket::{Azurite, send_with_sas};
use crate::net::Response;

const TENANT: &str = "11111111-2222-3333-4444-555555555555";
const LOGIN: &str = "login.microsoftonline.com";
const REGISTRY: &str = "fleet.azurecr.io";
const VAULT: &str = "fleet.vault.azure.net";
const STORAGE: &str = "fleet.blob.core.windows.net";
const GIT: &str = "dev.azure.com";
pub(super) const HOSTS: &[&str] = &[LOGIN, REGISTRY, VAULT, STORAGE, GIT, "management.azure.com"];
pub(super) const CLUSTERS: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";

pub(super) fn respond(host: &str, mut call: Call) -> Result<Response> {
    match host {
        LOGIN => entra(&call),
        REGISTRY => registry(&call),
        VAULT => key_vault(&call),
        GIT => {
            let who = call.bearer("499b84ac-1321-427f-aa17-267ca6975798");
            hosts::git(call, who, "/fleet/apps/_git/", 401)
        }
        STORAGE => {
            let refuse =
                |status, code| Ok(Response::new(status, "").with_header("x-ms-error-code", code));
            match call.bearer("https://storage.azure.com") {
                None => refuse(401, "InvalidAuthenticationInfo"),
                Some(who) if call.iam.allows(&who, "read") => {
                    call.request.headers.remove("authorization");
                    call.request
                        .target
                        .insert_str(0, &format!("/{}", Azurite::ACCOUNT));
                    send_with_sas(
                        *call.backends.azurite.get().context("no Azurite")?,
                        call.request,
                        "rl",
                    )
                }
                Some(_) => refuse(403, "AuthorizationPermissionMismatch"),
            }
        }
        _ => manager(&call),
    }
}

/// The message is there to be left out of weir's.
fn error(call: &Call, status: u16, code: &str) -> Result<Response> {
    reply(
        status,
        &json!({"error": {"code": code, "message": call.request.header("authorization")}}),
    )
}

fn entra(call: &Call) -> Result<Response> {
    let base = format!("https://{LOGIN}/{TENANT}");
    // Microsoft's own clients ask this first.
    if call.is(
        "GET",
        &format!("/{TENANT}/v2.0/.well-known/openid-configuration"),
    ) {
        let [token, authorize] =
            ["token", "authorize"].map(|it| format!("{base}/oauth2/v2.0/{it}"));
        let issuer = format!("{base}/v2.0");
        return reply(
            200,
            &json!({"token_endpoint": token, "authorization_endpoint": authorize, "issuer": issuer}),
        );
    }
    let who = call.field("client_id");
    let is_federated = || {
        let account = call
            .iam
            .account(call.field("client_assertion"), "api://AzureADTokenExchange");
        call.field("client_assertion_type")
            == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
            && account.is_some_and(|account| call.iam.trusts(who, &account))
    };
    let is_known = call.is("POST", &format!("/{TENANT}/oauth2/v2.0/token"))
        && call.field("grant_type") == "client_credentials"
        && (call.field("client_secret") == Iam::PASSWORD || is_federated());
    let resource = call
        .field("scope")
        .split(' ')
        .find_map(|it| it.strip_suffix("/.default"));
    let Some(resource) = resource.filter(|_| is_known) else {
        let description = format!("{:?}", call.fields);
        return reply(
            401,
            &json!({"error": "invalid_client", "error_description": description, "error_codes": [700213]}),
        );
    };
    call.iam.note(who, "sign in");
    let token = call.iam.issue(who, resource);
    reply(
        200,
        &json!({"token_type": "Bearer", "expires_in": call.iam.life(), "access_token": token}),
    )
}

pub(super) fn metadata(call: &Call) -> Result<Response> {
    ensure!(
        call.is("GET", "/metadata/identity/oauth2/token")
            && call.field("api-version") == "2018-02-01"
    );
    ensure!(call.request.header("metadata") == "true");
    let who = Some(call.field("client_id"))
        .filter(|it| !it.is_empty())
        .unwrap_or("node");
    call.iam.note(who, "sign in");
    let (token, life) = (
        call.iam.issue(who, call.field("resource")),
        call.iam.life().to_string(),
    );
    reply(
        200,
        &json!({"access_token": token, "expires_in": life, "token_type": "Bearer"}),
    )
}

fn registry(call: &Call) -> Result<Response> {
    const REFRESH: &str = "refresh";
    if !call.is("POST", "/oauth2/exchange") {
        return hosts::bearer_registry(REGISTRY, "/oauth2/token", call, |user, password| {
            call.iam
                .holder(password, REFRESH)
                .filter(|_| user == "00000000-0000-0000-0000-000000000000")
        });
    }
    ensure!(call.field("grant_type") == "access_token" && call.field("service") == REGISTRY);
    match call.iam.holder(
        call.field("access_token"),
        "https://containerregistry.azure.net",
    ) {
        Some(who) => reply(
            200,
            &json!({"refresh_token": call.iam.issue(&who, REFRESH)}),
        ),
        None => reply(401, &json!({"errors": [{"code": "UNAUTHORIZED"}]})),
    }
}

fn key_vault(call: &Call) -> Result<Response> {
    let Some(who) = call.bearer("https://vault.azure.net") else {
        let challenge = format!(
            r#"Bearer authorization="https://{LOGIN}/{TENANT}", resource="https://vault.azure.net""#
        );
        return Ok(error(call, 401, "Unauthorized")?.with_header("www-authenticate", &challenge));
    };
    let (key, action) = call.path.rsplit_once('/').context("no action")?;
    if !call.iam.allows(&who, action) {
        return error(call, 403, "Forbidden");
    }
    let input = call.json()?;
    ensure!(
        call.request.method == "POST"
            && key.starts_with("/keys/")
            && !call.field("api-version").is_empty()
    );
    ensure!(input["alg"] == "RSA-OAEP-256");
    let value = BASE64_URL_SAFE_NO_PAD.decode(input["value"].as_str().context("no value")?)?;
    let output = match action {
        "encrypt" => Some(wrap(key, &value)),
        _ => unwrap(key, &value),
    };
    match output.map(|it| BASE64_URL_SAFE_NO_PAD.encode(it)) {
        Some(value) => reply(
            200,
            &json!({"kid": format!("https://{VAULT}{key}"), "value": value}),
        ),
        None => error(call, 400, "BadParameter"),
    }
}

fn manager(call: &Call) -> Result<Response> {
    let path = format!(
        "/subscriptions/{TENANT}/resourceGroups/fleet/providers/Microsoft.ContainerService\
         /managedClusters/prod/listClusterUserCredential"
    );
    match call.bearer("https://management.azure.com") {
        None => return error(call, 401, "InvalidAuthenticationToken"),
        Some(who) if !call.iam.allows(&who, "locate") => {
            return error(call, 403, "AuthorizationFailed");
        }
        Some(_) if !call.is("POST", &path) => return error(call, 404, "ResourceNotFound"),
        Some(_) => ensure!(
            !call.field("api-version").is_empty() && call.request.header("content-length") == "0"
        ),
    }
    let (server, authority) = call.cluster()?;
    let kubeconfig: Value = json!({
        "clusters": [{"name": "prod", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": "user", "user": {"exec": {"command": "kubelogin"}}}],
    });
    let value = BASE64_STANDARD.encode(serde_yaml::to_string(&kubeconfig)?);
    reply(
        200,
        &json!({"kubeconfigs": [{"name": "clusterUser", "value": value}]}),
    )
}
