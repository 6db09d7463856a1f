use weir_build::{Entry, EntryKind, InputError, Inputs, OutsideSource};
use weir_source::{ErrorKind, Kind, Snapshot};

/// The files of a snapshot. No path or link leads out of it.
#[derive(Debug, Clone)]
pub struct SnapshotFiles(pub Snapshot);

fn entry(path: String, kind: Kind) -> Option<Entry> {
    match kind {
        Kind::File => Some(Entry {
            path,
            kind: EntryKind::File,
        }),
        Kind::Directory => Some(Entry {
            path,
            kind: EntryKind::Directory,
        }),
        Kind::Link => None,
    }
}

impl Inputs for SnapshotFiles {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        if path.starts_with('/') {
            return Err(OutsideSource("an absolute path leads outside the source".into()).into());
        }
        let real_path = self.0.real_path(path).map_err(|error| match error.kind() {
            ErrorKind::InvalidPath => InputError::from(OutsideSource(error.to_string())),
            _ => error.into(),
        });
        let found = real_path?.zip(self.0.kind(path)?);
        Ok(found.and_then(|(path, kind)| entry(path, kind)))
    }

    fn read(&self, path: &str, _limit: usize) -> Result<Vec<u8>, InputError> {
        Ok(self.0.read(path)?)
    }

    fn size(&self, path: &str) -> Option<usize> {
        self.0.size(path)?.try_into().ok()
    }

    fn links(&self, path: &str) -> Result<Vec<String>, InputError> {
        let links = self
            .0
            .list(path)?
            .into_iter()
            .filter(|listed| listed.kind == Kind::Link);
        Ok(links.map(|listed| listed.name).collect())
    }

    fn list(&self, path: &str) -> Result<Vec<Entry>, InputError> {
        Ok(self
            .0
            .list(path)?
            .into_iter()
            .filter_map(|listed| entry(listed.name, listed.kind))
            .collect())
    }
}
