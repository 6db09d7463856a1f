//! Adds the dependencies that a folder's `charts/` lacks. Theirs are not followed.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use weir_object::semver::{Range, RangeError, Version};

use crate::chart::Chart;
use crate::load::{self, Budget, Files, LoadError};
use crate::metadata::Dependency;

/// A dependency that lies in a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RemoteChart<'a> {
    /// The repository's URL, as the chart wrote it.
    pub repository: &'a str,
    /// The chart's name there.
    pub name: &'a str,
    /// A version or a range. It may be empty.
    pub version: &'a str,
}

/// Why the caller could not get a [`RemoteChart`].
pub type FetchError = Box<dyn std::error::Error + Send + Sync>;

/// A dependency that could not be added.
#[derive(Debug, thiserror::Error)]
#[error("failed to add dependency '{name}': {cause}")]
pub struct DependencyError {
    /// Its alias or name.
    pub name: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{0}")]
    Fetch(FetchError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Range(#[from] RangeError),
    #[error("its version {found} does not meet '{range}'")]
    Version { found: String, range: String },
    #[error("'{0}' names a repository of the Helm client; write its URL instead")]
    NamedRepository(String),
}

impl DependencyError {
    /// What the caller's `fetch` returned, if that is the cause.
    pub fn fetch_error(&self) -> Option<&FetchError> {
        match &self.cause {
            Cause::Fetch(error) => Some(error),
            _ => None,
        }
    }
}

/// Returns how many were added.
pub(super) fn complete(
    chart: &mut Chart,
    files: &dyn Files,
    folder: &str,
    budget: &Budget,
    fetch: &mut dyn FnMut(RemoteChart<'_>) -> Result<Bytes, FetchError>,
) -> Result<usize, DependencyError> {
    let missing = missing(chart);
    for dependency in &missing {
        let subchart = match &*dependency.repository {
            "" => local(
                files,
                folder,
                &format!("charts/{}", dependency.name),
                dependency,
                budget,
            ),
            url => match url.strip_prefix("file://") {
                Some(path) => {
                    let path = percent_decode_str(path).decode_utf8_lossy();
                    local(files, folder, &path, dependency, budget)
                }
                None => remote(dependency, budget, fetch),
            },
        };
        let mut subchart = subchart.map_err(|cause| DependencyError {
            name: dependency.local_name().to_owned(),
            cause,
        })?;
        if !dependency.alias.is_empty() {
            subchart.metadata.name.clone_from(&dependency.alias);
            // The Helm client looks for a subchart under the dependency's name.
            for declared in &mut chart.metadata.dependencies {
                if declared.alias == dependency.alias {
                    declared.name.clone_from(&dependency.alias);
                }
            }
        }
        chart.subcharts.push(subchart);
    }
    Ok(missing.len())
}

/// What the lock file pins, and what was declared since, less what `charts/` holds.
fn missing(chart: &Chart) -> Vec<Dependency> {
    let locked = chart.lock.as_deref().unwrap_or_default();
    let pinned: HashSet<_> = locked.iter().map(|it| &it.name).collect();
    let declared = chart.metadata.dependencies.iter();
    let mut wanted: Vec<_> = locked.iter().collect();
    wanted.extend(declared.filter(|it| !pinned.contains(&it.name)));
    // A lock file has a line for each alias of a chart, but not the alias.
    let mut seen = HashSet::new();
    wanted.retain(|it| seen.insert((it.local_name(), &it.version)));

    let mut uses: HashMap<&str, usize> = HashMap::new();
    for dependency in &wanted {
        *uses.entry(&dependency.name).or_default() += 1;
    }
    let mut held: HashMap<&str, Vec<&str>> = HashMap::new();
    for Chart { metadata, .. } in &chart.subcharts {
        held.entry(&metadata.name)
            .or_default()
            .push(&metadata.version);
    }
    let is_held = |it: &Dependency| {
        // A version is checked only to tell dependencies of one name apart.
        let serves =
            |version: &&str| uses[&*it.name] == 1 || meets(version, &it.version) != Ok(false);
        held.contains_key(&*it.alias)
            || held
                .get(&*it.name)
                .is_some_and(|all| all.iter().any(serves))
    };
    wanted
        .into_iter()
        .filter(|it| !is_held(it))
        .cloned()
        .collect()
}

fn meets(version: &str, range: &str) -> Result<bool, RangeError> {
    let range = Range::parse(range)?;
    Ok(Version::parse(version).is_ok_and(|version| range.contains(&version)))
}

fn local(
    files: &dyn Files,
    folder: &str,
    path: &str,
    dependency: &Dependency,
    budget: &Budget,
) -> Result<Chart, Cause> {
    let chart = load::load_path(files, &load::join(folder, path)?, budget)?;
    if !meets(&chart.metadata.version, &dependency.version)? {
        return Err(Cause::Version {
            found: chart.metadata.version,
            range: dependency.version.clone(),
        });
    }
    Ok(chart)
}

fn remote(
    dependency: &Dependency,
    budget: &Budget,
    fetch: &mut dyn FnMut(RemoteChart<'_>) -> Result<Bytes, FetchError>,
) -> Result<Chart, Cause> {
    let Dependency {
        repository,
        name,
        version,
        ..
    } = dependency;
    if repository.starts_with('@') || repository.starts_with("alias:") {
        return Err(Cause::NamedRepository(repository.clone()));
    }
    let package = fetch(RemoteChart {
        repository,
        name,
        version,
    })
    .map_err(Cause::Fetch)?;
    Ok(load::load_package(&package, budget)?)
}
