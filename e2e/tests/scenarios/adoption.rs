//! Objects that a HelmRelease has taken from a Kustomization.

use anyhow::Result;

use crate::holds::{holds, lets_go};
use crate::releases::bed::helm_release;
use crate::world::*;

const READY: &str = "observedGeneration: 1, conditions: [{type: Ready, status: 'True', reason: InstallSucceeded, \
    message: '', lastTransitionTime: '2030-01-01T00:00:00Z'}]";

/// The tests write the status, in helm-controller's place.
fn beside_helm_controller() -> Result<World> {
    World::with_flags(&["--releases=flux"])
}

fn release(name: &str) -> String {
    helm_release(name, "chartRef: {kind: OCIRepository, name: unseen}")
}

fn report(world: &World, name: &str, status: &str) -> Result<()> {
    let object = format!("hr/{name} --subresource=status");
    world.patch(&object, &format!("status: {{{status}}}"))
}

#[test]
fn a_prune_leaves_what_a_release_has_adopted_and_a_guard_covers_the_release() -> Result<()> {
    let world = beside_helm_controller()?;
    let inventory = "inventory: {entries: [{id: $NS_listed__ConfigMap, v: v1}]}";
    world.apply(&(release("web") + &release("busy")))?;
    report(&world, "web", &format!("{READY}, {inventory}"))?;
    report(&world, "busy", inventory)?;
    let adopters = [
        ("listed", "web"),
        ("dropped", "web"),
        ("coming", "busy"),
        ("stale", "gone"),
    ];
    world.deploy(
        &adopters.map(|(name, _)| config_map(name, "1")).concat(),
        "",
    )?;
    for (name, release) in adopters {
        let labels = "helm.toolkit.fluxcd.io";
        world.run(&format!(
            "label --field-manager helm-controller cm/{name} {labels}/name={release} {labels}/namespace=$NS"
        ))?;
    }

    world.update("")?;
    holds(
        &world,
        "app",
        "ClaimsUnknown",
        "HelmRelease '$NS/busy' may declare it",
    )?;
    assert_eq!(world.config_maps()?, "coming=1 listed=1");
    report(&world, "busy", READY)?;
    lets_go(&world, "app")?;
    assert_eq!(world.config_maps()?, "listed=1");
    world.event("ConfigMap/$NS/listed skipped: it is left to HelmRelease '$NS/web'")?;

    world.update(&(release("guarded") + &config_map("stays", "1")))?;
    world.run("annotate ks/app weir.gitops/prune-guard=enabled")?;
    world.reconcile("ks/app")?;
    world.update(&config_map("stays", "1"))?;
    holds(
        &world,
        "app",
        "ApprovalRequired",
        "would delete HelmRelease/$NS/guarded",
    )
    .map(drop)
}

#[test]
fn a_namespace_stays_for_an_adopted_object_that_is_pruned_with_it() -> Result<()> {
    let world = beside_helm_controller()?;
    world.apply(&release("web"))?;
    report(&world, "web", READY)?;
    let labels =
        "labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: $NS}";
    let adopted = config_map_with("adopted", "1", labels).replacen(
        "namespace: $NS,",
        "namespace: $NS-shop,",
        1,
    );
    world.deploy(
        &format!(
            "---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: $NS-shop}}}}\n{adopted}"
        ),
        "",
    )?;
    world.update("")?;
    holds(
        &world,
        "app",
        "InUse",
        "ConfigMap/$NS-shop/adopted along, which is part of the Helm release 'web'",
    )?;
    assert!(world.get("namespace/$NS-shop")?["metadata"]["deletionTimestamp"].is_null());
    Ok(())
}
