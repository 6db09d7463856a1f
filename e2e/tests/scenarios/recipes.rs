//! The recipes of docs/how-to/patches.md, from config/samples, through the controller.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::tools;

use crate::world::*;

fn sample(name: &str) -> Result<String> {
    Ok(fs::read_to_string(
        tools::project_root()
            .join("config/samples/patches")
            .join(name),
    )?)
}

/// Commits these files of the samples under their own paths, with `$NS` for `kube-system`.
fn push_samples(world: &World, names: &[&str]) -> Result<String> {
    for name in names {
        world.write(name, &sample(name)?.replace("kube-system", "$NS"))?;
    }
    world.push(&[])
}

fn install(world: &World, crd: &str, name: &str) -> Result<()> {
    world.apply_as("installer", crd)?;
    world
        .until(&format!("crd/{name}"), |live| {
            condition(live, "Established")["status"] == "True"
        })
        .map(drop)
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item["name"]))
        .collect()
}

#[test]
fn an_item_joins_a_helm_releases_values() -> Result<()> {
    let world = World::new()?;
    let revision = push_samples(
        &world,
        &["append/kustomization.yaml", "append/release.yaml"],
    )?;
    let patch = "{kind: HelmRelease, metadata: {name: any}, spec: {values: {env: [$patch: prepend, {name: FIRST}]}}}";
    world.kustomize("append", &json!({"targetNamespace": "$NS", "patches": [{"patch": patch, "target": {"name": "shop"}}]}).to_string())?;
    world.applied("append", &revision)?;
    assert_eq!(
        names(&world.get("helmrelease/shop")?["spec"]["values"]["env"]),
        ["FIRST", "LOG_LEVEL", "TIER"]
    );
    Ok(())
}

#[test]
fn a_crd_is_read_from_the_cluster_as_the_kustomizations_account() -> Result<()> {
    let world = World::new()?;
    install(
        &world,
        &sample("crd-schemas/crds/router.yaml")?,
        "routers.example.com",
    )?;
    let listeners = || {
        world
            .get("router/edge")
            .map(|router| names(&router["spec"]["listeners"]).join(" "))
    };
    world.run("create serviceaccount tenant")?;
    world.run("create role tenant --verb=get,create,patch --resource=routers")?;
    world.run("create rolebinding tenant --role=tenant --serviceaccount=$NS:tenant")?;
    let revision = push_samples(
        &world,
        &[
            "crd-schemas/app/kustomization.yaml",
            "crd-schemas/app/router.yaml",
        ],
    )?;
    world.kustomize(
        "app",
        "{path: crd-schemas/app, targetNamespace: $NS, serviceAccountName: tenant}",
    )?;
    let refusal = world.fails("ks/app", "BuildFailed", "the CRD of Router.example.com")?;
    assert!(
        refusal.contains("tenant") && refusal.contains("forbidden"),
        "{refusal}"
    );

    world.run("create clusterrole $NS --verb=get --resource=customresourcedefinitions --resource-name=routers.example.com")?;
    world.run("create clusterrolebinding $NS --clusterrole=$NS --serviceaccount=$NS:tenant")?;
    eventually(|| {
        let live = world.reconcile("ks/app")?;
        anyhow::ensure!(live["status"]["lastAppliedRevision"] == revision, "{live}");
        Ok(())
    })?;
    assert_eq!(listeners()?, "http https");

    let plain =
        sample("crd-schemas/app/kustomization.yaml")?.replace("weir.gitops/crd-schemas", "other");
    world.applied(
        "app",
        &world.push(&[("crd-schemas/app/kustomization.yaml", &plain)])?,
    )?;
    assert_eq!(listeners()?, "https");
    world.run("annotate ks/app weir.gitops/crd-schemas=enabled")?;
    world.reconcile("ks/app")?;
    assert_eq!(listeners()?, "http https");
    Ok(())
}

#[test]
fn every_container_gets_the_defaults_that_it_lacks() -> Result<()> {
    let world = World::new()?;
    let revision = push_samples(
        &world,
        &[
            "every-container/kustomization.yaml",
            "every-container/deployment.yaml",
        ],
    )?;
    world.kustomize("every-container", "targetNamespace: $NS")?;
    world.applied("every-container", &revision)?;
    let containers = &world.get("deploy/web")?["spec"]["template"]["spec"]["containers"];
    let summary = |at: usize| {
        json!([
            containers[at]["imagePullPolicy"],
            containers[at]["env"][0]["value"],
            containers[at]["env"][1]["value"]
        ])
    };
    assert_eq!(
        summary(0),
        json!(["IfNotPresent", "/own/ca.crt", "Europe/Oslo"])
    );
    assert_eq!(summary(1), json!(["Always", "UTC", "/certs/ca.crt"]));
    Ok(())
}

#[test]
fn an_add_ons_deployment_is_patched_while_the_add_on_keeps_applying_it() -> Result<()> {
    let world = World::new()?;
    let add_on = DEPLOYMENT
        .replace("name: web", "name: coredns")
        .replace("name: app", "name: coredns");
    let expect = |replicas: i32, variables: &[&str]| -> Result<()> {
        let live = world.get("deploy/coredns")?;
        assert_eq!(live["spec"]["replicas"], replicas);
        assert_eq!(
            names(&live["spec"]["template"]["spec"]["containers"][0]["env"]),
            variables
        );
        assert!(live["metadata"]["labels"].is_null());
        Ok(())
    };
    world.apply_as("addon", &add_on)?;
    let revision = push_samples(
        &world,
        &["patch-only/kustomization.yaml", "patch-only/coredns.yaml"],
    )?;
    world.kustomize("patch-only", "targetNamespace: elsewhere")?;
    world.applied("patch-only", &revision)?;
    expect(3, &["MODE", "GOMAXPROCS"])?;
    world.apply_as("addon", &add_on)?;
    world.reconcile("ks/patch-only")?;
    expect(3, &["MODE", "GOMAXPROCS"])?;
    world.run("delete ks/patch-only --timeout=90s")?;
    expect(3, &["MODE"])
}

#[test]
fn warnings_are_one_event_for_each_revision() -> Result<()> {
    let world = World::new()?;
    let first = push_samples(
        &world,
        &["warnings/kustomization.yaml", "append/release.yaml"],
    )?;
    world.kustomize("warnings", "targetNamespace: $NS")?;
    world.applied("warnings", &first)?;
    world.reconcile("ks/warnings")?;
    let second = world.push(&[("README", "again")])?;
    world.applied("warnings", &second)?;
    let selector = "events --field-selector=reason=ManifestWarning";
    let events = world.until(selector, |list| list.to_string().contains(&second))?;
    let events = events["items"].as_array().unwrap();
    assert_eq!(events.len(), 2, "{events:#?}");
    for event in events {
        assert!(
            event["type"] == "Warning" && event["count"].as_u64().unwrap_or(1) == 1,
            "{event}"
        );
        for part in [
            "warnings/kustomization.yaml:4: ",
            "the nearest is HelmRelease/shop",
            "weir.gitops/apply: patch",
            "$patch: append",
        ] {
            assert!(text(&event["message"]).contains(part), "{event}");
        }
    }
    Ok(())
}
