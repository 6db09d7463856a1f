//! Reading trees and blobs straight from an object store.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use git2::{ObjectType, Odb, Oid, Repository};

use super::pack::Packs;
use crate::error::fault;
use crate::memory::{Account, Loaded};
use crate::net::Deadline;
use crate::snapshot::tree::{self, Dir, Entries, File, Node, Origin, Place};
use crate::{ContentId, Error, ErrorKind, Result};

/// The longest path that Linux allows.
const MOST_LINK_BYTES: u64 = 4096;

/// A repository's objects, for any number of threads.
pub(crate) struct Objects {
    store: Store,
    account: Account,
    damaged: AtomicBool,
}

enum Store {
    /// They are removed when the last snapshot that reads from them goes.
    Fetched(Arc<Packs>),
    /// The user's own repository, for the command line.
    Local(Odb<'static>),
}

impl Objects {
    pub(super) fn fetched(packs: Arc<Packs>, account: Account) -> Arc<Self> {
        Self::new(Store::Fetched(packs), account)
    }

    pub(super) fn local(repository: &Repository, account: Account) -> Result<Arc<Self>> {
        let odb = Odb::new()?;
        odb.add_disk_alternate(&repository.commondir().join("objects").to_string_lossy())?;
        Ok(Self::new(Store::Local(odb), account))
    }

    fn new(store: Store, account: Account) -> Arc<Self> {
        Arc::new(Self {
            store,
            account,
            damaged: AtomicBool::new(false),
        })
    }

    pub(crate) fn read(&self, id: Oid, deadline: Deadline) -> Result<(ObjectType, Loaded)> {
        match &self.store {
            Store::Fetched(packs) => packs.read(id, deadline).map_err(|error| self.failed(error)),
            Store::Local(odb) => {
                let _room = self.account.borrow_by(self.size(id)?, deadline)?;
                let object = odb.read(id)?;
                let bytes = object.data().to_vec();
                Ok((object.kind(), Loaded { bytes, _room }))
            }
        }
    }

    pub(super) fn size(&self, id: Oid) -> Result<u64> {
        match &self.store {
            Store::Fetched(packs) => packs
                .size(id)
                .ok_or_else(|| fault!(InvalidData, "the server did not send the object {id}")),
            Store::Local(odb) => Ok(odb.read_header(id)?.0 as u64),
        }
    }

    pub(super) fn contains(&self, id: Oid) -> bool {
        self.size(id).is_ok()
    }

    /// Whether a read has failed, so that the next fetch should start afresh.
    pub(crate) fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    /// Every object was sound when it was indexed, so what is wrong with one now is damage.
    fn failed(&self, error: Error) -> Error {
        let error = match error.kind() {
            ErrorKind::Crowded | ErrorKind::TimedOut | ErrorKind::Storage => error,
            _ => Error::storage(error),
        };
        let is_damage = error.kind() == ErrorKind::Storage;
        self.damaged.fetch_or(is_damage, Ordering::Relaxed);
        error
    }
}

/// Indexes a tree. Folders that `previous` has too are shared with it and are not read again.
pub(super) fn index(
    objects: &Arc<Objects>,
    tree: Oid,
    previous: Option<&Arc<Dir>>,
    deadline: Deadline,
) -> Result<Arc<Dir>> {
    let mut indexer = Indexer {
        objects,
        deadline,
        known: HashMap::new(),
        entries: 0,
        bytes: 0,
    };
    match previous {
        Some(previous) if previous.origin == Origin::Tree(tree) => return Ok(previous.clone()),
        Some(previous) => indexer.remember(previous),
        None => {}
    }
    indexer.folder(tree, 0)
}

/// Takes one entry off a tree: a mode in octal, a space, a name, a zero byte and an id.
fn next_entry<'a>(tree: &mut &'a [u8]) -> Option<(u32, &'a [u8], Oid)> {
    let (head, rest) = tree.split_at(tree.iter().position(|byte| *byte == 0)?);
    let (mode, name) = head.split_at(head.iter().position(|byte| *byte == b' ')?);
    let (id, rest) = rest[1..].split_at_checked(20)?;
    *tree = rest;
    let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
    Some((mode, &name[1..], Oid::from_bytes(id).ok()?))
}

struct Indexer<'a> {
    objects: &'a Arc<Objects>,
    deadline: Deadline,
    known: HashMap<Oid, Arc<Dir>>,
    /// What has been read so far. A folder's own totals are known only once all of it is in memory.
    entries: u64,
    bytes: u64,
}

impl Indexer<'_> {
    fn remember(&mut self, dir: &Arc<Dir>) {
        if let Origin::Tree(id) = dir.origin
            && self.known.insert(id, dir.clone()).is_none()
        {
            for (_, node) in dir.entries() {
                if let Node::Dir(dir) = node {
                    self.remember(dir);
                }
            }
        }
    }

    fn folder(&mut self, id: Oid, depth: usize) -> Result<Arc<Dir>> {
        if let Some(dir) = self.known.get(&id) {
            return Ok(dir.clone());
        }
        if depth > tree::MOST_DEPTH {
            return Err(tree::too_deep());
        }
        let listing = self.read(id, ObjectType::Tree)?;
        let (mut rest, mut entries) = (&*listing.bytes, Entries::new(&self.objects.account));
        while !rest.is_empty() {
            let entry = next_entry(&mut rest);
            let (mode, name, child) = entry.ok_or_else(|| malformed(id))?;
            self.entries += 1;
            if self.entries > tree::MOST_ENTRIES {
                return Err(tree::too_many());
            }
            let name = String::from_utf8_lossy(name);
            if matches!(&*name, "" | "." | "..") || name.contains('/') {
                return Err(fault!(
                    InvalidData,
                    "the commit has an entry named '{name}'"
                ));
            }
            entries.insert(&name, self.node(child, mode, depth)?)?;
        }
        let dir = Dir::new(entries, Origin::Tree(id))?;
        self.known.insert(id, dir.clone());
        Ok(dir)
    }

    /// Counts and reads a tree or a link.
    fn read(&mut self, id: Oid, expected: ObjectType) -> Result<Loaded> {
        self.bytes += self.objects.size(id)?;
        if self.bytes > tree::MOST_NAME_BYTES {
            return Err(tree::too_long());
        }
        let (kind, content) = self.objects.read(id, self.deadline)?;
        (kind == expected)
            .then_some(content)
            .ok_or_else(|| malformed(id))
    }

    fn node(&mut self, id: Oid, mode: u32, depth: usize) -> Result<Node> {
        Ok(match mode & 0o170_000 {
            0o040_000 => Node::Dir(self.folder(id, depth + 1)?),
            0o160_000 => Node::Dir(Dir::new(
                Entries::new(&self.objects.account),
                Origin::Submodule(id),
            )?),
            0o120_000 if self.objects.size(id)? > MOST_LINK_BYTES => {
                return Err(Error::too_large("a symbolic link", "path", MOST_LINK_BYTES));
            }
            0o120_000 => {
                let target = self.read(id, ObjectType::Blob)?;
                Node::Link(String::from_utf8_lossy(&target.bytes).into())
            }
            _ => Node::File(File {
                id: ContentId::of_blob(id),
                size: self.objects.size(id)?,
                executable: mode & 0o100 != 0,
                place: Place::Git(self.objects.clone()),
            }),
        })
    }
}

fn malformed(id: Oid) -> Error {
    fault!(InvalidData, "the object {id} is malformed")
}
