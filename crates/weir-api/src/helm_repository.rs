use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::{a_minute, is_false};
use crate::resource::{flux_resource, source_status};
use crate::{CloudProvider, Duration, LocalReference, Published, SourceResource};

/// Where charts are, and how to reach them.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "source.toolkit.fluxcd.io",
    version = "v1",
    kind = "HelmRepository",
    doc = "Follows the index of a Helm repository, or names a registry of charts.",
    namespaced,
    status = "HelmRepositoryStatus",
    derive = "PartialEq",
    shortname = "helmrepo",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-sources",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"URL","type":"string","jsonPath":".spec.url"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct HelmRepositorySpec {
    /// The folder that has `index.yaml`, or for the type `oci` the charts.
    #[schemars(regex(pattern = "^(http|https|oci)://.*$"))]
    pub url: String,
    /// Defaults to `default`.
    #[serde(rename = "type")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_: Option<HelmRepositoryType>,
    /// How often to ask for a new index. Defaults to a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,
    /// The limit on the download of the index or of a chart. Defaults to a minute.
    #[schemars(extend("pattern" = r"^([0-9]+(\.[0-9]+)?(ms|s|m))+$"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// The Secret that holds `username` and `password`, or for a registry a Docker config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_secret_ref: Option<LocalReference>,
    /// Sends the password to charts that the index places on another host too.
    #[serde(default, skip_serializing_if = "is_false")]
    pub pass_credentials: bool,
    /// For a registry, a cloud's workload identity if there is no Secret.
    #[serde(default)]
    pub provider: CloudProvider,
    /// For a registry, allows plain HTTP.
    #[serde(default, skip_serializing_if = "is_false")]
    pub insecure: bool,
    /// Has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_from: Option<AccessFrom>,
    /// Stops fetching, and keeps the last artifact.
    #[serde(default, skip_serializing_if = "is_false")]
    pub suspend: bool,
}

flux_resource!(HelmRepository, HelmRepositorySpec, HelmRepositoryStatus, HELM_REPOSITORY, static if HelmRepositorySpec::is_oci);

impl SourceResource for HelmRepository {
    fn interval(spec: &HelmRepositorySpec) -> Duration {
        spec.interval
            .filter(|set| !set.0.is_zero())
            .unwrap_or_else(a_minute)
    }

    fn published(status: &mut HelmRepositoryStatus) -> Published<'_> {
        Published {
            artifact: &mut status.artifact,
            alias: Some(&mut status.url),
        }
    }
}

impl HelmRepositorySpec {
    /// Whether it names a registry, which has no index to fetch.
    pub fn is_oci(&self) -> bool {
        self.type_ == Some(HelmRepositoryType::Oci)
    }

    /// `timeout`, or its default.
    pub fn effective_timeout(&self) -> std::time::Duration {
        self.timeout.unwrap_or_else(a_minute).0
    }
}

/// How a repository lists its charts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HelmRepositoryType {
    /// In an `index.yaml`.
    Default,
    /// As the tags of a registry.
    Oci,
}

/// Namespaces, by their labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccessFrom {
    /// Any one may match.
    pub namespace_selectors: Vec<NamespaceSelector>,
}

/// The labels of a namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceSelector {
    /// All must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_labels: Option<BTreeMap<String, String>>,
}

source_status! {
    /// What the last fetch of a HelmRepository found.
    pub struct HelmRepositoryStatus {
        /// Another address of the artifact.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub url: Option<String>,
    }
}
