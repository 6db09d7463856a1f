//! Patches on YAML trees, with the results that kustomize gives.

mod error;
mod json;
mod keyed;
mod strategic;

pub use error::{Error, Problem};
pub use json::JsonPatch;
pub use strategic::strategic_merge;
