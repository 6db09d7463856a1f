//! The way in: everything that is fetched, and what is kept of it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_auth::{Limit, Tokens};

use crate::artifact::{self, Digest};
use crate::folder::Folder;
use crate::git::{BaseState, Bases, Job, SourceState};
use crate::memory::{Account, Budget};
use crate::net::{Deadline, Download};
use crate::slots::Slots;
use crate::{Checkout, Error, GitSource, Limits, RemoteBase, Result, Snapshot, lock};

/// Fetches sources, and keeps what makes the next fetch cheap. Share one among all threads.
///
/// A `key` names one source and is otherwise opaque. Sources of two kinds may have one name, so it
/// must hold the kind too, as `GitRepository/namespace/name` does.
///
/// Nothing outlives the process. A snapshot stays readable whatever happens to the cache.
pub struct Cache {
    folder: Arc<Folder>,
    limits: Limits,
    budget: Arc<Budget>,
    delta_bases: Arc<Bases>,
    tokens: Arc<Tokens>,
    sources: Mutex<HashMap<String, Arc<Source>>>,
    bases: Slots<BaseState>,
    /// For each source, newest first, by digest and URL.
    artifacts: Slots<Vec<(String, Snapshot)>>,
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
            folder,
            limits,
            budget: Budget::new(limits.memory_bytes),
            delta_bases: Arc::default(),
            tokens: Arc::default(),
            sources: Mutex::default(),
            bases: Slots::default(),
            artifacts: Slots::default(),
        })
    }

    /// The estimated bytes that count against [`Limits::memory_bytes`]. Other work shares the
    /// budget by counting its own memory here.
    pub fn held_memory(&self) -> Arc<AtomicUsize> {
        self.budget.held.clone()
    }

    /// Asks the remote for its refs, and fetches the source's commit unless `key` already has it.
    ///
    /// Keys share nothing, and a key starts afresh when its URL or one of its Secrets changes.
    pub fn fetch(&self, key: &str, source: &GitSource) -> Result<Checkout> {
        let new = || {
            Arc::new(Source {
                account: self.budget.account(),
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

    /// Drops what is kept for `key`. Its disk space is freed when its last snapshot goes.
    pub fn forget(&self, key: &str) {
        lock(&self.sources).remove(key);
    }

    /// The whole of a repository that a kustomization names, with no ignore rules.
    ///
    /// A commit hash is fetched once. Any other ref is resolved again, by one request for all the
    /// callers that are waiting.
    pub fn remote_base(&self, base: &RemoteBase) -> Result<Snapshot> {
        let job = self.job(base.timeout, self.budget.account());
        let fetch = |state: &mut BaseState| state.fetch(base, &job);
        self.bases.with(&base.cache_key(), self.limits, fetch)
    }

    /// One file over HTTP(S). Nothing is cached.
    pub fn get(&self, url: &str, timeout: Duration) -> Result<Vec<u8>> {
        let (mut content, mut room) = (Vec::new(), self.budget.account().loan());
        let download = Download::new(url, Deadline::after(timeout))?;
        download.run(Limit("file", self.limits.file_bytes), |chunk| {
            // A vector doubles as it grows.
            room.grow(2 * chunk.len() as u64)?;
            content.extend_from_slice(chunk);
            Ok(())
        })?;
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
        self.artifacts.with(key, self.limits, |kept| {
            if let Some(snapshot) = find_artifact(kept, &name) {
                return Ok(snapshot);
            }
            // A run that set out before this one was announced still asks for the one before.
            kept.truncate(1);
            let account = self.budget.account();
            let snapshot =
                artifact::download(&download, &digest, &self.folder, self.limits, &account)?;
            kept.insert(0, (name.clone(), snapshot.clone()));
            Ok(snapshot)
        })
    }

    /// What [`artifact`](Self::artifact) gives, if that needs no wait. It does not block.
    pub fn artifact_at_hand(&self, key: &str, url: &str, digest: &str) -> Option<Snapshot> {
        let name = artifact_name(url, &Digest::parse(digest).ok()?);
        self.artifacts.peek(key, |kept| find_artifact(kept, &name))
    }

    fn job(&self, timeout: Duration, account: Account) -> Job {
        Job {
            folder: self.folder.clone(),
            limits: self.limits,
            deadline: Deadline::after(timeout),
            account,
            bases: self.delta_bases.clone(),
            tokens: self.tokens.clone(),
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
