//! Google's token services, and the APIs that take their tokens.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Call, Iam, hosts, reply, unwrap, wrap};
use crate::bucket::jwt;
use crate::net::{Pki, Response};

const REGISTRY: &str = "europe-docker.pkg.dev";
pub(super) const HOSTS: &[&str] = &[
    REGISTRY,
    "cloudkms.googleapis.com",
    "container.googleapis.com",
    "iamcredentials.googleapis.com",
    "oauth2.googleapis.com",
    "storage.googleapis.com",
    "sts.googleapis.com",
];
/// That of all its tokens.
pub(super) const AUDIENCE: &str = "google";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const DOMAIN: &str = "@fleet.iam.gserviceaccount.com";
const POOL: &str = "fleet.svc.id.goog";
const PROVIDER: &str =
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/all/providers/home";

pub(super) fn respond(host: &str, call: Call) -> Result<Response> {
    let service = host.trim_end_matches(".googleapis.com");
    match service {
        "sts" => return sts(&call),
        "oauth2" => return oauth(&call),
        REGISTRY => {
            return hosts::bearer_registry(REGISTRY, "/v2/token", &call, |user, password| {
                call.iam
                    .holder(password, AUDIENCE)
                    .filter(|_| user == "oauth2accesstoken")
            });
        }
        _ => {}
    }
    let Some(who) = call.bearer(AUDIENCE) else {
        return error(&call, 401, "UNAUTHENTICATED");
    };
    let (action, serve): (_, fn(&Call) -> _) = match service {
        "iamcredentials" => return impersonate(&call, &who),
        "cloudkms" => (call.path.rsplit(':').next().unwrap_or_default(), kms),
        "container" => ("locate", cluster),
        _ => ("read", storage),
    };
    match call.iam.allows(&who, action) {
        true => serve(&call),
        false => error(&call, 403, "PERMISSION_DENIED"),
    }
}

/// The message is there to be left out of weir's.
fn error(call: &Call, code: u16, status: &str) -> Result<Response> {
    let message = call.request.header("authorization");
    reply(
        code,
        &json!({"error": {"code": code, "status": status, "message": message}}),
    )
}

fn sign_in(call: &Call, who: Option<String>) -> Result<Response> {
    let Some(who) = who else {
        return reply(
            400,
            &json!({"error": "invalid_grant", "error_description": format!("{:?}", call.fields)}),
        );
    };
    call.iam.note(&who, "sign in");
    let token = call.iam.issue(&who, AUDIENCE);
    reply(
        200,
        &json!({"access_token": token, "expires_in": call.iam.life(), "token_type": "Bearer"}),
    )
}

/// Every account gets a token, as the identity `<namespace>/<name>`.
fn sts(call: &Call) -> Result<Response> {
    ensure!(call.is("POST", "/v1/token") && call.field("scope").split(' ').any(|it| it == SCOPE));
    ensure!(call.field("grant_type") == "urn:ietf:params:oauth:grant-type:token-exchange");
    ensure!(call.field("requested_token_type") == "urn:ietf:params:oauth:token-type:access_token");
    ensure!(call.field("subject_token_type") == "urn:ietf:params:oauth:token-type:jwt");
    let on_gke = format!(
        "identitynamespace:{POOL}:https://container.googleapis.com/v1/projects/fleet/locations/europe-west1/clusters/home"
    );
    let audience = match call.field("audience") {
        PROVIDER => Some(PROVIDER),
        other => (other == on_gke).then_some(POOL),
    };
    let account = audience.and_then(|it| call.iam.account(call.field("subject_token"), it));
    sign_in(
        call,
        account.map(|(namespace, name)| format!("{namespace}/{name}")),
    )
}

fn oauth(call: &Call) -> Result<Response> {
    ensure!(call.is("POST", "/token"));
    if call.field("grant_type") == "refresh_token" {
        let is_known =
            call.field("refresh_token") == Iam::PASSWORD && !call.field("client_secret").is_empty();
        return sign_in(call, is_known.then(|| "user".into()));
    }
    let key = call.iam.state().google_key.clone();
    let signed = jwt::verify(
        call.field("assertion"),
        &key,
        "https://oauth2.googleapis.com/token",
    )
    .ok();
    let who = signed
        .and_then(|[_, claims]| Some(claims["iss"].as_str()?.strip_suffix(DOMAIN)?.to_owned()));
    sign_in(call, who)
}

pub(super) fn new_key(iam: &Iam, who: &str) -> Result<String> {
    let pki = Pki::new()?;
    let public_key = jwt::new_client(&pki)?;
    iam.state().google_key = public_key;
    let (email, private_key) = (format!("{who}{DOMAIN}"), pki.read("client.key")?);
    Ok(
        json!({"type": "service_account", "client_email": email, "private_key": private_key})
            .to_string(),
    )
}

fn impersonate(call: &Call, caller: &str) -> Result<Response> {
    let account = call.path.strip_prefix("/v1/projects/-/serviceAccounts/");
    let who = account.and_then(|it| {
        it.strip_suffix(":generateAccessToken")?
            .strip_suffix(DOMAIN)
    });
    let who = who.context("no such account")?;
    ensure!(call.request.method == "POST" && call.json()?["scope"][0] == SCOPE);
    let (namespace, name) = caller.split_once('/').unwrap_or_default();
    if !call.iam.trusts(who, &(namespace.into(), name.into())) {
        return error(call, 403, "PERMISSION_DENIED");
    }
    call.iam.note(who, "sign in");
    let end = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).to_string();
    reply(
        200,
        &json!({"accessToken": call.iam.issue(who, AUDIENCE), "expireTime": end}),
    )
}

pub(super) fn metadata(call: &Call) -> Result<Response> {
    ensure!(call.request.header("metadata-flavor") == "Google");
    let value = match call.path.trim_start_matches("/computeMetadata/v1/") {
        "instance/service-accounts/default/token" => return sign_in(call, Some("node".into())),
        "project/project-id" => "fleet",
        "instance/attributes/cluster-location" => "europe-west1",
        "instance/attributes/cluster-name" => "home",
        _ => return Ok(Response::new(404, "")),
    };
    Ok(Response::new(200, value))
}

fn kms(call: &Call) -> Result<Response> {
    let (key, action) = call.path.rsplit_once(':').context("no action")?;
    ensure!(call.request.method == "POST" && key.starts_with("/v1/projects/"));
    let input = call.json()?;
    let bytes =
        |name| anyhow::Ok(BASE64_STANDARD.decode(input[name].as_str().context("no input")?)?);
    if action == "encrypt" {
        return reply(
            200,
            &json!({"ciphertext": BASE64_STANDARD.encode(wrap(key, &bytes("plaintext")?))}),
        );
    }
    match unwrap(key, &bytes("ciphertext")?) {
        Some(plain) => reply(200, &json!({"plaintext": BASE64_STANDARD.encode(plain)})),
        None => error(call, 400, "INVALID_ARGUMENT"),
    }
}

fn cluster(call: &Call) -> Result<Response> {
    if !call.is(
        "GET",
        "/v1/projects/fleet/locations/europe-west1/clusters/prod",
    ) {
        return error(call, 404, "NOT_FOUND");
    }
    let (address, authority) = call.cluster()?;
    let endpoint = address.trim_start_matches("https://");
    reply(
        200,
        &json!({"endpoint": endpoint, "masterAuth": {"clusterCaCertificate": authority}}),
    )
}

/// The bucket `files`, with the one object `a.yaml`.
fn storage(call: &Call) -> Result<Response> {
    let item = json!({"name": "a.yaml", "generation": "1", "size": "2", "etag": "CAE="});
    match call.path.strip_prefix("/storage/v1/b/files/o") {
        Some("") => reply(200, &json!({"kind": "storage#objects", "items": [item]})),
        Some("/a.yaml") => Ok(Response::new(200, "{}")),
        _ => error(call, 404, "NOT_FOUND"),
    }
}
