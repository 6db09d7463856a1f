//! The names that an object has of other objects.

use weir_object::Identity;
use weir_yaml::Node;

use super::pods;
use crate::values::text;

/// Where an object names another. `*` is each item of a list.
struct Field {
    /// Of the map that holds the name.
    path: &'static str,
    name: &'static str,
    /// If empty, the map has it as `kind`.
    kind: &'static str,
}

const fn field(path: &'static str, name: &'static str, kind: &'static str) -> Field {
    Field { path, name, kind }
}

const IN_KUSTOMIZATION: [Field; 3] = [
    field("spec.sourceRef", "name", ""),
    field("spec.postBuild.substituteFrom.*", "name", ""),
    field("spec.healthChecks.*", "name", ""),
];
const IN_RELEASE: [Field; 3] = [
    field("spec.chart.spec.sourceRef", "name", ""),
    field("spec.chartRef", "name", ""),
    field("spec.valuesFrom.*", "name", ""),
];
const IN_POD: [Field; 6] = [
    field("", "serviceAccountName", "ServiceAccount"),
    field("volumes.*.configMap", "name", "ConfigMap"),
    field("volumes.*.secret", "secretName", "Secret"),
    field(
        "volumes.*.persistentVolumeClaim",
        "claimName",
        "PersistentVolumeClaim",
    ),
    field(
        "volumes.*.projected.sources.*.configMap",
        "name",
        "ConfigMap",
    ),
    field("volumes.*.projected.sources.*.secret", "name", "Secret"),
];
const IN_CONTAINER: [Field; 4] = [
    field("envFrom.*.configMapRef", "name", "ConfigMap"),
    field("envFrom.*.secretRef", "name", "Secret"),
    field("env.*.valueFrom.configMapKeyRef", "name", "ConfigMap"),
    field("env.*.valueFrom.secretKeyRef", "name", "Secret"),
];

pub(super) struct Mention<'a> {
    pub(super) kind: &'a str,
    /// Empty if it is the object's own.
    pub(super) namespace: &'a str,
    /// The scalar that has the name.
    pub(super) name: &'a Node,
    /// Whether it names what a Kustomization applies, which may be in another cluster.
    pub(super) is_applied: bool,
}

/// The nodes at a path of names and `*`.
pub(super) fn select<'a>(node: &'a Node, path: &str) -> Vec<&'a Node> {
    let steps = path.split('.').filter(|step| !step.is_empty());
    steps.fold(vec![node], |nodes, step| match step {
        "*" => nodes.into_iter().flat_map(Node::items).collect(),
        _ => nodes.into_iter().filter_map(|it| it.get(step)).collect(),
    })
}

pub(super) fn mentions(object: &Node) -> Vec<Mention<'_>> {
    let id = Identity::of(object);
    let (mut holders, mut namespaces) = (Vec::<(_, &[Field])>::new(), vec!["metadata.namespace"]);
    match (id.group, id.kind, pods::spec(object)) {
        ("kustomize.toolkit.fluxcd.io", "Kustomization", _) => {
            holders.push((object, &IN_KUSTOMIZATION))
        }
        ("helm.toolkit.fluxcd.io", "HelmRelease", _) => {
            holders.push((object, &IN_RELEASE));
            namespaces.push("spec.targetNamespace");
        }
        (.., Some(pod)) => {
            holders.push((pod, &IN_POD));
            holders.extend(pods::containers(pod).map(|it| (it, &IN_CONTAINER[..])));
        }
        _ => {}
    }
    let namespaces = namespaces.into_iter().flat_map(|path| select(object, path));
    let mut found = Vec::from_iter(namespaces.map(|name| Mention {
        kind: "Namespace",
        namespace: "",
        name,
        is_applied: false,
    }));
    for (holder, field) in holders
        .into_iter()
        .flat_map(|(holder, fields)| fields.iter().map(move |it| (holder, it)))
    {
        for map in select(holder, field.path) {
            found.extend(map.get(field.name).map(|name| Mention {
                kind: if field.kind.is_empty() {
                    text(map, &["kind"])
                } else {
                    field.kind
                },
                namespace: text(map, &["namespace"]),
                name,
                is_applied: field.path.contains("healthChecks"),
            }));
        }
    }
    found
}
