//! The objects whose deletion makes the server delete others.

use serde_json::Value;

use crate::ObjectRef;
use crate::reference::text;

/// A Namespace or a CRD, by what goes with it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Container {
    /// All the objects in this namespace.
    Namespace(String),
    /// All the objects of this group and kind.
    Definition(String, String),
}

impl Container {
    /// The one that a live object is, if any.
    pub fn of(live: &Value) -> Option<Self> {
        let (object, field) = (ObjectRef::of(live), |at| text(live, at).to_owned());
        if object.is_crd() {
            return Some(Self::Definition(
                field("/spec/group"),
                field("/spec/names/kind"),
            ));
        }
        (object.group_kind() == ("", "Namespace")).then_some(Self::Namespace(object.name))
    }

    /// Those that would take this object along.
    pub fn around(object: &ObjectRef) -> [Self; 2] {
        [
            Self::Namespace(object.namespace.clone()),
            Self::Definition(object.group.clone(), object.kind.clone()),
        ]
    }

    /// Whether it would take this object along.
    pub fn holds(&self, object: &ObjectRef) -> bool {
        match self {
            Self::Namespace(name) => object.namespace == *name,
            Self::Definition(group, kind) => object.group_kind() == (group, kind),
        }
    }
}

/// Whether deleting a live object can delete stored data: it is a volume, a claim, a container, or
/// a StatefulSet whose claims go with it.
pub fn may_hold_data(live: &Value) -> bool {
    match ObjectRef::of(live).group_kind() {
        ("", "PersistentVolume" | "PersistentVolumeClaim") => true,
        ("apps", "StatefulSet") => {
            live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        }
        _ => Container::of(live).is_some(),
    }
}
