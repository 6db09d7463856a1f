//! Client certificates and proxies, for each kind that has them.

use weir_e2e::net::{Certificates, ClientCertificate, Gate, Proxy};

use super::*;

#[test]
fn each_kind_shows_its_client_certificate_and_takes_its_proxy() -> Result<()> {
    let (world, registry, minio) = (World::new()?, Registry::start()?, Minio::start()?);
    let repo = helm_repo(&["1.0.0"])?;
    push(&world, &registry, "latest", "1")?;
    registry.push_chart("charts", &repo.dir().join("web-1.0.0.tgz"))?;
    minio.create("files")?;
    minio.put("files", "a.yaml", "")?;
    let (ours, theirs) = (Certificates::generate()?, Certificates::generate()?);
    let guard = |server| Front::https(server, Gate::Open, &ours, ClientCertificate::Required);
    let fronts = [
        guard(registry.address())?,
        guard(repo.address())?,
        guard(minio.address())?,
    ];
    let [registry_at, repo_at, s3_at] = fronts.each_ref().map(Front::address);
    let of_oci = format!("url: 'oci://{registry_at}/app'");
    let of_index = format!("url: 'https://{repo_at}'");
    let of_charts = format!("url: 'oci://{registry_at}/charts', type: oci");
    let of_bucket = format!("endpoint: '{s3_at}', bucketName: files, secretRef: {{name: minio}}");
    // Everything that can name this Secret, under its name.
    let using = |name: &str, entries: &[(&str, &str)]| {
        let with = |spec| format!("{spec}, certSecretRef: {{name: {name}}}");
        let of_registry = format!("{name}-oci");
        [
            secret_with(name, &[&[("ca.crt", &*ours.authority)], entries].concat()),
            source("OCIRepository", name, &with(&of_oci)),
            source("Bucket", name, &with(&of_bucket)),
            source("HelmRepository", name, &with(&of_index)),
            source("HelmRepository", &of_registry, &with(&of_charts)),
            chart(
                &of_registry,
                &format!("HelmRepository/{of_registry}"),
                "chart: web",
            ),
        ]
        .concat()
    };
    let manifests = [
        secret("minio", &minio.secret()),
        using(
            "ours",
            &[("tls.crt", &ours.certificate), ("tls.key", &ours.key)],
        ),
        chart("ours", "HelmRepository/ours", "chart: web"),
    ];
    world.apply(&manifests.concat())?;
    for source in ["ocirepo/ours", "bucket/ours"] {
        assert_eq!(files(&world.reports(source, "Succeeded", "")?)?, ["a.yaml"]);
    }
    for source in ["hc/ours", "hc/ours-oci"] {
        world.reports(source, PULLED, "'1.0.0'")?;
    }

    // Only now, so that all they ask for is in the cache.
    let manifests = [
        using("none", &[]),
        using(
            "theirs",
            &[("tls.crt", &theirs.certificate), ("tls.key", &theirs.key)],
        ),
        using(
            "mixed",
            &[("tls.crt", &ours.certificate), ("tls.key", &theirs.key)],
        ),
    ];
    world.apply(&manifests.concat())?;
    for (name, cause) in [
        ("none", "the server requires a client certificate"),
        ("theirs", "no client certificate that it accepts"),
        ("mixed", "'tls.crt' and 'tls.key' cannot be used"),
    ] {
        for (source, reason) in [
            (format!("ocirepo/{name}"), "OCIArtifactPullFailed"),
            (format!("bucket/{name}"), "BucketOperationFailed"),
            (format!("helmrepo/{name}"), "Failed"),
            (format!("hc/{name}-oci"), "ChartPullError"),
        ] {
            let reason = if name == "mixed" {
                "AuthenticationFailed"
            } else {
                reason
            };
            world.fails(&source, reason, cause)?;
            assert!(artifact(&world.get(&source)?).is_null());
        }
    }

    let by_proxy = "spec: {proxySecretRef: {name: proxy}}";
    for (source, reason, cause, proxy) in [
        (
            "ocirepo/ours",
            "OCIArtifactPullFailed",
            "proxy authorization",
            Proxy::http()?,
        ),
        (
            "bucket/ours",
            "BucketOperationFailed",
            "SOCKS error: credentials",
            Proxy::socks5()?,
        ),
    ] {
        let mut entries = proxy.secret();
        entries.insert("password".into(), "not-the-password".into());
        world.apply(&secret("proxy", &entries))?;
        world.patch(source, by_proxy)?;
        world.fails(source, reason, cause)?;
        assert_eq!(proxy.connections(), 0);
        // As `echo` writes them.
        let entries = proxy
            .secret()
            .into_iter()
            .map(|(key, value)| (key, value + "\n"));
        world.apply(&secret("proxy", &entries.collect()))?;
        world.request(source)?;
        world.reports(source, "Succeeded", "")?;
        assert!(proxy.connections() > 0);
    }
    let told = world.log() + &world.run("get events -o yaml")?;
    assert!(!told.contains("not-the-password") && !told.contains("PRIVATE KEY"));
    Ok(())
}
