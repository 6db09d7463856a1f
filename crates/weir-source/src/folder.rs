//! The cache's place on disk.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;

use crate::{Error, Result, lock};

const PREFIX: &str = "weir-sources-";
const LOCK: &str = "lock";
/// A folder that has had no lock for so long is not one that is just being made.
const UNCLAIMED: Duration = Duration::from_mins(1);

/// A folder of this process's own under the cache's root, removed when its last user goes.
pub(crate) struct Folder {
    dir: TempDir,
    /// It tells other processes that the folder is in use, and ends however this one does.
    claim: Mutex<File>,
}

impl Folder {
    /// Makes the folder, and removes those that dead processes left behind.
    pub(crate) fn create(root: &Path) -> io::Result<Arc<Self>> {
        std::fs::create_dir_all(root)?;
        for entry in root.read_dir()?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && is_abandoned(&entry.path())
            {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        let dir = private().prefix(PREFIX).tempdir_in(root)?;
        let claim = Mutex::new(claim(dir.path())?);
        Ok(Arc::new(Self { dir, claim }))
    }

    /// A new, empty subfolder.
    pub(crate) fn subfolder(&self) -> Result<TempDir> {
        private().tempdir_in(self.path()?).map_err(Error::storage)
    }

    /// A new file that has no name, so that nothing can damage it and it goes when it is closed.
    pub(crate) fn spool(&self) -> Result<File> {
        tempfile::tempfile_in(self.path()?).map_err(Error::storage)
    }

    /// A cleaner of temporary files may have been here, and taken the lock or the whole folder.
    fn path(&self) -> Result<&Path> {
        let (dir, mut held) = (self.dir.path(), lock(&self.claim));
        let id = |metadata: io::Result<std::fs::Metadata>| metadata.ok().map(|its| its.ino());
        if id(dir.join(LOCK).metadata()) != id(held.metadata()) {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
            *held = made.and_then(|()| claim(dir)).map_err(Error::storage)?;
        }
        Ok(dir)
    }
}

fn claim(dir: &Path) -> io::Result<File> {
    // The file gets its name only once it is locked, or another process might sweep it up.
    let file = tempfile::NamedTempFile::new_in(dir)?;
    file.as_file().lock()?;
    Ok(file.persist(dir.join(LOCK))?)
}

fn is_abandoned(dir: &Path) -> bool {
    match File::open(dir.join(LOCK)) {
        Ok(file) => file.try_lock().is_ok(),
        Err(error) => {
            let age = || dir.metadata().ok()?.modified().ok()?.elapsed().ok();
            error.kind() == io::ErrorKind::NotFound && age().is_some_and(|age| age > UNCLAIMED)
        }
    }
}

fn private() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
}
