//! HelmReleases, followed into their charts.

use weir_e2e::helm_repo::HelmRepo;
use weir_e2e::net::{Front, Gate};
use weir_e2e::registry::Registry;

use crate::{Repo, config_map, kustomization};

const VALUES: &str = "replicas: 1\nimage: {tag: one}\nextra: false\npassword: none\n";
const SCHEMA: &str = r#"{"properties": {"replicas": {"type": "integer"}}}"#;
const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    helm.sh/chart: web-{{ .Chart.Version }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        roll: {{ randAlphaNum 8 | quote }}
    spec:
      containers:
      - name: app
        image: web:{{ .Values.image.tag }}
        args:
        - --password={{ .Values.password }}
";
const EXTRA: &str =
    "{{ if .Values.extra }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: extra}\n{{ end }}\n";
const HOOK: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: migrate\n  annotations: {helm.sh/hook: pre-upgrade}\n";
const CHART: [(&str, &str); 5] = [
    ("values.yaml", VALUES),
    ("values.schema.json", SCHEMA),
    ("templates/web.yaml", WEB),
    ("templates/extra.yaml", EXTRA),
    ("templates/hook.yaml", HOOK),
];
const IN_GIT: &str =
    "chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: flux-system}}}";

/// `spec` starts on the seventh line.
fn release(chart: &str, spec: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: web, namespace: flux-system}}\n\
         spec:\n  interval: 1h\n  {chart}\n{spec}"
    )
}

fn source(kind: &str, spec: &str) -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata: {{name: charts, namespace: flux-system}}\nspec: {{interval: 1h, {spec}}}\n"
    )
}

fn from_repository(version: &str) -> String {
    let chart = format!(
        "chart: {{spec: {{chart: web, version: '{version}', sourceRef: {{kind: HelmRepository, name: charts}}}}}}"
    );
    release(&chart, "")
}

/// The chart is in the repository.
fn fleet(spec: &str) -> Repo {
    let repo = Repo::new(&[
        ("cluster/apps.yaml", &kustomization("apps", "")),
        ("apps/web.yaml", &release(IN_GIT, spec)),
        (
            "charts/web/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        ),
    ]);
    for (path, content) in CHART {
        repo.write(&[(&format!("charts/web/{path}"), content)]);
    }
    repo
}

fn problems(repo: &Repo, flags: &str) -> Vec<String> {
    let mut findings = repo.findings(&format!("cluster{flags}"));
    findings.retain(|it| !it.ends_with("unchecked"));
    findings
}

fn charts() -> HelmRepo {
    let server = HelmRepo::start().unwrap();
    for version in ["1.0.0", "1.1.0"] {
        server.package("web", version, &CHART).unwrap();
    }
    server.index(&[]).unwrap();
    server
}

#[test]
fn each_fault_of_a_release_points_to_the_users_line() {
    let unmatched = "  postRenderers:\n  - kustomize:\n      patches:\n      - target: {kind: Deployment, name: wbe}\n        patch: '[{\"op\": \"remove\", \"path\": \"/spec\"}]'\n";
    for (spec, expected) in [
        ("  values: {replicas: 2}\n", ""),
        (
            "  values:\n    replicas: many\n",
            "error apps/web.yaml:8 values",
        ),
        (
            "  values:\n    image:\n      tga: two\n",
            "warning apps/web.yaml:9 unread-value",
        ),
        (unmatched, "error apps/web.yaml:10 unmatched-patch"),
        ("  valuesFrom: [{kind: Secret, name: made-by-hand}]\n", ""),
    ] {
        assert_eq!(problems(&fleet(spec), "").join("\n"), expected, "{spec}");
    }
    let run = fleet("  values: {replica: 2}\n").weir("check cluster");
    run.says(&[
        "did you mean `replicas`?",
        "1 HelmRelease rendered, 0 failed",
    ]);
}

#[test]
fn what_a_chart_renders_is_held_to_the_rules_of_any_manifest() {
    let repo = fleet("  values: {extra: true}\n");
    repo.write(&[("apps/extra.yaml", &config_map("extra", ""))]);
    let found = problems(&repo, "");
    assert!(
        matches!(&found[..], [only] if only.ends_with("duplicate")),
        "{found:?}"
    );

    let repo = fleet("");
    repo.write(&[(
        "charts/web/templates/web.yaml",
        &WEB.replace("image:", "imgae:"),
    )]);
    assert_eq!(
        problems(&repo, ""),
        ["error charts/web/templates/web.yaml:19 unknown-field"]
    );
}

#[test]
fn values_of_a_config_map_are_followed_to_their_line() {
    let repo = fleet("  valuesFrom: [{kind: ConfigMap, name: values}]\n");
    let holder = config_map("values", "").replace(
        "{}",
        "\n  values.yaml: |\n    extra: false\n    replicas: many",
    );
    repo.write(&[("apps/values.yaml", &holder)]);
    assert_eq!(problems(&repo, ""), ["error apps/values.yaml:7 values"]);

    let generator = "namespace: flux-system\nresources: [web.yaml]\nconfigMapGenerator:\n- {name: values, files: [values.yaml], options: {disableNameSuffixHash: true}}\n";
    repo.write(&[
        ("apps/kustomization.yaml", generator),
        ("apps/values.yaml", "extra: false\nreplicas: many\n"),
    ]);
    assert_eq!(problems(&repo, ""), ["error apps/values.yaml:2 values"]);
}

#[test]
fn a_pinned_chart_is_fetched_once_and_a_missing_version_is_an_error() {
    let (server, repo) = (charts(), fleet(""));
    repo.write(&[
        (
            "apps/source.yaml",
            &source("HelmRepository", &format!("url: '{}'", server.url())),
        ),
        ("apps/web.yaml", &from_repository("9.0.0")),
    ]);
    assert_eq!(problems(&repo, ""), ["error apps/web.yaml:6 chart-version"]);
    repo.write(&[("apps/web.yaml", &from_repository("1.0.0"))]);
    assert_eq!(
        problems(&repo, " --offline"),
        ["note apps/web.yaml:1 skipped"]
    );
    assert_eq!(problems(&repo, ""), [""; 0]);
    drop(server);
    assert_eq!(problems(&repo, ""), [""; 0]);
    assert_eq!(problems(&repo, " --offline"), [""; 0]);
    repo.write(&[("apps/web.yaml", &from_repository("1.1.0"))]);
    assert_eq!(problems(&repo, ""), ["note apps/web.yaml:1 skipped"]);
}

#[test]
fn the_login_of_helm_repo_add_is_used() {
    let (server, repo) = (charts(), fleet(""));
    let front = Front::http(server.address(), Gate::Basic).unwrap();
    let url = format!("http://{}", front.address());
    repo.write(&[
        (
            "apps/source.yaml",
            &source("HelmRepository", &format!("url: '{url}'")),
        ),
        ("apps/web.yaml", &from_repository("1.0.0")),
    ]);
    assert_eq!(problems(&repo, ""), ["note apps/web.yaml:1 skipped"]);
    let (user, password) = (Front::USERNAME, Front::PASSWORD);
    let added = format!(
        "repositories:\n- {{name: a, url: '{url}/', username: '{user}', password: '{password}'}}\n"
    );
    repo.write(&[(".git/home/repositories.yaml", &added)]);
    assert_eq!(problems(&repo, ""), [""; 0]);
}

#[test]
fn charts_and_manifests_in_a_registry_are_followed() {
    let (server, registry, repo) = (
        HelmRepo::start().unwrap(),
        Registry::start().unwrap(),
        fleet(""),
    );
    registry
        .push_chart("charts", &server.package("web", "1.0.0", &CHART).unwrap())
        .unwrap();
    registry
        .push("team:1.0.0", &[("team/c.yaml", &config_map("c", "a: 1"))])
        .unwrap();
    let artifact = |path| {
        source(
            "OCIRepository",
            &format!(
                "url: '{}', insecure: true, ref: {{tag: 1.0.0}}",
                registry.url(path)
            ),
        )
    };
    let team = kustomization("team", "").replace(
        "GitRepository, name: flux-system",
        "OCIRepository, name: team",
    );
    repo.write(&[
        ("apps/source.yaml", &artifact("charts/web")),
        (
            "apps/web.yaml",
            &release("chartRef: {kind: OCIRepository, name: charts}", ""),
        ),
        (
            "cluster/source.yaml",
            &artifact("team").replace("name: charts", "name: team"),
        ),
        ("cluster/team.yaml", &team),
    ]);
    repo.weir("check cluster").says(&[
        "team/c.yaml:4",
        "[wrong-type]",
        "1 HelmRelease rendered, 0 failed",
    ]);
}

#[test]
fn a_changed_value_shows_the_objects_and_the_hooks() {
    let repo = fleet("  values: {extra: true}\n");
    repo.commit();
    assert_eq!(repo.weir("diff cluster --base HEAD").code, 0);
    repo.write(&[(
        "apps/web.yaml",
        &release(IN_GIT, "  values: {replicas: 3}\n"),
    )]);
    let run = repo.weir("diff cluster --base HEAD");
    run.says(&[
        "HelmRelease flux-system/web\nConfigMap/flux-system/extra pruned\nDeployment/flux-system/web changed\n",
        "-  replicas: 1\n+  replicas: 3\n",
        "note: these hooks run: ConfigMap/flux-system/migrate (pre-upgrade)",
        "in 1 Kustomization and 1 HelmRelease",
    ]);
    assert!(!run.out.contains("roll"), "{}", run.out);
}

#[test]
fn a_new_version_that_changes_only_labels_is_one_line() {
    let (server, repo) = (charts(), fleet(""));
    repo.write(&[
        (
            "apps/source.yaml",
            &source("HelmRepository", &format!("url: '{}'", server.url())),
        ),
        ("apps/web.yaml", &from_repository("1.0.0")),
    ]);
    repo.commit();
    // What no change touches is not even fetched.
    assert_eq!(repo.weir("diff cluster --base HEAD").code, 0);
    assert_eq!(
        problems(&repo, " --offline"),
        ["note apps/web.yaml:1 skipped"]
    );
    repo.write(&[("apps/web.yaml", &from_repository("1.1.0"))]);
    repo.weir("diff cluster --base HEAD --name web").says(&["HelmRelease flux-system/web\nthe version labels of 1 object changed (chart 1.0.0 to 1.1.0)\nnote: "]);
}

#[test]
fn an_object_that_moves_into_a_chart_is_not_pruned() {
    let repo = fleet("");
    repo.write(&[("apps/extra.yaml", &config_map("extra", ""))]);
    repo.commit();
    repo.write(&[
        ("apps/extra.yaml", ""),
        (
            "apps/web.yaml",
            &release(IN_GIT, "  values: {extra: true}\n"),
        ),
    ]);
    repo.weir("diff cluster --base HEAD").says(&[
        "extra left (moved to HelmRelease flux-system/web)",
        "(moved from Kustomization flux-system/apps)",
        "0 pruned",
    ]);
}

#[test]
fn an_edit_of_a_chart_with_the_same_version_is_said_to_wait() {
    let repo = fleet("");
    repo.commit();
    repo.write(&[("charts/web/values.yaml", &VALUES.replace("one", "two"))]);
    repo.weir("diff cluster --base HEAD")
        .says(&["image: web:two", "waits for a new version"]);
}

#[test]
fn a_value_from_a_secret_is_never_printed() {
    let repo = fleet(
        "  valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: password}]\n",
    );
    let secret = |password| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: db, namespace: flux-system}}\nstringData: {{password: {password}}}\n"
        )
    };
    repo.write(&[("apps/db.yaml", &secret("hunter-one"))]);
    repo.commit();
    repo.write(&[("apps/db.yaml", &secret("hunter-two"))]);
    for command in [
        "diff cluster --base HEAD",
        "render cluster",
        "explain deploy/web -C cluster",
        "explain deploy/web spec -C cluster -o json",
    ] {
        let run = repo.weir(command);
        run.says(&["args", "***"]);
        assert!(!(run.out + &run.err).contains("hunter"), "{command}");
    }
}

#[test]
fn a_field_is_explained_back_to_the_patch_that_set_its_value() {
    let repo = fleet(
        "  values:\n    image: {tag: two}\n  postRenderers:\n  - kustomize:\n      images: [{name: web, newName: mirror/web}]\n",
    );
    let patch = "resources: [web.yaml]\npatches:\n- target: {kind: HelmRelease}\n  patch: |\n    - {op: replace, path: /spec/values/image/tag, value: three}\n";
    repo.write(&[("apps/kustomization.yaml", patch)]);
    repo.weir("explain deploy/web spec.template.spec.containers[0].image -C cluster").says(&[
        "built by HelmRelease flux-system/web",
        "apps/web.yaml:8  the value image.tag set to two\n",
        "apps/kustomization.yaml:5  the value image.tag changed to three by the patch",
        "charts/web/templates/web.yaml:19  set to web:three from the value image.tag of apps/kustomization.yaml:5\n",
        "apps/web.yaml:11  changed to mirror/web:three by the images transformer",
    ]);
}

#[test]
fn render_prints_all_that_a_cluster_gets() {
    let repo = fleet("  values: {replicas: 3}\n");
    let run = repo.weir("render cluster");
    assert_eq!((run.code, &*run.err), (0, ""));
    run.says(&[
        "kind: HelmRelease",
        "# HelmRelease flux-system/web\napiVersion: apps/v1",
        "  replicas: 3\n  selector:",
    ]);
    repo.write(&[("apps/web.yaml", &from_repository("1.0.0"))]);
    assert_eq!(
        ["render cluster", "render cluster --strict"].map(|it| repo.weir(it).code),
        [0, 1]
    );
}

#[test]
fn what_a_chart_makes_of_a_secret_is_never_printed() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: made}\ndata:\n  plain: shown\n  loud: {{ upper .Values.password }}\n  \
        pair: {{ printf \"u:%s\" .Values.password | b64enc }}\n  {{ .Values.password }}: key\n";
    let picky = format!(
        "{{{{ if ne .Values.password \"hunter22\" }}}}{{{{ fail \"no\" }}}}{{{{ end }}}}{template}"
    );
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: flux-system}\nstringData: {password: hunter22}\n";
    let copy = "resources: [web.yaml, db.yaml]\nreplacements:\n- source: {kind: Secret, fieldPath: stringData.password}\n  \
        targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.values.password]}]\n";
    let from =
        "  valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: password}]\n";
    let listed = "resources: [web.yaml, db.yaml]\n";
    for (spec, kustomization, template) in [
        (from, listed, template),
        (from, listed, &picky),
        ("  values: {password: x}\n", copy, template),
    ] {
        let repo = fleet(spec);
        repo.write(&[
            ("apps/db.yaml", secret),
            ("apps/kustomization.yaml", kustomization),
        ]);
        repo.commit();
        repo.write(&[("charts/web/templates/made.yaml", template)]);
        for command in [
            "diff cluster --base HEAD",
            "render cluster",
            "explain cm/made -C cluster",
        ] {
            let run = repo.weir(command);
            run.says(&["plain: shown", "loud: "]);
            let all = (run.out + &run.err).to_lowercase();
            assert!(
                !all.contains("hunter") && !all.contains("dtpodw50"),
                "{all}"
            );
        }
    }
}

#[test]
fn a_change_beside_a_random_word_and_the_hooks_of_an_upgrade_show() {
    let spec =
        |replicas| format!("  postRenderStrategy: nohooks\n  values: {{replicas: {replicas}}}\n");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: mixed}\ndata:\n  file: |\n    level={{ .Values.replicas }}\n    id={{ randAlphaNum 8 }}\n";
    let repo = fleet(&spec(1));
    repo.write(&[
        ("charts/web/templates/mixed.yaml", template),
        (
            "charts/web/templates/hook.yaml",
            &format!("{{{{ if .Release.IsUpgrade }}}}\n{HOOK}{{{{ end }}}}"),
        ),
    ]);
    repo.commit();
    repo.write(&[("apps/web.yaml", &release(IN_GIT, &spec(2)))]);
    repo.weir("diff cluster --base HEAD")
        .says(&["+    level=2\n     id=(random)\n", "migrate (pre-upgrade)"]);
}

#[test]
fn what_only_the_cluster_has_is_no_fault() {
    let patch = "  postRenderers: [{kustomize: {patches: [{target: {name: watch}, patch: '[{\"op\": \"add\", \"path\": \"/spec\", \"value\": {}}]'}]}}]\n";
    let repo = fleet(patch);
    let guarded = "{{ if .Capabilities.APIVersions.Has \"example.com/v1\" }}\n{apiVersion: example.com/v1, kind: Monitor, metadata: {name: watch}}\n{{ end }}";
    repo.write(&[("charts/web/templates/watch.yaml", guarded)]);
    assert_eq!(problems(&repo, ""), [""; 0]);

    let repo = fleet("  valuesFrom: [{kind: Secret, name: copy}]\n");
    repo.write(&[(
        "apps/copy.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: copy, namespace: flux-system}}",
    )]);
    assert_eq!(problems(&repo, ""), [""; 0]);
    assert_eq!(repo.weir("render cluster --strict").code, 1);
}

#[test]
fn a_chart_that_is_as_in_the_base_is_not_rendered() {
    let repo = fleet("");
    // A render would fail.
    repo.write(&[("charts/web/templates/fails.yaml", "{{ fail \"rendered\" }}")]);
    repo.commit();
    let run = repo.weir("diff cluster --base HEAD");
    assert_eq!((run.code, &*run.out, &*run.err), (0, "", ""));
}

#[test]
fn a_fault_in_a_value_that_is_printed_whole_points_to_its_own_line() {
    let values = "  values:\n    containers:\n    - {name: a, image: a}\n    - name: b\n      image: b\n      resources:\n        limits:\n          cpu: 1\n          memory: 1GB\n";
    let repo = fleet(values);
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n    {{- toYaml .Values.containers | nindent 2 }}\n";
    repo.write(&[("charts/web/templates/pod.yaml", pod)]);
    assert_eq!(problems(&repo, ""), ["error apps/web.yaml:15 wrong-type"]);
}

#[test]
fn a_post_renderers_image_and_a_source_in_another_namespace_are_checked() {
    let images = |name| {
        format!("  postRenderers:\n  - kustomize:\n      images: [{{name: {name}, newTag: x}}]\n")
    };
    assert_eq!(problems(&fleet(&images("web")), ""), [""; 0]);
    let repo = fleet(&images("wbe"));
    assert_eq!(
        problems(&repo, ""),
        ["warning apps/web.yaml:9 unmatched-image"]
    );
    let astray = release(IN_GIT, "").replace("namespace: flux-system", "namespace: default");
    repo.write(&[("apps/web.yaml", &astray)]);
    assert_eq!(problems(&repo, ""), ["warning apps/web.yaml:6 reference"]);
}
