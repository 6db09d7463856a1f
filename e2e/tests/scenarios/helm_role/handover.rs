//! `--releases`: who has the role, and when it changes hands.

use serde_json::Value;
use weir_e2e::weir::http_get;

use super::*;
use crate::operating::held_lease;

fn add_helm_controller(bed: &Bed) -> Result<()> {
    bed.run("create deployment helm-controller --image=flux --replicas=0")
        .map(drop)
}

fn until_yielded(bed: &Bed, times: usize) -> Result<()> {
    let line = "HelmRelease objects are reconciled by helm-controller";
    until(line, || bed.log().matches(line).count() == times)
}

fn holder(lease: &Value) -> &str {
    text(&lease["spec"]["holderIdentity"])
}

#[test]
fn auto_yields_while_the_deployment_or_the_lease_is_there() -> Result<()> {
    let bed = Bed::on(World::with_flags(&[ELECTED])?)?;
    let lease = format!("lease/{LEASE}");
    bed.roll_out("driftDetection: {mode: enabled}", 1)?;
    assert_ne!(holder(&bed.get(&lease)?), "");

    add_helm_controller(&bed)?;
    bed.until(&lease, |live| holder(live).is_empty())?;
    bed.release("values: {key: two}")?;
    is_left_alone(&bed)?;
    let metrics = http_get(&bed.weir.as_ref().unwrap().metrics_address, "/metrics")?;
    let metrics = String::from_utf8(metrics)?;
    for series in [r#"kind="HelmRelease""#, "weir_release_drift_repairs_total{"] {
        assert!(!metrics.contains(series), "{metrics}");
    }

    // Its pod outlives the Deployment.
    bed.apply(&held_lease(LEASE))?;
    bed.run("delete deployment helm-controller")?;
    is_left_alone(&bed)?;
    bed.run(&format!("delete {lease}"))?;
    bed.ready("app", 2)?;
    assert_ne!(holder(&bed.get(&lease)?), "");
    Ok(())
}

#[test]
fn builtin_yields_only_to_a_held_lease_and_flux_always() -> Result<()> {
    let mut bed = Bed::on(World::with_flags(&["--releases=builtin"])?)?;
    add_helm_controller(&bed)?;
    bed.roll_out("", 1)?;
    bed.apply(&held_lease(LEASE))?;
    until_yielded(&bed, 1)?;
    bed.release("values: {key: two}")?;
    is_left_alone(&bed)?;
    bed.patch(&format!("lease/{LEASE}"), "spec: {holderIdentity: ''}")?;
    bed.ready("app", 2)?;

    bed.run(&format!("delete deployment/helm-controller lease/{LEASE}"))?;
    bed.start_weir(&["--releases=flux", ELECTED])?;
    is_left_alone(&bed)?;
    assert!(bed.get(&format!("lease/{LEASE}"))?.is_null());
    Ok(())
}

#[test]
fn a_standby_takes_the_releases_from_a_leader_that_stops() -> Result<()> {
    // Far beyond the test's patience, so only giving up both leases can hand over.
    let flags = [ELECTED, "--leader-election-lease-duration=1h"];
    let mut bed = Bed::on(World::with_flags(&flags)?)?;
    bed.roll_out("", 1)?;
    let _standby = bed.another_weir("standby", &flags)?;
    assert!(bed.weir.take().unwrap().terminate()?.success());
    bed.roll_out("values: {key: two}", 2).map(drop)
}

#[test]
fn a_release_outlasts_its_charts_changing_hands() -> Result<()> {
    let bed = Bed::new()?;
    bed.roll_out("", 1)?;
    bed.run("create deployment source-controller --image=flux --replicas=0")?;
    until("the handover", || {
        bed.log().contains("reconciled by source-controller")
    })?;
    let other = bed.another_weir("sources", &["--sources=builtin", "--releases=flux"])?;
    bed.publish("web", "1.1.0", &[])?;
    bed.ready("app", 2)?;

    drop(other);
    bed.run("delete deployment source-controller")?;
    bed.publish("web", "1.2.0", &[])?;
    let live = bed.ready("app", 3)?;
    assert_eq!(live["status"]["history"][0]["chartVersion"], "1.2.0");
    Ok(())
}
