//! What code that serves several kinds can ask of each.

use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::kinds::Kind;
use crate::{Artifact, Duration};

/// A kind that weir reconciles.
pub trait FluxResource: Send + Sync + 'static {
    /// What its user asks for.
    type Spec: Serialize + DeserializeOwned + Clone + PartialEq + Send + Sync;
    /// What its controller reports.
    type Status: FluxStatus;

    /// Its row in the table of kinds.
    const KIND: &'static Kind;

    /// Whether its user has paused it.
    fn is_suspended(spec: &Self::Spec) -> bool;

    /// Whether it is only data for others, with no status and no finalizer.
    fn is_static(_spec: &Self::Spec) -> bool {
        false
    }
}

/// A kind that publishes an artifact.
pub trait SourceResource: FluxResource {
    /// How often it is fetched.
    fn interval(spec: &Self::Spec) -> Duration;

    /// The fields of its status that show the artifact.
    fn published(status: &mut Self::Status) -> Published<'_>;
}

/// Where a source's status shows its artifact.
pub struct Published<'a> {
    /// `status.artifact`.
    pub artifact: &'a mut Option<Artifact>,
    /// `status.url`, if the kind has that.
    pub alias: Option<&'a mut Option<String>>,
}

/// The status of a [`FluxResource`].
pub trait FluxStatus:
    Serialize + DeserializeOwned + Clone + Debug + Default + PartialEq + Send + Sync
{
    /// Its conditions.
    fn conditions(&self) -> &[Condition];

    /// The last generation that was judged.
    fn observed_generation(&self) -> Option<i64>;

    /// The last reconcile request that was answered.
    fn answered_request(&self) -> Option<&String>;

    /// Those three, to be edited.
    fn common(&mut self) -> CommonStatus<'_>;

    /// The Ready condition, if there is one yet.
    fn ready(&self) -> Option<&Condition> {
        (self.conditions().iter()).find(|condition| condition.type_ == "Ready")
    }
}

/// The status fields that every kind has.
#[expect(missing_docs, reason = "the fields are those of the status")]
pub struct CommonStatus<'a> {
    pub conditions: &'a mut Vec<Condition>,
    pub observed_generation: &'a mut Option<i64>,
    pub last_handled_reconcile_at: &'a mut Option<String>,
}

/// Implements [`FluxResource`] and [`FluxStatus`] by the fields that Flux names alike in each kind.
macro_rules! flux_resource {
    ($resource:ty, $spec:ty, $status:ty, $kind:ident $(, static if $is_static:expr)?) => {
        impl $crate::FluxResource for $resource {
            type Spec = $spec;
            type Status = $status;

            const KIND: &'static $crate::kinds::Kind = &$crate::kinds::$kind;

            fn is_suspended(spec: &$spec) -> bool {
                spec.suspend
            }

            $(fn is_static(spec: &$spec) -> bool {
                $is_static(spec)
            })?
        }

        impl $crate::FluxStatus for $status {
            fn conditions(&self) -> &[k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition] {
                &self.conditions
            }

            fn observed_generation(&self) -> Option<i64> {
                self.observed_generation
            }

            fn answered_request(&self) -> Option<&String> {
                self.last_handled_reconcile_at.as_ref()
            }

            fn common(&mut self) -> $crate::CommonStatus<'_> {
                $crate::CommonStatus {
                    conditions: &mut self.conditions,
                    observed_generation: &mut self.observed_generation,
                    last_handled_reconcile_at: &mut self.last_handled_reconcile_at,
                }
            }
        }
    };
}
pub(crate) use flux_resource;

/// Declares the status of a source: the fields that every source has, and then those given.
macro_rules! source_status {
    ($(#[$doc:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[schemars(transform = $crate::meta::default_to_unobserved)]
        pub struct $name {
            /// The last generation that became Ready or stalled.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub observed_generation: Option<i64>,
            /// Ready, and the conditions that explain it.
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            #[schemars(with = "Vec<crate::schemas::Condition>")]
            pub conditions: Vec<k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition>,
            /// The result of the last successful fetch.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub artifact: Option<$crate::Artifact>,
            /// The value of the last reconcile request that was answered.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub last_handled_reconcile_at: Option<String>,
            $($fields)*
        }
    };
}
pub(crate) use source_status;
