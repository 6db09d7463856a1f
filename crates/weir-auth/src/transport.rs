//! Whom a client trusts, what it proves itself with, and which proxy it takes.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use weir_net::{Authorities, Identity, Proxy, Trust};

use crate::error::fault;
use crate::http::Client;
use crate::secret::{entry, line, text, word};
use crate::{Result, SecretData, lock};

/// Each holds its certificates, and its idle connections for a while.
const MOST_CLIENTS: usize = 256;

/// With the time of each one's last use.
static CLIENTS: LazyLock<Mutex<HashMap<Transport, (Client, Instant)>>> =
    LazyLock::new(Mutex::default);

/// How connections are made. It has no `Debug`, since it may hold a key and a password.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Transport {
    /// Authorities and a client certificate.
    pub tls: Tls,
    /// Without one, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` decide.
    pub proxy: Option<Proxy>,
}

/// Files in PEM.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    /// Authorities that are trusted beside the system's.
    pub authority: Option<Vec<u8>>,
    /// The client's certificate, and the chain above it.
    pub certificate: Option<Vec<u8>>,
    /// That certificate's private key.
    pub key: Option<Vec<u8>>,
}

impl Transport {
    /// Reads the `address`, `username` and `password` of a `proxySecretRef`.
    pub fn proxy_from_secret(secret: &SecretData) -> Result<Proxy> {
        let invalid = |cause| {
            fault!(
                InvalidCredentials,
                "failed to configure proxy options: {cause}"
            )
        };
        let address = word(secret, "address").ok_or_else(|| invalid("'address' is required"))?;
        let mut proxy = Proxy::parse(&address)
            .ok_or_else(|| invalid("'address' must be an http://, https:// or socks5:// URL"))?;
        if let Some(username) = line(secret, "username") {
            proxy.sign_in(&username, line(secret, "password").as_deref());
        }
        Ok(proxy)
    }

    /// Equal transports share one client, and so its connections and TLS sessions. Passwords and
    /// tokens go with a request, never with a client.
    pub fn client(&self) -> Result<Client> {
        let mut clients = lock(&CLIENTS);
        if let Some((client, used)) = clients.get_mut(self) {
            *used = Instant::now();
            return Ok(client.clone());
        }
        let tls = weir_net::tls_config(self.tls.trust()?, self.tls.identity()?);
        let client = Client::new(weir_net::http_client(tls, self.proxy.clone()))?;
        if clients.len() >= MOST_CLIENTS {
            let oldest = clients.values().map(|(_, used)| *used).min();
            clients.retain(|_, (_, used)| Some(*used) != oldest);
        }
        clients.insert(self.clone(), (client.clone(), Instant::now()));
        Ok(client)
    }
}

impl Tls {
    /// Reads `ca.crt` (or else `caFile`), `tls.crt` and `tls.key`.
    pub fn from_secret(secret: &SecretData) -> Self {
        let file = |key| entry(secret, key).map(Vec::from);
        Self {
            authority: file("ca.crt").or_else(|| file("caFile")),
            certificate: file("tls.crt"),
            key: file("tls.key"),
        }
    }

    fn trust(&self) -> Result<Trust> {
        let Some(pem) = self.authority.as_deref().map(text) else {
            return Ok(Trust::System);
        };
        let authorities = Authorities::new(weir_net::certificates(pem.as_bytes()));
        match authorities.is_empty() {
            true => Err(fault!(
                InvalidCredentials,
                "'ca.crt' holds no PEM certificate"
            )),
            false => Ok(Trust::Also(authorities)),
        }
    }

    fn identity(&self) -> Result<Option<Identity>> {
        match (&self.certificate, &self.key) {
            (None, None) => Ok(None),
            (Some(chain), Some(key)) => {
                Identity::from_pem(text(chain).as_bytes(), text(key).as_bytes())
                    .map(Some)
                    .map_err(|error| {
                        fault!(
                            InvalidCredentials,
                            "'tls.crt' and 'tls.key' cannot be used: {error}"
                        )
                    })
            }
            _ => Err(fault!(
                InvalidCredentials,
                "'tls.crt' and 'tls.key' are needed together"
            )),
        }
    }
}
