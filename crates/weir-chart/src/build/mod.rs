//! The artifact of a HelmChart: a chart with its values files, version and dependencies in it.

mod dependencies;

use std::borrow::Cow;
use std::io;

use bytes::Bytes;
use weir_object::semver::{Version, VersionError};

pub use self::dependencies::{DependencyError, FetchError, RemoteChart};
use crate::chart::{Chart, VALUES_FILE};
use crate::load::{self, Budget, Files, Limits, LoadError, Meter};
use crate::metadata::Metadata;
use crate::values::{Values, ValuesError};

/// Where the chart is.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A `.tgz` from a repository. Values files are found in the chart.
    Package(&'a [u8]),
    /// A folder or a `.tgz` in a source. Values files are found from the source's root.
    Source {
        /// The whole source.
        files: &'a dyn Files,
        /// The chart's path in it.
        path: &'a str,
    },
}

/// What to change in the chart.
#[derive(Clone, Copy, Default)]
pub struct BuildOptions<'a> {
    /// Files that are merged in order, and then replace `values.yaml`.
    pub values_files: &'a [String],
    /// Whether a values file may be absent.
    pub ignore_missing_values_files: bool,
    /// What replaces the part of the version after `+`, unless it is empty.
    pub version_metadata: &'a str,
    /// How large the chart may be.
    pub limits: Limits,
    /// Counts the memory that it takes.
    pub meter: Option<&'a Meter>,
}

/// A chart's name, and the version that its artifact has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The name in `Chart.yaml`.
    pub name: String,
    /// The version, with its build metadata.
    pub version: String,
}

/// The result of [`build`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Built {
    /// The name in `Chart.yaml`.
    pub name: String,
    /// The version, with its build metadata.
    pub version: String,
    /// The values files that were merged, as they were named.
    pub values_files: Vec<String>,
    /// How many dependencies were added to `charts/`.
    pub resolved_dependencies: usize,
    /// The artifact.
    pub package: Package,
}

/// The bytes of an artifact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Package {
    /// The input, which was a package and needed no change.
    AsItWas(Bytes),
    /// A new package.
    Packed(Bytes),
}

/// Why there is no artifact, by the step that failed.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// The input is not a chart, or is a package that is unsafe or too large.
    #[error("invalid chart reference: {0}")]
    Reference(LoadError),
    /// The build metadata cannot be part of a version.
    #[error("chart metadata patch error: {0}")]
    MetadataPatch(#[from] VersionError),
    /// A values file is absent or wrong.
    #[error("values files merge error: {0}")]
    ValuesFiles(#[from] ValuesFileError),
    /// A dependency could not be added.
    #[error("dependency build error: {0}")]
    Dependency(#[from] DependencyError),
    /// The chart could not be loaded or packed.
    #[error("chart package error: {0}")]
    Package(#[from] PackageError),
}

/// The cause of [`BuildError::ValuesFiles`].
#[derive(Debug, thiserror::Error)]
pub enum ValuesFileError {
    /// No file has this path.
    #[error("no values file found at path '{0}'")]
    NotFound(String),
    /// It cannot be read.
    #[error(transparent)]
    Unreadable(#[from] LoadError),
    /// The file at this path holds no values.
    #[error("{0}: {1}")]
    Invalid(String, ValuesError),
    /// The result has no file to replace.
    #[error("the chart has no values.yaml for the values files to replace")]
    NothingToReplace,
}

/// The cause of [`BuildError::Package`].
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    /// A file of the chart is wrong.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// It cannot be written as a package.
    #[error(transparent)]
    Pack(#[from] io::Error),
}

impl Package {
    /// The bytes, whether they are new or not.
    pub fn into_bytes(self) -> Bytes {
        let (Self::AsItWas(bytes) | Self::Packed(bytes)) = self;
        bytes
    }
}

impl<'a> BuildOptions<'a> {
    /// The values files that count: a list of just `values.yaml` is as good as none.
    pub fn effective_values_files(&self) -> &'a [String] {
        match self.values_files {
            [only] if load::join("", only).is_ok_and(|path| path == VALUES_FILE) => &[],
            all => all,
        }
    }

    /// Whether a package is packed anew. A folder always is.
    pub fn changes_a_package(&self) -> bool {
        !self.version_metadata.is_empty() || !self.effective_values_files().is_empty()
    }

    /// The version of the artifact of a chart that has `version`.
    pub fn version_of(&self, version: &str) -> Result<String, BuildError> {
        if self.version_metadata.is_empty() {
            return Ok(version.to_owned());
        }
        Ok(Version::parse(version)?
            .with_metadata(self.version_metadata)?
            .to_string())
    }
}

/// The name and the version that [`build`] would give. It reads only `Chart.yaml`.
pub fn identify(input: Input<'_>, options: &BuildOptions<'_>) -> Result<Identity, BuildError> {
    let budget = Budget::new(options.limits).metered(options.meter);
    let metadata = locate(input, &budget).and_then(|found| match found {
        Found::Package(package) => Metadata::of_package(&package, options.limits),
        Found::Folder { files, path } => load::folder_metadata(files, &path, &budget),
    });
    let Metadata { name, version, .. } = metadata.map_err(BuildError::Reference)?;
    let version = options.version_of(&version)?;
    Ok(Identity { name, version })
}

/// Makes the artifact. `fetch` gives the `.tgz` of each remote dependency that a folder lacks.
pub fn build(
    input: Input<'_>,
    options: &BuildOptions<'_>,
    fetch: &mut dyn FnMut(RemoteChart<'_>) -> Result<Bytes, FetchError>,
) -> Result<Built, BuildError> {
    let budget = Budget::new(options.limits).metered(options.meter);
    let found = locate(input, &budget).map_err(BuildError::Reference)?;
    let metadata = match &found {
        Found::Package(package) => {
            load::check_package(package, &Budget::new(options.limits).metered(options.meter))
        }
        Found::Folder { files, path } => load::folder_metadata(*files, path, &budget),
    };
    let Metadata { name, version, .. } = metadata.map_err(BuildError::Reference)?;
    let version = options.version_of(&version)?;
    let built = |package, values_files, resolved_dependencies| Built {
        name,
        version: version.clone(),
        values_files,
        resolved_dependencies,
        package,
    };
    let chart = match &found {
        Found::Package(package) if !options.changes_a_package() => {
            let package = Package::AsItWas(Bytes::copy_from_slice(package));
            return Ok(built(package, Vec::new(), 0));
        }
        Found::Package(package) => load::load_package(package, &budget),
        Found::Folder { files, path } => load::load_path(*files, path, &budget),
    };
    let mut chart = chart.map_err(PackageError::Load)?;
    chart.metadata.version.clone_from(&version);
    let values_files = replace_values(&mut chart, input, options, &budget)?;
    let resolved = match &found {
        Found::Package(_) => 0,
        Found::Folder { files, path } => {
            dependencies::complete(&mut chart, *files, path, &budget, fetch)?
        }
    };
    let package = chart.pack().map_err(PackageError::Pack)?;
    Ok(built(
        Package::Packed(package.into()),
        values_files,
        resolved,
    ))
}

enum Found<'a> {
    Package(Cow<'a, [u8]>),
    Folder { files: &'a dyn Files, path: String },
}

fn locate<'a>(input: Input<'a>, budget: &Budget) -> Result<Found<'a>, LoadError> {
    match input {
        Input::Package(package) => Ok(Found::Package(package.into())),
        Input::Source { files, path } => {
            let path = load::join("", path)?;
            Ok(match load::read_package(files, &path, budget)? {
                Some(package) => Found::Package(Vec::from(package).into()),
                None => Found::Folder { files, path },
            })
        }
    }
}

/// Returns the files that were found.
fn replace_values(
    chart: &mut Chart,
    input: Input<'_>,
    options: &BuildOptions<'_>,
    budget: &Budget,
) -> Result<Vec<String>, ValuesFileError> {
    let (mut merged, mut used) = (Values::default(), Vec::new());
    if options.effective_values_files().is_empty() {
        return Ok(used);
    }
    for name in options.values_files {
        let path = load::join("", name)?;
        let bytes = match input {
            Input::Package(_) => chart.file(&path).cloned(),
            Input::Source { files, .. } => load::read_file(files, &path, budget)?,
        };
        merged.merge(match (bytes, input) {
            (None, _) if options.ignore_missing_values_files => continue,
            (None, _) => return Err(ValuesFileError::NotFound(name.clone())),
            (Some(_), Input::Package(_)) if path == VALUES_FILE => chart.values.clone(),
            (Some(bytes), _) => Values::parse_first(&bytes)
                .map_err(|error| ValuesFileError::Invalid(name.clone(), error))?,
        });
        used.push(name.clone());
    }
    let file = chart
        .files
        .iter_mut()
        .rfind(|file| file.path == VALUES_FILE);
    file.ok_or(ValuesFileError::NothingToReplace)?.data = merged.to_yaml().into();
    chart.values = merged;
    Ok(used)
}
