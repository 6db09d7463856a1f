//! Finds a release's chart through the sources that the repository declares, and loads it.

use std::io;
use std::sync::Arc;

use weir_build::ChartReference;
use weir_chart::{BuildError, BuildOptions, Chart, FileKind, Files, Input, Limits, RemoteChart};
use weir_engine::ReleaseRef;
use weir_engine::release::LoadedChart;
use weir_source::{Kind, Snapshot};
use weir_yaml::Node;

use crate::catalog::Catalog;
use crate::fetch::{Fetcher, Miss, Request, is_insecure};
use crate::key::Key;
use crate::paths::{are_equal, clean};
use crate::repository::Repository;
use crate::source::{Source, Unavailable};
use crate::values::{items, text};

pub(super) struct ChartAt {
    /// Equal keys give equal charts.
    pub(super) key: String,
    home: Home,
    /// The files and folders of a source that it is made from.
    read: Vec<String>,
    values_files: Vec<String>,
    ignores_missing_files: bool,
}

enum Home {
    Remote(Request),
    Folder(Arc<Source>, String),
}

impl Repository {
    /// Whether the chart of a release is among its files.
    pub fn has_chart(&self, own: &Key, release: ReleaseRef<'_>, catalog: &Catalog) -> bool {
        let chart = self.locate_chart(own, release, catalog, false);
        chart.is_ok_and(|it| matches!(it.home, Home::Folder(..)))
    }

    /// The chart of a release. It blocks while that is fetched.
    pub fn chart(
        &self,
        own: &Key,
        release: ReleaseRef<'_>,
        catalog: &Catalog,
    ) -> Result<Arc<LoadedChart>, Unavailable> {
        let chart = self.locate_chart(own, release, catalog, true);
        chart
            .and_then(|it| it.load(&self.fetcher))
            .map_err(|miss| match miss {
                Miss::OutOfReach(why) => Unavailable::Elsewhere(why),
                miss => Unavailable::Broken(miss.cause()),
            })
    }

    pub(super) fn locate_chart(
        &self,
        own: &Key,
        release: ReleaseRef<'_>,
        catalog: &Catalog,
        fetches: bool,
    ) -> Result<ChartAt, Miss> {
        let folder_in = |kind: &str, key: &Key, path: &str| {
            folder_of(self.source_for(kind, key, path, catalog, fetches), path)
        };
        let source = release.source();
        let key = own.beside(Some(&source.namespace), &source.name);
        let declared = |kind: &str, key: &Key| {
            let absent =
                || Miss::OutOfReach(format!("{kind}/{key} is not defined in this repository"));
            catalog.source(kind, key).ok_or_else(absent)
        };
        let template = release.helm_chart().map(|it| Node::from_json(&it));
        let chart = match (&template, &*source.kind) {
            (Some(template), _) => template,
            (None, "HelmChart") => declared("HelmChart", &key)?,
            (None, "OCIRepository") => {
                let home = Home::Remote(Request::of_artifact(declared("OCIRepository", &key)?));
                return Ok(ChartAt::new(home, &Node::null()));
            }
            (None, kind) => {
                return Ok(ChartAt::new(folder_in(kind, &key, "")?, &Node::null()));
            }
        };
        let field = |path: &[&str]| text(chart, &[&["spec"], path].concat());
        let (kind, key) = (
            field(&["sourceRef", "kind"]),
            key.beside(None, field(&["sourceRef", "name"])),
        );
        let home = match kind {
            "HelmRepository" => {
                let repository = declared(kind, &key)?;
                Home::Remote(Request::Chart {
                    chart: ChartReference {
                        repository: text(repository, &["spec", "url"]).to_owned(),
                        name: field(&["chart"]).to_owned(),
                        version: field(&["version"]).to_owned(),
                    },
                    plain_http: is_insecure(repository),
                })
            }
            _ => folder_in(kind, &key, &clean(field(&["chart"])))?,
        };
        Ok(ChartAt::new(home, chart))
    }
}

fn folder_of(source: Result<Arc<Source>, Unavailable>, path: &str) -> Result<Home, Miss> {
    let source = source.map_err(|unavailable| match unavailable {
        Unavailable::Elsewhere(why) => Miss::OutOfReach(why),
        Unavailable::Broken(why) => Miss::Broken(why),
    })?;
    match source.lacks(path) {
        _ if path.contains("${") => Err(Miss::OutOfReach(
            "its path has a variable whose value is not known".to_owned(),
        )),
        Some(why) => Err(Miss::OutOfReach(why)),
        None => Ok(Home::Folder(source, path.to_owned())),
    }
}

impl ChartAt {
    /// `chart` is the HelmChart, if there is one.
    fn new(home: Home, chart: &Node) -> Self {
        let values_files = Vec::from_iter(
            items(chart, &["spec", "valuesFiles"])
                .iter()
                .map(|it| it.text().to_string()),
        );
        let ignores_missing_files = chart
            .lookup(&["spec", "ignoreMissingValuesFiles"])
            .is_some_and(|it| it.text() == "true");
        let mut read = Vec::new();
        let content = match &home {
            Home::Remote(request) => request.key(),
            Home::Folder(source, path) => {
                let files = &source.files;
                let metadata = files
                    .read(&format!("{path}/Chart.yaml"))
                    .unwrap_or_default();
                // Such a dependency may be anywhere in the source.
                let reaches_out = String::from_utf8_lossy(&metadata).contains("file://");
                read.push(clean(if reaches_out { "" } else { path }));
                read.extend(values_files.iter().map(|it| clean(it)));
                let ids = read.iter().map(|path| files.content_id(path).ok());
                format!("{path} {:?}", Vec::from_iter(ids))
            }
        };
        Self {
            key: format!("{content} {values_files:?} {ignores_missing_files}"),
            home,
            read,
            values_files,
            ignores_missing_files,
        }
    }

    /// A file on disk and the same in a commit have different keys, so their bytes decide.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let (Home::Folder(own, path), Home::Folder(others, other_path)) = (&self.home, &other.home)
        else {
            return self.key == other.key;
        };
        let is_equal = |path: &String| are_equal(&own.files, &others.files, path);
        self.key == other.key
            || ((path, &self.read, self.ignores_missing_files) == (other_path, &other.read, other.ignores_missing_files)
                // To read a whole source costs more than to render.
                && self.read.iter().all(|it| !it.is_empty() && is_equal(it)))
    }

    /// Where its files are in the repository, if they are.
    pub(super) fn folder(&self) -> Option<String> {
        match &self.home {
            Home::Folder(source, path) if !source.is_foreign() && !path.ends_with(".tgz") => {
                Some(source.origin(path).into())
            }
            _ => None,
        }
    }

    pub(super) fn load(&self, fetcher: &Fetcher) -> Result<Arc<LoadedChart>, Miss> {
        fetcher.charts.get(&self.key, || {
            let (package, revision) = match &self.home {
                Home::Remote(request) => {
                    let download = fetcher.get(request)?;
                    (
                        self.build(Input::Package(&download.bytes), fetcher)?,
                        download.revision.clone(),
                    )
                }
                Home::Folder(source, path) => {
                    let input = Input::Source {
                        files: &SourceFiles(&source.files),
                        path,
                    };
                    (self.build(input, fetcher)?, String::new())
                }
            };
            let broken = |error: &dyn std::error::Error| Miss::Broken(error.to_string());
            let chart =
                Chart::from_package(&package, Limits::default()).map_err(|it| broken(&it))?;
            let chart =
                LoadedChart::new(chart, Some(&*revision).filter(|it| !it.is_empty()), false);
            chart.map(Arc::new).map_err(|it| broken(&it))
        })
    }

    fn build(&self, input: Input<'_>, fetcher: &Fetcher) -> Result<Vec<u8>, Miss> {
        let options = BuildOptions {
            values_files: &self.values_files,
            ignore_missing_values_files: self.ignores_missing_files,
            ..BuildOptions::default()
        };
        let mut is_out_of_reach = false;
        let mut fetch = |RemoteChart {
                             repository,
                             name,
                             version,
                         }: RemoteChart<'_>| {
            let [repository, name, version] = [repository, name, version].map(str::to_owned);
            let chart = ChartReference {
                repository,
                name,
                version,
            };
            let download = fetcher.get(&Request::Chart {
                chart,
                plain_http: false,
            });
            is_out_of_reach |= matches!(download, Err(Miss::OutOfReach(_)));
            Ok(download.map_err(Miss::cause)?.bytes.clone().into())
        };
        match weir_chart::build(input, &options, &mut fetch) {
            Ok(built) => Ok(built.package.into_bytes().into()),
            Err(error @ BuildError::Dependency(_)) if is_out_of_reach => {
                Err(Miss::OutOfReach(error.to_string()))
            }
            Err(error) => Err(Miss::Broken(error.to_string())),
        }
    }
}

struct SourceFiles<'a>(&'a Snapshot);

impl Files for SourceFiles<'_> {
    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        Ok(match self.0.kind(path).map_err(io::Error::other)? {
            Some(Kind::Directory) => Some(FileKind::Folder),
            _ => self.0.size(path).map(|size| FileKind::File { size }),
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let entries = self.0.list(path).map_err(io::Error::other)?;
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.0.read(path).map_err(io::Error::other)
    }
}
