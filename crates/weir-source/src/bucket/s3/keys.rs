//! Where S3's access keys come from.

use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use url::form_urlencoded;
use weir_auth::secret::word;
use weir_auth::{Lease, Login, Transport, http};
use weir_cloud::aws::Keys;

use super::address::Address;
use crate::bucket::source::{Provider, Source, Sts};
use crate::bucket::{parse, wire};
use crate::error::fault;
use crate::net::{Deadline, secrets};
use crate::{Result, lock};

const NEEDS: &str = "'accesskey' and 'secretkey'";

/// `None` for anonymous access. Keys that expire are left in `lease`.
pub(super) async fn of(
    source: &Source,
    address: &Address<'_>,
    transport: &mut Transport,
    lease: &Mutex<Option<Lease<Keys>>>,
    deadline: Deadline,
) -> Result<Option<Keys>> {
    let fresh = match (&source.secret, source.provider, &source.sts) {
        (Some(secret), ..) => {
            return match ["accesskey", "secretkey"].map(|key| word(secret, key)) {
                [Some(id), Some(secret)] => Ok(Some(Keys {
                    id,
                    secret,
                    session_token: None,
                })),
                // As in Flux, for a Secret whose template was given no values.
                [None, None] if secret.contains_key("accesskey") => Ok(None),
                _ => Err(fault!(InvalidCredentials, "the Secret must have {NEEDS}")),
            };
        }
        (None, Provider::Aws, sts) => {
            let mut identity;
            (identity, *transport) = source.workload(transport.clone(), NEEDS)?;
            if let Some(sts) = sts {
                identity = (identity.with_sts(&sts.endpoint))
                    .map_err(|it| fault!(InvalidProvider, "{it}"))?;
            }
            let url = address.by_path();
            let keys = identity.s3_keys(&url, address.region.as_deref()).await?;
            // A proxy could read a session's token in a plain request.
            if url.scheme() != "https" && keys.value().session_token.is_some() {
                transport.proxy = None;
            }
            keys
        }
        (None, _, None) => return Ok(None),
        (None, _, Some(sts)) => {
            let known = lock(lease).clone();
            match known.filter(Lease::is_fresh) {
                Some(known) => known,
                None => (by_ldap(source, sts, deadline).await).map_err(|it| it.context("STS"))?,
            }
        }
    };
    Ok(Some(lock(lease).insert(fresh).value().clone()))
}

async fn by_ldap(source: &Source, sts: &Sts, deadline: Deadline) -> Result<Lease<Keys>> {
    let url = wire::endpoint("sts.endpoint", &sts.endpoint)?;
    let login = sts.secret.as_ref().map(secrets::password).transpose()?;
    let Some(Login::Password { username, password }) = login.flatten() else {
        return Err(fault!(
            InvalidCredentials,
            "'username' and 'password' are required"
        ));
    };
    let [username, password] =
        [username, password].map(|it| String::from_iter(form_urlencoded::byte_serialize(&it)));
    let form = format!(
        "Action=AssumeRoleWithLDAPIdentity&Version=2011-06-15&LDAPUsername={username}&LDAPPassword={password}"
    );
    let client = source.transport(sts.cert_secret.as_ref())?.client()?;
    let request = (client
        .request(Method::POST, url)
        .staying_outside()
        .retrying(deadline))
    .fixed_header(CONTENT_TYPE, "application/x-www-form-urlencoded")
    .body(form.into());
    let response = request.answer().await?;
    // MinIO answers a wrong password with 400.
    if response.status() == 400 {
        return Err(fault!(Refused, "the login was refused (400 Bad Request)"));
    }
    let body = http::read_to_vec(wire::judge(response).await?, wire::SHORT_ANSWER).await?;
    let paths = [
        "AccessKeyId",
        "SecretAccessKey",
        "SessionToken",
        "Expiration",
    ]
    .map(|name| format!("/AssumeRoleWithLDAPIdentityResult/Credentials/{name}"));
    let paths = paths.each_ref().map(String::as_str);
    let texts = parse::texts(&body, "AssumeRoleWithLDAPIdentityResponse", paths);
    let [id, secret, session_token, end] = texts.map_err(wire::invalid)?;
    if id.is_empty() || secret.is_empty() {
        return Err(wire::invalid("it has no keys"));
    }
    let life = end
        .parse()
        .ok()
        .map(|end| Timestamp::now().duration_until(end));
    let life = life.and_then(|life| life.try_into().ok());
    let keys = Keys {
        id,
        secret,
        session_token: Some(session_token).filter(|token| !token.is_empty()),
    };
    Ok(Lease::new(keys, life.unwrap_or(Duration::ZERO)))
}
