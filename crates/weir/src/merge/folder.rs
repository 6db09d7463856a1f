//! Reads a folder whole, and replaces files so that each is either old or new.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;
use weir_merge::Tree;

use crate::crds::read_file;

/// What a folder holds, but for `.git`.
#[derive(Default)]
pub(super) struct Folder {
    pub(super) files: Tree,
    /// Symbolic links and their targets. They are neither followed nor changed.
    pub(super) links: BTreeMap<String, PathBuf>,
}

pub(super) fn read(root: &Path, largest: usize) -> Result<Folder> {
    let mut folder = Folder::default();
    for entry in WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
    {
        let entry = entry?;
        let name = entry.path().strip_prefix(root)?.to_str();
        let name = name
            .with_context(|| format!("the name of {} is not UTF-8", entry.path().display()))?
            .to_owned();
        if entry.file_type().is_file() {
            folder.files.insert(name, read_file(entry.path(), largest)?);
        } else if entry.file_type().is_symlink() {
            folder.links.insert(name, fs::read_link(entry.path())?);
        }
    }
    Ok(folder)
}

/// One file that is to be written or removed.
pub(super) struct Change<'a> {
    pub(super) path: PathBuf,
    pub(super) before: Option<&'a [u8]>,
    pub(super) after: Option<&'a [u8]>,
    /// The file whose permissions it takes if it is new.
    pub(super) model: PathBuf,
}

/// Refuses a new file whose place, or one of whose folders, something else has taken.
pub(super) fn check_room(root: &Path, path: &Path) -> Result<()> {
    for place in path.ancestors().take_while(|place| *place != root) {
        let Ok(found) = fs::symlink_metadata(place) else {
            continue;
        };
        ensure!(
            found.is_dir() && place != path,
            "cannot add {}: {} is in the way; move it and merge again",
            path.display(),
            place.display()
        );
    }
    Ok(())
}

/// Writes every new text beside its file before any file is replaced, so that a full disk or a
/// folder that is read-only changes none.
pub(super) fn commit(root: &Path, changes: &[Change<'_>]) -> Result<()> {
    let mut staged = Vec::new();
    for change in changes {
        if let Some(bytes) = change.after {
            let file = stage(change, bytes)
                .with_context(|| format!("cannot write {}", change.path.display()))?;
            staged.push((change.before.is_some(), file));
        }
    }
    // New files go first and removals last, so a resource that moves is never on no disk.
    staged.sort_by_key(|(existed, _)| *existed);
    for (_, (temporary, target)) in staged {
        temporary
            .persist(&target)
            .with_context(|| format!("cannot replace {}", target.display()))?;
    }
    for Change { path, .. } in changes.iter().filter(|change| change.after.is_none()) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        let parents = path
            .ancestors()
            .skip(1)
            .take_while(|parent| *parent != root);
        // Removing a folder fails unless it is empty.
        let _ = parents.into_iter().try_for_each(fs::remove_dir);
    }
    Ok(())
}

fn stage(change: &Change<'_>, bytes: &[u8]) -> Result<(tempfile::TempPath, PathBuf)> {
    let (target, model) = match change.before {
        Some(_) => (fs::canonicalize(&change.path)?, &change.path),
        None => (std::path::absolute(&change.path)?, &change.model),
    };
    let Some(folder) = target.parent() else {
        bail!("it is not in a folder")
    };
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .prefix(".weir-merge")
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file()
        .set_permissions(fs::metadata(model)?.permissions())?;
    file.as_file().sync_all()?;
    Ok((file.into_temp_path(), target))
}
