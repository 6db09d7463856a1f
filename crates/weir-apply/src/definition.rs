//! Finds the CustomResourceDefinition of a kind.

use serde_json::Value;

use crate::{ApiError, Cluster, ObjectRef};

impl Cluster {
    /// The definition of a kind, if the cluster has one. It needs only the right to `get` that one.
    pub async fn definition(&self, group: &str, kind: &str) -> Result<Option<Value>, ApiError> {
        let guess = ObjectRef::new(&format!("{group}/v1"), kind, "", "");
        let Some(served) = self.discovery.at_served_version(&guess).await? else {
            return Ok(None);
        };
        let name = format!("{}.{group}", self.discovery.resource(&served).await?.plural);
        self.get(&ObjectRef::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "",
            &name,
        ))
        .await
    }
}
