//! Keeps a copy of some objects by one watch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, PartialObjectMeta, WatchParams};
use kube::{Api, Resource};
use tokio::sync::watch;
use weir_apply::{ApiError, ObjectRef, with_deadline};

use crate::app::Link;
use crate::feed::{End, News, feed};
use crate::reads::{Outlet, Reads};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Between two tries of what is forbidden, or not served.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);

/// Some objects of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    /// Its namespace, or all, and its name, or any.
    like: ObjectRef,
    plural: Option<&'static str>,
    fields: String,
}

/// By namespace and name.
type Objects = BTreeMap<(String, String), Arc<DynamicObject>>;

/// What is known of a selection.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    objects: Arc<Objects>,
    pub(crate) trouble: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("{0}")]
    Forbidden(String),
    #[error("the cluster does not have this kind")]
    Unserved,
    /// The objects are those that were last seen.
    #[error("{0}")]
    Broken(String),
}

impl From<ApiError> for Trouble {
    fn from(error: ApiError) -> Self {
        match (&error, error.code()) {
            (ApiError::NoMatch { .. }, _) | (_, Some(404)) => Self::Unserved,
            (_, Some(403)) => Self::Forbidden(error.to_string()),
            (_, Some(401)) => Self::Broken(format!("it does not accept your login: {error}")),
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl Listing {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<DynamicObject>> {
        self.objects.values()
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<&Arc<DynamicObject>> {
        self.objects.get(&(namespace.to_owned(), name.to_owned()))
    }
}

impl Selection {
    /// Those of `like`'s kind, in its namespace and of its name if it has them.
    pub(crate) fn like(like: ObjectRef) -> Self {
        let name = (like.name.replace('\\', r"\\").replace(',', r"\,")).replace('=', r"\=");
        Self {
            fields: match name.is_empty() {
                true => name,
                false => format!("metadata.name={name}"),
            },
            plural: None,
            like,
        }
    }

    /// Those of a kind that needs no discovery.
    pub(crate) fn of_flux(kind: &weir_api::kinds::Kind, namespace: &str) -> Self {
        Self {
            plural: Some(kind.plural),
            ..Self::like(ObjectRef::new(
                &kind.api_version(),
                kind.name,
                namespace,
                "",
            ))
        }
    }

    pub(crate) fn events_about(object: &DynamicObject) -> Self {
        let [namespace, uid] = [&object.metadata.namespace, &object.metadata.uid]
            .map(|it| it.as_deref().unwrap_or_default());
        Self {
            like: ObjectRef::new("v1", "Event", namespace, ""),
            plural: Some("events"),
            fields: format!("involvedObject.uid={uid}"),
        }
    }

    /// There is none until the API server has first answered.
    pub(crate) fn read(self, link: &Link, reads: &Reads) -> Option<Listing> {
        self.read_for(None, link, reads)
    }

    /// Likewise. A kind that the cluster lacks is looked for again whenever `owner` changes, as it does once it has applied it.
    pub(crate) fn read_for(
        self,
        owner: Option<&DynamicObject>,
        link: &Link,
        reads: &Reads,
    ) -> Option<Listing> {
        let version = owner.and_then(|it| it.metadata.resource_version.clone());
        reads.steer(format!("{self:?}"), version, |outlet, owner| {
            self.keep(link.clone(), owner, outlet)
        })
    }

    async fn keep(
        self,
        link: Link,
        mut owner: watch::Receiver<Option<String>>,
        outlet: Outlet<Listing>,
    ) {
        let mut pause = FIRST_PAUSE;
        loop {
            owner.mark_unchanged();
            let resource = self.resource(&link).await;
            let ended = match &resource {
                Ok(resource) => self.copy(&link, resource, &outlet, &mut pause).await,
                Err(trouble) => Some(trouble.clone()),
            };
            let is_broken = matches!(ended, None | Some(Trouble::Broken(_)));
            let refusal = if ended == Some(Trouble::Unserved) {
                404
            } else {
                403
            };
            if ended.is_some() {
                outlet.update(|listing| {
                    listing.trouble = ended;
                    if !is_broken {
                        listing.objects = Arc::default();
                    }
                });
            }
            match resource {
                _ if is_broken => {
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Ok(resource) => self.outwait(refusal, &link, &resource).await,
                // With no plural there is nothing to watch, and discovery is not polled.
                Err(_) => {
                    if owner.changed().await.is_err() {
                        return;
                    }
                }
            }
        }
    }

    async fn resource(&self, link: &Link) -> Result<ApiResource, Trouble> {
        let like = &self.like;
        // It becomes a part of the request's path.
        if !(like.namespace.chars()).all(|c| c.is_ascii_alphanumeric() || c == '-') {
            let error = ApiError::InvalidName(like.namespace.clone());
            return Err(Trouble::Forbidden(error.to_string()));
        }
        Ok(ApiResource {
            group: like.group.clone(),
            version: like.version.clone(),
            api_version: like.api_version(),
            kind: like.kind.clone(),
            plural: match self.plural {
                Some(plural) => plural.to_owned(),
                None => link.cluster.resource(like).await?.0,
            },
        })
    }

    fn api<K>(&self, link: &Link, resource: &ApiResource) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        match self.like.namespace.as_str() {
            "" => Api::all_with(link.client.clone(), resource),
            namespace => Api::namespaced_with(link.client.clone(), namespace, resource),
        }
    }

    /// Goes on until the first error.
    async fn copy(
        &self,
        link: &Link,
        resource: &ApiResource,
        outlet: &Outlet<Listing>,
        pause: &mut Duration,
    ) -> Option<Trouble> {
        // Their content tells nothing of their health, and a Secret's is best not read at all.
        let Err(end) = if matches!(self.like.group_kind(), ("", "Secret" | "ConfigMap")) {
            let whole = |it: PartialObjectMeta<DynamicObject>| DynamicObject {
                types: None,
                metadata: it.metadata,
                data: serde_json::json!({}),
            };
            let tell = |news| record(news, whole, outlet, pause);
            feed(self.api(link, resource), &self.fields, tell).await
        } else {
            let tell = |news| record(news, |it: DynamicObject| it, outlet, pause);
            feed(self.api(link, resource), &self.fields, tell).await
        };
        match end {
            // The server has forgotten the changes since, which is routine.
            End::Failed(error) if error.code() == Some(410) => None,
            End::Failed(error) => Some(error.into()),
            End::Silent => Some(Trouble::Broken("it has stopped answering".to_owned())),
        }
    }

    /// Waits for another answer than the status `refusal`. It asks by watches, so that an idle page sends nothing else.
    async fn outwait(&self, refusal: u16, link: &Link, resource: &ApiResource) {
        let api = self.api::<DynamicObject>(link, resource);
        let params = WatchParams::default().fields(&self.fields).timeout(1);
        loop {
            tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
            let answer = with_deadline(api.watch_metadata(&params, "0")).await;
            if answer
                .err()
                .is_none_or(|error| error.code() != Some(refusal))
            {
                return;
            }
        }
    }
}

fn record<K>(
    news: News<K>,
    whole: impl Fn(K) -> DynamicObject,
    outlet: &Outlet<Listing>,
    pause: &mut Duration,
) {
    let entry = |object| {
        let mut object = whole(object);
        object.metadata.managed_fields = None;
        let key = [&object.metadata.namespace, &object.metadata.name]
            .map(|it| it.clone().unwrap_or_default());
        (key.into(), Arc::new(object))
    };
    match news {
        News::Listed(objects) => {
            *pause = FIRST_PAUSE;
            outlet.set(Listing {
                objects: Arc::new(objects.into_iter().map(entry).collect()),
                trouble: None,
            });
        }
        News::Written(object) => {
            outlet.update(|it| Arc::make_mut(&mut it.objects).extend([entry(object)]));
        }
        News::Deleted(object) => {
            outlet.update(|it| drop(Arc::make_mut(&mut it.objects).remove(&entry(object).0)));
        }
    }
}
