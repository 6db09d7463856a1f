//! Starts a run when any Secret or ConfigMap of `valuesFrom` changes, labelled or not.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DynamicObject};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use weir_apply::{ObjectRef, Owner, OwnerKind};

use super::resource::HrRun;
use crate::runtime::context::Context;
use crate::runtime::reflector::Reflector;
use crate::runtime::watch_map::{Key, WatchMap};

/// No content stays in memory.
#[derive(PartialEq)]
struct Version {
    version: Option<String>,
    maker: Option<Box<Owner>>,
}

type Watch = OnceCell<(WatchMap<Version>, JoinSet<()>)>;

/// A kind is watched from its first use.
pub(super) struct ValuesWatch {
    context: Arc<Context>,
    secrets: Watch,
    config_maps: Watch,
}

impl ValuesWatch {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            secrets: Watch::new(),
            config_maps: Watch::new(),
        }
    }

    /// Must come before the objects are read.
    pub(super) async fn wake_for(&self, run: &mut HrRun<'_>, objects: &[ObjectRef]) {
        for object in objects
            .iter()
            .filter(|_| self.context.config.watched_configs.is_some())
        {
            let (watch, kind, selection) = match &*object.kind {
                "Secret" => {
                    let no_records = watcher::Config::default().fields("type!=helm.sh/release.v1");
                    (&self.secrets, ApiResource::erase::<Secret>(&()), no_records)
                }
                _ => (
                    &self.config_maps,
                    ApiResource::erase::<ConfigMap>(&()),
                    watcher::Config::default(),
                ),
            };
            let (map, _) = watch
                .get_or_init(|| Box::pin(self.start(kind, selection)))
                .await;
            let news = map.subscribe(&Key::new(&object.namespace, &object.name));
            run.triggers.add(object.to_string(), news.until(|_| true));
        }
    }

    /// The Kustomizations that apply these, as far as their kinds are watched.
    pub(super) fn makers_of(&self, objects: impl IntoIterator<Item = ObjectRef>) -> Vec<Owner> {
        let maker = |object: ObjectRef| {
            let (map, _) = match &*object.kind {
                "Secret" => self.secrets.get()?,
                _ => self.config_maps.get()?,
            };
            let version = map.get(&Key::new(&object.namespace, &object.name))?;
            version.maker.as_deref().cloned()
        };
        objects.into_iter().filter_map(maker).collect()
    }

    /// Returns after the first list, which would otherwise look like changes.
    async fn start(
        &self,
        kind: ApiResource,
        selection: watcher::Config,
    ) -> (WatchMap<Version>, JoinSet<()>) {
        let (map, mut task) = (WatchMap::default(), JoinSet::new());
        let api = self
            .context
            .watched::<PartialObjectMeta<DynamicObject>>(&kind);
        let mut reflector = Reflector::new(api, selection, &map, |object| {
            let labels = object.metadata.labels.unwrap_or_default();
            let maker =
                OwnerKind::Kustomization.owner_in(|key| labels.get(key).map(String::as_str));
            Version {
                version: object.metadata.resource_version,
                maker: maker.map(Box::new),
            }
        });
        reflector.fill().await;
        task.spawn(async { reflector.run().await });
        (map, task)
    }
}
