//! Reads the Secrets and ConfigMaps that a resource names, as weir itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use weir_apply::{ApiError, Cluster, ObjectRef};
use weir_object::spelling::{nearest, suggestion};
use weir_source::SecretData;

use crate::{Coalescer, lock};

/// Why a Secret or ConfigMap cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// There is none. It is worded as the server would.
    #[error("{resource} {name:?} not found")]
    NotFound {
        /// `secrets` or `configmaps`.
        resource: String,
        /// The name.
        name: String,
    },
    /// The request failed.
    #[error(transparent)]
    Api(Arc<ApiError>),
}

type Entries = Arc<[(String, String)]>;

/// The Secrets and ConfigMaps of weir's own cluster.
pub struct Configs {
    cluster: Cluster,
    /// A whole fleet may read the same variables on every commit.
    in_flight: Coalescer<ObjectRef, Result<Entries, ReadError>>,
    assumed: Mutex<HashMap<ObjectRef, Value>>,
}

impl Configs {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            in_flight: Coalescer::default(),
            assumed: Mutex::default(),
        }
    }

    /// From now on, reads these in place of the cluster's.
    pub fn assume(&self, objects: HashMap<ObjectRef, Value>) {
        *lock(&self.assumed) = objects;
    }

    /// The entries of a Secret, read afresh.
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<SecretData, ReadError> {
        let entries = self.data("Secret", namespace, name).await?;
        // The server wrote this base64.
        Ok(entries
            .iter()
            .map(|(key, text)| {
                (
                    key.clone(),
                    BASE64_STANDARD.decode(text).unwrap_or_default(),
                )
            })
            .collect())
    }

    /// The end of a message that says that there is no such object, if another has nearly its name.
    pub(crate) async fn suggest_for(&self, kind: &str, namespace: &str, name: &str) -> String {
        let like = ObjectRef::new("v1", kind, namespace, name);
        // Helm's records are many, and hold no values to name.
        let others = self.cluster.list_metadata(&like, "owner!=helm").await;
        let others = others.unwrap_or_default();
        let names = others.iter().filter_map(|it| it["name"].as_str());
        suggestion(nearest(name, names.filter(|it| *it != name)))
    }

    pub(crate) async fn data(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Entries, ReadError> {
        let object = ObjectRef::new("v1", kind, namespace, name);
        let read = || async {
            let assumed = lock(&self.assumed).get(&object).cloned();
            let found = match assumed {
                None => self.cluster.get(&object).await,
                assumed => Ok(assumed),
            };
            let found = found.map_err(|error| ReadError::Api(error.into()))?;
            let found = found.ok_or_else(|| ReadError::NotFound {
                resource: kind.to_lowercase() + "s",
                name: name.to_owned(),
            })?;
            let entry = |(key, value): (&String, &Value)| {
                (key.clone(), value.as_str().unwrap_or_default().to_owned())
            };
            Ok(found["data"]
                .as_object()
                .into_iter()
                .flatten()
                .map(entry)
                .collect())
        };
        self.in_flight.ask(object.clone(), read).await
    }
}
