//! What a repository says about a cluster, with no cluster to ask.
//!
//! [`Fleet::walk`] starts at a cluster's folder and builds every Kustomization that it leads to,
//! with the sources and variables that the repository itself defines. [`Fleet::check`] then tells
//! what the controller or the API server would refuse.

mod artifact;
mod built;
mod catalog;
mod check;
mod crds;
mod focus;
mod kustomization;
mod layout;
mod paths;
mod recipe;
mod repository;
mod schema;
mod variables;
mod walk;

pub use built::{Built, Declared};
pub use catalog::{Catalog, Key};
pub use check::{Finding, Rule, Severity};
pub use kustomization::{Kustomization, SpecFault};
pub use layout::Clusters;
pub use repository::{Repository, Source, Unavailable};
pub use variables::{Variable, Variables};
pub use walk::{Fleet, Member, Options, Outcome};

use weir_yaml::Node;

/// How SOPS starts a value.
const CIPHERTEXT: &str = "ENC[AES256_GCM,";

/// The string at `path`, or an empty one.
fn text<'a>(node: &'a Node, path: &[&str]) -> &'a str {
    node.lookup(path).and_then(Node::as_str).unwrap_or_default()
}

/// The items of the list at `path`, or none.
fn items<'a>(node: &'a Node, path: &[&str]) -> &'a [Node] {
    node.lookup(path).map_or(&[], Node::items)
}

/// The candidate that `written` is most likely a slip for.
fn nearest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (written, tolerance) = (written.to_lowercase(), (written.len() / 4).clamp(1, 2));
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(written.len()) <= tolerance)
        .map(|candidate| {
            (
                strsim::osa_distance(&written, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

fn suggestion(candidate: Option<&str>) -> String {
    candidate.map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}
