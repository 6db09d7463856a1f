//! A Namespace or a CRD takes nothing along that somebody needs.

use anyhow::Result;
use serde_json::Value;
use weir_e2e::control_plane::ControlPlane;
use weir_e2e::fault_proxy::{Call, Fault};

use crate::holds::*;
use crate::world::*;

const SHOP: &str = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-shop}}\n";
fn in_shop(name: &str, metadata: &str) -> String {
    config_map_with(name, "1", metadata).replace("namespace: $NS,", "namespace: $NS-shop,")
}

/// Applies in whichever namespace the manifests name.
fn create(world: &World, manifests: &str) -> Result<()> {
    world
        .cluster()
        .kubectl()
        .apply(&world.fill(manifests))
        .map(drop)
}

fn remove(world: &World, arguments: &str) -> Result<()> {
    world
        .cluster()
        .kubectl()
        .run(&world.fill(&format!("delete {arguments}")))
        .map(drop)
}

fn shop_stays(world: &World) -> Result<()> {
    assert_eq!(world.get("ns/$NS-shop")?["status"]["phase"], "Active");
    Ok(())
}

fn shop_goes(world: &World) -> Result<()> {
    world
        .until("ns/$NS-shop", |shop| {
            shop["status"]["phase"] == "Terminating"
        })
        .map(drop)
}

/// `infra` has the Namespace and a CRD, and `apps` a Widget in both.
fn infra_and_apps() -> Result<World> {
    let world = World::new()?;
    world.kustomize("infra", "")?;
    world.kustomize("apps", "dependsOn: [{name: infra}]")?;
    let widget = WIDGET.replace("namespace: $NS", "namespace: $NS-shop");
    let files = [
        ("infra/all.yaml", &*format!("{WIDGET_CRD}{SHOP}")),
        ("apps/all.yaml", &*widget),
    ];
    world.applied("apps", &world.push(&files)?)?;
    Ok(world)
}

fn both_are_held(world: &World) -> Result<()> {
    for container in [
        "Namespace/$NS-shop",
        "CustomResourceDefinition/widgets.$NS.test",
    ] {
        let why =
            "it would take Widget/$NS-shop/one along, which Kustomization '$NS/apps' declares";
        holds(world, "infra", "InUse", &format!("{container} held: {why}"))?;
    }
    assert!(world.get("crd/widgets.$NS.test")?.is_object());
    shop_stays(world)
}

#[test]
fn both_stay_while_another_kustomization_declares_an_object_in_them() -> Result<()> {
    let world = infra_and_apps()?;
    world.applied("infra", &world.push(&[("infra/all.yaml", "")])?)?;
    both_are_held(&world)?;
    world.push(&[("apps/all.yaml", "")])?;
    lets_go(&world, "infra")?;
    world.until("crd/widgets.$NS.test", Value::is_null)?;
    shop_goes(&world)
}

#[test]
fn both_stay_when_their_owner_is_deleted() -> Result<()> {
    let world = infra_and_apps()?;
    world.run("delete ks/infra --wait=false")?;
    both_are_held(&world)?;
    world.run("delete ks/apps --timeout=90s")?;
    world.until("ks/infra", Value::is_null)?;
    shop_goes(&world)
}

#[test]
fn both_go_when_one_commit_drops_them_and_their_objects() -> Result<()> {
    let world = infra_and_apps()?;
    world.push(&[("infra/all.yaml", ""), ("apps/all.yaml", "")])?;
    lets_go(&world, "infra")?;
    shop_goes(&world)
}

#[test]
fn a_namespace_stays_for_an_object_that_is_declared_and_not_yet_applied() -> Result<()> {
    let world = World::new()?;
    world.deploy(SHOP, "")?;
    world.kustomize("later", "dependsOn: [{name: absent}]")?;
    world.write("later/all.yaml", &in_shop("soon", ""))?;
    world.update("")?;
    holds(&world, "app", "InUse", "ConfigMap/$NS-shop/soon along")?;
    shop_stays(&world)
}

#[test]
fn a_namespace_stays_for_what_is_marked_or_is_helms_and_for_nothing_else() -> Result<()> {
    let world = World::new()?;
    let spared = in_shop(
        "spared",
        "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}",
    );
    world.deploy(&format!("{SHOP}{spared}"), "")?;
    // It leaves the inventory long before the Namespace does.
    world.update(SHOP)?;
    let needed = [
        ("spared", "", "marked prune: disabled"),
        (
            "kept",
            "annotations: {helm.sh/resource-policy: keep}",
            "marked helm.sh/resource-policy: keep",
        ),
        (
            "chart",
            "annotations: {meta.helm.sh/release-name: web}",
            "part of the Helm release 'web'",
        ),
        (
            "record",
            "labels: {owner: helm, name: db}",
            "part of the Helm release 'db'",
        ),
    ];
    create(&world, &in_shop("by-hand", ""))?;
    create(
        &world,
        &in_shop(
            "forgotten",
            &format!("labels: {{{OWNER}: gone, kustomize.toolkit.fluxcd.io/namespace: $NS}}"),
        ),
    )?;
    world.update("")?;
    for (index, (name, _, why)) in needed.iter().enumerate() {
        holds(
            &world,
            "app",
            "InUse",
            &format!("ConfigMap/$NS-shop/{name} along, which is {why}"),
        )?;
        shop_stays(&world)?;
        if let Some((next, metadata, _)) = needed.get(index + 1) {
            create(&world, &in_shop(next, metadata))?;
        }
        remove(&world, &format!("-n $NS-shop cm/{name}"))?;
    }
    lets_go(&world, "app")?;
    shop_goes(&world)
}

#[test]
fn a_crd_stays_for_a_marked_object_until_that_is_approved() -> Result<()> {
    let world = World::new()?;
    world.deploy(WIDGET_CRD, "")?;
    world.apply(&WIDGET.replace(
        "name: one,",
        "name: one, labels: {kustomize.toolkit.fluxcd.io/prune: disabled},",
    ))?;
    world.update("")?;
    approve(
        &world,
        &holds(&world, "app", "InUse", "Widget/$NS/one along")?,
    )?;
    lets_go(&world, "app")?;
    world
        .until("crd/widgets.$NS.test", Value::is_null)
        .map(drop)
}

#[test]
fn a_namespace_stays_while_it_is_not_known_what_it_holds() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    world.deploy(SHOP, "")?;
    world.proxy().always(
        |call: &Call| call.path.ends_with("-shop/secrets"),
        Fault::Reject(500),
    );
    world.update("")?;
    holds(
        &world,
        "app",
        "InUse",
        "what it would take along is unknown",
    )?;
    shop_stays(&world)?;
    world.proxy().heal();
    shop_goes(&world)
}

#[test]
fn an_account_that_may_not_list_a_namespace_prunes_it_all_the_same() -> Result<()> {
    let world = World::new()?;
    world.run("create clusterrole $NS --verb=* --resource=namespaces")?;
    world.run("create clusterrolebinding $NS --clusterrole=$NS --serviceaccount=$NS:infra")?;
    world.deploy(SHOP, "{serviceAccountName: infra, retryInterval: 1s}")?;
    // Nor can one with no rights there hold it.
    world.kustomize("tenant", "serviceAccountName: tenant")?;
    world.write("tenant/all.yaml", &in_shop("wish", ""))?;
    world.update("")?;
    shop_goes(&world)
}

#[test]
fn a_namespace_goes_after_the_owners_in_it() -> Result<()> {
    let mut world = World::alone(ControlPlane::with_crds)?;
    world.start_weir(&["--releases=flux"])?;
    let release = "---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, \
        metadata: {name: web, namespace: $NS-shop, finalizers: [finalizers.fluxcd.io]}, \
        spec: {interval: 1h, chartRef: {kind: OCIRepository, name: unseen}}}\n";
    world.deploy(&format!("{SHOP}{release}"), "retryInterval: 1s")?;
    let by_hand =
        kustomization("by-hand", "suspend: true").replace("namespace: $NS", "namespace: $NS-shop");
    let labels = "{helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: $NS-shop}";
    create(
        &world,
        &(by_hand + &in_shop("chart", &format!("labels: {labels}"))),
    )?;
    world.update("")?;
    holds(
        &world,
        "app",
        "InUse",
        "Kustomization/$NS-shop/by-hand along, which owns other objects",
    )?;

    remove(&world, "-n $NS-shop ks/by-hand")?;
    holds(&world, "app", "InUse", "it waits until")?;
    shop_stays(&world)?;
    // As helm-controller would.
    remove(&world, "-n $NS-shop cm/chart")?;
    let kubectl = world
        .cluster()
        .kubectl()
        .in_namespace(&world.fill("$NS-shop"));
    kubectl.patch("helmrelease/web", "metadata: {finalizers: []}")?;
    shop_goes(&world)
}

#[test]
fn force_replaces_no_crd_that_has_objects() -> Result<()> {
    let world = World::new()?;
    world.deploy(WIDGET_CRD, "force: true")?;
    world.apply(WIDGET)?;
    world.push(&[("app/all.yaml", &WIDGET_CRD.replace("Namespaced", "Cluster"))])?;
    world.fails(
        "ks/app",
        "ReconciliationFailed",
        "would take Widget/$NS/one along",
    )?;
    world.run("delete widgets.$NS.test/one")?;
    world.reconcile("ks/app")?;
    assert_eq!(
        world.get("crd/widgets.$NS.test")?["spec"]["scope"],
        "Cluster"
    );
    Ok(())
}
