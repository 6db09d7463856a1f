//! Joins the steps: a Kustomization and its inputs become a [`Build`], and a [`Rollout`] takes
//! that to a cluster plan by plan. Nothing here watches, writes status or prints.

mod build;
mod checks;
mod connect;
mod decrypt;
mod dependencies;
mod engine;
mod inputs;
mod kubeconfig;
mod redact;
mod rollout;
mod settings;
mod variables;

pub use build::{Build, BuildError};
pub use checks::{Checks, SpecError};
pub use connect::ConnectError;
pub use dependencies::{Requirement, find_cycle};
pub use engine::{Engine, KustomizationRef, ReadError, blocking};
pub use inputs::{BuildInputs, Directory, Remotes, SnapshotFiles};
pub use rollout::{Rollout, RolloutError};
pub use settings::Settings;
