//! What stands before moto, and the parts of AWS that moto lacks.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::aws_signature::{Claim, canonical_query, sha256, signer};
use super::iam::{AwsKeys, Iam};
use super::{Call, hosts, reply};
use crate::net::Response;

pub(super) const REGION: &str = "eu-west-1";
const STS: &str = "sts.eu-west-1.amazonaws.com";
const REGISTRY: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
const GIT: &str = "git-codecommit.eu-west-1.amazonaws.com";
const BUCKET: &str = "files.s3.dualstack.eu-west-1.amazonaws.com";
pub(super) const HOSTS: &[&str] = &[
    STS,
    REGISTRY,
    GIT,
    BUCKET,
    "api.ecr.eu-west-1.amazonaws.com",
    "eks.eu-west-1.amazonaws.com",
    "kms.eu-west-1.amazonaws.com",
];

pub(super) fn respond(host: &str, call: Call) -> Result<Response> {
    match host {
        STS => sts(&call),
        BUCKET => match signer(&call, "s3") {
            Ok(who) if call.iam.allows(&who, "read") => call.pass_to(&call.backends.moto),
            Ok(_) => Ok(xml_error(403, "AccessDenied")),
            Err(code) => Ok(xml_error(400, code)),
        },
        REGISTRY => {
            let login = call.basic().filter(|(user, _)| user == "AWS");
            let who = login.and_then(|(_, password)| call.iam.holder(&password, REGISTRY));
            hosts::registry(&call, who, &format!(r#"Basic realm="https://{REGISTRY}/""#))
        }
        GIT => {
            let who = git_user(&call);
            hosts::git(call, who, "/v1/repos/", 403)
        }
        _ => json_service(
            host.trim_start_matches("api.")
                .split('.')
                .next()
                .unwrap_or_default(),
            &call,
        ),
    }
}

fn xml_error(status: u16, code: &str) -> Response {
    Response::new(status, format!("<Error><Code>{code}</Code></Error>"))
}

fn sts(call: &Call) -> Result<Response> {
    let role = call.field("RoleArn").rsplit('/').next().unwrap_or_default();
    let is_allowed = match call.field("Action") {
        "AssumeRoleWithWebIdentity" => {
            let account = call
                .iam
                .account(call.field("WebIdentityToken"), "sts.amazonaws.com");
            let Some(account) = account.filter(|_| !call.iam.is_down("issuer")) else {
                return Ok(xml_error(400, "InvalidIdentityToken"));
            };
            call.iam.trusts(role, &account)
        }
        _ => match signer(call, "sts") {
            Ok(who) => call.iam.allows(&who, &format!("assume {role}")),
            Err(code) => return Ok(xml_error(403, code)),
        },
    };
    let session = call.field("RoleSessionName");
    if !is_allowed || !(2..=64).contains(&session.len()) || call.field("Version") != "2011-06-15" {
        return Ok(xml_error(403, "AccessDenied"));
    }
    let response = call.pass_to(&call.backends.moto)?;
    let body = String::from_utf8_lossy(&response.body);
    let text = |name: &str| {
        let (_, rest) = body.split_once(&format!("<{name}>")).context("no keys")?;
        anyhow::Ok(rest.split('<').next().unwrap_or_default().to_owned())
    };
    let keys = AwsKeys {
        who: role.into(),
        secret: text("SecretAccessKey")?,
        session: text("SessionToken")?,
    };
    call.iam.register_keys(&text("AccessKeyId")?, keys);
    call.iam.note(role, &format!("sign in as {session}"));
    Ok(response)
}

fn json_service(service: &str, call: &Call) -> Result<Response> {
    let action = match call.request.header("x-amz-target").rsplit('.').next() {
        Some("") | None => "locate".into(),
        Some(action) => action.to_lowercase(),
    };
    // The message is there to be left out of weir's.
    let refuse = |code: &str| {
        let message = format!("{:?}", call.request.headers);
        reply(
            400,
            &json!({"__type": format!("{code}Exception"), "message": message}),
        )
    };
    let who = match signer(call, service) {
        Ok(who) if call.iam.allows(&who, &action) => who,
        Ok(_) => return refuse("AccessDenied"),
        Err(code) => return refuse(code),
    };
    let response = call.pass_to(&call.backends.moto)?;
    if service == "kms" || response.status != 200 {
        return Ok(response);
    }
    // moto's login is the same for all and has expired, and its clusters have no server.
    let mut answer: Value = serde_json::from_slice(&response.body)?;
    if let Some(data) = answer.pointer_mut("/authorizationData/0") {
        let login = format!("AWS:{}", call.iam.issue(&who, REGISTRY));
        data["authorizationToken"] = BASE64_STANDARD.encode(login).into();
        data["expiresAt"] = (jiff::Timestamp::now().as_second() as f64 + 43_200.5).into();
    } else {
        let (address, authority) = call.cluster()?;
        *answer
            .pointer_mut("/cluster/endpoint")
            .context("no endpoint")? = json!(address);
        *answer
            .pointer_mut("/cluster/certificateAuthority/data")
            .context("no authority")? = json!(authority);
    }
    reply(200, &answer)
}

fn git_user(call: &Call) -> Option<String> {
    let (user, password) = call.basic()?;
    let (id, session) = user.split_once('%').unwrap_or((&user, ""));
    let (time, signature) = password.split_once('Z')?;
    let path = call
        .path
        .trim_end_matches("/info/refs")
        .trim_end_matches("/git-upload-pack");
    let claim = Claim {
        credential: &format!("{id}/{}/{REGION}/codecommit/aws4_request", time.get(..8)?),
        session,
        time,
        canonical: format!("GIT\n{path}\n\nhost:{GIT}\n\nhost\n"),
        signature,
    };
    claim.signer(call.iam, "codecommit").ok()
}

/// Who has signed this token for the cluster `prod`.
pub(super) fn cluster_user(iam: &Iam, token: &str) -> Option<String> {
    let url = BASE64_URL_SAFE_NO_PAD
        .decode(token.strip_prefix("k8s-aws-v1.")?)
        .ok()?;
    let query = str::from_utf8(&url)
        .ok()?
        .strip_prefix(&format!("https://{STS}/?"))?;
    let fields = crate::bucket::fields(query.as_bytes());
    let field = |name: &str| fields.get(name).map_or("", String::as_str);
    let expires: u32 = field("X-Amz-Expires").parse().ok()?;
    let (names, lines) = (
        field("X-Amz-SignedHeaders"),
        format!("host:{STS}\nx-k8s-aws-id:prod\n"),
    );
    let claim = Claim {
        credential: field("X-Amz-Credential"),
        session: field("X-Amz-Security-Token"),
        time: field("X-Amz-Date"),
        canonical: [
            "GET",
            "/",
            &canonical_query(query),
            &lines,
            names,
            &sha256(b""),
        ]
        .join("\n"),
        signature: field("X-Amz-Signature"),
    };
    let is_question = field("Action") == "GetCallerIdentity" && expires <= 900;
    claim.signer(iam, "sts").ok().filter(|_| is_question)
}

fn new_keys(iam: &Iam, who: &str, session: String) -> [String; 2] {
    let secret = iam.new_secret();
    let id = format!(
        "AKIA{:0>16}",
        secret.replace(|c: char| !c.is_ascii_digit(), "")
    );
    iam.register_keys(
        &id,
        AwsKeys {
            who: who.into(),
            secret: secret.clone(),
            session,
        },
    );
    [id, secret]
}

pub(super) fn lasting_keys(iam: &Iam, who: &str) -> [String; 2] {
    new_keys(iam, who, String::new())
}

/// The instance's metadata service of version 2, and the agent of EKS Pod Identity.
pub(super) fn metadata(call: &Call) -> Result<Response> {
    const ROLES: &str = "/latest/meta-data/iam/security-credentials/";
    let header = |name| call.request.header(name);
    let has_session = header("x-aws-ec2-metadata-token") == "session";
    let who = if call.is("PUT", "/latest/api/token")
        && !header("x-aws-ec2-metadata-token-ttl-seconds").is_empty()
    {
        return Ok(Response::new(200, "session"));
    } else if call.is("GET", ROLES) && has_session {
        return Ok(Response::new(200, "node"));
    } else if call.is("GET", &format!("{ROLES}node")) && has_session {
        "node"
    } else if call.is("GET", "/v1/credentials") && header("authorization") == "proof" {
        "pod"
    } else {
        return Ok(Response::new(401, ""));
    };
    let session = call.iam.new_secret();
    let [id, secret] = new_keys(call.iam, who, session.clone());
    let end = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(6)).to_string();
    call.iam.note(who, "sign in");
    reply(
        200,
        &json!({"AccessKeyId": id, "SecretAccessKey": secret, "Token": session, "Expiration": end}),
    )
}
