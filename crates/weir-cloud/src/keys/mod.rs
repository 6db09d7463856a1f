//! Unwrapping the data keys of SOPS documents at a key service.

mod credentials;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;
use weir_auth::secret::word;
use weir_auth::{Deadline, Lease, SecretData, fault, lock};

use crate::text::field;
use crate::vault::{ALLOWLIST, TokenServers, Transit};
use crate::{Clouds, ErrorKind, Identity, Provider, Result, VaultLogins, aws, azure, google};

const VAULT_TOKEN: &str = "sops.vault-token";
/// For a login, its renewal, and the call itself.
const PATIENCE: Duration = Duration::from_secs(45);
/// A document may name hundreds of servers that are slow to fail, and its build holds a thread.
const MOST_WASTED: Duration = Duration::from_secs(60);

/// A data key as a service has wrapped it, with all that the document says of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WrappedKey {
    key: Key,
    ciphertext: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Aws {
        arn: String,
        role: String,
        profile: String,
        context: BTreeMap<String, String>,
    },
    Google(String),
    /// The vault, the name and the version.
    Azure([String; 3]),
    /// The address, the engine and the name.
    Vault([String; 3]),
}

impl WrappedKey {
    /// An item of the list `service` in a `sops` section, or `None` if that is no key service.
    pub fn new<'a>(
        service: &str,
        field: impl Fn(&str) -> Option<&'a str>,
        context: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<Self> {
        let text = |name| field(name).unwrap_or_default().to_owned();
        let key = match service {
            "kms" => Key::Aws {
                arn: text("arn"),
                role: text("role"),
                profile: text("aws_profile"),
                context: context
                    .into_iter()
                    .map(|(a, b)| (a.into(), b.into()))
                    .collect(),
            },
            "gcp_kms" => Key::Google(text("resource_id")),
            "azure_kv" => Key::Azure(["vault_url", "name", "version"].map(text)),
            "hc_vault" => Key::Vault(["vault_address", "engine_path", "key_name"].map(text)),
            _ => return None,
        };
        let ciphertext = text("enc");
        Some(Self { key, ciphertext })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (service, name) = match self {
            Self::Aws { arn, .. } => ("AWS KMS", arn.clone()),
            Self::Google(id) => ("Google Cloud KMS", id.clone()),
            Self::Azure([vault, name, _]) => {
                ("Azure Key Vault", format!("{}/keys/{name}", host(vault)))
            }
            Self::Vault([address, engine, name]) => {
                ("Vault", format!("{}/{engine}/keys/{name}", host(address)))
            }
        };
        write!(f, "{service} key '{name:.140}'")
    }
}

/// Without a password that may stand before it.
fn host(address: &str) -> &str {
    let rest = address.rsplit('@').next().unwrap_or_default();
    rest.trim_end_matches('/')
}

/// The ways to the key services that one build has.
pub struct KeyRing {
    clouds: Arc<Clouds>,
    secret: SecretData,
    identity: Result<Identity>,
    vault_logins: Result<VaultLogins>,
    vault_servers: TokenServers,
    vault_servers_named: Mutex<BTreeSet<String>>,
    /// Which keys work, and which fail whatever the document, so that a build waits for those once.
    known: Mutex<HashMap<Key, Result<()>>>,
    /// The time of the calls that failed.
    wasted: Mutex<Duration>,
}

impl KeyRing {
    /// An entry of `secret` serves its own service, and `identity` the others. A fault in any of
    /// them is no error until a document needs it.
    pub fn new(
        clouds: Arc<Clouds>,
        secret: SecretData,
        identity: Result<Identity>,
        vault_logins: Result<VaultLogins>,
    ) -> Self {
        Self {
            vault_servers: word(&secret, "sops.vault-address")
                .map_or(TokenServers::Untied, TokenServers::Named),
            clouds,
            secret,
            identity,
            vault_logins,
            vault_servers_named: Mutex::default(),
            known: Mutex::default(),
            wasted: Mutex::default(),
        }
    }

    /// Whether the Secret has a token for Vault, and nobody has said which servers it is for.
    pub fn has_untied_vault_token(&self) -> bool {
        self.secret.contains_key(VAULT_TOKEN)
            && self.vault_servers == TokenServers::Untied
            && self.clouds.environment.get(ALLOWLIST).is_none()
    }

    /// Lets that token go only to `servers`, which [an earlier build named](Self::vault_servers_named).
    pub fn tie_vault_token(&mut self, servers: &[String]) {
        self.vault_servers = TokenServers::FirstUsed(servers.join(", "));
    }

    /// The addresses of the Vault servers that this build's documents name, those to fall back on too.
    pub fn vault_servers_named(&self) -> BTreeSet<String> {
        lock(&self.vault_servers_named).clone()
    }

    /// The data key, if the same identity has unwrapped it before. It makes no request.
    pub fn recall(&self, wrapped: &WrappedKey) -> Option<Vec<u8>> {
        if let Key::Vault([address, ..]) = &wrapped.key {
            lock(&self.vault_servers_named).insert(address.clone());
        }
        let key = self.identity_for(&wrapped.key).ok()?.key_for(wrapped);
        Some(self.clouds.data_keys.peek(&key)?.value().clone())
    }

    /// The data key, from its service. It blocks. An error names the key and the identity.
    pub fn unwrap(&self, wrapped: &WrappedKey) -> Result<Vec<u8>> {
        let key = &wrapped.key;
        let has_worked = lock(&self.known).get(key).cloned().transpose()?.is_some();
        if !has_worked && *lock(&self.wasted) > MOST_WASTED {
            return Err(fault!(
                TimedOut,
                "the other keys of this build took too long to fail"
            ));
        }
        let began = Instant::now();
        let identity = self.identity_for(key).map_err(|error| error.context(key))?;
        let ask = async {
            Ok(Lease::new(
                self.decrypt(&identity, wrapped).await?,
                Duration::MAX,
            ))
        };
        let known = identity.key_for(wrapped);
        let plain = Deadline::after(PATIENCE).run(self.clouds.data_keys.get(&known, Box::pin(ask)));
        if plain.is_ok() {
            lock(&self.known).insert(key.clone(), Ok(()));
        }
        plain.map(|it| it.value().clone()).map_err(|error| {
            *lock(&self.wasted) += began.elapsed();
            let who = match key {
                Key::Aws { .. } => identity.on(Provider::Aws),
                Key::Google(_) => identity.on(Provider::Gcp),
                Key::Azure(_) => identity.on(Provider::Azure),
                Key::Vault(_) => identity.to_string(),
            };
            let error = error.context(format_args!("{key}, as {who}"));
            if error.is_outage() || error.kind == ErrorKind::InvalidCredentials {
                lock(&self.known).insert(key.clone(), Err(error.clone()));
            }
            error
        })
    }

    async fn decrypt(&self, identity: &Identity, wrapped: &WrappedKey) -> Result<Vec<u8>> {
        let ciphertext = &wrapped.ciphertext;
        match &wrapped.key {
            Key::Aws {
                arn, role, context, ..
            } => {
                let role = Some(role.as_str()).filter(|it| !it.is_empty());
                aws::kms::decrypt(identity, arn, role, context, ciphertext).await
            }
            Key::Google(id) => google::kms::decrypt(identity, id, ciphertext).await,
            Key::Azure([vault, name, version]) => {
                azure::key_vault::decrypt(identity, vault, name, version, ciphertext).await
            }
            Key::Vault([address, engine, key]) => {
                let transit = Transit {
                    address,
                    engine,
                    key,
                    logins: &self.vault_logins,
                };
                transit.decrypt(identity, ciphertext).await
            }
        }
    }
}

/// The bytes at `pointer` in an answer, in either alphabet of base64.
pub(crate) fn plaintext(answer: &Value, pointer: &str) -> Result<Vec<u8>> {
    let text = field(answer, pointer)?.replace('-', "+").replace('_', "/");
    let bytes = BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('='));
    // A share of a key is one byte longer than the key.
    let key = bytes.ok().filter(|bytes| matches!(bytes.len(), 32 | 33));
    key.ok_or_else(|| fault!(InvalidData, "the answer is no data key"))
}
