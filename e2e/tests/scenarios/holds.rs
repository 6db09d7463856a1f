//! Steps that the scenarios of moves and held prunes share.

use anyhow::Result;
use serde_json::Value;

use crate::world::*;

pub(crate) const OWNER: &str = "kustomize.toolkit.fluxcd.io/name";

/// Waits until `owner` has the ConfigMap `moved`, which must still be `before`.
pub(crate) fn arrives(world: &World, before: &Value, owner: &str) -> Result<()> {
    let after = world.until("cm/moved", |map| map["metadata"]["labels"][OWNER] == owner)?;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    Ok(())
}

pub(crate) fn lets_go(world: &World, name: &str) -> Result<()> {
    let is_clear = |old: &Value| inventory(old).is_empty() && condition(old, "PruneHeld").is_null();
    world.until(&format!("ks/{name}"), is_clear).map(drop)
}

/// Waits until `PruneHeld` has this reason and holds this text.
pub(crate) fn holds(world: &World, name: &str, reason: &str, part: &str) -> Result<Value> {
    let part = world.fill(part);
    world.until(&format!("ks/{name}"), |live| {
        let held = condition(live, "PruneHeld");
        held["reason"] == reason && text(&held["message"]).contains(&part)
    })
}

/// The annotation that `PruneHeld` asks for.
pub(crate) fn asked_approval(kustomization: &Value, danger: &str) -> String {
    let message = text(&condition(kustomization, "PruneHeld")["message"]);
    let heading = message.lines().next().unwrap();
    assert!(heading.contains(danger), "{heading}");
    heading.rsplit(' ').next().unwrap().to_owned()
}

pub(crate) fn approve(world: &World, kustomization: &Value) -> Result<()> {
    let approval = asked_approval(kustomization, "weir.gitops/approve-prune=");
    let name = text(&kustomization["metadata"]["name"]);
    world
        .run(&format!("annotate --overwrite ks/{name} {approval}"))
        .map(drop)
}

/// `old` has `moved` and `dropped`, and `new` has nothing.
pub(crate) fn two_owners(old: &str, new: &str) -> Result<(World, Value)> {
    let world = World::new()?;
    world.kustomize("old", old)?;
    world.kustomize("new", new)?;
    let both = config_map("moved", "1") + &config_map("dropped", "1");
    let revision = world.push(&[("old/all.yaml", &both), ("new/all.yaml", "")])?;
    world.applied("old", &revision)?;
    world.applied("new", &revision)?;
    let before = world.get("cm/moved")?;
    Ok((world, before))
}

pub(crate) fn push_move(world: &World) -> Result<String> {
    world.push(&[
        ("old/all.yaml", ""),
        ("new/all.yaml", &config_map("moved", "2")),
    ])
}

/// The Kustomization `root` applies those in `root/all.yaml`. Its child `old` has `moved`.
pub(crate) fn family() -> Result<(World, Value)> {
    let world = World::new()?;
    world.kustomize("root", "")?;
    let revision = world.push(&[
        ("root/all.yaml", &kustomization("old", "")),
        ("old/all.yaml", &config_map("moved", "1")),
    ])?;
    world.applied("old", &revision)?;
    let before = world.get("cm/moved")?;
    Ok((world, before))
}

/// A Role for ConfigMaps and its binding, both of the name of the account that they are for.
pub(crate) fn rights_of(account: &str) -> String {
    format!(
        "---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: {account}, namespace: $NS}},
  rules: [{{apiGroups: [''], resources: [configmaps], verbs: ['*']}}]}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: {account}, namespace: $NS}},
  roleRef: {{kind: Role, name: {account}, apiGroup: rbac.authorization.k8s.io}},
  subjects: [{{kind: ServiceAccount, name: {account}, namespace: $NS}}]}}
"
    )
}
