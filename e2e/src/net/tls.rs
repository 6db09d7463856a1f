//! A private certificate authority, and HTTPS under it.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::{Handler, Pki, Request, Response};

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
        let pki = Pki::new()?;
        pki.issue("ca", "P-256", "-addext basicConstraints=critical,CA:TRUE")?;
        let leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1,DNS:localhost";
        pki.issue("leaf", "P-256", leaf)?;
        Ok(Self {
            authority: pki.read("ca.crt")?,
            certificate: pki.read("leaf.crt")?,
            key: pki.read("leaf.key")?,
        })
    }

    /// Serves HTTPS with `respond`.
    pub fn https_handler(
        &self,
        client: ClientCertificate,
        respond: impl Fn(Request) -> Result<Response> + Send + Sync + 'static,
    ) -> Result<Handler> {
        self.handler(client, move |stream| super::http::serve(stream, &respond))
    }

    /// Lets `serve` have each connection, under TLS.
    pub(crate) fn handler(
        &self,
        client: ClientCertificate,
        serve: impl Fn(&mut StreamOwned<ServerConnection, TcpStream>) -> Result<()>
        + Send
        + Sync
        + 'static,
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
            serve(&mut stream)?;
            stream.conn.send_close_notify();
            Ok(stream.flush()?)
        }))
    }
}
