//! The variables of `postBuild`, as far as the repository defines them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use weir_api::SubstituteKind;
use weir_build::Place;
use weir_yaml::Node;

use crate::{CIPHERTEXT, Catalog, Declared, Kustomization};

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
    pub(crate) fn of(
        kustomization: &Kustomization,
        declaration: &Declared,
        catalog: &Catalog,
    ) -> Self {
        let mut variables = Self::default();
        let Some(post_build) = &kustomization.spec.post_build else {
            return variables;
        };
        for from in &post_build.substitute_from {
            let is_secret = from.kind == SubstituteKind::Secret;
            let holders = if is_secret {
                &catalog.secrets
            } else {
                &catalog.config_maps
            };
            match holders.get(&kustomization.key.beside(None, &from.name)) {
                Some(holder) => variables.take(holder, is_secret),
                None => variables
                    .absent
                    .push(format!("{:?}/{}", from.kind, from.name)),
            }
        }
        for (name, value) in &post_build.substitute {
            let variable = Variable {
                place: declaration.field(&["spec", "postBuild", "substitute", name]),
                value: Some(value.clone()),
                is_secret: declaration.built().has_copied_secret(value),
            };
            variables.defined.insert(name.clone(), variable);
        }
        variables
    }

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

    fn take(&mut self, holder: &Declared, is_secret: bool) {
        for section in ["data", "stringData"] {
            for entry in holder.node().get(section).map_or(&[][..], Node::entries) {
                let written = entry.value.as_str().unwrap_or_default();
                let value = match is_secret && section == "data" {
                    true => BASE64_STANDARD
                        .decode(written.replace(['\r', '\n'], ""))
                        .ok()
                        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
                    false => Some(written.to_owned()),
                };
                let variable = Variable {
                    place: holder.place_of(entry.value.at),
                    value: value.filter(|value| !value.contains(CIPHERTEXT)),
                    is_secret: is_secret || holder.built().has_copied_secret(written),
                };
                self.defined.insert(entry.key.text().to_string(), variable);
            }
        }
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
