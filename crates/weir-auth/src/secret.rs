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

/// An entry that is [`one_line`], unless that is empty.
pub fn line(secret: &SecretData, key: &str) -> Option<Vec<u8>> {
    Some(one_line(secret.get(key)?)).filter(|line| !line.is_empty())
}

/// A password without the byte order mark and the line ends that `echo` and editors add. Its
/// spaces may be meant, and its bytes need not be UTF-8.
pub fn one_line(bytes: &[u8]) -> Vec<u8> {
    let mut line = match encoding_rs::Encoding::for_bom(bytes) {
        Some(_) => text(bytes).as_bytes().to_vec(),
        None => bytes.to_vec(),
    };
    let blank_from = line.trim_ascii_end().len();
    let end = (blank_from..line.len()).find(|&at| matches!(line[at], b'\r' | b'\n'));
    line.truncate(end.unwrap_or(line.len()));
    line
}

/// Text as editors save it: UTF-8, or whatever a byte order mark says.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
