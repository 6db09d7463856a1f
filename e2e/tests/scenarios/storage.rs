//! Storage that is small, or is emptied under a running weir.

use std::process::Command;

use anyhow::Result;
use weir_e2e::tools;

use crate::world::*;

#[test]
fn a_repository_that_is_rewritten_again_and_again_fits_a_few_times_its_size() -> Result<()> {
    let mut world = World::new()?;
    world.weir = None;
    let (bwrap, storage) = (tools::path("bwrap")?, tempfile::tempdir()?);
    world.weir = Some(world.weir_with("weir", |weir| {
        let mut small = Command::new(bwrap);
        let mounts = "--die-with-parent --unshare-user --dev-bind / / --size 7000000 --tmpfs";
        small.args(mounts.split(' ')).arg(storage.path());
        small.arg(weir.get_program()).args(weir.get_args());
        small.envs(
            weir.get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        small.arg("--storage-path").arg(storage.path());
        *weir = small;
    })?);
    world.deploy(&config_map("a", "0"), "")?;
    for round in 1..=10 {
        let mut noise = vec![0; 1_000_000];
        fastrand::Rng::with_seed(round).fill(&mut noise);
        world.repo.write("noise", noise)?;
        world.update(&config_map("a", &format!("v{round}")))?;
    }
    assert_eq!(world.config_maps()?, "a=v10");
    assert!(!world.log().contains("No space"), "{}", world.log());
    Ok(())
}

#[test]
fn a_cache_that_was_made_again_is_kept_while_in_use_and_then_swept() -> Result<()> {
    let storage = tempfile::tempdir()?;
    let flag = format!("--storage-path={}", storage.path().display());
    let mut world = World::with_flags(&[&flag])?;
    world.deploy(&config_map("a", "1"), "")?;
    let folder = storage.path().read_dir()?.next().unwrap()?.path();
    std::fs::remove_dir_all(&folder)?;
    world.update(&config_map("a", "2"))?;
    drop(world.another_weir("neighbour", &[&flag, "--sources=flux", "--observe"])?);
    assert!(folder.exists());

    world.weir = None;
    world.start_weir(&[&flag])?;
    assert!(!folder.exists());
    Ok(())
}
