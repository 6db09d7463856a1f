//! `Chart.yaml`, and the files that list or pin dependencies.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use weir_object::semver::Version;
use weir_template::{ReadOptions, Value, read_yaml, scalar_text};
use weir_yaml::{FileId, KeyOrder, Node};

/// What `Chart.yaml` says. A field that it lacks is empty. It serializes as in Helm, field for
/// field, which the digest of a release depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "these are Helm's fields, under Helm's names")]
pub struct Metadata {
    #[serde(skip_serializing_if = "is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub home: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub version: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub keywords: Vec<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub maintainers: Vec<Maintainer>,
    #[serde(skip_serializing_if = "is_empty")]
    pub icon: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub api_version: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub condition: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub tags: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub app_version: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub deprecated: bool,
    #[serde(skip_serializing_if = "is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub kube_version: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub dependencies: Vec<Dependency>,
    /// The field `type`: `application`, `library` or empty.
    #[serde(rename = "type", skip_serializing_if = "is_empty")]
    pub kind: String,
}

/// An entry of `maintainers`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "these are Helm's fields, under Helm's names")]
pub struct Maintainer {
    #[serde(skip_serializing_if = "is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub email: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub url: String,
}

/// An entry of `dependencies`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "these are Helm's fields, under Helm's names")]
pub struct Dependency {
    pub name: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub version: String,
    pub repository: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub condition: String,
    #[serde(skip_serializing_if = "is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "is_empty")]
    pub enabled: bool,
    #[serde(rename = "import-values", skip_serializing_if = "is_empty")]
    pub import_values: Vec<Import>,
    #[serde(skip_serializing_if = "is_empty")]
    pub alias: String,
}

/// An entry of `import-values`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Import {
    /// A name under the subchart's `exports`.
    Export(String),
    /// A table of the subchart, and where it goes.
    Table {
        /// The path in the subchart's values.
        child: String,
        /// The path in the parent's values.
        parent: String,
    },
}

/// Why Helm would refuse a chart's metadata.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataError {
    /// The file is not YAML.
    #[error(transparent)]
    Yaml(#[from] weir_yaml::Error),
    /// A field has the wrong type.
    #[error("{field} must be {expected}")]
    Type {
        /// The field.
        field: &'static str,
        /// What it must hold.
        expected: &'static str,
    },
    /// A field that every chart needs is empty.
    #[error("`{0}` is required")]
    Required(&'static str),
    /// The name could not be a folder's.
    #[error("the name {0:?} is not allowed")]
    Name(String),
    /// The version is not semantic.
    #[error("the version {0:?} is not a version such as 1.2.3")]
    Version(String),
    /// An alias has a character that Helm forbids.
    #[error("the alias {0:?} may hold only letters, digits, `-` and `_`")]
    Alias(String),
    /// Two dependencies would share their values.
    #[error("more than one dependency has the name or alias {0:?}")]
    RepeatedDependency(String),
}

type Result<T> = std::result::Result<T, MetadataError>;

impl Metadata {
    /// Reads and checks `Chart.yaml`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let root = document(bytes)?;
        let fields = Fields::of(&root, "the file")?;
        let mut metadata = Self {
            name: fields.line("name")?,
            home: fields.line("home")?,
            sources: fields.lines("sources")?,
            version: fields.text("version")?,
            description: fields.line("description")?,
            keywords: fields.lines("keywords")?,
            maintainers: fields.list("maintainers", Maintainer::read)?,
            icon: fields.line("icon")?,
            api_version: fields.text("apiVersion")?,
            condition: fields.line("condition")?,
            tags: fields.line("tags")?,
            app_version: fields.line("appVersion")?,
            deprecated: fields.flag("deprecated")?,
            annotations: fields.texts_by_name("annotations")?,
            kube_version: fields.line("kubeVersion")?,
            dependencies: fields.list("dependencies", Dependency::read)?,
            kind: fields.text("type")?,
        };
        if metadata.api_version.is_empty() {
            metadata.api_version = "v1".to_owned();
        }
        metadata.check()?;
        Ok(metadata)
    }

    /// Takes the dependencies of `requirements.yaml`, if it lists any.
    pub(crate) fn require(&mut self, bytes: &[u8]) -> Result<()> {
        let dependencies = parse_dependencies(bytes)?;
        if !dependencies.is_empty() {
            self.dependencies = dependencies;
        }
        self.check()
    }

    /// Whether the chart only lends its named templates to others.
    pub fn is_library(&self) -> bool {
        self.kind == "library"
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.name.is_empty() {
            return Err(MetadataError::Required("name"));
        } else if matches!(&*self.name, "." | "..") || self.name.contains(['/', '\\']) {
            return Err(MetadataError::Name(self.name.clone()));
        } else if self.version.is_empty() {
            return Err(MetadataError::Required("version"));
        } else if Version::parse(&self.version).is_err() {
            return Err(MetadataError::Version(self.version.clone()));
        } else if !matches!(&*self.kind, "" | "application" | "library") {
            return Err(mistyped("type", "`application` or `library`"));
        }
        let mut names = HashSet::new();
        for dependency in &self.dependencies {
            let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
            let name = dependency.local_name();
            if !dependency.alias.chars().all(allowed) {
                return Err(MetadataError::Alias(dependency.alias.clone()));
            } else if !names.insert(name) {
                return Err(MetadataError::RepeatedDependency(name.to_owned()));
            }
        }
        Ok(())
    }

    /// The fields under the names that they have in the file, less the empty ones.
    pub fn to_json(&self) -> Json {
        json!(self)
    }

    pub(crate) fn to_yaml(&self) -> String {
        weir_yaml::print(&Node::from_json(&self.to_json()), KeyOrder::Sorted)
    }
}

impl Maintainer {
    fn read(node: &Json) -> Result<Self> {
        let fields = Fields::of_entry(node, "each maintainer")?;
        Ok(Self {
            name: fields.line("name")?,
            email: fields.line("email")?,
            url: fields.line("url")?,
        })
    }
}

impl Dependency {
    /// The name under which the parent knows it: its alias, if it has one.
    pub fn local_name(&self) -> &str {
        if self.alias.is_empty() {
            &self.name
        } else {
            &self.alias
        }
    }

    fn read(node: &Json) -> Result<Self> {
        let fields = Fields::of_entry(node, "each dependency")?;
        let imports = fields.list("import-values", |node| Ok(Import::read(node)))?;
        Ok(Self {
            name: fields.line("name")?,
            version: fields.line("version")?,
            repository: fields.line("repository")?,
            condition: fields.line("condition")?,
            tags: fields.lines("tags")?,
            enabled: fields.flag("enabled")?,
            import_values: imports.into_iter().flatten().collect(),
            alias: fields.text("alias")?,
        })
    }
}

impl Import {
    /// The table's path in the subchart, and in the parent, where `.` is the top.
    pub(crate) fn paths(&self) -> (String, &str) {
        match self {
            Self::Export(name) => (format!("exports.{name}"), "."),
            Self::Table { child, parent } => (child.clone(), parent),
        }
    }

    /// Helm passes over an entry of any other shape.
    fn read(node: &Json) -> Option<Self> {
        if let Json::String(name) = node {
            return Some(Self::Export(name.clone()));
        }
        let path = |name| text(node.get(name)?, name).ok();
        Some(Self::Table {
            child: path("child")?,
            parent: path("parent")?,
        })
    }
}

/// The `dependencies` of a lock file, or of `requirements.yaml`.
pub(crate) fn parse_dependencies(bytes: &[u8]) -> Result<Vec<Dependency>> {
    Fields::of(&document(bytes)?, "the file")?.list("dependencies", Dependency::read)
}

fn document(bytes: &[u8]) -> Result<Json> {
    let text = weir_yaml::decode(bytes, FileId::default())?;
    Ok(read_yaml(
        &text,
        ReadOptions {
            keeps_integers: true,
            ..ReadOptions::default()
        },
    )?
    .to_json())
}

fn mistyped(field: &'static str, expected: &'static str) -> MetadataError {
    MetadataError::Type { field, expected }
}

fn is_empty<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

/// A mapping, read as Go reads a struct: names match in any case, and null is as good as absent.
struct Fields<'a>(&'a Json);

impl<'a> Fields<'a> {
    fn of(node: &'a Json, what: &'static str) -> Result<Self> {
        match node {
            Json::Null => Ok(Self(node)),
            _ => Self::of_entry(node, what),
        }
    }

    fn of_entry(node: &'a Json, what: &'static str) -> Result<Self> {
        match node {
            Json::Object(_) => Ok(Self(node)),
            _ => Err(mistyped(what, "a mapping")),
        }
    }

    fn get(&self, name: &str) -> &'a Json {
        let mut fields = self.0.as_object().into_iter().flatten();
        let found = fields.rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or(&Json::Null, |(_, value)| value)
    }

    fn text(&self, name: &'static str) -> Result<String> {
        text(self.get(name), name)
    }

    fn line(&self, name: &'static str) -> Result<String> {
        Ok(one_line(&self.text(name)?))
    }

    fn lines(&self, name: &'static str) -> Result<Vec<String>> {
        self.list(name, |node| Ok(one_line(&text(node, name)?)))
    }

    fn flag(&self, name: &'static str) -> Result<bool> {
        match self.get(name) {
            Json::Null => Ok(false),
            Json::Bool(flag) => Ok(*flag),
            _ => Err(mistyped(name, "true or false")),
        }
    }

    fn list<T>(&self, name: &'static str, read: impl Fn(&Json) -> Result<T>) -> Result<Vec<T>> {
        match self.get(name) {
            Json::Null => Ok(Vec::new()),
            Json::Array(items) => items.iter().map(read).collect(),
            _ => Err(mistyped(name, "a list")),
        }
    }

    fn texts_by_name(&self, name: &'static str) -> Result<BTreeMap<String, String>> {
        let fields = Self::of(self.get(name), name)?.0.as_object();
        let entry = |(key, value): (&String, _)| Ok((key.clone(), text(value, name)?));
        fields.into_iter().flatten().map(entry).collect()
    }
}

fn text(node: &Json, field: &'static str) -> Result<String> {
    scalar_text(&Value::from_json(node)).ok_or(mistyped(field, "text"))
}

fn one_line(text: &str) -> String {
    let spaced = text
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c });
    spaced.filter(|c| !c.is_control()).collect()
}
