//! Objects that a HelmRelease has taken from a Kustomization.

use anyhow::Result;
use weir_e2e::control_plane::ControlPlane;

use crate::holds::{holds, lets_go};
use crate::world::*;

fn release(name: &str, status: &str) -> String {
    format!(
        "---\n{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, \
         metadata: {{name: {name}, namespace: $NS}}, status: {{{status}}}}}\n"
    )
}

#[test]
fn a_prune_leaves_what_a_release_has_adopted_and_a_guard_covers_the_release() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.start_weir(&[])?;
    world.apply(HELM_RELEASE_CRD)?;
    let inventory = "inventory: {entries: [{id: $NS_listed__ConfigMap, v: v1}]}";
    let ready = "observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]";
    world
        .apply(&(release("web", &format!("{ready}, {inventory}")) + &release("busy", inventory)))?;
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
    world.apply(
        &release("busy", &format!("{ready}, {inventory}"))
            .replace("observedGeneration: 1", "observedGeneration: 2"),
    )?;
    lets_go(&world, "app")?;
    assert_eq!(world.config_maps()?, "listed=1");
    world.event("ConfigMap/$NS/listed skipped: it is left to HelmRelease '$NS/web'")?;

    world.update(&(release("guarded", "") + &config_map("stays", "1")))?;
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
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.start_weir(&[])?;
    world.apply(HELM_RELEASE_CRD)?;
    world.apply(&release(
        "web",
        "observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]",
    ))?;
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
