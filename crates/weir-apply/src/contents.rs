//! Lists what a Namespace or a CRD would take along.

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use kube::core::Request;
use serde_json::Value;

use crate::discovery::Resource;
use crate::reference::{items, text};
use crate::{ApiError, Cluster, Container, ObjectRef, Sighting};

const PAGE: u32 = 500;
const CONCURRENT_LISTS: usize = 8;

/// Why it is not known what a container holds.
#[derive(Debug, thiserror::Error)]
pub enum ListError {
    /// An aggregated API does not say which kinds it has.
    #[error("the API {0} is unavailable")]
    Unavailable(String),
    /// A request failed.
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl Cluster {
    /// The objects that would go with `container`, a live Namespace or CRD, and that `matters` accepts.
    pub async fn contents(
        &self,
        container: &Value,
        matters: impl Fn(&Sighting) -> bool,
    ) -> Result<Vec<Sighting>, ListError> {
        let kinds = match Container::of(container) {
            Some(Container::Namespace(namespace)) => {
                let mut kinds = self.discovery.namespaced_kinds().await?;
                kinds.retain(|(like, _)| like.kind != "Event");
                for (like, _) in &mut kinds {
                    like.namespace.clone_from(&namespace);
                }
                kinds
            }
            Some(Container::Definition(..)) => Vec::from_iter(defined_kind(container)),
            None => Vec::new(),
        };
        let lists = Vec::from_iter(kinds.iter().map(|kind| self.list_kind(kind, &matters)));
        let lists = stream::iter(lists).buffered(CONCURRENT_LISTS);
        Ok(lists.try_concat().await?)
    }

    async fn list_kind(
        &self,
        (like, resource): &(ObjectRef, Resource),
        matters: &impl Fn(&Sighting) -> bool,
    ) -> Result<Vec<Sighting>, ApiError> {
        let collection: Request = match like.namespace.is_empty() {
            true => resource.everywhere(like),
            false => resource.collection(like)?,
        };
        let (mut found, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = match self.send_to(like, collection.list_metadata(&params)).await {
                // The kind has gone since it was discovered.
                Err(error) if error.is_absent() => return Ok(found),
                page => page?,
            };
            let seen = items(&page, "/items").iter().map(|item| {
                let object = ObjectRef {
                    namespace: text(item, "/metadata/namespace").to_owned(),
                    name: text(item, "/metadata/name").to_owned(),
                    ..like.clone()
                };
                Sighting::new(object, item)
            });
            found.extend(seen.filter(matters));
            match text(&page, "/metadata/continue") {
                "" => return Ok(found),
                token => params = params.continue_token(token),
            }
        }
    }
}

/// The kind of a CRD, at its storage version if that is served, since any other may need a webhook.
fn defined_kind(crd: &Value) -> Option<(ObjectRef, Resource)> {
    let served = items(crd, "/spec/versions").iter();
    let version = served
        .filter(|version| version["served"] == true)
        .max_by_key(|version| version["storage"] == true)?;
    let api_version = format!("{}/{}", text(crd, "/spec/group"), text(version, "/name"));
    let resource = Resource {
        plural: text(crd, "/spec/names/plural").to_owned(),
        namespaced: crd["spec"]["scope"] == "Namespaced",
    };
    let like = ObjectRef::new(&api_version, text(crd, "/spec/names/kind"), "", "");
    Some((like, resource))
}
