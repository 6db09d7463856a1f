//! docs/how-to/sources.md, as a user would type it.

use weir_e2e::net::{Certificates, ClientCertificate, Gate, reserve_port};

use super::*;
use crate::page::{Page, Terminal};

#[test]
fn the_recipes_for_sources_work() -> Result<()> {
    let (mut world, certificates) = (World::new()?, Certificates::generate()?);
    let (registry, minio) = (Registry::start()?, Minio::start()?);
    let charts = helm_repo(&["1.0.0"])?;
    let secure =
        |server, gate| Front::https(server, gate, &certificates, ClientCertificate::Ignored);
    let private = secure(registry.address(), Gate::Bearer)?;
    let (s3, index) = (
        secure(minio.address(), Gate::Open)?,
        secure(charts.address(), Gate::Open)?,
    );
    let home = tempfile::tempdir()?;
    let authority = home.path().join("ca.crt");
    std::fs::write(&authority, &certificates.authority)?;
    world.weir = None;
    world.weir = Some(world.weir_with("weir", |command| {
        command.env("SSL_CERT_FILE", &authority);
    })?);

    world.write("deploy/a.yaml", &config_map("a", "1"))?;
    world.write(
        "charts/shop/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 0.1.0}",
    )?;
    for (path, content) in CHART {
        world.write(&format!("charts/shop/{path}"), content)?;
    }
    let revision = world.push(&[("charts/shop/production.yaml", "colour: green")])?;
    world.fetched("repo", &revision)?;
    minio.create("manifests")?;
    minio.put("manifests", "b.yaml", world.fill(&config_map("b", "1")))?;

    let mut terminal = Terminal::new(home.path(), world.repo.path())?;
    let (keys, closed) = (
        minio.secret(),
        format!("http://127.0.0.1:{}", reserve_port()?),
    );
    terminal.variables.extend([
        ("KUBECONFIG", world.cluster().kubeconfig().into()),
        ("FLUX_SYSTEM_NAMESPACE", (&world.ns).into()),
        ("REGISTRY_PASSWORD", Front::PASSWORD.into()),
        ("ACCESS_KEY", (&keys["accesskey"]).into()),
        ("SECRET_KEY", (&keys["secretkey"]).into()),
        ("COSIGN_PASSWORD", "".into()),
    ]);
    // No client can then leave loopback.
    let outside = ["HTTP_PROXY", "HTTPS_PROXY", "TUF_MIRROR"];
    (terminal.variables).extend(outside.map(|name| (name, (&closed).into())));
    // Pushes go straight to the registry, and the cluster pulls through TLS and a login.
    terminal.examples = vec![
        (
            "--url=oci://registry.example.com",
            format!("--url=oci://{}", private.address()),
        ),
        (
            "--url=registry.example.com",
            format!("--url={}", private.address()),
        ),
        ("registry.example.com", registry.address().to_string()),
        ("helm push", "helm push --plain-http".into()),
        ("charts.example.com", index.address().to_string()),
        ("s3.example.com", s3.address().to_string()),
        ("name: fleet", "name: repo".into()),
        ("flux-system", world.ns.clone()),
    ];

    let mut page = Page::open("how-to/sources.md")?;
    page.run("Deploy from a registry", &terminal)?;
    assert_eq!(world.config_maps()?, "a=1");
    page.run("Require a signature", &terminal)?;
    let shop = world.get("ocirepo/shop")?;
    assert_eq!(condition(&shop, "SourceVerified")["status"], "True");
    page.run("Deploy from a bucket", &terminal)?;
    assert_eq!(world.config_maps()?, "a=1 b=1");
    for (heading, chart, expected) in [
        ("From a Helm repository", "hc/web", "web 1.0.0 red".into()),
        ("From a registry", "hc/shop", "shop 0.1.0 red".into()),
        (
            "From Git",
            "hc/shop-git",
            format!("shop 0.1.0+{}.1 green", &revision[10..22]),
        ),
    ] {
        page.run(heading, &terminal)?;
        assert_eq!(rendered(&charts, &world.get(chart)?)?, [expected]);
    }
    let table = page.run("Look, fetch and pause", &terminal)?;
    for row in [
        "gitrepository/repo",
        "ocirepository/shop",
        "bucket/manifests",
        "helmrepository/public",
        "helmrepository/private",
        "helmchart/web",
    ] {
        let line = table.lines().find(|line| line.contains(row));
        assert!(line.is_some_and(|line| line.contains("True")), "{table}");
    }
    page.finish();
    Ok(())
}
