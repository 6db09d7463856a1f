//! How large a chart may be, and why one cannot be loaded.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use crate::metadata::MetadataError;
use crate::values::ValuesError;

const MIB: u64 = 1 << 20;

/// Sizes in bytes. The defaults are Flux's and Helm's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// A package, as it is compressed.
    pub package: u64,
    /// One file of a chart.
    pub file: u64,
    /// A chart with all of its subcharts, unpacked, and with its values as they are held in memory.
    pub unpacked: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            package: 10 * MIB,
            file: 5 * MIB,
            unpacked: 100 * MIB,
        }
    }
}

/// Is told of each further amount of bytes that is unpacked, and may refuse it.
pub type Meter = Rc<dyn Fn(u64) -> io::Result<()>>;

/// Why a chart cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// Nothing is at the path.
    #[error("no chart found at '{0}'")]
    NotFound(String),
    /// The caller's [`Meter`] has refused more memory.
    #[error(transparent)]
    NoRoom(io::Error),
    /// The folder or package is not a chart.
    #[error("Chart.yaml is missing")]
    NoChartFile,
    /// [`Files`](crate::Files) failed.
    #[error("cannot read '{path}': {error}")]
    Unreadable {
        /// What was being read.
        path: String,
        /// What went wrong.
        error: io::Error,
    },
    /// The bytes are not a whole, gzipped tar.
    #[error("the package is not a sound .tgz: {0}")]
    Archive(io::Error),
    /// A path is absolute, or leaves the chart or its source.
    #[error("the path {0:?} leads outside the chart or its source")]
    UnsafePath(String),
    /// See [`Limits::package`].
    #[error("the package is larger than the limit of {0} bytes")]
    PackageTooLarge(u64),
    /// See [`Limits::file`].
    #[error("{path:?} is larger than the limit of {limit} bytes for a file")]
    FileTooLarge {
        /// The file.
        path: String,
        /// The limit.
        limit: u64,
    },
    /// See [`Limits::unpacked`].
    #[error("the chart unpacks to more than the limit of {0} bytes")]
    TooLarge(u64),
    /// Subcharts or folders nest without end, as they do through a link to a parent.
    #[error("subcharts or folders nest deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// A rule of `.helmignore` is one that Helm refuses.
    #[error(".helmignore:{line}: {problem}")]
    Ignore {
        /// The rule's line.
        line: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// `Chart.yaml`, or a file that lists dependencies, is wrong.
    #[error("{file}: {error}")]
    Metadata {
        /// The file.
        file: &'static str,
        /// What is wrong with it.
        error: MetadataError,
    },
    /// `values.yaml` is wrong.
    #[error("values.yaml: {0}")]
    Values(ValuesError),
    /// The fault lies in a subchart.
    #[error("{path}: {error}")]
    Subchart {
        /// The subchart's path from the root chart.
        path: String,
        /// The fault.
        error: Box<LoadError>,
    },
}

impl LoadError {
    pub(super) fn in_subchart(self, name: &str) -> Self {
        let (path, error) = match self {
            Self::TooLarge(_) | Self::TooDeep(_) => return self,
            Self::Subchart { path, error } => (format!("charts/{name}/{path}"), error),
            error => (format!("charts/{name}"), Box::new(error)),
        };
        Self::Subchart { path, error }
    }
}

/// What is left of the limits. Subcharts share it, so that packages in packages multiply nothing.
pub(crate) struct Budget {
    limits: Limits,
    spent: Cell<u64>,
    meter: Option<Meter>,
}

impl Budget {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            spent: Cell::new(0),
            meter: None,
        }
    }

    pub(crate) fn metered(self, meter: Option<&Meter>) -> Self {
        Self {
            meter: meter.cloned(),
            ..self
        }
    }

    pub(super) fn admit_package(&self, size: u64) -> Result<(), LoadError> {
        if size > self.limits.package {
            return Err(LoadError::PackageTooLarge(self.limits.package));
        }
        Ok(())
    }

    pub(super) fn admit_file(&self, path: &str, size: u64) -> Result<(), LoadError> {
        if size > self.limits.file {
            return Err(LoadError::FileTooLarge {
                path: path.to_owned(),
                limit: self.limits.file,
            });
        }
        Ok(())
    }

    pub(super) fn spend(&self, bytes: u64) -> Result<(), LoadError> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.spent.get() > self.limits.unpacked {
            return Err(LoadError::TooLarge(self.limits.unpacked));
        }
        self.meter
            .iter()
            .try_for_each(|meter| meter(bytes))
            .map_err(LoadError::NoRoom)
    }
}
