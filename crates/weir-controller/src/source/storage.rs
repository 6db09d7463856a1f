//! The artifacts that weir has made, as snapshots for its own builds and as tarballs for others.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use weir_api::Artifact;
use weir_api::kinds::Kind;
use weir_engine::blocking;
use weir_source::Snapshot;

use super::location;
use crate::runtime::conditions::now;
use crate::runtime::watch_map::{Key, Subscription, WatchMap};
use crate::{Config, lock};

#[derive(Debug, thiserror::Error)]
#[error("unable to archive artifact to storage: {0}")]
pub(crate) enum StorageError {
    File(#[from] std::io::Error),
    Archive(#[from] weir_source::Error),
}

#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) artifact: Artifact,
    pub(crate) snapshot: Snapshot,
    /// How often the same files had to be fetched again. Each time, a build may have failed.
    pub(crate) repairs: u32,
}

/// What a fetch hands over to be stored.
pub(super) struct Content {
    pub(super) revision: String,
    /// How the name of its file begins.
    pub(super) stem: String,
    pub(super) snapshot: Snapshot,
}

pub(super) struct Tarball {
    path: String,
    pub(super) size: u64,
    /// It has no name, so it cannot outlive the process or be reached by a path.
    pub(super) file: File,
    made: Instant,
}

/// One source's artifacts.
#[derive(Clone, Default)]
pub(crate) struct Artifacts {
    /// Only this one has a snapshot, since each keeps the packs that it reads on the disk.
    current: Option<Arc<Stored>>,
    /// Newest first.
    tarballs: Vec<Arc<Tarball>>,
}

impl Artifacts {
    pub(crate) fn current(&self) -> Option<&Stored> {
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
    folder: PathBuf,
    /// The `host:port` in URLs.
    address: String,
    records: usize,
    ttl: Duration,
}

impl Storage {
    pub(crate) fn new(config: &Config, address: String) -> Self {
        let settings = Settings {
            folder: config.storage_path.clone(),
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
    pub(crate) fn subscribe(&self, key: &Key) -> Subscription<Artifacts> {
        self.by_source.subscribe(key)
    }

    pub(crate) fn publish(&self, key: &Key, artifacts: Option<Artifacts>) {
        self.by_source.publish(key, artifacts);
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        self.by_source.keys()
    }

    /// Puts the snapshot first among the artifacts, unless it is there already. `announced` is what the
    /// source's status says, whose time and path are kept if the tarball comes out the same.
    pub(super) async fn put(
        &self,
        key: &Key,
        artifacts: &mut Artifacts,
        Content {
            revision,
            stem,
            snapshot,
        }: Content,
        announced: Option<&Artifact>,
    ) -> Result<Artifact, StorageError> {
        let unchanged = artifacts.current.as_mut().filter(|stored| {
            stored.artifact.revision == revision && stored.snapshot.id() == snapshot.id()
        });
        let artifact = if let Some(stored) = unchanged.map(Arc::make_mut) {
            // The fetch may have replaced the store that the earlier snapshot reads from.
            let earlier = std::mem::replace(&mut stored.snapshot, snapshot);
            stored.repairs += u32::from(blocking(move || earlier.is_damaged()).await);
            stored.artifact.clone()
        } else {
            let (folder, files) = (self.settings.folder.clone(), snapshot.clone());
            let (tarball, written) = blocking(move || {
                let tarball = tempfile::tempfile_in(folder)?;
                let written = files.write_tarball(std::io::BufWriter::new(&tarball))?;
                Ok::<_, StorageError>((tarball, written))
            })
            .await?;
            let same =
                announced.filter(|old| old.digest == written.digest && old.revision == revision);
            let folder = location::folder(self.kind, key);
            let path = match same.filter(|old| location::is_secret_path(&folder, &old.path)) {
                Some(old) => old.path.clone(),
                None => location::new_path(&folder, &stem)?,
            };
            let tarball = Tarball {
                path: path.clone(),
                size: written.size,
                file: tarball,
                made: Instant::now(),
            };
            artifacts.tarballs.insert(0, Arc::new(tarball));
            let artifact = Artifact {
                url: format!("http://{}/{path}", self.settings.address),
                path,
                revision,
                last_update_time: same.map_or_else(now, |old| old.last_update_time.clone()),
                digest: written.digest,
                size: written.size.try_into().ok(),
                metadata: Default::default(),
            };
            artifacts.current = Some(Arc::new(Stored {
                artifact: artifact.clone(),
                snapshot,
                repairs: 0,
            }));
            artifact
        };
        // A consumer may still be on its way to an artifact that was just replaced.
        let recently_replaced = artifacts
            .tarballs
            .iter()
            .take_while(|successor| successor.made.elapsed() < self.settings.ttl)
            .count();
        artifacts
            .tarballs
            .truncate(self.settings.records.min(recently_replaced + 1));
        // Before the status is written, so that a URL works as soon as it is shown.
        self.publish(key, Some(artifacts.clone()));
        Ok(artifact)
    }

    /// The file at `path` in the folder of this source.
    pub(super) fn find(&self, key: &Key, path: &str) -> Option<Arc<Tarball>> {
        let artifacts = self.by_source.get(key)?;
        let mut tarballs = artifacts.tarballs.iter();
        tarballs
            .find(|tarball| location::is_same_path(&tarball.path, path))
            .cloned()
    }
}
