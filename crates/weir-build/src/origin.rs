//! What `buildMetadata` records of where an object came from and what was run on it.

use weir_object::Identity;
use weir_yaml::{Entry, KeyOrder, Node};

use crate::paths;
use crate::remote::RemoteBase;

pub(crate) const ORIGIN: &str = "config.kubernetes.io/origin";
pub(crate) const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

/// A file or directory from the top kustomization's, or a plugin that is configured in one.
#[derive(Debug, Clone, Default)]
pub(crate) struct Origin {
    path: String,
    repo: String,
    reference: String,
    configured_in: String,
    configured_by: Vec<Entry>,
}

fn present(fields: &[(&str, &str)]) -> Vec<Entry> {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(key, value)| Entry::new(*key, Node::string(*value)))
        .collect()
}

impl Origin {
    /// The origin of what a kustomization with this origin calls `path`.
    pub(crate) fn join(&self, path: &str) -> Self {
        match RemoteBase::parse(path) {
            Some(RemoteBase {
                repository, path, ..
            }) => Self {
                path,
                repo: repository.url,
                reference: repository.reference.unwrap_or_default(),
                ..Self::default()
            },
            None => Self {
                path: paths::join(&self.path, path.trim_start_matches('/')),
                ..self.clone()
            },
        }
    }

    /// The origin of a built-in plugin that is configured in the file with this origin.
    pub(crate) fn plugin(&self, id: &Identity<'_>) -> Self {
        let fields = [
            ("apiVersion", "builtin"),
            ("kind", id.kind),
            ("name", id.name),
            ("namespace", id.namespace),
        ];
        Self {
            path: String::new(),
            configured_in: self.path.clone(),
            configured_by: present(&fields),
            ..self.clone()
        }
    }

    pub(crate) fn to_node(&self) -> Node {
        let mut entries = present(&[
            ("path", &self.path),
            ("repo", &self.repo),
            ("ref", &self.reference),
            ("configuredIn", &self.configured_in),
        ]);
        if !self.configured_by.is_empty() {
            entries.push(Entry::new(
                "configuredBy",
                Node::map(self.configured_by.clone()),
            ));
        }
        Node::map(entries)
    }
}

/// An origin, or a list of them, as the text of an annotation.
pub(crate) fn annotation(node: &Node) -> String {
    weir_yaml::print(node, KeyOrder::Kept)
}
