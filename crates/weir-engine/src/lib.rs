//! Joins the steps from a Kustomization and its inputs to objects and a plan.

mod inputs;

pub use inputs::{BuildInputs, Directory, Remotes, SnapshotFiles};
