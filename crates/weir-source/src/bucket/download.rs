//! Downloading objects, many at a time.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use flate2::write::MultiGzDecoder;
use futures_util::future::try_join_all;
use weir_auth::{Limit, http};

use super::parse::Object;
use super::service::Service;
use super::wire::{self, Opened};
use crate::error::fault;
use crate::memory::Account;
use crate::net::Deadline;
use crate::snapshot::tree::{File, Place};
use crate::store::Store;
use crate::{ContentId, Error, Result};

const CONNECTIONS: usize = 32;
/// The buffers of one connection.
const CONNECTION_BYTES: u64 = 96 << 10;

/// An object's content, and the ETag that came with it.
#[derive(Clone)]
pub(super) struct Downloaded {
    pub(super) etag: String,
    pub(super) file: File,
}

/// What the downloads of one fetch draw on.
pub(super) struct Downloads<'a> {
    pub(super) service: &'a Service,
    pub(super) store: &'a Store,
    pub(super) account: &'a Account,
    pub(super) deadline: Deadline,
    /// How many more bytes the snapshot may have.
    pub(super) room: Cell<u64>,
}

impl Downloads<'_> {
    /// Passes on each of `wanted` as it arrives. Objects that are gone are left out.
    pub(super) fn run(
        &self,
        wanted: &[(&str, &Object)],
        arrived: impl FnMut(&str, Downloaded) -> Result<()>,
    ) -> Result<()> {
        let connections = wanted.len().min(CONNECTIONS);
        let _buffers =
            (self.account).borrow_by(connections as u64 * CONNECTION_BYTES, self.deadline)?;
        let (queue, arrived) = (RefCell::new(wanted.iter()), RefCell::new(arrived));
        let next = || queue.borrow_mut().next();
        // A body may be of any length, so each connection appends to a file of its own.
        let work = async || {
            let (spool, mut end) = (Arc::new(self.store.folder.spool()?), 0);
            while let Some(&(key, object)) = next() {
                let saved = self.save(key, object, &spool, end).await;
                let saved =
                    saved.map_err(|it| it.context(format_args!("failed to get '{key}'")))?;
                if let Some(saved) = saved {
                    end += saved.file.size;
                    arrived.borrow_mut()(key, saved)?;
                }
            }
            Ok::<_, Error>(())
        };
        let all = try_join_all((0..connections).map(|_| work()));
        self.deadline.run(all).map(drop)
    }

    async fn save(
        &self,
        key: &str,
        listed: &Object,
        spool: &Arc<std::fs::File>,
        offset: u64,
    ) -> Result<Option<Downloaded>> {
        let Some(opened) = self.service.open(key, Some(listed), self.deadline).await? else {
            return Ok(None);
        };
        let etag = opened.etag.clone();
        // Google may unzip an object as it sends it, and lists the stored size.
        let is_zipped = is_gzip(&opened, "content-encoding")
            || is_gzip(&opened, "x-goog-stored-content-encoding");
        let is_size_known = etag == listed.etag && !is_zipped;
        let wrong_size = || {
            fault!(
                InvalidData,
                "it does not have the {} bytes that were listed",
                listed.size
            )
        };
        let limit = Limit("snapshot", self.store.limits.snapshot_bytes);
        let (mut hash, mut size) = (ContentId::hasher("file"), 0);
        let append = |chunk: &[u8]| {
            let length = chunk.len() as u64;
            if is_size_known && size + length > listed.size {
                return Err(wrong_size());
            }
            let left = self.room.get().checked_sub(length);
            self.room
                .set(left.ok_or_else(|| limit.passed_by("the bucket's content"))?);
            spool
                .write_all_at(chunk, offset + size)
                .map_err(Error::storage)?;
            hash.update(chunk);
            size += length;
            Ok(())
        };
        read_content(opened, limit, append).await?;
        if is_size_known && size != listed.size {
            return Err(wrong_size());
        }
        let file = File {
            id: ContentId::finish(hash),
            size,
            executable: false,
            place: Place::Spool(spool.clone(), offset),
        };
        Ok(Some(Downloaded { etag, file }))
    }
}

fn is_gzip(opened: &Opened, header: &str) -> bool {
    opened.unzips && wire::header(&opened.response, header).eq_ignore_ascii_case("gzip")
}

/// Passes on the content that Flux would store, of at most `limit` bytes.
pub(super) async fn read_content(
    opened: Opened,
    limit: Limit,
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    if !is_gzip(&opened, "content-encoding") {
        return http::read_body(opened.response, limit, sink).await;
    }
    let Limit(_, mut left) = limit;
    let mut decoder = MultiGzDecoder::new(Sink(|chunk: &[u8]| {
        let rest = left.checked_sub(chunk.len() as u64);
        left = rest.ok_or_else(|| limit.passed_by("the unzipped object"))?;
        sink(chunk)
    }));
    let cause = |error: io::Error| {
        let not_gzip = |error| fault!(InvalidData, "its encoding is not valid gzip: {error}");
        error.downcast().unwrap_or_else(not_gzip)
    };
    let unzip = |chunk: &[u8]| decoder.write_all(chunk).map_err(cause);
    http::read_body(opened.response, limit, unzip).await?;
    decoder.try_finish().map_err(cause)
}

struct Sink<F>(F);

impl<F: FnMut(&[u8]) -> Result<()>> Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0)(bytes)
            .map(|()| bytes.len())
            .map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
