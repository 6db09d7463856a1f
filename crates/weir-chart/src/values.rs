//! Values as they are read from files and merged.

use serde_json::{Map, Value as Json};
use weir_yaml::{Dialect, FileId, KeyOrder, Node, ParseOptions};

/// A tree of values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(pub(crate) Map<String, Json>);

/// A values file that cannot be read. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValuesError {
    /// It is not YAML.
    #[error(transparent)]
    Yaml(#[from] weir_yaml::Error),
    /// It holds a list or a scalar.
    #[error("values must be a mapping")]
    NotAMapping,
}

impl Values {
    /// Reads a values file. Its documents are merged in order.
    pub fn parse(bytes: &[u8]) -> Result<Self, ValuesError> {
        let text = weir_yaml::decode(bytes, FileId::default())?;
        let mut values = Self::default();
        for document in weir_yaml::parse(&text, &yaml_options())? {
            values.merge(Self::of_document(&document)?);
        }
        Ok(values)
    }

    /// Reads only the first document, as Flux does with `valuesFiles`.
    pub(crate) fn parse_first(bytes: &[u8]) -> Result<Self, ValuesError> {
        let text = weir_yaml::decode(bytes, FileId::default())?;
        Self::of_document(&weir_yaml::parse_first(&text, &yaml_options())?)
    }

    fn of_document(document: &Node) -> Result<Self, ValuesError> {
        match document.to_json() {
            Json::Null => Ok(Self::default()),
            Json::Object(fields) => Ok(Self(fields)),
            _ => Err(ValuesError::NotAMapping),
        }
    }

    /// Lays `other` over these values: mappings merge, and anything else replaces.
    pub fn merge(&mut self, other: Self) {
        merge(&mut self.0, other.0);
    }

    /// The text of a values file.
    pub fn to_yaml(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let root = Node::from_json(&Json::Object(self.0.clone()));
        weir_yaml::print(&root, KeyOrder::Sorted)
    }
}

pub(crate) fn yaml_options() -> ParseOptions {
    ParseOptions {
        dialect: Dialect::Kubectl,
        ..ParseOptions::default()
    }
}

fn merge(base: &mut Map<String, Json>, over: Map<String, Json>) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Json::Object(inner)), Json::Object(value)) => merge(inner, value),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
