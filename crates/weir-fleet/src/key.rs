//! The names by which objects refer to one another.

use std::fmt;

use weir_api::KubeConfig;
use weir_object::Identity;
use weir_yaml::Node;

/// Where Flux's own objects are, unless they say otherwise.
pub(crate) const FLUX_SYSTEM: &str = "flux-system";

/// Names a Kustomization, or another object that one refers to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The kubeconfig's Secret, for an object in another cluster than the folder's own.
    pub cluster: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Key {
    pub(crate) fn of(cluster: &str, object: &Node) -> Self {
        let id = Identity::of(object);
        let home = Self {
            cluster: cluster.to_owned(),
            namespace: FLUX_SYSTEM.to_owned(),
            name: String::new(),
        };
        home.beside(Some(id.namespace), id.name)
    }

    /// The cluster that an owner of this name writes to.
    pub fn target(&self, remote: Option<&KubeConfig>) -> String {
        match remote.and_then(KubeConfig::source) {
            Some((_, name)) => self.beside(None, name).to_string(),
            None => self.cluster.clone(),
        }
    }

    /// What a reference in this object names.
    pub fn beside(&self, namespace: Option<&str>, name: &str) -> Self {
        let namespace = namespace.filter(|given| !given.is_empty());
        Self {
            cluster: self.cluster.clone(),
            namespace: namespace.unwrap_or(&self.namespace).to_owned(),
            name: name.to_owned(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)?;
        match self.cluster.as_str() {
            "" => Ok(()),
            cluster => write!(f, " (in the cluster of {cluster})"),
        }
    }
}
