//! The graph for other programs.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::details::Details;
use crate::graph::Graph;
use crate::id::Id;
use crate::resource::State;

/// An object with `causes` and `resources`.
pub fn json(graph: &Graph) -> Value {
    let all = |ids: &[Id]| Vec::from_iter(ids.iter().map(Id::to_string));
    let time = |time: Option<Timestamp>| time.map(|time| time.to_string());
    let causes = graph.causes.iter().map(|cause| {
        let resource = &graph.resources[&cause.id];
        json!({
            "id": cause.id.to_string(), "reason": resource.reason,
            "message": graph.message(cause), "holdsUp": all(&cause.waiting),
        })
    });
    let held = |it: &crate::Notice| json!({"reason": it.reason, "message": it.message, "since": time(it.since)});
    let resources = graph.resources.iter().map(|(id, resource)| {
        json!({
            "id": id.to_string(), "kind": id.kind, "namespace": id.namespace, "name": id.name,
            "ready": resource.state == State::Ready, "state": resource.state.word(), "suspended": resource.is_suspended,
            "reason": resource.reason, "message": resource.message, "revision": resource.revision,
            "created": time(resource.created), "since": time(resource.since),
            "changeHeld": resource.change_held.as_ref().map(held), "pruneHeld": resource.prune_held.as_ref().map(held),
            "source": resource.source.as_ref().map(Id::to_string),
            "dependsOn": all(&resource.depends_on), "waitsOn": all(&resource.waits_on),
        })
    });
    json!({"causes": Vec::from_iter(causes), "resources": Vec::from_iter(resources)})
}

/// What [`Details`] has, to stand beside the resource's other fields.
pub fn details_json(details: &Details) -> Value {
    let warnings = details.warnings.iter().map(|it| {
        json!({"reason": it.reason, "message": it.message, "since": it.since.map(|time| time.to_string())})
    });
    json!({"objects": details.objects, "warnings": Vec::from_iter(warnings), "next": details.next})
}

/// A flowchart. A dotted arrow leads from a source, and a solid one from a dependency.
pub fn mermaid(graph: &Graph) -> String {
    let numbers: BTreeMap<_, _> = graph.resources.keys().zip(0..).collect();
    let escape = |c: char| match c {
        _ if c.is_ascii_alphanumeric() || "/.-".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    let mut text = "flowchart LR\n".to_owned();
    for (id, resource) in &graph.resources {
        let (open, close) = if id.is_owner() {
            ("[", "]")
        } else {
            ("[(", ")]")
        };
        let (label, state): (String, _) = (
            id.to_string().chars().map(escape).collect(),
            resource.state.word(),
        );
        text += &format!(
            "  n{}{open}\"{label}<br>{state}\"{close}:::{state}\n",
            numbers[id]
        );
    }
    for (id, resource) in &graph.resources {
        let edges = resource.source.iter().map(|from| (from, "-.->"));
        let edges = edges.chain(resource.depends_on.iter().map(|from| (from, "-->")));
        text.extend(
            edges.map(|(from, arrow)| format!("  n{} {arrow} n{}\n", numbers[from], numbers[id])),
        );
    }
    for state in BTreeSet::from_iter(graph.resources.values().map(|resource| resource.state)) {
        let colour = match state {
            State::Failed | State::Missing => "#cf222e",
            State::Progressing | State::Waiting => "#bf8700",
            State::Hidden => "#8c959f",
            State::Ready => "#1a7f37",
        };
        text += &format!(
            "  classDef {} stroke:{colour},stroke-width:2px\n",
            state.word()
        );
    }
    text
}
