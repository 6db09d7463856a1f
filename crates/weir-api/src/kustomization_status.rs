use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::default_to_unobserved;

/// What the last run of a Kustomization did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = default_to_unobserved)]
pub struct KustomizationStatus {
    /// The last generation that became Ready, or stalled on its own spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Stalled, Reconciling, Ready and Healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<crate::schemas::Condition>")]
    pub conditions: Vec<Condition>,
    /// The last revision whose build was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_attempted_revision: Option<String>,
    /// The last revision that was applied, pruned and found healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied_revision: Option<String>,
    /// The upstream revision that the last applied artifact was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied_origin_revision: Option<String>,
    /// The value of the last reconcile request that was answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// The objects that this resource manages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// The last five distinct results, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
}

/// The objects that a Kustomization or a HelmRelease manages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    /// One entry for each object, in the order of applying.
    pub entries: Vec<InventoryEntry>,
}

/// A managed object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    /// `<namespace>_<name>_<group>_<kind>`.
    pub id: String,
    /// The API version, without the group.
    pub v: String,
}

/// The runs that built the same objects and ended the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// The checksum of the built objects.
    pub digest: String,
    /// When the first of these runs ended.
    #[schemars(with = "crate::schemas::Time")]
    pub first_reconciled: Time,
    /// When the last of these runs ended.
    #[schemars(with = "crate::schemas::Time")]
    pub last_reconciled: Time,
    /// How long the last of these runs took.
    pub last_reconciled_duration: String,
    /// The reason that Ready had after them.
    pub last_reconciled_status: String,
    /// How many such runs there were.
    pub total_reconciliations: i64,
    /// The `revision` and `originRevision` of the last one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}
