//! JSON Web Tokens, signed with an RSA key.

use std::time::SystemTime;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{RSA_PKCS1_SHA256, RSA_PSS_SHA256, RsaEncoding, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use crate::error::fault;
use crate::secret::text;
use crate::{Error, Result};

/// A private key, and the name of the entry that it came from.
pub(super) struct Signer {
    key: RsaKeyPair,
    entry: &'static str,
}

fn unusable(entry: &str) -> Error {
    fault!(InvalidCredentials, "'{entry}' is not a usable RSA key")
}

impl Signer {
    pub(super) fn from_pem(pem: &[u8], entry: &'static str) -> Result<Self> {
        let key = PrivateKeyDer::from_pem_slice(text(pem).as_bytes());
        let key =
            key.map_err(|_| fault!(InvalidCredentials, "'{entry}' holds no PEM private key"))?;
        Self::from_der(key.secret_der(), entry)
    }

    /// In PKCS #8 or PKCS #1.
    pub(super) fn from_der(der: &[u8], entry: &'static str) -> Result<Self> {
        let key = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der));
        let key = key.map_err(|_| unusable(entry))?;
        Ok(Self { key, entry })
    }

    /// Whether `certificate`, in DER, is for this key.
    pub(super) fn owns(&self, certificate: &[u8]) -> bool {
        let public = self.key.public().as_ref();
        certificate.windows(public.len()).any(|part| part == public)
    }

    /// The header's `alg` is `PS256`, or else `RS256`.
    pub(super) fn sign(&self, header: &Value, claims: &Value) -> Result<String> {
        let padding: &dyn RsaEncoding = match header["alg"] == "PS256" {
            true => &RSA_PSS_SHA256,
            false => &RSA_PKCS1_SHA256,
        };
        let parts = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let (message, random) = (parts.join("."), ring::rand::SystemRandom::new());
        let mut signature = vec![0; self.key.public().modulus_len()];
        let signed = self
            .key
            .sign(padding, &random, message.as_bytes(), &mut signature);
        signed.map_err(|_| unusable(self.entry))?;
        Ok(format!(
            "{message}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(signature)
        ))
    }
}

/// In seconds since 1970.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}
