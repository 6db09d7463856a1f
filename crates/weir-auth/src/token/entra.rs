//! Trading the secret or the certificate of a Microsoft Entra application for an access token.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use serde_json::json;
use url::Url;

use super::jwt::{self, Signer};
use super::{Token, oauth, pkcs12};
use crate::error::fault;
use crate::http::{self, Client};
use crate::secret::{entry, text, word};
use crate::{Result, SecretData};

const AUTHORITY: &str = "https://login.microsoftonline.com";
const CERTIFICATE: &str = "clientCertificate";

/// An application with its proof, and the scope that is asked for with it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct EntraApp {
    token_url: Url,
    client_id: String,
    proof: Proof,
    scope: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Proof {
    Secret(String),
    Certificate(CertificateFile),
    /// A token of an issuer that the application trusts.
    Federated(String),
}

/// A key and its certificates, in PEM or PKCS #12.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CertificateFile {
    bytes: Vec<u8>,
    password: String,
    sends_chain: bool,
}

impl EntraApp {
    /// Reads Flux's `tenantId`, `clientId` and `authorityHost`, with `clientSecret` or else the
    /// `clientCertificate…` entries. It is `None` unless the Secret has both ids and a proof.
    pub fn from_secret(secret: &SecretData, scope: &str) -> Result<Option<Self>> {
        let certificate = entry(secret, CERTIFICATE).map(|bytes| {
            let flag = word(secret, "clientCertificateSendChain").unwrap_or_default();
            let password = text(entry(secret, "clientCertificatePassword").unwrap_or_default());
            Proof::Certificate(CertificateFile {
                bytes: bytes.into(),
                password: password.trim_end_matches(['\r', '\n']).into(),
                sends_chain: flag == "1" || flag.eq_ignore_ascii_case("true"),
            })
        });
        let proof = word(secret, "clientSecret")
            .map(Proof::Secret)
            .or(certificate);
        let ids = word(secret, "tenantId").zip(word(secret, "clientId"));
        let Some((proof, (tenant, client_id))) = proof.zip(ids) else {
            return Ok(None);
        };
        let authority = word(secret, "authorityHost");
        Self::new(authority.as_deref(), &tenant, client_id, proof, scope).map(Some)
    }

    /// An application that takes `assertion`, the token of another issuer, as its proof.
    pub fn federated(
        authority: Option<&str>,
        [tenant, client_id]: [&str; 2],
        assertion: String,
        scope: &str,
    ) -> Result<Self> {
        let proof = Proof::Federated(assertion);
        Self::new(authority, tenant, client_id.into(), proof, scope)
    }

    fn new(
        authority: Option<&str>,
        tenant: &str,
        client_id: String,
        proof: Proof,
        scope: &str,
    ) -> Result<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
        if !tenant.starts_with(char::is_alphanumeric) || !tenant.chars().all(is_allowed) {
            return Err(fault!(
                InvalidCredentials,
                "'tenantId' is not a tenant's id or domain"
            ));
        }
        let authority = oauth::https_url(authority.unwrap_or(AUTHORITY), "authorityHost")?;
        Ok(Self {
            token_url: http::below(&authority, &format!("{tenant}/oauth2/v2.0/token")),
            client_id,
            proof,
            scope: scope.into(),
        })
    }

    /// A new token.
    pub async fn token(&self, client: &Client) -> Result<Token> {
        let mut form = vec![
            ("grant_type", "client_credentials"),
            ("client_id", &self.client_id),
            ("scope", &self.scope),
        ];
        let assertion = match &self.proof {
            Proof::Secret(secret) => {
                form.push(("client_secret", secret));
                None
            }
            Proof::Certificate(file) => Some(self.assertion(file)?),
            Proof::Federated(token) => Some(token.clone()),
        };
        if let Some(assertion) = &assertion {
            let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
            form.extend([
                ("client_assertion_type", kind),
                ("client_assertion", assertion),
            ]);
        }
        let token = oauth::exchange(client, self.token_url.clone(), &form).await;
        token.map_err(|error| error.context("Microsoft Entra"))
    }

    fn assertion(&self, file: &CertificateFile) -> Result<String> {
        let (signer, mut chain) = file.open()?;
        chain.sort_by_key(|certificate| !signer.owns(certificate));
        let own = chain.first().filter(|certificate| signer.owns(certificate));
        let own = own.ok_or_else(|| {
            fault!(
                InvalidCredentials,
                "'{CERTIFICATE}' has no certificate for its key"
            )
        })?;
        let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, own));
        let mut header = json!({"alg": "PS256", "typ": "JWT", "x5t#S256": thumbprint});
        if file.sends_chain {
            header["x5c"] = chain
                .iter()
                .map(|der| BASE64_STANDARD.encode(der))
                .collect();
        }
        let id = generate::<[u8; 16]>(&SystemRandom::new());
        let id = id.map_err(|_| fault!(Unreachable, "the system gives no random numbers"))?;
        let now = jwt::now();
        let claims = json!({
            "aud": self.token_url.as_str(),
            "iss": self.client_id,
            "sub": self.client_id,
            "jti": BASE64_URL_SAFE_NO_PAD.encode(id.expose()),
            "nbf": now,
            "exp": now + 600,
        });
        signer.sign(&header, &claims)
    }
}

impl CertificateFile {
    /// The key, and the certificates in DER.
    fn open(&self) -> Result<(Signer, Vec<Vec<u8>>)> {
        let pem = text(&self.bytes);
        if pem.contains("-----BEGIN ") {
            let certificates = weir_net::certificates(pem.as_bytes());
            let certificates = certificates.into_iter().map(|it| it.to_vec()).collect();
            return Ok((Signer::from_pem(&self.bytes, CERTIFICATE)?, certificates));
        }
        let archive = pkcs12::open(&self.bytes, &self.password).ok_or_else(|| {
            fault!(
                InvalidCredentials,
                "'{CERTIFICATE}' is neither PEM, nor PKCS #12 that '{CERTIFICATE}Password' opens"
            )
        })?;
        Ok((
            Signer::from_der(&archive.key, CERTIFICATE)?,
            archive.certificates,
        ))
    }
}
