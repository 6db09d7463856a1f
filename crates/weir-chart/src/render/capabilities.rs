//! What a chart is told of the cluster.

use std::str::FromStr;

use weir_template::Value;

use super::RenderError;

const HELM_VERSION: &str = "v4.2.0";

/// What Helm assumes without a cluster, in its order: groups, and the versions of each.
const KNOWN_APIS: [(&str, &str); 23] = [
    ("", "v1"),
    ("admissionregistration.k8s.io/", "v1 v1alpha1 v1beta1"),
    ("internal.apiserver.k8s.io/", "v1alpha1"),
    ("apps/", "v1 v1beta1 v1beta2"),
    ("authentication.k8s.io/", "v1 v1alpha1 v1beta1"),
    ("authorization.k8s.io/", "v1 v1beta1"),
    ("autoscaling/", "v1 v2"),
    ("batch/", "v1 v1beta1"),
    ("certificates.k8s.io/", "v1 v1beta1 v1alpha1"),
    ("coordination.k8s.io/", "v1alpha2 v1beta1 v1"),
    ("discovery.k8s.io/", "v1 v1beta1"),
    ("events.k8s.io/", "v1 v1beta1"),
    ("extensions/", "v1beta1"),
    (
        "flowcontrol.apiserver.k8s.io/",
        "v1 v1beta1 v1beta2 v1beta3",
    ),
    ("networking.k8s.io/", "v1 v1beta1"),
    ("node.k8s.io/", "v1 v1alpha1 v1beta1"),
    ("policy/", "v1 v1beta1"),
    ("rbac.authorization.k8s.io/", "v1 v1beta1 v1alpha1"),
    ("resource.k8s.io/", "v1 v1beta2 v1beta1 v1alpha3"),
    ("scheduling.k8s.io/", "v1alpha2 v1beta1 v1"),
    ("storage.k8s.io/", "v1beta1 v1 v1alpha1"),
    ("storagemigration.k8s.io/", "v1beta1"),
    ("apiextensions.k8s.io/", "v1beta1 v1"),
];

/// `.Capabilities`. The default is that of `helm template`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The cluster's version.
    pub kube_version: KubeVersion,
    /// What it serves, as `group/version` and `group/version/Kind`.
    pub api_versions: Vec<String>,
}

/// A version of Kubernetes, such as `1.34` or `v1.33.4-gke.1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubeVersion {
    pub(super) written: String,
    /// At least two.
    numbers: Vec<u64>,
}

impl FromStr for KubeVersion {
    type Err = RenderError;

    fn from_str(text: &str) -> Result<Self, RenderError> {
        let bare = text.trim().strip_prefix('v').unwrap_or(text.trim());
        let end = bare
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(bare.len());
        let numbers: Vec<u64> = bare[..end]
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        if numbers.len() < 2 || bare.starts_with('0') && !bare.starts_with("0.") {
            return Err(RenderError::KubeVersionSyntax(text.to_owned()));
        }
        Ok(Self {
            written: format!("v{}", text.strip_prefix('v').unwrap_or(text)),
            numbers,
        })
    }
}

impl KubeVersion {
    /// With only its numbers.
    pub(super) fn plain(&self) -> String {
        let numbers: Vec<_> = self.numbers.iter().map(u64::to_string).collect();
        format!("v{}", numbers.join("."))
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        let versions = |(group, versions): (&'static str, &'static str)| {
            versions.split(' ').map(move |it| [group, it].concat())
        };
        Self {
            kube_version: KubeVersion {
                written: "v1.36.0".to_owned(),
                numbers: vec![1, 36, 0],
            },
            api_versions: KNOWN_APIS.into_iter().flat_map(versions).collect(),
        }
    }
}

impl Capabilities {
    pub(super) fn to_value(&self) -> Value {
        let version = &self.kube_version;
        Value::from(&weir_template::Capabilities {
            kube_version: version.written.clone(),
            plain_kube_version: version.plain(),
            major: version.numbers[0].to_string(),
            minor: version.numbers[1].to_string(),
            api_versions: self.api_versions.clone(),
            helm_version: HELM_VERSION.to_owned(),
        })
    }
}
