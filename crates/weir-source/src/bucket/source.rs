//! What a Bucket asks for.

use std::time::Duration;

use weir_auth::Transport;

use crate::error::fault;
use crate::net::secrets;
use crate::{Cloud, Identity, Result, SecretData};

/// A Bucket's spec, with the entries of the Secrets that it names. Empty text counts as unset.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    /// The kind of service.
    pub provider: Provider,
    /// For S3, `host[:port]`. For Azure, the account's URL. For Google, it is ignored.
    pub endpoint: String,
    /// The bucket or container.
    pub bucket: String,
    /// For S3. Without it, the endpoint or else the server says which.
    pub region: String,
    /// Only keys that begin with this text are taken. It stays in their paths.
    pub prefix: String,
    /// Patterns that follow those of the `.sourceignore` at the bucket's root.
    pub ignore: String,
    /// For S3: plain HTTP.
    pub insecure: bool,
    /// The entries of `secretRef`, as each [`Provider`] describes them.
    pub secret: Option<SecretData>,
    /// Who a cloud's provider is asked as, if there is no `secret`.
    pub identity: Option<Identity>,
    /// For S3: where keys come from if there is no `secret`.
    pub sts: Option<Sts>,
    /// The entries of `certSecretRef`. For Google and Azure they serve the issuer of tokens too.
    pub cert_secret: Option<SecretData>,
    /// The entries of `proxySecretRef`.
    pub proxy_secret: Option<SecretData>,
    /// An emulator's URL, in place of `https://storage.googleapis.com`. No field of a Bucket sets it.
    pub google_api: Option<String>,
    /// The limit on the listing, and then again on the downloads.
    pub timeout: Duration,
}

/// A Bucket's `provider`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    /// S3 with `accesskey` and `secretkey`, or with [`Sts`], or else anonymous.
    Generic,
    /// S3 with `accesskey` and `secretkey`.
    Aws,
    /// With `serviceaccount`, which must be a service account's key.
    Gcp,
    /// With the first of: `tenantId` and `clientId` with `clientSecret` or `clientCertificate`;
    /// `clientId` alone, for a managed identity; `accountKey`; `sasKey`.
    Azure,
}

impl Provider {
    /// Whether a source with this Secret, or with none, signs in by its [`identity`](Source::identity).
    pub fn needs_identity(self, secret: Option<&SecretData>) -> bool {
        match (self, secret) {
            (Self::Generic, _) => false,
            (_, None) => true,
            (Self::Azure, Some(secret)) => {
                let has = |key| weir_auth::secret::entry(secret, key).is_some();
                has("clientId") && !has("clientSecret") && !has("clientCertificate")
            }
            (_, Some(_)) => false,
        }
    }
}

/// A Bucket's `sts`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sts {
    /// One that does not fit the bucket's is an [`InvalidProvider`](crate::ErrorKind).
    pub provider: StsProvider,
    /// The service's URL.
    pub endpoint: String,
    /// `username` and `password`.
    pub secret: Option<SecretData>,
    /// The entries of its own `certSecretRef`.
    pub cert_secret: Option<SecretData>,
}

/// A Bucket's `sts.provider`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StsProvider {
    /// For [`Provider::Aws`]. It names Amazon's STS for the source's identity.
    Aws,
    /// For [`Provider::Generic`]: MinIO's AssumeRoleWithLDAPIdentity.
    Ldap,
}

impl Source {
    /// A source with no Secret, and Flux's defaults.
    pub fn new(provider: Provider, endpoint: impl Into<String>, bucket: impl Into<String>) -> Self {
        Self {
            provider,
            endpoint: endpoint.into(),
            bucket: bucket.into(),
            region: String::new(),
            prefix: String::new(),
            ignore: String::new(),
            insecure: false,
            secret: None,
            identity: None,
            sts: None,
            cert_secret: None,
            proxy_secret: None,
            google_api: None,
            timeout: Duration::from_secs(60),
        }
    }

    /// Through the source's proxy, with these TLS files.
    pub(super) fn transport(&self, cert_secret: Option<&SecretData>) -> Result<Transport> {
        let proxy = self.proxy_secret.as_ref().map(Transport::proxy_from_secret);
        Ok(Transport {
            tls: secrets::tls(cert_secret, None)?,
            proxy: proxy.transpose()?,
        })
    }

    /// Its identity, and the transport that goes with that. `needs` would do in its place.
    pub(super) fn workload(
        &self,
        transport: Transport,
        needs: &str,
    ) -> Result<(Identity, Transport)> {
        let missing = || {
            fault!(
                InvalidCredentials,
                "secretRef must name a Secret with {needs}"
            )
        };
        Ok(self
            .identity
            .as_ref()
            .ok_or_else(missing)?
            .through(transport))
    }

    /// The cloud and the identity, if it is that which signs in.
    pub(super) fn acting(&self) -> Option<(Cloud, &Identity)> {
        let cloud = match self.provider {
            Provider::Generic => return None,
            Provider::Aws => Cloud::Aws,
            Provider::Azure => Cloud::Azure,
            Provider::Gcp => Cloud::Gcp,
        };
        let is_needed = self.provider.needs_identity(self.secret.as_ref());
        Some((cloud, self.identity.as_ref().filter(|_| is_needed)?))
    }

    /// The bucket's name, if it is one name of a path and no more.
    pub(super) fn checked_bucket(&self) -> Result<&str> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-:$".contains(c);
        match self.bucket.chars().all(is_allowed) && !matches!(&*self.bucket, "" | "." | "..") {
            true => Ok(&self.bucket),
            false => Err(fault!(
                InvalidReference,
                "'{}' is not a bucket's name; a folder in it belongs in 'prefix'",
                self.bucket
            )),
        }
    }
}
