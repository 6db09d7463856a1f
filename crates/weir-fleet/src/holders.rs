//! Gathers the variables of a Kustomization from the ConfigMaps and Secrets that were built.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use weir_api::SubstituteKind;
use weir_yaml::Node;

use crate::built::Declared;
use crate::catalog::Catalog;
use crate::kustomization::Kustomization;
use crate::values::CIPHERTEXT;
use crate::variables::{Variable, Variables};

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
}
