//! What the registries, Git services and clusters of all clouds have in common.

use anyhow::{Context, Result};
use serde_json::json;

use super::{Call, aws, azure, google, reply};
use crate::net::Response;

/// A registry with a token service at `path`. `holder` says whose password a user has given.
pub(super) fn bearer_registry(
    host: &str,
    path: &str,
    call: &Call,
    holder: impl Fn(&str, &str) -> Option<String>,
) -> Result<Response> {
    if !call.is("GET", path) {
        let challenge = format!(r#"Bearer realm="https://{host}{path}",service="{host}""#);
        return registry(call, call.bearer(host), &challenge);
    }
    match call
        .basic()
        .and_then(|(user, password)| holder(&user, &password))
    {
        Some(who) => reply(200, &json!({"access_token": call.iam.issue(&who, host)})),
        None => reply(
            401,
            &json!({"errors": [{"code": "UNAUTHORIZED", "message": "not signed in"}]}),
        ),
    }
}

pub(super) fn registry(call: &Call, who: Option<String>, challenge: &str) -> Result<Response> {
    match who {
        None => Ok(Response::new(401, "").with_header("www-authenticate", challenge)),
        Some(who) if call.iam.allows(&who, "pull") => call.pass_to(&call.backends.registry),
        Some(_) => reply(
            403,
            &json!({"errors": [{"code": "DENIED", "message": "not allowed"}]}),
        ),
    }
}

/// A repository's path is `folder` and then its name.
pub(super) fn git(
    mut call: Call,
    who: Option<String>,
    folder: &str,
    stale: u16,
) -> Result<Response> {
    match who {
        None => Ok(Response::new(stale, "")),
        Some(who) if call.iam.allows(&who, "fetch") => {
            let below = call
                .request
                .target
                .strip_prefix(folder)
                .context("no such folder")?;
            call.request.target = format!("/{}", below.replacen('/', ".git/", 1));
            call.pass_to(&call.backends.git)
        }
        Some(_) => Ok(Response::new(403, "")),
    }
}

/// The API server's question of whose a token is.
pub(super) fn review(call: &Call) -> Result<Response> {
    let mut review = call.json()?;
    let token = review["spec"]["token"].as_str().context("no token")?;
    let who = aws::cluster_user(call.iam, token)
        .or_else(|| call.iam.holder(token, azure::CLUSTERS))
        .or_else(|| call.iam.holder(token, google::AUDIENCE));
    review["status"] = match who {
        Some(who) => {
            let groups = Vec::from_iter(call.iam.allows(&who, "apply").then_some("system:masters"));
            json!({"authenticated": true, "user": {"username": who, "groups": groups}})
        }
        None => json!({"authenticated": false}),
    };
    reply(200, &review)
}
