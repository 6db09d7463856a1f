//! A GitRepository's fetch.

use std::time::Duration;

use weir_auth::{GitHubApp, Lease, Tokens};

use super::mirror::Mirror;
use super::submodules::Submodules;
use super::{Commit, Job, Reference};
use crate::error::fault;
use crate::net::{Address, Credentials, Endpoint};
use crate::{
    Cloud, Error, ErrorKind, Identity, Result, SecretData, Selection, Snapshot, VerifyMode,
    signature,
};

/// What a GitRepository asks for, with the entries of the Secrets that it names.
#[derive(Clone)]
pub struct GitSource {
    /// An `http`, `https` or `ssh` URL.
    pub url: String,
    /// Which commit.
    pub reference: Reference,
    /// The entries of `secretRef`.
    pub secret: Option<SecretData>,
    /// The entries of `proxySecretRef`.
    pub proxy_secret: Option<SecretData>,
    /// Where the credential comes from.
    pub provider: Provider,
    /// Whether submodules are fetched.
    pub recurse_submodules: bool,
    /// The limit on the whole fetch.
    pub timeout: Duration,
}

/// Where the credential comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    /// The Secret holds it.
    #[default]
    Generic,
    /// The Secret describes a GitHub App.
    GitHub,
    /// This identity gets it, for CodeCommit or Azure DevOps. The Secret gives only TLS files.
    Cloud(Cloud, Identity),
}

impl GitSource {
    /// An anonymous source with Flux's defaults.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            reference: Reference::default(),
            secret: None,
            proxy_secret: None,
            provider: Provider::Generic,
            recurse_submodules: false,
            timeout: Duration::from_secs(60),
        }
    }

    fn credentials<'a>(&'a self, tokens: &'a Tokens) -> Result<Credentials<'a>> {
        const NEEDS_APP: &str =
            "secretRef with github app data must be specified when provider is set to github";
        match (&self.provider, self.secret.as_ref().map(GitHubApp::is_in)) {
            (Provider::GitHub, None) => Err(fault!(MissingProviderSecret, "{NEEDS_APP}")),
            (Provider::GitHub, Some(false)) => Err(fault!(InvalidProvider, "{NEEDS_APP}")),
            (Provider::Generic, Some(true)) => Err(fault!(
                InvalidProvider,
                "secretRef has github app data but provider is not set to github"
            )),
            (provider, _) => Ok(Credentials {
                secret: self.secret.as_ref(),
                proxy: self.proxy_secret.as_ref(),
                github_app: (*provider == Provider::GitHub).then_some(tokens),
                cloud: match provider {
                    Provider::Cloud(cloud, identity) => Some((*cloud, identity)),
                    _ => None,
                },
                user: None,
            }),
        }
    }

    fn same_access(&self, other: &Self) -> bool {
        (&self.url, &self.secret, &self.proxy_secret, &self.provider)
            == (
                &other.url,
                &other.secret,
                &other.proxy_secret,
                &other.provider,
            )
    }
}

/// A fetched commit.
#[derive(Clone)]
pub struct Checkout {
    revision: String,
    commit: Commit,
    tree: Snapshot,
}

impl Checkout {
    /// Flux's name for it, such as `main@sha1:<hex>`.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    /// The commit's hash.
    pub fn commit(&self) -> String {
        self.commit.id.to_string()
    }

    /// The first line of the commit's message, cut at 50 characters as in Flux's events.
    pub fn subject(&self) -> &str {
        &self.commit.subject
    }

    /// The files that the source publishes: `selection` and Flux's ignore rules, applied.
    pub fn snapshot(&self, selection: &Selection) -> Result<Snapshot> {
        selection.apply(&self.tree)
    }

    /// Checks signatures against a Secret of public keys, and returns Flux's message for success.
    pub fn verify(&self, mode: VerifyMode, keys: &SecretData) -> Result<String> {
        signature::verify(&self.commit, mode, keys)
    }
}

impl std::fmt::Debug for Checkout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Checkout({})", self.revision)
    }
}

/// What is kept for one key between fetches.
#[derive(Default)]
pub(crate) struct SourceState {
    /// The request whose credentials fetched all of the rest.
    owner: Option<GitSource>,
    /// Kept because a passphrase is slow by design.
    endpoint: Option<Endpoint>,
    mirror: Mirror,
    submodules: Submodules,
}

impl SourceState {
    pub(crate) fn fetch(&mut self, source: &GitSource, job: &Job) -> Result<Checkout> {
        if !self
            .owner
            .as_ref()
            .is_some_and(|owner| owner.same_access(source))
        {
            *self = Self::default();
            self.owner = Some(source.clone());
        }
        let address = Address::parse(&source.url, &["http", "https", "ssh"])?;
        let credentials = source.credentials(&job.tokens)?;
        let mut may_renew = credentials.cloud.is_some();
        loop {
            let endpoint = match self.endpoint.take() {
                Some(endpoint) if endpoint.lease().is_none_or(Lease::is_fresh) => endpoint,
                _ => Endpoint::new(address.clone(), credentials, job.deadline)?,
            };
            let checkout = self.checkout(source, &endpoint, credentials, job);
            let endpoint = self.endpoint.insert(endpoint);
            let Err(error) = checkout else {
                return checkout;
            };
            // GitHub hides a repository from a token that may not read it.
            if matches!(error.kind(), ErrorKind::Refused | ErrorKind::NotFound) {
                endpoint.lease().inspect(|lease| lease.discard());
            }
            if error.kind() != ErrorKind::Refused || !std::mem::take(&mut may_renew) {
                let error = in_flux_words(error, &endpoint.address);
                return Err(match credentials.cloud {
                    Some((cloud, identity)) => {
                        error.blaming(identity.on(cloud), cloud.right_to_fetch())
                    }
                    None => error,
                });
            }
        }
    }

    fn checkout(
        &mut self,
        source: &GitSource,
        endpoint: &Endpoint,
        credentials: Credentials,
        job: &Job,
    ) -> Result<Checkout> {
        let commit = self.mirror.sync(endpoint, &source.reference.want()?, job)?;
        let mut tree = commit.tree.clone();
        if source.recurse_submodules {
            tree = self.submodules.fill(tree, endpoint, credentials, job)?;
        }
        Ok(Checkout {
            revision: source.reference.revision(commit.name.as_deref(), commit.id),
            tree: Snapshot::new(tree, job.limits),
            commit,
        })
    }
}

fn in_flux_words(error: Error, address: &Address) -> Error {
    match error.kind() {
        ErrorKind::EmptyRepository => error,
        _ => error.context(format_args!(
            "failed to checkout and determine revision: unable to clone '{address}'"
        )),
    }
}
