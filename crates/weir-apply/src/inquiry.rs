//! What a chart or an annotation may ask of a cluster: its version, its APIs, and its objects.

use kube::api::ListParams;
use serde_json::Value;

use crate::reference::{items, text};
use crate::{ApiError, Cluster, ObjectRef};

impl Cluster {
    /// The server's version, such as `v1.34.1`.
    pub async fn version(&self) -> Result<String, ApiError> {
        self.discovery.version().await
    }

    /// All that it serves now, as `group/version` and `group/version/Kind`.
    pub async fn api_versions(&self) -> Result<Vec<String>, ApiError> {
        self.discovery.api_versions().await
    }

    /// An object of this kind with no name, if that is served. Without a `group`, the first that has it counts.
    pub async fn find_kind(
        &self,
        kind: &str,
        group: Option<&str>,
    ) -> Result<Option<ObjectRef>, ApiError> {
        self.discovery.find_kind(kind, group).await
    }

    /// The object, or with no name the list of its like, which with no namespace spans all.
    pub async fn look_up(&self, object: &ObjectRef) -> Result<Option<Value>, ApiError> {
        if !object.name.is_empty() {
            return match self.get_at_version(object).await {
                Err(ApiError::NoNamespace) => Ok(None),
                found => found,
            };
        }
        let resource = self.discovery.resource(object).await?;
        let url = match object.namespace.is_empty() {
            true => resource.everywhere(object),
            false => resource.collection(object)?,
        };
        let mut list = self
            .send_to(object, url.list(&ListParams::default()))
            .await?;
        // The server leaves these out of the items of a built-in kind, and Go's client puts them back.
        for item in list["items"].as_array_mut().into_iter().flatten() {
            item["apiVersion"] = object.api_version().into();
            item["kind"] = object.kind.as_str().into();
        }
        Ok(Some(list))
    }

    /// The `metadata` of each object of `like`'s kind and namespace that matches a label selector.
    pub async fn list_metadata(
        &self,
        like: &ObjectRef,
        labels: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let params = ListParams::default().labels(labels);
        let list = self.send(like, |url| url.list_metadata(&params)).await?;
        let all = items(&list, "/items").iter();
        Ok(all.map(|item| item["metadata"].clone()).collect())
    }

    /// Returns once the object is gone, or another than the one with `uid` has its name.
    pub async fn until_deleted(&self, object: &ObjectRef, uid: &str) -> Result<(), ApiError> {
        const POLL: std::time::Duration = std::time::Duration::from_millis(250);
        while let Some(live) = self.get(object).await?
            && text(&live, "/metadata/uid") == uid
        {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
