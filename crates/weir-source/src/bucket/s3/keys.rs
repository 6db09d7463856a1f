//! S3's access keys: where they come from, and the signatures (version 4) that they make.

use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use ring::digest::{SHA256, digest};
use ring::hmac;
use url::{Position, Url, form_urlencoded};
use weir_auth::secret::word;
use weir_auth::{Login, http};

use crate::bucket::source::{Provider, Source, Sts, no_workload_identity};
use crate::bucket::{parse, wire};
use crate::error::fault;
use crate::net::{Deadline, secrets};
use crate::{Result, lock};

const NEEDS: &str = "'accesskey' and 'secretkey'";

#[derive(Clone)]
pub(super) struct Keys {
    id: String,
    secret: String,
    session_token: Option<String>,
}

/// Keys that expire.
#[derive(Clone)]
pub(super) struct Lease {
    keys: Keys,
    renew_at: Timestamp,
}

impl Keys {
    /// `None` for anonymous access.
    pub(super) async fn of(
        source: &Source,
        lease: &Mutex<Option<Lease>>,
        deadline: Deadline,
    ) -> Result<Option<Self>> {
        match (&source.secret, source.provider, &source.sts) {
            (Some(secret), ..) => match ["accesskey", "secretkey"].map(|key| word(secret, key)) {
                [Some(id), Some(secret)] => Ok(Some(Self {
                    id,
                    secret,
                    session_token: None,
                })),
                // As in Flux, for a Secret whose template was given no values.
                [None, None] if secret.contains_key("accesskey") => Ok(None),
                _ => Err(fault!(InvalidCredentials, "the Secret must have {NEEDS}")),
            },
            (None, Provider::Aws, _) => Err(no_workload_identity(NEEDS)),
            (None, _, None) => Ok(None),
            (None, _, Some(sts)) => {
                let known = lock(lease).clone();
                let fresh = match known.filter(|lease| Timestamp::now() < lease.renew_at) {
                    Some(known) => known,
                    None => (Lease::by_ldap(source, sts, deadline).await)
                        .map_err(|it| it.context("STS"))?,
                };
                Ok(Some(lock(lease).insert(fresh).keys.clone()))
            }
        }
    }

    /// The headers that authorize a GET of `url`, whose path and query are in their canonical form.
    pub(super) fn sign(
        &self,
        url: &Url,
        region: &str,
        now: Timestamp,
    ) -> Vec<(&'static str, String)> {
        let hash = |text: &str| hex::encode(digest(&SHA256, text.as_bytes()));
        let (time, no_body) = (now.strftime("%Y%m%dT%H%M%SZ").to_string(), hash(""));
        let mut headers = vec![
            (
                "host",
                url[Position::BeforeHost..Position::AfterPort].to_owned(),
            ),
            ("x-amz-content-sha256", no_body.clone()),
            ("x-amz-date", time.clone()),
        ];
        headers.extend(
            self.session_token
                .clone()
                .map(|it| ("x-amz-security-token", it)),
        );
        let names = Vec::from_iter(headers.iter().map(|(name, _)| *name)).join(";");
        let lines = String::from_iter(
            headers
                .iter()
                .map(|(name, value)| format!("{name}:{value}\n")),
        );
        let (path, query) = (url.path(), url.query().unwrap_or_default());
        let request = hash(&format!(
            "GET\n{path}\n{query}\n{lines}\n{names}\n{no_body}"
        ));
        let parts = [&time[..8], region, "s3", "aws4_request"];
        let scope = parts.join("/");
        let message = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{request}");
        // Each part of the scope derives the next key, and the last key signs the message.
        let first = format!("AWS4{}", self.secret).into_bytes();
        let signature = parts
            .into_iter()
            .chain([&*message])
            .fold(first, |key, part| {
                let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
                hmac::sign(&key, part.as_bytes()).as_ref().to_vec()
            });
        // The client sets the host itself.
        headers[0] = (
            "authorization",
            format!(
                "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
                self.id,
                hex::encode(signature)
            ),
        );
        headers
    }
}

impl Lease {
    async fn by_ldap(source: &Source, sts: &Sts, deadline: Deadline) -> Result<Self> {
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
        let now = Timestamp::now();
        let life = end
            .parse()
            .map_or(SignedDuration::ZERO, |end| now.duration_until(end));
        Ok(Self {
            keys: Keys {
                id,
                secret,
                session_token: Some(session_token).filter(|token| !token.is_empty()),
            },
            renew_at: now.checked_add(life / 5 * 4).unwrap_or(now),
        })
    }
}
