//! An object that goes from one Kustomization to another in one commit keeps its UID.

use anyhow::Result;
use serde_json::json;
use weir_e2e::fault_proxy::{Call, Fault};

use crate::holds::*;
use crate::world::*;

#[test]
fn a_move_keeps_the_uid_whichever_owner_runs_first() -> Result<()> {
    for (old, new) in [
        ("", "dependsOn: [{name: old}]"),
        ("dependsOn: [{name: new}]", ""),
    ] {
        let (world, before) = two_owners(old, new)?;
        world.applied("new", &push_move(&world)?)?;
        arrives(&world, &before, "new")?;
        lets_go(&world, "old")?;
        assert_eq!(world.config_maps()?, "moved=2");
    }
    Ok(())
}

#[test]
fn a_move_to_a_suspended_owner_is_held_and_the_rest_is_pruned() -> Result<()> {
    let (mut world, before) = two_owners("", "")?;
    world.patch("ks/new", "spec: {suspend: true}")?;
    let old = world.applied("old", &push_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");
    assert_eq!(inventory(&old), [world.fill("$NS_moved__ConfigMap")]);
    assert_eq!(
        condition(&old, "PruneHeld")["message"],
        world.fill("ConfigMap/$NS/moved held: Kustomization '$NS/new' declares it")
    );
    world.start_weir(&[])?;
    world.reconcile("ks/old")?;
    world.patch("ks/new", "spec: {suspend: false}")?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn a_move_to_a_kustomization_that_the_commit_creates_keeps_the_uid() -> Result<()> {
    let (world, before) = family()?;
    // So `old` runs while `new` exists only in Git.
    world.patch("ks/root", "spec: {suspend: true}")?;
    world.write(
        "root/new.yaml",
        &kustomization("new", "dependsOn: [{name: old}]"),
    )?;
    world.applied("old", &push_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");
    world.patch("ks/root", "spec: {suspend: false}")?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn renaming_a_kustomization_and_its_folder_keeps_the_uid() -> Result<()> {
    let (world, before) = family()?;
    world.repo.remove("old/all.yaml")?;
    world.push(&[
        ("root/all.yaml", &kustomization("new", "")),
        ("new/all.yaml", &config_map("moved", "2")),
    ])?;
    arrives(&world, &before, "new")?;
    world.run("wait --for=delete ks/old --timeout=90s")?;
    assert_eq!(world.config_maps()?, "moved=2");
    arrives(&world, &before, "new")
}

#[test]
fn a_commit_that_edits_the_path_keeps_the_uid() -> Result<()> {
    let (world, before) = family()?;
    world.patch("ks/root", "spec: {suspend: true}")?;
    world.write("root/all.yaml", &kustomization("old", "path: new"))?;
    world.applied("old", &push_move(&world)?)?;
    world.patch("ks/root", "spec: {suspend: false}")?;
    world.until("cm/moved", |map| map["data"]["key"] == "2")?;
    arrives(&world, &before, "old")
}

#[test]
fn a_rename_between_parents_on_another_source_keeps_the_uid() -> Result<()> {
    let world = World::new()?;
    let source = json!({"url": world.repo.url(), "secretRef": {"name": "git"}});
    world.write("app/all.yaml", &config_map("moved", "1"))?;
    let revision = world.push(&[
        ("first/all.yaml", &kustomization("old", "path: app")),
        ("second/all.yaml", ""),
    ])?;
    world.apply(&git_repository("fleet", source))?;
    for parent in ["first", "second"] {
        world.kustomize(parent, "sourceRef: {kind: GitRepository, name: fleet}")?;
    }
    world.applied("old", &revision)?;
    let before = world.get("cm/moved")?;

    world.patch("ks/second", "spec: {suspend: true}")?;
    world.push(&[
        ("first/all.yaml", ""),
        ("second/all.yaml", &kustomization("new", "path: app")),
    ])?;
    world.request("gitrepo/fleet")?;
    world.fails("ks/old", "Finalizing", "'$NS/new' declares it")?;
    world.patch("ks/second", "spec: {suspend: false}")?;
    arrives(&world, &before, "new")
}

#[test]
fn the_namespace_and_crd_of_a_moved_object_stay_for_as_long_as_it_does() -> Result<()> {
    let world = World::behind_proxy(&[])?;
    let widget = WIDGET.replace("namespace: $NS", "namespace: $NS-shop");
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-shop}}";
    let all = [WIDGET_CRD, namespace, &widget].join("\n---\n");
    world.kustomize("old", "")?;
    world.kustomize("new", "")?;
    let revision = world.push(&[("old/all.yaml", &all), ("new/all.yaml", "")])?;
    world.applied("old", &revision)?;

    // At first the old owner cannot tell what became of the object.
    let is_of_the_widget = |call: &Call| call.path.ends_with("/widgets/one");
    world.proxy().always(is_of_the_widget, Fault::Reject(500));
    world.push(&[("old/all.yaml", ""), ("new/all.yaml", &widget)])?;
    world.fails("ks/old", "PruneFailed", "")?;
    world.proxy().heal();
    world.reconcile("ks/new")?;
    let old = world.reconcile("ks/old")?;
    for container in [
        "Namespace/$NS-shop",
        "CustomResourceDefinition/widgets.$NS.test",
    ] {
        let line = format!("{container} held: it would take Widget/$NS-shop/one along");
        assert!(text(&condition(&old, "PruneHeld")["message"]).contains(&world.fill(&line)));
    }
    assert_eq!(world.get("ns/$NS-shop")?["status"]["phase"], "Active");

    world.push(&[("new/all.yaml", "")])?;
    lets_go(&world, "old")?;
    assert_eq!(world.get("ns/$NS-shop")?["status"]["phase"], "Terminating");
    Ok(())
}
