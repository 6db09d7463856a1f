//! The patch extensions through `weir build`: the manual's recipes, and their corners.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use weir_e2e::tools::project_root;

fn samples() -> PathBuf {
    project_root().join("config/samples/patches")
}

fn sample(name: &str) -> String {
    fs::read_to_string(samples().join(name)).unwrap()
}

fn manual() -> String {
    fs::read_to_string(project_root().join("docs/how-to/patches.md")).unwrap()
}

/// The objects, or null if the build failed, and standard error.
fn build_in(directory: &Path, args: &str) -> (Value, String) {
    let mut weir = Command::new(env!("CARGO_BIN_EXE_weir"));
    let output = weir
        .args(["build", "-o", "json"])
        .args(args.split(' '))
        .current_dir(directory)
        .output()
        .unwrap();
    let objects =
        serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default()["items"].take();
    assert_eq!(output.status.code(), Some(i32::from(objects.is_null())));
    (objects, String::from_utf8(output.stderr).unwrap())
}

fn build(files: &[(&str, &str)], args: &str) -> (Value, String) {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    build_in(directory.path(), args)
}

fn quiet((objects, warnings): (Value, String)) -> Value {
    assert_eq!(warnings, "");
    objects
}

fn flux(annotations: &str, spec: &Value) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
         metadata: {{name: app, namespace: flux-system, annotations: {{{annotations}}}}}\nspec: {spec}\n"
    )
}

#[test]
fn the_manual_quotes_the_samples() {
    for name in [
        "append/kustomization.yaml",
        "crd-schemas/app/kustomization.yaml",
        "every-container/kustomization.yaml",
        "patch-only/coredns.yaml",
    ] {
        assert!(manual().contains(&sample(name)), "{name}");
    }
}

#[test]
fn recipes_add_to_lists() {
    let release = &quiet(build_in(&samples(), "append"))[0];
    assert_eq!(
        release["spec"]["values"]["env"],
        json!([{"name": "LOG_LEVEL", "value": "info"}, {"name": "TIER", "value": "gold"}])
    );
    assert_eq!(
        listeners(&quiet(build_in(
            &samples(),
            "--crds crd-schemas/crds crd-schemas/app"
        ))),
        ["http", "https"]
    );
    let (objects, warnings) = build_in(&samples(), "crd-schemas/app");
    assert_eq!(listeners(&objects), ["https"]);
    assert!(
        warnings.contains("replaces the whole list `spec.listeners`"),
        "{warnings}"
    );
}

#[test]
fn the_recipe_gives_every_container_a_default() {
    let containers = &quiet(build_in(&samples(), "every-container"))[0]["spec"]["template"]["spec"]
        ["containers"];
    let summary = |at: usize| json!([containers[at]["imagePullPolicy"], containers[at]["env"]]);
    assert_eq!(
        summary(0),
        json!(["IfNotPresent", [{"name": "SSL_CERT_FILE", "value": "/own/ca.crt"}, {"name": "TZ", "value": "Europe/Oslo"}]])
    );
    assert_eq!(
        summary(1),
        json!(["Always", [{"name": "TZ", "value": "UTC"}, {"name": "SSL_CERT_FILE", "value": "/certs/ca.crt"}]])
    );
}

#[test]
fn the_recipe_prints_the_manuals_warnings() {
    let (_, warnings) = build_in(&samples(), "warnings");
    assert!(
        manual().contains(&format!("```\n{warnings}```")),
        "{warnings}"
    );
}

fn listeners(objects: &Value) -> Vec<&str> {
    let router = objects
        .as_array()
        .unwrap()
        .iter()
        .find(|object| object["kind"] == "Router")
        .unwrap();
    router["spec"]["listeners"]
        .as_array()
        .unwrap()
        .iter()
        .map(|listener| listener["name"].as_str().unwrap())
        .collect()
}

const ENABLED: &str = "weir.gitops/crd-schemas: enabled";

#[test]
fn a_crd_anywhere_in_the_build_counts_once_asked_for() {
    let (crd, router) = (
        sample("crd-schemas/crds/router.yaml"),
        sample("crd-schemas/app/router.yaml"),
    );
    let app = sample("crd-schemas/app/kustomization.yaml");
    let asks = |annotation: &str, resources| {
        format!("metadata: {{annotations: {{{annotation}}}}}\nresources: [{resources}]\n")
    };
    let silent = app.replace(ENABLED, "other: x");
    for (top, app, expected) in [
        (asks("", "crd.yaml, app"), &app, &["http", "https"][..]),
        (asks("", "app, crd.yaml"), &app, &["http", "https"]),
        (asks(ENABLED, "app, crd.yaml"), &silent, &["http", "https"]),
        (asks("", "crd.yaml, app"), &silent, &["https"]),
        (
            asks(ENABLED, "crd.yaml, app"),
            &app.replace("enabled", "disabled"),
            &["https"],
        ),
    ] {
        let files = [
            ("kustomization.yaml", &*top),
            ("crd.yaml", &crd),
            ("app/kustomization.yaml", app),
            ("app/router.yaml", &router),
        ];
        let (objects, warnings) = build(&files, ".");
        assert_eq!(listeners(&objects), expected, "{top}");
        assert_eq!(warnings.is_empty(), expected.len() == 2, "{warnings}");
    }
    let (_, error) = build(
        &[("kustomization.yaml", &app.replace("enabled", "yes please"))],
        ".",
    );
    assert!(
        error.contains("kustomization.yaml:3: `weir.gitops/crd-schemas` must be"),
        "{error}"
    );
}

#[test]
fn the_builds_own_crd_goes_first_and_may_be_patched() {
    let crd = sample("crd-schemas/crds/router.yaml");
    let (atomic, app) = (
        crd.replace("list-type: map", "list-type: atomic"),
        sample("crd-schemas/app/kustomization.yaml"),
    );
    let app = app.replace("- router.yaml", "- router.yaml\n- own.yaml");
    let fix = "patches:\n- target: {kind: CustomResourceDefinition}\n  patch: |\n    - {op: replace, value: map, path: \
               /spec/versions/*/schema/openAPIV3Schema/properties/spec/properties/listeners/x-kubernetes-list-type}";
    for (app, expected) in [
        (app.clone(), &["https"][..]),
        (app.replace("patches:", fix), &["http", "https"]),
    ] {
        let files = [
            ("kustomization.yaml", &*app),
            ("own.yaml", &atomic),
            ("given.yaml", &crd),
            ("router.yaml", &sample("crd-schemas/app/router.yaml")),
        ];
        assert_eq!(listeners(&build(&files, "--crds given.yaml .").0), expected);
    }
}

#[test]
fn a_flux_kustomization_has_the_same_patches() {
    let run = |annotations, items| {
        let patch = format!("kind: Router\nmetadata: {{name: any}}\nspec:\n  listeners: [{items}]");
        let spec = json!({"patches": [{"patch": patch, "target": {"kind": "Router"}}]});
        let files = [
            ("ks.yaml", &*flux(annotations, &spec)),
            ("crd.yaml", &sample("crd-schemas/crds/router.yaml")),
            ("app/router.yaml", &sample("crd-schemas/app/router.yaml")),
        ];
        build(&files, "app --crds crd.yaml --kustomization-file ks.yaml")
    };
    assert_eq!(
        listeners(&quiet(run(ENABLED, "{name: new}"))),
        ["http", "new"]
    );
    assert_eq!(
        listeners(&quiet(run(
            ENABLED,
            "$patch: prepend, {name: http}, {name: new}"
        ))),
        ["new", "http"]
    );
    assert_eq!(
        listeners(&quiet(run(ENABLED, "$patch: replace, {name: new}"))),
        ["new"]
    );
    assert_eq!(
        listeners(&quiet(run("", "$patch: append, {name: new}"))),
        ["http", "new"]
    );
    assert!(
        run("", "{name: new}")
            .1
            .starts_with("warning: spec.patches[0]:4: the patch replaces")
    );
    assert!(
        run("", "{name: http, $patch: delete}")
            .1
            .contains("no known merge key to find the item by")
    );
    assert!(
        run("", "$patch: apend")
            .1
            .starts_with("error: spec.patches[0]:4: in a list, `$patch` must be")
    );
}

#[test]
fn the_build_leaves_a_patch_only_object_alone() {
    let manifest = sample("patch-only/coredns.yaml");
    let as_written = |text: &str| {
        weir_yaml::parse_first(text, &Default::default())
            .unwrap()
            .to_json()
    };
    assert_eq!(
        quiet(build_in(&samples(), "patch-only"))[0],
        as_written(&manifest)
    );

    let base = "resources: [a.yaml]\nnamespace: base\nnameSuffix: -x\ncommonAnnotations: {a: b}\nlabels: [{pairs: {a: b}, includeSelectors: true}]\n";
    let spec = json!({"targetNamespace": "target", "namePrefix": "pre-", "commonMetadata": {"labels": {"c": "d"}, "annotations": {"c": "d"}}});
    let run = |manifest: &str| {
        let files = [
            ("ks.yaml", &*flux("", &spec)),
            ("app/base/kustomization.yaml", base),
            ("app/base/a.yaml", manifest),
        ];
        build(&files, "app --kustomization-file ks.yaml")
    };
    let unplaced = manifest.replace("  namespace: kube-system\n", "");
    let namespace = unplaced
        .replace("apps/v1", "v1")
        .replace("Deployment", "Namespace");
    for (written, expected) in [
        (&manifest, &manifest),
        (&unplaced, &manifest.replace("kube-system", "target")),
        (&namespace, &namespace),
    ] {
        assert_eq!(quiet(run(written))[0], as_written(expected));
    }
    assert!(
        run(&manifest.replace("env:", "env:\n        - $patch: append"))
            .1
            .contains("a.yaml:17: `$patch` works only")
    );
}

#[test]
fn a_target_that_misses_names_what_is_near() {
    let deployment = sample("every-container/deployment.yaml");
    for (target, remedy) in [
        (
            "kind: StatefulSet, name: web",
            "the nearest is Deployment/web, so check the target's `kind`",
        ),
        (
            "kind: deployment",
            "the nearest is Deployment/web, so check the target's `kind`",
        ),
        (
            "kind: Deployment, name: prod-web",
            "check the target's `name`",
        ),
        (
            "name: web, namespace: prod, version: v2",
            "check the target's `version` and `namespace`",
        ),
        (
            "kind: Deployment, labelSelector: app=web",
            "check the target's selectors",
        ),
        (
            "kind: Deployment, name: coredns",
            "`weir.gitops/apply: patch`",
        ),
    ] {
        let kustomization = format!(
            "resources: [a.yaml]\npatches:\n- {{target: {{{target}}}, path: patch.yaml}}\n"
        );
        let (objects, warning) = build(
            &[
                ("kustomization.yaml", &kustomization),
                ("a.yaml", &deployment),
                ("patch.yaml", &deployment),
            ],
            ".",
        );
        assert!(
            !objects.is_null()
                && warning.starts_with("warning: kustomization.yaml:3: ")
                && warning.contains(remedy),
            "{warning}"
        );
    }
}
