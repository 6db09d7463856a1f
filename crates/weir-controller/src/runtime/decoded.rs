//! A resource as the API server last showed it. Each is decoded on its own, so that one bad
//! object cannot stop a watch.

use kube::api::ObjectMeta;
use serde::Deserializer;
use serde::de::DeserializeOwned;
use weir_api::{FINALIZER, FluxResource, FluxStatus, RECONCILE_REQUEST};
use weir_engine::ResourceRef;

use crate::runtime::undecoded::Undecoded;

pub(crate) struct Decoded<K: FluxResource> {
    pub(crate) metadata: ObjectMeta,
    /// Or why the object cannot be read.
    pub(crate) spec: Result<K::Spec, String>,
    /// A field of a newer CRD than weir knows, if the spec sets one.
    pub(crate) unknown_field: Option<String>,
    pub(crate) status: K::Status,
}

impl<K: FluxResource> PartialEq for Decoded<K> {
    fn eq(&self, other: &Self) -> bool {
        self.metadata.resource_version == other.metadata.resource_version
    }
}

impl<K: FluxResource> Decoded<K> {
    pub(crate) fn decode(object: Undecoded) -> Self {
        let mut unknown_field = None;
        // The library writes `?` for each `Option` on the way.
        let mut note = |path: serde_ignored::Path<'_>| {
            unknown_field = Some(format!("spec.{path}").replace(".?", ""))
        };
        let spec = decode(
            serde_ignored::Deserializer::new(&object.spec, &mut note),
            "spec",
        );
        let (spec, status) = match decode::<Option<K::Status>>(&object.status, "status") {
            Ok(status) => (spec, status.unwrap_or_default()),
            Err(cause) => (Err(cause), K::Status::default()),
        };
        Self {
            metadata: object.metadata,
            spec,
            unknown_field,
            status,
        }
    }

    /// What it is after a write that has left its spec alone.
    pub(super) fn rewritten(&self, metadata: ObjectMeta, status: K::Status) -> Self {
        Self {
            metadata,
            spec: self.spec.clone(),
            unknown_field: self.unknown_field.clone(),
            status,
        }
    }

    /// With its spec, which the caller has found readable.
    pub(crate) fn with<'a>(&'a self, spec: &'a K::Spec) -> ResourceRef<'a, K> {
        ResourceRef {
            metadata: &self.metadata,
            spec,
            status: &self.status,
        }
    }

    /// `None` if its spec cannot be read.
    pub(crate) fn parts(&self) -> Option<ResourceRef<'_, K>> {
        self.spec.as_ref().ok().map(|spec| self.with(spec))
    }

    pub(crate) fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    pub(crate) fn request(&self) -> Option<&String> {
        self.metadata.annotations.as_ref()?.get(RECONCILE_REQUEST)
    }

    /// Whether someone has asked for a run that has not ended yet.
    pub(crate) fn awaits_answer(&self) -> bool {
        self.request()
            .is_some_and(|request| Some(request) != self.status.answered_request())
    }

    /// The annotations by which users steer weir.
    pub(crate) fn switches(&self) -> Vec<(String, String)> {
        let all = self.metadata.annotations.iter().flatten();
        all.filter(|(key, _)| key.starts_with("weir.gitops/"))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn has_finalizer(&self) -> bool {
        self.metadata
            .finalizers
            .iter()
            .flatten()
            .any(|name| name == FINALIZER)
    }

    /// The watch and the replies to writes race, and only versions tell which is ahead. Those of
    /// one custom resource are decimal numbers that grow.
    pub(crate) fn is_newer_than(&self, other: &Self) -> bool {
        self.version() > other.version()
    }

    fn version(&self) -> Option<(usize, String)> {
        let digits = self.metadata.resource_version.clone();
        digits.map(|digits| (digits.len(), digits))
    }

    /// Tells whether a later state calls for a run. It does not keep this one in memory.
    pub(crate) fn supersession(&self) -> impl Fn(&Self) -> bool + use<K> {
        let intent = |object: &Self| (object.generation(), object.is_deleted(), object.switches());
        let (version, intended, answered) = (self.version(), intent(self), self.request().cloned());
        move |later| {
            let is_asked = later
                .request()
                .is_some_and(|request| Some(request) != answered.as_ref());
            later.version() > version && (is_asked || intent(later) != intended)
        }
    }
}

fn decode<'de, T: DeserializeOwned>(
    value: impl Deserializer<'de>,
    field: &str,
) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => format!("{field}.{error}"),
        None => format!("{field}: {}", error.inner()),
    })
}
