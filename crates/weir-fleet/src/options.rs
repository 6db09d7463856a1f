//! What the caller decides of a walk.

use weir_engine::Remotes;
use weir_yaml::Node;

/// How to walk.
#[derive(Clone, Default)]
pub struct Options {
    /// For each build.
    pub build: weir_build::Options,
    /// Without it, a Kustomization that has a remote base is skipped.
    pub remotes: Option<Remotes>,
    /// Whether `helmCharts` are rendered, or refused.
    pub allows_helm: bool,
    /// CustomResourceDefinitions that the cluster has, and the repository may not.
    pub crds: Vec<Node>,
    /// Whether a variable from a Secret stays as `${name}`, so that the objects can be shown.
    pub hide_secrets: bool,
    /// Whether a source that is pinned to what the clone lacks is skipped. Otherwise the checkout stands in.
    pub needs_pins: bool,
}
