//! The engine, and its reads of the objects that a Kustomization names.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kube::Client;
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::Value;
use weir_api::{KustomizationSpec, KustomizationStatus};
use weir_apply::{ApiError, Cluster, ObjectRef};
use weir_source::{Cache, SecretData};

use crate::Settings;

/// A Kustomization, borrowed in parts.
#[derive(Clone, Copy, Serialize)]
pub struct KustomizationRef<'a> {
    /// Its metadata.
    pub metadata: &'a ObjectMeta,
    /// Its spec.
    pub spec: &'a KustomizationSpec,
    /// Its status.
    pub status: &'a KustomizationStatus,
}

impl<'a> KustomizationRef<'a> {
    pub(crate) fn namespace(self) -> &'a str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn name(self) -> &'a str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

/// Why a Secret or ConfigMap cannot be read.
#[derive(Debug, thiserror::Error)]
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
    Api(#[from] ApiError),
}

/// Builds and applies Kustomizations that live in one cluster.
pub struct Engine {
    /// As weir itself, which is how sources, keys and variables are read.
    pub(crate) local: Cluster,
    pub(crate) cache: Arc<Cache>,
    pub(crate) settings: Settings,
}

impl Engine {
    /// `cache` serves remote bases.
    pub fn new(client: Client, cache: Arc<Cache>, settings: Settings) -> Self {
        Self {
            local: Cluster::new(client),
            cache,
            settings,
        }
    }

    /// The entries of a Secret, read afresh.
    pub async fn secret(&self, namespace: &str, name: &str) -> Result<SecretData, ReadError> {
        let entries = self.data("Secret", namespace, name).await?;
        // The server wrote this base64.
        Ok(entries
            .map(|(key, text)| (key, BASE64_STANDARD.decode(text).unwrap_or_default()))
            .collect())
    }

    pub(crate) async fn data(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<impl Iterator<Item = (String, String)> + use<>, ReadError> {
        let found = self
            .local
            .get(&ObjectRef::new("v1", kind, namespace, name))
            .await?;
        let mut object = found.ok_or_else(|| ReadError::NotFound {
            resource: kind.to_lowercase() + "s",
            name: name.to_owned(),
        })?;
        let data = object
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .map(std::mem::take);
        Ok(data
            .into_iter()
            .flatten()
            .map(|(key, value)| (key, value.as_str().unwrap_or_default().to_owned())))
    }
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
