//! Chooses resources by name, namespace, kind and state.

use crate::id::Id;
use crate::resource::Resource;
use crate::standing::Standing;

/// An empty part chooses all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Words that `Kind/namespace/name` must all contain, in any case.
    pub words: String,
    /// The whole namespace.
    pub namespace: String,
    /// The whole kind.
    pub kind: String,
    /// One that it must [have](Resource::has).
    pub standing: Option<Standing>,
}

impl Filter {
    /// Whether it chooses all.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it chooses this one.
    pub fn admits(&self, id: &Id, resource: &Resource) -> bool {
        let has_words = || {
            let (title, words) = (id.to_string().to_lowercase(), self.words.to_lowercase());
            words.split_whitespace().all(|word| title.contains(word))
        };
        (self.namespace.is_empty() || self.namespace == id.namespace)
            && (self.kind.is_empty() || self.kind == id.kind)
            && self.standing.is_none_or(|standing| resource.has(standing))
            && (self.words.is_empty() || has_words())
    }
}
