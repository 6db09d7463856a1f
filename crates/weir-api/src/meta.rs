//! What the resources have in common.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::Duration;

/// The finalizer that holds a resource until its controller has cleaned up.
pub const FINALIZER: &str = "finalizers.fluxcd.io";

/// The annotation that asks for a run whenever its value changes.
pub const RECONCILE_REQUEST: &str = "reconcile.fluxcd.io/requestedAt";

/// An object in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalReference {
    /// The object's name.
    pub name: String,
}

/// A cloud, or none in particular.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CloudProvider {
    /// None in particular.
    #[default]
    Generic,
    /// Amazon Web Services.
    Aws,
    /// Microsoft Azure.
    Azure,
    /// Google Cloud.
    Gcp,
}

/// What a source publishes at one revision: a tarball of files, a chart or an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    /// Where the file is in its server's storage.
    pub path: String,
    /// Where the file can be downloaded.
    pub url: String,
    /// What it is a copy of, such as `main@sha1:<commit>`.
    pub revision: String,
    /// The file's checksum, as `<algorithm>:<hex>`.
    #[schemars(regex(pattern = r"^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$"))]
    pub digest: String,
    /// When the file was written.
    #[schemars(with = "crate::schemas::Time")]
    pub last_update_time: Time,
    /// The file's length in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<i64>,
    /// Notes from upstream, such as an OCI image's annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}

/// Without this default, a resource that no controller has seen yet would pass a health check.
pub(crate) fn default_to_unobserved(status: &mut Schema) {
    let default = serde_json::json!({"observedGeneration": -1});
    status.insert("default".into(), default);
}

pub(crate) fn a_minute() -> Duration {
    Duration(std::time::Duration::from_secs(60))
}

pub(crate) fn is_false(value: &bool) -> bool {
    !value
}

/// A field that is skipped by this gets no default in the schema.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
