//! Who an SSH client says it is, and which hosts it trusts.

use std::path::PathBuf;
use std::sync::Arc;

use russh::client::{Handle, Handler};
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};

use super::entry;
use crate::error::fault;
use crate::{Result, SecretData};

const DEFAULT_KEYS: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];

/// The SSH set-up of the person who runs a command. A controller never has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalUser {
    /// The folder with `known_hosts` and the default keys.
    pub ssh_dir: PathBuf,
    /// The socket of a running `ssh-agent`.
    pub agent: Option<PathBuf>,
}

impl LocalUser {
    /// `~/.ssh` and `SSH_AUTH_SOCK`.
    pub fn from_env() -> Self {
        Self {
            ssh_dir: std::env::home_dir()
                .unwrap_or_else(|| "/".into())
                .join(".ssh"),
            agent: std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
        }
    }
}

pub(super) struct Login {
    pub(super) known_hosts: String,
    keys: Vec<Arc<PrivateKey>>,
    agent: Option<PathBuf>,
}

impl Login {
    pub(super) fn from_secret(secret: &SecretData) -> Result<Self> {
        let required = |key| {
            let value = entry(secret, key).map(crate::text);
            value.ok_or_else(|| fault!(InvalidCredentials, "'{key}' is required for an SSH URL"))
        };
        let (identity, known_hosts) = (required("identity")?, required("known_hosts")?);
        let passphrase = entry(secret, "password").map(String::from_utf8_lossy);
        Ok(Self {
            known_hosts: known_hosts.into_owned(),
            keys: vec![Arc::new(decode(&identity, passphrase.as_deref())?)],
            agent: None,
        })
    }

    /// Keys that need a passphrase are left to the agent.
    pub(super) fn from_user(user: &LocalUser) -> Self {
        let read = |name| {
            let content = std::fs::read(user.ssh_dir.join(name)).unwrap_or_default();
            crate::text(&content).into_owned()
        };
        let keys = DEFAULT_KEYS
            .into_iter()
            .flat_map(|name| decode(&read(name), None));
        Self {
            known_hosts: read("known_hosts"),
            keys: keys.map(Arc::new).collect(),
            agent: user.agent.clone(),
        }
    }

    /// Offers each key in turn.
    pub(super) async fn authenticate(
        &self,
        session: &mut Handle<impl Handler>,
        user: &str,
    ) -> Result<()> {
        if let Some(socket) = &self.agent
            && let Ok(mut agent) = AgentClient::connect_uds(socket).await
        {
            for identity in agent.request_identities().await.unwrap_or_default() {
                let key = identity.public_key().into_owned();
                for hash in hashes(session, &key).await? {
                    let outcome =
                        session.authenticate_publickey_with(user, key.clone(), hash, &mut agent);
                    if outcome.await.is_ok_and(|outcome| outcome.success()) {
                        return Ok(());
                    }
                }
            }
        }
        for key in &self.keys {
            for hash in hashes(session, key.public_key()).await? {
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                if session.authenticate_publickey(user, key).await?.success() {
                    return Ok(());
                }
            }
        }
        Err(fault!(
            Refused,
            "unable to authenticate: the server accepted no SSH key for user '{user}'"
        ))
    }
}

/// The hashes to try a key with, where `None` is SHA-1 for RSA. A server that does not say which
/// it takes may be too old to take another.
async fn hashes(session: &Handle<impl Handler>, key: &PublicKey) -> Result<Vec<Option<HashAlg>>> {
    if !key.algorithm().is_rsa() {
        return Ok(vec![None]);
    }
    Ok(match session.best_supported_rsa_hash().await? {
        Some(stated) => vec![stated],
        None => vec![Some(HashAlg::Sha256), None],
    })
}

fn decode(identity: &str, passphrase: Option<&str>) -> Result<PrivateKey> {
    // Flux ignores a passphrase that the key does not need.
    let plain = match decode_secret_key(identity, None) {
        Ok(key) => return Ok(key),
        Err(error) => error,
    };
    let encrypted =
        matches!(plain, russh::keys::Error::KeyIsEncrypted) || identity.contains("ENCRYPTED");
    match (encrypted, passphrase) {
        (false, _) => Err(fault!(
            InvalidCredentials,
            "'identity' is not an SSH private key"
        )),
        (true, None) => Err(fault!(
            InvalidCredentials,
            "SSH identity key is encrypted but no 'password' field was provided in the secret"
        )),
        (true, _) => decode_secret_key(identity, passphrase)
            .map_err(|_| fault!(InvalidCredentials, "'password' does not decrypt 'identity'")),
    }
}
