//! Digests of values in several parts.

use ring::digest::{Context, SHA256};
use weir_source::SecretData;

pub(crate) type Digest = [u8; 32];

pub(crate) struct Digester(Context);

impl Default for Digester {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Digester {
    /// With its length, so that no two lists of parts run together alike.
    pub(crate) fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&part.as_ref().len().to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    pub(crate) fn add_secret(&mut self, secret: &SecretData) -> &mut Self {
        secret
            .iter()
            .fold(self, |all, (key, value)| all.add(key).add(value))
    }

    /// All that tells one account from another, and from weir itself.
    pub(crate) fn add_identity(&mut self, identity: &weir_cloud::Identity) -> &mut Self {
        let parts = Vec::from_iter(identity.account().into_iter().flat_map(|it| it.parts()));
        self.add(parts.len().to_le_bytes());
        parts.into_iter().fold(self, |all, part| all.add(part))
    }

    pub(crate) fn finish(&self) -> Digest {
        let mut digest = Digest::default();
        digest.copy_from_slice(self.0.clone().finish().as_ref());
        digest
    }
}

/// Sixteen hexadecimal digits that stand for these texts.
pub(crate) fn short_digest(texts: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    for text in texts {
        digest.update(text.as_ref().as_bytes());
        digest.update(&[0]);
    }
    hex::encode(&digest.finish().as_ref()[..8])
}
