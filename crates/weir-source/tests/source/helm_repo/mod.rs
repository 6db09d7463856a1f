//! Helm repositories, with the real `helm` to write and to read indexes.

mod download;
mod index;

use anyhow::Result;
use tempfile::TempDir;
use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::{Front, Gate};
use weir_source::helm_repo::{Index, Repository, Source};
use weir_source::{Cache, Error, Limits};

/// A cache, and a repository behind a front.
struct Bed {
    cache: Cache,
    _root: TempDir,
    repo: HelmRepo,
    front: Front,
}

impl Bed {
    fn new(gate: Gate) -> Result<Self> {
        let (root, repo) = (tempfile::tempdir()?, HelmRepo::start()?);
        let limits = Limits {
            index_bytes: 2 << 20,
            chart_bytes: 10_000,
            ..Limits::default()
        };
        Ok(Self {
            cache: Cache::open(root.path(), limits)?,
            _root: root,
            front: Front::http(repo.address(), gate)?,
            repo,
        })
    }

    fn source(&self) -> Source {
        Source::new(format!("http://{}", self.front.address()))
    }

    fn open(&self, key: &str) -> Result<Repository, Error> {
        self.cache.helm_repository(key, &self.source())
    }

    /// Serves this index, and fetches it.
    #[expect(clippy::unwrap_used, reason = "the error is that of the fetch")]
    fn parse(&self, index: impl AsRef<[u8]>) -> Result<Index, Error> {
        self.repo.put("index.yaml", index).unwrap();
        self.open("repo")?.index()
    }
}

/// An index of the chart `app`, whose versions have these fields beside their name.
fn index_of(versions: &[&str]) -> String {
    let lines = versions
        .iter()
        .map(|fields| format!("  - {{name: app, {fields}}}\n"));
    format!(
        "apiVersion: v1\nentries:\n  app:\n{}",
        String::from_iter(lines)
    )
}
