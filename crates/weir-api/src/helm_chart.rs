use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kinds::{self, Kind};
use crate::meta::is_false;
use crate::resource::{flux_resource, source_status};
use crate::{Duration, LocalReference, OIDCIdentity, Published, SignatureProvider, SourceResource};

/// Which chart to take from a source, and what to change in it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "source.toolkit.fluxcd.io",
    version = "v1",
    kind = "HelmChart",
    doc = "Publishes one chart of a source as a package.",
    namespaced,
    status = "HelmChartStatus",
    derive = "PartialEq",
    shortname = "hc",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-sources",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"Chart","type":"string","jsonPath":".spec.chart"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Source Kind","type":"string","jsonPath":".spec.sourceRef.kind"}"#,
    printcolumn = r#"{"name":"Source Name","type":"string","jsonPath":".spec.sourceRef.name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.verify) || self.sourceRef.kind == 'HelmRepository'",
    "message": "verify needs a HelmRepository as the source",
}]))]
pub struct HelmChartSpec {
    /// The chart's name in a HelmRepository, or its path in another source.
    pub chart: String,
    /// In a HelmRepository, a version or a range of which the highest is used.
    #[serde(default = "any_version")]
    pub version: String,
    /// Where the chart is.
    pub source_ref: ChartSource,
    /// How often to look for a new version.
    pub interval: Duration,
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
    pub verify: Option<ChartVerification>,
    /// Stops fetching, and keeps the last artifact.
    #[serde(default, skip_serializing_if = "is_false")]
    pub suspend: bool,
}

flux_resource!(HelmChart, HelmChartSpec, HelmChartStatus, HELM_CHART);

impl SourceResource for HelmChart {
    fn interval(spec: &HelmChartSpec) -> Duration {
        spec.interval
    }

    fn published(status: &mut HelmChartStatus) -> Published<'_> {
        Published {
            artifact: &mut status.artifact,
            alias: Some(&mut status.url),
        }
    }
}

pub(crate) fn any_version() -> String {
    "*".to_owned()
}

/// A source in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartSource {
    /// Has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Its kind.
    pub kind: ChartSourceKind,
    /// Its name.
    pub name: String,
}

/// A kind that can hold charts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ChartSourceKind {
    /// By name and version.
    HelmRepository,
    /// By path.
    GitRepository,
    /// By path.
    Bucket,
}

impl ChartSourceKind {
    /// Its row in the table of kinds.
    pub fn kind(self) -> &'static Kind {
        match self {
            Self::HelmRepository => &kinds::HELM_REPOSITORY,
            Self::GitRepository => &kinds::GIT_REPOSITORY,
            Self::Bucket => &kinds::BUCKET,
        }
    }
}

/// What gives a package a new version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReconcileStrategy {
    /// Only the chart's own version.
    #[default]
    ChartVersion,
    /// Also a new revision of its GitRepository or Bucket.
    Revision,
}

/// The signature that a chart must carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartVerification {
    /// The tool that signed it.
    #[serde(default)]
    pub provider: SignatureProvider,
    /// The Secret with cosign's `*.pub` keys, or notation's `trustpolicy.json` and certificates. Without it, cosign is keyless.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalReference>,
    /// For keyless signatures, the signers of which one must match.
    #[serde(rename = "matchOIDCIdentity")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_oidc_identity: Vec<OIDCIdentity>,
}

source_status! {
    /// What the last fetch of a HelmChart found.
    pub struct HelmChartStatus {
        /// Another address of the artifact.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub url: Option<String>,
        /// The name of the chart in the artifact.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub observed_chart_name: Option<String>,
        /// The revision of the source that was last looked at.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub observed_source_artifact_revision: Option<String>,
        /// With `ignoreMissingValuesFiles`, the values files that were found.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub observed_values_files: Vec<String>,
    }
}
