//! Object storage: the real MinIO and Azurite, and mocks of what has no server that can run here.

mod azurite;
mod entra;
mod google;
pub(crate) mod jwt;
mod minio;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
pub use azurite::Azurite;
pub(crate) use azurite::send_with_sas;
pub use entra::Entra;
pub use google::GoogleStorage;
pub use minio::{LdapSts, Minio};

use crate::net::Response;

/// Escapes all but `A-Za-z0-9-._~` and the characters of `kept`.
pub(crate) fn escape(text: &str, kept: &str) -> String {
    let is_plain =
        |c: u8| c.is_ascii_alphanumeric() || b"-._~".contains(&c) || kept.as_bytes().contains(&c);
    let escape = |c: u8| match is_plain(c) {
        true => char::from(c).to_string(),
        false => format!("%{c:02X}"),
    };
    text.bytes().map(escape).collect()
}

/// The fields of a form or a query.
pub(crate) fn fields(form: &[u8]) -> BTreeMap<String, String> {
    form_urlencoded::parse(form).into_owned().collect()
}

pub(crate) fn hmac(key: &[u8], message: &str) -> Vec<u8> {
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key);
    ring::hmac::sign(&key, message.as_bytes()).as_ref().to_vec()
}

pub(crate) fn successful(response: Response) -> Result<Response> {
    let body = String::from_utf8_lossy(&response.body);
    ensure!(response.status < 300, "status {}: {body}", response.status);
    Ok(response)
}

/// The entries of a Secret.
fn secret<const N: usize>(entries: [(&str, &str); N]) -> BTreeMap<String, String> {
    entries
        .map(|(key, value)| (key.into(), value.into()))
        .into()
}
