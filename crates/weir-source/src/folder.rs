//! The cache's place on disk.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use crate::{Error, Result};

const PREFIX: &str = "weir-sources-";

/// A folder of this process's own under the cache's root, removed when its last user goes.
pub(crate) struct Folder {
    dir: TempDir,
    // The lock tells other processes that the folder is in use, and ends however this one does.
    _lock: File,
}

impl Folder {
    /// Makes the folder, and removes those that dead processes left behind.
    pub(crate) fn create(root: &Path) -> std::io::Result<Arc<Self>> {
        std::fs::create_dir_all(root)?;
        for entry in root.read_dir()?.flatten() {
            let lock = File::open(entry.path().join("lock"));
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && lock.is_ok_and(|lock| lock.try_lock().is_ok())
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let dir = private().prefix(PREFIX).tempdir_in(root)?;
        // The file gets its name only once it is locked, or another process might sweep it up.
        let lock = tempfile::NamedTempFile::new_in(&dir)?;
        lock.as_file().lock()?;
        let lock = lock.persist(dir.path().join("lock"))?;
        Ok(Arc::new(Self { dir, _lock: lock }))
    }

    /// A new, empty subfolder.
    pub(crate) fn subfolder(&self) -> Result<TempDir> {
        private().tempdir_in(self.path()?).map_err(Error::storage)
    }

    /// A new file that has no name, so that nothing can damage it and it goes when it is closed.
    pub(crate) fn spool(&self) -> Result<File> {
        tempfile::tempfile_in(self.path()?).map_err(Error::storage)
    }

    fn path(&self) -> Result<&Path> {
        // A cleaner of temporary files may have been here.
        std::fs::create_dir_all(&self.dir).map_err(Error::storage)?;
        Ok(self.dir.path())
    }
}

fn private() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
}
