//! Helm charts, with no cluster, network or disk.
//!
//! A [`Chart`] is loaded from the bytes of a package, or from a folder seen through [`Files`].
//! [`build`] makes the artifact of a HelmChart out of either. A [`Renderer`] parses a chart once,
//! and gives Helm's manifests for any [`Values`].

mod build;
mod chart;
mod load;
mod metadata;
mod pack;
mod render;
mod schema;
mod values;
mod wildcard;

pub use build::{
    BuildError, BuildOptions, Built, DependencyError, FetchError, Identity, Input, Package,
    PackageError, RemoteChart, ValuesFileError, build, identify,
};
pub use chart::{Chart, File};
pub use load::{FileKind, Files, Limits, LoadError, Meter};
pub use metadata::{Dependency, Import, Maintainer, Metadata, MetadataError};
pub use render::{
    Capabilities, Hook, HookEvent, KubeVersion, Manifest, PrintOptions, Release, RenderError,
    RenderOptions, Rendered, Renderer, install_rank,
};
pub use schema::{SchemaError, Violation};
pub use values::{SetError, SetKind, Values, ValuesError};
pub use weir_template::{Host, Limits as RenderLimits, Offline, Origin, Query};
