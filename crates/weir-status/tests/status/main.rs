//! Graphs of objects as weir's and Flux's controllers leave them.
#![allow(clippy::unwrap_used)]

mod page;

use serde_json::{Value, json};
use weir_status::{Graph, Id, Resource, State};

/// `name` is `Kind/name`, in the namespace `ns`. `ready` is a status, a reason and a message.
fn object(name: &str, spec: Value, ready: Option<[&str; 3]>) -> Value {
    let (kind, name) = name.split_once('/').unwrap();
    let condition = |[status, reason, message]: [&str; 3]| json!({"type": "Ready", "status": status, "reason": reason, "message": message});
    json!({
        "apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "ns"},
        "spec": spec, "status": {"conditions": Vec::from_iter(ready.map(condition))},
    })
}

const READY: Option<[&str; 3]> = Some(["True", "Succeeded", ""]);
const FAILED: Option<[&str; 3]> = Some(["False", "Failed", "broken"]);

fn graph(objects: &[Value]) -> Graph {
    let read = |object: &Value| {
        let kind = weir_status::kinds().find(|kind| object["kind"] == kind.name);
        let (kind, object) = (
            kind.unwrap(),
            serde_json::from_value(object.clone()).unwrap(),
        );
        (Id::of(kind, &object), Resource::new(kind, &object))
    };
    Graph::new(&objects.iter().map(read).collect(), None, &|_| true)
}

fn names(ids: &[Id]) -> String {
    Vec::from_iter(ids.iter().map(|id| id.name.as_str())).join(" ")
}

fn named<'a>(graph: &'a Graph, name: &str) -> &'a Resource {
    let mut resources = graph.resources.iter();
    resources.find(|(id, _)| id.name == name).unwrap().1
}

#[test]
fn the_wording_of_both_controllers_leads_to_what_is_awaited() {
    let from = |name| json!({"kind": "GitRepository", "name": name});
    let flux = [
        (
            "DependencyNotReady",
            "dependency 'ns/db' is not ready",
            "db",
        ),
        (
            "DependencyNotReady",
            "dependency 'ns/paused' revision is not up to date",
            "db paused",
        ),
        (
            "ArtifactFailed",
            "Source artifact not found, retrying in 30s",
            "repo",
        ),
        (
            "ArtifactFailed",
            "kustomization path not found: stat /tmp/k/a: no such file or directory",
            "",
        ),
        (
            "HealthCheckFailed",
            "health check failed after 1m0s: timeout waiting for: [Kustomization/ns/child status: 'InProgress', Deployment/ns/db status: 'InProgress', GitRepository/ns/repo status: 'InProgress']",
            "child repo",
        ),
        (
            "Progressing",
            "Running health checks for revision main@sha1:4f2a with a timeout of 1m0s",
            "",
        ),
    ];
    let weir = [
        (
            "DependencyNotReady",
            "dependency 'ns/db' is not ready, because of a cycle: ns/app -> ns/db -> ns/app",
            "db",
        ),
        (
            "ArtifactFailed",
            "Source is not ready, artifact not found, retrying in 30s",
            "repo",
        ),
        (
            "ArtifactFailed",
            "kustomization path not found: `a` does not exist",
            "",
        ),
        (
            "HealthCheckFailed",
            "health check failed after 60s: failed early due to stalled resources: [Kustomization/ns/child status: 'Failed']; Kustomization/ns/child: broken",
            "child",
        ),
        (
            "Progressing",
            "Running health checks for revision main@sha1:4f2a with a timeout of 1m0s: waiting for Kustomization/ns/child: waiting for Kustomization/ns/db: broken",
            "child",
        ),
        (
            "BuildFailed",
            "kustomize build failed: dependency 'ns/db' Kustomization/ns/child ",
            "",
        ),
    ];
    for (reason, message, awaited) in flux.into_iter().chain(weir) {
        let spec =
            json!({"sourceRef": from("repo"), "dependsOn": [{"name": "db"}, {"name": "paused"}]});
        let status = if reason == "Progressing" {
            "Unknown"
        } else {
            "False"
        };
        let other = json!({"sourceRef": from("fine"), "suspend": true});
        let graph = graph(&[
            object("Kustomization/app", spec, Some([status, reason, message])),
            object("Kustomization/db", other.clone(), FAILED),
            object("Kustomization/child", other.clone(), FAILED),
            object("Kustomization/paused", other, READY),
            object("GitRepository/repo", json!({}), FAILED),
            object("GitRepository/fine", json!({}), READY),
        ]);
        assert_eq!(names(&named(&graph, "app").waits_on), awaited, "{message}");
    }
}

#[test]
fn a_source_of_any_kind_is_the_cause_of_what_is_made_from_it() {
    for (source, user, reason) in [
        ("GitRepository", "Kustomization", "ArtifactFailed"),
        ("OCIRepository", "Kustomization", "ArtifactFailed"),
        ("Bucket", "HelmChart", "NoSourceArtifact"),
        ("HelmRepository", "HelmChart", "NoSourceArtifact"),
    ] {
        let mut broken = object(&format!("{source}/from"), json!({}), FAILED);
        broken["status"]["artifact"] = json!({"revision": "sha256:1"});
        let spec = json!({"sourceRef": {"kind": source, "name": "from"}});
        let user = object(&format!("{user}/user"), spec, Some(["False", reason, ""]));
        for (objects, state, revision) in [
            (vec![broken, user.clone()], State::Failed, "sha256:1"),
            (vec![user], State::Missing, ""),
        ] {
            let graph = graph(&objects);
            let [cause] = &graph.causes[..] else {
                unreachable!("{:?}", graph.causes)
            };
            assert_eq!((&*cause.id.kind, &*names(&cause.waiting)), (source, "user"));
            let from = named(&graph, "from");
            assert_eq!((from.state, &*from.revision), (state, revision));
        }
    }
}

#[test]
fn a_registry_of_charts_needs_no_status() {
    let chart = json!({"sourceRef": {"kind": "HelmRepository", "name": "oci"}});
    let graph = graph(&[
        object("HelmRepository/oci", json!({"type": "oci"}), None),
        object("HelmRepository/once-http", json!({"type": "oci"}), FAILED),
        object("HelmRepository/http", json!({}), None),
        object(
            "HelmChart/chart",
            chart,
            Some(["False", "ChartPullError", ""]),
        ),
    ]);
    let causes = Vec::from_iter(graph.causes.iter().map(|cause| cause.id.clone()));
    assert_eq!(names(&causes), "chart http");
    assert!(weir_status::mermaid(&graph).contains("n2 -.-> n0\n"));
}

#[test]
fn a_held_prune_is_shown_and_is_no_cause() {
    let spec = json!({"sourceRef": {"kind": "Bucket", "name": "files"}});
    let mut app = object("Kustomization/app", spec, READY);
    app["status"]["conditions"].as_array_mut().unwrap().push(json!({
        "type": "PruneHeld", "status": "True", "reason": "InUse", "message": "Namespace/shop held",
        "lastTransitionTime": "2026-01-02T03:04:05Z",
    }));
    let report = weir_status::json(&graph(&[app, object("Bucket/files", json!({}), READY)]));
    assert_eq!(report["causes"], json!([]));
    assert_eq!(
        [0, 1].map(|index| &report["resources"][index]["pruneHeld"]),
        [
            &json!({"reason": "InUse", "message": "Namespace/shop held", "since": "2026-01-02T03:04:05Z"}),
            &Value::Null
        ]
    );
}
