//! What a fetch hands over to be published.

use std::collections::BTreeMap;

use weir_engine::blocking;
use weir_source::helm_repo::Index;
use weir_source::oci::Layer;
use weir_source::{Blob, Snapshot};

/// One revision of a source. Clones are cheap.
#[derive(Clone)]
pub(super) struct Content {
    pub(super) revision: String,
    /// The name that Flux gives its file.
    pub(super) file_name: String,
    pub(super) metadata: BTreeMap<String, String>,
    pub(super) payload: Payload,
}

#[derive(Clone)]
pub(super) enum Payload {
    /// Files, with their tarball if there is one already.
    Tree(Snapshot, Option<Blob>),
    /// A layer that is published as it is, and unpacked only if a Kustomization reads it.
    Layer(Layer),
    Index(Index),
    Chart(Blob),
}

/// What is served for a payload.
pub(super) enum Served<'a> {
    File(&'a Blob),
    TarballOf(&'a Snapshot),
}

impl Payload {
    pub(super) fn served(&self) -> Served<'_> {
        match self {
            Self::Tree(files, None) => Served::TarballOf(files),
            Self::Tree(_, Some(file)) | Self::Chart(file) => Served::File(file),
            Self::Layer(layer) => Served::File(layer.blob()),
            Self::Index(index) => Served::File(index.json()),
        }
    }

    pub(super) fn is_served_like(&self, other: &Self) -> bool {
        match (self.served(), other.served()) {
            (Served::File(own), Served::File(other)) => own.digest() == other.digest(),
            (Served::TarballOf(own), Served::TarballOf(other)) => own.id() == other.id(),
            _ => false,
        }
    }

    /// Whether a read has found its part of the cache damaged.
    pub(super) async fn is_damaged(&self) -> bool {
        match self.clone() {
            Self::Tree(files, _) => blocking(move || files.is_damaged()).await,
            _ => false,
        }
    }
}
