//! A chart's folder or package on the user's disk.

use std::path::{Path, PathBuf};
use std::{fs, io};

use weir_chart::{FileKind, Files};

/// The root may be a file. Links are followed, as Helm follows them.
pub(super) struct Disk<'a>(pub(super) &'a Path);

impl Disk<'_> {
    fn locate(&self, path: &str) -> PathBuf {
        if path.is_empty() {
            self.0.into()
        } else {
            self.0.join(path)
        }
    }
}

impl Files for Disk<'_> {
    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        match fs::metadata(self.locate(path)) {
            Ok(found) if found.is_dir() => Ok(Some(FileKind::Folder)),
            Ok(found) if found.is_file() => Ok(Some(FileKind::File { size: found.len() })),
            Ok(_) => Err(io::Error::other("it is neither a file nor a folder")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(self.locate(path))?
            .map(|entry| entry.map(name))
            .collect()
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs::read(self.locate(path))
    }
}
