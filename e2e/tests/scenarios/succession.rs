//! The objects of a deleted Kustomization that Git declares under a new owner, or under itself again.

use anyhow::Result;
use serde_json::{Value, json};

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

#[test]
fn a_rename_together_with_the_source_keeps_the_uid() -> Result<()> {
    let world = World::new()?;
    let with_source = |name: &str, url: &str| {
        let source = git_repository(name, json!({"url": url}))
            .replace("metadata:", "metadata:\n  namespace: $NS");
        source
            + &kustomization(
                name,
                &format!("{{path: app, sourceRef: {{kind: GitRepository, name: {name}}}}}"),
            )
    };
    world.write("app/all.yaml", &config_map("moved", "1"))?;
    world.kustomize("root", "")?;
    world.applied(
        "first",
        &world.push(&[("root/all.yaml", &with_source("first", world.repo.url()))])?,
    )?;
    let before = world.get("cm/moved")?;

    world.push(&[("root/all.yaml", &with_source("second", world.repo.url()))])?;
    names(&world, &["root", "second"])?;
    arrives(&world, &before, "second")?;

    world.push(&[(
        "root/all.yaml",
        &with_source("third", &world.git.url("typo")),
    )])?;
    world.fails("ks/second", "Finalizing", "'$NS/third' may declare it")?;
    world.push(&[("root/all.yaml", &with_source("third", world.repo.url()))])?;
    names(&world, &["root", "third"])?;
    arrives(&world, &before, "third")
}

#[test]
fn the_account_of_a_deleted_owner_stays_until_that_has_gone() -> Result<()> {
    let world = World::new()?;
    let team = |name: &str, more: &str| {
        let spec = format!("{{path: old, retryInterval: 1s, serviceAccountName: {name}, {more}}}");
        let account = format!(
            "---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, namespace: $NS}}}}\n"
        );
        account + &rights_of(name) + &kustomization(name, &spec)
    };
    world.write("old/all.yaml", &config_map("moved", "1"))?;
    world.write("old/more.yaml", &config_map("dropped", "1"))?;
    world.kustomize("root", "")?;
    world.applied("old", &world.push(&[("root/all.yaml", &team("old", ""))])?)?;
    let before = world.get("cm/moved")?;

    world.push(&[("root/all.yaml", &team("new", "dependsOn: [{name: absent}]"))])?;
    holds(
        &world,
        "root",
        "InUse",
        "ServiceAccount/$NS/old held: it waits until Kustomization/$NS/old has gone",
    )?;
    world.push(&[("old/more.yaml", "")])?;
    world.until("cm/dropped", Value::is_null)?;
    world.push(&[("root/all.yaml", &team("new", ""))])?;
    arrives(&world, &before, "new")?;
    for gone in ["sa/old", "rolebinding/old", "role/old"] {
        world.until(gone, Value::is_null)?;
    }
    Ok(())
}

#[test]
fn an_owner_whose_namespace_is_deleted_makes_way_with_no_stand_in() -> Result<()> {
    let mut world = World::alone(weir_e2e::control_plane::ControlPlane::with_crds)?;
    world.start_weir(&[])?;
    world.run("create namespace team")?;
    let child = kustomization(
        "old",
        "sourceRef: {kind: GitRepository, name: repo, namespace: $NS}",
    );
    world.kustomize("root", "")?;
    world.push(&[
        (
            "root/all.yaml",
            &child.replacen(
                "name: old\n  namespace: $NS",
                "name: old\n  namespace: team",
                1,
            ),
        ),
        ("old/all.yaml", &config_map("moved", "1")),
    ])?;
    let before = world.until("cm/moved", Value::is_object)?;
    world.run("delete namespace team --wait=false")?;
    // As the namespace controller would.
    world
        .cluster()
        .kubectl()
        .in_namespace("team")
        .run("delete ks/old --timeout=90s")?;
    arrives(&world, &before, "old")
}
