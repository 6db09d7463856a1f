//! `weir.gitops/apply: patch`, against an add-on manager that keeps applying its own copy.

use anyhow::Result;
use serde_json::{Value, json};

use crate::world::*;

const MARKS: &str = "weir.gitops/apply: patch, kustomize.toolkit.fluxcd.io/ssa: merge, kustomize.toolkit.fluxcd.io/prune: disabled";

fn patch(spec: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web, annotations: {{{MARKS}}}}}\nspec: {spec}\n"
    )
}

const ADD_AND_OVERWRITE: &str = "{replicas: 5, template: {spec: {containers: [{name: app, image: 'web:2', env: [{name: ADDED, value: x}]}]}}}";

/// The replicas, and the first container's image and variables.
fn summary(world: &World) -> Result<Value> {
    let web = world.get("deploy/web")?;
    let app = &web["spec"]["template"]["spec"]["containers"][0];
    let mut names: Vec<_> = app["env"]
        .as_array()
        .unwrap()
        .iter()
        .map(|variable| text(&variable["name"]))
        .collect();
    names.sort();
    Ok(json!([web["spec"]["replicas"], app["image"], names]))
}

#[test]
fn added_fields_go_with_the_manifest_and_overwritten_ones_stay() -> Result<()> {
    let mut world = World::new()?;
    world.apply_as("addon", DEPLOYMENT)?;
    let uid = world.get("deploy/web")?["metadata"]["uid"].clone();
    let overlay =
        "{targetNamespace: $NS, namePrefix: pre-, commonMetadata: {labels: {team: core}}}";
    let app = world.deploy(&patch(ADD_AND_OVERWRITE), overlay)?;
    assert_eq!(inventory(&app), [world.fill("$NS_web_apps_Deployment")]);
    assert_eq!(summary(&world)?, json!([5, "web:2", ["ADDED", "MODE"]]));
    let patched = world.get("deploy/web")?;
    assert!(patched["metadata"]["labels"].is_null());
    world.reconcile("ks/app")?;
    assert_eq!(
        world.get("deploy/web")?["metadata"]["generation"],
        patched["metadata"]["generation"]
    );

    world.apply_as("addon", DEPLOYMENT)?;
    assert_eq!(summary(&world)?, json!([2, "web:1", ["ADDED", "MODE"]]));
    world.reconcile("ks/app")?;
    assert_eq!(summary(&world)?, json!([5, "web:2", ["ADDED", "MODE"]]));

    world.update(&patch("{replicas: 6, template: {spec: {containers: [{name: app, env: [{name: OTHER, value: x}]}]}}}"))?;
    assert_eq!(summary(&world)?, json!([6, "web:2", ["MODE", "OTHER"]]));

    world.start_weir(&[])?;
    assert!(inventory(&world.update("")?).is_empty());
    assert_eq!(summary(&world)?, json!([6, "web:2", ["MODE"]]));
    let released = world.get("deploy/web")?;
    assert_eq!(
        (managers(&released), &released["metadata"]["uid"]),
        (vec!["addon"], &uid)
    );
    // Nothing is left for the add-on to conflict with.
    world.kubectl.run_on(
        "apply --server-side --field-manager=addon",
        &world.fill(DEPLOYMENT),
    )?;
    Ok(())
}

#[test]
fn an_absent_object_is_awaited_and_never_created_or_deleted() -> Result<()> {
    let world = World::new()?;
    let manifests = config_map_with("theirs", "patched", &format!("annotations: {{{MARKS}}}"))
        + &config_map("ours", "1");
    let revision = world.push(&[("app/all.yaml", &manifests)])?;
    world.kustomize("app", "")?;
    world.fails("ks/app", "DependencyNotReady", "ConfigMap/$NS/theirs")?;
    assert_eq!(world.config_maps()?, "ours=1");

    world.run("create configmap theirs --from-literal=own=1")?;
    world.applied("app", &revision)?;
    assert_eq!(
        world.get("cm/theirs")?["data"],
        json!({"own": "1", "key": "patched"})
    );
    world.run("delete ks/app --timeout=90s")?;
    assert_eq!(world.get("cm/theirs")?["data"], json!({"own": "1"}));
    Ok(())
}

#[test]
fn patches_share_an_object_but_not_a_field() -> Result<()> {
    let world = World::new()?;
    world.deploy(DEPLOYMENT, "")?;
    let variable = |name| {
        patch(&format!(
            "{{template: {{spec: {{containers: [{{name: app, env: [{{name: {name}, value: x}}]}}]}}}}}}"
        ))
    };
    let revision = world.push(&[
        ("one/a.yaml", &variable("ONE")),
        ("two/a.yaml", &variable("TWO")),
        ("rival/a.yaml", &variable("ONE")),
        ("scale/a.yaml", &patch("{replicas: 9}")),
        (
            "unguarded/a.yaml",
            &variable("ONE").replace(", kustomize.toolkit.fluxcd.io/prune: disabled", ""),
        ),
    ])?;
    for name in ["one", "two"] {
        world.kustomize(name, "targetNamespace: $NS")?;
        world.applied(name, &revision)?;
    }
    world.apply(
        &["rival", "scale", "unguarded"]
            .map(|name| kustomization(name, "targetNamespace: $NS"))
            .concat(),
    )?;
    world.fails(
        "ks/rival",
        "ReconciliationFailed",
        "which Kustomization $NS/one declares",
    )?;
    world.fails(
        "ks/scale",
        "ReconciliationFailed",
        "/spec/replicas, which Kustomization $NS/app declares: change it there (scale/a.yaml:4)",
    )?;
    world.until("ks/unguarded", |live| {
        text(&condition(live, "Ready")["message"]).contains("prune: disabled")
    })?;
    world.reconcile("ks/app")?;
    assert_eq!(
        summary(&world)?,
        json!([2, "web:1", ["MODE", "ONE", "TWO"]])
    );
    Ok(())
}
