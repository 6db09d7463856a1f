//! A build that fails holds what it may declare, for as long as it fails, and nothing else.

use std::sync::Arc;

use anyhow::Result;
use weir_e2e::fault_proxy::{Call, Fault};
use weir_e2e::net::Listener;

use crate::holds::*;
use crate::world::*;

const TYPO: &str = "---\n{a typo";
/// Names a file that somebody forgot to add.
const INCOMPLETE: &str = "resources: [all.yaml, forgotten.yaml]\n";

fn push_broken_move(world: &World) -> Result<String> {
    world.push(&[
        ("old/all.yaml", ""),
        ("new/all.yaml", &(config_map("moved", "2") + TYPO)),
    ])
}

fn push_incomplete_move(world: &World) -> Result<String> {
    world.push(&[("old/all.yaml", ""), ("new/kustomization.yaml", INCOMPLETE)])
}

fn edit_conditions(world: &World, name: &str, edit: impl Fn(&mut serde_json::Value)) -> Result<()> {
    let mut conditions = world.get(&format!("ks/{name}"))?["status"]["conditions"].clone();
    conditions.as_array_mut().unwrap().iter_mut().for_each(edit);
    let patch = format!("status: {{conditions: {conditions}}}");
    world.patch(&format!("ks/{name} --subresource=status"), &patch)
}

fn restart_years_later(world: &mut World) -> Result<()> {
    world.weir = None;
    for name in ["old", "new"] {
        edit_conditions(world, name, |it| {
            it["lastTransitionTime"] = "2020-01-01T00:00:00Z".into()
        })?;
    }
    world.start_weir(&[])?;
    world.reconcile("ks/old").map(drop)
}

#[test]
fn a_broken_build_holds_what_its_files_name_until_it_is_mended() -> Result<()> {
    let (mut world, before) = two_owners("", "")?;
    world.applied("old", &push_broken_move(&world)?)?;
    holds(
        &world,
        "old",
        "ClaimsUnknown",
        "moved held: Kustomization '$NS/new' may declare it",
    )?;
    assert_eq!(world.config_maps()?, "moved=1");
    world.applied("old", &world.push(&[("README", "more")])?)?;
    restart_years_later(&mut world)?;
    assert_eq!(world.config_maps()?, "moved=1");

    push_move(&world)?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn a_move_into_a_build_that_was_broken_before_is_held() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    world.applied("old", &world.push(&[("new/all.yaml", TYPO)])?)?;
    world.fails("ks/new", "BuildFailed", "")?;
    world.applied("old", &push_broken_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");

    // The hold ends with the evidence for it, though the build is still broken.
    world.push(&[("new/all.yaml", TYPO)])?;
    lets_go(&world, "old")?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_typo_stops_no_prune_of_the_same_commit_that_it_does_not_name() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    world.applied(
        "old",
        &world.push(&[("old/all.yaml", ""), ("new/all.yaml", TYPO)])?,
    )?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_missing_file_holds_the_drops_of_its_commit_and_of_no_other() -> Result<()> {
    let (mut world, before) = two_owners("", "")?;
    let files = [
        ("old/all.yaml", &*config_map("dropped", "1")),
        ("new/kustomization.yaml", INCOMPLETE),
    ];
    world.applied("old", &world.push(&files)?)?;
    holds(
        &world,
        "old",
        "ClaimsUnknown",
        "since its build broke when this was dropped",
    )?;
    restart_years_later(&mut world)?;
    world.applied("old", &world.push(&[("old/all.yaml", "")])?)?;
    assert_eq!(world.config_maps()?, "moved=1");

    world.push(&[("new/forgotten.yaml", &config_map("moved", "2"))])?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn an_approval_ends_a_doubt_and_the_next_commit_gets_a_hold_of_its_own() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    let files = [
        ("old/all.yaml", &*config_map("moved", "1")),
        ("new/kustomization.yaml", INCOMPLETE),
    ];
    world.push(&files)?;
    approve(
        &world,
        &holds(&world, "old", "ClaimsUnknown", "dropped held")?,
    )?;
    world.until("cm/dropped", serde_json::Value::is_null)?;
    world.applied("old", &push_broken_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn a_hold_that_an_earlier_release_reported_goes_on_however_old_it_is() -> Result<()> {
    let (mut world, before) = two_owners("", "")?;
    world.weir = None;
    world.push(&[("old/all.yaml", ""), ("new/all.yaml", TYPO)])?;
    let why = "held: Kustomization '$NS/new' may declare it, and its build, a child's spec or its cluster is broken";
    let held = serde_json::json!({
        "type": "PruneHeld", "status": "True", "reason": "ClaimsUnknown",
        "message": format!("ConfigMap/$NS/moved {why}\nConfigMap/$NS/dropped {why}"),
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    world.patch(
        "ks/old --subresource=status",
        &format!("status: {{conditions: [{held}]}}"),
    )?;
    world.start_weir(&[])?;
    world.reconcile("ks/old")?;
    world.applied("old", &world.push(&[("README", "more")])?)?;
    assert_eq!(world.config_maps()?, "dropped=1 moved=1");

    push_move(&world)?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn a_commit_that_came_while_weir_was_down_is_held_too() -> Result<()> {
    let (mut world, _) = two_owners("", "")?;
    world.patch("ks/new", "spec: {dependsOn: [{name: absent}]}")?;
    world.fails("ks/new", "DependencyNotReady", "")?;
    world.weir = None;
    push_incomplete_move(&world)?;
    world.start_weir(&[])?;
    holds(&world, "old", "ClaimsUnknown", "")?;
    assert_eq!(world.config_maps()?, "dropped=1 moved=1");
    Ok(())
}

#[test]
fn a_file_that_was_missing_before_a_restart_holds_nothing() -> Result<()> {
    let (mut world, _) = two_owners("", "")?;
    world.applied(
        "old",
        &world.push(&[("new/kustomization.yaml", INCOMPLETE)])?,
    )?;
    world.fails("ks/new", "BuildFailed", "")?;
    world.weir = None;
    let revision = world.push(&[("old/all.yaml", "")])?;
    world.start_weir(&[])?;
    world.applied("old", &revision)?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_broken_build_holds_a_prune_that_comes_a_commit_late() -> Result<()> {
    let (mut world, _) = two_owners("", "")?;
    world.add_proxy()?;
    world.start_weir(&[])?;
    world.reconcile("ks/old")?;
    let is_of_a_map = |call: &Call| call.path.contains("/configmaps/");
    world.proxy().always(is_of_a_map, Fault::Reject(500));
    push_incomplete_move(&world)?;
    world.fails("ks/new", "BuildFailed", "")?;
    world.fails("ks/old", "PruneFailed", "")?;
    world.proxy().heal();
    world.applied("old", &world.push(&[("README", "more")])?)?;
    assert_eq!(world.config_maps()?, "dropped=1 moved=1");
    Ok(())
}

#[test]
fn a_preview_does_not_count_as_a_prune() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    world.run("annotate ks/old weir.gitops/mode=observe")?;
    world.reports("ks/old", "NoChangesObserved", "")?;
    for revision in [push_incomplete_move, |world: &World| {
        world.push(&[("README", "more")])
    }] {
        world.reports("ks/old", "ChangesObserved", &revision(&world)?)?;
    }
    world.run("annotate ks/old weir.gitops/mode-")?;
    world.reports("ks/old", "ReconciliationSucceeded", "")?;
    assert_eq!(world.config_maps()?, "dropped=1 moved=1");
    Ok(())
}

#[test]
fn observing_ends_the_conditions_that_only_applying_keeps_true() -> Result<()> {
    let (world, _) = two_owners("wait: true", "")?;
    world.kustomize("sharer", "")?;
    let files = [
        ("old/all.yaml", &*config_map("dropped", "1")),
        ("sharer/all.yaml", &*config_map("dropped", "1")),
        ("new/all.yaml", &*(config_map("moved", "2") + TYPO)),
    ];
    world.push(&files)?;
    let kinds = ["PruneHeld", "Shared", "Healthy"];
    world.until("ks/old", |old| {
        kinds.iter().all(|kind| condition(old, kind).is_object())
    })?;
    let held_prunes = || {
        let address = &world.weir.as_ref().unwrap().metrics_address;
        let page = weir_e2e::weir::http_get(address, "/metrics").unwrap();
        String::from_utf8_lossy(&page).contains("weir_held_prunes{")
    };
    assert!(held_prunes());
    world.run("annotate ks/old weir.gitops/mode=observe")?;
    let old = world.until("ks/old", |old| condition(old, "Observed").is_object())?;
    assert!(
        kinds.iter().all(|kind| condition(&old, kind).is_null()),
        "{old}"
    );
    assert!(!held_prunes());
    Ok(())
}

#[test]
fn a_remote_base_that_hangs_holds_no_later_prune() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    let silent = Listener::start(Arc::new(|mut client| {
        std::io::copy(&mut client, &mut std::io::sink())?;
        Ok(())
    }))?;
    let hanging = format!(
        "resources: ['http://{}/team/base.git//app']\n",
        silent.address()
    );
    world.applied("old", &world.push(&[("new/kustomization.yaml", &hanging)])?)?;
    world.push(&[("old/all.yaml", &config_map("moved", "1"))])?;
    holds(&world, "old", "ClaimsUnknown", "is still being built")?;
    world.until("cm/dropped", serde_json::Value::is_null)?;
    // Once it has failed, it is not waited for again.
    let old = world.applied("old", &world.push(&[("old/all.yaml", "")])?)?;
    assert!(inventory(&old).is_empty(), "{old}");
    Ok(())
}

#[test]
fn a_typo_in_the_spec_of_a_new_owner_holds_the_prune() -> Result<()> {
    let (world, before) = family()?;
    let sound = kustomization("new", "");
    world.write("root/new.yaml", &sound.replace("interval", "intervall"))?;
    push_move(&world)?;
    for typo in [
        sound.replace("interval", "intervall"),
        kustomization("new", "{path: old, patchs: []}"),
        sound.replace("kind: Kustomization", "kind: Kustomisation"),
        sound.clone() + TYPO,
    ] {
        let revision = world.push(&[("root/new.yaml", &typo), ("README", &typo)])?;
        let old = world.applied("old", &revision)?;
        let held = text(&condition(&old, "PruneHeld")["message"]);
        assert!(
            held.contains(&world.fill("'$NS/root' may declare it")),
            "{typo}"
        );
    }
    world.push(&[("root/new.yaml", &sound)])?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn a_rename_with_a_wrong_path_holds_the_old_owners_objects() -> Result<()> {
    let (world, before) = family()?;
    world.push(&[("root/all.yaml", &kustomization("new", "path: odl"))])?;
    world.fails("ks/new", "ArtifactFailed", "")?;
    world.reconcile("ks/root")?;
    world.reconcile("ks/old")?;
    assert_eq!(world.config_maps()?, "moved=1");
    world.push(&[("root/all.yaml", &kustomization("new", "path: old"))])?;
    arrives(&world, &before, "new")?;
    world.until("ks/old", serde_json::Value::is_null).map(drop)
}

#[test]
fn a_broken_build_holds_the_prune_though_its_parent_has_let_go_of_it() -> Result<()> {
    let (world, _) = family()?;
    let spared = kustomization("new", "").replace(
        "metadata:\n",
        "metadata:\n  labels: {kustomize.toolkit.fluxcd.io/prune: disabled}\n",
    );
    let revision = world.push(&[("root/new.yaml", &spared), ("new/all.yaml", "")])?;
    world.applied("new", &revision)?;
    world.applied("root", &world.push(&[("root/new.yaml", "")])?)?;
    world.applied("old", &push_broken_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn the_broken_build_of_a_tenant_holds_nothing_that_it_may_not_write() -> Result<()> {
    let (world, _) = two_owners("", "serviceAccountName: tenant")?;
    world.write("new/kustomization.yaml", INCOMPLETE)?;
    world.applied("old", &push_broken_move(&world)?)?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_move_into_a_build_that_a_typo_empties_is_held() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    world.write("new/kustomization.yaml", "resourses: [all.yaml]")?;
    world.applied("old", &push_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn an_account_that_cannot_be_has_no_say() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    world.kustomize("tenant", r#"serviceAccountName: "x\n""#)?;
    let wishes = kustomization("new", "path: elsewhere") + &config_map("dropped", "1");
    world.write("tenant/all.yaml", &wishes)?;
    world.applied("old", &push_broken_move(&world)?)?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn the_earlier_result_of_a_generator_goes_though_a_broken_build_names_it() -> Result<()> {
    let world = World::new()?;
    world.kustomize("old", "")?;
    world.kustomize("new", "")?;
    world.write("new/all.yaml", &(config_map("settings", "1") + TYPO))?;
    for value in 1..=2 {
        let generator = format!(
            "{{namespace: $NS, configMapGenerator: [{{name: settings, literals: [key={value}]}}]}}"
        );
        let old = world.applied(
            "old",
            &world.push(&[("old/kustomization.yaml", &generator)])?,
        )?;
        assert_eq!(inventory(&old).len(), 1);
    }
    Ok(())
}
