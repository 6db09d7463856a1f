//! Another cluster's address, and the token for it.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;
use weir_auth::{Lease, Token, fault};

use crate::{Identity, Provider, Result, aws, azure, google};

/// A cluster may be made anew, or get another authority.
const SERVER_LIFE: Duration = Duration::from_mins(15);

/// The entries of a `kubeConfig.configMapRef`, but for its account.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RemoteCluster {
    /// Without one, the cluster trusts the tokens of this one's accounts.
    provider: Option<Provider>,
    /// The cloud's name for it.
    name: String,
    address: Option<Url>,
    authority: Option<Vec<u8>>,
    audiences: Vec<String>,
}

/// An API server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// Always HTTPS.
    pub address: Url,
    /// In PEM. Without one, the system's.
    pub authority: Option<Vec<u8>>,
}

impl RemoteCluster {
    /// Reads `provider`, `cluster`, `address`, `ca.crt` and `audiences`.
    pub fn new(entries: &BTreeMap<&str, &str>) -> Result<Self> {
        let entry = |key| {
            let text = entries.get(key)?.trim_start_matches('\u{feff}').trim();
            (!text.is_empty()).then_some(text)
        };
        let provider = match entry("provider") {
            Some("aws") => Some(Provider::Aws),
            Some("azure") => Some(Provider::Azure),
            Some("gcp") => Some(Provider::Gcp),
            Some("generic") => None,
            _ => {
                return Err(fault!(
                    InvalidData,
                    "'provider' must be aws, azure, gcp or generic"
                ));
            }
        };
        let audiences = entry("audiences").or(entry("address")).unwrap_or_default();
        let audiences = audiences.lines().map(str::trim).filter(|it| !it.is_empty());
        Ok(Self {
            provider,
            name: entry("cluster").unwrap_or_default().into(),
            address: entry("address").map(address).transpose()?,
            authority: entry("ca.crt").map(Vec::from),
            audiences: audiences.map(Into::into).collect(),
        })
    }

    /// Whether an account's own token is sent, to the address and for the audiences that it names.
    pub fn is_generic(&self) -> bool {
        self.provider.is_none()
    }
}

impl Server {
    /// From a cloud's answer, where the authority is in base64.
    pub(crate) fn new(host: &str, authority: Option<&str>) -> Result<Self> {
        let authority = authority.map(|it| BASE64_STANDARD.decode(it)).transpose();
        Ok(Self {
            address: address(host)?,
            authority: authority
                .map_err(|_| fault!(InvalidData, "the cluster's authority is not base64"))?,
        })
    }
}

fn address(text: &str) -> Result<Url> {
    let url = match text.contains("://") {
        true => Url::parse(text),
        false => Url::parse(&format!("https://{text}")),
    };
    let is_usable = |url: &Url| url.scheme() == "https" && !url.authority().contains('@');
    let url = url.ok().filter(is_usable);
    url.ok_or_else(|| {
        fault!(
            InvalidData,
            "'address' must be an https:// URL with no user"
        )
    })
}

impl Identity {
    /// Where the cluster is. An account's token goes wherever its namespace says, but the process's
    /// own only to an address that the cloud has for that cluster.
    pub async fn locate(&self, cluster: &RemoteCluster) -> Result<Server> {
        let given = cluster.address.clone().map(|address| Server {
            address,
            authority: cluster.authority.clone(),
        });
        let Some(provider) = cluster.provider else {
            return given.ok_or_else(|| fault!(InvalidData, "'address' is required for generic"));
        };
        let is_free = self.account().is_some();
        if let Some(server) = given.filter(|it| is_free && it.authority.is_some()) {
            return Ok(server);
        }
        let known = self.servers(provider, cluster).await?;
        let first = known.first();
        let first = first.ok_or_else(|| fault!(NotFound, "the cluster has no address yet"))?;
        let address = cluster.address.as_ref().unwrap_or(&first.address);
        let found = (known.iter()).find(|it| it.address.origin() == address.origin());
        let found = found.or(is_free.then_some(first)).ok_or_else(|| {
            fault!(
                InvalidCredentials,
                "'address' is not that of '{:.200}', so it gets no token of {self}",
                cluster.name
            )
        })?;
        Ok(Server {
            address: address.clone(),
            // A private address may lead to a tenant's pod, which only the cloud's authority tells.
            authority: (cluster.authority.clone().filter(|_| is_free))
                .or_else(|| found.authority.clone()),
        })
    }

    async fn servers(&self, provider: Provider, cluster: &RemoteCluster) -> Result<Vec<Server>> {
        let name = &cluster.name;
        let look_up = Box::pin(async {
            let servers = match provider {
                Provider::Aws => aws::eks::servers(self, name).await,
                Provider::Azure => azure::aks::servers(self, name).await,
                Provider::Gcp => google::gke::servers(self, name).await,
            };
            Ok(Lease::new(servers?, SERVER_LIFE))
        });
        let key = self.key_for(cluster);
        let servers = self.clouds.servers.get(&key, look_up).await;
        let servers = servers.map_err(self.blame(provider));
        let servers = servers.map_err(|it| it.context(format_args!("cluster '{name:.200}'")))?;
        Ok(servers.value().clone())
    }

    /// The token for the server that [`locate`](Self::locate) gave.
    pub async fn cluster_token(&self, cluster: &RemoteCluster) -> Result<Token> {
        let Some(provider) = cluster.provider else {
            return self.token_for(cluster.audiences.clone()).await;
        };
        let token = match provider {
            Provider::Aws => aws::eks::token(self, &cluster.name).await,
            Provider::Azure => azure::token(self, azure::aks::SCOPE).await,
            Provider::Gcp => google::token(self).await,
        };
        token.map_err(self.blame(provider))
    }
}
