//! Who prunes, in the same terms for either kind of owner.

use std::collections::HashSet;

use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use weir_apply::{Change, Cluster, Owner, ReleaseName};

use super::evidence::Occasion;
use crate::{Identity, KustomizationRef};

pub(super) struct Pruner<'a> {
    pub(super) owner: Owner,
    /// The owner that the labels of its objects name.
    pub(super) label: Owner,
    pub(super) parent: Option<Owner>,
    pub(super) metadata: &'a ObjectMeta,
    pub(super) identity: Identity<'a>,
    pub(super) cluster: &'a Cluster,
    pub(super) kind: Kind<'a>,
    /// What it still wants.
    pub(super) kept: &'a [Change],
    pub(super) occasion: Occasion,
    /// What broke before this time did not break with the change that calls for the prune.
    pub(super) since: Option<Timestamp>,
    /// Takes the secrets out of a message.
    pub(super) mask: &'a (dyn Fn(&str) -> String + Sync),
}

pub(super) enum Kind<'a> {
    Kustomization(KustomizationRef<'a>),
    Release {
        name: &'a ReleaseName,
        /// The inventory ids of the objects that its present revisions have had.
        own: &'a HashSet<String>,
    },
}

impl<'a> Pruner<'a> {
    pub(super) fn kustomization(&self) -> Option<KustomizationRef<'a>> {
        match self.kind {
            Kind::Kustomization(it) => Some(it),
            Kind::Release { .. } => None,
        }
    }

    pub(super) fn is(&self, owner: &Owner) -> bool {
        self.owner == *owner
    }

    pub(super) fn is_remote(&self) -> bool {
        self.identity.kube_config.is_some()
    }
}
