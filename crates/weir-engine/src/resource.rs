//! A resource of any kind, as the engine reads it.

use kube::api::ObjectMeta;
use serde::Serialize;
use weir_api::FluxResource;
use weir_apply::{Owner, OwnerKind};

use crate::timing::{MODE, Timing, is_manual};

/// A resource, borrowed in parts.
#[derive(Serialize)]
#[serde(bound = "")]
pub struct ResourceRef<'a, K: FluxResource> {
    /// Its metadata.
    pub metadata: &'a ObjectMeta,
    /// Its spec.
    pub spec: &'a K::Spec,
    /// Its status.
    pub status: &'a K::Status,
}

impl<K: FluxResource> Clone for ResourceRef<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: FluxResource> Copy for ResourceRef<'_, K> {}

impl<'a, K: FluxResource> ResourceRef<'a, K> {
    /// Its namespace.
    pub fn namespace(self) -> &'a str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Its name.
    pub fn name(self) -> &'a str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The Kustomization that applied this one.
    pub fn parent(self) -> Option<Owner> {
        let labels = self.metadata.labels.as_ref()?;
        OwnerKind::Kustomization.owner_in(|key| labels.get(key).map(String::as_str))
    }

    /// The value of one of its annotations.
    pub fn annotation(self, key: &str) -> Option<&'a str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }

    pub(crate) fn is_deleted(self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Someone who misspells the annotation's value still meant to be guarded.
    pub fn asks_for_prune_guard(self) -> bool {
        self.annotation("weir.gitops/prune-guard")
            .is_some_and(|value| !value.eq_ignore_ascii_case("disabled"))
    }

    /// When a change of it may start.
    pub fn timing(self) -> Timing<'a> {
        Timing::new(|key| self.annotation(key))
    }

    /// The value of `weir.gitops/mode`, unless that is `manual`. Whatever it is, nothing is written for this resource.
    pub fn mode(self) -> Option<&'a str> {
        self.annotation(MODE).filter(|mode| !is_manual(mode))
    }

    /// Refuses a [`mode`](Self::mode) that weir does not have.
    pub fn check_mode(self) -> Result<(), UnknownMode> {
        match self.mode() {
            Some(mode) if !mode.eq_ignore_ascii_case("observe") => Err(UnknownMode(mode.into())),
            _ => Ok(()),
        }
    }
}

/// A value of `weir.gitops/mode` that means nothing.
#[derive(Debug, thiserror::Error)]
#[error(
    "weir.gitops/mode is {0:?}, and its only values are \"observe\" and \"manual\": remove it to apply"
)]
pub struct UnknownMode(String);

/// Flux's types do not tell an empty string from an absent one.
pub(crate) fn set(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}
