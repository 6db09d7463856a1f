//! Moves that the old owner's source and build do not show.

use anyhow::Result;
use serde_json::{Value, json};
use weir_e2e::git::Repo;

use crate::holds::*;
use crate::world::*;

const BLOCKED: &str = "spec: {dependsOn: [{name: absent}]}";
const UNBLOCKED: &str = "spec: {dependsOn: null}";
const ON_FAR: &str = "sourceRef: {kind: GitRepository, name: far}";
const WITH_VARIABLES: &str = "postBuild: {substituteFrom: [{kind: ConfigMap, name: variables}]}";

/// The old owner holds the object for the new one, and hands it over once `unblock` is done.
fn is_held_until(
    world: &World,
    before: &Value,
    unblock: impl FnOnce() -> Result<()>,
) -> Result<()> {
    holds(
        world,
        "old",
        "Moving",
        "moved held: Kustomization '$NS/new' declares it",
    )?;
    unblock()?;
    arrives(world, before, "new")?;
    world
        .until("ks/old", |old| condition(old, "PruneHeld").is_null())
        .map(drop)
}

fn block(world: &World) -> Result<()> {
    world.patch("ks/new", BLOCKED)?;
    world.fails("ks/new", "DependencyNotReady", "").map(drop)
}

/// Makes the GitRepository `far`, whose folder `new` is empty.
fn far_source(world: &World) -> Result<Repo> {
    let far = world.git.repo("far")?;
    far.write("new/nothing/kustomization.yaml", NOTHING)?
        .commit("Start")?;
    world.apply(&git_repository("far", json!({"url": far.url()})))?;
    Ok(far)
}

fn push_far(world: &World, far: &Repo, manifests: &str) -> Result<()> {
    let commit = far
        .write("new/all.yaml", world.fill(manifests))?
        .commit("Change")?;
    world.request("gitrepo/far")?;
    world.fetched("far", &commit).map(drop)
}

#[test]
fn to_another_source_whose_owner_waits_on_a_dependency() -> Result<()> {
    let (world, before) = two_owners("", "")?;
    let far = far_source(&world)?;
    world.kustomize("new", ON_FAR)?;
    block(&world)?;
    push_far(&world, &far, &config_map("moved", "2"))?;
    world.push(&[("old/all.yaml", "")])?;
    is_held_until(&world, &before, || world.patch("ks/new", UNBLOCKED))?;
    assert_eq!(world.config_maps()?, "moved=2");
    Ok(())
}

#[test]
fn a_hold_ends_when_the_other_source_drops_the_object_too() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    let far = far_source(&world)?;
    world.kustomize("new", &format!("{{{ON_FAR}, suspend: true}}"))?;
    push_far(&world, &far, &config_map("moved", "2"))?;
    world.push(&[("old/all.yaml", "")])?;
    holds(&world, "old", "Moving", "")?;
    push_far(&world, &far, "")?;
    lets_go(&world, "old")?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

/// `new` and its source `far` are in a second shard.
fn two_shards() -> Result<(World, weir_e2e::weir::Weir, Repo, Value)> {
    let world = World::with_flags(&["--watch-label-selector=!shard"])?;
    let shard = world.another_weir("shard", &["--watch-label-selector=shard=one"])?;
    let far = far_source(&world)?;
    world.run("label gitrepo/far shard=one")?;
    world.apply(
        &kustomization("new", ON_FAR).replace("metadata:", "metadata:\n  labels: {shard: one}"),
    )?;
    world.kustomize("old", "")?;
    world.applied(
        "old",
        &world.push(&[("old/all.yaml", &config_map("moved", "1"))])?,
    )?;
    world.reports("ks/new", "ReconciliationSucceeded", "")?;
    let before = world.get("cm/moved")?;
    Ok((world, shard, far, before))
}

#[test]
fn to_another_shard_whose_owner_waits_on_a_dependency() -> Result<()> {
    let (world, _shard, far, before) = two_shards()?;
    block(&world)?;
    push_far(&world, &far, &config_map("moved", "2"))?;
    world.push(&[("old/all.yaml", "")])?;
    is_held_until(&world, &before, || world.patch("ks/new", UNBLOCKED))
}

#[test]
fn an_object_that_two_shards_declare_stays_while_one_does() -> Result<()> {
    let (world, _shard, far, before) = two_shards()?;
    push_far(&world, &far, &config_map("moved", "2"))?;
    world.until("ks/new", |new| condition(new, "Shared").is_object())?;
    world.push(&[("old/all.yaml", "")])?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")?;
    push_far(&world, &far, "")?;
    world.until("cm/moved", Value::is_null).map(drop)
}

#[test]
fn a_shard_that_hears_late_of_the_others_revision_takes_the_object_then() -> Result<()> {
    let (mut world, shard, far, before) = two_shards()?;
    drop(shard);
    world.add_proxy()?;
    let _shard = world.another_weir("shard", &["--watch-label-selector=shard=one"])?;
    push_far(&world, &far, &config_map("moved", "2"))?;
    world.until("ks/new", |new| condition(new, "Shared").is_object())?;

    let is_of_a_source = |event: &Value| event["object"]["kind"] == "GitRepository";
    world.proxy().swallow(is_of_a_source);
    world.push(&[("old/all.yaml", "")])?;
    holds(&world, "old", "Moving", "")?;
    assert!(condition(&world.reconcile("ks/new")?, "Shared").is_object());
    world.proxy().heal();
    world.proxy().expire_watches();
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")
}

#[test]
fn a_shard_that_is_down_holds_only_for_a_revision_that_it_has_not_applied() -> Result<()> {
    let (mut world, shard, far, _) = two_shards()?;
    let flags = ["--watch-label-selector=!shard", "--http-retry=0"];
    world.applied(
        "old",
        &world.push(&[("old/more.yaml", &config_map("dropped", "1"))])?,
    )?;
    drop(shard);
    world.start_weir(&flags)?;
    world.applied("old", &world.push(&[("old/more.yaml", "")])?)?;
    assert_eq!(world.config_maps()?, "moved=1");

    let shard = world.another_weir("shard", &["--watch-label-selector=shard=one"])?;
    block(&world)?;
    push_far(&world, &far, &config_map("moved", "2"))?;
    drop(shard);
    world.push(&[("old/all.yaml", "")])?;
    holds(
        &world,
        "old",
        "ClaimsUnknown",
        "its source or cluster does not answer",
    )?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn to_an_account_that_gets_its_rights_in_the_same_commit() -> Result<()> {
    let (world, before) = two_owners("", "{serviceAccountName: team, retryInterval: 1s}")?;
    world.kustomize("rights", "dependsOn: [{name: old}]")?;
    world.patch("ks/rights", "spec: {suspend: true}")?;
    world.write("rights/all.yaml", &rights_of("team"))?;
    push_move(&world)?;
    is_held_until(&world, &before, || {
        world.patch("ks/rights", "spec: {suspend: false}")
    })
}

#[test]
fn a_tenant_cannot_hold_an_object_by_declaring_its_own_rights() -> Result<()> {
    let (world, _) = two_owners("", "serviceAccountName: team")?;
    world.write(
        "new/rights.yaml",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
          roleRef: {kind: ClusterRole, name: cluster-admin, apiGroup: rbac.authorization.k8s.io},
          subjects: [{kind: ServiceAccount, name: team, namespace: $NS}]}",
    )?;
    // Nor does it gain by rights that are on their way to another.
    world.kustomize("rights", "suspend: true")?;
    world.write("rights/all.yaml", &rights_of("another"))?;
    world.applied("old", &push_move(&world)?)?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

/// `new` builds the ConfigMap that the variable `key` names.
fn with_variable() -> Result<(World, Value)> {
    let (world, before) = two_owners("", "")?;
    world.kustomize("variables", "")?;
    world.kustomize(
        "new",
        &format!("{{{WITH_VARIABLES}, dependsOn: [{{name: variables}}]}}"),
    )?;
    let files = [
        ("variables/all.yaml", &*config_map("variables", "other")),
        ("new/all.yaml", &*config_map("${key}", "2")),
    ];
    world.applied("new", &world.push(&files)?)?;
    world.patch("ks/variables", "spec: {suspend: true}")?;
    Ok((world, before))
}

#[test]
fn through_a_variable_that_the_new_owner_has_not_read_yet() -> Result<()> {
    let (world, before) = with_variable()?;
    world.patch("cm/variables", "data: {key: moved}")?;
    world.run("delete ks/variables")?;
    world.push(&[("old/all.yaml", "")])?;
    is_held_until(&world, &before, || world.patch("ks/new", UNBLOCKED))
}

#[test]
fn through_a_variable_that_the_same_commit_changes() -> Result<()> {
    let (world, before) = with_variable()?;
    world.push(&[
        ("old/all.yaml", ""),
        ("variables/all.yaml", &config_map("variables", "moved")),
    ])?;
    is_held_until(&world, &before, || {
        world.patch("ks/variables", "spec: {suspend: false}")
    })
}

#[test]
fn through_a_remote_base() -> Result<()> {
    let (world, before) = two_owners("", "")?;
    let base = world.git.repo("base")?;
    base.write("app/kustomization.yaml", "resources: [all.yaml]")?;
    base.write("app/all.yaml", world.fill(&config_map("other", "1")))?
        .commit("Start")?;
    let far = far_source(&world)?;
    far.write(
        "new/kustomization.yaml",
        format!("resources: ['{}//app?ref=main']", base.url()),
    )?;
    push_far(&world, &far, "")?;
    world.kustomize("new", ON_FAR)?;
    world.until("cm/other", Value::is_object)?;

    base.write("app/all.yaml", world.fill(&config_map("moved", "2")))?
        .commit("Move")?;
    world.push(&[("old/all.yaml", "")])?;
    is_held_until(&world, &before, || world.request("ks/new").map(drop))
}

#[test]
fn an_object_that_is_never_updated_is_handed_over_by_its_labels() -> Result<()> {
    let once = |value| {
        config_map_with(
            "moved",
            value,
            "labels: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}",
        )
    };
    let (world, before) = two_owners("", "")?;
    // While both declare it, neither writes it or warns.
    let revision = world.push(&[("old/all.yaml", &once("2")), ("new/all.yaml", &once("3"))])?;
    assert!(condition(&world.applied("new", &revision)?, "Shared").is_null());
    arrives(&world, &before, "old")?;

    world.push(&[("old/all.yaml", "")])?;
    arrives(&world, &before, "new")?;
    lets_go(&world, "old")?;
    assert_eq!(world.config_maps()?, "moved=1");
    world.applied("new", &world.push(&[("new/all.yaml", "")])?)?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn an_object_that_the_new_owner_would_never_write_is_left() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    let ignored = config_map_with(
        "moved",
        "2",
        "labels: {kustomize.toolkit.fluxcd.io/ssa: Ignore}",
    );
    world.push(&[("old/all.yaml", ""), ("new/all.yaml", &ignored)])?;
    lets_go(&world, "old")?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn a_hold_ends_when_its_object_is_deleted_by_hand() -> Result<()> {
    let (world, _) = two_owners("", "")?;
    block(&world)?;
    push_move(&world)?;
    holds(&world, "old", "Moving", "")?;
    world.run("delete cm/moved")?;
    lets_go(&world, "old")
}

#[test]
fn an_object_that_is_never_updated_is_taken_from_an_owner_that_is_gone() -> Result<()> {
    let once = config_map_with(
        "moved",
        "1",
        "labels: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}",
    );
    let world = World::new()?;
    world.deploy(&once, "prune: false")?;
    let before = world.get("cm/moved")?;
    world.run("delete ks/app --timeout=90s")?;
    world.kustomize("new", "path: app")?;
    arrives(&world, &before, "new")
}
