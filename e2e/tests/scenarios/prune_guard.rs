//! Prunes that wait for an approval.

use anyhow::Result;
use serde_json::Value;

use crate::holds::{asked_approval, family, holds, lets_go};
use crate::world::*;

const CLAIM: &str = "---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: $NS}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

/// The annotation that the condition asks for.
fn approval(kustomization: &Value, danger: &str) -> String {
    assert_eq!(
        condition(kustomization, "PruneHeld")["reason"],
        "ApprovalRequired"
    );
    asked_approval(kustomization, danger)
}

#[test]
fn emptying_the_inventory_waits_for_an_approval_of_that_very_set() -> Result<()> {
    let world = World::new()?;
    let maps = |names: &[&str]| {
        names
            .iter()
            .map(|name| config_map(name, "1"))
            .collect::<String>()
    };
    world.deploy(&maps(&["a", "b", "c"]), "")?;
    world.run("annotate ks/app weir.gitops/prune-guard=enabled")?;
    world.update(&maps(&["a", "b"]))?;
    assert_eq!(world.config_maps()?, "a=1 b=1");

    let app = world.update("")?;
    let first = approval(&app, "empty the inventory");
    assert!(
        text(&condition(&app, "PruneHeld")["message"])
            .contains(&world.fill("ConfigMap/$NS/b held"))
    );
    assert_eq!(
        (inventory(&app).len(), &*world.config_maps()?),
        (2, "a=1 b=1")
    );
    assert_eq!(world.event("this prune would")?["type"], "Warning");
    world.run(&format!("annotate ks/app {first}"))?;
    world.until("ks/app", |app| {
        inventory(app).is_empty() && condition(app, "PruneHeld").is_null()
    })?;
    assert_eq!(world.config_maps()?, "");

    // The annotation is still there, and the names are the same.
    world.update(&maps(&["a", "b"]))?;
    assert_ne!(approval(&world.update("")?, "empty the inventory"), first);
    assert_eq!(world.config_maps()?, "a=1 b=1");
    Ok(())
}

#[test]
fn the_guard_holds_what_would_take_more_along() -> Result<()> {
    let world = World::with_flags(&["--prune-guard"])?;
    world.write("child/all.yaml", &config_map("of-child", "1"))?;
    let dangers = [
        ("PersistentVolumeClaim/$NS/data", CLAIM.to_owned()),
        (
            "Namespace/$NS-more",
            "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-more}}\n".to_owned(),
        ),
        (
            "CustomResourceDefinition/widgets.$NS.test",
            format!("---\n{WIDGET_CRD}"),
        ),
        ("Kustomization/$NS/child", kustomization("child", "")),
    ];
    let all_but = |left_out: &str| {
        let kept = dangers.iter().filter(|(name, _)| *name != left_out);
        kept.map(|(_, manifest)| manifest.as_str())
            .collect::<String>()
    };
    let harmless = kustomization("harmless", "{path: app-less, prune: false}");
    world.write("app-less/all.yaml", &config_map("of-harmless", "1"))?;
    world.deploy(&(all_but("") + &harmless), "")?;
    world.reports("ks/child", "ReconciliationSucceeded", "")?;
    world.reports("ks/harmless", "ReconciliationSucceeded", "")?;
    let app = world.update(&all_but(""))?;
    assert_eq!(inventory(&app).len(), dangers.len());
    for (name, _) in &dangers {
        let app = world.update(&all_but(name))?;
        approval(&app, &world.fill(&format!("delete {name}")));
        assert_eq!(inventory(&app).len(), dangers.len());
    }
    // Putting it back in Git ends the hold too.
    assert!(condition(&world.update(&all_but(""))?, "PruneHeld").is_null());
    Ok(())
}

#[test]
fn a_commit_that_turns_pruning_off_prunes_nothing_by_the_old_spec() -> Result<()> {
    let (world, _) = family()?;
    world.patch("ks/root", "spec: {suspend: true}")?;
    world.push(&[
        ("root/all.yaml", &kustomization("old", "prune: false")),
        ("old/all.yaml", ""),
    ])?;
    holds(
        &world,
        "old",
        "ClaimsUnknown",
        "'$NS/root' is about to turn this prune off",
    )?;
    world.patch("ks/root", "spec: {suspend: false}")?;
    lets_go(&world, "old")?;
    assert_eq!(world.config_maps()?, "moved=1");
    Ok(())
}

#[test]
fn a_parent_leaves_the_switches_that_kubectl_sets_on_its_child() -> Result<()> {
    let (world, _) = family()?;
    world.run("annotate ks/old weir.gitops/mode=observe note=by-hand")?;
    for _ in 0..2 {
        world.reconcile("ks/root")?;
        let annotations = &world.get("ks/old")?["metadata"]["annotations"];
        assert_eq!(*annotations, yaml("weir.gitops/mode: observe"));
    }
    Ok(())
}
