//! Who asks, and the cache of what each has got.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use url::Url;
use weir_auth::http::Client;
use weir_auth::{GoogleKey, Keeping, Leases, SecretData, Token, Transport, fault};
use weir_net::Proxy;

use crate::fingerprint::Fingerprint;
use crate::vault::TokenServers;
use crate::{Account, Environment, Error, Issuer, Result, Server};
use crate::{aws, azure, google};

/// A data key never changes, so it is kept until this many newer ones have come.
const DATA_KEYS: Keeping = Keeping {
    most: 50_000,
    longest: Duration::MAX,
};

/// A cloud.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Provider {
    /// Amazon Web Services.
    Aws,
    /// Microsoft Azure.
    Azure,
    /// Google Cloud.
    Gcp,
}

/// What the identities of one process share.
pub struct Clouds {
    pub(crate) environment: Environment,
    pub(crate) issuer: Box<dyn Issuer>,
    tokens: Leases<Fingerprint, String>,
    pub(crate) aws_keys: Leases<Fingerprint, aws::Keys>,
    pub(crate) servers: Leases<Fingerprint, Vec<Server>>,
    pub(crate) data_keys: Leases<Fingerprint, Vec<u8>>,
}

/// Someone who can sign in to a cloud. Equal ones share what they get.
#[derive(Clone)]
pub struct Identity {
    pub(crate) clouds: Arc<Clouds>,
    pub(crate) holder: Holder,
}

/// All that decides what an identity gets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    pub(crate) who: Arc<Who>,
    proxy: Option<Proxy>,
    pub(crate) sts_endpoint: Option<Url>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Who {
    /// The process, by its environment and its machine.
    Own,
    Account(Account),
    /// One of the user's AWS profiles.
    Profile(String),
    /// One of the machine's Azure identities, by its client id.
    Managed(String),
    // The rest come from a Secret.
    AwsKeys(aws::Keys),
    GoogleKey(GoogleKey),
    EntraApp(SecretData),
    VaultToken {
        token: String,
        servers: TokenServers,
    },
}

/// What a token is for.
#[derive(Hash)]
pub(crate) enum Purpose {
    Audiences(Vec<String>),
    Entra { scope: String },
    Google,
    Metadata { path: &'static str },
    Registry { host: String },
    Eks { arn: String },
    Vault { login: Url, role: Option<String> },
}

impl Clouds {
    /// `keeping` is for tokens, and not for data keys.
    pub fn new(
        environment: Environment,
        issuer: impl Issuer + 'static,
        keeping: Keeping,
    ) -> Arc<Self> {
        Arc::new(Self {
            environment,
            issuer: Box::new(issuer),
            tokens: Leases::new(keeping),
            aws_keys: Leases::new(keeping),
            servers: Leases::new(keeping),
            data_keys: Leases::new(DATA_KEYS),
        })
    }

    /// The identity of the process itself. The caller decides who may have it.
    pub fn own(self: &Arc<Self>) -> Identity {
        self.identity(Who::Own)
    }

    /// The identity that the tokens of `account` are traded for.
    pub fn account(self: &Arc<Self>, account: Account) -> Identity {
        self.identity(Who::Account(account))
    }

    pub(crate) fn identity(self: &Arc<Self>, who: Who) -> Identity {
        Identity {
            clouds: self.clone(),
            holder: Holder {
                who: who.into(),
                proxy: None,
                sts_endpoint: None,
            },
        }
    }
}

impl Identity {
    /// Its account, unless it is the process's own.
    pub fn account(&self) -> Option<&Account> {
        match self.who() {
            Who::Account(account) => Some(account),
            _ => None,
        }
    }

    /// This identity for a source that connects by `transport`, and how that source may do so.
    ///
    /// Exchanges take the source's proxy, and not its authority. Whoever chooses both can read
    /// what is sent, so the process's own tokens go through a proxy only to hosts that it trusts.
    pub fn through(&self, mut transport: Transport) -> (Self, Transport) {
        if transport.proxy.is_some() && self.account().is_none() {
            transport.tls.authority = None;
        }
        let mut identity = self.clone();
        identity.holder.proxy.clone_from(&transport.proxy);
        (identity, transport)
    }

    /// Names it for a message, with whom it stands for on this cloud if that is known.
    pub fn on(&self, provider: Provider) -> String {
        let alias = match provider {
            Provider::Aws => aws::alias(self),
            Provider::Azure => azure::alias(self),
            Provider::Gcp => google::alias(self),
        };
        alias.map_or_else(
            || self.to_string(),
            |alias| format!("{self} ({alias:.120})"),
        )
    }

    pub(crate) fn who(&self) -> &Who {
        &self.holder.who
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.clouds.environment
    }

    /// A proxy could read what is not sent over TLS.
    pub(crate) fn client_for(&self, url: &Url) -> Result<Client> {
        let transport = Transport {
            proxy: (self.holder.proxy.clone()).filter(|_| url.scheme() == "https"),
            ..Transport::default()
        };
        transport.client()
    }

    /// A client for an address that is always HTTPS.
    pub(crate) fn client(&self) -> Result<Client> {
        let transport = Transport {
            proxy: self.holder.proxy.clone(),
            ..Transport::default()
        };
        transport.client()
    }

    /// Under which a cache keeps what this identity, and no other, has got for `what`.
    pub(crate) fn key_for(&self, what: impl Hash) -> Fingerprint {
        Fingerprint::of((&self.holder, what))
    }

    /// Its token for `purpose`, for which `issue` runs if none is fresh.
    pub(crate) async fn cached(
        &self,
        purpose: Purpose,
        issue: impl Future<Output = Result<Token>>,
    ) -> Result<Token> {
        let key = self.key_for(purpose);
        self.clouds.tokens.get(&key, Box::pin(issue)).await
    }

    /// The namespace and the name of its account, or of the one that the process runs as.
    pub(crate) async fn account_name(&self) -> Result<(String, String)> {
        match self.who() {
            Who::Account(account) => Ok((account.namespace.clone(), account.name.clone())),
            Who::Own => self.clouds.issuer.own_account().await,
            _ => Err(fault!(InvalidCredentials, "it is no ServiceAccount")),
        }
    }

    /// A new token of that account's.
    pub(crate) async fn account_token(&self, audiences: &[String]) -> Result<Token> {
        let (namespace, name) = self.account_name().await?;
        self.clouds.issuer.token(&namespace, &name, audiences).await
    }

    /// Puts its name before the cause of a failure.
    pub(crate) fn blame(&self, provider: Provider) -> impl FnOnce(Error) -> Error {
        move |error| error.context(format_args!("as {}", self.on(provider)))
    }
}

impl Provider {
    /// For a credential that is of another cloud.
    pub(crate) fn is_unknown(self) -> Error {
        fault!(InvalidCredentials, "it is no identity on {self}")
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "AWS",
            Self::Azure => "Azure",
            Self::Gcp => "Google Cloud",
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.who() {
            Who::Own if self.environment().is_user => f.write_str("your own login"),
            Who::Own => f.write_str("weir's own identity"),
            Who::Account(it) => write!(f, "ServiceAccount '{}/{}'", it.namespace, it.name),
            Who::Profile(name) => write!(f, "your profile '{name:.64}'"),
            Who::Managed(_) => f.write_str("the node's managed identity"),
            Who::AwsKeys(_) => f.write_str("the Secret's access key"),
            Who::GoogleKey(_) => f.write_str("the Secret's service account"),
            Who::EntraApp(_) => f.write_str("the Secret's application"),
            Who::VaultToken { .. } => f.write_str("the Secret's token"),
        }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Identity({self})")
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.clouds, &other.clouds) && self.holder == other.holder
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.holder.hash(state);
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use futures_util::future::BoxFuture;

    use super::*;

    struct Nobody;

    impl Issuer for Nobody {
        fn token<'a>(
            &'a self,
            _: &'a str,
            _: &'a str,
            _: &'a [String],
        ) -> BoxFuture<'a, Result<Token>> {
            Box::pin(async { Err(fault!(Refused, "no issuer")) })
        }

        fn own_account(&self) -> BoxFuture<'_, Result<(String, String)>> {
            Box::pin(async { Err(fault!(Refused, "no issuer")) })
        }
    }

    /// For tests that make no request.
    pub(crate) fn own(variables: &[(&str, &str)]) -> Identity {
        Clouds::new(Environment::with(variables), Nobody, Keeping::default()).own()
    }
}
