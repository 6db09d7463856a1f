//! Chooses the cluster that an owner writes to, and the identity that it writes as. It takes plain
//! values, and so serves any kind of owner.

mod configs;
mod definitions;
mod issuer;
mod kubeconfig;
mod remote;
mod workload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::Client;
use weir_api::KubeConfig;
use weir_api::kinds::{self, Kind};
use weir_apply::{ApiError, Cluster, ObjectRef};
use weir_cloud::{Clouds, Environment};
use weir_object::SelectorError;

pub use self::configs::{Configs, ReadError};
use self::definitions::{Definitions, crd};
use self::issuer::TokenRequests;
use self::kubeconfig::KubeconfigError;
pub use self::workload::Need;
use crate::digest::{Digest, Digester};
use crate::resource::set;
use crate::{Settings, lock};

/// Why an owner cannot reach its cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The kubeconfig's Secret cannot be read.
    #[error("unable to read KubeConfig secret '{0}': {1}")]
    Secret(String, ReadError),
    /// The kubeconfig is of no use.
    #[error("KubeConfig secret '{0}' {1}")]
    Kubeconfig(String, KubeconfigError),
    /// The ConfigMap that describes the cluster cannot be read.
    #[error("unable to read KubeConfig configmap '{0}': {1}")]
    ConfigMap(String, ReadError),
    /// That ConfigMap is of no use, or its cloud gives no address or no token.
    #[error("KubeConfig configmap '{0}': {1}")]
    Workload(String, weir_cloud::Error),
    /// Falling back to the local cluster would write to the wrong one.
    #[error("spec.kubeConfig needs a secretRef or a configMapRef")]
    NoKubeconfig,
    /// Its cluster did not answer in the time that another owner can wait.
    #[error("its cluster does not answer")]
    Silent,
    /// A rule's target does not compile.
    #[error("spec.ignore: {0}")]
    Ignore(#[from] SelectorError),
    /// The owner's own CRD cannot be read.
    #[error(transparent)]
    Definition(#[from] std::sync::Arc<ApiError>),
    /// A request failed.
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl ConnectError {
    /// The Secret or ConfigMap that leads to the cluster, if it no longer exists.
    pub(crate) fn missing_config(&self) -> Option<String> {
        match self {
            Self::Secret(name, ReadError::NotFound { .. }) => Some(format!("secret '{name}'")),
            Self::ConfigMap(name, ReadError::NotFound { .. }) => {
                Some(format!("configmap '{name}'"))
            }
            _ => None,
        }
    }
}

/// As whom an owner writes, and to which cluster.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    /// The owner's own.
    pub namespace: &'a str,
    /// Without one, the default account, or else weir itself.
    pub service_account: Option<&'a str>,
    /// Without one, weir's own cluster.
    pub kube_config: Option<&'a KubeConfig>,
}

impl Identity<'_> {
    /// Whether it has a kubeconfig, and that is not the other's.
    pub(crate) fn has_other_kubeconfig_than(self, other: Identity<'_>) -> bool {
        self.kube_config.is_some()
            && (self.kube_config, self.namespace) != (other.kube_config, other.namespace)
    }
}

/// The clusters that weir reaches.
pub struct Access {
    /// As weir itself, which is how sources, keys and variables are read.
    pub local: Cluster,
    /// What that cluster holds of keys, credentials and variables.
    pub configs: Configs,
    definitions: Definitions,
    pub(crate) clouds: Arc<Clouds>,
    settings: Settings,
    /// By the digest of their kubeconfig, so that one's credentials serve nobody else.
    remotes: Mutex<HashMap<Digest, Cluster>>,
}

impl Access {
    pub(crate) fn new(client: Client, settings: Settings) -> Self {
        let environment = match settings.cloud.is_user {
            true => Environment::of_user(),
            false => Environment::of_controller(),
        };
        let (issuer, local) = (TokenRequests::new(client.clone()), Cluster::new(client));
        Self {
            clouds: Clouds::new(environment, issuer, settings.cloud.tokens),
            configs: Configs::new(local.clone()),
            definitions: Definitions::default(),
            local,
            settings,
            remotes: Mutex::default(),
        }
    }

    /// Its cluster, as its own account.
    pub async fn connect(&self, identity: Identity<'_>) -> Result<Cluster, ConnectError> {
        let cluster = self.unconfined(identity).await?;
        Ok(match self.account(identity) {
            Some(account) => cluster.as_service_account(identity.namespace, account)?,
            None => cluster,
        })
    }

    /// Its cluster, as weir or as the user of its kubeconfig.
    pub(crate) async fn unconfined(&self, identity: Identity<'_>) -> Result<Cluster, ConnectError> {
        let Some(remote) = identity.kube_config else {
            return Ok(self.local.clone());
        };
        if let Some(map) = &remote.config_map_ref {
            return Box::pin(self.by_workload(identity.namespace, &map.name)).await;
        }
        let reference = remote
            .secret_ref
            .as_ref()
            .ok_or(ConnectError::NoKubeconfig)?;
        let name = || format!("{}/{}", identity.namespace, reference.name);
        let secret = self
            .configs
            .secret(identity.namespace, &reference.name)
            .await;
        let secret = secret.map_err(|error| ConnectError::Secret(name(), error))?;
        let key = set(&reference.key);
        let digest = Digester::default()
            .add(key.unwrap_or_default())
            .add_secret(&secret)
            .finish();
        if let Some(known) = lock(&self.remotes).get(&digest) {
            return Ok(known.clone());
        }
        let client = kubeconfig::client(&secret, key, &self.settings).await;
        let client = client.map_err(|error| ConnectError::Kubeconfig(name(), error))?;
        Ok(self.keep(digest, client))
    }

    fn keep(&self, digest: Digest, client: Client) -> Cluster {
        let mut remotes = lock(&self.remotes);
        remotes.retain(|_, cluster| cluster.is_in_use());
        let kept = remotes.entry(digest);
        kept.or_insert_with(|| Cluster::new(client)).clone()
    }

    /// The ServiceAccount that it names, or else the default one.
    pub(crate) fn account<'a>(&'a self, identity: Identity<'a>) -> Option<&'a str> {
        (identity.service_account).or(set(&self.settings.default_service_account))
    }

    /// Whether it has weir's own rights, on weir's own cluster.
    pub(crate) fn is_weir(&self, identity: Identity<'_>) -> bool {
        identity.kube_config.is_none() && self.account(identity).is_none()
    }

    /// What weir itself needs on `cluster`. On another cluster, only what `is_managed` is looked at.
    pub(crate) async fn needed_by_weir(
        &self,
        identity: Identity<'_>,
        cluster: &Cluster,
        is_managed: impl Fn(&ObjectRef) -> bool,
    ) -> Result<Vec<ObjectRef>, ApiError> {
        let namespace = ObjectRef::new("v1", "Namespace", "", &self.settings.runtime_namespace);
        let own = Vec::from_iter(kinds::served().map(crd).chain([namespace]));
        if identity.kube_config.is_none() {
            return Ok(own);
        }
        // A kubeconfig may lead to weir's own cluster, as on a hub that manages itself.
        let uid = async |cluster: &Cluster, object| match cluster.get(object).await {
            Err(error) if error.code() == Some(403) => Ok(None),
            found => found.map(|live| live.map(|live| live["metadata"]["uid"].clone())),
        };
        let mut needed = Vec::new();
        for object in &own {
            if is_managed(object)
                && let Some(here) = uid(&self.local, object).await?
                && uid(cluster, object).await? == Some(here)
            {
                needed.push(object.clone());
            }
        }
        Ok(needed)
    }

    /// Why a deleted owner of this kind must leave its objects behind, if it must.
    pub(crate) async fn reason_to_orphan(
        &self,
        kind: &Kind,
        identity: Identity<'_>,
    ) -> Result<Option<String>, ConnectError> {
        // Deleting the CRD deletes every owner, and nobody means to wipe the cluster by it.
        if self.definitions.is_being_deleted(&self.local, kind).await? {
            return Ok(Some(format!("the {} CRD is being deleted", kind.name)));
        }
        let Some(name) = self.account(identity) else {
            return Ok(None);
        };
        let account = ObjectRef::new("v1", "ServiceAccount", identity.namespace, name);
        // A remote cluster can bind roles to an account that exists only here, or only there.
        let is_gone = self.local.get(&account).await?.is_none()
            && (identity.kube_config.is_none()
                || match self.unconfined(identity).await {
                    Err(error) if error.missing_config().is_some() => true,
                    remote => matches!(remote?.get(&account).await, Ok(None)),
                });
        Ok(is_gone.then(|| format!("{account} is gone")))
    }
}
