//! A private certificate authority, and HTTPS under it.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::{Handler, Request, Response};
use crate::{process, tools};

/// Whether a server asks its clients for a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificate {
    /// Any client may connect.
    Ignored,
    /// Mutual TLS.
    Required,
}

/// A new authority, and one certificate from it that suits both a loopback server and a client.
#[derive(Debug)]
pub struct Certificates {
    /// The authority's certificate, in PEM.
    pub authority: String,
    /// The issued certificate, in PEM.
    pub certificate: String,
    /// The issued certificate's private key, in PEM.
    pub key: String,
}

impl Certificates {
    /// Makes them with `openssl`.
    pub fn generate() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let authority = issue(
            dir.path(),
            "ca",
            "-addext basicConstraints=critical,CA:TRUE",
        )?;
        let leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:localhost";
        Ok(Self {
            authority,
            certificate: issue(dir.path(), "leaf", leaf)?,
            key: std::fs::read_to_string(dir.path().join("leaf.key"))?,
        })
    }

    /// Serves HTTPS with `respond`.
    pub fn https_handler(
        &self,
        client: ClientCertificate,
        respond: impl Fn(Request) -> Result<Response> + Send + Sync + 'static,
    ) -> Result<Handler> {
        #[allow(deprecated, reason = "ring is the provider that weir uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = match client {
            ClientCertificate::Ignored => WebPkiClientVerifier::no_client_auth(),
            ClientCertificate::Required => {
                let mut roots = RootCertStore::empty();
                roots.add(CertificateDer::from_pem_slice(self.authority.as_bytes())?)?;
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .build()?
            }
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(self.certificate.as_bytes())?],
                PrivateKeyDer::from_pem_slice(self.key.as_bytes())?,
            )?;
        let config = Arc::new(config);
        Ok(Arc::new(move |socket| {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone())?, socket);
            super::http::serve(&mut stream, &respond)?;
            stream.conn.send_close_notify();
            Ok(stream.flush()?)
        }))
    }
}

fn issue(dir: &Path, name: &str, options: &str) -> Result<String> {
    let arguments = format!(
        "req -config /dev/null -x509 -days 30 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
         -subj /CN={name} -keyout {name}.key -out {name}.crt {options}"
    );
    let mut openssl = tools::command("openssl")?;
    process::run(openssl.current_dir(dir).args(arguments.split(' ')))?;
    Ok(std::fs::read_to_string(dir.join(format!("{name}.crt")))?)
}
