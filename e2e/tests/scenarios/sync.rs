//! The main job: a commit reaches the cluster, and status says so.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::{process, weir};

use crate::world::*;

const OVERLAY: &str = "\
resources: [../base]
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: $NS}
    spec:
      template:
        spec:
          containers:
          - name: app
            env: [{name: TIER, value: gold}]
";

#[test]
fn a_commit_reaches_a_bare_cluster() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.start_weir(&[])?;
    world.patch("gitrepo/repo", "spec: {interval: 1s}")?;
    world.write(
        "base/kustomization.yaml",
        "resources: [web.yaml, settings.yaml]",
    )?;
    world.write("base/web.yaml", DEPLOYMENT)?;
    world.write("base/settings.yaml", &config_map("settings", "1"))?;
    world.write("app/kustomization.yaml", OVERLAY)?;
    let revision = format!("main@sha1:{}", world.repo.commit("Add the web app")?);
    world.fetched("repo", &revision)?;
    world.kustomize("app", r#"patches: [{target: {kind: Deployment}, patch: "- {op: replace, path: /spec/replicas, value: 3}"}]"#)?;

    world.run("wait --for=condition=Ready --timeout=90s ks/app")?;
    let web = world.get("deploy/web")?;
    let containers = &web["spec"]["template"]["spec"]["containers"];
    assert_eq!(
        containers[0]["env"],
        yaml("[{name: TIER, value: gold}, {name: MODE, value: plain}]")
    );
    assert_eq!(
        (&containers[1]["name"], &web["spec"]["replicas"]),
        (&json!("sidecar"), &json!(3))
    );
    assert_eq!(
        web["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"],
        "app"
    );
    assert_eq!(managers(&web), ["kustomize-controller"]);

    let app = world.get("ks/app")?;
    assert_eq!(
        inventory(&app).join(" "),
        world.fill("$NS_settings__ConfigMap $NS_web_apps_Deployment")
    );
    assert_eq!(
        app["metadata"]["finalizers"],
        json!(["finalizers.fluxcd.io"])
    );
    assert_eq!(app["status"]["observedGeneration"], 1);
    assert_eq!(app["status"]["lastAppliedRevision"], *revision);
    assert_eq!(app["status"]["lastAttemptedRevision"], *revision);
    assert_eq!(
        app["status"]["conditions"].as_array().map(Vec::len),
        Some(1)
    );
    assert!(
        world
            .run("get ks")?
            .contains(&format!("True    Applied revision: {revision}"))
    );
    assert!(
        world
            .run("get gitrepo")?
            .contains(&format!("stored artifact for revision '{revision}'"))
    );
    world.event("stored artifact for commit 'Add the web app'")?;
    let finished = world.event("Reconciliation finished in ")?;
    assert_eq!(
        finished["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/revision"],
        *revision
    );
    assert!(
        world
            .run("describe ks/app")?
            .contains(&world.fill("Deployment/$NS/web created"))
    );

    let offline = process::run(
        weir::command()?
            .arg("build")
            .arg(world.repo.path().join("app")),
    )?;
    assert_eq!(
        yaml(offline.split("---\n").last().unwrap())["spec"]["template"]["spec"]["containers"][0]["env"],
        containers[0]["env"]
    );

    world.write("base/kustomization.yaml", "resources: [web.yaml]")?;
    let revision = world.repo.commit("Drop the settings")?;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "");
    world.event("ConfigMap/$NS/settings deleted")?;

    let lines: Vec<Value> = world
        .log()
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let about_app = lines.iter().find(|line| line["name"] == "app").unwrap();
    assert_eq!(
        (
            text(&about_app["controllerKind"]),
            text(&about_app["namespace"])
        ),
        ("Kustomization", &*world.ns)
    );
    assert!(
        lines.iter().all(|line| line["level"] == "info"
            && line["ts"].is_string()
            && line["msg"].is_string())
    );
    Ok(())
}

#[test]
fn a_plain_folder_goes_to_the_target_namespace() -> Result<()> {
    let world = World::new()?;
    let elsewhere = |name| config_map(name, "1").replace("$NS", "elsewhere");
    let revision = world.push(&[
        ("app/a.yaml", &elsewhere("a")),
        ("app/deep/b.yml", &elsewhere("b")),
        ("app/notes.txt", "{"),
    ])?;
    world.kustomize("app", "targetNamespace: $NS")?;
    world.applied("app", &revision)?;
    assert_eq!(world.config_maps()?, "a=1 b=1");
    Ok(())
}

#[test]
fn definitions_and_what_needs_them_land_from_one_commit() -> Result<()> {
    let world = World::new()?;
    let inner = WIDGET.replace("namespace: $NS", "namespace: $NS-inner");
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}";
    let app = world.deploy(
        &["# Dependents first.", &inner, namespace, WIDGET_CRD].join("\n---\n"),
        "",
    )?;
    let expected = "_widgets.$NS.test_apiextensions.k8s.io_CustomResourceDefinition _$NS-inner__Namespace $NS-inner_one_$NS.test_Widget";
    assert_eq!(inventory(&app).join(" "), world.fill(expected));
    assert_eq!(
        world.get("widgets.$NS.test/one -n $NS-inner")?["spec"]["size"],
        1
    );
    assert!(!world.log().contains("ReconciliationFailed"));
    Ok(())
}

#[test]
fn a_run_that_finds_nothing_to_do_writes_no_object_and_keeps_ready_steady() -> Result<()> {
    let world = World::new()?;
    let before = world.deploy(&config_map("a", "1"), "")?;
    let (object, fetches) = (world.get("cm/a")?, world.git.fetches());
    // Times are stored to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));

    world.reconcile("gitrepo/repo")?;
    let after = world.reconcile("ks/app")?;
    assert_eq!(world.git.fetches(), fetches);
    assert_eq!(world.get("cm/a")?, object);
    assert_eq!(
        after["status"]["conditions"],
        before["status"]["conditions"]
    );
    assert_eq!(after["status"]["history"][0]["totalReconciliations"], 2);
    Ok(())
}

#[test]
fn drift_is_repaired_at_the_interval() -> Result<()> {
    let world = World::new()?;
    world.deploy(
        &(config_map("a", "1") + &config_map("b", "1")),
        "interval: 1s",
    )?;
    world.patch("cm/a", "data: {key: edited}")?;
    world.run("delete cm/b")?;
    world.until("cm/a", |live| live["data"]["key"] == "1")?;
    world.until("cm/b", Value::is_object)?;
    Ok(())
}

#[test]
fn suspending_stops_fetching_and_applying() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.patch("ks/app", "spec: {suspend: true}")?;
    let second = world.push(&[("app/all.yaml", &config_map("a", "2"))])?;
    world.fetched("repo", &second)?;
    world.reconcile("ks/app")?;
    assert_eq!(world.config_maps()?, "a=1");

    world.patch("gitrepo/repo", "spec: {suspend: true}")?;
    let third = world.push(&[("app/all.yaml", &config_map("a", "3"))])?;
    world.reconcile("gitrepo/repo")?;
    world.patch("ks/app", "spec: {suspend: false}")?;
    world.applied("app", &second)?;

    world.patch("gitrepo/repo", "spec: {suspend: false}")?;
    let app = world.applied("app", &third)?;
    assert_eq!(world.config_maps()?, "a=3");
    assert_eq!(app["status"]["history"][1]["metadata"]["revision"], *second);
    Ok(())
}

#[test]
fn the_overlay_fields_reach_the_build() -> Result<()> {
    let world = World::new()?;
    world.write(
        "extra/kustomization.yaml",
        "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [a.yaml]}",
    )?;
    world.write("extra/a.yaml", &config_map("a", "1"))?;
    world.deploy(
        DEPLOYMENT,
        "
        namePrefix: pre-
        nameSuffix: -post
        images: [{name: web, newTag: '2'}]
        components: [../extra, ../absent]
        ignoreMissingComponents: true
        commonMetadata: {labels: {team: core}}
        buildMetadata: [originAnnotations]",
    )?;
    let web = world.get("deploy/pre-web-post")?;
    assert_eq!(
        web["spec"]["template"]["spec"]["containers"][0]["image"],
        "web:2"
    );
    assert_eq!(web["metadata"]["labels"]["team"], "core");
    assert_eq!(
        web["metadata"]["annotations"]["config.kubernetes.io/origin"],
        "path: all.yaml\n"
    );
    assert_eq!(world.config_maps()?, "pre-a-post=1");
    Ok(())
}
