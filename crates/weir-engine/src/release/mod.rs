//! From a HelmRelease and its chart to a release.

pub mod digests;
pub mod post_render;
pub mod values;
