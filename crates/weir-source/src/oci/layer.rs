//! A layer that has been pulled.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::artifact::{Links, Unpacked};
use crate::memory::Loan;
use crate::store::Store;
use crate::{Blob, Error, ErrorKind, Result, Selection, Snapshot, lock};

/// An annotation in a map, beside its text.
const ANNOTATION_BYTES: usize = 128;

/// The chosen layer of an artifact, checked against its digest. Clones are cheap.
#[derive(Clone)]
pub struct Layer(Arc<Pulled>);

struct Pulled {
    blob: Blob,
    annotations: BTreeMap<String, String>,
    store: Store,
    /// Made when it is first asked for.
    unpacked: Mutex<Option<Unpacked>>,
    _memory: Loan,
}

/// What the operation `extract` publishes.
#[derive(Clone, Debug)]
pub struct Extracted {
    /// The files.
    pub snapshot: Snapshot,
    /// The layer itself, if it holds just these files and Flux's controllers can read it, so that
    /// it can be the artifact. Otherwise [`Snapshot::write_tarball`] makes one.
    pub tarball: Option<Blob>,
}

impl Layer {
    pub(super) fn new(
        blob: Blob,
        annotations: BTreeMap<String, String>,
        store: &Store,
    ) -> Result<Self> {
        let sizes = annotations
            .iter()
            .map(|(name, value)| name.len() + value.len() + ANNOTATION_BYTES);
        Ok(Self(Arc::new(Pulled {
            _memory: store.budget.account().keep(sizes.sum::<usize>() as u64)?,
            blob,
            annotations,
            store: store.clone(),
            unpacked: Mutex::default(),
        })))
    }

    /// Its bytes, which the operation `copy` publishes.
    pub fn blob(&self) -> &Blob {
        &self.0.blob
    }

    /// The annotations of its manifest.
    pub fn annotations(&self) -> &BTreeMap<String, String> {
        &self.0.annotations
    }

    /// All the files of a gzipped tarball but its symbolic links, with no ignore rules: what a
    /// Kustomization reads of a copied layer. It is unpacked once, at the first call.
    pub fn files(&self) -> Result<Snapshot> {
        Ok(self.unpacked()?.snapshot)
    }

    /// The [`files`](Self::files) that Flux's ignore rules leave. `ignore` is `spec.ignore`.
    pub fn extract(&self, ignore: Option<&str>) -> Result<Extracted> {
        let all = self.unpacked()?;
        let selection = Selection {
            ignore: ignore.map(Into::into),
            ..Selection::default()
        };
        let snapshot = selection.apply(&all.snapshot)?;
        let is_same = all.is_plain && snapshot.id() == all.snapshot.id();
        Ok(Extracted {
            snapshot,
            tarball: is_same.then(|| self.0.blob.clone()),
        })
    }

    fn unpacked(&self) -> Result<Unpacked> {
        let mut known = lock(&self.0.unpacked);
        if let Some(unpacked) = &*known {
            return Ok(unpacked.clone());
        }
        let unpacked = self
            .0
            .store
            .unpack(&self.0.blob, Links::Skipped)
            .map_err(|error| {
                let error = match error.kind() {
                    ErrorKind::InvalidData => Error::new(ErrorKind::InvalidLayer, error),
                    _ => error,
                };
                error.context("failed to extract layer contents from artifact")
            })?;
        Ok(known.insert(unpacked).clone())
    }
}

impl std::fmt::Debug for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Layer({})", self.0.blob.digest())
    }
}
