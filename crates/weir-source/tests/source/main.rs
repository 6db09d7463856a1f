//! Sources, fetched from real servers on loopback.

mod artifacts;
mod bucket;
mod contents;
mod fetch;
mod helm_repo;
mod http;
mod limits;
mod oci;
mod packs;
mod references;
mod remote_bases;
mod signatures;
mod ssh;
mod tls;

use std::collections::BTreeMap;

use anyhow::Result;
use tempfile::TempDir;
use weir_e2e::git::{Auth, GitServer, Repo};
use weir_source::{
    Cache, Checkout, Error, GitSource, Kind, Limits, SecretData, Selection, Snapshot,
};

/// A cache, and a server with the empty repository `app`.
struct Bed {
    cache: Cache,
    root: TempDir,
    server: GitServer,
    repo: Repo,
}

impl Bed {
    fn new() -> Result<Self> {
        Self::on(GitServer::http(Auth::None)?)
    }

    fn on(server: GitServer) -> Result<Self> {
        let root = tempfile::tempdir()?;
        Ok(Self {
            cache: Cache::open(root.path(), Limits::default())?,
            root,
            repo: server.repo("app")?,
            server,
        })
    }

    /// The branch `main`, with the Secret that the server accepts.
    fn source(&self) -> GitSource {
        let mut source = GitSource::new(self.repo.url());
        source.reference.branch = Some("main".into());
        source.secret = Some(data(self.server.secret()));
        source
    }

    /// Fetches [`source`](Self::source) after `edit` has changed it.
    fn fetch_with(&self, edit: impl FnOnce(&mut GitSource)) -> Result<Checkout, Error> {
        let mut source = self.source();
        edit(&mut source);
        self.cache.fetch("default/app", &source)
    }

    /// Fetches with these entries of the Secret replaced. An empty one counts as absent.
    fn fetch_as(&self, entries: &[(&str, &str)]) -> Result<Checkout, Error> {
        let changed = data(entries.iter().copied());
        self.fetch_with(|source| source.secret.get_or_insert_default().extend(changed))
    }

    fn fetch(&self) -> Result<Checkout, Error> {
        self.fetch_with(|_| ())
    }

    fn snapshot(&self) -> Result<Snapshot, Error> {
        self.fetch()?.snapshot(&Selection::default())
    }
}

fn data(entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> SecretData {
    let entries = entries.into_iter();
    entries
        .map(|(key, value)| (key.into(), value.into().into_bytes()))
        .collect()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
    format!("sha256:{}", hex::encode(hash))
}

/// Every regular file, by its path.
fn files(snapshot: &Snapshot) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in snapshot.list(&folder)? {
            let path = format!("{folder}{}", entry.name);
            match entry.kind {
                Kind::Directory => folders.push(path + "/"),
                Kind::File => {
                    drop(found.insert(path.clone(), String::from_utf8(snapshot.read(&path)?)?))
                }
                Kind::Link => {}
            }
        }
    }
    Ok(found)
}

fn paths(snapshot: &Snapshot) -> Result<String> {
    Ok(Vec::from_iter(files(snapshot)?.into_keys()).join(" "))
}

/// Asserts a failure of this kind whose message holds `text`, and evaluates to the error.
macro_rules! assert_fails {
    ($result:expr, $kind:ident, $text:expr) => {{
        let error = $result.unwrap_err();
        assert_eq!(error.kind(), weir_source::ErrorKind::$kind, "{error}");
        assert!(error.to_string().contains($text), "{error}");
        error
    }};
}
use assert_fails;
