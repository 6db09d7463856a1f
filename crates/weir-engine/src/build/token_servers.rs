//! Ties the Vault token of a decryption Secret to the servers that first took it.
//!
//! A document names its own server, so any later commit could otherwise have the token sent away.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, TypeMeta};
use serde::Deserialize;
use weir_apply::{ApiError, ObjectRef};
use weir_cloud::KeyRing;

use crate::{BuildError, Deposit, Engine, ReadError};

/// What is known of a token whose Secret names no server.
pub(super) enum TokenServers {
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
    ) -> Result<TokenServers, BuildError> {
        let cloud = &self.settings.cloud;
        match self.stored_servers(namespace, name).await {
            Ok(known @ TokenServers::Known(_)) => Ok(known),
            // Without a list, a person's command sends the token only where that person says.
            _ if cloud.is_user => Ok(TokenServers::Unknown),
            Ok(_) if cloud.is_observer => Ok(TokenServers::Unknown),
            found => found.map_err(|error| {
                BuildError::KeysUnread(format!("{namespace}/{name}"), ReadError::Api(error.into()))
            }),
        }
    }

    async fn stored_servers(&self, namespace: &str, name: &str) -> Result<TokenServers, ApiError> {
        let (cluster, secret) = (
            &self.access.local,
            ObjectRef::new("v1", "Secret", namespace, name),
        );
        let live = cluster.get(&secret).await?;
        let Some(secret) = live.and_then(|it| ObjectMeta::deserialize(&it["metadata"]).ok()) else {
            return Ok(TokenServers::Unknown);
        };
        let stored = Deposit::vault_servers(cluster, &secret).read().await?;
        Ok(stored.map_or(TokenServers::ToBeKept(secret.into()), TokenServers::Known))
    }

    /// A build counts only once this is done, since it may be reused with no call to Vault.
    pub(super) async fn keep_token_servers(&self, first: FirstUse) -> Result<(), BuildError> {
        let (FirstUse { secret, ring }, cluster) = (first, &self.access.local);
        let servers = ring.vault_servers_used();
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
