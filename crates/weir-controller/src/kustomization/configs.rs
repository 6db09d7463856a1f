//! Starts a run when a labelled Secret or ConfigMap that it reads changes.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DynamicObject};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use tokio::task::JoinSet;
use weir_api::{KustomizationSpec, SubstituteKind};

use super::KsRun;
use crate::context::Context;
use crate::reflector::Reflector;
use crate::watch_map::WatchMap;

/// Only versions are kept, so no Secret's content stays in memory.
type Versions = WatchMap<Option<String>>;

#[derive(Default)]
pub(super) struct Configs {
    secrets: Versions,
    config_maps: Versions,
    watches: JoinSet<()>,
}

impl Configs {
    /// Returns after the first lists, which would otherwise look like changes.
    pub(super) async fn watch(context: &Context) -> Self {
        let mut configs = Self::default();
        let Some(selector) = &context.config.watched_configs else {
            return configs;
        };
        for (kind, map) in [
            (ApiResource::erase::<Secret>(&()), &configs.secrets),
            (ApiResource::erase::<ConfigMap>(&()), &configs.config_maps),
        ] {
            let api = context.watched::<PartialObjectMeta<DynamicObject>>(&kind);
            let labelled = watcher::Config::default().labels(&selector.text);
            let mut reflector = Reflector::new(api, labelled, map, |object| {
                object.metadata.resource_version
            });
            reflector.fill().await;
            configs.watches.spawn(async { reflector.run().await });
        }
        configs
    }

    pub(super) fn wake_for(&self, run: &mut KsRun<'_>, spec: &KustomizationSpec) {
        let variables = spec
            .post_build
            .iter()
            .flat_map(|post_build| &post_build.substitute_from);
        let keys = spec
            .decryption
            .iter()
            .flat_map(|decryption| &decryption.secret_ref)
            .map(|secret| &secret.name);
        let kubeconfig = spec
            .kube_config
            .iter()
            .flat_map(|remote| &remote.secret_ref)
            .map(|secret| &secret.name);
        let secrets = keys
            .chain(kubeconfig)
            .map(|name| (SubstituteKind::Secret, name));
        for (kind, name) in variables.map(|from| (from.kind, &from.name)).chain(secrets) {
            let key = run.key.resolve(None, name);
            let map = match kind {
                SubstituteKind::Secret => &self.secrets,
                SubstituteKind::ConfigMap => &self.config_maps,
            };
            run.triggers.add(
                format!("{kind:?}/{key}"),
                map.subscribe(&key).until(|now| now.is_some()),
            );
        }
    }
}
