//! Values as they are read from files and flags, and merged.

mod set;

use serde_json::{Map, Value as Json};
use weir_template::{ReadOptions, Value, read_yaml};
use weir_yaml::{FileId, KeyOrder, Node, ParseOptions};

pub use self::set::{SetError, SetKind};

/// A tree of values. A number from a file is a float to templates, and one from `--set` an integer.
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
        let mut text = weir_yaml::decode(bytes, FileId::default())?;
        // Helm reads line by line, so the last one always has its break.
        if !text.ends_with('\n') {
            text.to_mut().push('\n');
        }
        let mut values = Self::default();
        for document in weir_yaml::documents(&text, &ParseOptions::default())? {
            values.merge(Self::of_document(document.text).map_err(|mut error| {
                if let ValuesError::Yaml(error) = &mut error {
                    let before = text[..document.span.start].matches('\n').count() as u32;
                    error.at.line += before;
                    if let weir_yaml::Problem::Unfinished { line, .. } = &mut error.problem {
                        *line += before;
                    }
                }
                error
            })?);
        }
        Ok(values)
    }

    /// Reads only the first document, as Flux does with `valuesFiles` and `valuesFrom`.
    pub fn parse_first(bytes: &[u8]) -> Result<Self, ValuesError> {
        Self::of_document(&weir_yaml::decode(bytes, FileId::default())?)
    }

    fn of_document(text: &str) -> Result<Self, ValuesError> {
        match read_yaml(text, ReadOptions::default())?.to_json() {
            Json::Null => Ok(Self::default()),
            Json::Object(fields) => Ok(Self(fields)),
            _ => Err(ValuesError::NotAMapping),
        }
    }

    /// Values that came as JSON, in which every number is a float.
    pub fn from_json(mut fields: Map<String, Json>) -> Self {
        fn to_floats(value: &mut Json) {
            match value {
                Json::Number(number) => *value = number.as_f64().into(),
                Json::Array(items) => items.iter_mut().for_each(to_floats),
                Json::Object(fields) => fields.values_mut().for_each(to_floats),
                _ => {}
            }
        }
        fields.values_mut().for_each(to_floats);
        Self(fields)
    }

    /// What a stored release gives back for these values: every number is a float.
    pub fn as_stored(&self) -> Self {
        Self::from_json(self.0.clone())
    }

    /// The values as they are held, to be edited.
    pub fn as_json_mut(&mut self) -> &mut Map<String, Json> {
        &mut self.0
    }

    /// The values as they are held.
    pub fn as_json(&self) -> &Map<String, Json> {
        &self.0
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
        // This takes the fraction off a whole number.
        let root = root.normalize(weir_yaml::Quoting::Kept).unwrap_or(root);
        weir_yaml::print(&root, KeyOrder::Sorted)
    }

    /// Roughly the memory that they take.
    pub(crate) fn bytes(&self) -> usize {
        fn of_fields(fields: &Map<String, Json>) -> usize {
            640 + fields
                .iter()
                .map(|(key, value)| 64 + key.len() + of_value(value))
                .sum::<usize>()
        }
        fn of_value(value: &Json) -> usize {
            match value {
                Json::Object(fields) if !fields.is_empty() => of_fields(fields),
                Json::Array(items) => items
                    .iter()
                    .map(|item| size_of::<Json>() + of_value(item))
                    .sum(),
                _ => value.as_str().map_or(0, str::len),
            }
        }
        of_fields(&self.0)
    }

    /// A copy for templates to work on.
    pub(crate) fn to_map(&self) -> weir_template::Map {
        self.0
            .iter()
            .map(|(key, value)| (&**key, Value::from_json(value)))
            .collect()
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
