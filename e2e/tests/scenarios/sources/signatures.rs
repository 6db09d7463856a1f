//! `verify`, with signatures that cosign makes, and those of the test bed's own authorities.

use weir_e2e::signing::Subject;
use weir_e2e::signing::notary::{self, Draft};
use weir_e2e::signing::sigstore::{SIGNATURE, Sigstore};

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

fn is_verified(world: &World, source: &str, reason: &str, revision: &str) -> Result<()> {
    let live = world.reports(source, reason, revision)?;
    assert_eq!(condition(&live, "SourceVerified")["status"], "True");
    download(&live).map(drop)
}

fn is_never_published(world: &World, source: &str, reason: &str, cause: &str) -> Result<()> {
    world.fails(source, reason, cause)?;
    let live = world.get(source)?;
    assert_eq!(condition(&live, "SourceVerified")["status"], "False");
    assert!(artifact(&live).is_null());
    Ok(())
}

#[test]
fn a_keyless_signature_needs_the_trusted_root_and_a_named_identity() -> Result<()> {
    let (world, registry, sigstore) = (World::new()?, Registry::start()?, Sigstore::new());
    sigstore.login("ci", "URI:https://ci.example/team/release.yaml");
    let [bundle, stamped, old] = ["bundle", "stamped", "old"].map(|tag| {
        push(&world, &registry, tag, tag)?;
        Subject::of(&registry, "app", tag)
    });
    let (bundle, stamped, old) = (bundle?, stamped?, old?);
    bundle.attach_bundle(&sigstore.bundle("ci", &bundle.digest, SIGNATURE))?;
    stamped.attach_bundle(&sigstore.stamped_bundle("ci", &stamped.digest))?;
    old.attach_old(&sigstore.old("ci", &old.digest))?;

    let keyless = |name, tag, root, identities: &[&str]| {
        let identities = identities.join(", ");
        let spec = format!(
            "ref: {{tag: {tag}}}, verify: {{provider: cosign, \
            trustedRootSecretRef: {{name: {root}}}, matchOIDCIdentity: [{identities}]}}"
        );
        oci(name, registry.address(), &spec)
    };
    let ours = r"{issuer: '^https://login\.example$', subject: '^https://ci\.example/team/'}";
    let (other_subject, other_issuer) = (ours.replace("team", "rival"), ours.replace("login", "x"));
    let (root, other_root) = (sigstore.trusted_root(), Sigstore::new().trusted_root());
    let manifests = [
        secret_with("root", &[("trusted_root.json", &root)]),
        secret_with("other", &[("trusted_root.json", &other_root)]),
        secret_with("misnamed", &[("root.json", &root)]),
        keyless("bundle", "bundle", "root", &[&other_subject, ours]),
        keyless("stamped", "stamped", "root", &[ours]),
        keyless("old", "old", "root", &[ours]),
        keyless("subject", "bundle", "root", &[&other_subject]),
        keyless("issuer", "old", "root", &[&other_issuer]),
        keyless("anyone", "old", "root", &[]),
        keyless("other-root", "bundle", "other", &[ours]),
        keyless("misnamed", "bundle", "misnamed", &[ours]),
        keyless("no-root", "bundle", "absent", &[ours]),
    ];
    world.apply(&manifests.concat())?;
    for (name, subject) in [("bundle", &bundle), ("stamped", &stamped), ("old", &old)] {
        is_verified(
            &world,
            &format!("ocirepo/{name}"),
            "Succeeded",
            &subject.digest,
        )?;
    }
    for (name, cause) in [
        (
            "subject",
            "release.yaml\", is not among the trusted identities",
        ),
        ("issuer", "is not among the trusted identities"),
        ("anyone", "name the signer in verify.matchOIDCIdentity"),
        ("other-root", "a signature is not trusted"),
        ("misnamed", "has no trusted_root.json"),
        ("no-root", "absent"),
    ] {
        is_never_published(
            &world,
            &format!("ocirepo/{name}"),
            "VerificationError",
            cause,
        )?;
    }

    world.apply(&secret_with("root", &[("trusted_root.json", &other_root)]))?;
    world.request("ocirepo/bundle")?;
    world
        .fails("ocirepo/bundle", "VerificationError", "not trusted")
        .map(drop)
}

#[test]
fn a_notation_signature_is_judged_by_the_trust_policy() -> Result<()> {
    let (world, registry, helm) = (World::new()?, Registry::start()?, HelmRepo::start()?);
    let (ours, theirs) = (notary::authority(), notary::authority());
    let digest = push(&world, &registry, "latest", "1")?;
    push(&world, &registry, "unsigned", "2")?;
    registry.push_chart("charts", &helm.package("web", "1.0.0", &CHART)?)?;
    let app = Subject::of(&registry, "app", "latest")?;
    let web = Subject::of(&registry, "charts/web", "1.0.0")?;
    let draft = |of: &Subject| Draft::new(&ours, &["signer", "root"], of.descriptor.clone());
    app.attach_envelope("application/jose+json", &draft(&app).jws())?;
    web.attach_envelope("application/cose", &draft(&web).cose())?;

    let address = registry.address();
    let (our_root, their_root) = (ours.text("root.crt"), theirs.text("root.crt"));
    let trust = |name, root: &str, level, signer| {
        let mut statement = notary::statement(level);
        statement["registryScopes"] =
            json!(["app", "charts/web"].map(|it| format!("{address}/{it}")));
        statement["trustedIdentities"] =
            json!([format!("x509.subject: C=US, ST=WA, O=Example, CN={signer}")]);
        let policy = notary::document(&[statement]);
        secret_with(name, &[("trustpolicy.json", &policy), ("ca.crt", root)])
    };
    let verify = |name| format!("verify: {{provider: notation, secretRef: {{name: {name}}}}}");
    let mut manifests = vec![
        trust("ours", &our_root, "strict", "signer"),
        trust("theirs", &their_root, "strict", "signer"),
        trust("other-signer", &our_root, "strict", "stranger"),
        trust("audit", &their_root, "audit", "signer"),
        secret_with("no-policy", &[("ca.crt", &our_root)]),
        oci(
            "unsigned",
            address,
            &format!("ref: {{tag: unsigned}}, {}", verify("ours")),
        ),
        chart_registry("registry", address, ""),
    ];
    for name in ["ours", "theirs", "other-signer", "audit", "no-policy"] {
        manifests.push(oci(name, address, &verify(name)));
    }
    for name in ["ours", "theirs"] {
        let spec = format!("chart: web, {}", verify(name));
        manifests.push(chart(name, "HelmRepository/registry", &spec));
    }
    world.apply(&manifests.concat())?;
    is_verified(&world, "ocirepo/ours", "Succeeded", &digest)?;
    is_verified(&world, "hc/ours", PULLED, "'1.0.0'")?;
    is_never_published(&world, "hc/theirs", "ChartVerificationError", "not trusted")?;
    for (name, cause) in [
        (
            "theirs",
            "'notation': no matching signature was found: a signature is not trusted",
        ),
        ("other-signer", "is not among the trusted identities"),
        ("no-policy", "trustpolicy.json"),
        ("unsigned", "no notation signature was found"),
    ] {
        is_never_published(
            &world,
            &format!("ocirepo/{name}"),
            "VerificationError",
            cause,
        )?;
    }

    let audited = world.reports("ocirepo/audit", "Succeeded", &digest)?;
    assert!(condition(&audited, "SourceVerified").is_null());
    assert_eq!(
        world.event("is not verified")?["reason"],
        "VerificationNotEnforced"
    );
    Ok(())
}
