//! Flux's artifacts: files that are known by their digest, most of them gzipped tarballs.

mod blob;
mod digest;
mod read;
mod write;

pub(crate) use blob::BlobWriter;
pub use blob::{Blob, BlobReader};
pub(crate) use digest::Digest;
pub use digest::Tarball;
pub(crate) use read::{Links, Unpacked, unpack};
