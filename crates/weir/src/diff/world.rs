//! The Kustomizations and sources of a cluster: as they are, and as a preview says they will be.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::Value;
use weir_api::kinds::GIT_REPOSITORY;
use weir_apply::{Action, Expected, Forecast, ObjectRef, Owner};
use weir_engine::{AsKustomization, Files, KustomizationRef, News};
use weir_fleet::{Catalog, Key, Kustomization, Repository, Source, Unavailable};
use weir_yaml::Node;

use super::past::{owner, parent};
use crate::{listing, report};

#[derive(Clone, Default)]
pub(super) struct World {
    pub(super) kustomizations: BTreeMap<Key, Kustomization>,
    /// GitRepositories and ArtifactGenerators, the newest last.
    pub(super) sources: Vec<Node>,
    /// The ConfigMaps and Secrets that will have been written.
    pub(super) written: HashMap<ObjectRef, Value>,
    /// The ServiceAccounts that will have been made.
    pub(super) accounts: BTreeSet<Key>,
    /// By cluster.
    pub(super) expected: HashMap<String, Expected>,
    /// The only namespace that the user may list, if not all.
    namespace: Option<String>,
}

impl World {
    pub(super) async fn read(client: &Client, namespace: Option<&str>) -> Result<Self> {
        let home = namespace.unwrap_or(client.default_namespace());
        let (objects, scope) = listing::kustomizations(client, Some(home)).await?;
        let generator = GroupVersionKind::gvk(
            "source.extensions.fluxcd.io",
            "v1beta1",
            "ArtifactGenerator",
        );
        let mut world = Self {
            namespace: scope.map(str::to_owned),
            ..Self::default()
        };
        for object in objects {
            world.put(&Node::from_json(&serde_json::to_value(object)?));
        }
        for kind in [GIT_REPOSITORY.resource(), ApiResource::from_gvk(&generator)] {
            for source in world.list(client, &kind).await? {
                world.put(&Node::from_json(&source));
            }
        }
        Ok(world)
    }

    /// The live objects of a kind, as far as the user may see them.
    pub(super) async fn list(&self, client: &Client, kind: &ApiResource) -> Result<Vec<Value>> {
        match listing::list(&listing::api(client, kind, self.namespace.as_deref())).await {
            Err(error) if error.code() == Some(403) => {
                report::warning(error);
                Ok(Vec::new())
            }
            listed => Ok((listed?.into_iter().flatten())
                .map(serde_json::to_value)
                .collect::<Result<_, _>>()?),
        }
    }

    /// Takes in a Kustomization or a source. One that is there already keeps its past.
    pub(super) fn put(&mut self, object: &Node) {
        let Some(key) = Kustomization::identify("", object) else {
            return self.sources.push(object.clone());
        };
        match (
            Kustomization::decode(&key, object),
            self.kustomizations.get_mut(&key),
        ) {
            (Ok(newer), Some(known)) => {
                (known.spec, known.metadata.annotations) = (newer.spec, newer.metadata.annotations);
                known.metadata.labels = newer.metadata.labels.or(known.metadata.labels.take());
            }
            (Ok(new), None) => drop(self.kustomizations.insert(key, new)),
            (Err(fault), _) => {
                report::warning(format_args!("Kustomization {key} cannot be read: {fault}"))
            }
        }
    }

    /// Takes it that what `writer` would do has been done.
    pub(super) fn apply(&mut self, writer: &Kustomization, forecast: &Forecast) {
        let (cluster, object) = (writer.target(), &forecast.change.object);
        self.expected
            .entry(cluster.clone())
            .or_default()
            .add(forecast);
        if !cluster.is_empty() {
            return;
        }
        let key = writer.key.beside(Some(&object.namespace), &object.name);
        match (object.group.as_str(), object.kind.as_str(), &forecast.after) {
            ("", "ConfigMap" | "Secret", Some(after)) => {
                drop(self.written.insert(object.clone(), after.clone()))
            }
            ("", "ServiceAccount", _) if forecast.change.action == Action::Created => {
                self.accounts.insert(key);
            }
            (_, "Kustomization" | "GitRepository" | "ArtifactGenerator", Some(after)) => {
                self.put(&Node::from_json(after))
            }
            ("kustomize.toolkit.fluxcd.io", "Kustomization", None)
                if forecast.change.action == Action::Deleted =>
            {
                if let Some(doomed) = self.kustomizations.get_mut(&key) {
                    doomed.metadata.deletion_timestamp = Some(Time(Timestamp::UNIX_EPOCH));
                }
            }
            _ => {}
        }
    }

    pub(super) fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        for source in self.sources.iter().rev() {
            catalog.add_source("", source);
        }
        catalog
    }

    /// Those that have secrets, and write the spec or a ConfigMap of variables of another.
    pub(super) fn confidants(&self) -> impl Iterator<Item = &Kustomization> {
        let all = self.kustomizations.values();
        let mut writers: BTreeSet<_> = all.clone().filter_map(parent).collect();
        let mut holders = BTreeSet::new();
        for own in all.clone() {
            let sources = (own.spec.post_build.iter()).flat_map(|post| &post.substitute_from);
            for from in sources {
                let holder = ObjectRef::new("v1", "ConfigMap", &own.key.namespace, &from.name);
                writers.extend((self.written.get(&holder)).and_then(|it| owner(&own.key, it)));
                holders.insert(holder.inventory_id());
            }
        }
        all.filter(move |own| {
            let mut entries = own.status.inventory.iter().flat_map(|it| &it.entries);
            own.as_ref().has_secrets()
                && (writers.contains(&own.key) || entries.any(|it| holders.contains(&it.id)))
        })
    }

    /// The files that each Kustomization would build from.
    pub(super) fn files(
        &self,
        repository: &Repository,
    ) -> BTreeMap<Key, Result<Arc<Source>, Unavailable>> {
        let catalog = self.catalog();
        let resolve =
            |(key, own): (&Key, &Kustomization)| (key.clone(), repository.source_of(own, &catalog));
        self.kustomizations.iter().map(resolve).collect()
    }

    /// Whether previews that were made of `earlier` still stand, if none of them failed.
    pub(super) fn is_alike(&self, earlier: &Self) -> bool {
        let is_read = |object: &ObjectRef| {
            let mut neighbours = self
                .kustomizations
                .values()
                .filter(|own| own.key.namespace == object.namespace);
            neighbours.any(|own| {
                let spec = &own.spec;
                let variables = spec
                    .post_build
                    .iter()
                    .flat_map(|post| &post.substitute_from)
                    .map(|from| &from.name);
                let keys = spec
                    .decryption
                    .iter()
                    .flat_map(|keys| &keys.secret_ref)
                    .map(|secret| &secret.name);
                variables.chain(keys).any(|name| *name == object.name)
            })
        };
        let data = |world: &Self, object| {
            world
                .written
                .get(object)
                .map(|written| written["data"].clone())
        };
        let specs = |world: &Self| {
            Vec::from_iter(
                world
                    .sources
                    .iter()
                    .map(|source| source.get("spec").cloned()),
            )
        };
        let mut written = self.written.keys().chain(earlier.written.keys());
        self.kustomizations == earlier.kustomizations
            && specs(self) == specs(earlier)
            && written.all(|object| !is_read(object) || data(self, object) == data(earlier, object))
    }
}

/// A [`World`], as the engine asks about it.
pub(super) struct Members {
    pub(super) kustomizations: BTreeMap<Key, Arc<dyn AsKustomization>>,
    pub(super) files: BTreeMap<Key, Result<Arc<Source>, Unavailable>>,
}

impl weir_engine::FleetView for Members {
    fn members(&self) -> Vec<Arc<dyn AsKustomization>> {
        self.kustomizations.values().cloned().collect()
    }

    fn member(&self, name: &Owner) -> Option<Arc<dyn AsKustomization>> {
        let key = Key::default().beside(Some(&name.namespace), &name.name);
        self.kustomizations.get(&key).cloned()
    }

    fn admits(&self, _kustomization: KustomizationRef<'_>) -> bool {
        true
    }

    fn files<'a>(
        &'a self,
        kustomization: KustomizationRef<'a>,
    ) -> BoxFuture<'a, (Files, Option<News>)> {
        let metadata = kustomization.metadata;
        let key = Key::default().beside(
            metadata.namespace.as_deref(),
            metadata.name.as_deref().unwrap_or_default(),
        );
        let files = match self.files.get(&key) {
            Some(Ok(source)) if source.unread_pin().is_none() => Files::At(source.files.clone()),
            // Their inventories then stand for them.
            _ => Files::Absent,
        };
        Box::pin(std::future::ready((files, None)))
    }
}
