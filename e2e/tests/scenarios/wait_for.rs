//! `weir.gitops/wait-for`.

use anyhow::Result;

use crate::releases::bed::*;

/// `manifest`, of an owner, with the annotation.
fn waiting(manifest: &str, awaited: &str) -> String {
    let annotation = format!("\nmetadata:\n  annotations: {{weir.gitops/wait-for: {awaited:?}}}\n");
    manifest.replacen("\nmetadata:\n", &annotation, 1)
}

#[test]
fn a_release_waits_for_a_kustomization_and_any_object_and_holds_no_worker() -> Result<()> {
    let mut bed = Bed::on(World::with_flags(&["--concurrent=1"])?)?;
    bed.apply(&waiting(
        &helm_release("web", ""),
        "Kustomization/app\nConfigMap/$NS/gate",
    ))?;
    bed.fails(
        "hr/web",
        "DependencyNotReady",
        "waiting for Kustomization/$NS/app",
    )?;
    bed.roll_out("", 1)?;
    bed.deploy(&config_map("base", "1"), "{}")?;
    bed.fails(
        "hr/web",
        "DependencyNotReady",
        "waiting for ConfigMap/$NS/gate",
    )?;
    bed.start_weir(&[])?;
    bed.reconcile("hr/web")?;
    assert_eq!(bed.config_maps()?, "app=1 base=1");
    bed.apply(&config_map("gate", "open"))?;
    bed.ready("web", 1).map(drop)
}

#[test]
fn it_reads_with_the_owners_account_and_names_a_bad_line() -> Result<()> {
    let world = World::new()?;
    world.apply(&config_map("gate", "open"))?;
    world.push(&[("app/all.yaml", "")])?;
    let owner = kustomization("app", "serviceAccountName: tenant");
    world.apply(&waiting(&owner, "ConfigMap/gate"))?;
    world.fails(
        "ks/app",
        "DependencyNotReady",
        "system:serviceaccount:$NS:tenant",
    )?;
    world.apply(&waiting(&owner, "gate"))?;
    world.fails(
        "ks/app",
        "DependencyNotReady",
        "line 1 of weir.gitops/wait-for",
    )?;
    world.apply(&waiting(&owner, "NeverDefined/gate"))?;
    world
        .fails("ks/app", "DependencyNotReady", "no such kind")
        .map(drop)
}
