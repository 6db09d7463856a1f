//! Flux's resources as Rust types, and the [table of their kinds](kinds).
//!
//! The CRDs in `config/crd` are generated from these types, so a doc comment here is what
//! `kubectl explain` prints.

mod bucket;
mod crds;
mod duration;
mod git_repository;
mod helm_chart;
mod helm_release;
mod helm_repository;
pub mod kinds;
mod kustomization;
mod kustomization_status;
mod meta;
mod oci_repository;
mod resource;
mod schemas;
mod signing;

pub use bucket::{Bucket, BucketSpec, BucketStatus, BucketSts, StsProvider};
pub use crds::crds;
pub use duration::Duration;
pub use git_repository::{
    GitProvider, GitReference, GitRepository, GitRepositorySpec, GitRepositoryStatus, Include,
    Verification, VerificationMode,
};
pub use helm_chart::{
    ChartSource, ChartSourceKind, ChartVerification, HelmChart, HelmChartSpec, HelmChartStatus,
    ReconcileStrategy,
};
pub use helm_release::*;
pub use helm_repository::{
    AccessFrom, HelmRepository, HelmRepositorySpec, HelmRepositoryStatus, HelmRepositoryType,
    NamespaceSelector,
};
pub use kustomization::{
    BuildMetadata, CommonMetadata, Decryption, DecryptionProvider, DeletionPolicy, Dependency,
    HealthCheck, HealthCheckExpr, IgnoreRule, Image, KubeConfig, Kustomization, KustomizationSpec,
    Patch, PostBuild, SecretKeyReference, Selector, SourceKind, SourceReference, SubstituteKind,
    SubstituteReference, SubstituteStrategy,
};
pub use kustomization_status::{HistoryEntry, Inventory, InventoryEntry, KustomizationStatus};
pub use meta::{Artifact, CloudProvider, FINALIZER, LocalReference, RECONCILE_REQUEST};
pub use oci_repository::{
    LayerOperation, LayerSelector, OCIReference, OCIRepository, OCIRepositorySpec,
    OCIRepositoryStatus, OCIVerification,
};
pub use resource::{CommonStatus, FluxResource, FluxStatus, Published, SourceResource};
pub use signing::{OIDCIdentity, SignatureProvider};
