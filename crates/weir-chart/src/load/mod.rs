//! From a package or a folder to a [`Chart`], within limits.

mod archive;
mod folder;
mod ignore;
mod limits;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use self::folder::{FileKind, Files};
pub(crate) use self::folder::{join, read_file};
pub(crate) use self::limits::Budget;
pub use self::limits::{Limits, LoadError, Meter};
use crate::chart::{
    CHART_FILE, Chart, File, LOCK_FILE, REQUIREMENTS_FILE, REQUIREMENTS_LOCK_FILE, VALUES_FILE,
};
use crate::metadata::{Metadata, MetadataError, parse_dependencies};
use crate::values::Values;

const DEEPEST_SUBCHART: usize = 32;
/// How many times its text a list of dependencies can take in memory.
const METADATA_GROWTH: u64 = 64;

type Result<T> = std::result::Result<T, LoadError>;

impl Chart {
    /// Loads the bytes of a `.tgz`.
    pub fn from_package(package: &[u8], limits: Limits) -> Result<Self> {
        load_package(package, &Budget::new(limits))
    }

    /// Loads the folder or the `.tgz` at `path`. A folder's `.helmignore` is obeyed.
    pub fn from_files(files: &dyn Files, path: &str, limits: Limits) -> Result<Self> {
        load_path(files, &join("", path)?, &Budget::new(limits))
    }
}

impl Metadata {
    /// Reads a package's `Chart.yaml`, and unpacks nothing that follows it.
    pub fn of_package(package: &[u8], limits: Limits) -> Result<Self> {
        let budget = Budget::new(limits);
        budget.admit_package(package.len() as u64)?;
        let found = archive::read(package, &budget, archive::Keep::FirstChartFile)?;
        metadata_among(&found)
    }
}

/// Like [`Metadata::of_package`], but checks the path and the size of every file too.
pub(crate) fn check_package(package: &[u8], budget: &Budget) -> Result<Metadata> {
    budget.admit_package(package.len() as u64)?;
    metadata_among(&archive::read(package, budget, archive::Keep::ChartFile)?)
}

pub(crate) fn load_package(package: &[u8], budget: &Budget) -> Result<Chart> {
    budget.admit_package(package.len() as u64)?;
    assemble(
        archive::read(package, budget, archive::Keep::All)?,
        budget,
        0,
    )
}

pub(crate) fn load_path(files: &dyn Files, path: &str, budget: &Budget) -> Result<Chart> {
    match read_package(files, path, budget)? {
        Some(package) => load_package(&package, budget),
        None => assemble(folder::read(files, path, budget)?, budget, 0),
    }
}

/// The bytes at `path`, or `None` if it is a folder.
pub(crate) fn read_package(
    files: &dyn Files,
    path: &str,
    budget: &Budget,
) -> Result<Option<Bytes>> {
    match folder::kind(files, path)? {
        None => Err(LoadError::NotFound(path.to_owned())),
        Some(FileKind::Folder) => Ok(None),
        Some(FileKind::File { size }) => {
            budget.admit_package(size)?;
            folder::bytes(files, path).map(Some)
        }
    }
}

pub(crate) fn folder_metadata(files: &dyn Files, path: &str, budget: &Budget) -> Result<Metadata> {
    let bytes = read_file(files, &join(path, CHART_FILE)?, budget)?;
    Metadata::parse(&bytes.ok_or(LoadError::NoChartFile)?).map_err(in_file(CHART_FILE))
}

fn metadata_among(files: &[File]) -> Result<Metadata> {
    let file = files.iter().rfind(|file| file.path == CHART_FILE);
    Metadata::parse(&file.ok_or(LoadError::NoChartFile)?.data).map_err(in_file(CHART_FILE))
}

fn in_file(file: &'static str) -> impl Fn(MetadataError) -> LoadError {
    move |error| LoadError::Metadata { file, error }
}

fn assemble(files: Vec<File>, budget: &Budget, depth: usize) -> Result<Chart> {
    if depth > DEEPEST_SUBCHART {
        return Err(LoadError::TooDeep(DEEPEST_SUBCHART));
    }
    let mut chart = Chart {
        metadata: metadata_among(&files)?,
        lock: None,
        values: Values::default(),
        files: Vec::new(),
        subcharts: Vec::new(),
    };
    let mut nested: BTreeMap<String, Vec<File>> = BTreeMap::new();
    for file in files {
        if [
            CHART_FILE,
            LOCK_FILE,
            REQUIREMENTS_FILE,
            REQUIREMENTS_LOCK_FILE,
        ]
        .contains(&&*file.path)
        {
            budget.spend(METADATA_GROWTH * file.data.len() as u64)?;
        }
        let lock = |name| parse_dependencies(&file.data).map_err(in_file(name));
        match &*file.path {
            CHART_FILE => continue,
            LOCK_FILE => chart.lock = Some(lock(LOCK_FILE)?),
            REQUIREMENTS_LOCK_FILE => chart.lock = Some(lock(REQUIREMENTS_LOCK_FILE)?),
            REQUIREMENTS_FILE => {
                let required = chart.metadata.require(&file.data);
                required.map_err(in_file(REQUIREMENTS_FILE))?;
            }
            VALUES_FILE => {
                chart.values = Values::parse(&file.data).map_err(LoadError::Values)?;
                budget.spend(chart.values.bytes() as u64)?;
            }
            _ => {}
        }
        match file.path.strip_prefix("charts/") {
            Some(inner) if !inner.ends_with(".prov") => {
                let (name, path) = inner.split_once('/').unwrap_or((inner, ""));
                nested.entry(name.to_owned()).or_default().push(File {
                    path: path.to_owned(),
                    data: file.data,
                });
            }
            _ => chart.files.push(file),
        }
    }
    for (name, files) in nested {
        if !name.starts_with(['_', '.']) {
            let files = match &files[..] {
                [.., package] if name.ends_with(".tgz") && package.path.is_empty() => {
                    archive::read(&package.data, budget, archive::Keep::All)
                }
                _ => Ok(files),
            };
            let subchart = files.and_then(|files| assemble(files, budget, depth + 1));
            chart
                .subcharts
                .push(subchart.map_err(|error| error.in_subchart(&name))?);
        }
    }
    Ok(chart)
}
