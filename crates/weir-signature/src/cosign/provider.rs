//! The cryptography of the Sigstore libraries, whose own needs aws-lc.

use sigstore_verify::crypto::{
    CryptoProvider, Error, HashContext, KeyAlgorithm, Result, SigningScheme,
    install_default_provider,
};
use sigstore_verify::types::HashAlgorithm;

use crate::pki::{Curve, Hash, Key, Scheme};

/// The libraries panic unless this has been called.
pub(super) fn install() {
    let _installed_before = install_default_provider(&Provider);
}

#[derive(Debug)]
struct Provider;

struct Hasher(ring::digest::Context);

impl HashContext for Hasher {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn finalize(self: Box<Self>) -> Vec<u8> {
        self.0.finish().as_ref().to_vec()
    }
}

impl CryptoProvider for Provider {
    fn hash(&self, algorithm: HashAlgorithm) -> Result<Box<dyn HashContext>> {
        let context = ring::digest::Context::new(hash(algorithm)?.algorithm());
        Ok(Box::new(Hasher(context)))
    }

    fn verify_raw(
        &self,
        scheme: SigningScheme,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        use SigningScheme::{RsaPssSha256, RsaPssSha384, RsaPssSha512};
        let hash = scheme.hash_algorithm().map_or(Ok(Hash::Sha512), hash)?;
        let own = match scheme {
            RsaPssSha256 | RsaPssSha384 | RsaPssSha512 => Scheme::Jose(hash),
            _ => Scheme::Classic(hash),
        };
        let is_valid = key(scheme, public_key)?.verifies(own, message, signature);
        is_valid
            .then_some(())
            .ok_or(Error::SignatureInvalid { scheme })
    }

    fn verify_prehashed(
        &self,
        scheme: SigningScheme,
        public_key: &[u8],
        digest: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let Key::Ecdsa(curve, point) = key(scheme, public_key)? else {
            return Err(Error::UnsupportedAlgorithm(scheme.name().into()));
        };
        let is_valid = curve.verifies(&point, digest, signature);
        is_valid
            .then_some(())
            .ok_or(Error::SignatureInvalid { scheme })
    }
}

fn hash(algorithm: HashAlgorithm) -> Result<Hash> {
    match algorithm {
        HashAlgorithm::Sha2256 => Ok(Hash::Sha256),
        HashAlgorithm::Sha2384 => Ok(Hash::Sha384),
        HashAlgorithm::Sha2512 => Ok(Hash::Sha512),
        other => Err(Error::UnsupportedAlgorithm(other.to_string())),
    }
}

fn key(scheme: SigningScheme, bytes: &[u8]) -> Result<Key> {
    let bytes = bytes.to_vec();
    match scheme.key_algorithm() {
        KeyAlgorithm::EcdsaP256 => Ok(Key::Ecdsa(Curve::P256, bytes)),
        KeyAlgorithm::EcdsaP384 => Ok(Key::Ecdsa(Curve::P384, bytes)),
        KeyAlgorithm::EcdsaP521 => Ok(Key::Ecdsa(Curve::P521, bytes)),
        KeyAlgorithm::Ed25519 => Ok(Key::Ed25519(bytes)),
        KeyAlgorithm::Rsa => Ok(Key::Rsa(bytes)),
        _ => Err(Error::UnsupportedAlgorithm(scheme.name().into())),
    }
}
