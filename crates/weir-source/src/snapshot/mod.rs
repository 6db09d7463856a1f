//! An immutable tree of files.

mod compose;
pub(crate) mod ignore;
mod select;
pub(crate) mod tree;

use std::fmt;
use std::sync::Arc;

pub use compose::Content;
pub use ignore::TOOL_PATTERNS;
pub use select::{Include, Selection};
use tree::{Dir, File, Node};

use crate::error::fault;
use crate::memory::Loaded;
use crate::{Error, Limits, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A tree of files that never changes. Clones are cheap, and any number of threads may read one.
///
/// Paths use `/` and start at the snapshot's root. Links are followed, but a link or a `..` that
/// leaves the snapshot is an error.
#[derive(Clone)]
pub struct Snapshot {
    root: Arc<Dir>,
    limits: Limits,
}

/// Equal ids mean equal content. Equal content from Git and from a tarball has different ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContentId(pub [u8; 32]);

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link. Only a listing shows one.
    Link,
}

/// One name in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name, with no folder before it.
    pub name: String,
    /// What it stands for, without following a link.
    pub kind: Kind,
}

/// The end of a path, and the names that lead there without a link.
type Resolved<'a> = (Vec<&'a str>, Node);

impl Snapshot {
    pub(crate) fn new(root: Arc<Dir>, limits: Limits) -> Self {
        Self { root, limits }
    }

    /// Identifies all of the names and contents.
    pub fn id(&self) -> ContentId {
        self.root.id
    }

    /// Whether `path` is a file or a folder, or `None` if nothing is there.
    pub fn kind(&self, path: &str) -> Result<Option<Kind>> {
        Ok(self.resolve(path)?.map(|(_, node)| node.kind()))
    }

    /// Identifies a file's bytes, or all that is under a folder, without reading anything.
    pub fn content_id(&self, path: &str) -> Result<Option<ContentId>> {
        Ok(self.resolve(path)?.map(|(_, node)| node.id()))
    }

    /// `path` with no link, `.` or `..` in it. The root is the empty string.
    pub fn real_path(&self, path: &str) -> Result<Option<String>> {
        Ok(self.resolve(path)?.map(|(names, _)| names.join("/")))
    }

    /// A file's length, without reading it; `None` unless `path` leads to a file.
    pub fn size(&self, path: &str) -> Option<u64> {
        match self.node(path) {
            Ok(Node::File(file)) => Some(file.size),
            _ => None,
        }
    }

    /// A file's bytes.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        match self.node(path)? {
            Node::File(file) => Ok(self.read_file(path, &file)?.bytes),
            _ => Err(fault!(InvalidPath, "'{path}' is a folder")),
        }
    }

    /// A folder's entries, sorted by the bytes of their names.
    pub fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let Node::Dir(dir) = self.node(path)? else {
            return Err(fault!(InvalidPath, "'{path}' is not a folder"));
        };
        let entry = |(name, node): (&str, &Node)| Entry {
            name: name.to_owned(),
            kind: node.kind(),
        };
        Ok(dir.entries().map(entry).collect())
    }

    /// Whether a read has found its part of the cache damaged. The next fetch gives a sound one.
    pub fn is_damaged(&self) -> bool {
        self.root.is_damaged()
    }

    pub(crate) fn root(&self) -> &Arc<Dir> {
        &self.root
    }

    /// The number of entries, and the size of all files.
    pub(crate) fn totals(&self) -> (u64, u64) {
        (self.root.total_entries, self.root.total_bytes)
    }

    pub(crate) fn within_limit(self) -> Result<Self> {
        let limit = self.limits.snapshot_bytes;
        if self.root.total_bytes > limit {
            return Err(Error::too_large("the source", "snapshot", limit));
        }
        Ok(self)
    }

    pub(crate) fn read_file(&self, path: &str, file: &File) -> Result<Loaded> {
        let limit = self.limits.file_bytes;
        if file.size > limit {
            return Err(Error::too_large(format_args!("'{path}'"), "file", limit));
        }
        file.read(self.root.account())
    }

    fn node(&self, path: &str) -> Result<Node> {
        let found = self.resolve(path)?.map(|(_, node)| node);
        found.ok_or_else(|| fault!(NotFound, "'{path}' does not exist"))
    }

    fn resolve<'a>(&'a self, path: &'a str) -> Result<Option<Resolved<'a>>> {
        let outside = || fault!(InvalidPath, "'{path}' leads outside the source");
        let mut pending: Vec<&str> = path.rsplit('/').collect();
        let mut trail: Vec<(&str, &Node)> = Vec::new();
        let mut links = 0;
        while let Some(name) = pending.pop() {
            let dir = match trail.last() {
                None => &self.root,
                Some((_, Node::Dir(dir))) => dir,
                Some(_) => return Ok(None),
            };
            match (name, dir.get(name)) {
                ("" | ".", _) => {}
                ("..", _) => drop(trail.pop().ok_or_else(outside)?),
                (_, None) => return Ok(None),
                (_, Some(Node::Link(target))) if target.starts_with('/') => return Err(outside()),
                (_, Some(Node::Link(_))) if links == MOST_LINKS => {
                    return Err(fault!(InvalidPath, "'{path}' is a loop of symbolic links"));
                }
                (_, Some(Node::Link(target))) => {
                    links += 1;
                    pending.extend(target.rsplit('/'));
                }
                (_, Some(node)) => trail.push((name, node)),
            }
        }
        let end = trail.last().map(|(_, node)| (*node).clone());
        let end = end.unwrap_or_else(|| Node::Dir(self.root.clone()));
        Ok(Some((trail.iter().map(|(name, _)| *name).collect(), end)))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Snapshot({})", self.id())
    }
}

impl fmt::Display for ContentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for ContentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
