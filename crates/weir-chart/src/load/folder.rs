//! The files of a chart's folder.

use std::io;

use bytes::Bytes;

use super::ignore::Rules;
use super::limits::{Budget, LoadError};
use crate::chart::File;

const DEEPEST_FOLDER: usize = 64;
/// What a name costs in a package, so that empty files and folders are bounded too.
const ENTRY_BYTES: u64 = 512;

/// A tree of files. Paths use `/`, start at its root, which is `""`, and hold no `.` or `..`.
/// Links are followed.
pub trait Files {
    /// What is at `path`, if anything is.
    fn kind(&self, path: &str) -> io::Result<Option<FileKind>>;
    /// The names in a folder, in any order.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
    /// A file's bytes. Its size has been checked.
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A regular file.
    File {
        /// Its length in bytes.
        size: u64,
    },
    /// A folder.
    Folder,
}

type Result<T> = std::result::Result<T, LoadError>;

/// `path` from the folder `base`, with no `.` or `..`. It may not climb above the root.
pub(crate) fn join(base: &str, path: &str) -> Result<String> {
    let mut names = Vec::new();
    for name in base.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.pop().is_some() => {}
            ".." => return Err(LoadError::UnsafePath(path.to_owned())),
            _ => names.push(name),
        }
    }
    Ok(names.join("/"))
}

pub(super) fn without_byte_order_mark(data: Bytes) -> Bytes {
    match data.starts_with(b"\xef\xbb\xbf") {
        true => data.slice(3..),
        false => data,
    }
}

fn unreadable(path: &str) -> impl Fn(io::Error) -> LoadError {
    move |error| LoadError::Unreadable {
        path: path.to_owned(),
        error,
    }
}

pub(super) fn kind(files: &dyn Files, path: &str) -> Result<Option<FileKind>> {
    files.kind(path).map_err(unreadable(path))
}

pub(super) fn bytes(files: &dyn Files, path: &str) -> Result<Bytes> {
    Ok(files.read(path).map_err(unreadable(path))?.into())
}

/// The file at `path`, or `None` if nothing is there.
pub(crate) fn read_file(files: &dyn Files, path: &str, budget: &Budget) -> Result<Option<Bytes>> {
    match kind(files, path)? {
        None => Ok(None),
        Some(FileKind::Folder) => Err(unreadable(path)(io::ErrorKind::IsADirectory.into())),
        Some(FileKind::File { size }) => read_sized(files, path, size, budget).map(Some),
    }
}

fn read_sized(files: &dyn Files, path: &str, size: u64, budget: &Budget) -> Result<Bytes> {
    budget.admit_file(path, size)?;
    budget.spend(size)?;
    let data = bytes(files, path)?;
    // The size may have been unknown, or have changed since.
    budget.admit_file(path, data.len() as u64)?;
    budget.spend((data.len() as u64).saturating_sub(size))?;
    Ok(without_byte_order_mark(data))
}

/// Every file under `root` that its `.helmignore` lets through.
pub(super) fn read(files: &dyn Files, root: &str, budget: &Budget) -> Result<Vec<File>> {
    let rules = read_file(files, &join(root, ".helmignore")?, budget)?;
    let mut walk = Walk {
        files,
        root,
        budget,
        rules: Rules::parse(&rules.unwrap_or_default())?,
        found: Vec::new(),
    };
    walk.folder("", 0)?;
    Ok(walk.found)
}

struct Walk<'a> {
    files: &'a dyn Files,
    root: &'a str,
    budget: &'a Budget,
    rules: Rules,
    found: Vec<File>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &str, depth: usize) -> Result<()> {
        if depth > DEEPEST_FOLDER {
            return Err(LoadError::TooDeep(DEEPEST_FOLDER));
        }
        let full = join(self.root, folder)?;
        let mut names = self.files.list(&full).map_err(unreadable(&full))?;
        names.sort_unstable();
        for name in names {
            let (path, full) = (join(folder, &name)?, join(&full, &name)?);
            self.budget.spend(ENTRY_BYTES + path.len() as u64)?;
            // A rule can thus leave out a link that is broken, or that leaves the source.
            let kind = kind(self.files, &full);
            let is_folder = matches!(kind, Ok(Some(FileKind::Folder)));
            if self.rules.ignores(&path, is_folder) {
                continue;
            }
            match kind? {
                None => return Err(unreadable(&full)(io::ErrorKind::NotFound.into())),
                Some(FileKind::Folder) => self.folder(&path, depth + 1)?,
                Some(FileKind::File { size }) => {
                    let data = read_sized(self.files, &full, size, self.budget)?;
                    self.found.push(File { path, data });
                }
            }
        }
        Ok(())
    }
}
