//! `verify`, with signatures that cosign makes.

use super::*;

const VERIFY: &str = "verify: {provider: cosign, secretRef: {name: keys}}";

fn trust(world: &World, registry: &Registry, key: &str) -> Result<()> {
    world.apply(&secret_of("keys", "cosign.pub", &registry.public_key(key)?))
}

#[test]
fn only_an_artifact_that_a_trusted_key_signed_is_published() -> Result<()> {
    let (mut world, registry) = (World::new()?, Registry::start()?);
    let first = push(&world, &registry, "latest", "1")?;
    registry.sign(&format!("app@{first}"), "ours", false)?;
    trust(&world, &registry, "ours")?;
    world.apply(&oci("app", registry.address(), VERIFY))?;
    let live = world.reports("ocirepo/app", "Succeeded", &first)?;
    assert_eq!(
        condition(&live, "SourceVerified")["message"],
        format!("verified signature of revision latest@{first}")
    );
    let refused = |world: &World, cause: &str, kept: &str| {
        world.reconcile("ocirepo/app")?;
        world.fails("ocirepo/app", "VerificationError", cause)?;
        let live = world.get("ocirepo/app")?;
        assert_eq!(condition(&live, "SourceVerified")["status"], "False");
        assert_eq!(artifact(&live)["revision"], format!("latest@{kept}"));
        download(&live)
    };

    let second = push(&world, &registry, "latest", "2")?;
    refused(&world, "no cosign signature was found", &first)?;
    world.start_weir(&[])?;
    refused(&world, "no cosign signature was found", &first)?;
    let tag = |digest: &str| format!("{}.sig", digest.replace(':', "-"));
    let signature = format!("{}/app:{}", registry.address(), tag(&first));
    let mut crane = registry.client("crane")?;
    process::run(crane.args(["tag", &signature, &tag(&second)]))?;
    refused(&world, "made for another digest", &first)?;

    registry.sign(&format!("app@{second}"), "ours", true)?;
    let live = world.reconcile("ocirepo/app")?;
    assert_eq!(artifact(&live)["revision"], format!("latest@{second}"));
    assert_eq!(condition(&live, "SourceVerified")["status"], "True");

    trust(&world, &registry, "theirs")?;
    refused(&world, "none of the Secret's keys", &second)?;
    world.patch("ocirepo/app", "spec: {verify: null}")?;
    let live = world.reports("ocirepo/app", "Succeeded", &second)?;
    assert!(condition(&live, "SourceVerified").is_null());
    Ok(())
}

#[test]
fn a_chart_is_published_once_it_is_signed() -> Result<()> {
    let (world, registry, helm) = (World::new()?, Registry::start()?, HelmRepo::start()?);
    registry.push_chart("charts", &helm.package("web", "1.0.0", &CHART)?)?;
    trust(&world, &registry, "ours")?;
    let spec = format!("chart: web, {VERIFY}");
    world.apply(&chart_registry("registry", registry.address(), ""))?;
    world.apply(&chart("web", "HelmRepository/registry", &spec))?;
    world.fails("hc/web", "ChartVerificationError", "no cosign signature")?;
    let live = world.get("hc/web")?;
    assert_eq!(
        condition(&live, "SourceVerified")["reason"],
        "VerificationError"
    );
    assert!(artifact(&live).is_null());

    registry.sign("charts/web:1.0.0", "ours", true)?;
    let live = world.reconcile("hc/web")?;
    assert_eq!(
        conditions(&live),
        format!(
            "ArtifactInStorage=True/{PULLED} Ready=True/{PULLED} SourceVerified=True/Succeeded"
        )
    );
    assert_eq!(
        condition(&live, "SourceVerified")["message"],
        "verified signature of version 1.0.0"
    );
    Ok(())
}
