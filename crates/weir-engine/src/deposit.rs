//! What weir keeps in a Secret beside another object, its owner. It goes when the owner does.

use std::io::Read;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use kube::api::{ObjectMeta, TypeMeta};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use weir_apply::{ApiError, Cluster, ObjectRef, OwnerKind, Verb};

/// What a Secret holds.
const MOST_PACKED_BYTES: usize = 1 << 20;
const MOST_UNPACKED_BYTES: u64 = 64 << 20;

/// One of an owner's Secrets.
pub struct Deposit<'a> {
    cluster: &'a Cluster,
    owner: &'a ObjectMeta,
    secret: ObjectRef,
}

/// Why nothing was stored.
#[derive(Debug, thiserror::Error)]
pub enum DepositError {
    /// It does not fit.
    #[error("it is larger than a Secret can be, even when compressed")]
    TooLarge,
    /// The server refuses.
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl<'a> Deposit<'a> {
    /// For a Kustomization's last applied manifests.
    pub fn applied(cluster: &'a Cluster, owner: &'a ObjectMeta) -> Self {
        Self::new(cluster, owner, "applied")
    }

    /// For the [`HeldChange`](crate::HeldChange) that `weir approve` shows.
    pub fn held(cluster: &'a Cluster, owner: &'a ObjectMeta) -> Self {
        Self::new(cluster, owner, "held")
    }

    /// For the servers that the Vault token of a decryption Secret may go to.
    pub(crate) fn vault_servers(cluster: &'a Cluster, owner: &'a ObjectMeta) -> Self {
        Self::new(cluster, owner, "vault")
    }

    fn new(cluster: &'a Cluster, owner: &'a ObjectMeta, role: &str) -> Self {
        let [namespace, uid] =
            [&owner.namespace, &owner.uid].map(|it| it.as_deref().unwrap_or_default());
        Self {
            cluster,
            owner,
            secret: ObjectRef::new("v1", "Secret", namespace, &format!("weir-{role}-{uid}")),
        }
    }

    /// `kind` is the owner's.
    pub async fn write(
        &self,
        kind: TypeMeta,
        content: &impl Serialize,
    ) -> Result<(), DepositError> {
        let (text, mut packed) = (json!(content).to_string(), Vec::new());
        // Memory can be read and written.
        let _ = GzEncoder::new(text.as_bytes(), Compression::default()).read_to_end(&mut packed);
        if packed.len() > MOST_PACKED_BYTES || text.len() as u64 > MOST_UNPACKED_BYTES {
            return Err(DepositError::TooLarge);
        }
        let owner = json!({"apiVersion": kind.api_version, "kind": kind.kind, "name": self.owner.name, "uid": self.owner.uid});
        let body = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "weir.gitops/deposit.v1",
            "metadata": {"name": self.secret.name, "namespace": self.secret.namespace, "ownerReferences": [owner]},
            "data": {"content": BASE64_STANDARD.encode(packed)},
        });
        let writer = self.cluster.writer(OwnerKind::Kustomization);
        writer
            .write_briefly(Verb::Apply, &self.secret, &body)
            .await?;
        Ok(())
    }

    /// One that is damaged is as none.
    pub async fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, ApiError> {
        let live = self.cluster.get(&self.secret).await?;
        Ok(live.and_then(|live| {
            let packed = BASE64_STANDARD
                .decode(live["data"]["content"].as_str()?)
                .ok()?;
            let mut text = Vec::new();
            GzDecoder::new(&packed[..])
                .take(MOST_UNPACKED_BYTES)
                .read_to_end(&mut text)
                .ok()?;
            serde_json::from_slice(&text).ok()
        }))
    }

    /// One that is absent counts as deleted.
    pub async fn delete(&self) -> Result<(), ApiError> {
        let writer = self.cluster.writer(OwnerKind::Kustomization);
        writer.delete(&self.secret, None).await
    }
}
