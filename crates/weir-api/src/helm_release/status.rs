use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Inventory;
use crate::meta::{default_to_unobserved, is_default};

/// What the last run of a HelmRelease did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = default_to_unobserved)]
pub struct HelmReleaseStatus {
    /// The last generation that became Ready, stalled, was suspended or waits for a timed retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, and the conditions that explain it, such as Released, TestSuccess and Remediated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<crate::schemas::Condition>")]
    pub conditions: Vec<Condition>,
    /// The HelmChart that was made for `chart`, as `<namespace>/<name>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_chart: Option<String>,
    /// Where the current release is recorded.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_namespace: Option<String>,
    /// The latest revisions, newest first, back to the last good one before the current.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<ReleaseSnapshot>,
    /// The objects of the release, and the definitions of the chart's `crds/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// The checksum of the `postRenderers` that were last released.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_post_renderers_digest: Option<String>,
    /// The checksum of the `commonMetadata` that was last released.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_common_metadata_digest: Option<String>,
    /// The last generation whose release was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_generation: Option<i64>,
    /// The version of the chart that was last tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_revision: Option<String>,
    /// That chart's digest, if it came from an OCIRepository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_revision_digest: Option<String>,
    /// The checksum of the values that were last tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_config_digest: Option<String>,
    /// The action that was last tried, whose settings say how a failure is remediated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_release_action: Option<ReleaseAction>,
    /// How long that action took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_release_action_duration: Option<String>,
    /// Not used, and cleared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_values_checksum: Option<String>,
    /// Not used, and cleared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_release_revision: Option<i64>,
    /// How many actions have failed since the spec, chart or values last changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: i64,
    /// How many of those count against an install's retries.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install_failures: i64,
    /// How many of those count against an upgrade's retries.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade_failures: i64,
    /// The value of the last reconcile request that was answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// The value of the last request for an upgrade that was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_force_at: Option<String>,
    /// The value of the last request to zero the failures that was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reset_at: Option<String>,
}

/// An action that releases a chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReleaseAction {
    /// The first revision.
    Install,
    /// A later one.
    Upgrade,
}

/// One revision of a release, as it was last stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseSnapshot {
    /// How `digest` was computed. One that is not `v2` is not verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The checksum of the stored record.
    pub digest: String,
    /// The release's name.
    pub name: String,
    /// The release's target namespace.
    pub namespace: String,
    /// The revision.
    pub version: i64,
    /// Helm's status, such as `deployed` or `failed`.
    pub status: String,
    /// The action that left it so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub action: String,
    /// The chart's name.
    pub chart_name: String,
    /// The chart's version.
    pub chart_version: String,
    /// The chart's `appVersion`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_version: Option<String>,
    /// The digest of the OCI artifact that held the chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci_digest: Option<String>,
    /// The checksum of the values.
    pub config_digest: String,
    /// When the release was installed.
    #[schemars(with = "crate::schemas::Time")]
    pub first_deployed: Time,
    /// When this revision was made.
    #[schemars(with = "crate::schemas::Time")]
    pub last_deployed: Time,
    /// When it was uninstalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<crate::schemas::Time>")]
    pub deleted: Option<Time>,
    /// The result of each test, by name. It is absent until the tests have run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_hooks: Option<BTreeMap<String, ReleaseTestHook>>,
}

/// The last run of one test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseTestHook {
    /// When it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<crate::schemas::Time>")]
    pub last_started: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<crate::schemas::Time>")]
    pub last_completed: Option<Time>,
    /// `Running`, `Succeeded`, `Failed` or `Unknown`. It is absent if the test has not run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: String,
}
