//! A Flux Kustomization as the controller would read it.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use weir_api::{KustomizationSpec, KustomizationStatus};
use weir_engine::{KustomizationRef, drop_nulls};
use weir_object::Identity;
use weir_yaml::Node;

use crate::key::Key;
use crate::paths::clean;

/// A Kustomization, from a build or from a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Kustomization {
    /// Who it is.
    pub key: Key,
    /// Its name, namespace, labels and annotations.
    pub metadata: ObjectMeta,
    /// Its spec.
    pub spec: KustomizationSpec,
    /// What its last run did.
    pub status: KustomizationStatus,
}

/// Why a spec cannot be read.
#[derive(Clone, Debug)]
pub struct SpecFault {
    pub(crate) path: Vec<String>,
    pub(crate) cause: String,
}

impl fmt::Display for SpecFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.join("."), self.cause)
    }
}

impl weir_engine::AsKustomization for Kustomization {
    fn kustomization(&self) -> Option<KustomizationRef<'_>> {
        Some(self.as_ref())
    }
}

impl Kustomization {
    /// The key of `object`, if it is a Flux Kustomization.
    pub fn identify(cluster: &str, object: &Node) -> Option<Key> {
        let id = Identity::of(object);
        ((id.group, id.kind) == ("kustomize.toolkit.fluxcd.io", "Kustomization"))
            .then(|| Key::of(cluster, object))
    }

    /// Reads the object that [`identify`](Self::identify) gave `key` for.
    pub fn decode(key: &Key, object: &Node) -> Result<Self, SpecFault> {
        let mut object = object.to_json();
        drop_nulls(&mut object);
        let spec = decode_spec(&object)?;
        Ok(Self {
            key: key.clone(),
            metadata: ObjectMeta {
                name: Some(key.name.clone()),
                namespace: Some(key.namespace.clone()),
                managed_fields: None,
                // What is wrong in it is for the schema to tell.
                ..ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
            },
            spec,
            status: KustomizationStatus::deserialize(&object["status"]).unwrap_or_default(),
        })
    }

    /// As the engine takes it.
    pub fn as_ref(&self) -> KustomizationRef<'_> {
        KustomizationRef {
            metadata: &self.metadata,
            spec: &self.spec,
            status: &self.status,
        }
    }

    /// The cluster that it applies to, as a [`Key`] names it.
    pub fn target(&self) -> String {
        self.key.target(self.spec.kube_config.as_ref())
    }

    /// `spec.path` from the source's root, with no `.` or `..` in it.
    pub fn path(&self) -> String {
        clean(self.spec.path.as_deref().unwrap_or_default())
    }
}

pub(crate) fn decode_spec<T: DeserializeOwned>(object: &serde_json::Value) -> Result<T, SpecFault> {
    serde_path_to_error::deserialize(&object["spec"]).map_err(|error| {
        let steps = error.path().iter().filter_map(|step| match step {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        SpecFault {
            path: ["spec".to_owned()].into_iter().chain(steps).collect(),
            cause: error.inner().to_string(),
        }
    })
}
