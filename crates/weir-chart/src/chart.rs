//! A loaded chart.

use bytes::Bytes;

use crate::metadata::{Dependency, Metadata};
use crate::values::Values;

pub(crate) const CHART_FILE: &str = "Chart.yaml";
pub(crate) const LOCK_FILE: &str = "Chart.lock";
pub(crate) const VALUES_FILE: &str = "values.yaml";
pub(crate) const SCHEMA_FILE: &str = "values.schema.json";
/// Where a chart of API version 1 lists its dependencies.
pub(crate) const REQUIREMENTS_FILE: &str = "requirements.yaml";
pub(crate) const REQUIREMENTS_LOCK_FILE: &str = "requirements.lock";

/// One file of a chart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Its path from the chart's root.
    pub path: String,
    /// Its bytes, less a UTF-8 byte order mark.
    pub data: Bytes,
}

/// A chart and its subcharts, in memory.
#[derive(Clone, Debug)]
pub struct Chart {
    /// What `Chart.yaml` says.
    pub metadata: Metadata,
    /// What the lock file pins, if there is one.
    pub lock: Option<Vec<Dependency>>,
    /// What `values.yaml` says.
    pub values: Values,
    /// Every file but `Chart.yaml` and those of subcharts, in the order in which Helm reads them.
    pub files: Vec<File>,
    /// What `charts/` holds.
    pub subcharts: Vec<Chart>,
}

impl Chart {
    /// The size of its files, with those of its subcharts.
    pub fn bytes(&self) -> usize {
        let own = self
            .files
            .iter()
            .map(|file| file.path.len() + file.data.len());
        own.chain(self.subcharts.iter().map(Self::bytes)).sum()
    }

    /// The bytes of the file at `path`.
    pub fn file(&self, path: &str) -> Option<&Bytes> {
        let file = self.files.iter().rfind(|file| file.path == path)?;
        Some(&file.data)
    }
}
