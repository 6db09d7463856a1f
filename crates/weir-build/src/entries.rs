//! What an entry of a kustomization names: objects, or a directory to build.

use std::sync::Arc;

use weir_yaml::Node;

use crate::fault::{Result, require};
use crate::files::{Files, Site, manifest};
use crate::inputs::EntryKind;
use crate::remote::{self, RemoteBase};
use crate::settings::Text;

/// What an entry of `resources` turns out to be.
pub(crate) enum Included {
    Objects(Arc<[Node]>),
    Directory(Site),
}

/// The objects in an entry that may be either YAML or a path, or `None` if it is a path.
pub(crate) fn inline_objects(files: &Files<'_>, entry: &Text) -> Result<Option<Vec<Node>>> {
    match manifest::objects(files, entry, entry.text_start()) {
        Err(_) if !entry.trim().contains('\n') && !entry.starts_with('{') => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(crate) fn is_remote(path: &str) -> bool {
    remote::is_http(path) || RemoteBase::parse(path).is_some()
}

pub(crate) fn local_base(directory: &Site, path: &Text) -> Result<Site> {
    require(!path.is_empty(), path.at, "the entry is empty")?;
    require(
        !path.starts_with('/'),
        path.at,
        "a directory must be named by a relative path",
    )?;
    Ok(directory.join(path))
}

pub(crate) fn open_local(files: &Files<'_>, directory: &Site, path: &Text) -> Result<Included> {
    match files.existing(&directory.join(path), path.at)? {
        (file, EntryKind::File) => files
            .manifests(directory, &file, path.at)
            .map(Included::Objects),
        (found, EntryKind::Directory) => {
            local_base(directory, path).map(|_| Included::Directory(found))
        }
    }
}

/// A URL may name a file or a repository. The likelier is tried first, and its error is the one told.
pub(crate) fn open_remote(files: &Files<'_>, directory: &Site, path: &Text) -> Result<Included> {
    let file = || {
        let source = files.load(directory, path, path.at)?;
        Ok(Included::Objects(
            manifest::objects(files, &source.text()?, source.start)?.into(),
        ))
    };
    let Some(base) = RemoteBase::parse(path) else {
        return file();
    };
    let repository = || files.checkout(&base, path.at).map(Included::Directory);
    let address = path.split('?').next().unwrap_or_default();
    if [".yaml", ".yml", ".json"]
        .iter()
        .any(|extension| address.ends_with(extension))
    {
        file().or_else(|fault| repository().map_err(|_| fault))
    } else if base.explicit {
        repository().or_else(|fault| file().map_err(|_| fault))
    } else {
        file().or_else(|_| repository())
    }
}
