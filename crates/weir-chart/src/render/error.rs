//! Why a chart cannot be rendered.

use weir_template::{Cause, Error, Limit};

use crate::schema::SchemaError;

/// Why a chart cannot be rendered. No message holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RenderError {
    /// A template is wrong, gives up, meets a limit, or prints something that is no manifest.
    #[error(transparent)]
    Template(#[from] Error),
    /// The values fail the schema in this file.
    #[error("{0}: {1}")]
    Schema(String, SchemaError),
    /// The values of a subchart, at this path, are no mapping.
    #[error("the values of the subchart at `{0}` must be a mapping")]
    SubchartValues(String),
    /// The chart's `kubeVersion` rules the cluster out.
    #[error("the chart requires Kubernetes {required}, and this is {found}")]
    KubeVersion {
        /// The chart's range.
        required: String,
        /// The cluster's version.
        found: String,
    },
    /// A text is no version of Kubernetes.
    #[error("{0:?} is not a version of Kubernetes such as 1.34.3")]
    KubeVersionSyntax(String),
    /// The release's name is not one that Helm allows.
    #[error("the release name {0:?} must be a lower-case DNS name of at most 53 characters")]
    ReleaseName(String),
    /// `Chart.yaml` is of a format that Helm does not install.
    #[error("Chart.yaml has the apiVersion {0:?}, and a chart must have v1 or v2")]
    ApiVersion(String),
    /// The chart only lends templates to others.
    #[error("a library chart cannot be installed")]
    Library,
    /// `Chart.yaml` lists these dependencies, and `charts/` lacks them.
    #[error("Chart.yaml lists {}, which charts/ lacks; run `helm dependency build`", .0.join(", "))]
    MissingDependencies(Vec<String>),
    /// No manifest comes from a template that was asked for.
    #[error("the chart has no template {0:?} that prints anything")]
    NotShown(String),
    /// The values or the subcharts alone meet a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
}

impl RenderError {
    /// Whether a higher limit on memory or on output might let the render pass.
    pub fn is_too_large(&self) -> bool {
        match self {
            Self::Limit(limit) => matches!(limit, Limit::Memory(_)),
            Self::Template(error) => matches!(
                error.cause,
                Cause::Limit(Limit::Memory(_) | Limit::Output(_))
            ),
            _ => false,
        }
    }
}
