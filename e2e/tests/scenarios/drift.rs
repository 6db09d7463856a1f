//! Drift that is noticed through watches. Every interval here is an hour unless it says otherwise.

use anyhow::{Result, ensure};
use weir_e2e::fault_proxy::{Call, Fault, FaultProxy};

use crate::world::*;

const JOB: &str = "---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: $NS}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}
";

fn becomes(world: &World, maps: &str) -> Result<()> {
    eventually(|| {
        let now = world.config_maps()?;
        ensure!(now == maps, "{now}");
        Ok(())
    })
}

fn about_objects(call: &Call) -> bool {
    !call.is_watch() && !call.is_event() && call.path.contains("/namespaces/")
}

/// Repairs of one Kustomization come in order, so an earlier drift has been seen after this.
fn repair_the_canary(world: &World) -> Result<()> {
    world.run("delete cm/canary")?;
    world.until("cm/canary", |_| true).map(drop)
}

#[test]
fn only_the_drifted_object_is_repaired() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(&(config_map("a", "1") + &config_map("b", "1")), "")?;
    for drift in [
        r#"patch cm/a -p {"data":{"key":"edited"}}"#,
        r#"patch cm/a -p {"data":null}"#,
        "delete cm/a",
        "label cm/a kustomize.toolkit.fluxcd.io/name-",
    ] {
        world.proxy().take_calls();
        world.run(drift)?;
        world.until("cm/a", |map| {
            map["data"]["key"] == "1"
                && map["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] == "app"
        })?;
        assert_eq!(
            world.take_requests(about_objects),
            [
                "GET /api/v1/namespaces/$NS/configmaps/a",
                "PATCH /api/v1/namespaces/$NS/configmaps/a",
                "PATCH /api/v1/namespaces/$NS/configmaps/a (dry run)"
            ],
            "{drift}"
        );
    }
    assert_eq!(
        world.event("ConfigMap/$NS/a configured")?["reason"],
        "DriftRepaired"
    );
    Ok(())
}

#[test]
fn a_declared_field_that_only_another_manager_owns_is_repaired() -> Result<()> {
    let world = World::new()?;
    let bare = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}}";
    world.deploy(bare, "")?;
    world.apply_as("operator", &config_map("a", "1"))?;
    world.update(&config_map("a", "1"))?;
    world.apply_as("operator", &config_map("a", "edited"))?;
    becomes(&world, "a=1")
}

#[test]
fn status_added_fields_and_finished_jobs_wait_for_a_full_check() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    let manifests = [
        DEPLOYMENT,
        JOB,
        &config_map("canary", "1"),
        &config_map("a", "1"),
    ]
    .concat();
    world.deploy(&manifests, "")?;
    world.proxy().take_calls();
    world.patch(
        "deploy/web --subresource=status",
        "status: {collisionCount: 7}",
    )?;
    world.run("annotate cm/a by=hand")?;
    world.run("delete job/once")?;
    repair_the_canary(&world)?;
    let is_other = |call: &Call| about_objects(call) && !call.path.ends_with("/canary");
    assert_eq!(world.take_requests(is_other), [""; 0]);

    world.run("rollout restart deploy/web")?;
    world.run("scale deploy/web --replicas=5")?;
    let web = world.until("deploy/web", |web| web["spec"]["replicas"] == 2)?;
    assert!(web["spec"]["template"]["metadata"]["annotations"].is_object());
    world.update(&manifests)?;
    assert_eq!(world.run("get jobs -o name")?, "");

    world.reconcile("ks/app")?;
    assert_eq!(world.run("get jobs -o name")?, "job.batch/once\n");
    assert!(world.get("cm/a")?["metadata"]["annotations"].is_null());
    Ok(())
}

#[test]
fn a_repair_uses_what_was_last_applied_while_a_commit_is_broken() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    world.push(&[(
        "app/all.yaml",
        &(config_map("a", "2") + &config_map("Not_A_Name", "1")),
    )])?;
    world.fails("ks/app", "ReconciliationFailed", "Not_A_Name")?;
    world.run("delete cm/a")?;
    becomes(&world, "a=1")
}

#[test]
fn nothing_is_repaired_while_suspended_marked_or_set_to_the_interval() -> Result<()> {
    let world = World::new()?;
    for name in ["suspended", "interval"] {
        world.write(&format!("{name}/all.yaml"), &config_map(name, "1"))?;
        world.kustomize(name, "")?;
    }
    world.run("annotate ks/interval weir.gitops/drift=interval")?;
    world.deploy(
        &(config_map("canary", "1") + &config_map("marked", "1")),
        "",
    )?;
    world.reconcile("ks/suspended")?;
    world.reconcile("ks/interval")?;
    world.patch("ks/suspended", "spec: {suspend: true}")?;
    world.reconcile("ks/suspended")?;
    world.run("annotate cm/marked kustomize.toolkit.fluxcd.io/reconcile=disabled")?;
    for name in ["suspended", "interval", "marked"] {
        world.patch(&format!("cm/{name}"), "data: {key: edited}")?;
    }
    repair_the_canary(&world)?;
    assert_eq!(
        world.config_maps()?,
        "canary=1 interval=edited marked=edited suspended=edited"
    );

    world.run("annotate cm/marked kustomize.toolkit.fluxcd.io/reconcile-")?;
    world.push(&[("README", "more")])?;
    becomes(&world, "canary=1 interval=1 marked=1 suspended=edited")
}

#[test]
fn a_writer_that_fights_back_is_named_and_repairs_slow_down() -> Result<()> {
    let world = World::new()?;
    world.deploy(&config_map("a", "1"), "")?;
    let warning = eventually(|| {
        world.apply_as("autoscaler", &config_map("a", "theirs"))?;
        let warnings = world.run(
            "get events --field-selector reason=DriftConflict -o jsonpath={.items[*].message}",
        )?;
        ensure!(warnings.contains("waits 2s"));
        Ok(warnings)
    })?;
    assert!(
        warning.contains("keeps being changed by the field manager \"autoscaler\""),
        "{warning}"
    );
    becomes(&world, "a=1")
}

#[test]
fn a_repair_has_the_kustomizations_rights_and_is_tried_again() -> Result<()> {
    let world = World::new()?;
    let bind = "create rolebinding tenant --clusterrole=cluster-admin --serviceaccount=$NS:tenant";
    world.run("create serviceaccount tenant")?;
    world.run(bind)?;
    world.deploy(&config_map("a", "1"), "serviceAccountName: tenant")?;
    world.run("delete rolebinding/tenant")?;
    until_true(|| {
        world
            .run("get cm/a --as=system:serviceaccount:$NS:tenant")
            .is_err()
    })?;
    world.run("delete cm/a")?;
    assert_eq!(
        world.event("$NS:tenant\" cannot")?["reason"],
        "DriftRepairFailed"
    );
    assert_eq!(world.config_maps()?, "");
    world.run(bind)?;
    becomes(&world, "a=1")
}

#[test]
fn drift_that_a_watch_missed_is_found_after_the_gap() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(&config_map("a", "1"), "")?;
    let proxy = world.proxy();
    for end_watches in [FaultProxy::drop_watches, FaultProxy::expire_watches] {
        let (missed, namespace) = (proxy.swallowed().len(), world.ns.clone());
        proxy.swallow(move |event| {
            event["type"] == "DELETED" && event["object"]["metadata"]["namespace"] == *namespace
        });
        world.run("delete cm/a")?;
        until_true(|| proxy.swallowed().len() > missed)?;
        proxy.heal();
        end_watches(proxy);
        becomes(&world, "a=1")?;
    }
    Ok(())
}

#[test]
fn without_a_watch_nothing_is_skipped_and_the_interval_repairs() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.proxy().always(
        |call| call.path == "/api/v1/configmaps" && !call.query.contains("reconcile"),
        Fault::Reject(403),
    );
    world.deploy(&config_map("a", "1"), "")?;
    world.run("delete cm/a")?;
    world.update(&config_map("a", "1"))?;
    assert_eq!(world.config_maps()?, "a=1");

    world.deploy(&config_map("a", "1"), "interval: 2s")?;
    world.run("delete cm/a")?;
    becomes(&world, "a=1")
}

#[test]
fn an_apply_of_string_data_is_drift() -> Result<()> {
    let world = World::new()?;
    let login = |password| secret_of("login", "password", password);
    world.deploy(&login("git"), "targetNamespace: $NS")?;
    for password in ["one", "two"] {
        world.apply_as("other", &login(password))?;
        world.until("secret/login", |live| live["data"]["password"] == "Z2l0")?;
    }
    Ok(())
}
