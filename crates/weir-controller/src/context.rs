use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use weir_engine::Engine;

use crate::Config;
use crate::metrics::Metrics;
use crate::notifier::Notifier;
use crate::outbox::Outbox;
use crate::reflector::Reflector;
use crate::shard::Shard;
use crate::watch_map::{Key, WatchMap};

/// What every task shares.
pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) config: Config,
    pub(crate) engine: Arc<Engine>,
    pub(crate) cache: Arc<weir_source::Cache>,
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

    /// Follows one object in weir's namespace.
    pub(crate) fn reflector_one<K, T: PartialEq>(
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
