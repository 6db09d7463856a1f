//! Patches on YAML trees, with the results that kustomize gives, and weir's extensions to them.

mod combine;
mod error;
mod extensions;
mod json;
mod keyed;
mod strategic;

pub use combine::combine;
pub use error::{Error, Problem};
pub use extensions::{Remark, refuse_anchors, refuse_directives};
pub use json::JsonPatch;
pub use strategic::strategic_merge;
