use crate::{DEPLOYMENT, Repo, config_map, kustomization};

/// The places of what only `--portable` fails on.
fn unportable(repo: &Repo) -> Vec<String> {
    assert_eq!(
        repo.weir("check cluster").code,
        0,
        "{}",
        repo.weir("check cluster").out
    );
    let findings = repo.findings("cluster --portable");
    let places = findings
        .iter()
        .filter_map(|finding| finding.strip_prefix("error ")?.strip_suffix(" portable"));
    places.map(str::to_owned).collect()
}

fn patched(pod: &str) -> Repo {
    let patch = format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web, namespace: shop}}\nspec:\n template:\n  spec:\n{pod}"
    );
    Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        (
            "a/kustomization.yaml",
            "resources: [web.yaml]\npatches: [path: patch.yaml]\n",
        ),
        ("a/web.yaml", DEPLOYMENT),
        ("a/patch.yaml", &patch),
    ])
}

#[test]
fn each_use_of_a_merge_extension_is_listed_and_kustomizes_own_directives_are_not() {
    for (pod, lines) in [
        (
            "   containers:\n   - $patch: append\n   - {name: b}\n",
            &[8][..],
        ),
        (
            "   containers:\n   - $patch: prepend\n   - {name: b}\n",
            &[8],
        ),
        (
            "   tolerations:\n   - {$patch: merge, $key: key}\n   - {key: b}\n",
            &[8],
        ),
        (
            "   containers:\n   - (name): '*'\n     +(tty): true\n",
            &[8, 9],
        ),
        (
            "   containers:\n   - name: app\n     args:\n     - $patch: replace\n     - b\n",
            &[10],
        ),
        (
            "   containers:\n   - name: app\n     args:\n     - $patch: delete\n",
            &[10],
        ),
        ("   volumes:\n   - $patch: replace\n   - {name: b}\n", &[8]),
        ("   tolerations:\n   - {$patch: replace, key: b}\n", &[8]),
        (
            "   containers:\n   - $patch: replace\n   - {name: b}\n",
            &[],
        ),
        ("   containers:\n   - $patch: merge\n   - {name: b}\n", &[]),
        (
            "   containers:\n   - {name: b}\n   - {name: app, $patch: delete}\n",
            &[],
        ),
        (
            "   containers:\n   - name: app\n     resources: {$patch: delete}\n",
            &[],
        ),
    ] {
        let expected: Vec<_> = lines
            .iter()
            .map(|line| format!("a/patch.yaml:{line}"))
            .collect();
        assert_eq!(unportable(&patched(pod)), expected, "{pod}");
    }
}

#[test]
fn wildcards_annotations_and_odd_files_are_listed() {
    let wildcard = "  patches:\n  - target: {kind: Deployment}\n    patch: |\n      - op: add\n        path: /spec/template/spec/containers/*/tty\n        value: true\n";
    let observed = kustomization("b", "").replace(
        "metadata:\n",
        "metadata:\n  annotations: {weir.gitops/mode: observe}\n",
    );
    let patch_only = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: dns\n  namespace: kube-system\n  annotations:\n    weir.gitops/apply: patch\n    \
        kustomize.toolkit.fluxcd.io/ssa: merge\n    kustomize.toolkit.fluxcd.io/prune: disabled\nspec: {replicas: 3}\n";
    let repo = Repo::new(&[
        (".sourceignore", "\u{feff}*.md\n"),
        ("cluster/a.yaml", &kustomization("a", wildcard)),
        ("cluster/b.yaml", &observed),
        (
            "a/kustomization.yaml",
            "metadata:\n  annotations: {weir.gitops/crd-schemas: enabled}\nresources:\n- link.yaml\n",
        ),
        ("web.yaml", DEPLOYMENT),
        ("b/1.yaml", patch_only),
        ("b/2.yaml", &config_map("slash", r#"a: "x\/y", b: 'x\/y'"#)),
        (
            "b/3.yaml",
            "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n  labels: {tier: 1}\n",
        ),
        (
            "b/4.yaml",
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a__b}}",
        ),
        (
            "b/5.yaml",
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: part, namespace: shop}, spec: {replicas: 2}}",
        ),
    ]);
    std::os::unix::fs::symlink("../web.yaml", repo.0.path().join("a/link.yaml")).unwrap();
    let two = format!(
        "\u{feff}{}---\n{}",
        config_map("one", ""),
        config_map("two", "")
    );
    let utf16: Vec<u8> = two.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(repo.0.path().join("b/6.yaml"), utf16).unwrap();
    let mut places = unportable(&repo);
    places.dedup();
    assert_eq!(
        places,
        [
            ".sourceignore:1",
            "a/kustomization.yaml:2",
            "a/kustomization.yaml:4",
            "b/1.yaml:7",
            "b/2.yaml:4",
            "b/3.yaml:5",
            "b/4.yaml:1",
            "b/5.yaml:1",
            "b/6.yaml:1",
            "cluster/a.yaml:14",
            "cluster/b.yaml:4",
        ]
    );
}

#[test]
fn annotations_are_read_as_the_controller_reads_them() {
    for (annotation, rules) in [
        ("mode: Observe", &["portable"][..]),
        ("mode: obsreve", &["refused", "portable"]),
        ("prune-guard: 'true'", &["portable"]),
        ("prune-guard: Disabled", &[]),
    ] {
        let metadata = format!("metadata:\n  annotations: {{weir.gitops/{annotation}}}\n");
        let own = kustomization("a", "").replace("metadata:\n", &metadata);
        let repo = Repo::new(&[("cluster/a.yaml", &own), ("a/web.yaml", DEPLOYMENT)]);
        let expected = rules
            .iter()
            .map(|rule| format!("error cluster/a.yaml:4 {rule}"));
        assert_eq!(
            repo.findings("cluster --portable"),
            Vec::from_iter(expected),
            "{annotation}"
        );
    }
}

#[test]
fn a_delimiter_is_obeyed_inside_a_string_and_listed() {
    let overlay = "resources: [a.yaml]\nreplacements:\n- sourceValue: live\n  targets:\n  - select: {name: a}\n    \
        options: {delimiter: ., index: 1}\n    fieldPaths:\n    - data.app\\.yaml.endpoint\n    - data.json.endpoint\n";
    let data = r#"app.yaml: 'endpoint: db.staging.svc', json: '{"endpoint":"a.b.c"}'"#;
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", "")),
        ("a/kustomization.yaml", overlay),
        ("a/a.yaml", &config_map("a", data)),
    ]);
    repo.weir("build a")
        .says(&["endpoint: db.live.svc", r#"{"endpoint":"a.live.c"}"#]);
    assert_eq!(
        unportable(&repo),
        ["a/kustomization.yaml:8", "a/kustomization.yaml:9"]
    );
}
