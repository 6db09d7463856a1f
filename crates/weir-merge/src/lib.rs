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
mod merged;
mod moves;
mod options;
mod report;
mod resource;
mod rewrite;
mod stream;
mod syntax;
mod text;
mod tree;

use std::collections::BTreeMap;

pub use merged::Merged;
pub use options::{Options, Prefer, Side, Tree};
pub use report::{Conflict, Error, Flaw, Warning};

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
