//! Trusted certificates, and whether they vouch for a server's.

use std::path::Path;
use std::sync::LazyLock;

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use super::certificate::Certificate;
use super::curves::PROVIDER;

/// Where Linux distributions keep their bundle, and their folder of authorities.
const SYSTEM_FILES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// A machine with none can still use plain HTTP and private authorities.
pub(super) static SYSTEM: LazyLock<Authorities> = LazyLock::new(|| {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    // Either variable makes this read nothing else, where in Go it replaces only its own half.
    let mut found = load_native_certs().certs;
    let (has_file, has_folder) = (is_set("SSL_CERT_FILE"), is_set("SSL_CERT_DIR"));
    let is_overridden = has_folder || std::env::var_os("SSL_CERT_FILE").is_some();
    if is_overridden && !has_file {
        let file = SYSTEM_FILES
            .iter()
            .map(Path::new)
            .find(|file| file.exists());
        found.extend(load_certs_from_paths(file, None).certs);
    }
    if is_overridden && !has_folder {
        for folder in SYSTEM_FOLDERS {
            found.extend(load_certs_from_paths(None, Some(Path::new(folder))).certs);
        }
    }
    Authorities::new(found)
});

/// Certificates that are trusted: each for what it has issued, and as a server's own.
#[derive(Debug)]
pub struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    issuers: RootCertStore,
}

impl Authorities {
    /// Those that cannot be read are passed over.
    pub fn new(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        let mut trusted = Self {
            certificates: Vec::new(),
            issuers: RootCertStore::empty(),
        };
        for der in certificates {
            let constraint = Certificate::parse(&der).and_then(|its| its.is_authority());
            // To trust a server's own certificate is not to trust whatever its key signs.
            if constraint == Some(false) || trusted.issuers.add(der.clone()).is_ok() {
                trusted.certificates.push(der);
            }
        }
        trusted
    }

    /// Whether it trusts nothing.
    pub fn is_empty(&self) -> bool {
        self.certificates.is_empty()
    }

    /// Checks all but the server's name.
    pub(super) fn vouch(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), Error> {
        let algorithms = PROVIDER.signature_verification_algorithms.all;
        if let Some(certificate) = Certificate::parse(server) {
            if self.certificates.contains(server) {
                return Ok(certificate.check_use(now)?);
            }
            // webpki builds no chain from `CA:TRUE`, which `openssl req -x509` sets unasked. One
            // step needs no search, and no name constraints where its issuer has none.
            if certificate.is_authority() == Some(true) {
                let issuers = self.issuers.roots.iter();
                let mut issuers = issuers.filter(|issuer| issuer.name_constraints.is_none());
                return match issuers.any(|issuer| certificate.is_signed_by(issuer, algorithms)) {
                    true => Ok(certificate.check_use(now)?),
                    false => Err(CertificateError::UnknownIssuer.into()),
                };
            }
        }
        let server = ParsedCertificate::try_from(server)?;
        verify_server_cert_signed_by_trust_anchor(
            &server,
            &self.issuers,
            intermediates,
            now,
            algorithms,
        )
    }
}
