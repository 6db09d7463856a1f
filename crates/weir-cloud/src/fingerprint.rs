//! The keys of caches. They are small whatever a tenant writes, and hold no credential.

use std::hash::{Hash, Hasher};

use ring::digest::{Context, SHA256};

/// The SHA-256 of all that a value's `Hash` reads, which no other value of its type has.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint([u8; 32]);

struct Sha256(Context);

impl Fingerprint {
    pub(crate) fn of(value: impl Hash) -> Self {
        let (mut hasher, mut bytes) = (Sha256(Context::new(&SHA256)), [0; 32]);
        value.hash(&mut hasher);
        bytes.copy_from_slice(hasher.0.finish().as_ref());
        Self(bytes)
    }
}

impl Hasher for Sha256 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let digest = self.0.clone().finish();
        (digest.as_ref().first_chunk()).map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }
}
