//! The artifacts that weir has made, as snapshots for its own builds and as tarballs for others.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::stream;
use weir_api::Artifact;
use weir_engine::blocking;
use weir_source::Snapshot;

use super::{commit_of, location};
use crate::Config;
use crate::conditions::now;
use crate::watch_map::{Key, Subscription, WatchMap};

const CHUNK: usize = 256 << 10;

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

struct Tarball {
    path: String,
    size: u64,
    /// It has no name, so it cannot outlive the process or be reached by a path.
    file: File,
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

#[derive(Clone)]
pub(crate) struct Storage {
    by_source: WatchMap<Artifacts>,
    folder: PathBuf,
    address: String,
    records: usize,
    ttl: Duration,
}

impl Storage {
    pub(crate) fn new(config: &Config, address: String) -> Self {
        Self {
            by_source: WatchMap::default(),
            folder: config.storage_path.clone(),
            address,
            records: config.artifact_records.max(1),
            ttl: config.artifact_ttl,
        }
    }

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
    pub(crate) async fn store(
        &self,
        key: &Key,
        artifacts: &mut Artifacts,
        revision: &str,
        snapshot: Snapshot,
        announced: Option<&Artifact>,
    ) -> Result<(), StorageError> {
        let unchanged = artifacts.current.as_mut().filter(|stored| {
            stored.artifact.revision == revision && stored.snapshot.id() == snapshot.id()
        });
        if let Some(stored) = unchanged.map(Arc::make_mut) {
            // The fetch may have replaced the store that the earlier snapshot reads from.
            let earlier = std::mem::replace(&mut stored.snapshot, snapshot);
            stored.repairs += u32::from(blocking(move || earlier.is_damaged()).await);
        } else {
            let (folder, files) = (self.folder.clone(), snapshot.clone());
            let (tarball, written) = blocking(move || {
                let tarball = tempfile::tempfile_in(folder)?;
                let written = files.write_tarball(std::io::BufWriter::new(&tarball))?;
                Ok::<_, StorageError>((tarball, written))
            })
            .await?;
            let same =
                announced.filter(|old| old.digest == written.digest && old.revision == revision);
            let path = match same.filter(|old| location::is_secret_path(key, &old.path)) {
                Some(old) => old.path.clone(),
                None => location::new_path(key, commit_of(revision))?,
            };
            let tarball = Tarball {
                path: path.clone(),
                size: written.size,
                file: tarball,
                made: Instant::now(),
            };
            artifacts.tarballs.insert(0, Arc::new(tarball));
            let artifact = Artifact {
                url: format!("http://{}/{path}", self.address),
                path,
                revision: revision.to_owned(),
                last_update_time: same.map_or_else(now, |old| old.last_update_time.clone()),
                digest: written.digest,
                size: written.size.try_into().ok(),
                metadata: Default::default(),
            };
            artifacts.current = Some(Arc::new(Stored {
                artifact,
                snapshot,
                repairs: 0,
            }));
        }
        // A consumer may still be on its way to an artifact that was just replaced.
        let recently_replaced = artifacts
            .tarballs
            .iter()
            .take_while(|successor| successor.made.elapsed() < self.ttl)
            .count();
        artifacts
            .tarballs
            .truncate(self.records.min(recently_replaced + 1));
        // Before the status is written, so that a URL works as soon as it is shown.
        self.publish(key, Some(artifacts.clone()));
        Ok(())
    }

    pub(crate) fn routes(&self) -> Router {
        Router::new()
            .route("/gitrepository/{namespace}/{name}/{file}", get(download))
            .with_state(self.clone())
    }
}

async fn download(
    State(storage): State<Storage>,
    Path((namespace, name, file)): Path<(String, String, String)>,
) -> impl IntoResponse {
    let path = format!("gitrepository/{namespace}/{name}/{file}");
    let artifacts = storage
        .by_source
        .get(&Key { namespace, name })
        .ok_or(StatusCode::NOT_FOUND)?;
    let tarball = artifacts
        .tarballs
        .iter()
        .find(|tarball| location::is_same_path(&tarball.path, &path))
        .ok_or(StatusCode::NOT_FOUND)?
        .clone();
    let headers = [
        (header::CONTENT_TYPE, "application/gzip".to_owned()),
        (header::CONTENT_LENGTH, tarball.size.to_string()),
    ];
    // By offset, because downloads that run at once share the one open file.
    let chunks = stream::try_unfold(0, move |offset| {
        let tarball = tarball.clone();
        blocking(move || {
            let mut chunk = vec![0; CHUNK];
            let length = tarball.file.read_at(&mut chunk, offset)?;
            chunk.truncate(length);
            std::io::Result::Ok((length > 0).then_some((chunk, offset + length as u64)))
        })
    });
    Ok::<_, StatusCode>((headers, Body::from_stream(chunks)))
}
