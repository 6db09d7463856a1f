//! Where each kind keeps its revision and its edges.

use kube::core::DynamicObject;
use serde_json::{Value, json};
use weir_api::kinds::{self, HELM_CHART, HELM_RELEASE, HELM_REPOSITORY, KUSTOMIZATION, Kind};

/// JSON pointers into an object.
pub(crate) struct Layout {
    pub(crate) revision: &'static str,
    /// A reference with a `kind`.
    pub(crate) source: fn(&DynamicObject) -> Option<Value>,
    /// A list of references to its own kind.
    pub(crate) depends_on: Option<&'static str>,
    /// Whether this object is mere data, on which no controller reports.
    pub(crate) is_static: fn(&Value) -> bool,
}

/// A kind of source needs a row only where it differs from this.
const SOURCE: Layout = Layout {
    revision: "/status/artifact/revision",
    source: |_| None,
    depends_on: None,
    is_static: |_| false,
};

const ROWS: &[(&Kind, Layout)] = &[
    (
        &HELM_CHART,
        Layout {
            source: source_ref,
            ..SOURCE
        },
    ),
    (
        &HELM_REPOSITORY,
        Layout {
            is_static: |object| object["spec"]["type"] == "oci",
            ..SOURCE
        },
    ),
    (
        &KUSTOMIZATION,
        Layout {
            revision: "/status/lastAppliedRevision",
            source: source_ref,
            depends_on: Some("/spec/dependsOn"),
            is_static: |_| false,
        },
    ),
    (
        &HELM_RELEASE,
        Layout {
            revision: "/status/history/0/chartVersion",
            source: chart_of,
            depends_on: Some("/spec/dependsOn"),
            is_static: |_| false,
        },
    ),
];

fn source_ref(object: &DynamicObject) -> Option<Value> {
    object.data.pointer("/spec/sourceRef").cloned()
}

/// `spec.chart` stands for a HelmChart beside its source.
fn chart_of(release: &DynamicObject) -> Option<Value> {
    let (spec, own) = (&release.data["spec"], &release.metadata);
    let made = || {
        let source = spec.pointer("/chart/spec/sourceRef")?;
        let name = format!("{}-{}", own.namespace.as_ref()?, own.name.as_ref()?);
        Some(json!({"kind": HELM_CHART.name, "name": name, "namespace": source["namespace"]}))
    };
    spec.get("chartRef").cloned().or_else(made)
}

/// The kinds that a graph shows: every source, and whatever else has a row.
pub fn kinds() -> impl Iterator<Item = &'static Kind> {
    let rows = ROWS.iter().map(|(kind, _)| *kind);
    kinds::sources().chain(rows.filter(|kind| kinds::sources().all(|source| source != *kind)))
}

pub(crate) fn of(kind: &Kind) -> &'static Layout {
    let row = ROWS.iter().find(|(own, _)| *own == kind);
    row.map_or(&SOURCE, |(_, layout)| layout)
}
