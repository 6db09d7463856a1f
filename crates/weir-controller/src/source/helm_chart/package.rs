//! Makes a HelmChart's package, within the memory that all sources share. Each call blocks.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use weir_chart::{
    BuildError, BuildOptions, FetchError, FileKind, Files, Input, Meter, Package, RemoteChart,
};
use weir_source::{Blob, Cache, ContentId, ErrorKind, Kind, Room, Snapshot};

use crate::source::content::{Content, Payload};
use crate::source::failure::{Failure, Step};
use crate::source::fetch::{Fetched, Wording};

/// A package, with all that it was made from.
pub(super) struct Made {
    pub(super) basis: (Origin, Edits),
    pub(super) chart: Packaged,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    /// A name, a version and a package's digest.
    Package([String; 3]),
    Path(String),
}

/// What a spec changes in a chart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Edits {
    pub(super) values_files: Vec<String>,
    pub(super) ignore_missing_values_files: bool,
    /// What follows the `+` of the version.
    pub(super) version_metadata: String,
    pub(super) limits: weir_chart::Limits,
}

/// A chart that is ready to be published.
#[derive(Clone)]
pub(super) struct Packaged {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) values_files: Vec<String>,
    pub(super) package: Blob,
    /// Whether its bytes are weir's, and not its author's.
    pub(super) is_repacked: bool,
    /// What its build found at each path that it looked at in a source.
    reads: Arc<BTreeMap<String, Option<ContentId>>>,
}

impl Edits {
    pub(super) fn options(&self) -> BuildOptions<'_> {
        BuildOptions {
            values_files: &self.values_files,
            ignore_missing_values_files: self.ignore_missing_values_files,
            version_metadata: &self.version_metadata,
            limits: self.limits,
            meter: None,
        }
    }

    /// For a chart of a repository, which is known by the name and the version that it has there.
    pub(super) fn on_package(
        &self,
        cache: &Cache,
        name: &str,
        version: &str,
        package: &Blob,
    ) -> Result<Packaged, Failure> {
        let workshop = Workshop {
            is_pulled: true,
            ..Workshop::new(cache)
        };
        let unread = |error| Step::Fetch.fails("ChartPullError", error);
        let bytes = workshop.load(package, self.limits).map_err(unread)?;
        let no_dependencies =
            &mut |_: RemoteChart<'_>| Err("a package has its dependencies in it".into());
        let made = self.build(
            &workshop,
            Input::Package(&bytes),
            Some(package),
            no_dependencies,
        )?;
        Ok(Packaged {
            name: name.to_owned(),
            version: self
                .options()
                .version_of(version)
                .map_err(|error| workshop.failure(error))?,
            ..made
        })
    }

    /// For the folder or the package at `path`. `fetch` gives a folder's remote dependencies.
    pub(super) fn on_files(
        &self,
        cache: &Cache,
        files: &Snapshot,
        path: &str,
        fetch: &mut dyn FnMut(RemoteChart<'_>) -> Result<Blob, FetchError>,
    ) -> Result<Packaged, Failure> {
        let workshop = Workshop::new(cache);
        let files = &SourceFiles {
            snapshot: files,
            workshop: &workshop,
            reads: RefCell::default(),
        };
        let made = self.build(&workshop, Input::Source { files, path }, None, fetch)?;
        let reads = Arc::new(files.reads.take());
        Ok(Packaged { reads, ..made })
    }

    fn build(
        &self,
        workshop: &Workshop<'_>,
        input: Input<'_>,
        original: Option<&Blob>,
        fetch: &mut dyn FnMut(RemoteChart<'_>) -> Result<Blob, FetchError>,
    ) -> Result<Packaged, Failure> {
        let meter = workshop.meter();
        let options = BuildOptions {
            meter: Some(&meter),
            ..self.options()
        };
        let built = weir_chart::build(input, &options, &mut |dependency| {
            Ok(workshop.load(&fetch(dependency)?, self.limits)?.into())
        });
        let built = built.map_err(|error| workshop.failure(error))?;
        let is_repacked = matches!(built.package, Package::Packed(_));
        let package = match original.filter(|_| !is_repacked) {
            Some(original) => Ok(original.clone()),
            None => workshop.cache.blob(&built.package.into_bytes()),
        };
        Ok(Packaged {
            name: built.name,
            version: built.version,
            values_files: built.values_files,
            package: package.map_err(|error| Failure::unstored(error.into()))?,
            is_repacked,
            reads: Arc::default(),
        })
    }
}

impl Packaged {
    /// Whether `files` has all that it was made from. Other changes must not pull its dependencies anew.
    pub(super) fn is_made_from(&self, files: &Snapshot) -> bool {
        (self.reads.iter()).all(|(path, found)| files.content_id(path).ok().flatten() == *found)
    }

    pub(super) fn worded(&self) -> Fetched {
        let Self {
            name,
            version,
            values_files,
            ..
        } = self;
        let (action, reason) = match self.is_repacked {
            true => ("packaged", "ChartPackageSucceeded"),
            false => ("pulled", "ChartPullSucceeded"),
        };
        let mut summary = format!("{action} '{name}' chart with version '{version}'");
        if !values_files.is_empty() {
            summary += &format!(" and merged values files [{}]", values_files.join(" "));
        }
        Fetched {
            content: Content {
                revision: version.clone(),
                file_name: format!("{name}-{version}.tgz"),
                metadata: Default::default(),
                payload: Payload::Chart(self.package.clone()),
            },
            wording: Wording {
                reason: Some(reason),
                ..Wording::new(version, summary.clone(), summary)
            },
        }
    }
}

/// The memory of one build, and whether what went wrong in it was no fault of the chart.
struct Workshop<'a> {
    cache: &'a Cache,
    room: Rc<RefCell<Room>>,
    may_pass: Rc<Cell<bool>>,
    /// Whether the chart came from a server, which may have a sound one at any time.
    is_pulled: bool,
}

impl<'a> Workshop<'a> {
    fn new(cache: &'a Cache) -> Self {
        Self {
            cache,
            room: Rc::new(RefCell::new(cache.room())),
            may_pass: Rc::default(),
            is_pulled: false,
        }
    }

    /// What is unpacked is held a second time while it is packed.
    fn meter(&self) -> Meter {
        let (room, may_pass) = (self.room.clone(), self.may_pass.clone());
        Rc::new(move |bytes| {
            let grown = room.borrow_mut().grow(bytes.saturating_mul(2));
            grown
                .inspect_err(|_| may_pass.set(true))
                .map_err(io::Error::other)
        })
    }

    fn load(&self, package: &Blob, limits: weir_chart::Limits) -> io::Result<Vec<u8>> {
        self.meter()(package.size())?;
        package
            .read(limits.package)
            .map_err(|error| self.unread(error))
    }

    fn unread(&self, error: weir_source::Error) -> io::Error {
        let is_lasting = matches!(
            error.kind(),
            ErrorKind::NotFound | ErrorKind::InvalidPath | ErrorKind::TooLarge
        );
        self.may_pass.set(self.may_pass.get() || !is_lasting);
        io::Error::other(error)
    }

    fn failure(&self, error: BuildError) -> Failure {
        let (step, reason, is_lasting) = match &error {
            BuildError::Reference(_) if self.is_pulled => (Step::Fetch, "ChartPullError", false),
            BuildError::Reference(_) => (Step::Fetch, "InvalidChartReference", true),
            BuildError::MetadataPatch(_) => (Step::Build, "MetadataPatchError", true),
            BuildError::ValuesFiles(_) => (Step::Build, "ValuesFilesError", true),
            BuildError::Dependency(_) => (Step::Build, "DependencyBuildError", false),
            BuildError::Package(_) => (Step::Build, "ChartPackageError", false),
        };
        match is_lasting && !self.may_pass.get() {
            true => step.stalls(reason, error),
            false => step.fails(reason, error),
        }
    }
}

struct SourceFiles<'a> {
    snapshot: &'a Snapshot,
    workshop: &'a Workshop<'a>,
    reads: RefCell<BTreeMap<String, Option<ContentId>>>,
}

impl SourceFiles<'_> {
    fn ask<T>(
        &self,
        path: &str,
        question: fn(&Snapshot, &str) -> Result<T, weir_source::Error>,
    ) -> io::Result<T> {
        let found = self.snapshot.content_id(path).ok().flatten();
        self.reads.borrow_mut().insert(path.to_owned(), found);
        question(self.snapshot, path).map_err(|error| self.workshop.unread(error))
    }
}

impl Files for SourceFiles<'_> {
    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        Ok(match self.ask(path, Snapshot::kind)? {
            Some(Kind::Directory) => Some(FileKind::Folder),
            _ => self.snapshot.size(path).map(|size| FileKind::File { size }),
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let entries = self.ask(path, Snapshot::list)?;
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.ask(path, Snapshot::read)
    }
}
