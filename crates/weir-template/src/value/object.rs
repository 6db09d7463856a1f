//! The Go structs that a template can meet.

use std::rc::Rc;

use jiff::Zoned;
use weir_object::semver::Version;

use super::{List, ListKind, Value};

pub(crate) const CERTIFICATE: &str = "sprig.certificate";
pub(crate) const KUBE_VERSION: &str = "common.KubeVersion";

/// A struct, or a pointer to one.
#[derive(Debug)]
pub struct Object(pub(crate) Shape);

#[derive(Debug)]
pub(crate) enum Shape {
    Record(Record),
    Time(Zoned),
    Version {
        version: Version,
        original: String,
        is_pointer: bool,
    },
}

/// A struct that has only fields.
#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) type_name: &'static str,
    pub(crate) fields: Vec<Field>,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    /// Empty for a private field.
    pub(crate) json_name: &'static str,
    pub(crate) value: Value,
}

impl Shape {
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Record(record) => record.type_name,
            Self::Time(_) => "time.Time",
            Self::Version {
                is_pointer: true, ..
            } => "*semver.Version",
            Self::Version { .. } => "semver.Version",
        }
    }
}

impl Record {
    pub(crate) fn value(
        type_name: &'static str,
        fields: impl IntoIterator<Item = (&'static str, &'static str, Value)>,
    ) -> Value {
        let field = |(name, json_name, value)| Field {
            name,
            json_name,
            value,
        };
        let fields = fields.into_iter().map(field).collect();
        Shape::Record(Self { type_name, fields }).into()
    }

    pub(crate) fn public_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields
            .iter()
            .filter(|field| !field.json_name.is_empty())
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<&Value> {
        let found = self
            .public_fields()
            .find(|field| field.name.as_bytes() == name)?;
        Some(&found.value)
    }
}

impl From<Shape> for Value {
    fn from(shape: Shape) -> Self {
        Self::Object(Rc::new(Object(shape)))
    }
}

/// What `.Capabilities` tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The cluster's version in full, such as `v1.33.4-gke.1`.
    pub kube_version: String,
    /// The same, with only its numbers.
    pub plain_kube_version: String,
    /// Its first number.
    pub major: String,
    /// Its second number.
    pub minor: String,
    /// What the cluster serves, as `group/version` and `group/version/Kind`.
    pub api_versions: Vec<String>,
    /// The version of Helm that is played.
    pub helm_version: String,
}

impl From<&Capabilities> for Value {
    fn from(it: &Capabilities) -> Self {
        let text = |text: &str| Value::from(text);
        let kube = [
            ("Version", "Version", text(&it.kube_version)),
            ("normalizedVersion", "", text(&it.plain_kube_version)),
            ("Major", "Major", text(&it.major)),
            ("Minor", "Minor", text(&it.minor)),
        ];
        let helm = [
            ("Version", "version", text(&it.helm_version)),
            ("GitCommit", "git_commit", text("")),
            ("GitTreeState", "git_tree_state", text("clean")),
            ("GoVersion", "go_version", text("go1.26")),
            ("KubeClientVersion", "kube_client_version", text("v1.36")),
        ];
        let versions = it
            .api_versions
            .iter()
            .map(|version| text(version))
            .collect();
        let fields = [
            ("KubeVersion", Record::value(KUBE_VERSION, kube)),
            (
                "APIVersions",
                List::new(ListKind::ApiVersions, versions).into(),
            ),
            ("HelmVersion", Record::value("version.BuildInfo", helm)),
        ];
        Record::value(
            "*common.Capabilities",
            fields.map(|(name, value)| (name, name, value)),
        )
    }
}
