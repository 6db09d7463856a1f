use std::fmt;

use weir_yaml::Node;

/// The group and version in an `apiVersion`. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The names of an object. A part that it lacks is empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    /// The API group.
    pub group: &'a str,
    /// The API version.
    pub version: &'a str,
    /// The kind.
    pub kind: &'a str,
    /// The namespace.
    pub namespace: &'a str,
    /// The name.
    pub name: &'a str,
}

impl<'a> Identity<'a> {
    /// The names that `object` declares.
    pub fn of(object: &'a Node) -> Self {
        let text = |node: Option<&'a Node>, key| {
            let value = node
                .and_then(|node| node.get(key))
                .filter(|value| !value.is_null());
            value.map_or("", |value| value.text().as_str())
        };
        let metadata = object.get("metadata");
        let (group, version) = split_api_version(text(Some(object), "apiVersion"));
        Self {
            group,
            version,
            kind: text(Some(object), "kind"),
            namespace: text(metadata, "namespace"),
            name: text(metadata, "name"),
        }
    }
}

/// `Kind/namespace/name`, as Flux names an object.
impl fmt::Display for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}
