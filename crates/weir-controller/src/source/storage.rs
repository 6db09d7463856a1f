//! The artifacts that weir has made: in memory for its own builds, and as files for others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use weir_api::Artifact;
use weir_api::kinds::Kind;
use weir_engine::blocking;
use weir_source::{Blob, Cache};

use super::content::{Content, Payload, Served};
use super::location::Secret;
use crate::runtime::conditions::now;
use crate::runtime::watch_map::{Key, Subscription, WatchMap};
use crate::{Config, lock};

#[derive(Debug, thiserror::Error)]
#[error("unable to archive artifact to storage: {0}")]
pub(super) enum StorageError {
    Secret(#[from] std::io::Error),
    Archive(#[from] weir_source::Error),
}

#[derive(Clone)]
pub(super) struct Stored {
    pub(super) artifact: Artifact,
    pub(super) payload: Payload,
    /// How often the same files had to be fetched again. Each time, a build may have failed.
    pub(super) repairs: u32,
}

#[derive(Clone)]
struct File {
    secret: Secret,
    blob: Blob,
    made: Instant,
}

/// One source's artifacts.
#[derive(Clone, Default)]
pub(super) struct Artifacts {
    /// Only this one has its payload, since a snapshot keeps the packs that it reads on the disk.
    current: Option<Arc<Stored>>,
    /// Newest first.
    files: Vec<File>,
}

impl Artifacts {
    pub(super) fn current(&self) -> Option<&Stored> {
        self.current.as_deref()
    }
}

/// The artifacts of all kinds of source. Clones share them.
#[derive(Clone)]
pub(crate) struct Storage {
    settings: Arc<Settings>,
    by_kind: Arc<Mutex<HashMap<&'static str, WatchMap<Artifacts>>>>,
}

struct Settings {
    cache: Arc<Cache>,
    /// The `host:port` in URLs.
    address: String,
    records: usize,
    ttl: Duration,
}

impl Storage {
    pub(crate) fn new(config: &Config, cache: &Arc<Cache>, address: String) -> Self {
        let settings = Settings {
            cache: cache.clone(),
            address,
            records: config.artifact_records.max(1),
            ttl: config.artifact_ttl,
        };
        Self {
            settings: Arc::new(settings),
            by_kind: Arc::default(),
        }
    }

    pub(super) fn of(&self, kind: &'static Kind) -> Store {
        Store {
            kind,
            by_source: lock(&self.by_kind).entry(kind.name).or_default().clone(),
            settings: self.settings.clone(),
        }
    }
}

/// The artifacts of one kind. Clones share them.
#[derive(Clone)]
pub(super) struct Store {
    kind: &'static Kind,
    by_source: WatchMap<Artifacts>,
    settings: Arc<Settings>,
}

impl Store {
    /// A source has no entry until its first run has ended.
    pub(super) fn subscribe(&self, key: &Key) -> Subscription<Artifacts> {
        self.by_source.subscribe(key)
    }

    pub(super) fn publish(&self, key: &Key, artifacts: Option<Artifacts>) {
        self.by_source.publish(key, artifacts);
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        self.by_source.keys()
    }

    /// Puts the content first among the artifacts, unless it is there already. `announced` is what
    /// the source's status says, whose time and secret are kept if the file comes out the same.
    pub(super) async fn put(
        &self,
        key: &Key,
        artifacts: &mut Artifacts,
        content: Content,
        announced: Option<&Artifact>,
    ) -> Result<Artifact, StorageError> {
        let unchanged = artifacts.current.as_mut().filter(|stored| {
            stored.artifact.revision == content.revision
                && stored.payload.is_served_like(&content.payload)
        });
        let artifact = if let Some(stored) = unchanged.map(Arc::make_mut) {
            // The fetch may have replaced the store that the earlier snapshot reads from.
            let earlier = std::mem::replace(&mut stored.payload, content.payload);
            stored.repairs += u32::from(earlier.is_damaged().await);
            stored.artifact.clone()
        } else {
            let (file, stored) = self.make(key, content, announced).await?;
            artifacts.files.insert(0, file);
            artifacts.current.insert(Arc::new(stored)).artifact.clone()
        };
        // A consumer may still be on its way to an artifact that was just replaced.
        let is_recent = |successor: &&File| successor.made.elapsed() < self.settings.ttl;
        let recently_replaced = artifacts.files.iter().take_while(is_recent).count();
        artifacts
            .files
            .truncate(self.settings.records.min(recently_replaced + 1));
        // Before the status is written, so that a URL works as soon as it is shown.
        self.publish(key, Some(artifacts.clone()));
        Ok(artifact)
    }

    async fn make(
        &self,
        key: &Key,
        content: Content,
        announced: Option<&Artifact>,
    ) -> Result<(File, Stored), StorageError> {
        let blob = match content.payload.served() {
            Served::File(blob) => blob.clone(),
            Served::TarballOf(files) => {
                let (cache, files) = (self.settings.cache.clone(), files.clone());
                blocking(move || cache.pack(&files)).await?
            }
        };
        let same =
            announced.filter(|old| old.digest == blob.digest() && old.revision == content.revision);
        let secret = same.and_then(Secret::of).map_or_else(Secret::new, Ok)?;
        let path = secret.path(self.kind, key, &content.file_name);
        let stored = Stored {
            artifact: Artifact {
                url: format!("http://{}/{path}", self.settings.address),
                path,
                revision: content.revision,
                last_update_time: same.map_or_else(now, |old| old.last_update_time.clone()),
                digest: blob.digest().to_owned(),
                size: blob.size().try_into().ok(),
                metadata: content.metadata,
            },
            payload: content.payload,
            repairs: 0,
        };
        let made = Instant::now();
        Ok((File { secret, blob, made }, stored))
    }

    /// The file of this source that has this secret.
    pub(super) fn find(&self, key: &Key, secret: &str) -> Option<Blob> {
        let artifacts = self.by_source.get(key)?;
        let file = artifacts.files.iter().find(|file| file.secret.is(secret))?;
        Some(file.blob.clone())
    }
}
