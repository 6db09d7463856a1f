//! Manifests that many scenarios use. `$NS` stands for the namespace of the test.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::objects::yaml;

/// A kustomization that asks for no objects.
pub(crate) const NOTHING: &str = "resources: []\n";

/// `metadata` is more fields for it, in flow style.
pub(crate) fn config_map_with(name: &str, value: &str, metadata: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: '{name}', namespace: $NS, {metadata}}}\ndata: {{key: '{value}'}}\n"
    )
}

pub(crate) fn config_map(name: &str, value: &str) -> String {
    config_map_with(name, value, "")
}

pub(crate) const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: $NS
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: web:1
        ports:
        - containerPort: 80
        env:
        - {name: MODE, value: plain}
      - name: sidecar
        image: sidecar:1
";

/// The kind `Widget`, in a group of the test's own, with a status that any writer may set.
pub(crate) const WIDGET_CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

pub(crate) const WIDGET: &str = "{apiVersion: $NS.test/v1, kind: Widget, metadata: {name: one, namespace: $NS}, spec: {size: 1}}";

pub(crate) fn with_defaults(defaults: Value, mut spec: Value) -> Value {
    for (field, default) in defaults.as_object().unwrap() {
        if spec.get(field).is_none() {
            spec[field] = default.clone();
        }
    }
    spec
}

/// `spec` is YAML that adds to or replaces the usual fields.
pub(crate) fn kustomization(name: &str, spec: &str) -> String {
    let defaults = json!({"interval": "1h", "prune": true, "path": name, "sourceRef": {"kind": "GitRepository", "name": "repo"}});
    let object = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": "$NS"},
        "spec": with_defaults(defaults, yaml(spec)),
    });
    format!("---\n{}", serde_yaml::to_string(&object).unwrap())
}

pub(crate) fn git_repository(name: &str, spec: Value) -> String {
    let object = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": {"name": name},
        "spec": with_defaults(json!({"interval": "1h", "ref": {"branch": "main"}}), spec),
    });
    serde_yaml::to_string(&object).unwrap()
}

pub(crate) fn secret(name: &str, entries: &BTreeMap<String, String>) -> String {
    let object = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": entries});
    serde_yaml::to_string(&object).unwrap()
}

pub(crate) fn secret_of(name: &str, key: &str, value: &str) -> String {
    secret(name, &BTreeMap::from([(key.to_owned(), value.to_owned())]))
}
