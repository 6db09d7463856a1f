//! What can be told of a build that fails or comes out empty.

use serde_json::{Value, json};
use weir_build::Mentions;

use crate::flux::flux;
use crate::{Tree, config_map};

fn mentions(files: &str, spec: Value) -> Mentions {
    let overlay = serde_json::from_value(spec).unwrap();
    Mentions::of(&Tree::new(files), "./app", &overlay, &|path| {
        path == "known"
    })
}

#[test]
fn an_empty_build_is_an_accident_unless_a_kustomization_asks_for_it() {
    let a = config_map("a");
    let delete = "patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, $patch: delete}'}]";
    for (files, is_accident) in [
        (format!("-- app/a.yaml.bak\n{a}"), true),
        ("-- app/a.yaml\n# all gone".to_owned(), true),
        ("-- app/kustomization.yaml\n".to_owned(), true),
        (format!("-- app/kustomization.yaml\nresourses: [a.yaml]\n-- app/a.yaml\n{a}"), true),
        ("-- app/kustomization.yaml\nresources: [a.yaml]\n-- app/a.yaml\n".to_owned(), true),
        ("-- app/kustomization.yaml\nresources: []".to_owned(), false),
        ("-- app/kustomization.yaml\nresources:\n# - a.yaml".to_owned(), false),
        ("-- app/kustomization.yaml\nresources: [../base]\n-- base/kustomization.yaml\nresources: []".to_owned(), false),
        (format!("-- app/kustomization.yaml\nresources: [a.yaml]\n{delete}\n-- app/a.yaml\n{a}"), false),
        (format!("-- app/a.yaml\n{a}"), false),
    ] {
        let build = flux(&files, "app", json!({})).unwrap();
        assert_eq!(build.is_accidentally_empty, is_accident, "{files}");
    }
}

#[test]
fn mentions_spell_the_names_that_its_files_could_give() {
    let files = "\
-- app/kustomization.yaml
namePrefix: prod-
resources:
- ../base # the typo is below
configMapGenerator: [{name: settings
-- app/children.yaml
{apiVersion: kustomize.toolkit.fluxcd.io/v1, spec: {path: ./new}}
{apiVersion: kustomize.toolkit.fluxcd.io/v1, spec: {path: ./known}}
-- app/README.md
documented
-- base/deep/all.yaml
nmae: web
name: system:reader
name: db-${tier}
-- new/a.yaml
name: fresh
-- known/a.yaml
name: settled";
    let spec = json!({"targetNamespace": "shop", "nameSuffix": "-eu", "postBuild": {"substitute": {"tier": "gold"}}});
    let mentions = mentions(files, spec);
    assert!(!mentions.has_gaps());
    for name in [
        "web",
        "prod-web-eu",
        "prod-settings-5h7g8t6m2k",
        "system:reader",
        "db-gold",
        "fresh",
    ] {
        assert!(
            mentions.include("shop", name) && mentions.include("", name),
            "{name}"
        );
        assert!(!mentions.include("blog", name), "{name}");
    }
    for name in [
        "we",
        "web-2",
        "dev-web",
        "db-silver",
        "documented",
        "settled",
        "",
    ] {
        assert!(!mentions.include("shop", name), "{name}");
    }
}

#[test]
fn mentions_know_what_they_cannot_see() {
    for (files, has_gaps) in [
        ("-- other/a.yaml\n", true),
        ("-- app/kustomization.yaml\nresources: [absent.yaml]", true),
        (
            "-- app/kustomization.yaml\n{\"components\": [\"../absent\"]}",
            true,
        ),
        (
            "-- app/kustomization.yaml\nresources:\n- https://example.com/base.git//app",
            true,
        ),
        ("-- app/a.yaml\nname: ${unset}", true),
        ("-- app/a.yaml\nimage: ${unset}", false),
        (
            "-- app/kustomization.yaml\nresources: []\nimages: [{name: example.com/web}]\n{",
            false,
        ),
    ] {
        assert_eq!(
            mentions(files, json!({"postBuild": {}})).has_gaps(),
            has_gaps,
            "{files}"
        );
    }
}
