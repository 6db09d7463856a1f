//! A snapshot's index: names and sizes in memory, with each file's bytes left where they are.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use git2::Oid;
use ring::digest::{Context, SHA256};

use super::{ContentId, Kind};
use crate::error::fault;
use crate::git::Objects;
use crate::memory::{Account, Loaded, Loan};
use crate::net::Deadline;
use crate::{Error, Result};

/// The deepest nesting of folders. It keeps every walk well within a thread's stack.
pub(crate) const MOST_DEPTH: usize = 256;
/// A few Git trees that repeat each other can describe billions of empty files.
pub(crate) const MOST_ENTRIES: u64 = 1_000_000;
/// The bytes of all names and link targets, which the index holds.
pub(crate) const MOST_NAME_BYTES: u64 = 64 << 20;
/// An entry in a folder, and what the allocator adds to its name.
const ENTRY_BYTES: u64 = size_of::<(Box<str>, Node)>() as u64 + 16;
/// A B-tree has room for this many entries from the start, and is half full after that.
const FIRST_ENTRIES: u64 = 11;
/// How long one read may take, which is mostly a wait for memory.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) enum Node {
    File(File),
    Link(Arc<str>),
    Dir(Arc<Dir>),
}

#[derive(Clone)]
pub(crate) struct File {
    pub(crate) id: ContentId,
    pub(crate) size: u64,
    pub(crate) executable: bool,
    pub(crate) place: Place,
}

/// Where a file's bytes are. Holding one keeps them on disk.
#[derive(Clone)]
pub(crate) enum Place {
    Git(Arc<Objects>),
    Spool(Arc<std::fs::File>, u64),
    Disk(Arc<std::path::Path>),
    Memory(Arc<[u8]>),
}

/// The Git object that a folder is an unchanged copy of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Other,
    Tree(Oid),
    Submodule(Oid),
}

pub(crate) struct Dir {
    /// Sorted by name. A map would take several times the memory for a small folder.
    entries: Box<[(Box<str>, Node)]>,
    pub(crate) id: ContentId,
    pub(crate) origin: Origin,
    pub(crate) total_entries: u64,
    pub(crate) total_bytes: u64,
    pub(crate) total_names: u64,
    depth: usize,
    memory: Loan,
}

/// What a folder will hold.
pub(crate) struct Entries {
    nodes: BTreeMap<Box<str>, Node>,
    memory: Loan,
}

impl Entries {
    pub(crate) fn new(account: &Account) -> Self {
        Self {
            nodes: BTreeMap::new(),
            memory: account.loan(),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name)
    }

    /// It replaces an entry of the same name.
    pub(crate) fn insert(&mut self, name: &str, node: Node) -> Result<()> {
        let slots = if self.nodes.is_empty() {
            FIRST_ENTRIES
        } else {
            2
        };
        self.memory
            .grow(slots * ENTRY_BYTES + node.text_bytes(name))?;
        self.nodes.insert(name.into(), node);
        Ok(())
    }
}

impl Node {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::File(_) => Kind::File,
            Self::Link(_) => Kind::Link,
            Self::Dir(_) => Kind::Directory,
        }
    }

    /// Of its name, and of a link's target.
    fn text_bytes(&self, name: &str) -> u64 {
        match self {
            Self::Link(target) => (name.len() + target.len()) as u64,
            _ => name.len() as u64,
        }
    }

    pub(crate) fn id(&self) -> ContentId {
        match self {
            Self::File(file) => file.id,
            Self::Link(target) => ContentId::of("link", |hash| hash.update(target.as_bytes())),
            Self::Dir(dir) => dir.id,
        }
    }
}

impl File {
    pub(crate) fn read(&self, account: &Account) -> Result<Loaded> {
        let deadline = Deadline::after(READ_TIMEOUT);
        let load = |read: &dyn Fn() -> Result<Vec<u8>>| {
            let _room = account.borrow_by(self.size, deadline)?;
            read().map(|bytes| Loaded { bytes, _room })
        };
        match &self.place {
            Place::Git(objects) => {
                let id = Oid::from_bytes(&self.id.0[..20])?;
                Ok(objects.read(id, deadline)?.1)
            }
            Place::Disk(path) => {
                load(&|| std::fs::read(path).map_err(|error| fault!(Storage, "{error}")))
            }
            Place::Memory(bytes) => load(&|| Ok(bytes.to_vec())),
            Place::Spool(spool, offset) => load(&|| {
                let mut content = vec![0; self.size as usize];
                let read = spool.read_exact_at(&mut content, *offset);
                read.map(|()| content).map_err(Error::storage)
            }),
        }
    }
}

impl ContentId {
    /// A hash of what `content` writes, which no other `kind` of thing can have.
    pub(crate) fn of(kind: &str, content: impl FnOnce(&mut Context)) -> Self {
        let mut hash = Self::hasher(kind);
        content(&mut hash);
        Self::finish(hash)
    }

    /// For content that arrives in parts.
    pub(crate) fn hasher(kind: &str) -> Context {
        let mut hash = Context::new(&SHA256);
        hash.update(kind.as_bytes());
        hash.update(&[0]);
        hash
    }

    pub(crate) fn finish(hash: Context) -> Self {
        Self::padded(hash.finish().as_ref())
    }

    /// A blob's hash serves as it is, so that nothing is read to learn what changed.
    pub(crate) fn of_blob(blob: Oid) -> Self {
        Self::padded(blob.as_bytes())
    }

    fn padded(hash: &[u8]) -> Self {
        Self(std::array::from_fn(|i| hash.get(i).copied().unwrap_or(0)))
    }
}

pub(crate) fn too_deep() -> Error {
    fault!(
        TooLarge,
        "folders are nested deeper than the limit of {MOST_DEPTH}"
    )
}

pub(crate) fn too_many() -> Error {
    fault!(
        TooLarge,
        "the source has more entries than the limit of {MOST_ENTRIES}"
    )
}

pub(crate) fn too_long() -> Error {
    Error::too_large("the list of names", "index", MOST_NAME_BYTES)
}

impl Dir {
    /// Includes and submodules come from stores of their own, so every file is asked.
    pub(crate) fn is_damaged(&self) -> bool {
        self.entries().any(|(_, node)| match node {
            Node::Dir(dir) => dir.is_damaged(),
            Node::File(file) => matches!(&file.place, Place::Git(store) if store.is_damaged()),
            Node::Link(_) => false,
        })
    }

    pub(crate) fn new(entries: Entries, origin: Origin) -> Result<Arc<Self>> {
        let Entries {
            nodes: entries,
            memory: draft,
        } = entries;
        let (mut total_entries, mut total_bytes, mut depth) = (entries.len() as u64, 0_u64, 0);
        let id = ContentId::of("folder", |hash| {
            for (name, node) in &entries {
                let executable = matches!(node, Node::File(file) if file.executable);
                hash.update(name.as_bytes());
                hash.update(&[0, u8::from(executable)]);
                hash.update(&node.id().0);
            }
        });
        let own_names: u64 = entries
            .iter()
            .map(|(name, node)| node.text_bytes(name))
            .sum();
        let mut total_names = own_names;
        for node in entries.values() {
            match node {
                Node::File(file) => total_bytes = total_bytes.saturating_add(file.size),
                Node::Link(_) => {}
                Node::Dir(dir) => {
                    total_entries += dir.total_entries;
                    total_names += dir.total_names;
                    total_bytes = total_bytes.saturating_add(dir.total_bytes);
                    depth = depth.max(dir.depth + 1);
                }
            }
        }
        if total_entries > MOST_ENTRIES {
            return Err(too_many());
        }
        if total_names > MOST_NAME_BYTES {
            return Err(too_long());
        }
        if depth > MOST_DEPTH {
            return Err(too_deep());
        }
        // An allocator rounds a long name up by as much as a quarter.
        let bytes = entries.len() as u64 * ENTRY_BYTES + own_names + own_names / 4;
        Ok(Arc::new(Self {
            memory: draft.account().keep(2 * size_of::<Self>() as u64 + bytes)?,
            entries: entries.into_iter().collect(),
            id,
            origin,
            total_entries,
            total_bytes,
            total_names,
            depth,
        }))
    }

    /// Whose memory it takes.
    pub(crate) fn account(&self) -> &Account {
        self.memory.account()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.entries.iter().map(|(name, node)| (&**name, node))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Node> {
        let found = self.entries.binary_search_by(|(own, _)| (**own).cmp(name));
        found.ok().map(|index| &self.entries[index].1)
    }

    /// The entry at `path`, following no link.
    pub(crate) fn find(&self, path: &[&str]) -> Option<&Node> {
        match (self.get(path.first()?)?, &path[1..]) {
            (node, []) => Some(node),
            (Node::Dir(dir), rest) => dir.find(rest),
            _ => None,
        }
    }

    /// A copy that has `node` at `path`, with the folders above it.
    pub(crate) fn graft(&self, path: &[&str], node: Node) -> Result<Arc<Self>> {
        let Some((&name, rest)) = path.split_first() else {
            return Err(fault!(InvalidPath, "the root cannot be replaced"));
        };
        let node = match self.get(name) {
            _ if rest.len() > MOST_DEPTH => return Err(too_deep()),
            _ if rest.is_empty() => node,
            Some(Node::Dir(dir)) => Node::Dir(dir.graft(rest, node)?),
            Some(_) => return Err(fault!(InvalidPath, "'{name}' is not a folder")),
            None => Node::Dir(
                Self::new(Entries::new(self.account()), Origin::Other)?.graft(rest, node)?,
            ),
        };
        let mut entries = Entries::new(self.account());
        for (name, node) in self.entries().chain([(name, &node)]) {
            entries.insert(name, node.clone())?;
        }
        Self::new(entries, Origin::Other)
    }

    /// A copy with each entry replaced or dropped, or this very folder if nothing changed.
    pub(crate) fn filter_map(
        self: &Arc<Self>,
        mut map: impl FnMut(&str, &Node) -> Result<Option<Node>>,
    ) -> Result<Arc<Self>> {
        let mut entries = Entries::new(self.account());
        let mut is_changed = false;
        for (name, node) in self.entries() {
            let mapped = map(name, node)?;
            is_changed |= mapped
                .as_ref()
                .is_none_or(|mapped| mapped.id() != node.id());
            if let Some(mapped) = mapped {
                entries.insert(name, mapped)?;
            }
        }
        match is_changed {
            true => Self::new(entries, Origin::Other),
            false => Ok(self.clone()),
        }
    }
}
