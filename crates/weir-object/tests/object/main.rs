//! Selectors, schemas and versions, through the public interface.
#![allow(clippy::unwrap_used)]

mod semver;

use serde_json::json;
use weir_e2e::{process, tools};
use weir_object::{Identity, LabelSelector, Pattern, Schemas, Scope, Selector, split_api_version};

fn typed<'a>(api_version: &'a str, kind: &'a str) -> Identity<'a> {
    let (group, version) = split_api_version(api_version);
    Identity {
        group,
        version,
        kind,
        namespace: "prod",
        name: "web.1",
    }
}

fn label(key: &str) -> Option<&'static str> {
    [("tier", "web"), ("a.io/size", "3"), ("blank", "")]
        .iter()
        .find(|pair| pair.0 == key)
        .map(|pair| pair.1)
}

#[test]
fn a_target_matches_whole_fields_by_regular_expression() {
    for (target, expected) in [
        (json!({}), true),
        (
            json!({"group": "apps", "kind": "Deployment|StatefulSet", "name": "web.*"}),
            true,
        ),
        (
            json!({"name": "w.b.1", "namespace": "prod", "labelSelector": "tier"}),
            true,
        ),
        (json!({"name": "web"}), false),
        (json!({"kind": "Deploy|Job"}), false),
        (json!({"name": "${app}"}), false),
        (json!({"annotationSelector": "tier"}), false),
    ] {
        let selector = Selector::new(&serde_json::from_value(target.clone()).unwrap()).unwrap();
        assert_eq!(
            selector.matches(&typed("apps/v1", "Deployment"), label, |_| None),
            expected,
            "{target}"
        );
    }
    assert!(Pattern::anywhere("b{2}").unwrap().matches("abba"));
    assert!(
        Pattern::whole("(")
            .unwrap_err()
            .to_string()
            .ends_with("unclosed group")
    );
    assert!(Pattern::whole("((a{999}){999}){999}").is_err());
}

#[test]
fn label_selectors_follow_kubernetes() {
    let matches = |text: &str| {
        text.parse::<LabelSelector>()
            .map(|selector| selector.matches(label))
    };
    for text in [
        "",
        "tier==web",
        "tier in (api, web), !x",
        "x!=y",
        "x notin(y)",
        "blank=",
        "a.io/size>2",
    ] {
        assert_eq!(matches(text), Ok(true), "{text}");
    }
    for text in ["tier=api", "!tier", "x", "tier,x=", "a.io/size<3", "tier>1"] {
        assert_eq!(matches(text), Ok(false), "{text}");
    }
    for text in [
        "tier,",
        "tier in web",
        "tier=a b",
        "=a",
        "a/b/c",
        "tier=a/b",
        "a>b",
        "tier is web",
    ] {
        assert!(matches(text).is_err(), "{text}");
    }
}

#[test]
fn built_in_kinds_have_the_keys_and_scopes_that_kustomize_knows() {
    let schemas = Schemas::builtin();
    let pod = schemas.of(&typed("v1", "Pod")).unwrap();
    let containers = pod.field("spec").unwrap().field("containers").unwrap();
    assert_eq!(containers.merge_keys().unwrap(), ["name"]);
    let ports = containers.items().unwrap().field("ports").unwrap();
    assert_eq!(ports.merge_keys().unwrap(), ["containerPort", "protocol"]);
    assert!(
        pod.field("metadata")
            .unwrap()
            .field("finalizers")
            .unwrap()
            .merge_keys()
            .unwrap()
            .is_empty()
    );
    assert_eq!(
        schemas.scope(&typed("v1", "Namespace")),
        Some(Scope::Cluster)
    );
    assert_eq!(schemas.scope(&typed("v1", "Pod")), Some(Scope::Namespaced));
    assert_eq!(
        schemas.scope(&typed("autoscaling/v2", "HorizontalPodAutoscaler")),
        None
    );
}

#[test]
fn a_custom_document_may_refer_to_built_in_definitions() {
    let text = "
paths: {/apis/a.io/v1/apps: {get: {x-kubernetes-group-version-kind: {group: a.io, version: v1, kind: App}}}}
definitions:
  Loop: {$ref: '#/definitions/Loop'}
  App:
    x-kubernetes-group-version-kind: [{group: a.io, version: v1, kind: App}]
    properties:
      pod: {$ref: '#/definitions/io.k8s.api.core.v1.PodSpec'}
      loop: {$ref: '#/definitions/Loop'}";
    let document = weir_yaml::parse_first(text, &Default::default()).unwrap();
    let schemas = Schemas::from_openapi(&document).or(Schemas::builtin());
    let app = schemas.of(&typed("a.io/v1", "App")).unwrap();
    assert_eq!(
        app.field("pod")
            .unwrap()
            .field("volumes")
            .unwrap()
            .merge_keys()
            .unwrap(),
        ["name"]
    );
    assert!(app.field("loop").is_none());
    assert_eq!(
        schemas.scope(&typed("a.io/v1", "App")),
        Some(Scope::Cluster)
    );
}

#[test]
fn the_generated_tables_are_current() {
    for (table, committed) in [
        ("keys", include_str!("../../data/merge-keys.yaml")),
        ("scopes", include_str!("../../data/scopes.txt")),
    ] {
        let mut generate =
            std::process::Command::new(tools::project_root().join("e2e/tools/merge_keys.py"));
        let generated =
            process::run(generate.arg(table).arg(tools::path("kustomize").unwrap())).unwrap();
        assert!(generated == committed, "run `make merge-keys`");
    }
}
