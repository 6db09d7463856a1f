//! Follows the changes of one object, those to come and those that the server still remembers.

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::Value;

use crate::reference::text;
use crate::{ApiError, Cluster, ObjectRef, with_deadline};

/// Whether an object has been deleted.
pub(crate) enum Deletion {
    None,
    /// With what it was in the end.
    Of(Value),
    /// The server keeps changes for a few minutes.
    Forgotten,
}

impl Cluster {
    /// Waits until the object has left `version`, or exists if it had none, or the watch ends.
    pub async fn until_changed(&self, object: &ObjectRef, version: &str) -> Result<(), ApiError> {
        let params = watch_of(object);
        let request = self
            .request(object, |url| url.watch_metadata(&params, version))
            .await?;
        let events = with_deadline(self.client.request_events::<Value>(request)).await?;
        match std::pin::pin!(events).next().await.transpose()? {
            Some(WatchEvent::Error(status)) => Err(ApiError::Refused(status)),
            _ => Ok(()),
        }
    }

    /// A version from which the object's changes can be followed, even if it does not exist yet.
    pub async fn version_now(&self, object: &ObjectRef) -> Result<String, ApiError> {
        let params = ListParams {
            field_selector: watch_of(object).field_selector,
            ..ListParams::default()
        };
        let list = self.send(object, |url| url.list_metadata(&params)).await?;
        Ok(text(&list, "/metadata/resourceVersion").to_owned())
    }

    /// False only if the server knows that it has not existed since `version`.
    pub async fn may_have_existed(
        &self,
        object: &ObjectRef,
        version: &str,
    ) -> Result<bool, ApiError> {
        Ok(self.get(object).await?.is_some()
            || !matches!(self.deletion_since(object, version).await?, Deletion::None))
    }

    /// Replays the object's changes, which takes five seconds if none is a deletion.
    pub(crate) async fn deletion_since(
        &self,
        object: &ObjectRef,
        version: &str,
    ) -> Result<Deletion, ApiError> {
        let params = watch_of(object).timeout(5);
        let request = self
            .request(object, |url| url.watch(&params, version))
            .await?;
        let events = with_deadline(self.client.request_events::<Value>(request)).await?;
        let mut events = std::pin::pin!(events);
        while let Some(event) = events.next().await.transpose()? {
            match event {
                WatchEvent::Deleted(last) => return Ok(Deletion::Of(last)),
                WatchEvent::Error(status) if status.code == 410 => return Ok(Deletion::Forgotten),
                WatchEvent::Error(status) => return Err(ApiError::Refused(status)),
                _ => {}
            }
        }
        Ok(Deletion::None)
    }
}

fn watch_of(object: &ObjectRef) -> WatchParams {
    let name = object
        .name
        .replace('\\', "\\\\")
        .replace(',', "\\,")
        .replace('=', "\\=");
    WatchParams::default()
        .fields(&format!("metadata.name={name}"))
        .disable_bookmarks()
}
