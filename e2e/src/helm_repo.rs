//! A Helm repository whose packages and index the real `helm` makes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::net::{Listener, Response, http_handler};
use crate::{process, tools};

/// Serves a folder over plain HTTP, with ETags. A [`Front`](crate::net::Front) adds TLS and logins.
pub struct HelmRepo {
    listener: Listener,
    root: TempDir,
    home: TempDir,
}

impl HelmRepo {
    /// Starts with no index.
    pub fn start() -> Result<Self> {
        let (root, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let dir = root.path().to_owned();
        let listener = Listener::start(http_handler(move |request| {
            let path = request.target.split('?').next().unwrap_or_default();
            let file = (!path.contains(".."))
                .then(|| std::fs::read(dir.join(path.trim_start_matches('/'))));
            let Some(Ok(content)) = file else {
                return Ok(Response::new(404, "not found"));
            };
            let mut hasher = DefaultHasher::new();
            content.hash(&mut hasher);
            let tag = format!("\"{:x}\"", hasher.finish());
            Ok(match request.header("if-none-match") == tag {
                true => Response::new(304, ""),
                false => Response::new(200, content).with_header("etag", &tag),
            })
        }))?;
        Ok(Self {
            listener,
            root,
            home,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// The URL of its root.
    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// The folder that is served.
    pub fn dir(&self) -> &Path {
        self.root.path()
    }

    /// Serves `content` at `path`.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(crate::write_file(&self.dir().join(path), content)?)
    }

    /// Packs a chart into the folder with `helm package`, and gives the package's path. `files`
    /// may replace the least `Chart.yaml`.
    pub fn package(&self, name: &str, version: &str, files: &[(&str, &str)]) -> Result<PathBuf> {
        let chart = tempfile::tempdir()?;
        let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\n");
        for (path, content) in [("Chart.yaml", &*metadata)].iter().chain(files) {
            crate::write_file(&chart.path().join(path), content)?;
        }
        self.helm(&["package", &chart.path().to_string_lossy()])?;
        Ok(self.dir().join(format!("{name}-{version}.tgz")))
    }

    /// Writes `index.yaml` with `helm repo index` and these further flags.
    pub fn index(&self, flags: &[&str]) -> Result<()> {
        self.helm(&[&["repo", "index", "."], flags].concat())
            .map(drop)
    }

    /// Runs `helm` in the folder, with a home of its own.
    pub fn helm(&self, arguments: &[&str]) -> Result<String> {
        let mut helm = tools::isolated("helm", self.home.path())?;
        process::run(helm.current_dir(self.dir()).args(arguments))
    }
}
