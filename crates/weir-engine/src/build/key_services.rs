//! Gives a build the way to Vault and the clouds' key services.

use std::sync::Arc;

use weir_auth::fault;
use weir_cloud::{Error, KeyRing, VaultLogins, WrappedKey};
use weir_sops::{DataKey, KeyError, KeyService, Keys, Wrapped};
use weir_source::SecretData;

use crate::digest::Digester;
use crate::resource::set;
use crate::{Engine, Need, ReadError};

/// Data keys that were unwrapped before, so that a recipient that is down costs no wait.
struct Recalled(Arc<KeyRing>);

struct Asked(Arc<KeyRing>);

impl Engine {
    /// For a Kustomization that names `account` or none. Its identity is added to `digest`.
    pub(super) async fn key_ring(
        &self,
        namespace: &str,
        account: Option<&str>,
        secret: SecretData,
        digest: &mut Digester,
    ) -> KeyRing {
        let identity = self
            .access
            .workload(namespace, account, Need::Decryption)
            .await;
        match &identity {
            Ok(identity) => digest.add_identity(identity),
            Err(_) => digest.add("nobody"),
        };
        KeyRing::new(
            self.access.clouds.clone(),
            secret,
            identity,
            self.vault_logins().await,
        )
    }

    async fn vault_logins(&self) -> Result<VaultLogins, Error> {
        let (cloud, namespace) = (&self.settings.cloud, &self.settings.runtime_namespace);
        let Some(name) = set(&cloud.vault_config_map).filter(|_| !cloud.is_user) else {
            return Ok(VaultLogins::default());
        };
        let logins = match self.access.configs.data("ConfigMap", namespace, name).await {
            Ok(entries) => {
                let config = entries.iter().find(|(key, _)| key == "config.yaml");
                VaultLogins::parse(config.map_or("", |(_, text)| text))
            }
            Err(ReadError::Api(error)) if error.is_transient() => {
                Err(fault!(Unreachable, "{error}"))
            }
            Err(error) => Err(fault!(InvalidCredentials, "{error}")),
        };
        logins.map_err(|error| {
            error.context(format_args!(
                "'config.yaml' of ConfigMap '{namespace}/{name}'"
            ))
        })
    }
}

/// `keys`, and then the services of `ring`.
pub(super) fn after(keys: Keys, ring: Arc<KeyRing>) -> Keys {
    keys.with(Recalled(ring.clone())).with(Asked(ring))
}

fn read(key: &Wrapped) -> Option<WrappedKey> {
    WrappedKey::new(key.service, |name| key.field(name), key.entries("context"))
}

impl KeyService for Recalled {
    fn unwrap(&self, key: &Wrapped) -> Result<Option<DataKey>, KeyError> {
        Ok(read(key).and_then(|key| self.0.recall(&key)))
    }
}

impl KeyService for Asked {
    fn unwrap(&self, key: &Wrapped) -> Result<Option<DataKey>, KeyError> {
        let plain = read(key).map(|key| self.0.unwrap(&key)).transpose();
        plain.map_err(|error| match error.is_outage() {
            true => KeyError::Unavailable(error.to_string()),
            false => KeyError::Refused(error.to_string()),
        })
    }
}
