//! What one weir stored is taken over by the next, with no write to a managed object.
//!
//! `RELEASED` names the binary of an earlier release. Without it, this one plays both parts.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use weir_e2e::fault_proxy::Call;
use weir_e2e::weir::{self, Weir};

use crate::holds::*;
use crate::world::*;

#[test]
fn inventories_and_holds_are_taken_over_with_no_write() -> Result<()> {
    let mut world = World::new()?;
    world.weir = None;
    let released =
        std::env::var_os("RELEASED").map_or_else(weir::binary, |path| Ok(PathBuf::from(path)))?;
    let (kubeconfig, dir) = (
        world.cluster().kubeconfig(),
        world.dir.path().join("released"),
    );
    world.weir = Some(Weir::start_binary(
        &released,
        &kubeconfig,
        &dir,
        |command| {
            command
                .env("RUNTIME_NAMESPACE", &world.ns)
                .arg("--watch-all-namespaces=false");
        },
    )?);

    let once = config_map_with(
        "once",
        "1",
        "labels: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}",
    );
    let folders = [
        ("plain", config_map("plain", "1") + &once),
        ("moving", config_map("moved", "1")),
        ("guarded", config_map("guarded", "1")),
        ("doubting", config_map("doubted", "1")),
        ("suspended", String::new()),
        ("broken", String::new()),
    ];
    for (name, manifests) in &folders {
        world.write(&format!("{name}/all.yaml"), manifests)?;
        world.kustomize(name, "")?;
    }
    let revision = world.push(&[])?;
    for (name, _) in &folders {
        world.applied(name, &revision)?;
    }
    let revision = world.push(&[
        ("doubting/all.yaml", ""),
        ("broken/kustomization.yaml", "resources: [forgotten.yaml]"),
    ])?;
    holds(&world, "doubting", "ClaimsUnknown", "")?;
    world.applied("guarded", &revision)?;
    world.applied("moving", &revision)?;
    world.patch("ks/suspended", "spec: {suspend: true}")?;
    world.run("annotate ks/guarded weir.gitops/prune-guard=enabled")?;
    let moved = config_map("moved", "2");
    world.push(&[
        ("moving/all.yaml", ""),
        ("suspended/all.yaml", &moved),
        ("guarded/all.yaml", ""),
    ])?;
    let guarded = holds(&world, "guarded", "ApprovalRequired", "")?;
    holds(&world, "moving", "Moving", "")?;

    world.add_proxy()?;
    world.start_weir(&[])?;
    for (name, reason) in [("moving", "Moving"), ("doubting", "ClaimsUnknown")] {
        assert_eq!(
            condition(&world.reconcile(&format!("ks/{name}"))?, "PruneHeld")["reason"],
            reason
        );
    }
    world.reconcile("ks/plain")?;
    world.reconcile("ks/guarded")?;
    let writes_a_map = |call: &Call| call.is_write() && call.path.contains("/configmaps/");
    assert_eq!(world.take_requests(writes_a_map), [""; 0]);

    // The digest that the earlier one asked for is still the right one.
    approve(&world, &guarded)?;
    world.until("cm/guarded", Value::is_null)?;
    assert_eq!(world.config_maps()?, "doubted=1 moved=1 once=1 plain=1");
    Ok(())
}
