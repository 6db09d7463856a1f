//! An address joined with the credentials for it, by Flux's rules for Secrets.

use bytes::Bytes;
use reqwest::header::HeaderValue;
use weir_auth::{GitHubApp, Grant, Lease, Tls, TokenRequest, Tokens, Transport, http};
use weir_net::Proxy;

use super::smart_http::SmartHttp;
use super::ssh::Ssh;
use super::ssh_login::Login;
use super::{Address, Deadline, LocalUser, line, word};
use crate::error::fault;
use crate::{Cloud, Identity, Result, SecretData};

/// All that a fetch may use to get in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Credentials<'a> {
    pub(crate) secret: Option<&'a SecretData>,
    pub(crate) proxy: Option<&'a SecretData>,
    /// Set if the Secret describes a GitHub App.
    pub(crate) github_app: Option<&'a Tokens>,
    pub(crate) cloud: Option<(Cloud, &'a Identity)>,
    pub(crate) user: Option<&'a LocalUser>,
}

/// A remote that is ready to be connected to.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) address: Address,
    proxy: Option<Proxy>,
    access: Access,
}

#[derive(Clone)]
enum Access {
    /// With the life of what the header holds, if that expires.
    Http(http::Client, Option<HeaderValue>, Option<Lease<()>>),
    Ssh(std::sync::Arc<Login>),
    Local,
}

/// A conversation with `git-upload-pack`.
pub(crate) enum Wire {
    Http(Box<SmartHttp>),
    Ssh(Box<Ssh>),
}

impl Endpoint {
    pub(crate) fn new(
        address: Address,
        credentials: Credentials,
        deadline: Deadline,
    ) -> Result<Self> {
        let proxy = credentials
            .proxy
            .map(Transport::proxy_from_secret)
            .transpose()?;
        let access = Access::new(&address, credentials, proxy.as_ref(), deadline)
            .map_err(|error| error.context("failed to configure authentication options"))?;
        Ok(Self {
            address,
            proxy,
            access,
        })
    }

    /// A submodule's remote. The repository chooses its host, so a password, a token or a client
    /// certificate goes along only to this same origin. An SSH key is guarded by `known_hosts`.
    pub(crate) fn submodule(
        &self,
        url: &str,
        credentials: Credentials,
        deadline: Deadline,
    ) -> Result<Self> {
        let address = self.address.submodule(url)?;
        let same_origin = address.url.origin() == self.address.url.origin();
        let both_ssh = address.is_ssh() && self.address.is_ssh();
        // CodeCommit's password is for one repository.
        let is_reusable = credentials.cloud.is_none() && address.url.username().is_empty();
        if both_ssh || (same_origin && is_reusable) {
            return Ok(Self {
                address,
                ..self.clone()
            });
        }
        let mut secret = credentials.secret.cloned().unwrap_or_default();
        if !address.is_ssh() && !same_origin {
            secret.retain(|key, _| matches!(key.as_str(), "ca.crt" | "caFile"));
        }
        let credentials = Credentials {
            secret: Some(&secret),
            github_app: credentials.github_app.filter(|_| same_origin),
            cloud: credentials.cloud.filter(|_| same_origin),
            ..credentials
        };
        Self::new(address, credentials, deadline)
    }

    /// The life of what it signs in with, if that expires.
    pub(crate) fn lease(&self) -> Option<&Lease<()>> {
        match &self.access {
            Access::Http(_, _, lease) => lease.as_ref(),
            _ => None,
        }
    }

    /// Opens a conversation, whose first answer is the list of refs.
    pub(crate) fn connect(&self, deadline: Deadline) -> Result<Wire> {
        deadline.run(async {
            match &self.access {
                Access::Http(client, authorization, _) => {
                    let url = self.address.without_credentials();
                    let http = SmartHttp::connect(client.clone(), url, authorization.clone());
                    Ok(Wire::Http(Box::new(http.await?)))
                }
                Access::Ssh(login) => {
                    let ssh = Ssh::connect(&self.address, login, self.proxy.as_ref(), deadline);
                    Ok(Wire::Ssh(Box::new(ssh.await?)))
                }
                Access::Local => Err(fault!(InvalidUrl, "a local folder has no server")),
            }
        })
    }
}

impl Access {
    fn new(
        address: &Address,
        credentials: Credentials,
        proxy: Option<&Proxy>,
        deadline: Deadline,
    ) -> Result<Self> {
        let no_secret = SecretData::new();
        let secret = credentials.secret.unwrap_or(&no_secret);
        if address.local_path().is_some() {
            return Ok(Self::Local);
        }
        if address.is_ssh() {
            let login = match credentials.user {
                Some(user) => Login::from_user(user),
                None => Login::from_secret(secret)?,
            };
            return Ok(Self::Ssh(login.into()));
        }
        let transport = Transport {
            tls: Tls::from_secret(secret),
            proxy: proxy.cloned(),
        };
        if let Some((cloud, identity)) = credentials.cloud {
            let (identity, transport) = identity.through(transport);
            let login = deadline.run(identity.git_login(cloud, &address.without_credentials()))?;
            let (header, lease) = (login.value().header()?, login.derive(()));
            return Ok(Self::Http(transport.client()?, header, Some(lease)));
        }
        let client = transport.client()?;
        let Some(tokens) = credentials.github_app else {
            return Ok(Self::Http(client, authorization(address, secret)?, None));
        };
        let grant = Grant::GitHubApp(GitHubApp::from_secret(secret)?);
        let token = deadline.run(tokens.token(&TokenRequest { grant, transport }))?;
        let authorization = http::basic(b"x-access-token", token.secret().as_bytes())?;
        Ok(Self::Http(
            client,
            Some(authorization),
            Some(token.derive(())),
        ))
    }
}

fn authorization(address: &Address, secret: &SecretData) -> Result<Option<HeaderValue>> {
    if let Some(token) = word(secret, "bearerToken") {
        return Ok(Some(http::bearer(&token)?));
    }
    let username = line(secret, "username").unwrap_or_else(|| address.username());
    let password = line(secret, "password").unwrap_or_else(|| address.password());
    match (username.is_empty(), password.is_empty()) {
        (true, true) => Ok(None),
        (true, false) => Err(fault!(
            InvalidCredentials,
            "'password' requires 'username' to be set"
        )),
        (false, _) => Ok(Some(http::basic(&username, &password)?)),
    }
}

impl Wire {
    /// Whether the server forgets each round, so that the client must repeat itself.
    pub(crate) fn is_stateless(&self) -> bool {
        matches!(self, Self::Http(_))
    }

    pub(crate) async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Http(http) => http.write(bytes),
            Self::Ssh(ssh) => ssh.write(bytes).await?,
        }
        Ok(())
    }

    /// The next part of the answer, or `None` at its end.
    pub(crate) async fn read(&mut self) -> Result<Option<Bytes>> {
        match self {
            Self::Http(http) => http.read().await,
            Self::Ssh(ssh) => ssh.read().await,
        }
    }
}
