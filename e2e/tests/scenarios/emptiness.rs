//! A build with no objects prunes only if a kustomization says that it has none.

use anyhow::Result;

use crate::holds::*;
use crate::world::*;

const NO_MANIFESTS: &str = "since the folder has no manifests";

fn one_manifest() -> Result<World> {
    let world = World::new()?;
    world.kustomize("app", "")?;
    let files = [
        ("app/x.yaml", &*config_map("a", "1")),
        ("app/docs/README.md", ""),
    ];
    world.applied("app", &world.push(&files)?)?;
    Ok(world)
}

#[test]
fn a_renamed_manifest_prunes_nothing_until_that_is_approved() -> Result<()> {
    let world = one_manifest()?;
    world.repo.remove("app/x.yaml")?;
    world.applied(
        "app",
        &world.push(&[("app/x.yaml.bak", &config_map("a", "1"))])?,
    )?;
    let app = holds(&world, "app", "ApprovalRequired", NO_MANIFESTS)?;
    assert_eq!(world.config_maps()?, "a=1");
    approve(&world, &app)?;
    lets_go(&world, "app")?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}

#[test]
fn a_hidden_manifest_prunes_nothing() -> Result<()> {
    let world = one_manifest()?;
    for (hide, show) in [
        ("ignore: x.yaml", "ignore: null"),
        ("sparseCheckout: [app/docs]", "sparseCheckout: null"),
    ] {
        world.patch("gitrepo/repo", &format!("spec: {{{hide}}}"))?;
        holds(&world, "app", "ApprovalRequired", NO_MANIFESTS)?;
        assert_eq!(world.config_maps()?, "a=1");
        world.patch("gitrepo/repo", &format!("spec: {{{show}}}"))?;
        world.until("ks/app", |app| condition(app, "PruneHeld").is_null())?;
    }
    Ok(())
}

#[test]
fn an_emptied_file_is_held_and_an_empty_list_of_resources_prunes() -> Result<()> {
    let world = one_manifest()?;
    world.applied("app", &world.push(&[("app/x.yaml", "")])?)?;
    holds(&world, "app", "ApprovalRequired", NO_MANIFESTS)?;
    world.applied("app", &world.push(&[("app/kustomization.yaml", NOTHING)])?)?;
    assert_eq!(world.config_maps()?, "");
    Ok(())
}
