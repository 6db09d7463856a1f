//! Which artifact an OCIRepository takes, with which login, and at what cost.

use weir_e2e::net::{Certificates, ClientCertificate, Gate, Response};

use super::*;

fn pull_secret(name: &str, registry: SocketAddr, password: &str) -> String {
    let login = json!({"username": Front::USERNAME, "password": password});
    let config = json!({"auths": {registry.to_string(): login}}).to_string();
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config},
    });
    format!("---\n{secret}\n")
}

#[test]
fn a_tag_a_digest_or_a_range_picks_the_artifact() -> Result<()> {
    let (world, registry) = (World::new()?, Registry::start()?);
    let old = registry.push("app:1.0.0", &[("a.yaml", ""), ("notes.md", "")])?;
    let new = push(&world, &registry, "v1.10.0", "2")?;
    let candidate = push(&world, &registry, "2.0.0-rc.1", "3")?;
    let address = registry.address();
    let tagged = format!("url: '{}', insecure: true", registry.url("app:1.0.0"));
    let manifests = [
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: bare}}\n".into(),
        oci("tag", address, "ref: {tag: 1.0.0}"),
        oci(
            "digest",
            address,
            &format!("ref: {{digest: '{old}', tag: x}}"),
        ),
        oci("range", address, "ref: {semver: '*'}"),
        oci(
            "rc",
            address,
            "ref: {semver: '>=0.0.0-0', semverFilter: rc}",
        ),
        oci("no-tag", address, ""),
        oci("no-version", address, "ref: {semver: 3.x}"),
        oci(
            "no-layer",
            address,
            "ref: {tag: 1.0.0}, layerSelector: {mediaType: a/b}",
        ),
        oci("cloud", address, "provider: aws"),
        oci(
            "account",
            address,
            "provider: aws, serviceAccountName: bare",
        ),
        source("OCIRepository", "tagged", &tagged),
        source(
            "OCIRepository",
            "plain",
            &format!("url: 'oci://{address}/app'"),
        ),
    ];
    world.apply(&manifests.concat())?;
    for (name, revision) in [
        ("tag", format!("1.0.0@{old}")),
        ("digest", old.clone()),
        ("range", format!("v1.10.0@{new}")),
        ("rc", format!("2.0.0-rc.1@{candidate}")),
    ] {
        let revision = format!("'{revision}'");
        world.reports(&format!("ocirepo/{name}"), "Succeeded", &revision)?;
    }
    for (name, reason, part, stalls) in [
        ("no-tag", "OCIArtifactPullFailed", "app:latest", false),
        ("no-version", "ReadOperationFailed", "3.x", false),
        ("no-layer", "OCIArtifactLayerOperationFailed", "a/b", false),
        ("plain", "OCIArtifactPullFailed", "'insecure'", false),
        ("tagged", "URLInvalid", "tag", true),
        (
            "cloud",
            "AuthenticationFailed",
            "not a registry of AWS",
            false,
        ),
        (
            "account",
            "AuthenticationFailed",
            "not a registry of AWS",
            false,
        ),
    ] {
        let source = format!("ocirepo/{name}");
        world.fails(&source, reason, part)?;
        let stalled = condition(&world.get(&source)?, "Stalled")["status"] == "True";
        assert_eq!(stalled, stalls, "{name}");
    }

    assert_eq!(files(&world.get("ocirepo/tag")?)?, ["a.yaml", "notes.md"]);
    world.patch("ocirepo/tag", "spec: {ignore: '*.md'}")?;
    let live = world.reports("ocirepo/tag", "Succeeded", &old)?;
    assert_eq!(files(&live)?, ["a.yaml"]);
    assert_eq!(live["status"]["observedIgnore"], "*.md");
    assert_eq!(
        artifact(&live)["metadata"]["org.opencontainers.image.source"],
        "https://git.example/app"
    );
    Ok(())
}

#[test]
fn a_range_sees_the_tags_of_every_page_or_of_none() -> Result<()> {
    let (world, registry, helm) = (World::new()?, Registry::start()?, HelmRepo::start()?);
    let digest = push(&world, &registry, "1.2.0", "1")?;
    registry.push_chart("charts", &helm.package("web", "1.2.0", &CHART)?)?;
    let front = Front::http(registry.address(), Gate::Open)?;
    let pages = |last_status| {
        front.intercept(move |request| {
            let (status, tag, link) = match request.target.split_once("/tags/list")?.1 {
                "?page=2" => (200, "1.1.0", r#"<?page=3>; rel="next""#),
                "?page=3" => (last_status, "1.2.0", ""),
                _ => (200, "1.0.0", r#"<?page=2>; rel="next""#),
            };
            let page = Response::new(status, json!({"tags": [tag]}).to_string());
            Some(page.with_header("link", link))
        });
    };
    pages(200);
    let manifests = [
        oci("app", front.address(), "ref: {semver: 1.x}"),
        chart_registry("registry", front.address(), ""),
        chart("web", "HelmRepository/registry", "chart: web"),
    ];
    world.apply(&manifests.concat())?;
    let app = world.reports("ocirepo/app", "Succeeded", &format!("1.2.0@{digest}"))?;
    let web = world.reports("hc/web", PULLED, "'1.2.0'")?;

    // The highest of the other pages would be a downgrade.
    pages(404);
    for (source, reason, before) in [
        ("ocirepo/app", "ReadOperationFailed", app),
        ("hc/web", "ChartPullError", web),
    ] {
        world.request(source)?;
        world.fails(source, reason, "404")?;
        assert_eq!(artifact(&world.get(source)?), artifact(&before));
    }
    Ok(())
}

#[test]
fn equal_logins_share_a_download_and_others_get_nothing() -> Result<()> {
    let (world, registry) = (World::new()?, Registry::start()?);
    let digest = push(&world, &registry, "latest", "1")?;
    let certificates = Certificates::generate()?;
    let client = ClientCertificate::Ignored;
    let front = Front::https(registry.address(), Gate::Bearer, &certificates, client)?;
    let address = front.address();
    let trusting = |name, spec| {
        oci(
            name,
            address,
            &format!("certSecretRef: {{name: ca}}, {spec}"),
        )
    };
    let account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: right}]}\n";
    let manifests = [
        secret_of("ca", "ca.crt", &certificates.authority),
        pull_secret("right", address, Front::PASSWORD),
        pull_secret("wrong", address, "not-the-password"),
        account.into(),
        trusting("by-secret", "secretRef: {name: right}"),
        trusting("by-account", "serviceAccountName: puller"),
    ];
    world.apply(&manifests.concat())?;
    world.reports("ocirepo/by-secret", "Succeeded", &digest)?;
    world.reports("ocirepo/by-account", "Succeeded", &digest)?;
    let requests = front.take_requests();
    let downloads = requests.iter().filter(|line| line.contains("/blobs/"));
    assert_eq!(downloads.count(), 1, "{requests:?}");

    world.reconcile("ocirepo/by-secret")?;
    assert_eq!(front.take_requests(), ["HEAD /v2/app/manifests/latest 200"]);

    // A digest needs no HEAD, so only the cache stands between these and the files.
    let pinned = format!("ref: {{digest: '{digest}'}}");
    let guessed = format!("{pinned}, secretRef: {{name: wrong}}");
    let manifests = [
        trusting("anonymous", &pinned),
        trusting("guessed", &guessed),
        trusting("no-secret", "secretRef: {name: absent}"),
        trusting("no-account", "serviceAccountName: absent"),
        oci("untrusting", address, "secretRef: {name: right}"),
    ];
    world.apply(&manifests.concat())?;
    for (name, reason, part) in [
        ("anonymous", "OCIArtifactPullFailed", "401"),
        ("guessed", "OCIArtifactPullFailed", "401"),
        ("no-secret", "AuthenticationFailed", "absent"),
        ("no-account", "AuthenticationFailed", "absent"),
        ("untrusting", "OCIArtifactPullFailed", "certificate"),
    ] {
        let source = format!("ocirepo/{name}");
        world.fails(&source, reason, part)?;
        assert!(artifact(&world.get(&source)?).is_null());
    }
    let told = world.log() + &world.run("get events,ocirepo -o yaml")?;
    assert!(!told.contains("hunter2") && !told.contains("not-the-password"));
    Ok(())
}
