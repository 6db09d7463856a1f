//! Accounts, remote clusters and shards.

use anyhow::Result;

use super::bed::*;

#[test]
fn a_release_reads_and_writes_as_its_account() -> Result<()> {
    let bed = Bed::new()?;
    bed.run("create serviceaccount tenant")?;
    bed.release("serviceAccountName: tenant")?;
    bed.fails("hr/app", "StateError", "system:serviceaccount:$NS:tenant")?;
    bed.run("create role tenant --verb=* --resource=secrets,configmaps")?;
    bed.run("create rolebinding tenant --role=tenant --serviceaccount=$NS:tenant")?;
    bed.roll_out("serviceAccountName: tenant, timeout: 1m", 1)?;

    bed.release(r#"serviceAccountName: tenant, values: {claim: '{{ lookup "v1" "Secret" "kube-system" "" }}'}"#)?;
    bed.fails("hr/app", "UpgradeFailed", "cannot list resource")?;
    bed.run("delete serviceaccount tenant")?;
    bed.run("delete hr/app")?;
    assert_eq!(bed.config_maps()?, "app=1");
    Ok(())
}

#[test]
fn a_remote_release_has_its_records_and_objects_there() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(&secret_of(
        "far",
        "value",
        &std::fs::read_to_string(REMOTE.kubeconfig())?,
    ))?;
    bed.roll_out("kubeConfig: {secretRef: {name: far}}, releaseName: app, targetNamespace: $NS, install: {createNamespace: true}", 1)?;
    let there = || {
        REMOTE
            .kubectl()
            .in_namespace(&bed.ns)
            .run("get configmaps,secrets -o name")
    };
    assert_eq!(
        there()?,
        "configmap/app\nsecret/sh.helm.release.v1.app.v1\n"
    );
    assert_eq!(bed.config_maps()? + &bed.records()?, "");
    bed.run("delete hr/app")?;
    assert_eq!(there()?, "");
    Ok(())
}

#[test]
fn a_release_is_left_to_another_shard_or_to_flux() -> Result<()> {
    let mut bed = Bed::on(World::with_flags(&["--watch-label-selector=!shard"])?)?;
    bed.apply(
        &helm_release("far", "").replace("  name: far", "  labels: {shard: b}\n  name: far"),
    )?;
    bed.roll_out("", 1)?;
    assert_eq!(bed.config_maps()?, "app=1");

    bed.start_weir(&["--releases=flux"])?;
    bed.deploy(&config_map("plain", "1"), "")?;
    assert_eq!(bed.config_maps()?, "app=1 plain=1");
    bed.start_weir(&["--releases=builtin"])?;
    bed.ready("far", 1).map(drop)
}

#[test]
fn an_account_that_may_not_watch_has_its_hooks_run_and_its_drift_repaired() -> Result<()> {
    let bed = Bed::new()?;
    bed.run("create serviceaccount tenant")?;
    bed.run("create role tenant --verb=get,list,create,update,patch,delete --resource=secrets,configmaps,jobs")?;
    bed.run("create rolebinding tenant --role=tenant --serviceaccount=$NS:tenant")?;
    bed.roll_out(
        "serviceAccountName: tenant, driftDetection: {mode: enabled}, values: {hooks: {pre-install: a, pre-delete: a}}",
        1,
    )?;
    bed.patch("cm/app", "data: {key: edited}")?;
    bed.until("cm/app", |it| it["data"]["key"] == "1")?;
    bed.run("delete hr/app")?;
    assert_eq!(bed.kubelet.finished(), ["pre-install", "pre-delete"]);
    assert_eq!(bed.config_maps()?, "");
    Ok(())
}
