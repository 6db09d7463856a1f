//! A claim counts though it comes after a prune has found none. The deletes are rejected, so that
//! the prune is tried again and again, with no change but the one under test.

use anyhow::Result;
use weir_e2e::fault_proxy::{Call, Fault};

use crate::world::*;

fn writes_it(call: &Call) -> bool {
    call.method != "GET" && call.path.ends_with("/configmaps/moved")
}

/// `old` is trying to prune `moved`, and the folder `elsewhere` declares it.
fn pruning_in_vain(new: &str, new_folder: &str) -> Result<World> {
    let world = World::behind_proxy(&[])?;
    let moved = config_map("moved", "1");
    world.apply(&config_map("variables", "other"))?;
    world.kustomize("old", "retryInterval: 200ms")?;
    world.kustomize("new", new)?;
    let revision = world.push(&[
        ("old/all.yaml", &moved),
        ("elsewhere/all.yaml", &moved),
        ("new/all.yaml", new_folder),
    ])?;
    world.applied("old", &revision)?;
    world.proxy().always(writes_it, Fault::Reject(500));
    world.push(&[("old/all.yaml", "")])?;
    keeps_trying(&world)?;
    Ok(world)
}

fn keeps_trying(world: &World) -> Result<()> {
    world.proxy().take_calls();
    let mut deletes = 0;
    eventually(|| {
        deletes += world.take_requests(|call| call.method == "DELETE").len();
        anyhow::ensure!(deletes >= 3, "only {deletes} deletes");
        Ok(())
    })
}

fn is_held(world: &World, why: &str) -> Result<()> {
    let why = world.fill(why);
    world.until("ks/old", |old| {
        text(&condition(old, "PruneHeld")["message"]).contains(&why)
    })?;
    Ok(())
}

#[test]
fn by_a_commit() -> Result<()> {
    let world = pruning_in_vain("suspend: true", "")?;
    world.push(&[("new/all.yaml", &config_map("moved", "2"))])?;
    is_held(&world, "'$NS/new' declares it")
}

#[test]
fn by_a_new_kustomization() -> Result<()> {
    let world = pruning_in_vain("suspend: true", "")?;
    world.kustomize("elsewhere", "suspend: true")?;
    is_held(&world, "'$NS/elsewhere' declares it")
}

#[test]
fn by_an_edited_spec() -> Result<()> {
    let world = pruning_in_vain("suspend: true", "")?;
    world.patch("ks/new", "spec: {path: elsewhere}")?;
    is_held(&world, "'$NS/new' declares it")
}

#[test]
fn by_inventories_of_which_the_first_is_named() -> Result<()> {
    let world = pruning_in_vain("suspend: true", "")?;
    let names = ["a", "b", "c", "d", "e", "f"];
    for name in names {
        world.kustomize(
            name,
            "{suspend: true, sourceRef: {kind: GitRepository, name: absent}}",
        )?;
    }
    keeps_trying(&world)?;
    // So that the prune meets all the claims at once.
    let is_of_it = |call: &Call| call.path.ends_with("/configmaps/moved");
    world.proxy().always(is_of_it, Fault::Reject(500));
    for name in names {
        world.patch(
            &format!("ks/{name} --subresource=status"),
            "status: {inventory: {entries: [{id: $NS_moved__ConfigMap, v: v1}]}}",
        )?;
    }
    world.proxy().heal();
    world.proxy().always(writes_it, Fault::Reject(500));
    is_held(&world, "'$NS/a' declares it")
}

const WITH_VARIABLES: &str =
    "{interval: 1s, postBuild: {substituteFrom: [{kind: ConfigMap, name: variables}]}}";

#[test]
fn by_a_variable() -> Result<()> {
    let world = pruning_in_vain(WITH_VARIABLES, &config_map("${key}", "1"))?;
    world.apply(&config_map("variables", "moved"))?;
    is_held(&world, "'$NS/new' declares it")
}

#[test]
fn by_a_build_that_breaks() -> Result<()> {
    let world = pruning_in_vain("suspend: true", "")?;
    world.push(&[("new/all.yaml", &(config_map("moved", "2") + "---\n{"))])?;
    is_held(&world, "'$NS/new' may declare it")
}
