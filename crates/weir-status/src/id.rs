use std::fmt;

use kube::core::DynamicObject;
use weir_api::kinds::{HELM_RELEASE, KUSTOMIZATION, Kind};

/// Names an object. It is displayed as `Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its kind, without a group.
    pub kind: String,
}

impl Id {
    /// The items of a list do not say their own kind.
    pub fn of(kind: &Kind, object: &DynamicObject) -> Self {
        Self {
            namespace: object.metadata.namespace.clone().unwrap_or_default(),
            name: object.metadata.name.clone().unwrap_or_default(),
            kind: kind.name.to_owned(),
        }
    }

    /// Whether it manages objects, and is no source.
    pub fn is_owner(&self) -> bool {
        [KUSTOMIZATION.name, HELM_RELEASE.name].contains(&&*self.kind)
    }

    /// From `Kind/namespace/name`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('/').map(str::to_owned);
        Some(Self {
            kind: parts.next()?,
            namespace: parts.next()?,
            name: parts.next()?,
        })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}
