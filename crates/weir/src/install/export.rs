//! `--export`: the manifests as text, for Git to hold.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use weir_build::Build;
use weir_yaml::{Node, ParseOptions};

use super::installed::Installed;

pub(super) fn text(build: &Build) -> String {
    build.to_yaml().join("---\n")
}

/// What an earlier export holds, if there is one.
pub(super) fn read(file: &Path) -> Result<Option<Installed>> {
    let unreadable = || format!("cannot read `{}`", file.display());
    let text = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text.with_context(unreadable)?,
    };
    let objects = weir_yaml::parse(&text, &ParseOptions::default()).with_context(unreadable)?;
    let mut objects: Vec<_> = objects.iter().map(Node::to_json).collect();
    objects.retain(|object| !object.is_null());
    if objects.is_empty() {
        return Ok(None);
    }
    let (installed, everything) = (Installed::from_iter(objects), Installed::everything()?);
    let foreign = installed.beyond(&everything);
    ensure!(
        foreign.is_none(),
        "`{}` holds {}, which an export would lose; move that to another file",
        file.display(),
        foreign.unwrap_or_default()
    );
    Ok(Some(installed))
}

/// The file is either old or new, since a part of it would have Git prune the rest.
pub(super) fn write(file: &Path, build: &Build) -> Result<()> {
    let replace = || -> std::io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut new = builder.tempfile_in(file.parent().unwrap_or(Path::new(".")))?;
        new.write_all(text(build).as_bytes())?;
        new.persist(file).map(drop).map_err(|error| error.error)
    };
    replace().with_context(|| format!("cannot write `{}`", file.display()))
}
