//! What a repository says about a cluster, with no cluster to ask.
//!
//! [`Fleet::walk`] starts at a cluster's folder and builds every Kustomization that it leads to,
//! with the sources and variables that the repository itself defines. [`Fleet::check`] then tells
//! what the controller or the API server would refuse. [`Fleet::render`] follows its HelmReleases into
//! their charts.

mod artifact;
mod built;
mod catalog;
mod check;
mod crds;
mod fetch;
mod focus;
mod holders;
mod key;
mod kustomization;
mod layout;
mod memo;
mod options;
mod origins;
mod outcome;
mod paths;
mod recipe;
mod release;
mod rendering;
mod repository;
mod rule;
mod schema;
mod source;
mod values;
mod variables;
mod walk;

pub use built::{Built, Declared};
pub use catalog::Catalog;
pub use check::{Finding, Severity};
pub use fetch::Fetcher;
pub use key::Key;
pub use kustomization::{Kustomization, SpecFault};
pub use layout::Clusters;
pub use options::Options;
pub use origins::ValueUse;
pub use outcome::Outcome;
pub use release::Release;
pub use rendering::Rendering;
pub use repository::Repository;
pub use rule::Rule;
pub use source::{Source, Unavailable};
pub use variables::{Variable, Variables};
pub use walk::{Fleet, Member};
