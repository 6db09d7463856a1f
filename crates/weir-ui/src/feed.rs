//! Lists and then watches. kube's watcher takes silence for a reason to ask again, and so would never tell of a frozen connection.

use std::convert::Infallible;
use std::fmt::Debug;
use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::serde::de::DeserializeOwned;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Resource, ResourceExt};
use tokio::time::timeout;
use weir_apply::{ApiError, with_deadline};

/// The server ends each watch after this long, which shows that it is still there.
const WATCH_SECONDS: u32 = 15;
/// How late it may be in beginning or ending one.
const MARGIN: Duration = Duration::from_secs(10);
const PAGE: u32 = 500;

pub(crate) enum News<K> {
    Listed(Vec<K>),
    Written(K),
    Deleted(K),
}

/// Why it has stopped.
pub(crate) enum End {
    Failed(ApiError),
    Silent,
}

/// Goes on until the first error.
pub(crate) async fn feed<K>(
    api: Api<K>,
    fields: &str,
    mut tell: impl FnMut(News<K>),
) -> Result<Infallible, End>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let (objects, mut version) = list(&api, fields).await.map_err(End::Failed)?;
    tell(News::Listed(objects));
    let params = WatchParams::default().fields(fields).timeout(WATCH_SECONDS);
    let longest_silence = Duration::from_secs(WATCH_SECONDS.into()) + MARGIN;
    loop {
        let since = version.clone();
        let mut events = std::pin::pin!(within(MARGIN, api.watch(&params, &since)).await?);
        while let Some(event) = within(longest_silence, events.try_next()).await? {
            match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                    version = it.resource_version().unwrap_or(version);
                    tell(News::Written(it));
                }
                WatchEvent::Deleted(it) => {
                    version = it.resource_version().unwrap_or(version);
                    tell(News::Deleted(it));
                }
                WatchEvent::Bookmark(it) => version = it.metadata.resource_version,
                WatchEvent::Error(status) => return Err(End::Failed(ApiError::Refused(status))),
            }
        }
    }
}

/// The objects, and the version to watch from.
async fn list<K>(api: &Api<K>, fields: &str) -> Result<(Vec<K>, String), ApiError>
where
    K: Clone + Debug + DeserializeOwned,
{
    let (mut objects, mut params) = (Vec::new(), ListParams::default().fields(fields).limit(PAGE));
    loop {
        let page = with_deadline(api.list(&params)).await?;
        objects.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|it| !it.is_empty());
        if params.continue_token.is_none() {
            return Ok((objects, page.metadata.resource_version.unwrap_or_default()));
        }
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, End> {
    let answer = timeout(limit, call).await.map_err(|_| End::Silent)?;
    answer.map_err(|error| End::Failed(error.into()))
}
