//! Ties the Vault token of a decryption Secret to the servers that its first successful build names.
//!
//! A document names its own server, so any later commit could otherwise have the token sent away.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, TypeMeta};
use serde::Deserialize;
use weir_apply::ObjectRef;
use weir_cloud::KeyRing;

use crate::{BuildError, Deposit, Engine, ReadError};

/// What is known of a token whose Secret names no server.
pub(super) enum Tie {
    Known(Vec<String>),
    /// The servers of this build are to be kept beside this Secret.
    ToBeKept(Box<ObjectMeta>),
    /// None is known, and this process stores nothing.
    Unknown,
}

/// A build that may be the first to use the token of this Secret.
pub(super) struct FirstUse {
    pub(super) secret: Box<ObjectMeta>,
    pub(super) ring: Arc<KeyRing>,
}

impl Engine {
    pub(super) async fn token_servers(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Tie, BuildError> {
        let cloud = &self.settings.cloud;
        match self.stored_servers(namespace, name).await {
            Ok(known @ Tie::Known(_)) => Ok(known),
            // Without a list, a person's command sends the token only where that person says.
            _ if cloud.is_user => Ok(Tie::Unknown),
            Ok(_) if cloud.is_observer => Ok(Tie::Unknown),
            found => {
                found.map_err(|error| BuildError::KeysUnread(format!("{namespace}/{name}"), error))
            }
        }
    }

    async fn stored_servers(&self, namespace: &str, name: &str) -> Result<Tie, ReadError> {
        let (cluster, unread) = (&self.access.local, |error| ReadError::Api(Arc::new(error)));
        let secret = ObjectRef::new("v1", "Secret", namespace, name);
        let live = cluster.get(&secret).await.map_err(unread)?;
        let secret = live.and_then(|it| ObjectMeta::deserialize(&it["metadata"]).ok());
        let secret = secret.ok_or_else(|| ReadError::NotFound {
            resource: "secrets".to_owned(),
            name: name.to_owned(),
        })?;
        let stored = Deposit::vault_servers(cluster, &secret).read().await;
        Ok(stored
            .map_err(unread)?
            .map_or(Tie::ToBeKept(secret.into()), Tie::Known))
    }

    pub(super) async fn keep_token_servers(&self, first: FirstUse) -> Result<(), BuildError> {
        let (FirstUse { secret, ring }, cluster) = (first, &self.access.local);
        let servers = ring.vault_servers_named();
        if servers.is_empty() {
            return Ok(());
        }
        let deposit = Deposit::vault_servers(cluster, &secret);
        let written = deposit
            .write(TypeMeta::resource::<Secret>(), &servers)
            .await;
        written.map_err(|error| BuildError::TokenUntied(secret.name.unwrap_or_default(), error))
    }
}
