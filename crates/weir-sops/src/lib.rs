//! Decrypts SOPS documents with age and OpenPGP keys, or through a [`KeyService`], as Flux does.
//!
//! A decrypted file has the bytes that `sops --decrypt` prints, because a generated Secret's name
//! ends in a hash of them. The MAC is not checked: kustomize has changed an object by the time it
//! is decrypted. Each value is still authenticated, together with its place in the document.

mod cipher;
mod error;
mod file;
mod format;
mod keys;
mod metadata;
mod object;
mod service;
mod shamir;
mod tree;

pub use error::{Error, Problem};
pub use format::Format;
pub use keys::Keys;
pub use service::{DataKey, KeyError, KeyService, Wrapped};
