//! The objects of a deleted Kustomization that Git declares under a new owner, or under itself again.

use anyhow::Result;
use serde_json::Value;

use crate::holds::*;
use crate::world::*;

const BLOCKED: &str = "{path: old, dependsOn: [{name: absent}]}";

fn names(world: &World, expected: &[&str]) -> Result<()> {
    let are_expected = |list: &Value| {
        let all = list["items"].as_array().unwrap().iter();
        let staying = |one: &Value| one["metadata"].get("deletionTimestamp").is_none();
        all.clone().all(staying)
            && all
                .map(|one| text(&one["metadata"]["name"]))
                .eq(expected.iter().copied())
    };
    world.until("ks", are_expected).map(drop)
}

/// `old`, which has `moved` and `dropped`, is renamed to `new`, which cannot apply yet.
fn half_renamed() -> Result<(World, Value)> {
    let (world, before) = family()?;
    world.applied(
        "old",
        &world.push(&[("old/more.yaml", &config_map("dropped", "1"))])?,
    )?;
    world.push(&[("root/all.yaml", &kustomization("new", BLOCKED))])?;
    world.fails("ks/old", "Finalizing", "'$NS/new' declares it")?;
    Ok((world, before))
}

#[test]
fn a_reverted_rename_keeps_every_uid() -> Result<()> {
    let (world, before) = half_renamed()?;
    let revision = world.push(&[("root/all.yaml", &kustomization("old", ""))])?;
    world.applied("old", &revision)?;
    names(&world, &["old", "root"])?;
    arrives(&world, &before, "old")?;
    assert_eq!(world.config_maps()?, "dropped=1 moved=1");
    Ok(())
}

#[test]
fn a_deleted_owner_stays_until_its_objects_are_taken_over_or_dropped() -> Result<()> {
    let (mut world, before) = half_renamed()?;
    // Longer than any wait that a clock would end.
    std::thread::sleep(std::time::Duration::from_secs(12));
    world.start_weir(&[])?;
    world.push(&[("old/more.yaml", "")])?;
    world.until("cm/dropped", Value::is_null)?;
    world.until("ks/old", |old| {
        inventory(old) == [world.fill("$NS_moved__ConfigMap")]
    })?;

    world.push(&[("root/all.yaml", &kustomization("new", "path: old"))])?;
    arrives(&world, &before, "new")?;
    names(&world, &["new", "root"])
}

#[test]
fn a_successor_that_cannot_apply_yet_orphans_nothing() -> Result<()> {
    let (mut world, before) = half_renamed()?;
    world.push(&[("root/all.yaml", &kustomization("old", BLOCKED))])?;
    world.fails("ks/old", "DependencyNotReady", "")?;
    world.start_weir(&[])?;
    world.push(&[("old/more.yaml", "")])?;
    world.until("cm/dropped", Value::is_null)?;
    arrives(&world, &before, "old")?;

    // It never applied anything, and what it was to inherit goes with it.
    world.push(&[("root/all.yaml", "")])?;
    names(&world, &["root"])?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_removal_that_is_reverted_before_the_clean_up_deletes_nothing() -> Result<()> {
    let (mut world, before) = family()?;
    world.weir = None;
    // As if the parent had pruned it, just before the revert came.
    world.run("delete ks/old --wait=false")?;
    world.start_weir(&[])?;
    names(&world, &["old", "root"])?;
    world.reports("ks/old", "ReconciliationSucceeded", "")?;
    arrives(&world, &before, "old")
}

#[test]
fn a_successor_whose_build_is_broken_inherits_everything() -> Result<()> {
    let (world, before) = family()?;
    world.push(&[("old/all.yaml", "{")])?;
    world.fails("ks/old", "BuildFailed", "")?;
    world.run("delete ks/old --timeout=90s")?;
    world.fails("ks/old", "BuildFailed", "")?;
    world.push(&[("old/all.yaml", &config_map("moved", "2"))])?;
    names(&world, &["old", "root"])?;
    arrives(&world, &before, "old")
}

#[test]
fn a_deleted_owner_can_be_told_to_leave_what_it_holds() -> Result<()> {
    let (world, _) = half_renamed()?;
    world.patch("ks/old", "spec: {deletionPolicy: Orphan}")?;
    names(&world, &["new", "root"])?;
    assert_eq!(world.config_maps()?, "dropped=1 moved=1");
    Ok(())
}
