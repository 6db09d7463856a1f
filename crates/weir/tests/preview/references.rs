//! Slips that no schema shows.

use crate::{DEPLOYMENT, Repo, config_map, kustomization};

const NAMESPACE: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n";

fn findings(spec: &str, files: &[(&str, &str)]) -> Vec<String> {
    let repo = Repo::new(&[
        ("cluster/a.yaml", &kustomization("a", spec)),
        ("a/ns.yaml", NAMESPACE),
    ]);
    repo.write(files);
    repo.findings("cluster")
}

fn in_shop(name: &str) -> String {
    config_map(name, "").replace("flux-system", "shop")
}

#[test]
fn a_name_is_told_only_beside_a_near_one() {
    let web = |names: &[&str]| {
        let entries = names
            .iter()
            .map(|it| format!("        - configMapRef: {{name: {it}}}\n"));
        format!(
            "{DEPLOYMENT}        envFrom:\n{}",
            entries.collect::<String>()
        )
    };
    let with = |names: &[&str]| {
        let holders = [in_shop("settings"), in_shop("db-1"), in_shop("team-a")].join("---\n");
        findings(
            "",
            &[("a/web.yaml", &web(names)), ("a/holders.yaml", &holders)],
        )
    };
    assert_eq!(with(&["setings"]), ["warning a/web.yaml:22 reference"]);
    assert_eq!(with(&["settings", "setting"]), [""; 0]);
    assert_eq!(with(&["made-by-hand", "db-2", "team-b"]), [""; 0]);

    let astray = DEPLOYMENT.replace("shop", "shpo");
    assert_eq!(
        findings("", &[("a/web.yaml", &astray)]),
        ["warning a/web.yaml:5 reference"]
    );
    let check = "  healthChecks:\n  - {kind: Deployment, namespace: shop, name: webb}\n";
    assert_eq!(
        findings(check, &[("a/web.yaml", DEPLOYMENT)]),
        ["warning cluster/a.yaml:12 reference"]
    );
}

#[test]
fn a_workload_that_the_server_would_refuse_is_an_error() {
    let other = DEPLOYMENT.replace("      labels: {app: web}", "      labels: {app: www}");
    assert_eq!(
        findings("", &[("a/web.yaml", &other)]),
        ["error a/web.yaml:9 workload"]
    );
    let mounts = format!("{DEPLOYMENT}        volumeMounts: [{{name: data, mountPath: /d}}]\n");
    assert_eq!(
        findings("", &[("a/web.yaml", &mounts)]),
        ["error a/web.yaml:21 workload"]
    );
    let claims = mounts.replace("Deployment", "StatefulSet")
        + "  volumeClaimTemplates: [{metadata: {name: data}}]\n";
    assert_eq!(findings("", &[("a/web.yaml", &claims)]), [""; 0]);
}

#[test]
fn a_secret_that_was_never_encrypted_is_an_error() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: shop}\nstringData: {password: hunter22}\n";
    assert_eq!(
        findings("", &[("a/db.sops.yaml", secret)]),
        ["error a/db.sops.yaml:1 plain-secret"]
    );
    assert_eq!(findings("", &[("a/db.yaml", secret)]), [""; 0]);
}

#[test]
fn a_variable_with_no_post_build_is_told_unless_it_is_a_scripts() {
    let other = kustomization("b", "  postBuild: {substitute: {DOMAIN: example.com}}\n");
    let with = |data| {
        findings(
            "",
            &[
                ("cluster/b.yaml", &other),
                ("b/b.yaml", &config_map("b", "")),
                ("a/c.yaml", &config_map("c", data)),
            ],
        )
    };
    assert_eq!(
        with("host: 'www.${DOMAIN}'"),
        ["warning a/c.yaml:4 unset-variable"]
    );
    assert_eq!(with("script: 'cd ${HOME}'"), [""; 0]);
}

#[test]
fn an_env_file_that_a_shell_would_read_otherwise_is_told() {
    let generator =
        "namespace: shop\nresources: [ns.yaml]\nsecretGenerator: [{name: a, envs: [a.env]}]\n";
    let lines = "A=plain#1\r\nB=\"quoted\"\r\nC=3 # seconds\r\nD=\"a\" or b\r\n";
    assert_eq!(
        findings(
            "",
            &[("a/kustomization.yaml", generator), ("a/a.env", lines)]
        ),
        ["warning a/a.env:2 manifest", "warning a/a.env:3 manifest"]
    );
}

#[test]
fn a_comment_accepts_one_finding() {
    let with = |line: &str| {
        findings(
            "",
            &[("a/web.yaml", &format!("{DEPLOYMENT}{line}\n  other: 1\n"))],
        )
    };
    assert_eq!(
        with("  new: 1 # weir:ignore unknown-field"),
        ["error a/web.yaml:22 unknown-field"]
    );
    assert_eq!(
        with("  # weir:ignore cycle, unknown-field since it is new\r\n  new: 1"),
        ["error a/web.yaml:23 unknown-field"]
    );
    assert_eq!(with("  new: 1 # weir:ignore cycle").len(), 2);
}

#[test]
fn a_generated_name_and_another_clusters_variable_are_known() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: default}\nspec:\n  containers:\n  - name: a\n    \
               image: a:${TAG}\n    envFrom: [configMapRef: {name: api-confg}]\n";
    let repo = Repo::new(&[
        (
            "clusters/one/a.yaml",
            &kustomization("a", "  postBuild: {substitute: {TAG: x}}\n"),
        ),
        ("clusters/two/a.yaml", &kustomization("a", "")),
        ("a/pod.yaml", pod),
        (
            "a/kustomization.yaml",
            "resources: [pod.yaml]\nconfigMapGenerator: [{name: api-config, namespace: default, literals: [a=b]}]\n",
        ),
    ]);
    assert_eq!(
        repo.findings("--offline"),
        [
            "warning a/pod.yaml:7 unset-variable",
            "warning a/pod.yaml:8 reference"
        ]
    );
}
