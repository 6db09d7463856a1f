//! The packs that were fetched from one remote, and an index of their objects.
//!
//! libgit2 is not used for this. It maps a pack into memory, keeps 16 MiB of cache for each, and
//! allocates whatever a delta asks for, none of which a budget can see or refuse.

mod bases;
mod delta;
mod file;
mod unpack;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use git2::{ObjectType, Oid};
use tempfile::{NamedTempFile, TempDir};

pub(crate) use self::bases::Bases;
use self::file::{Entry, FIRST_ENTRY};
use self::unpack::{Unpacked, unreadable};
use super::Job;
use crate::error::fault;
use crate::folder::Folder;
use crate::memory::{Account, Loaded, Loan};
use crate::net::Deadline;
use crate::{Error, Limits, Result, lock};

const MOST_OBJECTS: u64 = 2_000_000;
/// An id and a [`Slot`], in a B-tree that is half full.
const OBJECT_BYTES: u64 = 80;
const DIRECTORY: &str = "objects/pack";

/// Any number of threads may read. Packs are only ever added, by one thread at a time.
pub(super) struct Packs {
    list: Mutex<Vec<Arc<Pack>>>,
    account: Account,
    bases: Arc<Bases>,
    /// The largest object. It leaves room for files that are too large to read and that nothing reads.
    largest: u64,
    home: TempDir,
    _folder: Arc<Folder>,
}

struct Pack {
    file: NamedTempFile,
    /// Its length and time as it was written.
    stamp: Option<(u64, SystemTime)>,
    /// No other pack of this process has it.
    serial: u64,
    objects: BTreeMap<Oid, Slot>,
    bases: Arc<Bases>,
    _memory: Loan,
}

#[derive(Clone, Copy)]
struct Slot {
    offset: u64,
    size: u64,
}

impl Packs {
    pub(super) fn create(job: &Job) -> Result<Self> {
        let home = job.folder.subfolder()?;
        std::fs::create_dir_all(home.path().join(DIRECTORY)).map_err(Error::storage)?;
        let file_bytes = job.limits.file_bytes.max(Limits::default().file_bytes);
        Ok(Self {
            list: Mutex::default(),
            account: job.account.clone(),
            bases: job.bases.clone(),
            largest: file_bytes.saturating_mul(2),
            home,
            _folder: job.folder.clone(),
        })
    }

    /// Adds the pack that `download` writes. It is indexed only once it has all come, so that a
    /// slow server holds no memory. A failure leaves nothing behind.
    pub(super) fn add(
        &self,
        download: impl FnOnce(&File) -> Result<()>,
        deadline: Deadline,
    ) -> Result<()> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let file = NamedTempFile::with_suffix_in(".pack", self.home.path().join(DIRECTORY));
        let file = file.map_err(Error::storage)?;
        download(file.as_file())?;
        let count = file::count(file.as_file()).map_err(unreadable)?;
        if count > MOST_OBJECTS {
            return Err(fault!(
                TooLarge,
                "the download has more Git objects than the limit of {MOST_OBJECTS}"
            ));
        }
        let mut pack = Pack {
            stamp: stamp(&file),
            file,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            objects: BTreeMap::new(),
            bases: self.bases.clone(),
            _memory: self.account.keep(count * OBJECT_BYTES)?,
        };
        self.index(&mut pack, count, deadline)?;
        lock(&self.list).push(Arc::new(pack));
        Ok(())
    }

    /// Hashes every object. That proves more than the checksum at the pack's end would.
    fn index(&self, pack: &mut Pack, count: u64, deadline: Deadline) -> Result<()> {
        let earlier = lock(&self.list).clone();
        let add = |pack: &mut Pack, offset| {
            let locate = |id| locate(earlier.iter().map(Arc::as_ref).chain([&*pack]), id);
            let Some(object) = self.unpack((pack, offset), locate, deadline)? else {
                return Ok(None);
            };
            let size = object.content.bytes.len() as u64;
            // The first copy stays, so that no delta can become its own base.
            let slot = pack.objects.entry(id_of(&object)?);
            slot.or_insert(Slot { offset, size });
            Result::Ok(Some(object.end))
        };
        let (mut offset, mut waiting) = (FIRST_ENTRY, Vec::new());
        for _ in 0..count {
            offset = match add(pack, offset)? {
                Some(end) => end,
                None => {
                    waiting.push(offset);
                    let end = Entry::at(pack.file(), offset).and_then(|at| at.inflate().finish());
                    end.map_err(unreadable)?
                }
            };
        }
        // A delta may come before its base.
        while !waiting.is_empty() {
            let before = waiting.len();
            for offset in std::mem::take(&mut waiting) {
                if add(pack, offset)?.is_none() {
                    waiting.push(offset);
                }
            }
            if waiting.len() == before {
                return Err(fault!(InvalidData, "a pack lacks the base of a delta"));
            }
        }
        Ok(())
    }

    pub(super) fn size(&self, id: Oid) -> Option<u64> {
        let list = lock(&self.list);
        list.iter()
            .find_map(|pack| Some(pack.objects.get(&id)?.size))
    }

    /// An object, which is checked against its id.
    pub(super) fn read(&self, id: Oid, deadline: Deadline) -> Result<(ObjectType, Loaded)> {
        let list = lock(&self.list).clone();
        let locate = |id| locate(list.iter().map(Arc::as_ref), id);
        let object = locate(id).map(|at| self.unpack(at, locate, deadline));
        match object.transpose()?.flatten() {
            Some(object) if id_of(&object)? == id => Ok((object.kind, object.content)),
            _ => Err(fault!(InvalidData, "a pack no longer holds {id}")),
        }
    }

    /// The bytes of each pack, oldest first.
    pub(super) fn sizes(&self) -> Vec<u64> {
        let size = |pack: &Arc<Pack>| pack.stamp.map_or(0, |(length, _)| length);
        lock(&self.list).iter().map(size).collect()
    }

    /// Whether the files are still as they were written.
    pub(super) fn is_intact(&self) -> bool {
        let list = lock(&self.list).clone();
        self.home.path().exists() && list.iter().all(|pack| stamp(&pack.file) == pack.stamp)
    }
}

impl Pack {
    fn file(&self) -> &File {
        self.file.as_file()
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        self.bases.forget(self.serial);
    }
}

fn locate<'a>(mut packs: impl Iterator<Item = &'a Pack>, id: Oid) -> Option<(&'a Pack, u64)> {
    packs.find_map(|pack| Some((pack, pack.objects.get(&id)?.offset)))
}

/// libgit2's SHA-1 refuses the known ways to make two objects collide.
fn id_of(object: &Unpacked) -> Result<Oid> {
    Ok(Oid::hash_object(object.kind, &object.content.bytes)?)
}

fn stamp(file: &NamedTempFile) -> Option<(u64, SystemTime)> {
    let metadata = file.path().metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
