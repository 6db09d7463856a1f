//! What one scan reads once for all Kustomizations: each source, and each object of variables.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use serde_json::Value;
use weir_api::{SourceKind, SubstituteKind};
use weir_apply::ObjectRef;

use super::fleet::{AsKustomization, Files, FleetView, News, PATIENCE};
use crate::object_keys::hash;
use crate::{Configs, KustomizationRef};

const CONCURRENT_READS: usize = 16;

type Source = (SourceKind, String, String);
pub(super) type Variables = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Reads {
    sources: HashMap<Source, (Files, Option<News>)>,
    /// Each with its hash. One that cannot be read has no variables.
    variables: HashMap<ObjectRef, (Variables, u64)>,
}

fn source_of(kustomization: KustomizationRef<'_>) -> Source {
    let (kind, namespace, name) = kustomization.source();
    (kind, namespace.to_owned(), name.to_owned())
}

/// The ConfigMaps and Secrets of `substituteFrom`.
pub(super) fn variable_objects(
    kustomization: KustomizationRef<'_>,
) -> impl Iterator<Item = ObjectRef> {
    let named = kustomization
        .spec
        .post_build
        .iter()
        .flat_map(|post| &post.substitute_from);
    named.map(move |from| {
        let kind = match from.kind {
            SubstituteKind::ConfigMap => "ConfigMap",
            SubstituteKind::Secret => "Secret",
        };
        ObjectRef::new("v1", kind, kustomization.namespace(), &from.name)
    })
}

fn decode(object: &ObjectRef, key: &str, text: &str) -> (String, String) {
    let value = match object.kind.as_str() {
        "Secret" => {
            String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()).into_owned()
        }
        _ => text.to_owned(),
    };
    (key.to_owned(), value)
}

/// The variables in the manifest of a ConfigMap or Secret.
pub(super) fn variables_in(object: &ObjectRef, manifest: &Value) -> Variables {
    let data = manifest["data"].as_object().into_iter().flatten();
    data.map(|(key, text)| decode(object, key, text.as_str().unwrap_or_default()))
        .collect()
}

async fn read_all<T>(reads: Vec<BoxFuture<'_, T>>) -> Vec<T> {
    let (mut results, mut reads) = (
        Vec::new(),
        stream::iter(reads).buffer_unordered(CONCURRENT_READS),
    );
    while let Some(result) = reads.next().await {
        results.push(result);
    }
    results
}

impl Reads {
    /// Reads what these name, unless it has been read.
    pub(super) async fn add(
        &mut self,
        fleet: &dyn FleetView,
        configs: &Configs,
        members: &[Arc<dyn AsKustomization>],
    ) {
        let (mut sources, mut objects) = (HashMap::new(), HashMap::new());
        let specs = members.iter().filter_map(|member| member.kustomization());
        for spec in specs.filter(|spec| fleet.admits(*spec)) {
            sources.entry(source_of(spec)).or_insert(spec);
            objects.extend(variable_objects(spec).map(|object| (object, ())));
        }
        sources.retain(|source, _| !self.sources.contains_key(source));
        objects.retain(|object, ()| !self.variables.contains_key(object));

        let sources = sources
            .into_iter()
            .map(|(source, user)| async move { (source, fleet.files(user).await) }.boxed());
        let objects = objects.into_keys().map(|object| {
            async move {
                let read = configs.data(&object.kind, &object.namespace, &object.name);
                let entries = tokio::time::timeout(PATIENCE, read)
                    .await
                    .ok()
                    .and_then(Result::ok);
                let pairs = entries.iter().flat_map(|entries| entries.iter());
                let variables = pairs
                    .map(|(key, text)| decode(&object, key, text))
                    .collect();
                (object, (variables, hash(&entries)))
            }
            .boxed()
        });
        let (sources, objects) = (Vec::from_iter(sources), Vec::from_iter(objects));
        let (sources, objects) = futures::join!(read_all(sources), read_all(objects),);
        self.sources.extend(sources);
        self.variables.extend(objects);
    }

    /// How many objects of variables were read.
    pub(super) fn requests(&self) -> usize {
        self.variables.len()
    }

    pub(super) fn files(&self, user: KustomizationRef<'_>) -> Option<&(Files, Option<News>)> {
        self.sources.get(&source_of(user))
    }

    /// The objects of variables, each with what it holds.
    pub(super) fn objects(&self) -> impl Iterator<Item = (&ObjectRef, &Variables)> {
        self.variables
            .iter()
            .map(|(object, (variables, _))| (object, variables))
    }

    /// Changes with the variables of `substituteFrom`.
    pub(super) fn stamp(&self, user: KustomizationRef<'_>) -> u64 {
        let stamps =
            variable_objects(user).map(|object| self.variables.get(&object).map(|read| read.1));
        hash(Vec::from_iter(stamps))
    }

    /// The variables of `substituteFrom`, once `changes` are made to their objects.
    pub(super) fn variables(
        &self,
        user: KustomizationRef<'_>,
        changes: &HashMap<ObjectRef, Variables>,
    ) -> Variables {
        let mut all = Variables::new();
        for object in variable_objects(user) {
            let live = self.variables.get(&object).map(|(variables, _)| variables);
            all.extend(
                live.into_iter()
                    .chain(changes.get(&object))
                    .flat_map(Variables::clone),
            );
        }
        all
    }
}
