//! A release has one writer among weir's shards and Flux's.

use super::*;
use crate::shards::add_shard_of_flux;

const CEDED: &str = "HelmRelease/$NS/app is left to the holder of the lease";

fn has_acted(log: &str) -> bool {
    log.contains("Helm upgrade succeeded")
}

#[test]
fn a_release_follows_its_label_and_leaves_its_chart_behind() -> Result<()> {
    let bed = Bed::on(World::with_flags(&[
        ELECTED,
        "--watch-label-selector=!shard",
    ])?)?;
    let one = bed.another_weir("one", &[ELECTED, "--watch-label-selector=shard=one"])?;
    bed.roll_out("", 1)?;
    bed.run("label hr/app shard=one")?;
    assert_eq!(history(&bed.reconcile("hr/app")?), "1=deployed");
    bed.publish("web", "1.1.0", &[])?;
    bed.ready("app", 2)?;
    assert!(has_acted(&one.log()) && !has_acted(&bed.log()));
    Ok(())
}

#[test]
fn a_weir_that_is_not_elected_leaves_releases_to_one_that_is() -> Result<()> {
    let bed = Bed::on(World::with_flags(&[ELECTED])?)?;
    bed.roll_out("", 1)?;
    let other = bed.another_weir(
        "other",
        &["--watch-label-selector=!shard", "--sources=flux"],
    )?;
    until("it giving way", || other.log().contains(&bed.fill(CEDED)))
}

#[test]
fn only_a_shard_of_helm_controller_keeps_a_release() -> Result<()> {
    let mut bed = Bed::new()?;
    bed.weir = None;
    bed.release("")?;
    bed.run("label hr/app shard=flux")?;
    add_shard_of_flux(&bed, "kustomize-controller")?;
    bed.start_weir(&[ELECTED])?;
    bed.ready("app", 1)?;

    let lease = add_shard_of_flux(&bed, "helm-controller")?;
    until("it giving way", || bed.log().contains(&bed.fill(CEDED)))?;
    bed.release("values: {key: two}")?;
    is_left_alone(&bed)?;
    bed.patch(&format!("lease/{lease}"), "spec: {holderIdentity: ''}")?;
    bed.ready("app", 2).map(drop)
}
