//! The schemas of Kubernetes' own kinds, and of those of Flux's that weir does not serve.

use std::collections::HashMap;
use std::sync::LazyLock;

use weir_object::spelling::nearest;
use weir_object::{Identity, split_api_version};
use weir_yaml::Node;

use super::definition::{Schema, Type};

pub(super) static METADATA: LazyLock<Schema> = LazyLock::new(|| schema_named("meta.v1.ObjectMeta"));

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let text = include_str!("../../data/schemas.txt");
    let (kinds, schemas) = text.split_once("\n\n").unwrap_or_default();
    let kinds = kinds.lines().filter_map(Kind::parse);
    let (flux, built_in) = kinds.partition(|kind| kind.schema.starts_with("flux."));
    Table {
        built_in,
        flux,
        schemas: schemas
            .lines()
            .filter_map(|it| it.split_once(' '))
            .collect(),
    }
});

struct Table {
    built_in: Vec<Kind>,
    flux: Vec<Kind>,
    /// As JSON, by name.
    schemas: HashMap<&'static str, &'static str>,
}

struct Kind {
    api_version: &'static str,
    name: &'static str,
    is_namespaced: bool,
    schema: &'static str,
}

impl Kind {
    fn parse(line: &'static str) -> Option<Self> {
        let [api_version, name, scope, schema] = Vec::from_iter(line.split(' ')).try_into().ok()?;
        Some(Self {
            api_version,
            name,
            is_namespaced: scope == "namespaced",
            schema,
        })
    }

    fn group(&self) -> &'static str {
        split_api_version(self.api_version).0
    }

    fn is(&self, id: &Identity<'_>) -> bool {
        self.name == id.kind && split_api_version(self.api_version) == (id.group, id.version)
    }

    fn load(&self, is_built_in: bool) -> Type {
        Type::Known(Schema {
            is_namespaced: self.is_namespaced,
            is_built_in,
            may_have_grown: !is_built_in,
            ..schema_named(self.schema)
        })
    }
}

/// With all the schemas that it leads to.
fn schema_named(name: &'static str) -> Schema {
    let (mut definitions, mut pending) = (HashMap::new(), vec![name]);
    while let Some(name) = pending.pop() {
        let text = TABLE.schemas.get(name).copied().unwrap_or_default();
        definitions.entry(name.into()).or_insert_with(|| {
            let references = text.split(r#""$ref":""#).skip(1);
            pending.extend(references.filter_map(|rest| rest.split('"').next()));
            Node::from_json(&serde_json::from_str(text).unwrap_or_default())
        });
    }
    Schema {
        root: definitions.get(name).cloned().unwrap_or_else(Node::null),
        definitions,
        is_namespaced: false,
        is_built_in: true,
        may_have_grown: false,
    }
}

/// Those that every cluster serves, later versions first.
fn stable() -> impl Iterator<Item = &'static Kind> {
    let is_stable = |kind: &&Kind| {
        ["alpha", "beta"]
            .iter()
            .all(|it| !kind.api_version.contains(it))
    };
    TABLE.built_in.iter().rev().filter(is_stable)
}

/// Each as a chart asks for it: `group/version`, and `group/version/Kind`.
pub(crate) fn served_apis() -> impl Iterator<Item = String> {
    stable().flat_map(|kind| {
        [
            kind.api_version.to_owned(),
            format!("{}/{}", kind.api_version, kind.name),
        ]
    })
}

/// Each group and kind.
pub(super) fn built_in_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    stable().map(|kind| (kind.group(), kind.name))
}

/// Each group and kind.
pub(super) fn flux_kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE.flux.iter().map(|kind| (kind.group(), kind.name))
}

/// An older Flux has other versions.
pub(super) fn of_flux(id: &Identity<'_>) -> Type {
    let found = TABLE.flux.iter().find(|kind| kind.is(id));
    found.map_or(Type::Unknown, |kind| kind.load(false))
}

/// `None` if the type may be a custom one.
pub(super) fn built_in(id: &Identity<'_>) -> Option<Type> {
    if let Some(kind) = TABLE.built_in.iter().find(|kind| kind.is(id)) {
        return Some(kind.load(true));
    }
    if id.group.contains('.') && stable().all(|kind| kind.group() != id.group) {
        return None;
    }
    let meant = nearest(id.kind, stable().map(|kind| kind.name));
    Some(match stable().find(|kind| Some(kind.name) == meant) {
        Some(kind) if kind.name == id.kind => Type::Unserved(format!(
            "Kubernetes serves {} as `{}`",
            kind.name, kind.api_version
        )),
        Some(kind) => Type::Unserved(format!(
            "Kubernetes has no kind `{}`; did you mean `{}`?",
            id.kind, kind.name
        )),
        None => Type::Unknown,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_has_all_of_its_schemas() {
        for kind in super::TABLE.built_in.iter().chain(&super::TABLE.flux) {
            let schema = super::schema_named(kind.schema);
            assert!(schema.root.get("properties").is_some(), "{}", kind.name);
            for (name, definition) in &schema.definitions {
                assert!(!definition.is_null(), "{name}");
            }
        }
    }
}
