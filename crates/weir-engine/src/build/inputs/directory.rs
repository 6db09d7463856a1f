use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use weir_build::{Entry, EntryKind, InputError, Inputs};

/// The files below a folder of this machine. Links are followed, but not out of that folder.
///
/// It remembers where links to folders lead, so make a new one to see changes on disk.
#[derive(Debug)]
pub struct Directory {
    root: PathBuf,
    /// Resolving a path takes a system call for each of its parts, and files share their folders.
    folders: RwLock<HashMap<PathBuf, PathBuf>>,
}

impl Directory {
    /// The files below `root`. With `/`, a build may read any file.
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self {
            root: root.canonicalize()?,
            folders: RwLock::default(),
        })
    }

    /// The path by which a build knows `path`, a path of this machine that exists below the root.
    pub fn locate(&self, path: &Path) -> io::Result<String> {
        self.inside(&path.canonicalize()?)
    }

    fn inside(&self, real: &Path) -> io::Result<String> {
        let below = real
            .strip_prefix(&self.root)
            .map_err(|_| io::Error::other("it lies outside --root"))?;
        below
            .to_str()
            .map(str::to_owned)
            .ok_or_else(|| io::Error::other("its path is not UTF-8"))
    }

    fn real_folder(&self, folder: &Path) -> io::Result<PathBuf> {
        if let Some(known) = self
            .folders
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(folder)
        {
            return Ok(known.clone());
        }
        let real = folder.canonicalize()?;
        self.folders
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(folder.to_owned(), real.clone());
        Ok(real)
    }

    fn find(&self, path: &str) -> io::Result<(Entry, u64)> {
        let written = self.root.join(path);
        let mut real = match (written.parent(), written.file_name()) {
            (Some(folder), Some(name)) => self.real_folder(folder)?.join(name),
            _ => written.canonicalize()?,
        };
        let mut metadata = real.symlink_metadata()?;
        if metadata.is_symlink() {
            real = real.canonicalize()?;
            metadata = real.metadata()?;
        }
        let kind = if metadata.is_dir() {
            EntryKind::Directory
        } else {
            EntryKind::File
        };
        Ok((
            Entry {
                path: self.inside(&real)?,
                kind,
            },
            metadata.len(),
        ))
    }
}

impl Inputs for Directory {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        match self.find(path) {
            Ok((entry, _)) => Ok(Some(entry)),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, InputError> {
        let (entry, size) = self.find(path)?;
        let most = (limit as u64).saturating_add(1);
        let mut bytes = Vec::with_capacity(size.min(most) as usize);
        std::fs::File::open(self.root.join(entry.path))?
            .take(most)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn links(&self, path: &str) -> Result<Vec<String>, InputError> {
        let mut names = Vec::new();
        for listed in self.root.join(self.find(path)?.0.path).read_dir()? {
            let listed = listed?;
            if listed.file_type()?.is_symlink() {
                names.push(listed.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
        let mut entries = Vec::new();
        for listed in self.root.join(self.find(path)?.0.path).read_dir()? {
            let listed = listed?;
            let kind = match listed.file_type()? {
                kind if kind.is_dir() => EntryKind::Directory,
                kind if kind.is_file() => EntryKind::File,
                _ => continue,
            };
            entries.push(Entry {
                path: listed.file_name().to_string_lossy().into_owned(),
                kind,
            });
        }
        Ok(entries)
    }
}
