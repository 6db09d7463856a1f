//! What every task shares.

use k8s_openapi::NamespaceResourceScope;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use weir_api::FluxResource;
use weir_apply::{ApiError, with_deadline};

use crate::Config;
use crate::runtime::decoded::Decoded;
use crate::runtime::metrics::Metrics;
use crate::runtime::notifier::Notifier;
use crate::runtime::outbox::Outbox;
use crate::runtime::reflector::Reflector;
use crate::runtime::shard::Shard;
use crate::runtime::undecoded::Undecoded;
use crate::runtime::watch_map::{Key, WatchMap};

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) config: Config,
    pub(crate) metrics: Metrics,
    pub(crate) notifier: Option<Notifier>,
    pub(crate) outbox: Outbox,
    pub(crate) shard: Shard,
}

impl Context {
    /// The namespace that weir runs in.
    pub(crate) fn namespace(&self) -> &str {
        &self.config.engine.runtime_namespace
    }

    /// A kind in the namespaces that are watched.
    pub(crate) fn watched<K>(&self, kind: &ApiResource) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = <DynamicObject as Resource>::Scope>,
    {
        match self.config.all_namespaces {
            true => Api::all_with(self.client.clone(), kind),
            false => Api::namespaced_with(self.client.clone(), self.namespace(), kind),
        }
    }

    /// Reads a resource from the server, for when no watch may have it.
    pub(crate) async fn read<K: FluxResource>(&self, key: &Key) -> Result<Decoded<K>, ApiError> {
        let api = Api::<Undecoded>::namespaced_with(
            self.client.clone(),
            &key.namespace,
            &K::KIND.resource(),
        );
        with_deadline(api.get(&key.name)).await.map(Decoded::decode)
    }

    /// Follows one object in weir's namespace.
    pub(crate) fn reflect_one<K, T: PartialEq>(
        &self,
        name: &str,
        map: &WatchMap<T>,
        convert: fn(K) -> T,
    ) -> (Key, Reflector<K, T>)
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
            + Clone
            + DeserializeOwned
            + std::fmt::Debug
            + Send
            + 'static,
    {
        let api = Api::namespaced(self.client.clone(), self.namespace());
        let only_it = watcher::Config::default().fields(&format!("metadata.name={name}"));
        (
            Key::new(self.namespace(), name),
            Reflector::new(api, only_it, map, convert),
        )
    }
}
