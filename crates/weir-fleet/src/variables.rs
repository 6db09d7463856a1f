//! The variables of `postBuild`, as far as the repository defines them.

use std::collections::BTreeMap;

use weir_build::Place;

use crate::kustomization::Kustomization;
use crate::values::CIPHERTEXT;

/// What a Kustomization substitutes. A variable that has no value here stays as `${name}`.
#[derive(Clone, Default, PartialEq)]
pub struct Variables {
    /// By name.
    pub defined: BTreeMap<String, Variable>,
    /// The entries of `substituteFrom` that only the cluster has, which may define any other.
    pub(crate) absent: Vec<String>,
}

/// One variable.
#[derive(Clone, PartialEq)]
pub struct Variable {
    /// The line that gives it its value.
    pub place: Option<Place>,
    /// There is none if it is encrypted.
    pub(crate) value: Option<String>,
    pub(crate) is_secret: bool,
}

impl Variables {
    /// Only these, and those of the spec itself, have a value.
    pub(crate) fn plain(kustomization: &Kustomization, known: &BTreeMap<String, String>) -> Self {
        let mut variables = Self::default();
        if let Some(post_build) = &kustomization.spec.post_build {
            for (name, value) in known.iter().chain(&post_build.substitute) {
                let variable = Variable {
                    place: None,
                    value: Some(value.clone()).filter(|value| !value.contains(CIPHERTEXT)),
                    is_secret: false,
                };
                variables.defined.insert(name.clone(), variable);
            }
            let sources = post_build.substitute_from.iter();
            variables
                .absent
                .extend(sources.map(|from| from.name.clone()));
        }
        variables
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.defined.is_empty() && self.absent.is_empty()
    }

    /// The values to keep out of messages.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        /// A shorter value is part of too much other text.
        const SHORTEST: usize = 4;
        let secrets = self.defined.values().filter(|variable| variable.is_secret);
        secrets
            .filter_map(|variable| variable.value.as_deref().map(str::trim))
            .filter(|value| value.len() >= SHORTEST)
    }
}
