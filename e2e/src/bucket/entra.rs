//! Microsoft Entra's client credentials flow, and a storage account that takes its tokens.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::azurite::{Azurite, send_with_sas};
use super::{fields, jwt, secret};
use crate::net::{Certificates, ClientCertificate, Listener, Pki, Request, Response};

const TENANT: &str = "11111111-2222-3333-4444-555555555555";
const CLIENT: &str = "66666666-7777-8888-9999-000000000000";
const TOKEN: &str = "token-of-entra";

/// One HTTPS server that is both the authority and, before an [`Azurite`], the account.
pub struct Entra {
    listener: Listener,
    state: Arc<State>,
    /// The application's `client.key` and `client.crt`.
    pub pki: Pki,
}

struct State {
    storage: SocketAddr,
    public_key: Vec<u8>,
    thumbprint: String,
    logins: Mutex<Vec<Value>>,
}

impl Entra {
    /// The application's `clientSecret`.
    pub const CLIENT_SECRET: &str = "s3cret~of+the&app";

    /// Knows one application, which may read all of `azurite`.
    pub fn start(azurite: &Azurite, certificates: &Certificates) -> Result<Self> {
        let pki = Pki::new()?;
        let public_key = jwt::new_client(&pki)?;
        pki.openssl("x509 -in client.crt -outform DER -out client.der")?;
        let thumbprint = digest(&SHA256, &std::fs::read(pki.path("client.der"))?);
        let state = Arc::new(State {
            storage: azurite.address(),
            public_key,
            thumbprint: BASE64_URL_SAFE_NO_PAD.encode(thumbprint),
            logins: Mutex::default(),
        });
        let served = state.clone();
        let respond = move |request| served.respond(request);
        let listener =
            Listener::start(certificates.https_handler(ClientCertificate::Ignored, respond)?)?;
        Ok(Self {
            listener,
            state,
            pki,
        })
    }

    /// A Bucket's `endpoint`.
    pub fn storage_url(&self) -> String {
        format!("https://{}/{}", self.listener.address(), Azurite::ACCOUNT)
    }

    /// The entries of a Secret, but for `clientSecret` or `clientCertificate`.
    pub fn secret(&self) -> BTreeMap<String, String> {
        let authority = format!("https://{}/", self.listener.address());
        secret([
            ("tenantId", TENANT),
            ("clientId", CLIENT),
            ("authorityHost", &authority),
        ])
    }

    /// For each token given since the last call, the header of its assertion, or else null.
    pub fn take_logins(&self) -> Vec<Value> {
        std::mem::take(
            &mut self
                .state
                .logins
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }
}

impl State {
    fn respond(&self, mut request: Request) -> Result<Response> {
        if request.target != format!("/{TENANT}/oauth2/v2.0/token") {
            return match request.headers.remove("authorization") == Some(format!("Bearer {TOKEN}"))
            {
                true => send_with_sas(self.storage, request, "rl"),
                false => Ok(Response::new(401, "")
                    .with_header("x-ms-error-code", "InvalidAuthenticationInfo")),
            };
        }
        let (status, answer) = match self.check_login(&request) {
            Ok(header) => {
                self.logins
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(header);
                (
                    200,
                    json!({"token_type": "Bearer", "expires_in": 3599, "access_token": TOKEN}),
                )
            }
            Err(cause) => {
                let description = format!("{cause}: {}", String::from_utf8_lossy(&request.body));
                (
                    401,
                    json!({"error": "invalid_client", "error_description": description, "error_codes": [7000215]}),
                )
            }
        };
        Ok(Response::new(status, answer.to_string()))
    }

    fn check_login(&self, request: &Request) -> Result<Value> {
        let form = fields(&request.body);
        let has = |name: &str, value: &str| form.get(name).is_some_and(|it| it == value);
        ensure!(has("grant_type", "client_credentials") && has("client_id", CLIENT));
        ensure!(has("scope", "https://storage.azure.com/.default"));
        if has("client_secret", Entra::CLIENT_SECRET) {
            return Ok(Value::Null);
        }
        ensure!(has(
            "client_assertion_type",
            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        ));
        let audience = format!("https://{}{}", request.header("host"), request.target);
        let assertion = form.get("client_assertion").context("no assertion")?;
        let [header, claims] = jwt::verify(assertion, &self.public_key, &audience)?;
        ensure!(header["alg"] == "PS256" && header["x5t#S256"] == self.thumbprint);
        ensure!(claims["iss"] == CLIENT && claims["sub"] == CLIENT);
        ensure!(claims["jti"].is_string() && claims["nbf"].is_u64());
        Ok(header)
    }
}
