//! The manifests of `deploy/`, which the binary carries and builds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use clap::ValueEnum;
use serde_json::json;
use weir_build::{Build, Entry, EntryKind, InputError, Inputs};

macro_rules! embed {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../../", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "config/crd/kustomization.yaml",
    "config/rbac/account.yaml",
    "config/rbac/kustomization.yaml",
    "deploy/base/controller/deployment.yaml",
    "deploy/base/controller/kustomization.yaml",
    "deploy/base/kustomization.yaml",
    "deploy/base/namespace.yaml",
    "deploy/base/network-policy.yaml",
    "deploy/components/beside-flux/kustomization.yaml",
    "deploy/components/monitoring/alerts.yaml",
    "deploy/components/monitoring/dashboard.json",
    "deploy/components/monitoring/kustomization.yaml",
    "deploy/components/monitoring/pod-monitor.yaml",
    "deploy/components/multi-tenant/kustomization.yaml",
    "deploy/components/shards/kustomization.yaml",
    "deploy/components/shards/shard1/kustomization.yaml",
    "deploy/components/two-replicas/disruption-budget.yaml",
    "deploy/components/two-replicas/kustomization.yaml",
    "deploy/components/webhook/kustomization.yaml",
    "deploy/components/webhook/service.yaml",
];

/// The main one, and that of `shards`.
pub(super) const DEPLOYMENTS: [&str; 2] = ["weir", "weir-shard1"];
/// How the image of `deploy/` starts.
pub(super) const PLACEHOLDER: &str = "image.invalid/";

/// A folder of `deploy/components`. They are applied in this order, so that the later ones patch
/// the Deployment that the first adds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Component {
    /// A second Deployment, for objects labelled sharding.fluxcd.io/key=shard1
    Shards,
    /// No CRDs and no namespace; sources and alerts stay with Flux's controllers
    BesideFlux,
    /// A standby for each leader
    TwoReplicas,
    /// Confine each Kustomization and release to its namespace's sources and accounts
    MultiTenant,
    /// A PodMonitor, alert rules and a dashboard
    Monitoring,
    /// Take pushes from Git hosts and registries; needs the Secret weir-webhook
    Webhook,
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.to_possible_value().iter()).try_for_each(|value| f.write_str(value.get_name()))
    }
}

impl Component {
    /// The CRDs that it relies on and does not bring, each with the way to get it.
    pub(super) fn needs(self) -> &'static [(&'static str, &'static str)] {
        const OPERATOR: &str = "install the Prometheus Operator";
        match self {
            Self::BesideFlux => &[
                (
                    "gitrepositories.source.toolkit.fluxcd.io",
                    "install Flux's source-controller",
                ),
                (
                    "kustomizations.kustomize.toolkit.fluxcd.io",
                    "run `weir install --crds-only`",
                ),
            ],
            Self::Monitoring => &[
                ("podmonitors.monitoring.coreos.com", OPERATOR),
                ("prometheusrules.monitoring.coreos.com", OPERATOR),
            ],
            Self::Shards | Self::TwoReplicas | Self::MultiTenant | Self::Webhook => &[],
        }
    }
}

pub(super) fn crds() -> Result<Build, weir_build::Error> {
    build(&json!({"resources": ["config/crd"]}))
}

/// What to build.
#[derive(Default)]
pub(super) struct Choice {
    pub(super) components: BTreeSet<Component>,
    /// With none, the Deployments keep their placeholder.
    pub(super) image: Option<String>,
    /// By Deployment, in place of those that the components give it.
    pub(super) arguments: BTreeMap<&'static str, Vec<String>>,
    /// The names of the CRDs to leave out.
    pub(super) omitted_crds: Vec<String>,
}

impl Choice {
    pub(super) fn of(components: impl IntoIterator<Item = Component>) -> Self {
        Self {
            components: components.into_iter().collect(),
            ..Self::default()
        }
    }
}

pub(super) fn controller(choice: &Choice) -> Result<Build, weir_build::Error> {
    let folders: Vec<_> = (choice.components.iter())
        .map(|component| format!("deploy/components/{component}"))
        .collect();
    let replace = |name: &str, field: &str, value: serde_json::Value| {
        let path = format!("/spec/template/spec/containers/0/{field}");
        let operations = json!([{"op": "replace", "path": path, "value": value}]);
        json!({"target": {"kind": "Deployment", "name": name}, "patch": operations.to_string()})
    };
    let image = (choice.image.iter()).map(|image| replace(".*", "image", json!(image)));
    let arguments =
        (choice.arguments.iter()).map(|(name, list)| replace(name, "args", json!(list)));
    let patches: Vec<_> = image.chain(arguments).collect();
    let mut built =
        build(&json!({"resources": ["deploy/base"], "components": folders, "patches": patches}))?;
    let is_omitted = |name: &str| choice.omitted_crds.iter().any(|crd| crd == name);
    built
        .objects
        .retain(|object| !is_omitted(object.identity().name));
    Ok(built)
}

fn build(kustomization: &serde_json::Value) -> Result<Build, weir_build::Error> {
    let crds = weir_api::crds().map(|crd| {
        let path = format!("config/crd/{}.yaml", crd.spec.names.plural);
        (path, json!(crd).to_string())
    });
    let top = ("kustomization.yaml".to_owned(), kustomization.to_string());
    let files = Embedded {
        generated: crds.chain([top]).collect(),
    };
    weir_build::build(&files, "", &weir_build::Options::default())
}

/// The embedded files and the CRDs, below a kustomization file that picks from them.
struct Embedded {
    generated: Vec<(String, String)>,
}

impl Embedded {
    fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let generated = self.generated.iter();
        generated
            .map(|(path, text)| (&**path, &**text))
            .chain(FILES.iter().copied())
    }
}

impl Inputs for Embedded {
    fn resolve(&self, path: &str) -> Result<Option<Entry>, InputError> {
        let kind = self
            .files()
            .find_map(|(file, _)| match file.strip_prefix(path)? {
                "" => Some(EntryKind::File),
                rest => (path.is_empty() || rest.starts_with('/')).then_some(EntryKind::Directory),
            });
        Ok(kind.map(|kind| Entry {
            path: path.to_owned(),
            kind,
        }))
    }

    fn read(&self, path: &str, _limit: usize) -> Result<Vec<u8>, InputError> {
        let found = self.files().find(|(file, _)| *file == path);
        Ok(found.ok_or("no such file")?.1.into())
    }

    fn list(&self, _path: &str) -> Result<Vec<Entry>, InputError> {
        Err("embedded files are read by name only".into())
    }
}
