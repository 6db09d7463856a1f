//! What Flux does around kustomize.

mod build;
mod ciphertext;
mod expand;
mod glob;
mod mentions;
mod overlay;
mod placing;
mod post_build;
mod post_render;

pub(crate) use build::build;
pub use ciphertext::Ciphertext;
pub use mentions::Mentions;
pub use overlay::{
    CommonMetadata, ImageOverride, InlinePatch, Overlay, Owner, PostBuild, Strategy,
};
pub use post_render::{OUTPUT_OF, PostRendered, PostRenderer, post_render, post_render_as_build};
