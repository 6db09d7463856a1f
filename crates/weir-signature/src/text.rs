//! A Secret's entries, as editors and shells save them.

use std::borrow::Cow;

/// The text, as UTF-8 unless a byte order mark says otherwise.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The PEM blocks whose label ends in `label`, of which there is at least one.
pub(crate) fn pem_blocks(bytes: &[u8], label: &str) -> Result<Vec<pem::Pem>, String> {
    let blocks = pem::parse_many(decode(bytes).as_bytes());
    // The library's messages may quote the text, which may be a private key.
    let mut blocks = blocks.map_err(|_| "its PEM is malformed")?;
    blocks.retain(|block| block.tag().ends_with(label));
    match blocks.is_empty() {
        true => Err(format!("it has no line `-----BEGIN {label}-----`")),
        false => Ok(blocks),
    }
}
