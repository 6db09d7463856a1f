//! One module for each thing that kustomize can do to objects.

mod field_path;
pub(crate) mod generate;
pub(crate) mod hash;
pub(crate) mod helm;
pub(crate) mod images;
pub(crate) mod metadata;
pub(crate) mod names;
pub(crate) mod namespace;
mod pass;
pub(crate) mod patch;
pub(crate) mod references;
mod referents;
pub(crate) mod replacements;
pub(crate) mod replicas;
mod surprises;
pub(crate) mod value_add;
pub(crate) mod vars;

pub(crate) use pass::{Decryption, Pass};
