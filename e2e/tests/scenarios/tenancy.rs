//! Impersonation, remote clusters and the lockdown flags.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::world::*;

/// An account that may do anything to ConfigMaps in its namespace, and nothing else.
const TENANT: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: tenant, namespace: $NS}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenant, namespace: $NS}
rules: [{apiGroups: [''], resources: [configmaps], verbs: ['*']}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: ServiceAccount, name: tenant, namespace: $NS}]
";

const FORBIDDEN: &str = "User \"system:serviceaccount:$NS:tenant\" cannot ";

fn outside() -> String {
    config_map("$NS-outside", "1").replace("namespace: $NS", "namespace: default")
}

#[test]
fn a_tenant_cannot_write_prune_or_read_outside_its_rights() -> Result<()> {
    let world = World::new()?;
    world.apply(TENANT)?;
    world.deploy(&(config_map("a", "1") + &outside()), "")?;
    world.kustomize("app", "serviceAccountName: tenant")?;
    world.fails(
        "ks/app",
        "ReconciliationFailed",
        &format!("{FORBIDDEN}patch"),
    )?;

    world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    world.fails("ks/app", "PruneFailed", FORBIDDEN)?;
    assert_eq!(world.config_maps()?, "a=2");
    assert!(world.get("cm/$NS-outside -n default")?.is_object());

    world.write("spy/empty.yaml", "")?;
    world.push(&[])?;
    world.kustomize("spy", "{serviceAccountName: tenant, healthChecks: [{apiVersion: v1, kind: Secret, name: git, namespace: $NS}]}")?;
    world
        .reports("ks/spy", "Progressing", &format!("{FORBIDDEN}get"))
        .map(drop)
}

#[test]
fn finalizing_orphans_only_when_the_account_is_gone() -> Result<()> {
    let world = World::with_flags(&["--default-service-account=tenant"])?;
    world.apply(TENANT)?;
    world.deploy(&config_map("a", "1"), "")?;
    world.run("delete rolebinding/tenant")?;
    eventually(|| {
        world
            .run("get cm --as=system:serviceaccount:$NS:tenant")
            .err()
            .context("still allowed")
    })?;
    world.run("delete ks/app --wait=false")?;
    world.fails("ks/app", "PruneFailed", FORBIDDEN)?;

    world.run("delete serviceaccount/tenant")?;
    world.until("ks/app", Value::is_null)?;
    assert_eq!(world.config_maps()?, "a=1");
    assert_eq!(world.event("unable to prune objects")?["type"], "Warning");
    Ok(())
}

#[test]
fn lockdown_flags_refuse_other_namespaces_and_remote_bases() -> Result<()> {
    let mut world = World::new()?;
    let base = world.git.repo("base")?;
    base.write("kustomization.yaml", "resources: [a.yaml]")?
        .write("a.yaml", world.fill(&config_map("a", "1")))?
        .commit("Add")?;
    world.write(
        "app/kustomization.yaml",
        &format!("resources: ['{}?ref=main']", base.url()),
    )?;
    world.deploy("", "")?;
    assert_eq!(world.config_maps()?, "a=1");

    world.start_weir(&["--no-cross-namespace-refs=true", "--no-remote-bases"])?;
    world.fails("ks/app", "BuildFailed", "--no-remote-bases")?;
    world.kustomize(
        "app",
        "sourceRef: {kind: GitRepository, name: repo, namespace: other}",
    )?;
    let denied = world.reports(
        "ks/app",
        "AccessDenied",
        "can't access 'GitRepository/other/repo', cross-namespace references have been blocked",
    )?;
    assert_eq!(condition(&denied, "Stalled")["status"], "True");
    Ok(())
}

#[test]
fn a_remote_cluster_is_applied_to_pruned_and_finalized() -> Result<()> {
    let world = World::new()?;
    let remote = REMOTE.kubectl().in_namespace(&world.ns);
    remote.run(&world.fill("create namespace $NS"))?;
    remote.apply(&world.fill(TENANT))?;
    world.apply(&secret_of(
        "remote",
        "value.yaml",
        &std::fs::read_to_string(REMOTE.kubeconfig())?,
    ))?;
    // Equal in name and labels to what will be pruned over there.
    let labels = "labels: {kustomize.toolkit.fluxcd.io/name: app, kustomize.toolkit.fluxcd.io/namespace: $NS}";
    world.apply(&config_map_with("a", "local", labels))?;

    let spec = "{wait: true, serviceAccountName: tenant, kubeConfig: {secretRef: {name: remote}}}";
    world.deploy(&config_map("a", "remote"), spec)?;
    assert_eq!(remote.get("cm/a")?["data"]["key"], "remote");
    world.push(&[("app/all.yaml", &outside())])?;
    world.fails("ks/app", "ReconciliationFailed", FORBIDDEN)?;
    world.update(&config_map("b", "remote"))?;
    assert_eq!(remote.run("get cm -o name")?, "configmap/b\n");

    world.run("delete ks/app --timeout=90s")?;
    assert_eq!(
        (remote.run("get cm -o name")?, world.config_maps()?),
        (String::new(), "a=local".to_owned())
    );
    Ok(())
}

#[test]
fn a_kubeconfig_cannot_use_the_controllers_files_or_run_programs() -> Result<()> {
    let world = World::new()?;
    world.push(&[("app/a.yaml", &outside())])?;
    let (token_file, marker) = (world.dir.path().join("token"), world.dir.path().join("ran"));
    std::fs::write(&token_file, REMOTE.endpoint().1)?;
    let exec = serde_json::json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [marker]});
    for (name, field, value, complaint) in [
        (
            "file",
            "tokenFile",
            token_file.to_str().into(),
            "system:anonymous",
        ),
        ("exec", "exec", exec, "--insecure-kubeconfig-exec"),
    ] {
        let mut kubeconfig = yaml(&REMOTE.kubeconfig_with("")?);
        kubeconfig["users"][0]["user"] = serde_json::json!({field: value});
        world.apply(&secret_of(name, "config", &kubeconfig.to_string()))?;
        world.kustomize(
            name,
            &format!("{{path: app, kubeConfig: {{secretRef: {{name: {name}, key: config}}}}}}"),
        )?;
        world.fails(&format!("ks/{name}"), "ReconciliationFailed", complaint)?;
    }
    assert!(!marker.exists());
    Ok(())
}

#[test]
fn a_chart_in_a_kustomization_is_rendered_only_if_the_controller_allows_it() -> Result<()> {
    let mut world = World::new()?;
    let template = config_map("a", "{{ .Values.a }}");
    let revision = world.push(&[
        (
            "app/kustomization.yaml",
            "helmCharts: [{name: web, releaseName: web}]",
        ),
        (
            "app/charts/web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        ),
        ("app/charts/web/values.yaml", "a: 1"),
        ("app/charts/web/templates/a.yaml", &template),
    ])?;
    world.kustomize("app", "")?;
    world.fails("ks/app", "BuildFailed", "--enable-helm")?;

    world.start_weir(&["--enable-helm"])?;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "a=1");
    world.applied(
        "app",
        &world.push(&[("app/charts/web/values.yaml", "a: 2")])?,
    )?;
    assert_eq!(world.config_maps()?, "a=2");
    Ok(())
}
