//! Starts a run when a labelled Secret or ConfigMap that it reads changes.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DynamicObject};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use tokio::task::JoinSet;
use weir_api::{FluxResource, SubstituteKind};

use crate::runtime::context::Context;
use crate::runtime::reflector::Reflector;
use crate::runtime::run::Run;
use crate::runtime::watch_map::WatchMap;

/// Only versions are kept, so no Secret's content stays in memory.
type Versions = WatchMap<Option<String>>;

#[derive(Default)]
pub(crate) struct ConfigWatches {
    secrets: Versions,
    config_maps: Versions,
    watches: JoinSet<()>,
}

impl ConfigWatches {
    /// Returns after the first lists, which would otherwise look like changes.
    pub(crate) async fn watch(context: &Context) -> Self {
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

    /// `names` are in the namespace of the resource.
    pub(crate) fn wake_for<'a, K: FluxResource>(
        &self,
        run: &mut Run<'_, K>,
        names: impl Iterator<Item = (SubstituteKind, &'a String)>,
    ) {
        for (kind, name) in names {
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
