//! A Kustomization that comes near the size of what etcd stores.

use anyhow::Result;
use serde_json::json;

use crate::world::*;

/// Each takes some 290 bytes of an inventory.
fn long_named(prefix: char, count: usize) -> String {
    (0..count)
        .map(|number| config_map(&format!("{prefix}{number:0>252}"), "1"))
        .collect()
}

#[test]
fn all_objects_can_be_renamed_where_only_one_set_fits() -> Result<()> {
    let world = World::new()?;
    world.push(&[("app/all.yaml", &long_named('a', 40))])?;
    // That leaves room for some 60 entries.
    let spec = json!({"postBuild": {"substitute": {"filler": "x".repeat(1_522_000)}}});
    world.apply_as("test", &kustomization("app", &spec.to_string()))?;
    world.applied("app", "main@")?;

    let renamed = world.update(&long_named('b', 40))?;
    let entries = inventory(&renamed);
    assert!(entries.len() == 40 && entries.iter().all(|id| id.contains("_b0")));
    let names = world.config_maps()?;
    assert!(names.matches('b').count() == 40 && !names.contains('a'));
    world.event("cannot hold the old and the new objects together")?;

    world.push(&[("app/all.yaml", &long_named('c', 80))])?;
    world.fails("ks/app", "ReconciliationFailed", "split this Kustomization")?;
    assert_eq!(world.config_maps()?, names);
    Ok(())
}

#[test]
fn a_status_that_etcd_refuses_shows_as_a_failure() -> Result<()> {
    let world = World::new()?;
    let app = world.deploy(&config_map("a", "1"), "")?;
    let foreign = |number| {
        let mut other = condition(&app, "Ready").clone();
        other["type"] = format!("Other{number}").into();
        other["message"] = "x".repeat(32_300).into();
        other
    };
    let mut status = yaml(&kustomization("app", ""));
    status["status"] = json!({"conditions": Vec::from_iter((0..48).map(foreign))});
    let arguments = "apply --server-side --force-conflicts --subresource=status";
    world
        .kubectl
        .run_on(arguments, &world.fill(&status.to_string()))?;

    world.push(&[("app/more.yaml", &long_named('b', 80))])?;
    world.fails("ks/app", "ReconciliationFailed", "too large to store")?;
    assert_eq!(world.config_maps()?, "a=1");
    world.repo.remove("app/more.yaml")?;
    world.update(&config_map("a", "2")).map(drop)
}
