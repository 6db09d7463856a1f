//! From a commit's tree to what a GitRepository publishes.

use std::sync::Arc;

use super::tree::{Dir, Node};
use super::{Snapshot, ignore};
use crate::error::fault;
use crate::{Error, ErrorKind, Result};
use weir_object::clamped;

/// The fields of a GitRepository that decide which files it publishes.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Folders to keep. With none, all are kept.
    pub sparse_checkout: Vec<String>,
    /// Parts of other sources to add, in order.
    pub includes: Vec<Include>,
    /// Patterns that follow those of every `.sourceignore`.
    pub ignore: Option<String>,
}

/// A part of another source.
#[derive(Clone, Debug)]
pub struct Include {
    /// What the other source publishes.
    pub snapshot: Snapshot,
    /// The folder or file to take from it. The empty string is its root.
    pub from_path: String,
    /// Where to put that. No folder may be there yet.
    pub to_path: String,
}

impl Selection {
    /// The files that are published of `tree`.
    ///
    /// Flux's order matters: a `.sourceignore` counts only if the first two steps leave it there.
    pub fn apply(&self, tree: &Snapshot) -> Result<Snapshot> {
        let mut root = self.sparse(&tree.root)?;
        for include in &self.includes {
            root = include.add_to(&root).map_err(|cause| {
                let (from, to) = (&include.from_path, &include.to_path);
                let step = format_args!("failed to copy include from '{from}' to '{to}'");
                Error::new(ErrorKind::Include, cause).context(step)
            })?;
        }
        let whole = Snapshot::new(root, tree.limits);
        let root = ignore::apply(&whole, self.ignore.as_deref().unwrap_or_default())?;
        Snapshot::new(root, tree.limits).within_limit()
    }

    fn sparse(&self, root: &Arc<Dir>) -> Result<Arc<Dir>> {
        if self.sparse_checkout.is_empty() {
            return Ok(root.clone());
        }
        let prefixes = self.sparse_checkout.iter();
        let prefixes: Vec<_> = prefixes.map(|path| path.trim_start_matches("./")).collect();
        let kept = keep_prefixed(root, &prefixes)?;
        for path in &self.sparse_checkout {
            let names = clamped(path);
            if !names.is_empty() && kept.find(&names).is_none() {
                return Err(fault!(
                    NotFound,
                    "sparse checkout dir '{path}' does not exist in repository"
                ));
            }
        }
        Ok(kept)
    }
}

/// Flux compares text and not whole names, so `app` keeps `app-two` as well, and `app/` does not.
fn keep_prefixed(dir: &Arc<Dir>, prefixes: &[&str]) -> Result<Arc<Dir>> {
    dir.filter_map(|name, node| {
        if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            return Ok(Some(node.clone()));
        }
        let below = prefixes.iter();
        let below = below.filter_map(|prefix| prefix.strip_prefix(name)?.strip_prefix('/'));
        match (node, below.collect::<Vec<_>>()) {
            (Node::Dir(dir), below) if !below.is_empty() => {
                let kept = keep_prefixed(dir, &below)?;
                Ok((kept.total_entries > 0).then_some(Node::Dir(kept)))
            }
            _ => Ok(None),
        }
    })
}

impl Include {
    fn add_to(&self, root: &Dir) -> Result<Arc<Dir>> {
        let node = self.snapshot.node(&clamped(&self.from_path).join("/"))?;
        let to = clamped(&self.to_path);
        match (root.find(&to), &node) {
            (None, _) | (Some(Node::File(_)), Node::File(_)) => root.graft(&to, node),
            _ => Err(fault!(InvalidPath, "the destination already exists")),
        }
    }
}
