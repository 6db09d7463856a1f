//! A client's certificate and key.

use std::sync::Arc;

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::{DerSignature, SigningKey};
use p521::pkcs8::{DecodePrivateKey, EncodePublicKey};
use rustls::client::ResolvesClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::{self, CertifiedKey, Signer, SingleCertAndKey};
use rustls::{SignatureAlgorithm, SignatureScheme};

use super::certificate::Certificate;
use super::curves::PROVIDER;
use super::{TlsError, certificates};

/// What a client proves itself with.
pub struct Identity(CertifiedKey);

impl Identity {
    /// Reads a chain that starts with the certificate of `key`, both in PEM.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| TlsError::NoKey)?;
        let key = match P521Key::read(&key) {
            Some(key) => Arc::new(key),
            None => (PROVIDER.key_provider.load_private_key(key)).map_err(TlsError::Unsupported)?,
        };
        // rustls would compare the two through webpki, which refuses version 1. That is what
        // `openssl x509 -req` long made, and only the server has to accept it.
        let chain = certificates(chain);
        let own = chain.first().and_then(|der| Certificate::parse(der));
        let own = own.ok_or(TlsError::NoCertificate)?;
        if key.public_key().is_some_and(|spki| !own.has_key(&spki)) {
            return Err(TlsError::KeyMismatch);
        }
        Ok(Self(CertifiedKey::new(chain, key)))
    }

    pub(super) fn into_resolver(self) -> Arc<dyn ResolvesClientCert> {
        Arc::new(SingleCertAndKey::from(self.0))
    }
}

/// A key on the curve that ring lacks.
#[derive(Clone, Debug)]
struct P521Key(SigningKey);

impl P521Key {
    fn read(key: &PrivateKeyDer) -> Option<Self> {
        let secret = match key {
            PrivateKeyDer::Pkcs8(_) => p521::SecretKey::from_pkcs8_der(key.secret_der()).ok(),
            PrivateKeyDer::Sec1(_) => p521::SecretKey::from_sec1_der(key.secret_der()).ok(),
            _ => None,
        };
        Some(Self(secret?.into()))
    }
}

impl sign::SigningKey for P521Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let signer = || Box::new(self.clone()) as Box<dyn Signer>;
        offered.contains(&self.scheme()).then(signer)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        let key = p521::PublicKey::from(self.0.verifying_key());
        Some(key.to_public_key_der().ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Result<DerSignature, _> = self.0.try_sign(message);
        let signature = signature.map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}
