//! The gzipped tarballs that are served, and the text in them.

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA256, digest};

pub(super) fn pack(files: impl IntoIterator<Item = (String, String)>) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content.as_bytes())?;
    }
    Ok(tar.into_inner()?.finish()?)
}

/// In hexadecimal.
pub(crate) fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, content.as_ref()))
}

/// A ConfigMap that no other name gives, and that compresses about as well as real manifests.
pub(crate) fn manifest(name: &str, settings: usize) -> String {
    let mut text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n");
    for setting in 0..settings {
        let value = &sha256(format!("{name}{setting}"))[..12];
        text +=
            &format!("  # What the server is told at its start.\n  SETTING_{setting}: v{value}\n");
    }
    text
}
