//! A TLS client's configuration.

mod authorities;
mod certificate;
mod curves;
mod identity;
mod verifier;

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub use self::authorities::Authorities;
pub use self::identity::Identity;
pub use self::verifier::Trust;

/// Why a client's certificate and key are of no use. None quotes them.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// The certificate is missing or malformed.
    #[error("there is no PEM certificate")]
    NoCertificate,
    /// The key is missing, malformed or encrypted.
    #[error("there is no PEM private key")]
    NoKey,
    /// The certificate is for another key.
    #[error("the key is not that of the certificate")]
    KeyMismatch,
    /// The key is of a kind or size that cannot sign.
    #[error("{0}")]
    Unsupported(rustls::Error),
}

/// TLS 1.2 and 1.3, with a client certificate if there is an `identity`.
pub fn tls_config(trust: Trust, identity: Option<Identity>) -> ClientConfig {
    #[expect(clippy::expect_used, reason = "no input has a part in the provider")]
    let builder = ClientConfig::builder_with_provider(curves::PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for both versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    match identity {
        Some(identity) => builder.with_client_cert_resolver(identity.into_resolver()),
        None => builder.with_no_client_auth(),
    }
}

/// The certificates of a PEM file. Whatever else it holds is passed over.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}
