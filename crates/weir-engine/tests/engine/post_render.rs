use serde_json::{Value, json};
use weir_chart::{Chart, File, HookEvent, Metadata, Offline, RenderOptions, Renderer, Values};
use weir_engine::release::post_render::{PostRender, PostRenderError, Prepared, post_render};
use weir_release::{DeletePolicy, parse_manifest};

use crate::{spec, yaml};

const DEPLOYMENT: (&str, &str) = (
    "templates/deployment.yaml",
    "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - {name: app, image: 'app:1', env: [{name: OWN, value: x}]}
      - {name: sidecar, image: 'sidecar:1'}
",
);
const HOOK: (&str, &str) = (
    "templates/hook.yaml",
    "\
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate # once
  annotations: {helm.sh/hook: 'Pre-Install, pre-upgrade', helm.sh/hook-weight: '-5', helm.sh/hook-delete-policy: hook-failed}
spec: {template: {spec: {containers: [{name: job, image: 'app:1'}]}}}
",
);

fn prepare(fields: &str, files: &[(&str, &str)]) -> Result<Prepared, PostRenderError> {
    let file = |(path, text): &(&str, &str)| File {
        path: (*path).to_owned(),
        data: (*text).to_owned().into(),
    };
    let renderer = Renderer::new(Chart {
        metadata: Metadata::parse(b"{apiVersion: v2, name: app, version: 1.0.0}").unwrap(),
        lock: None,
        values: Values::default(),
        files: files.iter().map(file).collect(),
        subcharts: Vec::new(),
    });
    let spec = spec(fields);
    let strategy = spec.post_render_strategy.unwrap_or_default();
    let options = PostRender {
        spec: &spec,
        name: "shop",
        namespace: "team",
        strategy,
    };
    post_render(
        renderer
            .render(&RenderOptions::default(), &Offline)
            .unwrap(),
        &options,
    )
}

/// The fields of a spec with one post-renderer, of one patch.
fn patching(target: Value, patch: &str) -> String {
    let renderers = json!([{"kustomize": {"patches": [{"target": target, "patch": patch}]}}]);
    format!("postRenderers: {renderers}\n")
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects
        .iter()
        .map(|it| it["metadata"]["name"].as_str().unwrap())
        .collect()
}

fn containers(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"]
}

#[test]
fn stores_what_helm_controller_stores() {
    let fields = "commonMetadata: {labels: {tier: '1', helm.toolkit.fluxcd.io/name: other}}";
    let settings = "\
kind: ConfigMap # a comment
apiVersion: v1
metadata: {name: settings, annotations: {}}
data:
  flag: yes
  folded: >
    one
      two
  last: |
    line
---
# nothing
";
    let files = [
        ("templates/settings.yaml", settings),
        ("templates/NOTES.txt", "Hello"),
    ];
    let prepared = prepare(fields, &files).unwrap();
    let expected = r#"---
# Source: app/templates/settings.yaml
apiVersion: v1
data:
  flag: "yes"
  folded: |
    one


      two
  last: line
kind: ConfigMap
metadata:
  labels:
    helm.toolkit.fluxcd.io/name: shop
    helm.toolkit.fluxcd.io/namespace: team
    tier: "1"
  name: settings

"#;
    assert_eq!((&*prepared.manifest, &*prepared.notes), (expected, "Hello"));
    assert_eq!(prepared.objects, parse_manifest(expected).unwrap());
}

#[test]
fn a_separator_takes_the_white_space_at_the_end_of_a_block_scalar() {
    for (style, end, expected) in [
        ("|", "\n---\n", "line"),
        ("|", "  \n---\n", "line"),
        ("|+", "\n\n\n---\n", "line"),
        (">", "\n\n--- # more\n", "line"),
        ("|", "", "line"),
        ("|", "\n", "line\n"),
        ("|+", "\n\n", "line\n\n"),
    ] {
        let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}";
        let text = format!("{head}\ndata:\n  last: {style}\n    line{end}");
        let prepared = prepare("", &[("templates/a.yaml", &text)]).unwrap();
        assert_eq!(prepared.objects[0]["data"]["last"], expected, "{text:?}");
    }
}

#[test]
fn the_items_of_a_list_take_their_places_in_the_order() {
    let list = "
apiVersion: v1
kind: List
items:
- {apiVersion: example.com/v1, kind: Alarm, metadata: {name: alarm}}
- {apiVersion: v1, kind: Secret, metadata: {name: z}}
- {apiVersion: v1, kind: Secret, metadata: {name: a}}
";
    let prepared = prepare("{}", &[DEPLOYMENT, ("templates/list.yaml", list)]).unwrap();
    assert_eq!(names(&prepared.objects), ["z", "a", "web", "alarm"]);
}

#[test]
fn one_patch_puts_a_variable_first_in_every_container() {
    let patch = "
kind: Any
metadata: {name: any}
spec:
  template:
    spec:
      containers:
      - (name): '*'
        env: [{$patch: prepend}, {name: TZ, value: UTC}]
";
    let prepared = prepare(
        &patching(json!({"kind": "Deployment|Job"}), patch),
        &[DEPLOYMENT, HOOK],
    )
    .unwrap();
    let (zone, own) = (
        yaml("{name: TZ, value: UTC}"),
        yaml("{name: OWN, value: x}"),
    );
    let job = &parse_manifest(&prepared.hooks[0].manifest).unwrap()[0];
    assert_eq!(
        containers(&prepared.objects[0])[0]["env"],
        json!([zone, own])
    );
    assert_eq!(containers(&prepared.objects[0])[1]["env"], json!([zone]));
    assert_eq!(containers(job)[0]["env"], json!([zone]));
}

#[test]
fn each_post_renderer_sees_the_result_of_the_last() {
    let fields = "
postRenderers:
- kustomize:
    patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/template/spec/containers/*/tty, value: true}'}]
    images: [{name: app, newName: mirror/app}]
- {}
- kustomize: {images: [{name: mirror/app, newTag: '2'}]}";
    let prepared = prepare(fields, &[DEPLOYMENT]).unwrap();
    let containers = containers(&prepared.objects[0]);
    assert_eq!(containers[0]["image"], "mirror/app:2");
    assert_eq!([&containers[0]["tty"], &containers[1]["tty"]], [true, true]);
}

#[test]
fn the_strategy_decides_whether_hooks_are_patched() {
    let fields = patching(
        json!({"kind": "Job"}),
        "- {op: add, path: /spec/suspend, value: true}",
    );
    for (strategy, is_patched) in [("combined", true), ("separate", true), ("nohooks", false)] {
        let prepared = prepare(
            &format!("{fields}postRenderStrategy: {strategy}"),
            &[DEPLOYMENT, HOOK],
        )
        .unwrap();
        let hook = &prepared.hooks[0];
        assert_eq!(
            (&*hook.name, &*hook.kind, &*hook.path, hook.weight),
            ("migrate", "Job", "app/templates/hook.yaml", -5)
        );
        assert_eq!(hook.events, [HookEvent::PreInstall, HookEvent::PreUpgrade]);
        assert_eq!(hook.delete_policies, [DeletePolicy::HookFailed]);
        assert_eq!(
            hook.manifest.contains("suspend: true"),
            is_patched,
            "{strategy}"
        );
        assert_eq!(hook.manifest == HOOK.1, !is_patched, "{strategy}");
        assert_eq!(
            prepared.warnings.is_empty(),
            is_patched,
            "{:?}",
            prepared.warnings
        );
    }
}

#[test]
fn a_patch_can_make_and_unmake_a_hook() {
    let outdated = HOOK.1.replace("pre-upgrade", "crd-install");
    let files = [DEPLOYMENT, (HOOK.0, &outdated)];
    let unpatched = prepare("{}", &files).unwrap();
    assert_eq!(
        (names(&unpatched.objects), unpatched.hooks.len()),
        (vec!["web"], 0)
    );
    let fields = "
postRenderers:
- kustomize:
    patches:
    - {target: {kind: Job}, patch: '- {op: remove, path: /metadata/annotations/helm.sh~1hook}'}
    - {target: {kind: Deployment}, patch: '- {op: add, path: /metadata/annotations/helm.sh~1hook, value: post-install}'}";
    let patched = prepare(fields, &files).unwrap();
    assert_eq!(names(&patched.objects), ["migrate"]);
    assert_eq!(patched.hooks[0].events, [HookEvent::PostInstall]);
}

#[test]
fn namesakes_are_accepted_with_a_warning_and_all_patched() {
    let secret =
        |more| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: login, {more}}}}}");
    let (plain, hook) = (
        secret(""),
        secret("annotations: {helm.sh/hook: pre-install}"),
    );
    let files = [
        ("templates/a.yaml", &*plain),
        ("templates/b.yaml", &plain),
        ("templates/c.yaml", &hook),
    ];
    let prepared = prepare(
        &patching(Value::Null, &secret("labels: {patched: twice}")),
        &files,
    )
    .unwrap();
    assert_eq!(prepared.manifest.matches("patched: twice").count(), 2);
    assert!(prepared.hooks[0].manifest.contains("patched: twice"));
    assert_eq!(
        prepared.warnings,
        [
            "Secret/login is rendered by both app/templates/a.yaml and app/templates/b.yaml; the later one wins",
            "Secret/login is rendered by both app/templates/b.yaml and app/templates/c.yaml; one is a hook, which replaces the other when it runs",
        ]
    );
}

#[test]
fn crds_get_only_the_origin_labels() {
    let file = "
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a, labels: {own: x}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: b}}";
    let prepared = prepare(
        "commonMetadata: {labels: {tier: a}}",
        &[("crds/all.yaml", file)],
    )
    .unwrap();
    assert_eq!(names(&prepared.crds), ["a"]);
    assert_eq!(
        prepared.crds[0]["metadata"]["labels"],
        yaml("{own: x, helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: team}")
    );
    assert!(prepared.warnings[0].starts_with("the Namespace in app/crds/all.yaml is left out"));
    let error = prepare("{}", &[("crds/a.yaml", "a: [")])
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("failed to parse CustomResourceDefinitions from app/crds/a.yaml: "),
        "{error}"
    );
}

#[test]
fn an_error_names_the_patch_and_quotes_no_secret() {
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}";
    for patch in [
        "- {op: test, path: /stringData/password, value: other}",
        "- {op: add, path: /stringData/password/inner, value: x}",
        "{kind: Secret, metadata: {name: any}, stringData: {password: [a]}}",
    ] {
        let fields = patching(json!({"kind": "Secret"}), patch);
        let error = prepare(&fields, &[("templates/secret.yaml", secret)])
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("spec.postRenderers[0].kustomize.patches[0]:1"),
            "{error}"
        );
        assert!(
            error.contains("app/templates/secret.yaml") && !error.contains("hunter2"),
            "{error}"
        );
    }
}
