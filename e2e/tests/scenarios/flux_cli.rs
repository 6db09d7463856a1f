//! Flux's own CRDs, and Flux's own command line.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use weir_e2e::control_plane::ControlPlane;

use crate::world::*;

pub(crate) fn cluster_with_flux_crds(dir: &Path) -> Result<ControlPlane> {
    let cluster = ControlPlane::start(dir)?;
    cluster.install_flux_crds()?;
    Ok(cluster)
}

#[test]
fn the_flux_cli_drives_weir_on_fluxs_crds() -> Result<()> {
    let mut world = World::alone(cluster_with_flux_crds)?;
    world.start_weir(&[])?;
    let flux = |arguments: &str| {
        let polling = ["create", "reconcile", "resume"]
            .iter()
            .any(|verb| arguments.starts_with(verb));
        world.kubectl.flux(&format!(
            "{arguments} {}",
            if polling { "--timeout=90s" } else { "" }
        ))
    };
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, stringData: {a: b}}\n";
    world.write(
        "app/all.yaml",
        &format!("{DEPLOYMENT}{secret}{}", config_map("a", "1")),
    )?;
    let commit = world.repo.commit("Add")?;

    flux(&format!(
        "create source git site --branch=main --interval=1h --url={}",
        world.repo.url()
    ))?;
    flux(
        "create kustomization app --source=GitRepository/site --path=./app --prune --interval=1h",
    )?;
    let table = flux("get kustomizations")?;
    assert!(
        table.contains(&format!("Applied revision: main@sha1:{}", &commit[..8])),
        "{table}"
    );
    assert!(flux("get sources git")?.contains("stored artifact for revision"));
    assert!(flux("tree kustomization app")?.contains(&world.fill("Deployment/$NS/web")));
    assert!(flux("trace deployment web")?.contains(&format!("main@sha1:{commit}")));
    assert!(flux("events --for Kustomization/app")?.contains("Reconciliation finished"));
    assert!(flux("export kustomization app")?.contains("path: ./app"));

    let diff = format!(
        "diff kustomization app --progress-bar=false --path={}",
        world.repo.path().join("app").display()
    );
    assert_eq!(flux(&diff)?, "");
    world.write(
        "app/all.yaml",
        &format!("{DEPLOYMENT}{}", config_map("a", "2")),
    )?;
    assert!(flux(&diff).is_err());
    world.repo.commit("Change")?;
    flux("reconcile kustomization app --with-source")?;
    assert_eq!(world.config_maps()?, "a=2");
    assert_eq!(flux(&diff)?, "");

    flux("suspend kustomization app")?;
    world.write("app/all.yaml", &config_map("a", "3"))?;
    world.repo.commit("Change again")?;
    flux("reconcile source git site")?;
    assert_eq!(world.config_maps()?, "a=2");
    flux("resume kustomization app")?;
    assert_eq!(world.config_maps()?, "a=3");

    flux("delete kustomization app --silent")?;
    world.until("cm/a", Value::is_null)?;
    flux("delete source git site --silent")?;
    world.until("gitrepo/site", Value::is_null).map(drop)
}
