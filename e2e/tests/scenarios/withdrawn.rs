//! An inventory outlives the API versions that it names.

use anyhow::Result;
use serde_json::json;

use crate::blocked::versioned_crd;
use crate::world::*;

#[test]
fn an_object_is_pruned_after_its_version_is_withdrawn() -> Result<()> {
    let world = World::new()?;
    world.apply(&versioned_crd(true, "v1"))?;
    world.run("wait --for=condition=Established crd/widgets.$NS.test")?;
    world.deploy(&WIDGET.replace("/v1", "/v1beta1"), "")?;
    world.apply(&versioned_crd(false, "v1"))?;
    until("the version go", || {
        world.run("get --raw /apis/$NS.test/v1beta1").is_err()
    })?;
    world.update("")?;
    let left = world.run("get --raw /apis/$NS.test/v1/widgets")?;
    assert_eq!(yaml(&left)["items"], json!([]));
    Ok(())
}

#[test]
fn one_commit_may_withdraw_the_version_and_the_object() -> Result<()> {
    let world = World::new()?;
    let beta = WIDGET.replace("/v1", "/v1beta1");
    world.deploy(&format!("{}---\n{beta}", versioned_crd(true, "v1")), "")?;
    world.update(&versioned_crd(false, "v1"))?;
    let left = world.run("get --raw /apis/$NS.test/v1/widgets")?;
    assert_eq!(yaml(&left)["items"], json!([]));
    Ok(())
}
