//! Trading a token, or keys, for the keys of a role.

use reqwest::Method;
use url::Url;
use weir_auth::{Lease, fault};

use super::{Keys, Unsigned, address, query, signed};
use crate::call::{self, Answer, element};
use crate::text::life_until;
use crate::{Identity, Result};

pub(super) const VERSION: (&str, &str) = ("Version", "2011-06-15");
const LONGEST_SESSION_NAME: usize = 64;

pub(super) fn endpoint(identity: &Identity, region: &str) -> Result<Url> {
    let given = identity.holder.sts_endpoint.clone();
    given.map_or_else(|| address::endpoint(identity, "sts", region), Ok)
}

pub(super) async fn web_identity(
    identity: &Identity,
    region: &str,
    role: &str,
    session: &str,
    token: &str,
) -> Result<Lease<Keys>> {
    let url = endpoint(identity, region)?;
    let request = identity
        .client_for(&url)?
        .request(Method::POST, url)
        .form(&[
            ("Action", "AssumeRoleWithWebIdentity"),
            VERSION,
            ("RoleArn", role),
            (
                "RoleSessionName",
                &session[..session.floor_char_boundary(LONGEST_SESSION_NAME)],
            ),
            ("WebIdentityToken", token),
        ]);
    let keys = call::ask(request).await.and_then(read);
    let keys = keys.map_err(call::needs(
        "sts:AssumeRoleWithWebIdentity in the role's trust policy",
    ));
    keys.map_err(|error| refusal_as_credentials(error.context("STS")))
}

/// `more` are further parameters, and `source` gives the keys that ask.
pub(super) async fn assume<F: Future<Output = Result<Lease<Keys>>>>(
    identity: &Identity,
    region: &str,
    role: &str,
    more: &[(&str, &str)],
    source: impl Fn() -> F,
) -> Result<Lease<Keys>> {
    let fixed = [("Action", "AssumeRole"), VERSION, ("RoleArn", role)];
    let is_named = more.iter().any(|(name, _)| *name == "RoleSessionName");
    // A trust policy that was written for sops may ask for this start.
    let session = (!is_named).then_some(("RoleSessionName", "sops@weir"));
    let body = query(fixed.into_iter().chain(session).chain(more.iter().copied()));
    let url = endpoint(identity, region)?;
    let request = Unsigned {
        method: Method::POST,
        headers: &[("content-type", "application/x-www-form-urlencoded")],
        body: body.as_bytes(),
        ..Unsigned::get(&url, "sts", region)
    };
    let answer = call::ask_with(source, |keys| signed(identity, keys, &request)).await?;
    let keys = read(answer).map_err(call::needs(format!("sts:AssumeRole on '{role:.120}'")));
    keys.map_err(|error| refusal_as_credentials(error.context("STS")))
}

/// So that no caller takes it for a refusal of its own request.
fn refusal_as_credentials(mut error: crate::Error) -> crate::Error {
    if !error.is_outage() {
        error.kind = crate::ErrorKind::InvalidCredentials;
    }
    error
}

fn read(answer: Answer) -> Result<Lease<Keys>> {
    let body = answer.success()?;
    let text = |name| {
        let text = element(&body, name).filter(|text| !text.is_empty());
        text.ok_or_else(|| fault!(InvalidData, "the answer has no '{name}'"))
    };
    let keys = Keys {
        id: text("AccessKeyId")?,
        secret: text("SecretAccessKey")?,
        session_token: Some(text("SessionToken")?),
    };
    Ok(Lease::new(keys, life_until(&text("Expiration")?.into())))
}
