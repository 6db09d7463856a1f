//! Helm charts, with no cluster, network or disk.
//!
//! A [`Chart`] is loaded from the bytes of a package, or from a folder seen through [`Files`].
//! [`build`] makes the artifact of a HelmChart out of either.

mod build;
mod chart;
mod load;
mod metadata;
mod pack;
mod values;

pub use build::{
    BuildError, BuildOptions, Built, DependencyError, FetchError, Identity, Input, Package,
    PackageError, RemoteChart, ValuesFileError, build, identify,
};
pub use chart::{Chart, File};
pub use load::{FileKind, Files, Limits, LoadError, Meter};
pub use metadata::{Dependency, Import, Maintainer, Metadata, MetadataError};
pub use values::{Values, ValuesError};
