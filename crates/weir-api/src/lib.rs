//! Flux's resources as Rust types, and the [table of their kinds](kinds).
//!
//! The CRDs in `config/crd` are generated from these types, so a doc comment here is what
//! `kubectl explain` prints.

mod crds;
mod duration;
mod git_repository;
pub mod kinds;
mod kustomization;
mod kustomization_status;
mod meta;
mod resource;

pub use crds::crds;
pub use duration::Duration;
pub use git_repository::{
    GitProvider, GitReference, GitRepository, GitRepositorySpec, GitRepositoryStatus, Include,
    Verification, VerificationMode,
};
pub use kustomization::{
    BuildMetadata, CommonMetadata, Decryption, DecryptionProvider, DeletionPolicy, Dependency,
    HealthCheck, HealthCheckExpr, IgnoreRule, Image, KubeConfig, Kustomization, KustomizationSpec,
    Patch, PostBuild, SecretKeyReference, Selector, SourceKind, SourceReference, SubstituteKind,
    SubstituteReference, SubstituteStrategy,
};
pub use kustomization_status::{HistoryEntry, Inventory, InventoryEntry, KustomizationStatus};
pub use meta::{Artifact, FINALIZER, LocalReference, RECONCILE_REQUEST};
pub use resource::{CommonStatus, FluxResource, FluxStatus, SourceResource};
