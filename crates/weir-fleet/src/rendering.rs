//! What is known of a followed HelmRelease besides its objects.

use weir_api::HelmReleaseSpec;
use weir_build::Place;
use weir_engine::release::ChartInfo;
use weir_yaml::Node;

use crate::key::Key;
use crate::rule::Rule;

/// A HelmRelease's part of a [`Member`](crate::Member).
#[derive(Default)]
pub struct Rendering {
    /// Unless it cannot be read.
    pub spec: Option<HelmReleaseSpec>,
    /// The Kustomization that declares it.
    pub parent: Option<Key>,
    /// Its chart, if that could be had.
    pub chart: Option<ChartInfo>,
    /// The definitions in its chart's `crds/`.
    pub crds: Vec<Node>,
    /// The hooks that are not among its objects, since no post-renderer sees them.
    pub unpassed_hooks: Vec<Node>,
    /// What its values lack, if they are not all known here.
    pub gap: Option<String>,
    /// The rule that its failure comes under.
    pub(crate) rule: Option<Rule>,
    /// The line that names its chart.
    pub(crate) chart_place: Option<Place>,
    /// A line and a message for each value that has no effect.
    pub(crate) unread: Vec<(Option<Place>, String)>,
}
