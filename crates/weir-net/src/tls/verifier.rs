//! The check of a server, as rustls calls it.

use std::path::PathBuf;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use super::authorities::{Authorities, SYSTEM};
use super::certificates;
use super::curves::PROVIDER;

/// Which servers a client believes.
#[derive(Debug)]
pub enum Trust {
    /// Those of the system's authorities.
    System,
    /// Those of these authorities, and of the system's.
    Also(Authorities),
    /// Those of these authorities alone.
    Only(Authorities),
    /// Those of the authorities that a file holds when a connection is made, so that they can be
    /// rotated. While it holds none, those that are given here.
    File(PathBuf, Authorities),
    /// Any server at all.
    Anyone,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let ask = |authorities: &Authorities| authorities.vouch(server, intermediates, now);
        match self {
            Self::System => ask(&SYSTEM)?,
            Self::Also(own) => ask(own).or_else(|first| {
                // Whichever knows the issuer has the more telling complaint.
                ask(&SYSTEM).map_err(|second| match first {
                    Error::InvalidCertificate(CertificateError::UnknownIssuer) => second,
                    first => first,
                })
            })?,
            Self::Only(own) => ask(own)?,
            Self::File(path, given) => {
                let pem = std::fs::read(path).unwrap_or_default();
                let current = Authorities::new(certificates(&pem));
                ask(if current.is_empty() { given } else { &current })?;
            }
            Self::Anyone => return Ok(ServerCertVerified::assertion()),
        }
        // Parsing also refuses a critical extension that is not understood.
        verify_server_name(&ParsedCertificate::try_from(server)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        match self {
            // Its certificate may be one that webpki cannot even read.
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls12_signature(message, server, signature, algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        match self {
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls13_signature(message, server, signature, algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}
