//! An unknown field that was meant to be a known one.

use anyhow::Result;

use crate::world::*;

#[test]
fn a_misspelt_field_takes_no_value_away() -> Result<()> {
    let world = World::new()?;
    let with = |field: &str| {
        let limited = format!("image: web:1\n        {field}: {{limits: {{memory: 1Gi}}}}");
        DEPLOYMENT
            .replace("image: web:1", &limited)
            .replace("name: web\n", "name: web\n  labels: {team: a}\n")
    };
    let pod = || anyhow::Ok(world.get("deploy/web")?["spec"]["template"]["spec"].clone());
    world.deploy(&with("resources"), "")?;
    let before = pod()?;

    let sidecar = "      - name: sidecar\n        image: sidecar:1\n";
    let reordered = with("Resource")
        .replace(sidecar, "")
        .replace("containers:\n", &format!("containers:\n{sidecar}"));
    for (manifest, written, meant) in [
        (with("resourcse"), "containers/0/resourcse", "`resources`"),
        (
            with("resources").replace("labels: {team", "lables: {team"),
            "/metadata/lables",
            "`labels`",
        ),
        (reordered, "containers/1/Resource", "`resources`"),
        (
            with("resources").replace("replicas", "replcas"),
            "/spec/replcas",
            "`replicas`",
        ),
        (
            DEPLOYMENT.replace("containers", "contianers"),
            "/contianers",
            "Required value",
        ),
    ] {
        world.push(&[("app/all.yaml", &manifest)])?;
        let message = world.fails("ks/app", "ReconciliationFailed", written)?;
        assert!(
            message.contains(meant) && message.contains("app/all.yaml:"),
            "{message}"
        );
    }
    assert_eq!(pod()?, before);

    world.update(&with("budget"))?;
    assert_eq!(pod()?["containers"][0]["resources"], yaml("{}"));
    // With nothing to lose, it is only an unknown field.
    world.update(&with("resourcse").replace("web:1", "web:2"))?;
    assert_eq!(pod()?["containers"][0]["image"], "web:2");
    Ok(())
}
