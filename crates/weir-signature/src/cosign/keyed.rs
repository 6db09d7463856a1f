//! Signatures by a key of the Secret. No transparency log is asked.

use crate::pki::{Hash, Key, Scheme};
use crate::{Error, Policy, Refusal, text};

/// The keys, each with the name of its entry.
pub(super) struct Keys(Vec<(String, Key)>);

impl Keys {
    pub(super) fn new(policy: &Policy) -> Result<Self, Error> {
        let mut keys = Vec::new();
        for (name, bytes) in policy.entries(&[".pub"]) {
            let unusable = |cause| Error::Policy(format!("{name} is no public key: {cause}"));
            for block in text::pem_blocks(bytes, "PUBLIC KEY").map_err(unusable)? {
                let key = match block.tag() {
                    "RSA PUBLIC KEY" => Key::parse_rsa(block.into_contents()),
                    _ => Key::parse(block.contents()),
                };
                keys.push((name.to_owned(), key.map_err(unusable)?));
            }
        }
        if keys.is_empty() {
            let message = "the Secret of verify.secretRef has no entry whose name ends in .pub";
            return Err(Error::Policy(message.into()));
        }
        Ok(Self(keys))
    }

    pub(super) fn signer(&self, message: &[u8], signature: &[u8]) -> Result<String, Refusal> {
        let signed = |key: &Key| {
            let with = |hash| key.verifies(Scheme::Classic(hash), message, signature);
            // cosign has used SHA-256 on every curve, and now uses the curve's own hash.
            let own = match key {
                Key::Ecdsa(curve, _) => curve.hash(),
                _ => Hash::Sha256,
            };
            with(own) || (own != Hash::Sha256 && with(Hash::Sha256))
        };
        let (name, _) = (self.0.iter().find(|(_, key)| signed(key))).ok_or(Refusal::UnknownKey)?;
        Ok(format!("the key {name}"))
    }
}
