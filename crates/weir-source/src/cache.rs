//! The way in: everything that is fetched, and what is kept of it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_auth::{Limit, http};

use crate::artifact::{Digest, Links};
use crate::folder::Folder;
use crate::git::{BaseState, Bases, Job, SourceState};
use crate::memory::{Account, Budget, Room};
use crate::net::{Deadline, Download};
use crate::shared::Hold;
use crate::slots::Slots;
use crate::store::Store;
use crate::{
    Blob, Checkout, Error, GitSource, Limits, RemoteBase, Result, Snapshot, bucket, helm_repo,
    lock, oci,
};

/// Fetches sources, and keeps what makes the next fetch cheap. Share one among all threads.
///
/// A `key` names one source and is otherwise opaque. Sources of two kinds may have one name, so it
/// must hold the kind too, as `GitRepository/namespace/name` does.
///
/// Nothing outlives the process. A snapshot stays readable whatever happens to the cache.
pub struct Cache {
    store: Store,
    delta_bases: Arc<Bases>,
    sources: Mutex<HashMap<String, Arc<Source>>>,
    bases: Slots<BaseState>,
    /// For each source, newest first, by digest and URL.
    artifacts: Slots<Vec<(String, Snapshot)>>,
    registries: Arc<oci::Registries>,
    helm_repositories: Arc<helm_repo::Repositories>,
    buckets: bucket::Buckets,
    /// What each source keeps alive of those three.
    holds: Mutex<BTreeMap<String, Hold>>,
}

struct Source {
    account: Account,
    state: Mutex<SourceState>,
}

impl Cache {
    /// Starts an empty cache in a new folder under `root`, which other processes may share.
    pub fn open(root: &Path, limits: Limits) -> Result<Self> {
        let folder = Folder::create(root)
            .map_err(|error| Error::storage(format_args!("{}: {error}", root.display())))?;
        Ok(Self {
            store: Store {
                folder,
                limits,
                budget: Budget::new(limits.memory_bytes),
                tokens: Arc::default(),
            },
            delta_bases: Arc::default(),
            sources: Mutex::default(),
            bases: Slots::default(),
            artifacts: Slots::default(),
            registries: Arc::default(),
            helm_repositories: Arc::default(),
            buckets: bucket::Buckets::default(),
            holds: Mutex::default(),
        })
    }

    /// The estimated bytes that count against [`Limits::memory_bytes`]. Other work shares the
    /// budget by counting its own memory here.
    pub fn held_memory(&self) -> Arc<AtomicUsize> {
        self.store.budget.held.clone()
    }

    /// Asks the remote for its refs, and fetches the source's commit unless `key` already has it.
    ///
    /// Keys share nothing, and a key starts afresh when its URL or one of its Secrets changes.
    pub fn fetch(&self, key: &str, source: &GitSource) -> Result<Checkout> {
        let new = || {
            Arc::new(Source {
                account: self.store.budget.account(),
                state: Mutex::default(),
            })
        };
        let known = lock(&self.sources)
            .entry(key.into())
            .or_insert_with(new)
            .clone();
        let job = self.job(source.timeout, known.account.clone());
        lock(&known.state).fetch(source, &job)
    }

    /// The repository of an OCIRepository. It checks the URL and the Secrets, and makes no request.
    pub fn registry(&self, key: &str, source: &oci::Source) -> Result<oci::Registry> {
        self.registries
            .open(source, None, &self.store, self.hold(key))
    }

    /// Like [`registry`](Self::registry), for `chart` under a HelmRepository of `type: oci`.
    pub fn chart_registry(
        &self,
        key: &str,
        source: &oci::Source,
        chart: &str,
    ) -> Result<oci::Registry> {
        self.registries
            .open(source, Some(chart), &self.store, self.hold(key))
    }

    /// A Helm repository over HTTP(S). It checks the URL and the Secrets, and makes no request.
    pub fn helm_repository(
        &self,
        key: &str,
        source: &helm_repo::Source,
    ) -> Result<helm_repo::Repository> {
        self.helm_repositories
            .open(source, &self.registries, &self.store, self.hold(key))
    }

    /// Lists a bucket, and downloads the objects that are not yet known.
    pub fn bucket(&self, key: &str, source: &bucket::Source) -> Result<bucket::Content> {
        self.buckets.fetch(source, &self.store, self.hold(key))
    }

    /// These bytes, as a file of the cache.
    pub fn blob(&self, bytes: &[u8]) -> Result<Blob> {
        let mut writer = self.store.writer()?;
        writer.append(bytes)?;
        Ok(writer.finish())
    }

    /// The [tarball](Snapshot::write_tarball) of these files, as a file of the cache.
    pub fn pack(&self, files: &Snapshot) -> Result<Blob> {
        let mut writer = self.store.writer()?;
        files.write_tarball(std::io::BufWriter::new(&mut writer))?;
        Ok(writer.finish())
    }

    /// An empty share of the memory budget, for other work on what was fetched.
    pub fn room(&self) -> Room {
        Room::new(self.store.budget.account())
    }

    /// The files of an artifact, such as a chart's package: a gzipped tarball with no links.
    pub fn unpack(&self, tarball: &Blob) -> Result<Snapshot> {
        let unpacked = self.store.unpack(tarball, Links::Refused);
        Ok(unpacked
            .map_err(|error| error.context("failed to extract archive"))?
            .snapshot)
    }

    /// Drops what is kept for `key`, and for the keys below it, as `<key>/1`. Its disk space is freed when its last snapshot or blob goes.
    pub fn forget(&self, key: &str) {
        let below = format!("{key}/")..format!("{key}0");
        let mut holds = lock(&self.holds);
        holds.remove(key);
        holds.extract_if(below, |_, _| true).for_each(drop);
        lock(&self.sources).remove(key);
    }

    /// The whole of a repository that a kustomization names, with no ignore rules.
    ///
    /// A commit hash is fetched once. Any other ref is resolved again, by one request for all the
    /// callers that are waiting.
    pub fn remote_base(&self, base: &RemoteBase) -> Result<Snapshot> {
        let job = self.job(base.timeout, self.store.budget.account());
        let fetch = |state: &mut BaseState| state.fetch(base, &job);
        self.bases.with(&base.cache_key(), self.store.limits, fetch)
    }

    /// One file over HTTP(S). Nothing is cached.
    pub fn get(&self, url: &str, timeout: Duration) -> Result<Vec<u8>> {
        let (mut content, mut room) = (Vec::new(), self.store.budget.account().loan());
        let collect = |chunk: &[u8]| {
            // A vector doubles as it grows.
            room.grow(2 * chunk.len() as u64)?;
            content.extend_from_slice(chunk);
            Ok(())
        };
        let limit = Limit("file", self.store.limits.file_bytes);
        let download = Download::new(url, Deadline::after(timeout))?;
        download.run(async |response| http::read_body(response, limit, collect).await)?;
        Ok(content)
    }

    /// The gzipped tarball that has `digest` (`sha256:<hex>`, or sha384, sha512 or blake3).
    ///
    /// It is downloaded unless it is one of the last two of `key`, from this same `url`, so that
    /// knowing a digest is not enough to be served. HTTP 404 is [`NotFound`](crate::ErrorKind).
    pub fn artifact(
        &self,
        key: &str,
        url: &str,
        digest: &str,
        timeout: Duration,
    ) -> Result<Snapshot> {
        let download = Download::of_artifact(url, Deadline::after(timeout))?;
        let digest = Digest::parse(digest)?;
        let name = artifact_name(url, &digest);
        self.artifacts.with(key, self.store.limits, |kept| {
            if let Some(snapshot) = find_artifact(kept, &name) {
                return Ok(snapshot);
            }
            // A run that set out before this one was announced still asks for the one before.
            kept.truncate(1);
            let limit = Limit("snapshot", self.store.limits.snapshot_bytes);
            let tarball = download.run(async |response| self.store.save(response, limit).await)?;
            let tarball = tarball.checked(&digest);
            let snapshot =
                self.unpack(&tarball.map_err(|error| error.context("failed to verify archive"))?)?;
            kept.insert(0, (name.clone(), snapshot.clone()));
            Ok(snapshot)
        })
    }

    /// What [`artifact`](Self::artifact) gives, if that needs no wait. It does not block.
    pub fn artifact_at_hand(&self, key: &str, url: &str, digest: &str) -> Option<Snapshot> {
        let name = artifact_name(url, &Digest::parse(digest).ok()?);
        self.artifacts.peek(key, |kept| find_artifact(kept, &name))
    }

    fn hold(&self, key: &str) -> Hold {
        lock(&self.holds).entry(key.into()).or_default().clone()
    }

    fn job(&self, timeout: Duration, account: Account) -> Job {
        Job {
            folder: self.store.folder.clone(),
            limits: self.store.limits,
            deadline: Deadline::after(timeout),
            account,
            bases: self.delta_bases.clone(),
            tokens: self.store.tokens.clone(),
            downloaded: Arc::default(),
        }
    }
}

fn artifact_name(url: &str, digest: &Digest) -> String {
    format!("{digest} {url}")
}

fn find_artifact(kept: &[(String, Snapshot)], name: &str) -> Option<Snapshot> {
    let (_, snapshot) = kept.iter().find(|(known, _)| known == name)?;
    Some(snapshot.clone())
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache").finish_non_exhaustive()
    }
}
