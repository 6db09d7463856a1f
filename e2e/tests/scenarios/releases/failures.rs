//! Timeouts, retries and remediation.

use anyhow::Result;
use serde_json::{Value, json};

use super::bed::*;

#[test]
fn a_release_that_timed_out_turns_ready_with_its_pods() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("timeout: 3s, values: {image: missing, hooks: {pre-install: a, post-install: a}}")?;
    let live = bed.stalled()?;
    assert_eq!(
        conditions(&live),
        "Ready=False/InstallFailed Released=False/InstallFailed Stalled=True/RetriesExceeded"
    );
    assert_eq!(
        condition(&live, "Stalled")["message"],
        "Failed to install after 1 attempt(s)"
    );
    bed.fails(
        "hr/app",
        "InstallFailed",
        "ImagePullBackOff: Back-off pulling image \"missing\"",
    )?;

    bed.kubelet.provide("missing");
    let live = bed.ready("app", 1)?;
    assert_eq!(
        conditions(&live),
        "Ready=True/InstallSucceeded Released=True/InstallSucceeded"
    );
    assert_eq!(bed.records()?, "app.v1=deployed");
    assert_eq!(bed.kubelet.finished(), ["pre-install", "post-install"]);

    // The failure no longer counts against it.
    bed.helm("uninstall app")?;
    bed.request("hr/app")?;
    bed.until("cm/app", Value::is_object).map(drop)
}

#[test]
fn a_silent_watch_does_not_fail_a_healthy_release() -> Result<()> {
    let bed = Bed::on(World::behind_proxy(&[])?)?;
    bed.proxy()
        .swallow(|event| event["object"]["kind"] == "PartialObjectMetadata");
    bed.release(
        "timeout: 20s, install: {remediation: {remediateLastFailure: true}}, \
         healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, current: has(data.done)}]",
    )?;
    bed.reports("hr/app", "Progressing", "waiting for")?;
    bed.patch("cm/app", "data: {done: 'yes'}")?;
    let release = bed.until("hr/app", |it| condition(it, "Ready")["status"] != "Unknown")?;
    assert_eq!(condition(&release, "Ready")["reason"], "InstallSucceeded");
    let is_the_change = |event: &Value| event["object"]["metadata"]["name"] == "app";
    assert!(bed.proxy().swallowed().iter().any(is_the_change));
    Ok(())
}

#[test]
fn a_wait_holds_no_worker_names_the_cause_and_yields_to_a_fix() -> Result<()> {
    let bed = Bed::on(World::with_flags(&["--concurrent=1"])?)?;
    bed.roll_out("", 1)?;
    let spec = "timeout: 1h, upgrade: {remediation: {retries: 3}}";
    bed.release(&format!(
        "{spec}, values: {{image: missing, objects: [{}]}}",
        map("of-the-failure")
    ))?;
    bed.reports("hr/app", "Progressing", "ImagePullBackOff")?;
    bed.apply(&helm_release("other", ""))?;
    bed.ready("other", 1)?;

    bed.roll_out(&format!("{spec}, values: {{image: web}}"), 3)?;
    assert_eq!(
        bed.records()?,
        "app.v1=superseded app.v2=failed app.v3=deployed other.v1=deployed"
    );
    assert_eq!(bed.config_maps()?, "app=1 other=1");
    Ok(())
}

#[test]
fn a_failed_upgrade_is_rolled_back_and_retried_and_keeps_its_claim() -> Result<()> {
    let bed = Bed::new()?;
    bed.apply(&config_map("theirs", "1"))?;
    let spec = "maxHistory: 9, upgrade: {remediation: {retries: 1}}";
    let good = format!("{spec}, values: {{key: good}}");
    bed.roll_out(&good, 1)?;
    let objects = [map("new"), map("theirs")].join(", ");
    bed.release(&format!("{spec}, values: {{key: bad, claim: data, objects: [{objects}], hooks: {{post-upgrade: fails}}}}"))?;
    let live = bed.stalled()?;
    assert_eq!(
        conditions(&live),
        "PruneHeld=True/InUse Ready=False/RollbackSucceeded Released=False/UpgradeFailed Remediated=True/RollbackSucceeded Stalled=True/RetriesExceeded"
    );
    assert_eq!(
        json!([
            live["status"]["upgradeFailures"],
            live["status"]["failures"]
        ]),
        json!([2, 2])
    );
    assert_eq!(
        bed.records()?,
        "app.v1=superseded app.v2=failed app.v3=superseded app.v4=failed app.v5=deployed"
    );
    assert_eq!(history(&live), "5=deployed 4=failed 3=superseded");
    assert_eq!(bed.config_maps()?, "app=good theirs=x");
    let claim = bed.uid("pvc/data")?;

    bed.kubectl
        .flux("reconcile hr app --reset --timeout=1s")
        .ok();
    bed.until("hr/app", |it| {
        it["status"]["history"][0]["version"] == 9 && condition(it, "Stalled").is_object()
    })?;
    bed.roll_out(&good, 9)?;
    assert_eq!(bed.uid("pvc/data")?, claim);
    bed.approve("app")?;
    bed.gone("pvc/data")
}

#[test]
fn a_failed_install_is_uninstalled_but_for_its_data_and_what_it_adopted() -> Result<()> {
    let bed = Bed::new()?;
    bed.publish("web", "1.0.1", &[("templates/crd.yaml", WIDGET_CRD)])?;
    bed.apply(&config_map("theirs", "1"))?;
    let spec = |hook| {
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}";
        format!(
            "install: {{remediation: {{retries: 1, remediateLastFailure: true}}}}, \
             values: {{claim: data, objects: [{}, {namespace}], hooks: {{post-install: {hook}}}}}",
            map("theirs")
        )
    };
    bed.release(&spec("fails"))?;
    let live = bed.stalled()?;
    assert_eq!(
        ["Ready", "Remediated"].map(|kind| &condition(&live, kind)["reason"]),
        ["InstallFailed", "UninstallSucceeded"]
    );
    assert_eq!(
        condition(&live, "Stalled")["message"],
        "Failed to install after 2 attempt(s)"
    );
    assert_eq!([bed.config_maps()?, bed.records()?], ["theirs=x", ""]);
    assert_eq!(bed.get("ns/$NS-own")?["status"]["phase"], "Active");
    bed.apply(WIDGET)?;
    let claim = bed.uid("pvc/data")?;

    let live = bed.roll_out(&spec("a"), 1)?;
    assert_eq!(
        conditions(&live),
        "Ready=True/InstallSucceeded Released=True/InstallSucceeded"
    );
    assert_eq!(bed.uid("pvc/data")?, claim);
    Ok(())
}

#[test]
fn retry_on_failure_undoes_nothing_and_cleanup_takes_only_what_is_new() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    let values = format!(
        "values: {{key: two, objects: [{}], hooks: {{post-upgrade: fails}}}}",
        map("new")
    );
    bed.release(&format!("upgrade: {{cleanupOnFail: true}}, {values}"))?;
    bed.stalled()?;
    assert_eq!(bed.config_maps()?, "app=two");

    bed.release(&format!(
        "upgrade: {{strategy: {{name: RetryOnFailure, retryInterval: 1s}}}}, {values}"
    ))?;
    let live = bed.until("hr/app", |it| {
        it["status"]["upgradeFailures"].as_i64() >= Some(2)
    })?;
    assert!(condition(&live, "Remediated").is_null() && condition(&live, "Stalled").is_null());
    assert_eq!(bed.config_maps()?, "app=two new=x");
    Ok(())
}

#[test]
fn what_cannot_be_rendered_stores_nothing_and_is_never_taken_for_done() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("values: {claim: '{{ fail \"no way\" }}'}")?;
    bed.fails("hr/app", "InstallFailed", "no way")?;
    assert_eq!(bed.records()?, "");

    bed.roll_out("", 1)?;
    bed.release("postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '[{op: remove, path: /absent}]'}]}}]")?;
    bed.fails("hr/app", "UpgradeFailed", "post render")?;
    let live = bed.reconcile("hr/app")?;
    assert_eq!(condition(&live, "Ready")["reason"], "UpgradeFailed");
    let live = bed.roll_out("", 1)?;
    assert_eq!(
        conditions(&live),
        "Ready=True/InstallSucceeded Released=True/InstallSucceeded"
    );
    Ok(())
}

#[test]
fn health_that_comes_between_timed_retries_needs_no_new_revision() -> Result<()> {
    let bed = Bed::new()?;
    bed.release("timeout: 2s, install: {strategy: {name: RetryOnFailure, retryInterval: 1h}}, values: {image: missing}")?;
    bed.fails("hr/app", "InstallFailed", "timeout")?;
    bed.kubelet.provide("missing");
    bed.ready("app", 1).map(drop)
}

#[test]
fn a_failed_job_that_deletes_itself_is_no_health() -> Result<()> {
    let bed = Bed::new()?;
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {backoffLimit: 0, ttlSecondsAfterFinished: 600, \
        template: {spec: {restartPolicy: Never, containers: [{name: once, image: fails}]}}}}";
    bed.release(&format!("values: {{objects: [{job}]}}"))?;
    bed.stalled()?;
    bed.run("delete job/once")?;
    assert_eq!(
        condition(&bed.reconcile("hr/app")?, "Ready")["reason"],
        "InstallFailed"
    );
    Ok(())
}

#[test]
fn a_damaged_record_is_passed_over() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.roll_out("values: {key: two}", 2)?;
    bed.patch(
        "secret/sh.helm.release.v1.app.v2",
        "stringData: {release: damaged}",
    )?;
    bed.request("hr/app")?;
    bed.ready("app", 3)?;
    bed.run("delete hr/app")?;
    assert_eq!(bed.records()? + &bed.config_maps()?, "");
    Ok(())
}
