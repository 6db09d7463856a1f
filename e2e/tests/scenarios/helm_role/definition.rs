//! A cluster whose HelmRelease CRD is absent, is an older one, or is closed to weir.

use anyhow::Context;
use serde_json::Value;
use weir_e2e::control_plane::ControlPlane;

use super::*;

const CRD: &str = "helmreleases.helm.toolkit.fluxcd.io";

/// Flux's, less what the first with `v2` lacked, and so drops from a status.
fn older_definition(world: &World) -> Result<Value> {
    let export =
        (world.kubectl).flux("install --export --components=helm-controller -n flux-system")?;
    let mut documents = export.split("\n---\n").map(yaml);
    let mut crd = (documents.find(|it| it["metadata"]["name"] == CRD)).context(CRD)?;
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let status = &mut schema["properties"]["status"]["properties"];
    for field in [
        "inventory",
        "observedCommonMetadataDigest",
        "lastAttemptedReleaseActionDuration",
    ] {
        status
            .as_object_mut()
            .unwrap()
            .remove(field)
            .context(field)?;
    }
    let snapshot = status["history"]["items"]["properties"].as_object_mut();
    snapshot.unwrap().remove("action").context("action")?;
    Ok(crd)
}

#[test]
fn releases_begin_once_there_is_a_crd_and_an_older_one_serves() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.run(&format!("delete crd {CRD}"))?;
    world.add_proxy()?;
    world.start_weir(&[])?;
    let mut bed = Bed::on(world)?;
    let revision = bed.push(&[("app/all.yaml", &config_map("a", "1"))])?;
    bed.fetched("repo", &revision)?;
    bed.kustomize("app", "")?;
    bed.applied("app", &revision)?;
    bed.update(&config_map("b", "1"))?;
    assert_eq!(bed.config_maps()?, "b=1");
    let log = bed.log();
    assert!(!log.contains(r#""level":"error""#), "{log}");

    (bed.kubectl).run_on("create", &older_definition(&bed)?.to_string())?;
    eventually(|| bed.release("values: {name: old}"))?;
    bed.ready("app", 1)?;
    bed.roll_out("", 2)?;
    assert_eq!(bed.config_maps()?, "app=1 b=1");

    bed.start_weir(&[])?;
    bed.reconcile("hr/app")?;
    bed.proxy().take_calls();
    bed.reconcile("hr/app")?;
    let is_write = |call: &weir_e2e::fault_proxy::Call| {
        is_effect(call) || (call.is_write() && call.path.contains("/helmreleases/"))
    };
    assert_eq!(
        bed.take_requests(is_write),
        ["PATCH /apis/helm.toolkit.fluxcd.io/v2/namespaces/$NS/helmreleases/app/status"]
    );

    // Only the record tells that the release has it.
    bed.update(&(config_map("b", "1") + &config_map("app", "1")))?;
    bed.update(&config_map("b", "1"))?;
    assert_eq!(bed.config_maps()?, "app=1 b=1");
    bed.run("delete hr/app --timeout=90s")?;
    bed.gone("cm/app")
}

#[test]
fn an_account_with_no_right_to_releases_still_applies_and_prunes() -> Result<()> {
    let mut world = World::new()?;
    world.weir = None;
    world.run("create serviceaccount narrow")?;
    world.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: narrow}, rules: [{
          apiGroups: ['', coordination.k8s.io, source.toolkit.fluxcd.io, kustomize.toolkit.fluxcd.io],
          resources: ['*'], verbs: ['*']}]}",
    )?;
    world.run("create rolebinding narrow --role=narrow --serviceaccount=$NS:narrow")?;
    let (token, file) = (
        world.run("create token narrow")?,
        world.dir.path().join("narrow"),
    );
    std::fs::write(&file, world.cluster().kubeconfig_with(token.trim())?)?;
    world.start_weir(&[ELECTED, &format!("--kubeconfig={}", file.display())])?;
    world.deploy(&config_map("a", "1"), "")?;
    world.update(&config_map("b", "1"))?;
    assert_eq!(world.config_maps()?, "b=1");
    Ok(())
}
