//! The two ways to name a release's chart.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::helm_chart::any_version;
use crate::kinds::{self, Kind};
use crate::meta::{is_default, is_false};
use crate::{ChartSourceKind, Duration, LocalReference, ReconcileStrategy, SignatureProvider};

/// The HelmChart `<namespace>-<name>`, which is made in its source's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartTemplate {
    /// Its labels and annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: ChartTemplateMetadata,
    /// Its spec.
    pub spec: ChartTemplateSpec,
}

/// The metadata of a HelmChart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartTemplateMetadata {
    /// Its labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

/// Which chart to take from a source, and what to change in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartTemplateSpec {
    /// The chart's name in a HelmRepository, or its path in another source.
    #[schemars(length(min = 1, max = 2048))]
    pub chart: String,
    /// In a HelmRepository, a version or a range of which the highest is used.
    #[serde(default = "any_version")]
    pub version: String,
    /// Where the chart is.
    pub source_ref: ChartTemplateSource,
    /// How often to look for a new version. Defaults to the HelmRelease's `interval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,
    /// What gives the package a new version.
    #[serde(default)]
    pub reconcile_strategy: ReconcileStrategy,
    /// Files that are merged in order, and replace the chart's `values.yaml`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    /// Whether one of `valuesFiles` may be absent.
    #[serde(default, skip_serializing_if = "is_false")]
    pub ignore_missing_values_files: bool,
    /// For a chart in a registry, the signature to require.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<ChartTemplateVerification>,
}

/// A source that holds charts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartTemplateSource {
    /// Has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Its kind.
    pub kind: ChartSourceKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. Defaults to this resource's.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// The signature that a chart must carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartTemplateVerification {
    /// The tool that signed it.
    #[serde(default)]
    pub provider: SignatureProvider,
    /// The Secret, in the source's namespace, with the keys or the trust policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
}

/// A source whose artifact is a chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartReference {
    /// Has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Its kind.
    pub kind: ChartReferenceKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. Defaults to this resource's.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// A kind whose artifact can be a chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the variants are the kinds' names")]
pub enum ChartReferenceKind {
    OCIRepository,
    HelmChart,
    ExternalArtifact,
}

impl ChartReferenceKind {
    /// Its row in the table of kinds.
    pub fn kind(self) -> &'static Kind {
        match self {
            Self::OCIRepository => &kinds::OCI_REPOSITORY,
            Self::HelmChart => &kinds::HELM_CHART,
            Self::ExternalArtifact => &kinds::EXTERNAL_ARTIFACT,
        }
    }
}
