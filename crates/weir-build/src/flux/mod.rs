//! What Flux does around kustomize.

mod build;
mod ciphertext;
mod expand;
mod glob;
mod mentions;
mod overlay;
mod placing;
mod post_build;

pub(crate) use build::build;
pub use ciphertext::Ciphertext;
pub use mentions::Mentions;
pub use overlay::{
    CommonMetadata, ImageOverride, InlinePatch, Overlay, Owner, PostBuild, Strategy,
};
