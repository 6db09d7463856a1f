//! A tarball as a snapshot: all contents go into one spool file, and no name reaches the host.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, BufWriter, Read, Write};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::error::fault;
use crate::memory::{Account, Loan};
use crate::snapshot::tree::{self, Dir, Entries, File, Node, Origin, Place};
use crate::{ContentId, Error, Limits, Result, Snapshot};

/// The tar reader holds an entry's extended headers in memory, however long they claim to be.
const MOST_HEADER_BYTES: u64 = 64 << 10;
/// While it is being filled, a folder takes ten times the memory of a file.
const MOST_FOLDERS: u64 = 100_000;
/// A folder among its siblings, in a B-tree that has room for eleven from the start.
const DRAFT_BYTES: u64 = 11 * size_of::<(Box<str>, Draft)>() as u64;

/// What becomes of links.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Links {
    /// As in an artifact, which Flux writes with none.
    Refused,
    /// As in a layer: a symbolic link is left out, and a hard link is a copy.
    Skipped,
}

#[derive(Clone)]
pub(crate) struct Unpacked {
    pub(crate) snapshot: Snapshot,
    /// Whether it has only folders and readable files, so that Flux unpacks the same from it.
    pub(crate) is_plain: bool,
}

pub(crate) fn unpack(
    tarball: impl Read,
    links: Links,
    spool: std::fs::File,
    limits: Limits,
    account: &Account,
) -> Result<Unpacked> {
    let allowance = Cell::new(MOST_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed {
        input: MultiGzDecoder::new(tarball),
        allowance: &allowance,
    });
    let spool = Arc::new(spool);
    let mut output = BufWriter::new(&*spool);
    let mut root = Draft::new("", account)?;
    let (mut offset, mut names, mut folders) = (0_u64, 0_u64, 0);
    let mut is_plain = true;
    for (index, entry) in archive.entries().map_err(invalid)?.enumerate() {
        let mut entry = entry.map_err(invalid)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        names += path.len() as u64;
        if offset.saturating_add(size) > limits.snapshot_bytes {
            return Err(Error::too_large(
                "its content",
                "snapshot",
                limits.snapshot_bytes,
            ));
        }
        if names > tree::MOST_NAME_BYTES {
            return Err(tree::too_long());
        } else if index as u64 > tree::MOST_ENTRIES {
            return Err(tree::too_many());
        } else if folders > MOST_FOLDERS {
            return Err(fault!(
                TooLarge,
                "it has more folders than the limit of {MOST_FOLDERS}"
            ));
        }
        let (kind, mode) = (
            entry.header().entry_type(),
            entry.header().mode().unwrap_or(0),
        );
        is_plain &= kind.is_dir() || (kind.is_file() && mode & 0o400 != 0);
        let file =
            match kind {
                EntryType::Directory | EntryType::XGlobalHeader => None,
                EntryType::Symlink if links == Links::Skipped => None,
                EntryType::Link if links == Links::Skipped => {
                    let target = entry.link_name_bytes().unwrap_or_default();
                    let file = root.find(&String::from_utf8_lossy(&target));
                    Some(file.ok_or_else(|| {
                        fault!(InvalidData, "'{path}' is a link to no earlier file")
                    })?)
                }
                EntryType::Regular | EntryType::Continuous => {
                    allowance.set(size);
                    let place = Place::Spool(spool.clone(), offset);
                    offset += size;
                    Some(File {
                        executable: mode & 0o111 != 0,
                        id: copy(&mut entry, size, &mut output)?,
                        size,
                        place,
                    })
                }
                EntryType::Symlink | EntryType::Link => {
                    return Err(fault!(
                        InvalidData,
                        "'{path}' is a link, which is not allowed"
                    ));
                }
                _ => {
                    return Err(fault!(
                        InvalidData,
                        "'{path}' is neither a file nor a folder"
                    ));
                }
            };
        allowance.set(MOST_HEADER_BYTES);
        if !matches!(kind, EntryType::XGlobalHeader | EntryType::Symlink) {
            root.insert(&path, file, &mut folders)?;
        }
    }
    output.flush().map_err(Error::storage)?;
    let snapshot = Snapshot::new(root.finish()?, limits).within_limit()?;
    Ok(Unpacked { snapshot, is_plain })
}

fn invalid(error: io::Error) -> Error {
    fault!(InvalidData, "not a valid gzipped tarball: {error}")
}

fn copy(entry: &mut impl Read, size: u64, output: &mut impl Write) -> Result<ContentId> {
    let mut outcome = Ok(());
    let id = ContentId::of("file", |hash| {
        let mut buffer = [0; 16 << 10];
        let mut left = size;
        while left > 0 && outcome.is_ok() {
            let length = left.min(buffer.len() as u64);
            let chunk = &mut buffer[..length as usize];
            outcome = (entry.read_exact(chunk).map_err(invalid))
                .and_then(|()| output.write_all(chunk).map_err(Error::storage));
            hash.update(chunk);
            left -= length;
        }
    });
    outcome.map(|()| id)
}

/// A folder that is still being filled.
struct Draft {
    folders: BTreeMap<Box<str>, Draft>,
    files: Entries,
    memory: Loan,
}

impl Draft {
    fn new(name: &str, account: &Account) -> Result<Self> {
        Ok(Self {
            folders: BTreeMap::new(),
            files: Entries::new(account),
            memory: account.borrow(DRAFT_BYTES + name.len() as u64)?,
        })
    }

    /// Adds a file, or a folder if there is none, and counts each new folder in `folders`.
    fn insert(&mut self, path: &str, file: Option<File>, folders: &mut u64) -> Result<()> {
        let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        let mut names: Vec<_> = names.collect();
        if path.starts_with('/') || names.contains(&"..") {
            return Err(fault!(InvalidData, "'{path}' leads outside the archive"));
        }
        if names.len() > tree::MOST_DEPTH {
            return Err(tree::too_deep());
        }
        let clash = || {
            fault!(
                InvalidData,
                "'{path}' needs a name to be both a file and a folder"
            )
        };
        let file = match file {
            Some(file) => Some((names.pop().ok_or_else(clash)?, file)),
            None => None,
        };
        let mut folder = self;
        for name in names {
            if folder.files.get(name).is_some() {
                return Err(clash());
            }
            folder = match folder.folders.entry(name.into()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    *folders += 1;
                    new.insert(Self::new(name, folder.memory.account())?)
                }
            };
        }
        if let Some((name, file)) = file {
            if folder.folders.contains_key(name) {
                return Err(clash());
            }
            folder.files.insert(name, Node::File(file))?;
        }
        Ok(())
    }

    fn find(&self, path: &str) -> Option<File> {
        let mut names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        let name = names.next_back()?;
        let folder = names.try_fold(self, |folder, name| folder.folders.get(name))?;
        match folder.files.get(name)? {
            Node::File(file) => Some(file.clone()),
            _ => None,
        }
    }

    fn finish(mut self) -> Result<Arc<Dir>> {
        for (name, folder) in self.folders {
            self.files.insert(&name, Node::Dir(folder.finish()?))?;
        }
        Dir::new(self.files, Origin::Other)
    }
}

/// A reader that fails once its allowance is spent.
struct Rationed<'a, R> {
    input: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        let left = left.ok_or_else(|| io::Error::other("a header is too long"))?;
        self.allowance.set(left);
        Ok(read)
    }
}
