//! The schemas of two of Kubernetes' types. k8s-openapi has them only along with all others, which
//! are slow to compile.
#![expect(dead_code, reason = "only their schemas are used")]

use schemars::JsonSchema;

#[derive(JsonSchema)]
#[schemars(inline, extend("format" = "date-time"))]
pub(crate) struct Time(String);

/// One aspect of the resource's state.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub(crate) struct Condition {
    /// When `status` last changed.
    last_transition_time: Time,
    /// The details, for people.
    message: String,
    /// The generation that it is about.
    observed_generation: Option<i64>,
    /// The cause, in one word.
    reason: String,
    /// True, False or Unknown.
    status: String,
    /// The aspect.
    r#type: String,
}
