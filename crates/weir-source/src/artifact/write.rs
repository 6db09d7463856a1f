//! A snapshot as a tarball.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::digest::{Measured, Tarball};
use crate::snapshot::tree::{Dir, Node};
use crate::{Error, Result, Snapshot};

impl Snapshot {
    /// Writes a gzipped tarball in Flux's layout: no links, no owners, no times and fixed modes.
    ///
    /// The same files always give the same bytes, so it can be written again instead of kept.
    pub fn write_tarball(&self, output: impl Write) -> Result<Tarball> {
        let output = Measured::sha256(output);
        let mut tar = Builder::new(GzEncoder::new(output, Compression::default()));
        append(&mut tar, ".", EntryType::Directory, 0o750, &[])?;
        self.append_entries(&mut tar, self.root(), "")?;
        let output = tar.into_inner().and_then(GzEncoder::finish);
        let mut output = output.map_err(Error::storage)?;
        output.flush().map_err(Error::storage)?;
        Ok(output.finish().1)
    }

    fn append_entries(&self, tar: &mut Builder<impl Write>, dir: &Dir, folder: &str) -> Result<()> {
        for (name, node) in dir.entries() {
            let path = format!("{folder}{name}");
            match node {
                Node::Link(_) => {}
                Node::File(file) => {
                    let mode = if file.executable { 0o700 } else { 0o600 };
                    let content = self.read_file(&path, file)?;
                    append(tar, &path, EntryType::Regular, mode, &content.bytes)?;
                }
                Node::Dir(dir) => {
                    append(tar, &path, EntryType::Directory, 0o750, &[])?;
                    self.append_entries(tar, dir, &format!("{path}/"))?;
                }
            }
        }
        Ok(())
    }
}

fn append(
    tar: &mut Builder<impl Write>,
    path: &str,
    kind: EntryType,
    mode: u32,
    content: &[u8],
) -> Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(content.len() as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    tar.append_data(&mut header, path, content)
        .map_err(Error::storage)
}
