//! What building a base asked and did, so that another build can take the base from the cache.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use weir_object::Schemas;
use weir_yaml::{FileId, Location, Node};

use crate::shared::Digest;
use crate::warning::WarningKind;

/// Something that a base's content depends on, or a mark that it leaves on its build.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Event {
    /// A question, and the digest of its answer.
    Asked(Question, Digest),
    Named(FileId, Arc<str>),
    Warned(Location, WarningKind, String),
    /// The directory of a kustomization, which may close a cycle in another build.
    Entered(String),
    Saw(Crd),
    /// Something that cannot be checked cheaply, or must not be kept.
    Uncacheable,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Path(String),
    File(String),
    /// Whether the keys leave this file as it is. A tenant who has them gets other objects.
    IsPlain {
        path: String,
        name: String,
        is_env: bool,
    },
}

/// A CustomResourceDefinition. Only the first of a kind counts, so those of one kind are equal.
#[derive(Clone)]
pub(crate) struct Crd(pub(crate) Node);

impl PartialEq for Crd {
    fn eq(&self, other: &Self) -> bool {
        Schemas::defined_by(&self.0) == Schemas::defined_by(&other.0)
    }
}

impl Eq for Crd {}

impl Hash for Crd {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Schemas::defined_by(&self.0).hash(state);
    }
}

/// Events in their order, each once.
pub(crate) type Events = Arc<[Event]>;

impl Event {
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Asked(Question::IsPlain { path, name, .. }, _) => path.len() + name.len(),
                Self::Asked(Question::Path(text) | Question::File(text), _)
                | Self::Warned(_, _, text)
                | Self::Entered(text) => text.len(),
                Self::Named(_, name) => name.len(),
                Self::Saw(_) | Self::Uncacheable => 0,
            }
    }
}
