//! The OpenAPI schemas of kinds, and what an object has that its schema refuses.

mod definition;
mod misspelt;
mod shipped;
mod validate;

use std::collections::HashMap;

use weir_object::{Identity, Schemas};
use weir_yaml::{Node, Str};

use crate::crds::CrdFiles;
use crate::values::{items, text};

pub(crate) use definition::{Schema, Type};
pub(crate) use shipped::served_apis;

/// The types of a fleet's objects, each with the file of its CRD if that only lies in the repository.
pub(crate) struct Types(HashMap<(Str, Str, Str), (Type, Option<String>)>);

impl Types {
    /// A CRD among `objects` comes before one that only lies in the repository.
    pub(crate) fn new<'a>(
        objects: impl Iterator<Item = &'a Node> + Clone,
        files: &CrdFiles,
    ) -> Self {
        let built: HashMap<_, _> = objects
            .clone()
            .filter_map(|crd| Some((Schemas::defined_by(crd)?, crd)))
            .collect();
        let mut types = HashMap::new();
        for id in objects.map(Identity::of) {
            let custom = || {
                let crd = built.get(&(id.group, id.kind)).map(|crd| (*crd).clone());
                let crd = crd
                    .or_else(|| files.given(id.group, id.kind))
                    .or_else(|| served_by_weir(&id));
                if let Some(crd) = crd {
                    return (from_crd(&crd, &id), None);
                }
                match files.in_files(id.group, id.kind) {
                    Some((file, crd)) => (from_crd(&crd, &id), Some(file)),
                    None => (shipped::of_flux(&id), None),
                }
            };
            let find = || match shipped::built_in(&id).map_or_else(custom, |found| (found, None)) {
                (Type::Unknown, _) => (
                    misspelt::slip(&id).map_or(Type::Unknown, Type::Unserved),
                    None,
                ),
                known => known,
            };
            types.entry(key(&id)).or_insert_with(find);
        }
        Self(types)
    }

    pub(crate) fn of(&self, id: &Identity<'_>) -> &Type {
        self.0
            .get(&key(id))
            .map_or(&Type::Unknown, |(found, _)| found)
    }

    /// The file of its CRD, if no build holds that, so that the cluster may have another.
    pub(crate) fn unbuilt_crd(&self, id: &Identity<'_>) -> Option<&str> {
        self.0.get(&key(id))?.1.as_deref()
    }
}

fn key(id: &Identity<'_>) -> (Str, Str, Str) {
    (id.group.into(), id.version.into(), id.kind.into())
}

fn served_by_weir(id: &Identity<'_>) -> Option<Node> {
    let crd = weir_api::kinds::find(id.group, id.kind)?.crd()?;
    Some(Node::from_json(&serde_json::to_value(crd).ok()?))
}

fn from_crd(crd: &Node, id: &Identity<'_>) -> Type {
    let versions = items(crd, &["spec", "versions"]).iter();
    let served: Vec<_> = versions
        .filter(|version| {
            version
                .get("served")
                .is_none_or(|flag| flag.text() != "false")
        })
        .collect();
    let Some(version) = served
        .iter()
        .find(|version| text(version, &["name"]) == id.version)
    else {
        let names: Vec<_> = served
            .iter()
            .map(|version| text(version, &["name"]))
            .collect();
        return Type::Unserved(format!(
            "the CRD of {} serves {}, and not {}",
            id.kind,
            names.join(" and "),
            id.version
        ));
    };
    Type::Known(Schema {
        root: version
            .lookup(&["schema", "openAPIV3Schema"])
            .cloned()
            .unwrap_or_else(Node::null),
        definitions: HashMap::new(),
        is_namespaced: text(crd, &["spec", "scope"]) != "Cluster",
        is_built_in: false,
        may_have_grown: false,
    })
}
