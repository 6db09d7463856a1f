//! Finds where a kind is served. Each group version is asked for alone, when it is first
//! needed, so that one unavailable aggregated API fails only its own objects.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::Client;
use kube::core::Request;
use kube::core::discovery::v2::APIGroupDiscovery;
use serde::de::DeserializeOwned;

use crate::{ApiError, ListError, ObjectRef, lock, with_deadline};

/// A CRD can come back with another scope, and nothing announces it.
const MAX_AGE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
}

impl Resource {
    /// The objects of the kind in all namespaces.
    pub(crate) fn everywhere(&self, object: &ObjectRef) -> Request {
        Request::new(format!("{}/{}", base_path(object), self.plural))
    }

    pub(crate) fn collection(&self, object: &ObjectRef) -> Result<Request, ApiError> {
        let (base, plural) = (base_path(object), &self.plural);
        match object.namespace.as_str() {
            _ if !self.namespaced => Ok(self.everywhere(object)),
            "" => Err(ApiError::NoNamespace),
            name if is_dns_name(name) => {
                Ok(Request::new(format!("{base}/namespaces/{name}/{plural}")))
            }
            name => Err(ApiError::InvalidName(name.to_owned())),
        }
    }
}

struct Served {
    kinds: HashMap<String, Resource>,
    asked: Instant,
}

pub(crate) struct Discovery {
    client: Client,
    by_path: Mutex<HashMap<String, Arc<Served>>>,
    version: Mutex<Option<(String, Instant)>>,
    /// As [`api_versions`](Self::api_versions) last gave them to [`find_kind`](Self::find_kind).
    kinds: Mutex<Option<(Arc<[String]>, Instant)>>,
}

impl Discovery {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            by_path: Mutex::default(),
            version: Mutex::default(),
            kinds: Mutex::default(),
        }
    }

    /// The kind at the object's own version, if that needs no request.
    pub(crate) fn cached(&self, object: &ObjectRef) -> Option<Resource> {
        let cached = self.cache().get(&base_path(object)).cloned();
        let fresh = cached.filter(|served| served.asked.elapsed() < MAX_AGE);
        fresh?.kinds.get(&object.kind).cloned()
    }

    /// Finds the kind at the object's own version. A miss is never answered from the cache.
    pub(crate) async fn resource(&self, object: &ObjectRef) -> Result<Resource, ApiError> {
        if let Some(resource) = self.cached(object) {
            return Ok(resource);
        }
        let path = base_path(object);
        let no_match = || ApiError::NoMatch {
            kind: object.kind.clone(),
            api_version: object.api_version(),
        };
        if !is_dns_name(&object.version) || !(object.group.is_empty() || is_dns_name(&object.group))
        {
            return Err(no_match());
        }
        let list: APIResourceList = self.fetch(&path).await?.ok_or_else(no_match)?;
        let top_level = list
            .resources
            .into_iter()
            .filter(|listed| !listed.name.contains('/'));
        let kinds: HashMap<_, _> = top_level
            .map(|listed| {
                (
                    listed.kind,
                    Resource {
                        plural: listed.name,
                        namespaced: listed.namespaced,
                    },
                )
            })
            .collect();
        let found = kinds.get(&object.kind).cloned();
        self.cache().insert(
            path,
            Arc::new(Served {
                kinds,
                asked: Instant::now(),
            }),
        );
        found.ok_or_else(no_match)
    }

    /// The object at a version that is served now, since an inventory outlives versions.
    pub(crate) async fn at_served_version(
        &self,
        object: &ObjectRef,
    ) -> Result<Option<ObjectRef>, ApiError> {
        if self.serves(object).await? {
            return Ok(Some(object.clone()));
        }
        for moved in self.at_other_versions(object).await? {
            if self.serves(&moved).await? {
                return Ok(Some(moved));
            }
        }
        Ok(None)
    }

    /// The object at each other version of its group, which need not have its kind.
    pub(crate) async fn at_other_versions(
        &self,
        object: &ObjectRef,
    ) -> Result<Vec<ObjectRef>, ApiError> {
        if !is_dns_name(&object.group) {
            return Ok(Vec::new());
        }
        let group: Option<APIGroup> = self.fetch(&format!("/apis/{}", object.group)).await?;
        let versions = group.into_iter().flat_map(|group| group.versions);
        let others = versions.filter(|listed| listed.version != object.version);
        let moved = others.map(|listed| ObjectRef {
            version: listed.version,
            ..object.clone()
        });
        Ok(moved.collect())
    }

    pub(crate) async fn serves(&self, object: &ObjectRef) -> Result<bool, ApiError> {
        match self.resource(object).await {
            Err(ApiError::NoMatch { .. }) => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// Every kind that a Namespace can hold, at its preferred version. It is never cached.
    pub(crate) async fn namespaced_kinds(&self) -> Result<Vec<(ObjectRef, Resource)>, ListError> {
        let groups = self.groups().await?;
        // A server before 1.27 answers in another form, which reads as no groups.
        if groups.is_empty() {
            return Err(ListError::Unavailable("apidiscovery.k8s.io".to_owned()));
        }
        let (mut kinds, mut seen) = (Vec::new(), HashSet::new());
        for listed in groups {
            let group = listed.metadata.and_then(|it| it.name).unwrap_or_default();
            for served in listed.versions {
                let like = ObjectRef {
                    group: group.clone(),
                    version: served.version.unwrap_or_default(),
                    ..ObjectRef::default()
                };
                // Metrics are not stored, and their server is the one that is most often down.
                if served.freshness.as_deref() == Some("Stale")
                    && !group.ends_with("metrics.k8s.io")
                {
                    return Err(ListError::Unavailable(like.api_version()));
                }
                for resource in served.resources {
                    let can = |verb| resource.verbs.iter().any(|known| known == verb);
                    let is_held = resource.scope.as_deref() == Some("Namespaced")
                        && can("list")
                        && can("delete");
                    let kind = resource.response_kind.and_then(|it| it.kind);
                    if let Some((kind, plural)) = kind.zip(resource.resource).filter(|_| is_held)
                        && seen.insert((group.clone(), plural.clone()))
                    {
                        kinds.push((
                            ObjectRef {
                                kind,
                                ..like.clone()
                            },
                            Resource {
                                plural,
                                namespaced: true,
                            },
                        ));
                    }
                }
            }
        }
        Ok(kinds)
    }

    /// Each `group/version` and `group/version/Kind`. It is never cached.
    pub(crate) async fn api_versions(&self) -> Result<Vec<String>, ApiError> {
        let mut all = Vec::new();
        for listed in self.groups().await? {
            let group = listed.metadata.and_then(|it| it.name).unwrap_or_default();
            for served in listed.versions {
                let version = [group.clone(), served.version.unwrap_or_default()].join("/");
                let version = version.trim_start_matches('/');
                let kinds = served.resources.into_iter();
                let kinds = kinds.filter_map(|resource| resource.response_kind?.kind);
                all.push(version.to_owned());
                all.extend(kinds.map(|kind| format!("{version}/{kind}")));
            }
        }
        Ok(all)
    }

    /// The API version and the spelling of a kind. Without a `group`, the first that has it counts, as in kubectl.
    pub(crate) async fn find_kind(
        &self,
        kind: &str,
        group: Option<&str>,
    ) -> Result<Option<ObjectRef>, ApiError> {
        /// Many may wait for a kind that is not there yet.
        const MISS_AGE: Duration = Duration::from_secs(1);
        let find = |all: &[String]| {
            let served = all.iter().filter_map(|it| it.rsplit_once('/'));
            let mut named = served.filter(|(_, own)| own.eq_ignore_ascii_case(kind));
            named.find_map(|(api_version, kind)| {
                let like = ObjectRef::new(api_version, kind, "", "");
                group
                    .is_none_or(|group| group == like.group)
                    .then_some(like)
            })
        };
        let known = lock(&self.kinds).clone();
        if let Some((all, asked)) = known {
            let found = find(&all);
            if asked.elapsed() < found.as_ref().map_or(MISS_AGE, |_| MAX_AGE) {
                return Ok(found);
            }
        }
        let all: Arc<[_]> = self.api_versions().await?.into();
        *lock(&self.kinds) = Some((all.clone(), Instant::now()));
        Ok(find(&all))
    }

    async fn groups(&self) -> Result<Vec<APIGroupDiscovery>, ApiError> {
        let (core, others) = futures::try_join!(
            with_deadline(self.client.list_core_api_versions_aggregated()),
            with_deadline(self.client.list_api_groups_aggregated()),
        )?;
        Ok(core.items.into_iter().chain(others.items).collect())
    }

    pub(crate) async fn version(&self) -> Result<String, ApiError> {
        let known = lock(&self.version).clone();
        if let Some((version, _)) = known.filter(|(_, asked)| asked.elapsed() < MAX_AGE) {
            return Ok(version);
        }
        let version = with_deadline(self.client.apiserver_version())
            .await?
            .git_version;
        *lock(&self.version) = Some((version.clone(), Instant::now()));
        Ok(version)
    }

    /// The OpenAPI document of the object's group version.
    pub(crate) async fn open_api<T: DeserializeOwned>(
        &self,
        object: &ObjectRef,
    ) -> Result<Option<T>, ApiError> {
        self.fetch(&format!("/openapi/v3{}", base_path(object)))
            .await
    }

    pub(crate) fn forget(&self, object: &ObjectRef) {
        self.cache().remove(&base_path(object));
    }

    async fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        let request = http::Request::get(path).body(Vec::new());
        let request = request.map_err(kube::Error::HttpError)?;
        match with_deadline(self.client.request(request)).await {
            Err(error) if error.is_absent() => Ok(None),
            found => found.map(Some),
        }
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<String, Arc<Served>>> {
        lock(&self.by_path)
    }
}

fn base_path(object: &ObjectRef) -> String {
    match object.group.as_str() {
        "" => format!("/api/{}", object.version),
        group => format!("/apis/{group}/{}", object.version),
    }
}

/// Loose, but enough to keep text from a manifest inside its segment of a path.
fn is_dns_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(allowed)
}
