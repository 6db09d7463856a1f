//! Versions and ranges as Flux and Helm read them, which is not how Cargo or npm do.

mod range;
mod version;

pub use range::{Range, RangeError};
pub use version::{Version, VersionError};
