//! The entries of a Secret, as people really write them.

use std::borrow::Cow;

/// The entries of a Kubernetes Secret.
pub type SecretData = std::collections::BTreeMap<String, Vec<u8>>;

/// An entry, unless it is absent or empty.
pub fn entry<'a>(secret: &'a SecretData, key: &str) -> Option<&'a [u8]> {
    let value = secret.get(key)?;
    (!value.is_empty()).then_some(value)
}

/// An entry that cannot hold white space, without the line end that `echo` and editors add.
pub fn word(secret: &SecretData, key: &str) -> Option<String> {
    Some(text(entry(secret, key)?).trim().to_owned())
}

/// Text as editors save it: UTF-8, or whatever a byte order mark says.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
