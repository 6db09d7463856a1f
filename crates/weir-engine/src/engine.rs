//! The engine, and its reads of the objects that a Kustomization names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kube::Client;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use weir_apply::{ApiError, Cluster, ObjectRef};
use weir_source::{Cache, SecretData};

use crate::build::Lanes;
use crate::digest::Digest;
use crate::variables::Upstream;
use crate::{Build, Coalescer, Settings};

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

/// Builds and applies Kustomizations that live in one cluster.
pub struct Engine {
    /// As weir itself, which is how sources, keys and variables are read.
    pub(crate) local: Cluster,
    pub(crate) cache: Arc<Cache>,
    pub(crate) settings: Settings,
    pub(crate) shared: Arc<weir_build::Shared>,
    pub(crate) lanes: Lanes,
    /// A permit for each MiB that rollouts may unpack together.
    room: Semaphore,
    /// By the digest of their kubeconfig, so that one's credentials serve nobody else.
    pub(crate) remotes: Mutex<HashMap<Digest, Cluster>>,
    /// A whole fleet may read the same variables on every commit.
    reads: Coalescer<ObjectRef, Result<Entries, ReadError>>,
    /// See [`assume`](Self::assume).
    pub(crate) assumed: Mutex<HashMap<ObjectRef, Value>>,
    /// See [`assume_secret`](Self::assume_secret).
    pub(crate) upstream: Mutex<Upstream>,
}

impl Engine {
    /// `cache` serves remote bases.
    pub fn new(client: Client, cache: Arc<Cache>, settings: Settings) -> Self {
        Self {
            local: Cluster::new(client),
            shared: Arc::new(weir_build::Shared::default().counting_in(cache.held_memory())),
            cache,
            lanes: Lanes::default(),
            room: Semaphore::new(room_in_mib(&settings)),
            settings,
            remotes: Mutex::default(),
            reads: Coalescer::default(),
            assumed: Mutex::default(),
            upstream: Mutex::default(),
        }
    }

    /// Waits until there is memory for a [`Rollout`](crate::Rollout) of `build` to apply it.
    /// A small one does not wait.
    pub async fn room_for(&self, build: &Build) -> Option<SemaphorePermit<'_>> {
        let mib = (build.0.unpacked_bytes >> 20).min(room_in_mib(&self.settings));
        let permits = u32::try_from(mib).ok().filter(|permits| *permits > 0)?;
        self.room.acquire_many(permits).await.ok()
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

    pub(crate) async fn data(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Entries, ReadError> {
        let object = ObjectRef::new("v1", kind, namespace, name);
        let read = || async {
            let assumed = crate::lock(&self.assumed).get(&object).cloned();
            let found = match assumed {
                None => self.local.get(&object).await,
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
        self.reads.ask(object.clone(), read).await
    }
}

/// The estimate counts a tree and a text besides, so half of the builds' limit goes as far.
fn room_in_mib(settings: &Settings) -> usize {
    settings.limits.memory_bytes >> 21
}

/// Runs blocking work off the async threads. A panic in it goes on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Flux's types do not tell an empty string from an absent one.
pub(crate) fn set(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}
