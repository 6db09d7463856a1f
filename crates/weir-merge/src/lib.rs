//! Takes an upstream release into a locally edited copy.
//!
//! The data is merged first, resource by resource and field by field. The local text is then edited
//! to hold that data, and read again to prove that it does. Nothing here touches a disk.
//!
//! ```
//! let original = "image: app:1\nreplicas: 1\n";
//! let updated = "image: app:2\nreplicas: 1\n";
//! let local = "replicas: 3 # for the sale\nimage: 'app:1'\n";
//! let merged = weir_merge::merge(original, updated, local, &Default::default())?;
//! assert_eq!(merged.result, "replicas: 3 # for the sale\nimage: 'app:2'\n");
//! # Ok::<(), weir_merge::Error>(())
//! ```

mod comments;
mod data;
mod fields;
mod guide;
mod lines;
mod matching;
mod moves;
mod report;
mod resource;
mod rewrite;
mod stream;
mod syntax;
mod text;
mod tree;

use std::collections::BTreeMap;

pub use report::{Conflict, Error, Flaw, Warning};

/// The contents of a folder, by path within it.
pub type Tree = BTreeMap<String, Vec<u8>>;

/// One of the three inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The release that the local copy was made from.
    Original,
    /// The new release.
    Updated,
    /// The edited copy.
    Local,
}

/// Who wins a conflict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prefer {
    /// The new release.
    Upstream,
    /// The edited copy.
    Local,
}

/// How to merge.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Settles conflicts, which are otherwise an [`Error::Conflicts`].
    pub prefer: Option<Prefer>,
    /// Makes `null`, an empty value and an absent field three different things.
    pub preserve_nulls: bool,
    /// CustomResourceDefinitions, which go before any in the inputs.
    pub crds: Vec<weir_yaml::Node>,
    /// The bounds on each document.
    pub limits: weir_yaml::Limits,
}

/// A finished merge.
#[derive(Debug, Clone)]
pub struct Merged<T> {
    /// What the local copy becomes.
    pub result: T,
    /// The conflicts that [`Options::prefer`] settled.
    pub settled: Vec<Conflict>,
    /// What else the owner of the copy should know.
    pub warnings: Vec<Warning>,
}

impl<T> Merged<T> {
    fn map<R>(self, change: impl FnOnce(T) -> R) -> Merged<R> {
        Merged {
            result: change(self.result),
            settled: self.settled,
            warnings: self.warnings,
        }
    }
}

/// Merges three versions of one YAML or JSON text. In what it reports, the file's name is empty.
pub fn merge(
    original: &str,
    updated: &str,
    local: &str,
    options: &Options,
) -> Result<Merged<String>, Error> {
    let merged = merge_bytes(
        original.as_bytes(),
        updated.as_bytes(),
        local.as_bytes(),
        options,
    )?;
    Ok(merged.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Like [`merge`], for text in UTF-8 or UTF-16. The result is encoded as `local` is.
pub fn merge_bytes(
    original: &[u8],
    updated: &[u8],
    local: &[u8],
    options: &Options,
) -> Result<Merged<Vec<u8>>, Error> {
    let sides = [original, updated, local].map(|bytes| BTreeMap::from([("", bytes)]));
    let merged = tree::merge(&sides, options)?;
    Ok(merged.map(|tree| tree.into_values().next().unwrap_or_default()))
}

/// Merges three versions of a folder. Files named `*.yaml`, `*.yml`, `*.json` or `Kptfile` merge by
/// resource, and the rest by line.
pub fn merge_trees(
    original: &Tree,
    updated: &Tree,
    local: &Tree,
    options: &Options,
) -> Result<Merged<Tree>, Error> {
    let sides = [original, updated, local].map(|tree| {
        tree.iter()
            .map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
            .collect()
    });
    tree::merge(&sides, options)
}
