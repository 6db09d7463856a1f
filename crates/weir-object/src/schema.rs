//! The parts of OpenAPI that a build needs: which lists merge by key, and which kinds have a namespace.

mod crd;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use weir_yaml::{Kind, Node, Str};

use crate::{Identity, split_api_version};

const KINDS: &str = "x-kubernetes-group-version-kind";
/// A longer chain of `$ref` is taken for a loop.
const LONGEST_REFERENCE_CHAIN: usize = 32;

static BUILTIN: LazyLock<Document> = LazyLock::new(|| {
    let table =
        weir_yaml::parse_first(include_str!("../data/merge-keys.yaml"), &Default::default());
    table.map(|root| Document::read(&root)).unwrap_or_default()
});

static BUILTIN_SCOPES: LazyLock<ByType<Scope>> = LazyLock::new(|| {
    let mut scopes = ByType::default();
    for row in include_str!("../data/scopes.txt").lines() {
        if let [api_version, kind, scope] = row.split(' ').collect::<Vec<_>>()[..] {
            let (group, version) = split_api_version(api_version);
            let scope = if scope == "cluster" {
                Scope::Cluster
            } else {
                Scope::Namespaced
            };
            scopes.insert(
                &Identity {
                    group,
                    version,
                    kind,
                    ..Default::default()
                },
                scope,
            );
        }
    }
    scopes
});

/// Whether the objects of a kind live in a namespace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// They do.
    Namespaced,
    /// They do not.
    Cluster,
}

/// The schemas in force for one build. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Schemas {
    /// In order of precedence; `None` stands for the built-in one, which is read when first needed.
    layers: Vec<Option<Arc<Document>>>,
}

impl Schemas {
    /// The Kubernetes schema that kustomize carries.
    pub fn builtin() -> Self {
        Self { layers: vec![None] }
    }

    /// The definitions in an OpenAPI v2 document, with no built-in merge keys.
    pub fn from_openapi(document: &Node) -> Self {
        Self {
            layers: vec![Some(Arc::new(Document::read(document)))],
        }
    }

    /// These schemas, with `other` for whatever they do not define.
    #[must_use]
    pub fn or(mut self, other: Self) -> Self {
        self.layers.extend(other.layers);
        self
    }

    /// The scope of a type, if it is known.
    pub fn scope(&self, id: &Identity<'_>) -> Option<Scope> {
        let custom = || {
            self.layers
                .iter()
                .flatten()
                .find_map(|layer| layer.scopes.get(id))
        };
        BUILTIN_SCOPES.get(id).or_else(custom).copied()
    }

    /// The schema of a type, if it is known.
    pub fn of(&self, id: &Identity<'_>) -> Option<Schema<'_>> {
        let shape = self
            .documents()
            .find_map(|layer| layer.definitions.get(layer.kinds.get(id)?))?;
        Some(Schema {
            schemas: self,
            shape,
        })
    }

    fn documents(&self) -> impl Iterator<Item = &Document> {
        self.layers
            .iter()
            .map(|layer| layer.as_deref().unwrap_or_else(|| &BUILTIN))
    }

    fn resolve<'a>(&'a self, mut shape: &'a Shape) -> Option<Schema<'a>> {
        for _ in 0..LONGEST_REFERENCE_CHAIN {
            let Some(name) = &shape.reference else {
                return Some(Schema {
                    schemas: self,
                    shape,
                });
            };
            shape = self
                .documents()
                .find_map(|layer| layer.definitions.get(name))?;
        }
        None
    }
}

/// The schema of one value.
#[derive(Debug, Clone, Copy)]
pub struct Schema<'a> {
    schemas: &'a Schemas,
    shape: &'a Shape,
}

impl<'a> Schema<'a> {
    /// The schema of a mapping's field.
    pub fn field(self, name: &str) -> Option<Self> {
        self.schemas.resolve(
            self.shape
                .fields
                .get(name)
                .or(self.shape.other_fields.as_deref())?,
        )
    }

    /// The schema of a list's items.
    pub fn items(self) -> Option<Self> {
        self.schemas.resolve(self.shape.items.as_deref()?)
    }

    /// The keys by which this list merges: none for a set of scalars, and `None` if a patch
    /// replaces it whole.
    pub fn merge_keys(self) -> Option<&'a [Str]> {
        self.shape.merge_keys.as_deref()
    }
}

#[derive(Debug, Default)]
struct Document {
    definitions: HashMap<Str, Shape>,
    kinds: ByType<Str>,
    scopes: ByType<Scope>,
}

impl Document {
    fn read(root: &Node) -> Self {
        let section = |name| root.get(name).map_or(&[][..], Node::entries);
        let mut document = Self::default();
        for definition in section("definitions") {
            let name = definition.key.text();
            document
                .definitions
                .insert(name.clone(), Shape::read(&definition.value));
            for kind in definition.value.get(KINDS).map_or(&[][..], Node::items) {
                document.kinds.insert(&named_type(kind), name.clone());
            }
        }
        for path in section("paths") {
            let Some(id) = path.value.lookup(&["get", KINDS]).map(named_type) else {
                continue;
            };
            // A namespaced kind also has a path that lists it across namespaces.
            if path.key.text().contains("namespaces/{namespace}") {
                document.scopes.insert(&id, Scope::Namespaced);
            } else if document.scopes.get(&id).is_none() {
                document.scopes.insert(&id, Scope::Cluster);
            }
        }
        document
    }
}

fn named_type(node: &Node) -> Identity<'_> {
    let text = |key| node.get(key).and_then(Node::as_str).unwrap_or_default();
    Identity {
        group: text("group"),
        version: text("version"),
        kind: text("kind"),
        ..Default::default()
    }
}

#[derive(Debug, Default)]
struct Shape {
    reference: Option<Str>,
    fields: HashMap<Str, Shape>,
    other_fields: Option<Box<Shape>>,
    items: Option<Box<Shape>>,
    merge_keys: Option<Vec<Str>>,
    from_crd: bool,
}

impl Shape {
    fn read(node: &Node) -> Self {
        let text = |key| node.get(key).and_then(Node::as_str);
        let child = |key| {
            node.get(key)
                .filter(|child| child.kind() == Kind::Map)
                .map(|child| Box::new(Self::read(child)))
        };
        let fields = node.get("properties").map_or(&[][..], Node::entries);
        let strategies = text("x-kubernetes-patch-strategy").unwrap_or_default();
        Self {
            reference: text("$ref")
                .map(|pointer| pointer.trim_start_matches("#/definitions/").into()),
            fields: fields
                .iter()
                .map(|field| (field.key.text().clone(), Self::read(&field.value)))
                .collect(),
            other_fields: child("additionalProperties"),
            items: child("items"),
            from_crd: false,
            merge_keys: strategies
                .split(',')
                .any(|strategy| strategy == "merge")
                .then(|| declared_keys(node)),
        }
    }
}

fn declared_keys(list: &Node) -> Vec<Str> {
    let keys = match list.get("x-kubernetes-list-map-keys") {
        Some(keys) => keys.items(),
        None => list
            .get("x-kubernetes-patch-merge-key")
            .map_or(&[][..], std::slice::from_ref),
    };
    keys.iter().map(|key| key.text().clone()).collect()
}

/// A map from group, version and kind that is searched without allocating.
#[derive(Debug)]
struct ByType<T>(HashMap<Str, Vec<(Str, Str, T)>>);

impl<T> Default for ByType<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> ByType<T> {
    fn insert(&mut self, id: &Identity<'_>, value: T) {
        self.0
            .entry(id.kind.into())
            .or_default()
            .push((id.group.into(), id.version.into(), value));
    }

    fn get(&self, id: &Identity<'_>) -> Option<&T> {
        let mut latest_first = self.0.get(id.kind)?.iter().rev();
        latest_first
            .find(|(group, version, _)| group == id.group && version == id.version)
            .map(|row| &row.2)
    }
}
