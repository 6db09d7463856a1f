//! HelmRelease.

mod actions;
mod chart;
mod spec;
mod status;

pub use actions::{
    ActionStrategy, ActionStrategyName, ChartNameChangeStrategy, CrdsPolicy, DeletionPropagation,
    Install, InstallRemediation, RemediationStrategy, Rollback, ServerSideApplyMode, Test,
    TestFilter, Uninstall, Upgrade, UpgradeRemediation,
};
pub use chart::{
    ChartReference, ChartReferenceKind, ChartTemplate, ChartTemplateMetadata, ChartTemplateSource,
    ChartTemplateSpec, ChartTemplateVerification,
};
pub use spec::{
    DriftDetection, DriftDetectionMode, HelmRelease, HelmReleaseSpec, KustomizePostRenderer,
    PostRenderStrategy, PostRenderer, ValuesKind, ValuesReference, WaitStrategy, WaitStrategyName,
};
pub use status::{HelmReleaseStatus, ReleaseAction, ReleaseSnapshot, ReleaseTestHook};

/// The annotation that asks for one upgrade, when it equals a new reconcile request.
pub const FORCE_REQUEST: &str = "reconcile.fluxcd.io/forceAt";

/// The annotation that zeroes the counts of failures, when it equals a new reconcile request.
pub const RESET_REQUEST: &str = "reconcile.fluxcd.io/resetAt";
