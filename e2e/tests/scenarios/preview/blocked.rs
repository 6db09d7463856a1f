//! `weir diff` shows what must go before an apply can succeed.

use anyhow::Result;

use super::{assert_has, diff, weir};
use crate::world::*;

#[test]
fn diff_shows_the_default_that_gives_way() -> Result<()> {
    let world = diff::world()?;
    world.deploy(DEPLOYMENT, "")?;
    let before = world.get("deploy/web")?;
    let recreating = DEPLOYMENT.replace("replicas: 2", "replicas: 2\n  strategy: {type: Recreate}");
    world.write("app/all.yaml", &recreating)?;
    let (code, out, errors) = weir(&world, "diff")?;
    assert_eq!(code, 1, "{out}{errors}");
    assert_has(&out, &["rollingUpdate", "Recreate"]);
    assert!(!out.contains("image"), "{out}");
    assert_eq!(world.get("deploy/web")?["spec"], before["spec"]);
    Ok(())
}
