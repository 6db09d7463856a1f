//! A Kustomization as the engine reads it.

use weir_api::{
    DeletionPolicy, Kustomization, KustomizationStatus, SourceKind, SubstituteKind, kinds,
};
use weir_apply::{ObjectRef, Owner, OwnerKind};

use crate::access::Identity;
use crate::resource::{ResourceRef, set};

pub(crate) const GROUP: &str = kinds::KUSTOMIZATION.group();
/// Marks a Kustomization that weir made to keep the inventory of a deleted one, and names that one.
pub const STANDS_IN_FOR: &str = "weir.gitops/stands-in-for";

/// A Kustomization, borrowed in parts.
pub type KustomizationRef<'a> = ResourceRef<'a, Kustomization>;

impl<'a> From<&'a Kustomization> for KustomizationRef<'a> {
    fn from(whole: &'a Kustomization) -> Self {
        static NO_STATUS: std::sync::LazyLock<KustomizationStatus> =
            std::sync::LazyLock::new(Default::default);
        Self {
            metadata: &whole.metadata,
            spec: &whole.spec,
            status: whole.status.as_ref().unwrap_or(&NO_STATUS),
        }
    }
}

impl<'a> KustomizationRef<'a> {
    /// As whom it writes, and to which cluster.
    pub fn identity(self) -> Identity<'a> {
        Identity {
            namespace: self.namespace(),
            service_account: set(&self.spec.service_account_name),
            kube_config: self.spec.kube_config.as_ref(),
        }
    }

    pub(crate) fn owner(self) -> Owner {
        OwnerKind::Kustomization.named(self.namespace(), self.name())
    }

    /// The name of the one whose inventory it keeps, if it is a stand-in.
    pub fn stands_in_for(self) -> Option<&'a str> {
        self.annotation(STANDS_IN_FOR)
    }

    /// The owner that the labels of its objects name. A stand-in only ever acts once it is deleted.
    pub(crate) fn label(self) -> Owner {
        let name = self.stands_in_for().filter(|_| self.is_deleted());
        OwnerKind::Kustomization.named(self.namespace(), name.unwrap_or(self.name()))
    }

    /// `spec.path`, from the root of the source.
    pub(crate) fn folder(self) -> String {
        weir_build::folder_of(self.spec.path.as_deref().unwrap_or_default())
    }

    pub(crate) fn is(self, owner: &Owner) -> bool {
        (owner.kind, &*owner.name, &*owner.namespace)
            == (OwnerKind::Kustomization, self.name(), self.namespace())
    }

    /// The kind, namespace and name of its source.
    pub(crate) fn source(self) -> (SourceKind, &'a str, &'a str) {
        let source = &self.spec.source_ref;
        (
            source.kind,
            set(&source.namespace).unwrap_or(self.namespace()),
            &source.name,
        )
    }

    /// Whether `other` has the same source, and has yet to apply `revision` of it.
    pub fn is_ahead_of(self, other: Self, revision: &str) -> bool {
        self.source() == other.source()
            && other.status.last_applied_revision.as_deref() != Some(revision)
    }

    /// Whether it decrypts, or takes variables from a Secret.
    pub fn has_secrets(self) -> bool {
        let mut variables = self
            .spec
            .post_build
            .iter()
            .flat_map(|post| &post.substitute_from);
        self.spec.decryption.is_some() || variables.any(|from| from.kind == SubstituteKind::Secret)
    }

    /// The objects in its inventory.
    pub(crate) fn recorded(self) -> impl Iterator<Item = ObjectRef> + use<'a> {
        let entries = self
            .status
            .inventory
            .iter()
            .flat_map(|inventory| &inventory.entries);
        entries.filter_map(|entry| ObjectRef::from_inventory(&entry.id, &entry.v))
    }

    /// Whether its inventory has this id.
    pub fn has_recorded(self, id: &str) -> bool {
        let mut entries = self
            .status
            .inventory
            .iter()
            .flat_map(|inventory| &inventory.entries);
        entries.any(|entry| entry.id == id)
    }

    /// Whether deleting it deletes any object.
    pub fn deletes_its_objects(self) -> bool {
        let mut inventories = self.status.inventory.iter();
        self.prunes_on_deletion() && inventories.any(|inventory| !inventory.entries.is_empty())
    }

    /// Whether deleting it would delete the objects that it has by then.
    pub fn prunes_on_deletion(self) -> bool {
        let deletes = match self.spec.deletion_policy {
            None | Some(DeletionPolicy::MirrorPrune) => self.spec.prune,
            Some(policy) => policy != DeletionPolicy::Orphan,
        };
        deletes && !self.spec.suspend && self.mode().is_none()
    }
}

pub(crate) fn is_kustomization(object: &ObjectRef) -> bool {
    object.group == GROUP && object.kind == kinds::KUSTOMIZATION.name
}

/// The resource that an owner is.
pub(crate) fn owner_object(owner: &Owner) -> ObjectRef {
    let kind = match owner.kind {
        OwnerKind::Kustomization => &kinds::KUSTOMIZATION,
        OwnerKind::HelmRelease => &kinds::HELM_RELEASE,
    };
    ObjectRef::new(
        &kind.api_version(),
        kind.name,
        &owner.namespace,
        &owner.name,
    )
}
