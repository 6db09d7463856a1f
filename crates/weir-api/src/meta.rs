//! What the resources have in common.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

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

/// A tarball of a source's files at one revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    /// Where the tarball is in its server's storage.
    pub path: String,
    /// Where the tarball can be downloaded.
    pub url: String,
    /// What the files are a copy of, such as `main@sha1:<commit>`.
    pub revision: String,
    /// The tarball's checksum, as `<algorithm>:<hex>`.
    #[schemars(regex(pattern = r"^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$"))]
    pub digest: String,
    /// When the tarball was written.
    pub last_update_time: Time,
    /// The tarball's length in bytes.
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

pub(crate) fn is_false(value: &bool) -> bool {
    !value
}
