//! The objects that a Kustomization can name.

use std::collections::{BTreeMap, HashMap};

use weir_object::Identity;
use weir_yaml::Node;

use crate::built::Declared;
use crate::key::Key;
use crate::values::{items, text};

/// Sources, and the holders of variables. The first to be added under a name stays.
#[derive(Default)]
pub struct Catalog {
    pub(crate) repositories: BTreeMap<Key, Node>,
    /// OCIRepositories, HelmRepositories and HelmCharts, by their kind too.
    others: HashMap<(String, Key), Node>,
    /// Each generator, by the artifacts that it makes.
    pub(crate) generators: HashMap<Key, Node>,
    pub(crate) config_maps: HashMap<Key, Declared>,
    pub(crate) secrets: HashMap<Key, Declared>,
}

impl Catalog {
    /// Takes note of a source or an ArtifactGenerator, and ignores any other object.
    pub fn add_source(&mut self, cluster: &str, object: &Node) {
        let id = Identity::of(object);
        match (id.group, id.kind) {
            ("source.toolkit.fluxcd.io", "GitRepository") => {
                let key = Key::of(cluster, object);
                self.repositories
                    .entry(key)
                    .or_insert_with(|| object.clone());
            }
            ("source.toolkit.fluxcd.io", kind) => {
                let key = (kind.to_owned(), Key::of(cluster, object));
                self.others.entry(key).or_insert_with(|| object.clone());
            }
            ("source.extensions.fluxcd.io", "ArtifactGenerator") => {
                for artifact in items(object, &["spec", "artifacts"]) {
                    let key = Key::of(cluster, object).beside(None, text(artifact, &["name"]));
                    self.generators.entry(key).or_insert_with(|| object.clone());
                }
            }
            _ => {}
        }
    }

    pub(crate) fn source(&self, kind: &str, key: &Key) -> Option<&Node> {
        self.others.get(&(kind.to_owned(), key.clone()))
    }

    pub(crate) fn add(&mut self, cluster: &str, object: &Declared) {
        let id = object.object().identity();
        let holders = match (id.group, id.kind) {
            ("", "ConfigMap") => &mut self.config_maps,
            ("", "Secret") => &mut self.secrets,
            _ => return self.add_source(cluster, object.node()),
        };
        holders
            .entry(Key::of(cluster, object.node()))
            .or_insert_with(|| object.clone());
    }
}
