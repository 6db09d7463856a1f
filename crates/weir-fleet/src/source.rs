//! The files that a source publishes, and how sure they are.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use weir_source::{Snapshot, WorkTree};

use crate::paths::is_within;

/// What a source publishes.
pub struct Source {
    /// Its files.
    pub files: Snapshot,
    /// The repository's path for each file that has another one here.
    pub(crate) origins: HashMap<String, String>,
    /// The folders that it includes from other repositories.
    pub(crate) gaps: Vec<String>,
    pub(crate) follows: Follows,
    /// What its files were selected from, unless it is an artifact.
    pub(crate) whole: Option<Snapshot>,
    /// The root, if that is the working tree.
    pub(crate) on_disk: Option<PathBuf>,
}

/// What a source's ref is to this checkout. The files of a later one are less sure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Follows {
    /// The line of history that is checked out.
    Checkout,
    /// A tag or a commit, from which its files are read.
    Pin(String),
    /// Another branch, for which the checkout stands in.
    Branch(String),
    /// A tag or a commit that is not read or that the clone lacks, for which the checkout stands in.
    UnreadPin(String),
    /// Another repository or an artifact, which has this name.
    Other(String),
}

/// Why a source has no files here.
#[derive(Clone, Debug, PartialEq)]
pub enum Unavailable {
    /// They are not in this repository.
    Elsewhere(String),
    /// Its controller would fail too.
    Broken(String),
}

impl Source {
    /// Why this checkout cannot stand in for it at `path`, if it cannot.
    pub fn lacks(&self, path: &str) -> Option<String> {
        let is_absent = self.files.kind(path) == Ok(None);
        if let Follows::Branch(name) | Follows::UnreadPin(name) = &self.follows
            && is_absent
        {
            return Some(format!(
                "its source follows `{name}`, and this checkout has no `{path}`"
            ));
        }
        let gap = self
            .gaps
            .iter()
            .find(|gap| is_within(gap, path) || is_within(path, gap))?;
        Some(format!(
            "its source includes `{gap}` from another repository"
        ))
    }

    /// Why its files tell nothing of what would change, if they only stand in for a pinned revision.
    pub fn unread_pin(&self) -> Option<String> {
        match &self.follows {
            Follows::UnreadPin(name) => Some(format!(
                "its source follows `{name}`, which this clone lacks"
            )),
            _ => None,
        }
    }

    /// Why a path that it lacks is there for the user to see, if it is.
    pub(crate) fn left_out(&self, path: &str) -> Option<&'static str> {
        if matches!(self.whole.as_ref()?.kind(path), Ok(Some(_))) {
            return Some("is left out by the source's ignore rules or `sparseCheckout`");
        }
        let work_tree = WorkTree::at(self.on_disk.as_ref()?).ok()?;
        work_tree
            .ignores(path)
            .then_some("is ignored by Git, so no commit has it")
    }

    /// Whether its files were fetched from elsewhere.
    pub fn is_foreign(&self) -> bool {
        matches!(self.follows, Follows::Other(_))
    }

    pub(crate) fn origin<'a>(&'a self, path: &'a str) -> Cow<'a, str> {
        match (&self.follows, self.origins.get(path)) {
            (_, Some(origin)) => origin.into(),
            (Follows::Other(name), None) => format!("{name}:{path}").into(),
            _ => path.into(),
        }
    }
}
