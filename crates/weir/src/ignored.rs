//! What ignore rules keep from the controller, for a build that reads the disk.

use std::path::{Path, PathBuf};

use weir_source::{Error, Kind, Limits, Selection, TOOL_PATTERNS, WorkTree};

/// The files and folders that are left out of `root`, or else of the repository around `folder`.
pub(crate) fn paths(
    root: Option<&Path>,
    folder: &Path,
    limits: Limits,
) -> Result<Vec<PathBuf>, Error> {
    let work_tree = match (root, WorkTree::around(folder)?) {
        (None, Some(work_tree)) => work_tree,
        (root, _) => WorkTree::at(root.unwrap_or(folder))?,
    };
    let whole = work_tree.files(limits)?;
    let selection = Selection {
        // `flux build` leaves these out even beside a `.sourceignore`.
        ignore: Some(TOOL_PATTERNS.replace(' ', "\n")),
        ..Selection::default()
    };
    let published = selection.apply(&whole)?;
    let (mut ignored, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(parent) = pending.pop() {
        for entry in whole.list(&parent)? {
            let path = format!("{parent}/{}", entry.name)
                .trim_start_matches('/')
                .to_owned();
            if entry.kind != Kind::Link && published.kind(&path)?.is_none() {
                ignored.push(work_tree.root().join(&path));
            }
            pending.extend((entry.kind == Kind::Directory).then_some(path));
        }
    }
    Ok(ignored)
}
