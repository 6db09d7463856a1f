//! One immutable file in the cache.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::digest::{Digest, Measured};
use crate::error::fault;
use crate::folder::Folder;
use crate::{Error, Result};

/// A file that never changes, such as a chart, an index or a layer.
///
/// Clones are cheap, and any number of threads may read one. The file has no name on disk, so
/// nothing can damage it, and its space is freed when the last clone and reader are dropped.
#[derive(Clone)]
pub struct Blob(Arc<Stored>);

struct Stored {
    file: File,
    digest: String,
    size: u64,
}

/// Reads a [`Blob`] from its start, and keeps it alive. It has no buffer.
pub struct BlobReader {
    blob: Blob,
    offset: u64,
}

/// A blob that is being written. It has no buffer.
pub(crate) struct BlobWriter(Measured<File>);

impl Blob {
    /// `sha256:<hex>`.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// A stream of its bytes.
    pub fn reader(&self) -> BlobReader {
        BlobReader {
            blob: self.clone(),
            offset: 0,
        }
    }

    /// All of its bytes, unless there are more than `limit`.
    pub fn read(&self, limit: u64) -> Result<Vec<u8>> {
        if self.size() > limit {
            return Err(Error::too_large("the artifact", "file", limit));
        }
        let mut bytes = vec![0; self.size() as usize];
        let read = self.0.file.read_exact_at(&mut bytes, 0);
        read.map(|()| bytes).map_err(Error::storage)
    }

    /// Passes the blob on only if it has this digest, of any algorithm.
    pub(crate) fn checked(self, expected: &Digest) -> Result<Self> {
        let actual = match expected.is_sha256() {
            true => self.digest().to_owned(),
            false => {
                let mut measured = Measured::new(io::sink(), expected.hasher());
                io::copy(&mut self.reader(), &mut measured).map_err(Error::storage)?;
                measured.finish().1.digest
            }
        };
        match actual == expected.to_string() {
            true => Ok(self),
            false => Err(fault!(
                DigestMismatch,
                "computed digest '{actual}' doesn't match provided '{expected}'"
            )),
        }
    }
}

impl std::fmt::Debug for Blob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Blob({})", self.digest())
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.blob.0.file.read_at(buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl BlobWriter {
    pub(crate) fn new(folder: &Folder) -> Result<Self> {
        Ok(Self(Measured::sha256(folder.spool()?)))
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.size
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(Error::storage)
    }

    pub(crate) fn finish(self) -> Blob {
        let (file, measure) = self.0.finish();
        Blob(Arc::new(Stored {
            file,
            digest: measure.digest,
            size: measure.size,
        }))
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
