//! The settings of each of Helm's actions.

use std::time;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Duration;
use crate::meta::{is_default, is_false};

/// How to install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    /// The limit on each wait and hook of an install. Defaults to `spec.timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// What follows a failed install. Defaults to `RemediateOnFailure`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<ActionStrategy>,
    /// How often a failed install is uninstalled and tried again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remediation: InstallRemediation,
    /// What an install does with the chart's `crds/`. Defaults to `Create`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: CrdsPolicy,
    /// Has no effect. Use `crds`.
    #[serde(rename = "skipCRDs")]
    #[serde(default, skip_serializing_if = "is_false")]
    pub skip_crds: bool,
    /// Creates `targetNamespace` if it is missing. It is never deleted.
    #[serde(default, skip_serializing_if = "is_false")]
    pub create_namespace: bool,
    /// Takes the name of an uninstalled release whose history was kept.
    #[serde(default, skip_serializing_if = "is_false")]
    pub replace: bool,
    /// Whether to apply on the server. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_side_apply: Option<bool>,
    /// Runs no install hook.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_hooks: bool,
    /// Ends the install before its objects are ready.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait: bool,
    /// Ends the install before its Jobs are complete.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait_for_jobs: bool,
    /// Refuses to install over an object that is not marked as this release's.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_take_ownership: bool,
    /// Has no effect: the API server judges each object.
    #[serde(rename = "disableOpenAPIValidation")]
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_open_api_validation: bool,
    /// Installs with values that `values.schema.json` refuses.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_schema_validation: bool,
}

/// What happens after a failed install.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallRemediation {
    /// How many more installs are tried, each after an uninstall. A negative number is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: i64,
    /// Whether an install with a failed test stands. Defaults to `test.ignoreFailures`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_test_failures: Option<bool>,
    /// Whether to uninstall when no retry is left. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remediate_last_failure: Option<bool>,
}

/// How to upgrade.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    /// The limit on each wait and hook of an upgrade. Defaults to `spec.timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// What follows a failed upgrade. Defaults to `RemediateOnFailure`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<ActionStrategy>,
    /// How often a failed upgrade is undone and tried again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remediation: UpgradeRemediation,
    /// What an upgrade does with the chart's `crds/`. Defaults to `Create`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: CrdsPolicy,
    /// What a chart of another name leads to. Defaults to `Reinstall`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chart_name_change_strategy: ChartNameChangeStrategy,
    /// Lays the values over those of the last revision.
    #[serde(default, skip_serializing_if = "is_false")]
    pub preserve_values: bool,
    /// Recreates an object that holds no data, to change an immutable field. A client-side upgrade replaces objects.
    #[serde(default, skip_serializing_if = "is_false")]
    pub force: bool,
    /// Deletes the objects that a failed upgrade created.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cleanup_on_fail: bool,
    /// Whether to upgrade on the server. Defaults to `auto`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_side_apply: ServerSideApplyMode,
    /// Runs no upgrade hook.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_hooks: bool,
    /// Ends the upgrade before its objects are ready.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait: bool,
    /// Ends the upgrade before its Jobs are complete.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait_for_jobs: bool,
    /// Refuses to add an existing object that is not marked as this release's.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_take_ownership: bool,
    /// Has no effect: the API server judges each object.
    #[serde(rename = "disableOpenAPIValidation")]
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_open_api_validation: bool,
    /// Upgrades with values that `values.schema.json` refuses.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_schema_validation: bool,
}

/// What happens after a failed upgrade.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeRemediation {
    /// How many more upgrades are tried, each after a remediation. A negative number is no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: i64,
    /// Whether an upgrade with a failed test stands. Defaults to `test.ignoreFailures`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_test_failures: Option<bool>,
    /// Whether to remediate when no retry is left. Defaults to true if `retries` is above 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remediate_last_failure: Option<bool>,
    /// The remediation. Defaults to `rollback`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: RemediationStrategy,
}

/// What follows a failed action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.retryInterval) || self.name == 'RetryOnFailure'",
    "message": "retryInterval needs the strategy RetryOnFailure",
}]))]
pub struct ActionStrategy {
    /// The strategy.
    pub name: ActionStrategyName,
    /// For `RetryOnFailure`, the pause between two tries. Defaults to 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_interval: Option<Duration>,
}

impl ActionStrategy {
    /// The pause between two tries, if the strategy is to retry.
    pub fn effective_retry_interval(&self) -> Option<time::Duration> {
        let pause = self
            .retry_interval
            .map_or(time::Duration::from_mins(5), |set| set.0);
        (self.name == ActionStrategyName::RetryOnFailure).then_some(pause)
    }
}

/// A way to go on after a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ActionStrategyName {
    /// As `remediation` says.
    RemediateOnFailure,
    /// Upgrade again and again, and undo nothing.
    RetryOnFailure,
}

/// A way to undo a failed upgrade.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RemediationStrategy {
    /// Go back to the last good revision.
    #[default]
    Rollback,
    /// Remove the release.
    Uninstall,
}

/// What is done with a chart's `crds/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CrdsPolicy {
    /// Nothing.
    Skip,
    /// Missing definitions are created.
    #[default]
    Create,
    /// Existing ones are overwritten too.
    CreateReplace,
}

/// What a chart of another name leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ChartNameChangeStrategy {
    /// An upgrade.
    InPlaceUpdate,
    /// A new install.
    #[default]
    Reinstall,
}

/// Whether objects are applied on the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServerSideApplyMode {
    /// They are.
    Enabled,
    /// They are patched by the client.
    Disabled,
    /// As in the revision that the action starts from, or rolls back to.
    #[default]
    Auto,
}

/// Whether and how to run a chart's tests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Test {
    /// Runs the tests after each install and upgrade.
    #[serde(default, skip_serializing_if = "is_false")]
    pub enable: bool,
    /// The limit on each test. Defaults to `spec.timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Whether a release with a failed test stands.
    #[serde(default, skip_serializing_if = "is_false")]
    pub ignore_failures: bool,
    /// The tests to run or to leave out. Defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<TestFilter>,
}

/// Selects a test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestFilter {
    /// The name of the test's object.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Leaves the test out. Otherwise only the tests that are named run.
    #[serde(default, skip_serializing_if = "is_false")]
    pub exclude: bool,
}

/// How to roll back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// The limit on each wait and hook of a rollback. Defaults to `spec.timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// In a client-side rollback, replaces objects instead of patching them.
    #[serde(default, skip_serializing_if = "is_false")]
    pub force: bool,
    /// Has no effect.
    #[serde(default, skip_serializing_if = "is_false")]
    pub recreate: bool,
    /// Deletes the objects that a failed rollback created.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cleanup_on_fail: bool,
    /// Whether to roll back on the server. Defaults to `auto`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_side_apply: ServerSideApplyMode,
    /// Runs no rollback hook.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_hooks: bool,
    /// Ends the rollback before its objects are ready.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait: bool,
    /// Ends the rollback before its Jobs are complete.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait_for_jobs: bool,
}

/// How to uninstall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Uninstall {
    /// The limit on each wait and hook of an uninstall. Defaults to `spec.timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Keeps the Secrets that record the release.
    #[serde(default, skip_serializing_if = "is_false")]
    pub keep_history: bool,
    /// What happens to the dependents of a deleted object.
    #[serde(default)]
    pub deletion_propagation: DeletionPropagation,
    /// Runs no delete hook.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_hooks: bool,
    /// Ends the uninstall before its objects are gone.
    #[serde(default, skip_serializing_if = "is_false")]
    pub disable_wait: bool,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeletionPropagation {
    /// They are deleted after it.
    #[default]
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}
