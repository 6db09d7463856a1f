//! What the web page draws: the overview, the folded graph, and conditions and history in words.

use kube::core::DynamicObject;
use serde_json::{Value, json};
use weir_status::{Filter, Folded, Graph, Id, Overview, Run, Standing, Statement, Tone};

use super::{FAILED, READY, graph, object};

const WAITING: Option<[&str; 3]> = Some([
    "False",
    "DependencyNotReady",
    "dependency 'ns/x' is not ready",
]);

fn app(name: &str, source: &str, needs: Option<&str>, ready: Option<[&str; 3]>) -> Value {
    let needs = Vec::from_iter(needs.map(|name| json!({"name": name})));
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": source}, "dependsOn": needs});
    object(&format!("Kustomization/{name}"), spec, ready)
}

fn source(name: &str) -> Value {
    object(&format!("GitRepository/{name}"), json!({}), READY)
}

/// Each group as its only member's name, or as its size.
fn folded(graph: &Graph, opened: &[Id]) -> String {
    let folded = Folded::new(graph, &graph.resources.keys().collect(), None, opened);
    let groups = folded.groups.iter().map(|group| match &group[..] {
        [only] => only.name.clone(),
        many => many.len().to_string(),
    });
    Vec::from_iter(groups).join(" ")
}

#[test]
fn what_is_healthy_is_folded_unless_it_leads_to_trouble() {
    let mut fleet = vec![
        source("repo"),
        app("base", "repo", None, READY),
        app("broken", "repo", Some("base"), FAILED),
    ];
    assert_eq!(folded(&graph(&fleet), &[]), "broken repo base");
    fleet
        .extend((0..1000).map(|number| app(&format!("a{number:03}"), "repo", Some("base"), READY)));
    assert_eq!(folded(&graph(&fleet), &[]), "broken repo base 1000");
    let opened = folded(
        &graph(&fleet),
        &[Id::parse("Kustomization/ns/a500").unwrap()],
    );
    assert!(
        opened.starts_with("broken repo base a000 a001") && opened.ends_with("a011 988"),
        "{opened}"
    );
}

#[test]
fn a_thousand_that_wait_fail_or_have_their_own_source_are_folded_too() {
    let thousand = |make: &dyn Fn(&str) -> Vec<Value>| {
        let mut fleet = vec![source("repo"), app("base", "repo", None, FAILED)];
        fleet.extend((0..1000).flat_map(|number| make(&format!("x{number:03}"))));
        folded(&graph(&fleet), &[])
    };
    assert_eq!(
        thousand(&|it| vec![app(it, "repo", Some("base"), WAITING)]),
        "base 1000 repo"
    );
    assert_eq!(
        thousand(&|it| vec![source(it), app(it, it, None, READY)]),
        "base 1000 repo 1000"
    );
    assert_eq!(
        thousand(&|it| vec![app(it, "repo", None, FAILED)]),
        "993 base x000 x001 x002 x003 x004 x005 x006 repo"
    );
}

#[test]
fn a_filter_keeps_the_cause_of_what_it_chooses() {
    let busy = Some(["Unknown", "Progressing", ""]);
    let mut paused = app("paused", "repo", None, None);
    paused["spec"]["suspend"] = true.into();
    let graph = graph(&[
        source("repo"),
        app("base", "repo", None, FAILED),
        app("other", "repo", None, FAILED),
        app("web", "repo", Some("base"), WAITING),
        app("busy", "repo", None, busy),
        paused,
    ]);
    let told = |filter: Filter| {
        let it = Overview::new(&graph, &filter);
        let causes = it.causes.iter().map(|it| &it.id).collect();
        let parts = [causes, it.progressing, it.suspended, it.all];
        parts
            .map(|ids: Vec<&Id>| Vec::from_iter(ids.iter().map(|id| &*id.name)).join(" "))
            .join(" | ")
    };
    assert_eq!(
        told(Filter::default()),
        "base other | busy | paused | base other web busy paused repo"
    );
    assert_eq!(
        told(Filter {
            words: "KUST we".into(),
            ..Filter::default()
        }),
        "base |  |  | web"
    );
    assert_eq!(
        told(Filter {
            standing: Some(Standing::Suspended),
            ..Filter::default()
        }),
        " |  | paused | paused"
    );
}

#[test]
fn conditions_and_history_are_told_in_words() {
    let owner: DynamicObject = serde_json::from_value(json!({"metadata": {}, "status": {
        "conditions": [{"type": "Novel", "status": "False"}, {"type": "Ready", "status": "False", "reason": "Unheard"}],
        "history": [
            {"lastReconciled": "2026-01-01T00:00:00Z", "lastReconciledStatus": "ReconciliationSucceeded", "lastReconciledDuration": "1m2.345s", "totalReconciliations": 3},
            {"lastReconciled": "2026-01-02T00:00:00Z", "lastReconciledStatus": "BuildFailed", "lastReconciledDuration": "5ms"},
        ],
    }}))
    .unwrap();
    let statements = Statement::all_of(&owner)
        .into_iter()
        .map(|it| (it.tone, it.words));
    assert_eq!(
        Vec::from_iter(statements),
        [
            (Tone::Bad, "It is not ready".into()),
            (Tone::Neutral, "Novel is false".into())
        ]
    );
    let runs = Run::all_of(&owner)
        .into_iter()
        .map(|it| (it.has_failed, it.remark));
    assert_eq!(
        Vec::from_iter(runs),
        [
            (true, "in 5ms".into()),
            (false, "3 times, last in 1m2.3s".into())
        ]
    );
}
