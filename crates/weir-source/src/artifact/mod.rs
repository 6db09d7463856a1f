//! Flux's artifacts: gzipped tarballs, known by their digest.

mod digest;
mod read;
mod write;

use std::io::{Seek, Write};

pub(crate) use digest::Digest;
pub use write::Tarball;

use weir_auth::Limit;

use crate::error::fault;
use crate::folder::Folder;
use crate::memory::Account;
use crate::net::Download;
use crate::{Error, Limits, Result, Snapshot};

/// Downloads to disk first, so that only bytes with the right digest are ever parsed.
pub(crate) fn download(
    download: &Download,
    expected: &Digest,
    folder: &Folder,
    limits: Limits,
    account: &Account,
) -> Result<Snapshot> {
    let mut tarball = folder.spool()?;
    let mut hasher = expected.hasher();
    download.run(Limit("snapshot", limits.snapshot_bytes), |chunk| {
        hasher.update(chunk);
        tarball.write_all(chunk).map_err(Error::storage)
    })?;
    let actual = hasher.finish();
    if actual != *expected {
        return Err(fault!(
            DigestMismatch,
            "failed to verify archive: computed digest '{actual}' doesn't match provided '{expected}'"
        ));
    }
    tarball.rewind().map_err(Error::storage)?;
    read::unpack(tarball, folder.spool()?, limits, account)
        .map_err(|error| error.context("failed to extract archive"))
}
