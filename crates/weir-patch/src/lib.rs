//! Patches on YAML trees, with the results that kustomize gives, and weir's extensions to them.

mod error;
mod extensions;
mod folds;
mod json;
mod keyed;
mod pointer;
mod strategic;
mod wildcard;

pub use error::{Error, Problem};
pub use extensions::{Remark, cel_string, refuse_anchors, refuse_directives, to_cel};
pub use folds::{CONTAINER_LISTS, Folds};
pub use json::JsonPatch;
pub use strategic::strategic_merge;
