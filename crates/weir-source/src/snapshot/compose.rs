//! A snapshot that is put together from the files of others.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_object::clamped;

use super::tree::{Dir, Entries, File, MOST_DEPTH, Node, Origin, Place, too_deep};
use super::{ContentId, Snapshot};
use crate::error::fault;
use crate::memory::Account;
use crate::{Limits, Result};

/// What a composed snapshot has at one path.
#[derive(Clone)]
pub enum Content {
    /// The file at this path of another snapshot.
    Copy(Snapshot, String),
    /// These bytes.
    Bytes(Vec<u8>),
}

impl Snapshot {
    /// A snapshot that has these files and no others. No copied file is read.
    pub fn compose(files: &BTreeMap<String, Content>, limits: Limits) -> Result<Self> {
        let mut leaves = Vec::new();
        for (path, content) in files {
            let node = match content {
                Content::Copy(snapshot, path) => snapshot.node(path)?,
                Content::Bytes(bytes) => Node::File(File {
                    id: ContentId::of("bytes", |hash| hash.update(bytes)),
                    size: bytes.len() as u64,
                    executable: false,
                    place: Place::Memory(bytes.as_slice().into()),
                }),
            };
            match clamped(path) {
                names if names.is_empty() => {
                    return Err(fault!(InvalidPath, "the root cannot be a file"));
                }
                names if names.len() > MOST_DEPTH => return Err(too_deep()),
                names => leaves.push((names, node)),
            }
        }
        leaves.sort_by(|(a, _), (b, _)| a.cmp(b));
        Self::of_sorted(&leaves, &Account::alone(limits), limits)
    }

    /// From paths that are sorted, and each have one to [`MOST_DEPTH`] names.
    pub(crate) fn of_sorted(
        leaves: &[(Vec<&str>, Node)],
        account: &Account,
        limits: Limits,
    ) -> Result<Self> {
        Self::new(folder(leaves, 0, account)?, limits).within_limit()
    }
}

/// `leaves` are sorted, and share their first `depth` names.
fn folder(leaves: &[(Vec<&str>, Node)], depth: usize, account: &Account) -> Result<Arc<Dir>> {
    let mut entries = Entries::new(account);
    for group in leaves.chunk_by(|(a, _), (b, _)| a[depth] == b[depth]) {
        let (names, node) = &group[0];
        let node = match (names.len() == depth + 1, group.len()) {
            (true, 1) => node.clone(),
            (true, _) => {
                let path = names.join("/");
                return Err(fault!(InvalidPath, "'{path}' is both a file and a folder"));
            }
            (false, _) => Node::Dir(folder(group, depth + 1, account)?),
        };
        entries.insert(names[depth], node)?;
    }
    Dir::new(entries, Origin::Other)
}
