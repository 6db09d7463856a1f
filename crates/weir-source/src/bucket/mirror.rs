//! The objects of a bucket that are on disk.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::download::{Downloaded, Downloads};
use super::listing::{self, Listing};
use super::service::Service;
use crate::error::fault;
use crate::memory::{Account, Loan};
use crate::net::Deadline;
use crate::snapshot::ignore;
use crate::snapshot::tree::{self, File, Node, Place};
use crate::store::Store;
use crate::{ContentId, Error, Result, Snapshot};

/// An entry beside its key and ETag, in a map that is half full.
const ENTRY_BYTES: u64 = 2 * size_of::<(String, Downloaded)>() as u64 + 32;

pub(super) struct Mirror {
    objects: BTreeMap<String, Downloaded>,
    memory: Loan,
}

impl Mirror {
    pub(super) fn new(account: &Account) -> Result<Self> {
        Ok(Self {
            objects: BTreeMap::new(),
            memory: account.keep(0)?,
        })
    }

    /// Drops what is no longer listed as it is, and downloads what is missing. What arrives before
    /// a failure is kept, so that a bucket too large for one timeout gets there in the end.
    pub(super) fn update(
        &mut self,
        listing: &Listing,
        service: &Service,
        store: &Store,
        deadline: Deadline,
    ) -> Result<()> {
        let account = self.memory.account().clone();
        let before = std::mem::replace(self, Self::new(&account)?).objects;
        let count_before = before.len();
        for (key, have) in before {
            let listed = listing.objects.get(&key);
            if listed.is_some_and(|listed| !listed.etag.is_empty() && listed.etag == have.etag) {
                self.insert(&key, have)?;
            }
        }
        let listed = listing.objects.iter().map(|(key, object)| (&**key, object));
        let wanted: Vec<_> = listed
            .filter(|(key, _)| !self.objects.contains_key(*key))
            .collect();
        let (kept, kept_bytes) = (
            self.objects.len(),
            self.objects.values().map(|it| it.file.size).sum(),
        );
        let downloads = Downloads {
            service,
            store,
            account: &account,
            deadline,
            room: Cell::new(store.limits.snapshot_bytes.saturating_sub(kept_bytes)),
        };
        let outcome = downloads.run(&wanted, |key, arrived| self.insert(key, arrived));
        if kept != count_before || kept != self.objects.len() {
            self.gather(store).inspect_err(|_| self.objects.clear())?;
        }
        outcome
    }

    fn insert(&mut self, key: &str, object: Downloaded) -> Result<()> {
        self.memory
            .grow(ENTRY_BYTES + (key.len() + object.etag.len()) as u64)?;
        self.objects.insert(key.into(), object);
        Ok(())
    }

    /// Copies all contents into one new file, so that no revision keeps an earlier one's on disk.
    fn gather(&mut self, store: &Store) -> Result<()> {
        let spool = Arc::new(store.folder.spool()?);
        let (mut output, mut buffer, mut end) = (BufWriter::new(&*spool), vec![0; 64 << 10], 0);
        for Downloaded { file, .. } in self.objects.values_mut() {
            let Place::Spool(from, start) = &file.place else {
                continue;
            };
            for done in (0..file.size).step_by(buffer.len()) {
                let length = (file.size - done).min(buffer.len() as u64);
                let chunk = &mut buffer[..length as usize];
                let read = from.read_exact_at(chunk, start + done);
                read.and_then(|()| output.write_all(chunk))
                    .map_err(Error::storage)?;
            }
            file.place = Place::Spool(spool.clone(), end);
            end += file.size;
        }
        output.flush().map_err(Error::storage)
    }

    /// A listed object that was gone when it was asked for.
    pub(super) fn missing<'a>(&self, listing: &'a Listing) -> Option<&'a String> {
        listing
            .objects
            .keys()
            .find(|key| !self.objects.contains_key(*key))
    }

    pub(super) fn revision(&self) -> String {
        listing::revision(self.objects.iter().map(|(key, it)| (&**key, &*it.etag)))
    }

    /// Empty names are left out of a path, so `/a//b` is `a/b`.
    pub(super) fn snapshot(&self, ignore_file: Option<&[u8]>, store: &Store) -> Result<Snapshot> {
        let account = self.memory.account();
        let (mut files, mut room) = (Vec::new(), account.loan());
        for (key, Downloaded { file, .. }) in &self.objects {
            // Azure's Data Lake lists each folder as an empty object.
            if file.size == 0 && self.has_folder(key) {
                continue;
            }
            let names: Vec<_> = key.split('/').filter(|name| !name.is_empty()).collect();
            if names.len() > tree::MOST_DEPTH {
                return Err(tree::too_deep());
            }
            room.grow(ENTRY_BYTES + 2 * size_of_val(&*names) as u64)?;
            files.push((names, Node::File(file.clone())));
        }
        if let Some(bytes) = ignore_file {
            let spool = store.folder.spool()?;
            spool.write_all_at(bytes, 0).map_err(Error::storage)?;
            let file = File {
                id: ContentId::of("file", |hash| hash.update(bytes)),
                size: bytes.len() as u64,
                executable: false,
                place: Place::Spool(spool.into(), 0),
            };
            files.push((vec![ignore::FILE_NAME], Node::File(file)));
        }
        files.sort_by(|(a, _), (b, _)| a.cmp(b));
        if let Some([(names, _), _]) = files.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(fault!(
                InvalidPath,
                "two objects have the path '{}'",
                names.join("/")
            ));
        }
        Snapshot::of_sorted(&files, account, store.limits)
    }

    fn has_folder(&self, key: &str) -> bool {
        let folder = format!("{key}/");
        let mut after = self.objects.range(folder.clone()..);
        after
            .next()
            .is_some_and(|(key, _)| key.starts_with(&folder))
    }
}
