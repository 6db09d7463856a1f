//! What a source asks of a registry.

use std::time::Duration;

use weir_auth::secret::{entry, one_line};
use weir_auth::{Login, Transport};

use super::parse::docker_config::{self, Auth};
use super::parse::name::{Name, is_digest, is_tag};
use super::sign_in::SignIn;
use crate::error::fault;
use crate::net::secrets;
use crate::{Cloud, Identity, Result, SecretData};

/// How a repository is reached, with the entries of the Secrets that are named for it.
#[derive(Clone)]
pub struct Source {
    /// `oci://<host>/<path>`, with no tag or digest. For charts, the folder that holds them.
    pub url: String,
    /// What to sign in with.
    pub credentials: Credentials,
    /// The entries of `certSecretRef`.
    pub cert_secret: Option<SecretData>,
    /// The entries of `proxySecretRef`.
    pub proxy_secret: Option<SecretData>,
    /// Allows plain HTTP, where HTTPS fails or is slow to answer. Certificates are still checked.
    pub insecure: bool,
    /// The limit on each call.
    pub timeout: Duration,
}

/// Where a registry's login comes from. No case falls back on another.
#[derive(Clone, Default)]
pub enum Credentials {
    /// Nowhere.
    #[default]
    Anonymous,
    /// The `.dockerconfigjson` or `.dockercfg` of each Secret: that of `secretRef` first, then the
    /// ServiceAccount's. If no entry fits the repository, access is anonymous.
    PullSecrets(Vec<SecretData>),
    /// A HelmRepository's `secretRef`: `username` and `password`, or a Docker config that must
    /// have an entry for the host. It may hold TLS files too.
    Helm(SecretData),
    /// This one.
    Login(Login),
    /// What this identity gets from its cloud, whose registry the host must be. Only over HTTPS.
    Cloud(Cloud, Identity),
    /// The token of this identity's account itself.
    Account(Identity),
}

/// An OCIRepository's `ref`. The first of `digest`, `semver` and `tag` that is set and not empty
/// wins. With none, it is the tag `latest`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reference {
    /// `sha256:<hex>`.
    pub digest: Option<String>,
    /// A range of versions, of which the highest tag is taken.
    pub semver: Option<String>,
    /// A regular expression that must be found in a tag for `semver` to consider it.
    pub semver_filter: Option<String>,
    /// A tag.
    pub tag: Option<String>,
}

/// One manifest's name in a repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A tag, which may move.
    Tag(String),
    /// A digest.
    Digest(String),
}

impl Target {
    /// The tag or digest, if it is well formed.
    pub(super) fn checked(&self) -> Result<&str> {
        match self {
            Self::Tag(tag) if is_tag(tag) => Ok(tag),
            Self::Digest(digest) if is_digest(digest) => Ok(digest),
            Self::Tag(tag) => Err(fault!(
                InvalidReference,
                "'{tag}' is not a tag, which has up to 128 letters, digits and '_.-'"
            )),
            Self::Digest(digest) => Err(fault!(
                InvalidReference,
                "'{digest}' is not a digest such as 'sha256:<64 hex digits>'"
            )),
        }
    }
}

impl Source {
    /// An anonymous source with Flux's defaults.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            credentials: Credentials::Anonymous,
            cert_secret: None,
            proxy_secret: None,
            insecure: false,
            timeout: Duration::from_secs(60),
        }
    }

    pub(super) fn transport(&self) -> Result<Transport> {
        let helm_secret = match &self.credentials {
            Credentials::Helm(secret) => Some(secret),
            _ => None,
        };
        Ok(Transport {
            tls: secrets::tls(self.cert_secret.as_ref(), helm_secret)?,
            proxy: self
                .proxy_secret
                .as_ref()
                .map(Transport::proxy_from_secret)
                .transpose()?,
        })
    }
}

impl Credentials {
    /// With the transport that the source may then use.
    pub(super) fn sign_in(&self, name: &Name, transport: Transport) -> Result<(SignIn, Transport)> {
        let login = match self {
            Self::Cloud(cloud, identity) => {
                identity.check_registry(*cloud, &name.host)?;
                let (identity, transport) = identity.through(transport);
                return Ok((SignIn::Cloud(*cloud, identity), transport));
            }
            Self::Account(identity) => return Ok((SignIn::Account(identity.clone()), transport)),
            Self::Anonymous => Ok(None),
            Self::Login(login) => Ok(Some(login.clone())),
            Self::PullSecrets(secrets) => {
                docker_config::best_for(&auths(secrets)?, name).map_or(Ok(None), login)
            }
            Self::Helm(secret) => {
                let auths = auths(std::slice::from_ref(secret))?;
                let of_host = || auths.iter().find(|auth| auth.has_host_of(name));
                match docker_config::best_for(&auths, name).or_else(of_host) {
                    Some(auth) => login(auth),
                    None if auths.is_empty() => secrets::password(secret),
                    None => Err(fault!(
                        InvalidCredentials,
                        "no auth config for '{}' in the docker-registry Secret",
                        name.host
                    )),
                }
            }
        };
        Ok((SignIn::Fixed(login?), transport))
    }
}

fn auths(secrets: &[SecretData]) -> Result<Vec<Auth>> {
    let mut auths = Vec::new();
    for secret in secrets {
        for key in [".dockerconfigjson", ".dockercfg"] {
            if let Some(file) = entry(secret, key) {
                let parsed = docker_config::parse(&crate::text(file));
                auths.extend(
                    parsed.map_err(|cause| fault!(InvalidCredentials, "'{key}': {cause}"))?,
                );
            }
        }
    }
    Ok(auths)
}

fn login(auth: &Auth) -> Result<Option<Login>> {
    if let Some(token) = auth.text("registrytoken") {
        return Ok(Some(Login::Bearer(token.into())));
    }
    if let Some(token) = auth.text("identitytoken") {
        return Ok(Some(Login::RefreshToken(token.into())));
    }
    let pair = auth
        .pair()
        .map_err(|cause| fault!(InvalidCredentials, "{cause}"))?;
    Ok(pair.map(|[username, password]| Login::Password {
        username,
        password: one_line(&password),
    }))
}
