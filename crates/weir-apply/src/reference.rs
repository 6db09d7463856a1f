//! The address of an object, and its form in Flux's inventory.

use std::fmt;

use serde_json::Value;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// Where an object is on an API server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectRef {
    /// Empty for the core group.
    pub group: String,
    /// The version to address it by, which is no part of its identity.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// Takes the group and version from `api_version`.
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// Where a manifest or a live object says that it is.
    pub fn of(object: &Value) -> Self {
        let field = |pointer| text(object, pointer);
        Self::new(
            field("/apiVersion"),
            field("/kind"),
            field("/metadata/namespace"),
            field("/metadata/name"),
        )
    }

    /// Reads an inventory entry. An RBAC name stays as it is stored, with `__` for each `:`.
    pub fn from_inventory(id: &str, version: &str) -> Option<Self> {
        let (namespace, rest) = id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(Self {
            group: group.to_owned(),
            ..Self::new(version, kind, namespace, name)
        })
    }

    /// The object's identity within one cluster, as Flux's inventory writes it.
    pub fn inventory_id(&self) -> String {
        let name = match self.group.as_str() {
            RBAC_GROUP => &self.name.replace(':', "__"),
            _ => &self.name,
        };
        format!("{}_{name}_{}_{}", self.namespace, self.group, self.kind)
    }

    /// The objects that share this inventory id, likeliest first: in an RBAC name, each `__`
    /// is either itself or a colon.
    pub(crate) fn homonyms(&self) -> Vec<Self> {
        const MOST_MIXED: usize = 64;
        if self.group != RBAC_GROUP {
            return vec![self.clone()];
        }
        let stored = self.name.replace(':', "__");
        let (mut names, mut begun) = (Vec::new(), vec![(String::new(), stored.as_str())]);
        while names.len() < MOST_MIXED
            && let Some((head, rest)) = begun.pop()
        {
            match rest.split_once("__") {
                None => names.push(head + rest),
                Some((before, after)) => {
                    // Only one underscore is settled, since the next may begin a colon.
                    begun.push((format!("{head}{before}_"), &rest[before.len() + 1..]));
                    begun.push((format!("{head}{before}:"), after));
                }
            }
        }
        if !names.contains(&stored) {
            names.push(stored);
        }
        let named = |name| Self {
            name,
            ..self.clone()
        };
        names.into_iter().map(named).collect()
    }

    /// As in a manifest.
    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// What tells its kind from all others.
    pub fn group_kind(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    /// Whether it is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.group_kind() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub(crate) fn is_role(&self) -> bool {
        matches!(self.group_kind(), (RBAC_GROUP, "Role" | "ClusterRole"))
    }

    /// Whether it is expected to finish and go, so that making it again would repeat its work.
    pub(crate) fn runs_once(&self) -> bool {
        matches!(self.group_kind(), ("batch", "Job") | ("", "Pod"))
    }

    /// Whether Kubernetes itself defines the kind. Some CRDs also live under `k8s.io`.
    pub fn is_built_in(&self) -> bool {
        const UNDER_K8S_IO: [&str; 14] = [
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        ];
        let prefix = self.group.strip_suffix(".k8s.io");
        !self.group.contains('.') || prefix.is_some_and(|prefix| UNDER_K8S_IO.contains(&prefix))
    }
}

/// `Kind/namespace/name`, or `Kind/name`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// The string at `pointer`, or an empty one.
pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    let found = object.pointer(pointer).and_then(Value::as_str);
    found.unwrap_or_default()
}

/// The items of the list at `pointer`, or none.
pub(crate) fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    let found = object.pointer(pointer).and_then(Value::as_array);
    found.map(Vec::as_slice).unwrap_or_default()
}

/// `key` as one step of a JSON pointer.
pub(crate) fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

#[cfg(test)]
mod tests {
    use super::ObjectRef;

    #[test]
    fn inventory_ids_are_fluxs() {
        let rbac = "rbac.authorization.k8s.io/v1";
        for (object, id) in [
            (
                ObjectRef::new("v1", "Namespace", "", "prod"),
                "_prod__Namespace",
            ),
            (
                ObjectRef::new("apps/v1", "Deployment", "prod", "web"),
                "prod_web_apps_Deployment",
            ),
            (
                ObjectRef::new("a.io/v1", "Thing", "prod", "x_y__z"),
                "prod_x_y__z_a.io_Thing",
            ),
            (
                ObjectRef::new(rbac, "ClusterRole", "", "a:b"),
                "_a__b_rbac.authorization.k8s.io_ClusterRole",
            ),
            (
                ObjectRef::new(rbac, "Role", "n", "a_:b"),
                "n_a___b_rbac.authorization.k8s.io_Role",
            ),
            (
                ObjectRef::new(rbac, "Role", "n", "a__b:c"),
                "n_a__b__c_rbac.authorization.k8s.io_Role",
            ),
        ] {
            assert_eq!(object.inventory_id(), id);
            let read = ObjectRef::from_inventory(id, "v1").unwrap();
            assert!(read.homonyms().contains(&object), "{id}");
        }
        assert_eq!(ObjectRef::from_inventory("a_b", "v1"), None);
    }
}
