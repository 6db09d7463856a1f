use std::time;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::actions::{Install, Rollback, Test, Uninstall, Upgrade};
use super::chart::{ChartReference, ChartTemplate};
use super::status::HelmReleaseStatus;
use crate::meta::{is_default, is_false};
use crate::resource::flux_resource;
use crate::{
    CommonMetadata, Dependency, Duration, HealthCheckExpr, IgnoreRule, Image, KubeConfig, Patch,
};

/// Which chart to install, with which values, and what to do when that fails.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "helm.toolkit.fluxcd.io",
    version = "v2",
    kind = "HelmRelease",
    doc = "Keeps a Helm release equal to a chart and its values.",
    namespaced,
    status = "HelmReleaseStatus",
    derive = "PartialEq",
    shortname = "hr",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-appliers",
    annotation("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.chart) != has(self.chartRef)",
    "message": "set either chart or chartRef",
}]))]
pub struct HelmReleaseSpec {
    /// The chart, as a HelmChart that is made for this resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartTemplate>,
    /// The chart, as the artifact of an existing source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart_ref: Option<ChartReference>,
    /// How long after a successful run the next one starts.
    pub interval: Duration,
    /// The limit on each wait and each hook. Defaults to 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Stops new runs. A suspended resource uninstalls nothing when it is itself deleted.
    #[serde(default, skip_serializing_if = "is_false")]
    pub suspend: bool,
    /// The name under which Helm knows it. Defaults to `[<targetNamespace>-]<name>`.
    #[schemars(length(min = 1, max = 53))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_name: Option<String>,
    /// The namespace of objects that name none. Defaults to this resource's.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_namespace: Option<String>,
    /// The namespace of the Secrets that record the release. Defaults to this resource's.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_namespace: Option<String>,
    /// How many revisions to keep, or 0 for all. Defaults to 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_history: Option<i64>,
    /// HelmReleases that must be Ready first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// The ServiceAccount, in this namespace, to act as.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The remote cluster to install in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfig>,
    /// Whether the kinds that a cluster serves are remembered within a run. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persistent_client: Option<bool>,
    /// Values that win over those of `valuesFrom`.
    #[schemars(schema_with = "anything")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<serde_json::Value>,
    /// Objects that hold values. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValuesReference>,
    /// Changes to what the chart renders, in order.
    // An empty list has a digest, and an absent one none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_renderers: Option<Vec<PostRenderer>>,
    /// How hooks are post-rendered. Defaults to `combined`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_render_strategy: Option<PostRenderStrategy>,
    /// Labels and annotations for the top-level metadata of every object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub common_metadata: Option<CommonMetadata>,
    /// How objects are found to be ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_strategy: Option<WaitStrategy>,
    /// CEL expressions that say when a kind is healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_check_exprs: Vec<HealthCheckExpr>,
    /// What happens when an object differs from the release's manifest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_detection: DriftDetection,
    /// How to install.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install: Install,
    /// How to upgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade: Upgrade,
    /// Whether and how to run the chart's tests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub test: Test,
    /// How to roll back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: Rollback,
    /// How to uninstall.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uninstall: Uninstall,
}

flux_resource!(
    HelmRelease,
    HelmReleaseSpec,
    HelmReleaseStatus,
    HELM_RELEASE
);

impl HelmReleaseSpec {
    /// The release's name, for a resource named `name`. One that Helm would refuse as too long
    /// ends in a hash of the whole.
    pub fn release_name(&self, name: &str) -> String {
        const LONGEST: usize = 53;
        const HASH_DIGITS: usize = 12;
        let whole = match (&self.release_name, &self.target_namespace) {
            (Some(given), _) => given.clone(),
            (None, Some(namespace)) => format!("{namespace}-{name}"),
            (None, None) => name.to_owned(),
        };
        if whole.len() <= LONGEST {
            return whole;
        }
        let start = &whole[..whole.floor_char_boundary(LONGEST - HASH_DIGITS - 1)];
        let hash = format!("{:x}", Sha256::digest(&whole));
        format!("{start}-{hash:.HASH_DIGITS$}")
    }

    /// `targetNamespace`, for a resource in the namespace `own`.
    pub fn target_namespace<'a>(&'a self, own: &'a str) -> &'a str {
        self.target_namespace.as_deref().unwrap_or(own)
    }

    /// `storageNamespace`, for a resource in the namespace `own`.
    pub fn storage_namespace<'a>(&'a self, own: &'a str) -> &'a str {
        self.storage_namespace.as_deref().unwrap_or(own)
    }

    /// The timeout of an action whose own `timeout` is `of_action`.
    pub fn effective_timeout(&self, of_action: Option<Duration>) -> time::Duration {
        (of_action.or(self.timeout)).map_or(time::Duration::from_mins(5), |set| set.0)
    }

    /// `maxHistory`, with its default. `None` keeps every revision.
    pub fn effective_max_history(&self) -> Option<usize> {
        usize::try_from(self.max_history.unwrap_or(5))
            .ok()
            .filter(|&most| most > 0)
    }
}

fn anything(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

/// One entry of a Secret or ConfigMap in the same namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesReference {
    /// The object's kind.
    pub kind: ValuesKind,
    /// The object's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The entry of its `data`. Defaults to `values.yaml`.
    #[schemars(length(max = 253), regex(pattern = r"^[\-._a-zA-Z0-9]+$"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_key: Option<String>,
    /// Makes the entry one value, at this path, as `helm --set` does. Without it, the entry is a values file.
    #[schemars(
        length(max = 250),
        regex(pattern = r"^([a-zA-Z0-9_\-.\\\/]|\[[0-9]{1,5}\])+$")
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_path: Option<String>,
    /// With `targetPath`, takes the entry as text, whatever it holds.
    #[serde(default, skip_serializing_if = "is_false")]
    pub literal: bool,
    /// Whether the object, or its entry, may be absent.
    #[serde(default, skip_serializing_if = "is_false")]
    pub optional: bool,
}

impl ValuesReference {
    /// `valuesKey`, with its default.
    pub fn key(&self) -> &str {
        self.values_key.as_deref().unwrap_or("values.yaml")
    }
}

/// A kind that holds values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the variants are the kinds' names")]
pub enum ValuesKind {
    Secret,
    ConfigMap,
}

/// One change to what a chart renders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PostRenderer {
    /// The change, in kustomize's terms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<KustomizePostRenderer>,
}

/// Patches, and then images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KustomizePostRenderer {
    /// Patches to apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    /// Container images to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// How hooks are post-rendered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PostRenderStrategy {
    /// Not at all.
    NoHooks,
    /// Together with the other objects.
    #[default]
    Combined,
    /// In a pass of their own.
    Separate,
}

/// How objects are found to be ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitStrategy {
    /// The set of rules.
    pub name: WaitStrategyName,
}

/// A set of rules for readiness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WaitStrategyName {
    /// Those of kstatus, and `healthCheckExprs`.
    #[default]
    Poller,
    /// Those of Helm 3.
    Legacy,
}

/// What happens when an object differs from the release's manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftDetection {
    /// Defaults to `disabled`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: DriftDetectionMode,
    /// Fields whose drift is left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
}

/// What is done about drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DriftDetectionMode {
    /// It is repaired.
    Enabled,
    /// It is reported.
    Warn,
    /// It is not looked for.
    #[default]
    Disabled,
}
